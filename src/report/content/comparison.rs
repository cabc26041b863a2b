//! What `compare` says.

use std::collections::HashMap;

use itertools::Itertools;

use super::explanation::{self, FEW_CASES};
use super::labels::{Detail, machine_block, machine_line, place, title};
use super::number::{self, ABSENT, count, percent};
use super::result::{self, count_verdicts};
use super::table::{self, Item};
use super::{charts, dissent, method, review, warnings};
use crate::analysis::properties::Records;
use crate::analysis::sweep::{self, Turn};
use crate::analysis::{Change, Comparison, Contrast, Criteria, Doubt, Grid, Importance, Verdict};
use crate::model::group_by;
use crate::report::document::{Block, Document, Table};

pub(super) fn document(comparison: &Comparison<'_>, detail: Detail) -> Document {
    let questions = group_by(&comparison.contrasts, |contrast| title(contrast));
    let mut blocks = warnings::alerts(&comparison.caveats);
    blocks.extend(method::way_to_a_firm_answer(comparison));
    for contrasts in &questions {
        let prefix =
            if questions.len() > 1 { format!("{}: ", title(contrasts[0])) } else { String::new() };
        let whole = result::on_the_whole(contrasts);
        blocks.push(Block::Paragraph(prefix + &result::line(contrasts)));
        if !whole.is_empty() {
            blocks.push(Block::List(whole));
        }
    }
    blocks.extend(review::regimes(comparison, detail));
    blocks.extend(review::causes(comparison, detail));
    blocks.extend(dissents(comparison, detail));
    blocks.extend(method::limits_of_good_news(comparison).map(Block::Paragraph));
    blocks.extend(warnings::checked(&comparison.caveats));
    blocks.push(Block::Contents);
    blocks.extend(differences(comparison));
    for contrasts in &questions {
        let prefix =
            if questions.len() > 1 { format!("{}: ", title(contrasts[0])) } else { String::new() };
        blocks.extend(question(comparison, contrasts, &prefix, detail));
    }
    let is_alone = comparison.contrasts.len() == 1;
    let closer = comparison
        .contrasts
        .iter()
        .flat_map(|contrast| explanation::of_contrast(contrast, is_alone, detail))
        .collect_vec();
    blocks.extend((!closer.is_empty()).then(|| Block::Heading("A closer look".into())));
    blocks.extend(closer);
    blocks.push(Block::Heading("Method".into()));
    blocks.push(Block::Paragraph(method::paragraph(comparison)));
    for contrasts in group_by(&comparison.contrasts, |contrast| &contrast.machine) {
        let sides: Vec<_> =
            contrasts.iter().flat_map(|contrast| [&contrast.base, &contrast.new]).collect();
        let shared = Records::of(&sides).shared;
        let name = contrasts[0].machine.as_deref().unwrap_or("Machine");
        blocks.extend(match detail {
            Detail::Mail => vec![Block::Paragraph(format!("{name}: {}.", machine_line(&shared)))],
            Detail::Full => vec![Block::Heading(name.into()), machine_block(&shared)],
        });
    }
    let subject = if questions.len() > 1 {
        comparison.axis.as_ref().map_or("several sides".into(), |axis| format!("by {axis}"))
    } else {
        title(questions[0][0])
    };
    Document { title: format!("waitbench compare: {subject}"), blocks }
}

pub(super) fn command(comparison: &Comparison<'_>) -> Vec<String> {
    let mut words = vec!["waitbench".into(), "compare".into()];
    words.extend(
        comparison
            .criteria
            .metrics
            .iter()
            .flat_map(|metric| ["--metric".into(), metric.to_string()]),
    );
    if comparison.criteria.threshold != Criteria::USUAL_THRESHOLD {
        words.extend(["--threshold".into(), comparison.criteria.threshold.to_string()]);
    }
    words.extend(
        comparison
            .axis
            .as_deref()
            .map_or(vec!["BASE", "NEW"], |axis| vec!["--by", axis, "FILE"])
            .into_iter()
            .map(String::from),
    );
    words
}

