//! The lines that open a comparison: how many verdicts of each kind, how large, and on the whole.

use itertools::Itertools;
use strum::VariantArray;

use super::labels::{place, title};
use super::number::{self, count, with_interval};
use crate::analysis::causes::Side;
use crate::analysis::{Change, Comparison, Contrast, Doubt, Importance, Overall, Verdict};
use crate::model::group_by;
use crate::model::metric::{Kind, Metric, Unit};
use crate::report::chart::{Body, Chart, Dot};

/// Fewer rows than this are read at a glance.
const MANY_ROWS: usize = 5;

pub fn count_verdicts(verdicts: &[Verdict]) -> String {
    let counts = Verdict::VARIANTS
        .iter()
        .map(|&kind| (verdicts.iter().filter(|&&verdict| verdict == kind).count(), kind));
    counts.filter(|&(count, _)| count > 0).map(|(count, kind)| format!("{count} {kind}")).join(", ")
}

/// Such as "is 55 to 65% faster in 2 cases". The changes have one metric and one verdict.
fn size(changes: &[&Change<'_>], is_only_case: bool) -> String {
    let first = changes[0];
    let metric = first.metric;
    let name = metric.short_name();
    let rose = first.view().log.value > 0.0;
    let percents = changes.iter().filter_map(|change| Some(change.percent()?.value.abs()));
    let what = match percents.minmax().into_option() {
        None => {
            let amount = number::value(metric.unit(), first.view().new, 3).replace("  ", " ");
            format!("has {amount} of {name} per op where the base has next to none")
        }
        Some((least, most)) => {
            let span = number::span(least, most);
            match (metric, metric.unit()) {
                (Metric::NsPerOp, _) if most >= 900.0 => {
                    format!(
                        "takes {} times as long",
                        number::span(1.0 + least / 100.0, 1.0 + most / 100.0)
                    )
                }
                (Metric::NsPerOp, _) => {
                    format!("is {span}% {}", if rose { "slower" } else { "faster" })
                }
                (_, Unit::Count) => {
                    format!("has {span}% {} {name}", if rose { "more" } else { "fewer" })
                }
                (_, Unit::Bytes) => {
                    format!("has {span}% {} {name}", if rose { "more" } else { "less" })
                }
                _ => format!(
                    "has a {name} that is {span}% {}",
                    if rose { "higher" } else { "lower" }
                ),
            }
        }
    };
    if is_only_case { what } else { format!("{what} in {}", count(changes.len(), "case")) }
}

/// A side that takes longer uses more CPU time and so on, which is no further news.
fn is_further_harm(contrast: &Contrast<'_>, row: &Change<'_>) -> bool {
    let is_slower =
        || contrast.headlines().any(|own| own.case == row.case && own.verdict() == Verdict::Worse);
    row.importance == Importance::Other
        && row.verdict() == Verdict::Worse
        && !(matches!(row.metric.kind(), Kind::Cost | Kind::Percentile | Kind::Speed)
            && is_slower())
}

/// What is worse besides the headlines.
fn harm(contrasts: &[&Contrast<'_>], is_only_case: bool) -> Option<String> {
    let mut rows = Vec::new();
    for &contrast in contrasts {
        rows.extend(
            contrast
                .changes
                .iter()
                .filter(|row| is_further_harm(contrast, row))
                .map(|row| (contrast, row)),
        );
    }
    let mut parts = Vec::new();
    for alike in group_by(rows, |(_, row)| row.metric) {
        let mut text = size(&alike.iter().map(|&(_, row)| row).collect_vec(), is_only_case);
        let (contrast, row) = *alike.iter().max_by(|a, b| a.1.size().total_cmp(&b.1.size()))?;
        if row.metric == Metric::CpuNsPerOp
            && let [Some(base), Some(new)] = contrast.sides(row.cases()).map(Side::busy_cpus)
        {
            text += &format!(" (it keeps {new:.2} CPUs busy, against {base:.2})");
        }
        parts.push(text);
    }
    (!parts.is_empty())
        .then(|| format!("Worse: {} {}.", contrasts[0].new.name, parts.join(", and ")))
}

/// The contrasts have the same sides, each on a machine of its own.
pub fn line(contrasts: &[&Contrast<'_>]) -> String {
    let changes = |importance| {
        contrasts
            .iter()
            .flat_map(|contrast| &contrast.changes)
            .filter(move |change| change.importance == importance)
    };
    let provisional = if contrasts.iter().any(|contrast| contrast.is_provisional()) {
        " (provisional)"
    } else {
        ""
    };
    let counts = |name: &str, importance| {
        let counts =
            count_verdicts(&changes(importance).map(|change| change.verdict()).collect_vec());
        (!counts.is_empty()).then(|| format!("{name}{provisional}: {counts}."))
    };
    let is_only_case = changes(Importance::Headline).count() == 1;
    let sizes = |is_wanted: fn(&Change<'_>) -> bool| {
        let wanted = changes(Importance::Headline).filter(|change| is_wanted(change));
        let groups = group_by(wanted, |change| (change.metric, change.verdict()));
        let text = groups.iter().map(|alike| size(alike, is_only_case)).join(", and ");
        (!text.is_empty()).then(|| format!("{} {text}", contrasts[0].new.name))
    };
    let changed = sizes(|change| change.has_changed()).map(|text| text + ".");
    let unwatched = sizes(|change| {
        change.withheld() == Some(Doubt::Unwatched)
            && change.rule.read(change.view().percent()) == Verdict::Better
    });
    let unwatched = unwatched
        .map(|text| format!("So far {text}, but it was not watched for long enough to be better."));
    [
        harm(contrasts, is_only_case),
        counts("Result", Importance::Headline),
        changed,
        unwatched,
        counts("Other metrics", Importance::Other),
    ]
    .into_iter()
    .flatten()
    .join(" ")
}

/// Every mean is turned so that more is worse.
fn name_of(metric: Option<Metric>) -> String {
    match metric {
        None => "time".into(),
        Some(metric) if metric.better() == Some(crate::model::metric::Better::Higher) => {
            format!("1/{}", metric.short_name())
        }
        Some(metric) => metric.short_name().into(),
    }
}

/// For each contrast with many rows.
pub fn on_the_whole(contrasts: &[&Contrast<'_>]) -> Vec<String> {
    let describe = |contrast: &Contrast<'_>, Overall { metric, rows, mean, worst }| {
        let change = worst.percent().map(with_interval).unwrap_or_default();
        format!(
            "Geometric mean of {rows} cases{}: {} {}. Worst row: {} {change}, {}, in {}.",
            place(contrast),
            name_of(metric),
            with_interval(mean),
            worst.metric.short_name(),
            worst.verdict(),
            worst.case
        )
    };
    let each = contrasts.iter().flat_map(|&contrast| {
        Overall::of(contrast, |_| true).into_iter().map(move |overall| (contrast, overall))
    });
    each.filter(|(_, overall)| overall.rows >= MANY_ROWS)
        .map(|(contrast, overall)| describe(contrast, overall))
        .collect()
}

/// The mean of each scenario, if there are several, or several sides.
pub fn chart(comparison: &Comparison<'_>) -> Option<Chart> {
    const MOST_DOTS: usize = 32;
    let scenarios =
        comparison.changes().map(|change| change.case.scenario()).unique().collect_vec();
    let [first, others @ ..] = &comparison.contrasts[..] else { return None };
    if scenarios.len() == 1 && others.len() < 2 {
        return None;
    }
    // Where both would not fit, the scenarios are taken together.
    let parts = if scenarios.len() * comparison.contrasts.len() > MOST_DOTS {
        vec![None]
    } else {
        scenarios.into_iter().map(Some).collect()
    };
    let mut dots = Vec::new();
    for (contrast, part) in comparison.contrasts.iter().cartesian_product(parts) {
        for overall in Overall::of(contrast, |change| {
            part.is_none_or(|scenario| scenario == change.case.scenario())
        }) {
            let sides = (!others.is_empty()).then(|| title(contrast) + &place(contrast));
            let name = sides
                .into_iter()
                .chain(part.map(String::from))
                .chain(overall.metric.map(|metric| name_of(Some(metric))))
                .join(" ");
            let verdict = Some(overall.worst.verdict()).filter(|_| overall.rows == 1);
            let flag = if overall.worst.verdict() == Verdict::Worse { ", some worse" } else { "" };
            let remark = verdict
                .map_or(format!("{} cases{flag}", overall.rows), |verdict| verdict.to_string());
            dots.push(Dot { name: format!("{name} ({remark})"), value: overall.mean, verdict });
        }
    }
    dots.first()?;
    Some(Chart {
        title: if others.is_empty() { title(first) } else { "What changed, on the whole".into() },
        subtitle: format!(
            "Geometric means, in which a rate counts as its inverse. {}",
            if others.is_empty() { line(&[first]) } else { String::new() }
        ),
        value_label: "change in cost (%); left is better".into(),
        unit: Unit::Count,
        body: Body::Changes(dots),
    })
}
