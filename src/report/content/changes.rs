//! The rows of a comparison, as a table for each pair of sides.

use itertools::Itertools;

use super::labels::{Labels, metric_name};
use super::number::{self, ABSENT, percent};
use crate::analysis::{Change, Contrast, Doubt, Importance, Sides, Verdict};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::metric::Metric;
use crate::report::document::{Block, Row, Table};

fn verdict_text(change: &Change<'_>) -> String {
    match change.withheld() {
        Some(Doubt::Unwatched) => "not watched".into(),
        Some(Doubt::Faulty | Doubt::FaultyBase) => "faulty".into(),
        Some(Doubt::Unreached) => "never ran".into(),
        Some(Doubt::Unsteady) => "not steady".into(),
        None if change.verdict() == Verdict::Inconclusive => "unclear".into(),
        None => change.verdict().to_string(),
    }
}

/// A row that has only its figures.
fn unjudged<'s>(
    case: &'s CaseId,
    metric: Metric,
    [base, new]: [f64; 2],
    labels: &Labels<'s>,
) -> Row {
    let mut cells = vec![metric_name(metric, case.scenario()).into()];
    cells.extend([base, new].map(|value| number::figure(metric, case, value, base)));
    cells.resize(6, String::new());
    Row { caption: labels.case(case), cells, verdict: None }
}

pub fn row<'s>(change: &Change<'s>, labels: &Labels<'s>) -> Row {
    let mut row = unjudged(change.case, change.metric, change.figures(), labels);
    let interval = change.percent().and_then(|change| change.interval);
    row.cells[3] = change.percent().map_or(ABSENT.into(), |change| percent(change.value) + "%");
    row.cells[4] = interval
        .map_or(ABSENT.into(), |ends| format!("{}..{}", percent(ends.low), percent(ends.high)));
    row.cells[5] = verdict_text(change);
    Row { verdict: Some(change.verdict()), ..row }
}

pub fn table(contrast: &Contrast<'_>, rows: Vec<Row>) -> Block {
    let machine = contrast.machine.as_deref().unwrap_or_default();
    let interval = if contrast.is_provisional() { "with margin" } else { "95% interval" };
    let titles = [machine, &contrast.base.name, &contrast.new.name, "change", interval, ""];
    Block::Table(Table { titles: titles.map(String::from).into(), rows })
}

/// With the metrics that get no verdict, unless they are zero.
pub fn all<'s>(cases: &[Sides<'s, 's>], labels: &Labels<'s>) -> Vec<Block> {
    let mut blocks = Vec::new();
    for alike in group_by(cases, |sides| sides.contrast.map(std::ptr::from_ref)) {
        let Some(contrast) = alike[0].contrast else { continue };
        let by_case = contrast.changes.iter().into_group_map_by(|change| change.case);
        let mut rows = Vec::new();
        for sides in alike {
            let case = sides.last().case;
            let own = by_case
                .get(case)
                .into_iter()
                .flatten()
                .filter(|one| one.importance != Importance::Mirror);
            rows.extend(
                own.sorted_by_key(|change| !change.is_headline()).map(|change| row(change, labels)),
            );
            for &metric in Metric::BUILT_IN.iter().filter(|metric| metric.better().is_none()) {
                if let (Some(base), Some(new)) =
                    (sides.all[0].median(metric), sides.last().median(metric))
                    && base.max(new) >= 0.005
                    && (!contrast.is_emulated() || metric.survives_emulation())
                {
                    rows.push(unjudged(case, metric, [base, new], labels));
                }
            }
        }
        blocks.push(table(contrast, rows));
    }
    blocks
}
