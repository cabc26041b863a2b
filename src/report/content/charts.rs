//! Chooses the charts for a scenario.

use itertools::Itertools;

use super::table::{self, Axes};
use super::{distribution, explanation, labels};
use crate::analysis::{Comparison, Contrast, Entry, Figure, Grid, Importance, Summary};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::metric::{Kind, Metric, Unit};
use crate::report::chart::{self, Body, Chart, Dot, MOST_LINES, Series};
use crate::stats::Estimate;

const PERCENTILES: [Metric; 3] =
    [Metric::LatencyP50Ns, Metric::LatencyP99Ns, Metric::LatencyP999Ns];

fn value_label(metric: Metric) -> (String, Unit) {
    let label = match metric.unit() {
        Unit::PerSecond => "ops per second".into(),
        _ if metric.kind() == Kind::Declared => metric.short_name().into(),
        _ if metric.kind() == Kind::Percentile => format!("{} latency", metric.short_name()),
        _ => format!("{} per op", metric.short_name()),
    };
    (label, metric.unit())
}

/// Numbers need their key, and words do not.
fn name(axes: &Axes<'_>) -> String {
    let word = |&(axis, value): &(&str, &str)| {
        if value.parse::<u32>().is_ok() || matches!(value, "on" | "off") {
            format!("{axis}={value}")
        } else {
            value.into()
        }
    };
    axes.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// Charts that share their texts.
struct Frame {
    title: String,
    subtitle: String,
}

impl Frame {
    fn chart(&self, (value_label, unit): (String, Unit), body: Body) -> Chart {
        Chart {
            title: self.title.clone(),
            subtitle: self.subtitle.clone(),
            value_label,
            unit,
            body,
        }
    }

    /// Lines that differ in their last axis alone stay in one chart if they can.
    fn lines(
        &self,
        x_label: String,
        value_label: (String, Unit),
        tick: impl Fn(f64) -> String,
        points: Vec<(Axes<'_>, f64, Estimate)>,
    ) -> Vec<Chart> {
        let mut xs: Vec<f64> = points.iter().map(|&(_, x, _)| x).collect();
        xs.sort_by(f64::total_cmp);
        xs.dedup();
        if xs.len() < chart::LEAST_FOR_A_LINE {
            return Vec::new();
        }
        let x_names: Vec<_> = xs.into_iter().map(|x| (x, tick(x))).collect();
        let lines = group_by(points, |(axes, ..)| axes.clone());
        let family = lines
            .iter()
            .map(|points| points[0].0.last().copied())
            .unique()
            .count()
            .clamp(1, MOST_LINES);
        let line = |points: &Vec<(Axes<'_>, f64, Estimate)>| {
            let mut line = Series {
                name: name(&points[0].0),
                points: points.iter().map(|&(_, x, value)| (x, value)).collect(),
            };
            line.points.sort_by(|a, b| a.0.total_cmp(&b.0));
            line
        };

        let body = |lines: &[Vec<_>]| Body::Lines {
            x_label: x_label.clone(),
            x_names: x_names.clone(),
            lines: lines.iter().map(line).collect(),
        };
        lines
            .chunks(MOST_LINES / family * family)
            .map(|lines| self.chart(value_label.clone(), body(lines)))
            .collect()
    }

    fn sweep(
        &self,
        grid: &Grid<'_>,
        metric: Metric,
        points: Vec<(Axes<'_>, &CaseId, Estimate)>,
    ) -> Vec<Chart> {
        let Some(axis) = grid.sweep else { return Vec::new() };
        let param = grid.experiment.param(axis);
        let time = param.and_then(|param| param.unit?.as_time());
        let unit = param
            .and_then(|param| param.unit)
            .filter(|_| time.is_none())
            .map(|unit| format!(" ({})", unit.symbol()));
        let tick = |x: f64| {
            time.map_or(chart::tick(Unit::Count, x), |time| {
                chart::tick(Unit::Nanoseconds, x * time.as_nanos() as f64)
            })
        };
        let x_label = param.and_then(|param| param.label.clone()).unwrap_or(axis.into())
            + &unit.unwrap_or_default();
        let points = points.into_iter().filter_map(|(axes, case, value)| {
            Some((axes, f64::from(grid.experiment.number(case, axis)?), value))
        });
        self.lines(x_label, value_label(metric), tick, points.collect())
    }
}

/// The line's axes with the primitive last, unless a variant will be.
fn line_axes<'c>(grid: &Grid<'c>, case: &'c CaseId) -> Axes<'c> {
    let mut axes = grid.line(case);
    axes.sort_by_key(|&(axis, _)| axis == "primitive");
    axes
}

pub fn of_entries(summary: &Summary<'_>, entries: &[&Entry<'_>]) -> Vec<Chart> {
    let case = entries[0].case;
    if case.scenario() == crate::model::cpu_map::NAME {
        return super::cpu_map::charts(summary, entries);
    }
    let grid = labels::grid(summary, entries);
    let has_intervals = entries.iter().any(|entry| entry.figures[0].median.interval.is_some());
    let method = if has_intervals {
        " Medians with 95% intervals."
    } else {
        " Medians, of too few trials for intervals."
    };
    let subtitle = table::introduction(&grid, None) + method;
    let frame = Frame { title: case.scenario().into(), subtitle };
    let headline = grid.experiment.headline();
    let with = |metric| {
        entries.iter().filter_map(move |&entry| Some((entry, entry.figure(metric)?.median)))
    };
    let mut charts = Vec::new();
    // Some cases may have no place on the sweep, as semaphores have no idle descriptors.
    let is_on_sweep = |entry: &&Entry<'_>| {
        grid.sweep.is_some_and(|axis| grid.experiment.number(entry.case, axis).is_some())
    };
    if grid.sweep.is_some() {
        for metric in [headline, Metric::LatencyP99Ns] {
            let points = with(metric).map(|(entry, value)| {
                (
                    labels::with_variant(summary, entry, line_axes(&grid, entry.case)),
                    entry.case,
                    value,
                )
            });
            charts.extend(frame.sweep(&grid, metric, points.collect()));
        }
    } else if PERCENTILES.contains(&headline) {
        let ranked = PERCENTILES
            .into_iter()
            .zip([0.0, 1.0, 2.0])
            .flat_map(|(metric, x)| with(metric).map(move |found| (found, x)));
        let points = ranked.map(|((entry, value), x)| {
            (labels::with_variant(summary, entry, line_axes(&grid, entry.case)), x, value)
        });
        let tick = |x: f64| PERCENTILES[x as usize].short_name().into();
        charts = frame.lines(
            "percentile".into(),
            ("latency".into(), Unit::Nanoseconds),
            tick,
            points.collect(),
        );
    }
    if charts.is_empty() || (grid.sweep.is_some() && !entries.iter().all(is_on_sweep)) {
        let families = group_by(with(headline), |(entry, _)| {
            entry
                .case
                .params()
                .filter(|(axis, _)| table::CONDITIONS.contains(axis))
                .collect::<Axes<'_>>()
        });
        let dot = |(entry, value): (&Entry<'_>, Estimate)| {
            let name = name(&labels::with_variant(summary, entry, grid.position(entry.case)));
            Dot {
                name: if name.is_empty() { entry.case.primitive().into() } else { name },
                value,
                verdict: None,
            }
        };
        let dots: Vec<Dot> = families.into_iter().flatten().map(dot).collect();
        charts.extend(
            (!dots.is_empty()).then(|| frame.chart(value_label(headline), Body::Dots(dots))),
        );
    }
    charts
}

pub fn of_contrast(
    contrast: &Contrast<'_>,
    comparison: &Comparison<'_>,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<Chart> {
    let scenarios = contrast
        .changes
        .iter()
        .map(|change| change.case.scenario())
        .unique()
        .filter(|name| is_wanted(name))
        .collect_vec();
    let notable = explanation::notable(contrast)
        .into_iter()
        .filter(|[_, new]| !contrast.is_emulated() && is_wanted(new.case.scenario()));
    let tails = notable
        .filter_map(|sides| distribution::tail(&sides, &[&contrast.base.name, &contrast.new.name]));
    scenarios
        .into_iter()
        .flat_map(|scenario| of_changes(contrast, comparison, scenario))
        .chain(tails)
        .collect()
}

pub fn of_changes(
    contrast: &Contrast<'_>,
    comparison: &Comparison<'_>,
    scenario: &str,
) -> Vec<Chart> {
    let headlines = contrast.changes.iter().filter(|change| {
        change.importance == Importance::Headline && change.case.scenario() == scenario
    });
    let mut charts = Vec::new();
    for changes in group_by(headlines, |change| change.metric) {
        let grid = contrast.grid(changes.iter().map(|change| change.case));
        let metric = changes[0].metric;
        let title = format!("{scenario}: {}{}", labels::title(contrast), labels::place(contrast));
        let subtitle = table::introduction(&grid, comparison.axis.as_deref());
        let frame = Frame { title, subtitle };
        let mut points = Vec::new();
        for change in changes.iter().filter(|_| grid.sweep.is_some()) {
            for (side, case) in [(&contrast.base, change.base_case), (&contrast.new, change.case)] {
                let axes = [line_axes(&grid, change.case), vec![("side", &*side.name)]].concat();
                points.extend(
                    Figure::of(side, case, metric).map(|figure| (axes, change.case, figure.median)),
                );
            }
        }
        charts.extend(frame.sweep(&grid, metric, points));
        let dots = changes.iter().filter_map(|change| {
            let name = format!("{} ({})", name(&grid.position(change.case)), change.verdict());
            Some(Dot {
                name: name.trim().into(),
                value: change.percent()?,
                verdict: Some(change.verdict()),
            })
        });
        let (dots, label): (Vec<Dot>, _) =
            (dots.collect(), format!("change in {} (%)", metric.short_name()));
        charts.extend(
            (!dots.is_empty()).then(|| frame.chart((label, Unit::Count), Body::Changes(dots))),
        );
    }
    charts
}
