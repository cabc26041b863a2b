//! Draws charts on any of plotters' backends.

use plotters::prelude::*;

use super::canvas::{Area, Drawn, FONT, MARGIN, WIDTH, shorten, write};
use super::data::Bars;
use super::scale::Scale;
use super::{Body, Chart, Dot, Poster, Series};
use crate::analysis::Verdict;
use crate::model::metric::Unit;
use crate::report::printable;
use crate::stats::Estimate;

/// Okabe and Ito's, which colour-blind readers can tell apart.
pub const COLOURS: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x00, 0x00, 0x00),
];
/// A line between two points would claim to know what lies between them.
pub const MIN_FOR_A_LINE: usize = 3;
const GREY: RGBColor = RGBColor(0x66, 0x66, 0x66);

const RED: RGBColor = RGBColor(0xb0, 0x20, 0x00);
const ROW: u32 = 19;
const BAR_ROW: u32 = 30;
const TITLE: u32 = 36;
const X_AXIS: u32 = 46;
const PLOT: u32 = 290;
const TEXT_SIZE: u32 = 15;
/// A generous width for one character of that size.
const LETTER: usize = 7;

fn wrap(text: &str) -> Vec<String> {
    let lines = textwrap::wrap(text, WIDTH as usize / LETTER - 4);
    lines.into_iter().filter(|line| !line.is_empty()).map(|line| line.into_owned()).collect()
}

fn note_lines(poster: &Poster) -> Vec<(String, RGBColor)> {
    let coloured = |texts: &[String], colour| {
        texts.iter().flat_map(|text| wrap(&printable(text))).map(|line| (line, colour)).collect()
    };
    [coloured(&poster.notes, GREY), coloured(&poster.alerts, RED) as Vec<_>].concat()
}

fn title_height(chart: &Chart) -> u32 {
    if chart.title.is_empty() { MARGIN as u32 } else { TITLE }
}

fn head_height(chart: &Chart) -> u32 {
    title_height(chart) + ROW * wrap(&printable(&chart.subtitle)).len() as u32
}

fn chart_height(chart: &Chart) -> u32 {
    let body = match &chart.body {
        Body::Lines { lines, .. } => PLOT + X_AXIS + ROW * lines.len().div_ceil(2) as u32,
        Body::Dots(dots) | Body::Changes(dots) => X_AXIS + ROW * (dots.len() as u32 + 1),
        Body::Heat(heat) => heat.height(),
        Body::Bars { rows, .. } => BAR_ROW * (rows.len() as u32 + 1),
    };
    head_height(chart) + body + MARGIN as u32
}

pub fn height(poster: &Poster) -> u32 {
    ROW * note_lines(poster).len() as u32
        + MARGIN as u32
        + poster.charts.iter().map(chart_height).sum::<u32>()
}

pub fn poster<B: DrawingBackend>(root: &Area<B>, poster: &Poster) -> Drawn<B> {
    root.fill(&WHITE)?;
    let paragraph = |area: &Area<B>, lines: &[(String, RGBColor)], top: u32| {
        (0..).zip(lines).try_for_each(|(index, (line, colour))| {
            write(area, line, (MARGIN, (top + ROW * index) as i32), TEXT_SIZE, *colour)
        })
    };
    let notes = note_lines(poster);
    paragraph(root, &notes, ROW)?;
    let mut rest = root.split_vertically(ROW * notes.len() as u32 + MARGIN as u32).1;
    for chart in &poster.charts {
        let area;
        (area, rest) = rest.split_vertically(chart_height(chart));
        write(&area, &shorten(&chart.title, 72), (MARGIN, TITLE as i32 / 2), 19, BLACK)?;
        let subtitle: Vec<_> =
            wrap(&printable(&chart.subtitle)).into_iter().map(|line| (line, GREY)).collect();
        paragraph(&area, &subtitle, title_height(chart) + 4)?;
        let body = area.split_vertically(head_height(chart)).1;
        match &chart.body {
            Body::Lines { x_label, x_names, lines } => {
                draw_lines(&body, [x_label, &chart.value_label], chart.unit, x_names, lines)
            }
            Body::Dots(dots) => draw_dots(
                &body,
                &chart.value_label,
                dots,
                Scale::of_values(&extents(dots)).in_unit(chart.unit),
            ),
            Body::Changes(dots) => {
                let scale = Scale::of_changes(&extents(dots));
                draw_dots(&body, &chart.value_label, dots, scale)
            }
            Body::Heat(heat) => heat.draw(&body, chart.unit),
            Body::Bars { rows, columns } => draw_bars(&body, rows, columns),
        }?;
    }
    root.present()
}