/// They are either the point or the confound.
fn differences(comparison: &Comparison<'_>) -> Vec<Block> {
    let mut blocks = Vec::new();
    for contrast in &comparison.contrasts {
        let own = Records::of(&[&contrast.base, &contrast.new]).own;
        let properties = own[0].iter().zip(&own[1]).map(|(base, new)| {
            (base.name.to_owned(), format!("{} -> {}", base.text(), new.text()))
        });
        if !own[0].is_empty() {
            blocks.extend([
                Block::Heading(format!(
                    "Machine records differ{}, {}",
                    place(contrast),
                    title(contrast)
                )),
                Block::Properties(properties.collect()),
            ]);
        }
    }
    blocks
}

fn judged<'c, 'a>(contrast: &'c Contrast<'a>) -> impl Iterator<Item = &'c Change<'a>> {
    contrast.changes.iter().filter(|change| change.importance != Importance::Mirror)
}

/// Those that decide a row come first. A mail has room for a few.
fn dissents(comparison: &Comparison<'_>, detail: Detail) -> Option<Block> {
    let mut all = Vec::new();
    for contrast in &comparison.contrasts {
        let is_among_many = contrast.matches.len() > FEW_CASES;
        for row in contrast.changes.iter().filter(|row| dissent::is_news(row, is_among_many)) {
            all.push((contrast, row));
        }
    }
    all.sort_by_key(|(_, row)| !row.decision.has_taken_over);
    let hidden =
        all.split_off(if detail == Detail::Mail { all.len().min(FEW_CASES) } else { all.len() });
    let mut items = Vec::new();
    for (contrast, row) in all {
        let heading = review::heading(comparison, contrast, ", ");
        items.extend(dissent::describe(contrast, row).map(|text| heading + &text));
    }
    if !hidden.is_empty() {
        let decided = hidden.iter().filter(|(_, row)| row.decision.has_taken_over).count();
        items.push(format!(
            "The totals or the long trials differ from the median in {} more, and decide {decided} of them. The HTML has each.",
            hidden.len()
        ));
    }
    (!items.is_empty()).then_some(Block::List(items))
}

/// The changes of one case and metric, each with its machine's column.
type Row<'c, 'a> = Vec<(usize, &'c Change<'a>)>;

/// One scenario's part of a question.
struct Part<'c, 'a> {
    scenario: &'a str,
    grid: Grid<'a>,
    shown: Vec<Row<'c, 'a>>,
    /// The rows that are no news.
    hidden: Vec<Row<'c, 'a>>,
}

impl<'c, 'a> Part<'c, 'a> {
    /// Those in which something changed come first.
    fn all(contrasts: &[&'c Contrast<'a>], detail: Detail) -> Vec<Self> {
        let mut changes = Vec::new();
        for (column, contrast) in contrasts.iter().enumerate() {
            changes.extend(judged(contrast).map(|change| (column, change)));
        }
        let is_small = changes.iter().map(|(_, change)| change.case).unique().count() <= FEW_CASES;
        let mut scenarios = group_by(changes, |(_, change)| change.case.scenario());
        scenarios.sort_by_key(|changes| !changes.iter().any(|(_, change)| change.has_changed()));
        let in_full = is_small || detail == Detail::Full;
        scenarios
            .into_iter()
            .map(|changes| Self::of(contrasts[changes[0].0], changes, in_full))
            .collect()
    }

