//! Chooses the plots.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::labels::{self, Labels, metric_name, spell};
use super::{cpu_map, opening, overview, setup};
use crate::analysis::overview::Overview;
use crate::analysis::{Change, Comparison, Contrast, Figure, Side, Weight};
use crate::model::group_by;
use crate::model::metric::{Kind, Metric, Unit};
use crate::report::Report;
use crate::report::chart::{self, Body, Chart, Dot, MAX_LINES, Poster, Series};
use crate::stats::Estimate;

/// With so many, a picture still fits a screen.
const MAX_DOTS: usize = 16;
const MAX_NOTES: usize = 4;
/// A quantile is drawn only if ten latencies lie above it.
const QUANTILES: [(f64, &str); 6] =
    [(0.5, "p50"), (0.9, "p90"), (0.99, "p99"), (0.999, "p99.9"), (0.9999, "p99.99"), (1.0, "max")];

/// An image travels alone, so it says where it comes from and what to doubt.
/// It has the plots of the `wanted` scenarios, or else an overview.
pub fn poster(report: Report<'_, '_>, wanted: &[String]) -> Result<Poster> {
    let labels = Labels::of(report);
    let mut charts = Vec::from_iter(match report {
        _ if !wanted.is_empty() => None,
        Report::Summary(summary) => {
            Overview::of(summary).map(|found| overview::chart(summary, &found))
        }
        Report::Comparison(comparison) => largest_changes(comparison, &labels),
    });
    let notes = setup::machine(report).into_iter().map(|(_, line)| line).take(MAX_NOTES);
    let mut notes: Vec<String> = notes.collect();
    let warnings = report.caveats().distinct_warnings();
    if charts.is_empty() {
        let is_wanted = |scenario: &str| {
            wanted.is_empty() || wanted.iter().any(|name| name == scenario || name == "all")
        };
        let scenarios =
            report.cases().into_iter().map(|sides| sides.last().case.scenario()).unique();
        charts.extend(
            scenarios
                .filter(|name| is_wanted(name))
                .flat_map(|name| of_scenario(report, name, &labels)),
        );
        let doubts = warnings.iter().filter(|one| one.weight == Weight::Doubt);
        notes.extend(
            doubts
                .filter(|one| one.cases.iter().any(|case| is_wanted(case.scenario())))
                .map(|one| one.text()),
        );
    }
    ensure!(
        !charts.is_empty(),
        "there is nothing to plot\n  try: --format text, which shows the scenarios and what was skipped"
    );
    let alerts =
        warnings.iter().filter(|one| one.weight <= Weight::Grave).map(|one| one.text()).collect();
    Ok(Poster { notes, alerts, charts })
}

fn changes<'s>(
    title: String,
    subtitle: String,
    rows: &[(&Contrast<'s>, &Change<'s>)],
    labels: &Labels<'s>,
) -> Option<Chart> {
    let has_one_side = rows.iter().map(|(contrast, _)| labels::title(contrast)).all_equal();
    let mut dots = Vec::new();
    for (contrast, row) in rows {
        let side =
            if has_one_side { "" } else { contrast.machine.as_ref().unwrap_or(&contrast.new.name) };
        let metric = metric_name(row.metric, row.case.scenario());
        let name =
            format!("{side} {} {metric} ({})", labels.case(row.case), row.verdict()).trim().into();
        dots.extend(row.percent().map(|value| Dot { name, value, verdict: Some(row.verdict()) }));
    }
    dots.first()?;
    Some(Chart {
        title,
        subtitle,
        value_label: "change (%)".into(),
        unit: Unit::Count,
        body: Body::Changes(dots),
    })
}

