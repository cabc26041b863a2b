//! A flame graph in SVG, with callers on top. Each box tells its figures when pointed at.

use super::document::Flame;
use super::escape::markup;
use crate::model::details::IN_KERNEL;

const WIDTH: f64 = 900.0;
const ROW: f64 = 17.0;
const LETTER: f64 = 6.7;
const NARROWEST: f64 = 1.0;

pub fn legend(flame: &Flame) -> &'static str {
    match flame.costs[0] {
        Some(_) => {
            "Width is CPU time per op. Red costs more on the new side, and blue less. Point at a box for its figures."
        }
        None => {
            "Width is CPU time per op. Orange is the kernel, and green user space. Point at a box for its figures."
        }
    }
}

pub fn svg(flame: &Flame) -> String {
    let mut boxes = String::new();
    let bottom = draw(&mut boxes, "all", flame, [0.0; 2], WIDTH / flame.width);
    format!(
        "<svg class=\"flame\" viewBox=\"0 0 {WIDTH} {bottom}\" font-family=\"monospace\" font-size=\"11\">\n{boxes}</svg>\n"
    )
}

/// Gives the lowest edge of what it has drawn.
fn draw(boxes: &mut String, name: &str, flame: &Flame, [mut x, y]: [f64; 2], scale: f64) -> f64 {
    let width = flame.width * scale;
    let new = flame.costs[1].unwrap_or(0.0);
    if !(NARROWEST..=2.0 * WIDTH).contains(&width) {
        return y;
    }
    let (figures, hue, lightness) = match flame.costs[0] {
        Some(base) => (
            format!("{base:.1} -> {new:.1}"),
            if new > base { 8 } else { 210 },
            92.0 - 32.0 * ((new - base).abs() / flame.width).sqrt(),
        ),
        None => (format!("{new:.1}"), if name.ends_with(IN_KERNEL) { 30 } else { 120 }, 78.0),
    };
    let name = name.trim_end_matches(IN_KERNEL);
    let letters = ((width - 4.0) / LETTER) as usize;
    let label: String = name.chars().take(if letters < 3 { 0 } else { letters }).collect();
    *boxes += &format!(
        "<g><title>{}: {figures} ns</title><rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"{ROW}\" \
         fill=\"hsl({hue} 80% {lightness:.0}%)\" stroke=\"#fff\" stroke-width=\".5\"/><text x=\"{:.1}\" y=\"{}\">{}</text></g>\n",
        markup(name),
        x + 2.0,
        y + ROW - 5.0,
        markup(&label),
    );
    flame.callees.iter().fold(y + ROW, |bottom, (name, callee)| {
        x += callee.width * scale;
        bottom.max(draw(boxes, name, callee, [x - callee.width * scale, y + ROW], scale))
    })
}
