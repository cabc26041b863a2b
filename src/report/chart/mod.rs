//! The two image formats of plots. The PNG is made from the SVG.

mod canvas;
mod data;
mod draw;
mod heat;
mod scale;

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use plotters::prelude::{IntoDrawingArea, SVGBackend};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{FontdbResolver, Group, Node, Options, Resolvers, Tree, fontdb};

use canvas::WIDTH;
pub use data::{Bar, Bars, Body, Chart, Dot, Poster, Series};
pub use draw::MIN_FOR_A_LINE;
pub use heat::{Band, Border, Heat};
pub use scale::tick;

/// Pixels for each unit of the SVG.
const ZOOM: f32 = 1.5;
/// Image viewers give up somewhat beyond this.
const TALLEST_PNG: u32 = 30_000;

/// A chart with more lines is split, since colours run out.
pub const MAX_LINES: usize = draw::COLOURS.len();

pub fn svg(poster: &Poster) -> Result<String> {
    let mut text = String::new();
    draw::poster(
        &SVGBackend::with_string(&mut text, (WIDTH, draw::height(poster))).into_drawing_area(),
        poster,
    )
    .map_err(|error| anyhow!("cannot draw: {error}"))?;
    Ok(text)
}

/// The characters that no font has.
fn undrawn(group: &Group) -> BTreeSet<char> {
    let of = |node: &Node| match node {
        Node::Group(group) => undrawn(group),
        Node::Text(text) => {
            let glyphs = text.layouted().iter().flat_map(|span| &span.positioned_glyphs);
            glyphs.filter(|glyph| glyph.id.0 == 0).flat_map(|glyph| glyph.text.chars()).collect()
        }
        Node::Path(_) | Node::Image(_) => BTreeSet::new(),
    };
    group.children().iter().flat_map(of).filter(|c| !c.is_ascii()).collect()
}

/// One font is in the program. The system's fonts fill in for scripts that it lacks.
fn fonts() -> fontdb::Database {
    let mut fonts = fontdb::Database::new();
    fonts.load_font_data(dejavu::sans::regular().into());
    fonts.load_system_fonts();
    fonts.set_sans_serif_family("DejaVu Sans");
    fonts
}
pub fn png(poster: &Poster) -> Result<Vec<u8>> {
    let [width, height] = [WIDTH, draw::height(poster)].map(|length| (length as f32 * ZOOM) as u32);
    let pixels = Pixmap::new(width, height.min(TALLEST_PNG)).filter(|_| height <= TALLEST_PNG);
    let mut pixels = pixels.context(
        "the plots are too many for one PNG\n  try: SVG or HTML, or --plot with fewer scenarios",
    )?;
    let fonts = FontdbResolver::new(fonts);
    let parse = |text: &str| {
        Tree::from_str(
            text,
            &Options::default(),
            &Resolvers { font: &fonts, ..Resolvers::default() },
        )
    };
    let text = svg(poster)?;
    let lacking = undrawn(parse(&text)?.root());
    // A number tells names apart, which empty boxes do not.
    let text = lacking
        .into_iter()
        .fold(text, |text, c| text.replace(c, &format!("[U+{:04X}]", u32::from(c))));
    resvg::render(&parse(&text)?, Transform::from_scale(ZOOM, ZOOM), &mut pixels.as_mut());
    Ok(pixels.encode_png()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_drawn_and_no_two_names_look_alike() {
        let draw = |note: &str| {
            png(&Poster { notes: vec![note.into()], alerts: Vec::new(), charts: Vec::new() })
                .unwrap()
        };
        let pictures =
            BTreeSet::from(["a", "b", "ядро", "東", "京", "\u{10fff0}", "\u{10fff1}"].map(draw));
        assert_eq!(pictures.len(), 7);
    }
}