/// What has changed comes first, and the other headlines fill the picture.
fn largest_changes<'s>(comparison: &'s Comparison<'s>, labels: &Labels<'s>) -> Option<Chart> {
    let all = comparison
        .contrasts
        .iter()
        .flat_map(|contrast| contrast.changes.iter().map(move |row| (contrast, row)));
    let mut rows = all.enumerate().collect_vec();
    rows.retain(|(_, (contrast, row))| row.is_headline() || opening::is_news(contrast, row));
    rows.sort_by(|(_, (_, a)), (_, (_, b))| {
        b.has_changed().cmp(&a.has_changed()).then(b.size().total_cmp(&a.size()))
    });
    let more = rows.split_off(rows.len().min(MAX_DOTS)).len();
    let rows =
        rows.into_iter().sorted_by_key(|&(index, _)| index).map(|(_, row)| row).collect_vec();
    let mut subtitle =
        comparison.contrasts.iter().take(3).map(|contrast| opening::of(contrast, labels)).join(" ");
    if more > 0 {
        subtitle +=
            &format!(" These are the largest changes, and --plot all has the other {more}.");
    }
    changes(labels.caption(), subtitle, &rows, labels)
}

fn value_label(metric: Metric) -> String {
    match metric.kind() {
        _ if metric.unit() == Unit::PerSecond => "ops per second".into(),
        Kind::Declared => metric.short_name().into(),
        Kind::Percentile => format!("{} latency", metric.short_name()),
        _ => format!("{} per op", metric.short_name()),
    }
}

pub fn of_scenario<'s>(report: Report<'s, 's>, scenario: &str, labels: &Labels<'s>) -> Vec<Chart> {
    let cases = report.cases().into_iter().flat_map(|sides| sides.all);
    let sides = cases
        .filter(|side| side.case.scenario() == scenario)
        .unique_by(|side| (&side.group.name, side.case))
        .collect_vec();
    let has_one_group = sides.iter().map(|side| &side.group.name).all_equal();
    let sweep = labels.grid(scenario).sweep;
    let name = |side: &Side<'_, 's>, without: Option<&str>| {
        let axes =
            labels.position(side.case).into_iter().filter(|&(axis, _)| Some(axis) != without);
        let name = format!("{} {}", spell(axes), if has_one_group { "" } else { &side.group.name });
        Some(name.trim())
            .filter(|name| !name.is_empty())
            .unwrap_or(side.case.primitive())
            .to_owned()
    };
    let chart = |metric: Metric, subtitle: &str, body| {
        let title = labels.shared(scenario);
        Chart {
            title,
            subtitle: subtitle.into(),
            value_label: value_label(metric),
            unit: metric.unit(),
            body,
        }
    };
    let headline = labels.grid(scenario).experiment.headline();
    let medians = |metric| {
        sides
            .iter()
            .filter_map(move |side| Some((side, Figure::of(side.group, side.case, metric)?.median)))
    };
    let of_medians = "Medians, with 95% intervals where the trials suffice.";
    let mut charts = Vec::new();
    for metric in [headline, Metric::LatencyP99Ns].into_iter().unique().filter(|_| sweep.is_some())
    {
        let points = medians(metric).map(|(side, median)| (name(side, sweep), side, median));
        charts.extend(
            along_the_sweep(scenario, points, labels)
                .into_iter()
                .map(|body| chart(metric, of_medians, body)),
        );
    }
    match report {
        Report::Summary(summary) if scenario == crate::model::cpu_map::NAME => {
            return cpu_map::charts(summary, &summary.of_scenario(scenario));
        }
        // Some cases may have no place on the sweep, as semaphores have no idle descriptors.
        Report::Summary(_)
            if charts.is_empty()
                || sides.iter().any(|side| side.case.get(sweep.unwrap_or_default()).is_none()) =>
        {
            let dots = medians(headline)
                .map(|(side, value)| Dot { name: name(side, None), value, verdict: None })
                .collect_vec();
            charts
                .extend((!dots.is_empty()).then(|| chart(headline, of_medians, Body::Dots(dots))));
        }
        Report::Summary(_) => {}
        Report::Comparison(comparison) => {
            for contrast in &comparison.contrasts {
                let rows = contrast
                    .headlines()
                    .filter(|row| row.case.scenario() == scenario)
                    .map(|row| (contrast, row));
                charts.extend(changes(
                    labels::title(contrast),
                    labels.shared(scenario),
                    &rows.collect_vec(),
                    labels,
                ));
            }
        }
    }
    if sides.len() <= MAX_LINES && !sides[0].group.is_emulated() {
        let body = tail(sides.iter().map(|side| (name(side, None), side)));
        let tail = body.map(|body| {
            chart(Metric::LatencyMaxNs, "The tail of the latencies of all trials together.", body)
        });
        charts.extend(tail.map(|tail| Chart { value_label: "latency".into(), ..tail }));
    }
    charts
}

