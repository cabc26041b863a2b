//! The two image formats of plots.

mod data;
mod draw;
mod scale;

use anyhow::{Result, anyhow, ensure};
use plotters::prelude::{BitMapBackend, FontStyle, IntoDrawingArea, SVGBackend};

pub use data::{Body, Chart, Dot, Poster, Series};
use draw::WIDTH;

/// Image viewers give up somewhat beyond this.
const TALLEST_PNG: u32 = 30_000;
/// A chart with more lines is split, since colours run out.
pub const MOST_LINES: usize = draw::COLOURS.len();

/// The font is in the program, so that no system library is needed.
fn load_font() -> Result<()> {
    plotters::style::register_font(draw::FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| anyhow!("the built-in font is damaged"))
}

pub fn svg(poster: &Poster) -> Result<String> {
    load_font()?;
    let mut text = String::new();
    draw::poster(
        &SVGBackend::with_string(&mut text, (WIDTH, draw::height(poster))).into_drawing_area(),
        poster,
    )
    .map_err(|error| anyhow!("cannot draw: {error}"))?;
    Ok(text)
}

pub fn png(poster: &Poster) -> Result<Vec<u8>> {
    load_font()?;
    let height = draw::height(poster);
    ensure!(
        height <= TALLEST_PNG,
        "the plots are too many for one PNG\n  try: SVG or HTML, or a run with fewer cases"
    );
    let mut pixels = vec![0; (3 * WIDTH * height) as usize];
    draw::poster(
        &BitMapBackend::with_buffer(&mut pixels, (WIDTH, height)).into_drawing_area(),
        poster,
    )
    .map_err(|error| anyhow!("cannot draw: {error}"))?;
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, WIDTH, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(file)
}