fn extent(value: &Estimate) -> [f64; 2] {
    value.interval.map_or([value.value; 2], |interval| [interval.low, interval.high])
}

fn extents(dots: &[Dot]) -> Vec<f64> {
    dots.iter().flat_map(|dot| extent(&dot.value)).collect()
}

fn describe(label: &str, scale: &Scale) -> String {
    format!("{}{}", printable(label), if scale.is_logarithmic() { ", log scale" } else { "" })
}

fn axes<'a, B: DrawingBackend>(
    area: &'a Area<B>,
    left: u32,
    [x, y]: [&Scale; 2],
    [x_label, y_label]: [&str; 2],
) -> Drawn<B, ChartContext<'a, B, Cartesian2d<Scale, Scale>>> {
    let mut builder = ChartBuilder::on(area);
    builder
        .margin_top(6)
        .margin_right(24)
        .margin_left(MARGIN)
        .x_label_area_size(X_AXIS)
        .y_label_area_size(left);
    let mut context = builder.build_cartesian_2d(x.clone(), y.clone())?;
    context
        .configure_mesh()
        .bold_line_style(RGBColor(0xe2, 0xe2, 0xe2))
        .label_style((FONT, TEXT_SIZE))
        .x_desc(describe(x_label, x))
        .y_desc(describe(y_label, y))
        .x_label_formatter(&|&value| x.label(value))
        .y_label_formatter(&|&value| y.label(value))
        .draw()?;
    Ok(context)
}

/// Shapes differ too, for readers without colour.
fn marker<B: DrawingBackend>(area: &Area<B>, index: usize, (x, y): (i32, i32)) -> Drawn<B> {
    let fill = COLOURS[index].filled();
    match index % 3 {
        0 => area.draw(&Circle::new((x, y), 4, fill)),
        1 => area.draw(&Rectangle::new([(x - 3, y - 3), (x + 4, y + 4)], fill)),
        _ => area.draw(&TriangleMarker::new((x, y), 5, fill)),
    }
}

fn draw_lines<B: DrawingBackend>(
    area: &Area<B>,
    labels: [&str; 2],
    unit: Unit,
    x_names: &[(f64, String)],
    lines: &[Series],
) -> Drawn<B> {
    let (plot, legend) = area.split_vertically(PLOT + X_AXIS);
    let values: Vec<f64> =
        lines.iter().flat_map(|line| &line.points).flat_map(|(_, value)| extent(value)).collect();
    let mut context = axes(
        &plot,
        76,
        [&Scale::of_points(x_names), &Scale::of_values(&values).in_unit(unit)],
        labels,
    )?;
    for (index, Series { name, points }) in lines.iter().enumerate() {
        let edge = |side: usize| points.iter().map(move |(x, value)| (*x, extent(value)[side]));
        let medians: Vec<(f64, f64)> = points.iter().map(|(x, value)| (*x, value.value)).collect();
        let stroke = COLOURS[index].stroke_width(2);
        if points.len() >= MIN_FOR_A_LINE {
            let band: Vec<_> = edge(0).chain(edge(1).rev()).collect();
            context.draw_series([Polygon::new(band, COLOURS[index].mix(0.18))])?;
            context.draw_series([PathElement::new(medians.clone(), stroke)])?;
        } else {
            context.draw_series(
                edge(0).zip(edge(1)).map(|(low, high)| PathElement::new([low, high], stroke)),
            )?;
        }
        for (x, y) in medians.iter().map(|point| context.backend_coord(point)) {
            marker(&plot, index, (x, y - plot.get_base_pixel().1))?;
        }
        let x = 84 + 330 * (index as i32 % 2);
        let y = (ROW * (index as u32 / 2) + ROW / 2) as i32;
        if !name.is_empty() {
            marker(&legend, index, (x, y + 8))?;
            write(&legend, &shorten(name, 44), (x + MARGIN, y + 8), TEXT_SIZE, BLACK)?;
        }
    }
    Ok(())
}

