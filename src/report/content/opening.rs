//! What has happened, in a sentence or two: whatever is worse, and then the gains.

use itertools::Itertools;

use super::labels::{self, Labels, metric_name};
use super::number;
use crate::analysis::{Change, Contrast, Doubt, Importance, Overall, Side, Verdict};
use crate::model::group_by;
use crate::model::metric::{Better, Kind, Metric};
use crate::stats::Sorted;

/// Fewer rows than this are read at a glance, and need no mean.
const MANY_ROWS: usize = 5;
const MAX_METRICS_NAMED: usize = 3;

/// A longer op uses more CPU time and so on, which is no further news unless that has risen by
/// twice as much. A percentile tells nothing of what an op costs.
fn follows_the_headline(contrast: &Contrast<'_>, row: &Change<'_>) -> bool {
    let rise = |row: &Change<'_>| row.size().exp_m1();
    let explains_it = |headline: &Change<'_>| {
        let is_related = match row.metric.kind() {
            Kind::Speed | Kind::Percentile => true,
            Kind::Cost => headline.metric.adds_up(),
            _ => false,
        };
        row.verdict() == Verdict::Better || (is_related && rise(row) < 2.0 * rise(headline))
    };
    row.importance != Importance::Headline
        && contrast
            .headlines()
            .any(|own| own.case == row.case && own.verdict() == row.verdict() && explains_it(own))
}

/// Whether it has changed, and tells something that its case's headline does not.
pub fn is_news(contrast: &Contrast<'_>, row: &Change<'_>) -> bool {
    row.has_changed()
        && row.importance != Importance::Mirror
        && !follows_the_headline(contrast, row)
}

/// Rows of one metric can share a phrase if they went the same way, and all or none have a ratio.
fn course(row: &Change<'_>) -> (bool, bool) {
    let [base, new] = row.figures();
    (new < base, row.log().is_some())
}