    fn of(contrast: &Contrast<'a>, changes: Row<'c, 'a>, mut in_full: bool) -> Self {
        let scenario = changes[0].1.case.scenario();
        let grid = contrast.grid(changes.iter().map(|(_, change)| change.case));
        // A sweep is read as a curve, and counts are all that emulation has to show.
        in_full |= contrast.is_emulated();
        in_full |= grid.sweep.is_some() && changes.iter().any(|(_, change)| change.has_changed());
        let is_news = |&(_, change): &(usize, &Change<'_>)| {
            change.has_changed()
                || change.metric.is_counter()
                || (change.is_headline() && (in_full || change.verdict() != Verdict::Same))
        };
        let mut rows = group_by(changes, |(_, change)| (change.case, change.metric));
        rows.sort_by_key(|row| (!row[0].1.is_headline(), row[0].1.metric));
        let (shown, hidden) = rows.into_iter().partition(|row| row.iter().any(is_news));
        Self { scenario, grid, shown, hidden }
    }

    fn hidden_verdicts(&self) -> Vec<Verdict> {
        self.hidden.iter().flatten().map(|(_, change)| change.verdict()).collect()
    }

    fn blocks(
        &self,
        comparison: &Comparison<'_>,
        contrasts: &[&Contrast<'_>],
        detail: Detail,
    ) -> Vec<Block> {
        let caption = table::introduction(&self.grid, comparison.axis.as_deref());
        let mut blocks = vec![Block::Paragraph(caption.clone())];
        if detail == Detail::Full {
            for contrast in contrasts {
                blocks.extend(
                    charts::of_changes(contrast, comparison, self.scenario)
                        .into_iter()
                        .map(|chart| Block::Chart(chart.under(self.scenario, &caption))),
                );
            }
        }
        if !self.shown.is_empty() {
            blocks.push(Block::Table(tabulate(contrasts, &self.grid, &self.shown)));
        }
        if detail == Detail::Full && !self.hidden.is_empty() {
            let title = format!("Other metrics: {}", count_verdicts(&self.hidden_verdicts()));
            blocks.push(Block::Folded(title, tabulate(contrasts, &self.grid, &self.hidden)));
        }
        blocks
    }
}

/// Where each sweep gains most and where it reverses, by scenario.
fn turns<'a>(contrasts: &[&Contrast<'a>]) -> HashMap<&'a str, Vec<String>> {
    let mut turns = HashMap::<_, Vec<_>>::new();
    for contrast in contrasts {
        for turn in sweep::turns(contrast) {
            if let Some(change) = turn.peak_gain.or(turn.loss) {
                turns
                    .entry(change.case.scenario())
                    .or_default()
                    .push(describe_turn(contrast, &turn));
            }
        }
    }
    turns
}