/// Each point has the name of its line. Colours run out, so many lines take several plots.
fn along_the_sweep<'p, 's: 'p>(
    scenario: &str,
    points: impl Iterator<Item = (String, &'p Side<'p, 's>, Estimate)>,
    labels: &Labels<'s>,
) -> Vec<Body> {
    let grid = labels.grid(scenario);
    let axis = grid.sweep.unwrap_or_default();
    let param = grid.experiment.param(axis);
    let unit = param.and_then(|param| param.unit);
    let tick = |x: f64| match unit.and_then(|unit| unit.as_time()) {
        Some(time) => chart::tick(Unit::Nanoseconds, x * time.as_nanos() as f64),
        None => chart::tick(Unit::Count, x),
    };
    let mut x_label = param.and_then(|param| param.label.clone()).unwrap_or(axis.into());
    x_label.extend(
        unit.filter(|unit| unit.as_time().is_none()).map(|unit| format!(" ({})", unit.symbol())),
    );
    let points = points
        .filter_map(|(name, side, median)| {
            Some((name, grid.experiment.number(side.case, axis)?, median))
        })
        .collect_vec();
    let x_names = points
        .iter()
        .map(|&(_, x, _)| x)
        .sorted()
        .dedup()
        .map(|x| (f64::from(x), tick(x.into())))
        .collect_vec();
    let mut lines = Vec::new();
    for mut own in group_by(points, |(name, ..)| name.clone())
        .into_iter()
        .filter(|_| x_names.len() >= chart::MIN_FOR_A_LINE)
    {
        own.sort_by_key(|&(_, x, _)| x);
        lines.push(Series {
            name: own[0].0.clone(),
            points: own.iter().map(|&(_, x, median)| (x.into(), median)).collect(),
        });
    }
    // An even number, so that the two sides of a case stay together.
    let body = |lines: &[Series]| Body::Lines {
        x_label: x_label.clone(),
        x_names: x_names.clone(),
        lines: lines.into(),
    };
    lines
        .chunks(if lines.len() > MAX_LINES { MAX_LINES / 2 * 2 } else { MAX_LINES })
        .map(body)
        .collect()
}

fn tail<'p, 's: 'p>(sides: impl Iterator<Item = (String, &'p Side<'p, 's>)>) -> Option<Body> {
    let all: Vec<_> =
        sides.map(|(name, side)| Some((name, side.latencies()?))).collect::<Option<_>>()?;
    let count = all.iter().map(|(_, latencies)| latencies.count()).min()? as f64;
    let known = QUANTILES
        .into_iter()
        .filter(|&(quantile, _)| quantile == 1.0 || (1.0 - quantile) * count >= 10.0);
    let known = (0..).map(f64::from).zip(known).collect_vec();
    let mut lines = Vec::new();
    for (name, latencies) in all {
        let point = |&(x, (quantile, _))| {
            (x, Estimate { value: latencies.quantile(quantile) as f64, interval: None })
        };
        lines.push(Series { name, points: known.iter().map(point).collect() });
    }
    Some(Body::Lines {
        x_label: "percentile".into(),
        x_names: known.iter().map(|&(x, (_, name))| (x, name.into())).collect(),
        lines,
    })
}