fn draw_dots<B: DrawingBackend>(area: &Area<B>, label: &str, dots: &[Dot], x: Scale) -> Drawn<B> {
    let names: Vec<String> = dots.iter().map(|dot| shorten(&dot.name, 50)).collect();
    let left = LETTER * names.iter().map(|name| name.chars().count()).max().unwrap_or(0) + 8;

    let plot = area.margin(0, MARGIN, 0, 0);
    let mut context = axes(&plot, left as u32, [&x, &Scale::of_rows(dots.len())], [label, ""])?;
    if x.range().start < 0.0 {
        context.draw_series([PathElement::new([(0.0, -1.0), (0.0, dots.len() as f64)], BLACK)])?;
    }
    for ((row, dot), name) in dots.iter().enumerate().zip(names) {
        let colour = match dot.verdict {
            None | Some(Verdict::Better) => COLOURS[0],
            Some(Verdict::Worse) => COLOURS[1],
            Some(Verdict::Same | Verdict::Inconclusive) => GREY,
        };
        let centre = (dot.value.value, row as f64);
        let style = ShapeStyle {
            filled: dot.verdict != Some(Verdict::Inconclusive),
            ..colour.stroke_width(1)
        };
        context.draw_series([PathElement::new(
            extent(&dot.value).map(|x| (x, centre.1)),
            colour.stroke_width(2),
        )])?;
        context.draw_series([Circle::new(centre, 4, style)])?;
        write(
            area,
            &name,
            (MARGIN, context.backend_coord(&centre).1 - area.get_base_pixel().1),
            TEXT_SIZE,
            BLACK,
        )?;
    }
    Ok(())
}

/// Each bar starts at zero, and has its figure above it.
fn draw_bars<B: DrawingBackend>(area: &Area<B>, rows: &[String], columns: &[Bars]) -> Drawn<B> {
    let names: Vec<String> = rows.iter().map(|name| shorten(name, 28)).collect();
    let left = 2 * MARGIN
        + (LETTER * names.iter().map(|name| name.chars().count()).max().unwrap_or(0)) as i32;
    let pitch = (WIDTH as i32 - left) / columns.len() as i32;
    let middle = |row: i32| BAR_ROW as i32 * (2 * row + 3) / 2;
    (0..)
        .zip(&names)
        .try_for_each(|(row, name)| write(area, name, (MARGIN, middle(row)), TEXT_SIZE, BLACK))?;
    for (x, Bars { title, bars }) in (left..).step_by(pitch as usize).zip(columns) {
        write(area, &shorten(title, pitch as usize / LETTER), (x, middle(-1)), TEXT_SIZE, BLACK)?;
        let most = bars
            .iter()
            .flatten()
            .map(|bar| extent(&bar.value)[1])
            .fold(f64::MIN_POSITIVE, f64::max);
        let place = |value: f64| x + (value / most * f64::from(pitch - MARGIN)).ceil() as i32;
        for (y, bar) in (0..).map(middle).zip(bars) {
            write(
                area,
                bar.as_ref().map_or("not measured", |bar| &bar.text),
                (x, y - 6),
                TEXT_SIZE,
                if bar.is_some() { BLACK } else { GREY },
            )?;
            if let Some(bar) = bar {
                area.draw(&Rectangle::new(
                    [(x, y + 3), (place(bar.value.value), y + 11)],
                    COLOURS[5].filled(),
                ))?;
                area.draw(&PathElement::new(
                    extent(&bar.value).map(|end| (place(end), y + 7)),
                    BLACK.stroke_width(2),
                ))?;
            }
        }
    }
    Ok(())
}
