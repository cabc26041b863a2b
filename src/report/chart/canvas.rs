//! What every kind of chart is drawn on, and how text is put there.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::report::printable;

pub const WIDTH: u32 = 760;
pub const FONT: &str = "sans-serif";
pub const MARGIN: i32 = 12;

pub type Area<B> = DrawingArea<B, Shift>;
pub type Drawn<B, T = ()> = Result<T, DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

pub fn write<B: DrawingBackend>(
    area: &Area<B>,
    text: &str,
    at: (i32, i32),
    size: u32,
    colour: RGBColor,
) -> Drawn<B> {
    area.draw_text(
        &printable(text),
        &(FONT, size).into_font().color(&colour).pos(Pos::new(HPos::Left, VPos::Center)),
        at,
    )
}

/// Keeps the end of a name, which is where names differ.
pub fn shorten(name: &str, letters: usize) -> String {
    match name.chars().count().checked_sub(letters + 1) {
        Some(excess) => format!("..{}", name.chars().skip(excess + 3).collect::<String>()),
        None => name.into(),
    }
}
