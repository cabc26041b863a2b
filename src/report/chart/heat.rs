//! A square table of values as colours.

use plotters::prelude::*;

use super::canvas::{Area, Drawn, MARGIN, WIDTH, shorten, write};
use super::tick;
use crate::model::metric::Unit;

pub const SHADES: usize = 10;
/// The scale spans this factor at the least, so that it does not blow noise up.
const MIN_RANGE: f64 = 1.5;
const LEFT: i32 = 150;
const LEGEND: i32 = 110;
const LARGEST_SQUARE: i32 = 28;

/// What parts a band from the one before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Border {
    None,
    Cache,
    Node,
}

#[derive(Clone)]
pub struct Band {
    pub name: String,
    pub border: Border,
}

#[derive(Clone)]
pub struct Heat {
    /// Both the rows and the columns.
    pub bands: Vec<Band>,
    pub squares: Vec<Vec<Option<f64>>>,
    /// The values of the first shade and of the last.
    pub range: [f64; 2],
}

impl Heat {
    /// There is none without a value.
    pub fn new(bands: Vec<Band>, squares: Vec<Vec<Option<f64>>>) -> Option<Self> {
        let values = || squares.iter().flatten().flatten().copied().filter(|&value| value > 0.0);
        let least = values().reduce(f64::min)?;
        let range = [least, values().fold(least * MIN_RANGE, f64::max)];
        Some(Self { bands, squares, range })
    }

    pub fn shade(&self, value: f64) -> usize {
        let [least, most] = self.range;
        ((value / least).ln() / (most / least).ln() * (SHADES - 1) as f64).round() as usize
    }

    fn side(&self) -> i32 {
        ((WIDTH as i32 - LEFT - LEGEND) / self.bands.len() as i32).min(LARGEST_SQUARE)
    }

    pub fn height(&self) -> u32 {
        (self.side() * self.bands.len() as i32).max(18 * SHADES as i32) as u32 + MARGIN as u32
    }

    pub(super) fn draw<B: DrawingBackend>(&self, area: &Area<B>, unit: Unit) -> Drawn<B> {
        let side = self.side();
        let end = side * self.bands.len() as i32;
        for ((y, band), squares) in (0..).step_by(side as usize).zip(&self.bands).zip(&self.squares)
        {
            write(area, &shorten(&band.name, 22), (MARGIN, y + side / 2), 13, BLACK)?;
            for (x, square) in (LEFT..).step_by(side as usize).zip(squares) {
                let fill =
                    square.map_or(RGBColor(0xee, 0xee, 0xee), |value| colour(self.shade(value)));
                area.draw(&Rectangle::new([(x, y), (x + side, y + side)], fill.filled()))?;
            }
        }
        for (at, band) in (0..).step_by(side as usize).zip(&self.bands) {
            let style = match band.border {
                Border::None => continue,
                Border::Cache => WHITE.stroke_width(1),
                Border::Node => BLACK.stroke_width(2),
            };
            area.draw(&PathElement::new([(LEFT, at), (LEFT + end, at)], style))?;
            area.draw(&PathElement::new([(LEFT + at, 0), (LEFT + at, end)], style))?;
        }
        let [least, most] = self.range;
        for (y, shade) in (0..).step_by(18).zip(0..SHADES) {
            let x = LEFT + end + MARGIN;
            let value = least * (most / least).powf(shade as f64 / (SHADES - 1) as f64);
            area.draw(&Rectangle::new([(x, y), (x + 18, y + 18)], colour(shade).filled()))?;
            write(
                area,
                &tick(unit, format!("{value:.2e}").parse().unwrap_or(value)),
                (x + 24, y + 9),
                13,
                BLACK,
            )?;
        }
        Ok(())
    }
}

/// From a pale yellow to a dark red, so that it also reads without colour.
fn colour(shade: usize) -> RGBColor {
    let mix =
        |pale: f64, dark: f64| (pale + (dark - pale) * shade as f64 / (SHADES - 1) as f64) as u8;
    RGBColor(mix(255.0, 150.0), mix(240.0, 10.0), mix(170.0, 30.0))
}