/// One base against one new, on each machine.
fn question(
    comparison: &Comparison<'_>,
    contrasts: &[&Contrast<'_>],
    prefix: &str,
    detail: Detail,
) -> Vec<Block> {
    let mut turns = turns(contrasts);
    let mut blocks = Vec::new();
    let mut left_out = Vec::new();
    for part in Part::all(contrasts, detail) {
        if detail == Detail::Mail {
            left_out.extend(part.hidden_verdicts());
            if part.shown.is_empty() {
                continue;
            }
        }
        blocks.push(Block::Heading(format!("{prefix}{}", part.scenario)));
        blocks.extend(part.blocks(comparison, contrasts, detail));
        if let Some(turns) = turns.remove(part.scenario) {
            let is_folded = matches!(blocks.last(), Some(Block::Folded(..)));
            blocks.insert(blocks.len() - usize::from(is_folded), Block::List(turns));
        }
    }
    if !left_out.is_empty() {
        let rows = count(left_out.len(), "row");
        blocks.push(Block::Paragraph(format!(
            "{prefix}{rows} not shown: {}.",
            count_verdicts(&left_out)
        )));
    }
    blocks
}

fn tabulate(contrasts: &[&Contrast<'_>], grid: &Grid<'_>, rows: &[Row<'_, '_>]) -> Table {
    let by_machine = contrasts[0].machine.is_some();
    let item = |row: &Vec<(usize, &Change<'_>)>| {
        let (_, change) = row[0];
        let cells = if by_machine { machine_cells(contrasts, row) } else { detailed_cells(change) };
        (cells, (!by_machine).then_some(change.verdict()))
    };
    let items = rows.iter().map(|row| {
        let change = row[0].1;
        let (cells, verdict) = item(row);
        Item {
            axes: [vec![("metric", change.metric.short_name())], grid.position(change.case)]
                .concat(),
            cells,
            verdict,
        }
    });
    let titles = if by_machine {
        contrasts
            .iter()
            .filter_map(|contrast| contrast.machine.clone())
            .chain(["machines".into()])
            .collect()
    } else {
        ["base", "new", "change", "interval", "verdict"].map(String::from).into()
    };
    let labels = table::label_axes(grid, None);
    table::tabulate(if labels.is_empty() { &["metric"] } else { &labels }, titles, items.collect())
}

fn change_text(change: &Change<'_>) -> String {
    change.percent().map_or(ABSENT.into(), |change| percent(change.value) + "%")
}

/// An open row says what is known all the same.
fn verdict_text(change: &Change<'_>) -> String {
    match (change.withheld(), change.percent().and_then(|percent| percent.interval)) {
        (Some(Doubt::Unwatched), _) => "not watched".into(),
        (Some(Doubt::Faulty | Doubt::FaultyBase), _) => "faulty".into(),
        (Some(Doubt::Unsteady), _) => "not steady".into(),
        (None, Some(interval)) if change.verdict() == Verdict::Inconclusive => {
            format!("within +-{:.0}%", interval.high.max(-interval.low).ceil())
        }
        _ => change.verdict().to_string(),
    }
}

fn detailed_cells(change: &Change<'_>) -> Vec<String> {
    let notation = number::Notation::new(change.metric.unit(), change.view().base, 4);
    let alike = (0.1..10.0).contains(&(change.view().new / change.view().base));
    let new = if alike {
        notation.value(change.view().new)
    } else {
        number::value(change.metric.unit(), change.view().new, 4)
    };
    let interval = change.percent().and_then(|change| change.interval);
    let interval = interval.map_or(ABSENT.into(), |interval| {
        format!("{}..{}", percent(interval.low), percent(interval.high))
    });
    vec![
        notation.value(change.view().base),
        new,
        change_text(change),
        interval,
        verdict_text(change),
    ]
}

fn machine_cells(contrasts: &[&Contrast<'_>], row: &[(usize, &Change<'_>)]) -> Vec<String> {
    let mut cells = vec![ABSENT.to_owned(); contrasts.len()];
    for &(column, change) in row {
        cells[column] = format!("{} {:6}", change_text(change), change.verdict());
    }
    let verdicts: Vec<Verdict> = row.iter().map(|(_, change)| change.verdict()).collect();
    cells.push(count_verdicts(&verdicts));
    cells
}

fn describe_turn(contrast: &Contrast<'_>, turn: &Turn<'_, '_>) -> String {
    let at = |change: &Change<'_>| {
        format!(
            "{}={} ({})",
            turn.axis,
            contrast.new.experiment(change.case).value(change.case, turn.axis).unwrap_or_default(),
            change_text(change)
        )
    };
    let finding = match (turn.peak_gain, turn.loss) {
        (Some(peak), Some(loss)) => format!("peak gain at {}; reverses at {}", at(peak), at(loss)),
        (Some(peak), None) => format!("peak gain at {}; no reversal shown", at(peak)),
        (None, loss) => format!("no gain; greatest loss at {}", loss.map(at).unwrap_or_default()),
    };
    let metric = turn.peak_gain.or(turn.loss).map(|change| ("metric", change.metric.short_name()));
    let machine = contrast.machine.as_deref().map(|machine| ("machine", machine));
    format!(
        "{}: {finding}.",
        table::spell(metric.into_iter().chain(machine).chain(turn.line.iter().copied()))
    )
}