/// Such as "to 1.00", or "to between 79.23 B and 14.21 kB".
fn levels(rows: &[&Change<'_>]) -> String {
    let level = |row: &Change<'_>| row.figures()[1];
    let ends = rows.iter().minmax_by(|a, b| level(a).total_cmp(&level(b))).into_option();
    let [least, most] = <[_; 2]>::from(ends.expect("there are rows")).map(|row| {
        number::figure(row.metric, row.case, level(row), level(row)).split_whitespace().join(" ")
    });
    if least == most { format!("to {most}") } else { format!("to between {least} and {most}") }
}

/// Such as "p99 rose by 55 to 65%". The rows have one metric and course, and the largest is first.
fn phrase<'s>(contrast: &Contrast<'s>, rows: &[&Change<'s>]) -> String {
    let first = rows[0];
    let [base, new] = first.figures();
    let sizes = rows.iter().filter_map(|row| Some(row.percent()?.value.abs()));
    let what = match sizes.minmax().into_option() {
        None => format!("rose from next to nothing {}", levels(rows)),
        Some((least, most)) if new < base => format!("fell by {}%", number::span(least, most)),
        Some((least, most)) if least < 100.0 => format!("rose by {}%", number::span(least, most)),
        Some((least, most)) => {
            format!("rose {}-fold", number::span(1.0 + least / 100.0, 1.0 + most / 100.0))
        }
    };
    let mut text = format!("{} {what}", metric_name(first.metric, first.case.scenario()));
    if first.metric == Metric::CpuNsPerOp
        && let [Some(base), Some(new)] = contrast.sides(first.cases()).map(Side::busy_cpus)
    {
        let which = if rows.len() > 1 { "in one, " } else { "" };
        text += &format!(" ({which}{new:.2} CPUs busy, against {base:.2})");
    }
    text
}

/// Among the rows that pass the test, the headlines and the largest changes.
fn phrases<'s>(
    contrast: &Contrast<'s>,
    labels: &Labels<'s>,
    test: impl Fn(&Change<'_>) -> bool,
) -> Option<String> {
    let rows =
        contrast.changes.iter().filter(|row| row.importance != Importance::Mirror && test(row));
    let rows = rows.filter(|row| !follows_the_headline(contrast, row));
    let mut metrics =
        group_by(rows.sorted_by(|a, b| b.size().total_cmp(&a.size())), |row| row.metric);
    metrics.sort_by_key(|rows| !rows.iter().any(|row| row.is_headline()));
    metrics.truncate(MAX_METRICS_NAMED);
    let groups =
        metrics.into_iter().flat_map(|rows| group_by(rows, |row| course(row))).collect_vec();
    let cases = |rows: &[&Change<'s>]| labels.cases(&rows.iter().map(|row| row.case).collect_vec());
    let mut parts = Vec::new();
    for alike in groups.chunk_by(|a, b| cases(a) == cases(b)) {
        let what = alike.iter().map(|rows| phrase(contrast, rows)).join(" and ");
        let cases = cases(&alike[0]);
        parts.push(if cases.is_empty() { what } else { format!("{what} in {cases}") });
    }
    (!parts.is_empty()).then(|| parts.join(", and "))
}

/// A true change of an interval's whole width would all but certainly have lain outside it.
fn what_would_have_shown(contrast: &Contrast<'_>) -> String {
    let width =
        |row: &Change<'_>| row.log()?.interval.map(|ends| 100.0 * (ends.high - ends.low).exp_m1());
    let Some(widths) = Sorted::new(contrast.headlines().filter_map(width)) else {
        return String::new();
    };
    let first = contrast.headlines().next().expect("it has a width");
    let size = widths.median().max(first.rule.threshold);
    let size = number::span(size, size);
    if widths.len() == 1 {
        return format!(
            " A change of {size}% in {} would have shown.",
            metric_name(first.metric, first.case.scenario())
        );
    }
    format!(
        " A change of {size}% would have shown in half of the {} cases.",
        contrast.matches.len()
    )
}

pub fn of<'s>(contrast: &Contrast<'s>, labels: &Labels<'s>) -> String {
    let harm = phrases(contrast, labels, |row| row.verdict() == Verdict::Worse);
    let gains = phrases(contrast, labels, |row| row.verdict() == Verdict::Better);
    let is_same = contrast.headlines().all(|row| row.verdict() == Verdict::Same);
    let is_judged = contrast.headlines().any(|row| row.view().log.interval.is_some());
    let mut text =
        labels::title(contrast) + if contrast.is_provisional() { " (provisional): " } else { ": " };
    let seeming = |doubt| {
        let seems_to_change = |row: &Change<'_>| {
            matches!(row.rule.read(row.view().percent()), Verdict::Better | Verdict::Worse)
        };
        phrases(contrast, labels, |row| {
            row.is_headline() && row.withheld() == Some(doubt) && seems_to_change(row)
        })
    };
    let mut withheld = String::new();
    for (doubt, reason) in [
        (Doubt::Faulty, "that may be the fault's doing"),
        (Doubt::FaultyBase, "that may be the fault's doing"),
        (Doubt::Unsteady, "that is not steady"),
        (Doubt::Unwatched, "that was not watched for long enough; give more --time"),
    ] {
        withheld.extend(
            seeming(doubt).map(|seeming| format!(" It seems that {seeming}, but {reason}.")),
        );
    }
    let unsteady = contrast.headlines().filter(|row| row.withheld() == Some(Doubt::Unsteady));
    let is_unsteady = 2 * unsteady.count() > contrast.headlines().count();
    text += &match (harm, gains) {
        (Some(harm), Some(gains)) => format!("WORSE. Its {harm}, while {gains}."),
        (Some(harm), None) => format!("WORSE. Its {harm}."),
        (None, _) if contrast.has_a_new_fault() => "FAULTY.".into(),
        (None, Some(gains)) => format!("BETTER. Its {gains}."),
        (None, None) if contrast.misses_its_patch() => {
            "no verdict, since the patch never ran.".into()
        }
        (None, None) if is_unsteady && withheld.is_empty() => {
            "no verdict, since it is not steady.".into()
        }
        (None, None) if !is_judged || !withheld.is_empty() || contrast.has_a_fault() => {
            "no verdict.".into()
        }
        (None, None) if is_same => format!("SAME, within {}%.", contrast.changes[0].rule.threshold),
        (None, None) => format!("no change was found.{}", what_would_have_shown(contrast)),
    };
    text += &withheld;
    for Overall { metric, rows, mean } in Overall::of(contrast) {
        // Switches and calls are often next to nothing, and then their ratios mean nothing.
        if rows < MANY_ROWS || matches!(metric, Some(Metric::SwitchesPerOp | Metric::SyscallsPerOp))
        {
            continue;
        }
        // Every mean is turned so that more is worse.
        let inverse =
            if metric.and_then(Metric::better) == Some(Better::Higher) { "1/" } else { "" };
        let name = metric.map_or("time", Metric::short_name);
        text += &format!(
            " Geometric mean of {rows} cases: {inverse}{name} {}.",
            number::with_interval(mean)
        );
    }
    text
}
