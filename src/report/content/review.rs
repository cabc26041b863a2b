//! The short report. It is built in full, with a priority on each piece, and then trimmed to its length.

use std::collections::HashSet;

use itertools::Itertools;

use super::labels::Labels;
use super::number::count;
use super::priority::Priority;
use super::{changes, figures, ledgers, notes, opening, overview, setup};
use crate::analysis::overview::Overview;
use crate::analysis::{
    Change, Comparison, Contrast, Importance, Sides, Summary, Verdict, Weight, explain_skips,
    sweep, work,
};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::metric::Metric;
use crate::report::document::{Block, Document};
use crate::report::{Report, text};

/// The lines for one case on two sides, for each further case, for each further side, and in all.
const LINES: [usize; 4] = [25, 5, 6, 50];
/// So many cases are shown whatever their verdict, and so many changes of each side come before any note.
const FEW: usize = 8;
/// A reader of pgbench looks for these, changed or not.
const OF_PGBENCH: [Metric; 5] = [
    Metric::OpsPerS,
    Metric::LatencyP50Ns,
    Metric::LatencyP99Ns,
    Metric::CpuNsPerOp,
    Metric::FailedFraction,
];

enum Piece<'s> {
    /// With the number of its contrast, and its own among that one's rows.
    Row(usize, usize),
    /// It is shown only beside one of its cases, unless it has none.
    Note(String, Vec<&'s CaseId>),
    /// A sentence on how the figures were made.
    Setup(String),
}

pub struct Review<'s, 'l> {
    report: Report<'s, 's>,
    labels: &'l Labels<'s>,
    /// The faults, what has happened, and what puts that in doubt.
    opening: Vec<Block>,
    pieces: Vec<(Priority, Piece<'s>)>,
    /// Each for one case, or for all.
    explanations: Vec<String>,
    pub next_step: Option<String>,
}

impl<'s, 'l> Review<'s, 'l> {
    pub fn of(report: Report<'s, 's>, labels: &'l Labels<'s>) -> Self {
        let mut review = Self {
            report,
            labels,
            opening: Vec::new(),
            pieces: Vec::new(),
            explanations: Vec::new(),
            next_step: None,
        };
        let warnings = report.caveats().distinct_warnings();
        let texts = warnings.iter().map(|one| (one, one.text_with(|cases| labels.cases(cases))));
        let (faults, others): (Vec<_>, Vec<_>) =
            texts.partition(|(one, _)| one.weight == Weight::Fault);
        review.opening.extend(faults.into_iter().map(|(_, text)| Block::Alert(text)));
        if let Report::Comparison(comparison) = report {
            review.add_comparison(comparison);
        }
        for (warning, text) in others {
            let priority = match warning.weight {
                Weight::Fault | Weight::Gap | Weight::Grave => {
                    review.opening.push(Block::Alert(text));
                    continue;
                }
                Weight::Doubt => Priority::High,
                Weight::Shortage | Weight::Note => Priority::Medium,
                Weight::Detail => continue,
            };
            review.pieces.push((priority, Piece::Note(text, warning.cases.clone())));
        }
        let skips = report.caveats().distinct_skips();
        if let (Report::Comparison(_), [_, ..]) = (report, &skips[..]) {
            let cases = skips.iter().map(|&(case, _)| case).unique().collect_vec();
            let scenarios = cases
                .iter()
                .map(|case| case.scenario())
                .unique()
                .filter(|name| !labels.has(name))
                .join(", ");
            let among = if scenarios.is_empty() {
                scenarios
            } else {
                format!(", among them all of {scenarios}")
            };
            let text = format!("--full says why it skipped {}{among}.", count(cases.len(), "case"));
            review.pieces.push((Priority::Medium, Piece::Setup(text)));
        } else {
            for line in explain_skips(skips) {
                review
                    .pieces
                    .push((Priority::Medium, Piece::Note(format!("Skipped {line}."), Vec::new())));
            }
        }
        let sentences = setup::sentences(report).into_iter();
        review.pieces.extend(sentences.map(|(priority, text)| (priority, Piece::Setup(text))));
        review
    }

    fn add_comparison(&mut self, comparison: &'s Comparison<'s>) {
        let is_harmless = |contrast: &Contrast<'_>| {
            contrast.changes.iter().all(|row| row.verdict() != Verdict::Worse)
        };
        for (number, contrast) in
            comparison.contrasts.iter().enumerate().sorted_by_key(|(_, one)| is_harmless(one))
        {
            self.opening.push(Block::Paragraph(opening::of(contrast, self.labels)));
            let is_small = contrast.matches.len() <= FEW;
            let mut rows = contrast.changes.iter().enumerate().collect_vec();
            rows.retain(|(_, row)| row.importance != Importance::Mirror);
            let is_news = |row: &Change<'_>| opening::is_news(contrast, row);
            rows.sort_by(|(_, a), (_, b)| b.size().total_cmp(&a.size()));
            rows.sort_by_cached_key(|(_, row)| (!is_news(row), row.verdict() != Verdict::Worse));
            let mut found = Vec::new();
            for (rank, &(index, row)) in rows.iter().enumerate() {
                let is_expected =
                    row.case.scenario() == "pgbench" && OF_PGBENCH.contains(&row.metric);
                let priority = if (is_news(row) && rank < FEW / 2)
                    || (is_expected && contrast.matches.len() <= 3)
                {
                    Priority::Always
                } else if (is_news(row) && rank < FEW) || (is_small && row.is_headline()) {
                    Priority::High
                } else if is_news(row) || (is_expected && is_small) {
                    Priority::Low
                } else {
                    continue;
                };
                self.pieces.push((priority, Piece::Row(number, index)));
                if row.is_headline()
                    && row.has_changed()
                    && found.iter().all(|(case, _)| *case != row.case)
                {
                    found.extend(
                        notes::causes(&Sides::of(contrast, row.cases()))
                            .into_iter()
                            .map(|text| (row.case, text)),
                    );
                }
            }
            for (_, row) in rows {
                found.extend(notes::differing_views(contrast, row).map(|text| (row.case, text)));
            }
            let mut shifts = work::shifts(contrast)
                .into_iter()
                .map(|shift| (shift.headline.case, notes::shift(&shift)));
            found.extend(shifts.next());
            let in_brief = found.len();
            found.extend(shifts);
            for turn in sweep::turns(contrast) {
                let text = notes::turn(&turn, self.labels)
                    .map(|text| format!("{}: {text}", contrast.new.name));
                self.explanations.extend(text.clone());
                self.pieces
                    .extend(text.map(|text| (Priority::High, Piece::Note(text, Vec::new()))));
            }
            let found = group_by(found.into_iter().enumerate(), |(_, (_, text))| text.clone());
            for (rank, alike) in found.iter().enumerate() {
                let (first, (_, text)) = &alike[0];
                let cases = alike.iter().map(|&(_, (case, _))| case).collect_vec();
                let side = (comparison.contrasts.len() > 1).then(|| contrast.new.name.clone());
                let place = side.into_iter().chain([self.labels.cases(&cases)]).join(" ");
                let text = if place.is_empty() {
                    text.clone()
                } else {
                    format!("{}: {text}", place.trim())
                };
                self.explanations.push(text.clone());
                let priority = if rank < 3 { Priority::High } else { Priority::Low };
                self.pieces
                    .extend((*first < in_brief).then_some((priority, Piece::Note(text, cases))));
            }
        }
    }

    fn title(&self) -> String {
        let labels =
            self.report.caveats().runs.iter().filter_map(|run| run.header.label.as_deref());
        ["waitbench"].into_iter().chain(labels.unique()).join(", ")
    }

    /// For the full report, which has all the rest in sections of its own.
    pub fn opening(self) -> Document {
        let title = self.title();
        let mut blocks = self.opening;
        if let Report::Summary(summary) = self.report {
            blocks.extend(
                Overview::of(summary).iter().flat_map(|found| overview::blocks(summary, found)),
            );
        }
        blocks.push(Block::List(self.explanations));
        Document { title, blocks }
    }

    /// Takes the pieces by their priority, as far as they fit.
    pub fn trimmed(self) -> Document {
        let [base, per_case, per_side, most] = LINES;
        let (limit, figures) = match self.report {
            Report::Summary(summary) => (most, self.figures(summary)),
            Report::Comparison(Comparison { contrasts, .. }) => {
                let cases =
                    contrasts.iter().map(|contrast| contrast.matches.len()).max().unwrap_or(1);
                (
                    (base + per_case * cases.saturating_sub(1) + per_side * (contrasts.len() - 1))
                        .min(most),
                    Vec::new(),
                )
            }
        };
        let mut chosen = Vec::new();
        let mut failures = 0;
        for (index, (priority, _)) in
            self.pieces.iter().enumerate().sorted_by_key(|(_, (priority, _))| *priority)
        {
            chosen.push(index);
            if *priority != Priority::Always
                && text::render(&self.compose(&chosen, &figures)).lines().count() > limit
            {
                chosen.pop();
                failures += 1;
            }
            if failures > most {
                break;
            }
        }
        self.compose(&chosen, &figures)
    }

    /// The overview, or else the table of the only scenario. A few cases also have what the instruments have found.
    fn figures(&self, summary: &'s Summary<'s>) -> Vec<Block> {
        let mut blocks = Vec::from_iter(
            Overview::of(summary).iter().flat_map(|found| overview::blocks(summary, found)),
        );
        let scenarios = summary.entries.iter().map(|entry| entry.case.scenario()).unique();
        for scenario in scenarios.take(if blocks.is_empty() { usize::MAX } else { 0 }) {
            blocks.push(Block::Heading(self.labels.shared(scenario)));
            blocks.extend(figures::blocks(summary, scenario, self.labels, false));
        }
        if summary.entries.len() <= FEW / 2 {
            blocks.extend(
                self.report
                    .cases()
                    .iter()
                    .flat_map(|sides| ledgers::blocks(sides, self.labels, false)),
            );
        }
        blocks
    }

    fn compose(&self, chosen: &[usize], figures: &[Block]) -> Document {
        let pieces = || chosen.iter().sorted().map(|&index| &self.pieces[index].1);
        let mut blocks = [&self.opening, figures].concat();
        let mut shown: HashSet<&CaseId> = HashSet::new();
        let mut left_out = 0;
        match self.report {
            Report::Summary(summary) => {
                shown.extend(summary.entries.iter().map(|entry| entry.case))
            }
            Report::Comparison(comparison) => {
                let rows = pieces().filter_map(|piece| {
                    if let Piece::Row(a, b) = *piece { Some((a, b)) } else { None }
                });
                for contrast in &comparison.contrasts {
                    left_out += contrast
                        .changes
                        .iter()
                        .filter(|row| opening::is_news(contrast, row))
                        .count();
                }
                let mut caption = Some(Block::Heading(self.labels.caption()));
                for rows in group_by(rows.sorted(), |&(contrast, _)| contrast) {
                    let contrast = &comparison.contrasts[rows[0].0];
                    let mut rows =
                        group_by(rows.iter().map(|&(_, index)| &contrast.changes[index]), |row| {
                            row.case
                        });
                    for own in &mut rows {
                        own.sort_by_key(|row| !row.is_headline());
                        shown.extend(own[0].cases());
                        left_out -=
                            own.iter().filter(|row| opening::is_news(contrast, row)).count();
                    }
                    blocks.extend(caption.take());
                    blocks.push(changes::table(
                        contrast,
                        rows.concat().iter().map(|row| changes::row(row, self.labels)).collect(),
                    ));
                }
            }
        }
        let mut notes = Vec::new();
        let mut sentences = Vec::new();
        for piece in pieces() {
            match piece {
                Piece::Note(text, cases)
                    if cases.is_empty() || cases.iter().any(|case| shown.contains(case)) =>
                {
                    notes.push(text.clone())
                }
                Piece::Setup(text) => sentences.push(text.clone()),
                Piece::Note(..) | Piece::Row(..) => {}
            }
        }
        notes.extend(
            (left_out > 0)
                .then(|| format!("--full has {} that changed.", count(left_out, "more row"))),
        );
        let ending = match &self.next_step {
            Some(step) => Block::Paragraph(step.clone()),
            None => {
                let (advice, commands) = setup::next_command(self.report);
                sentences.push(advice);
                Block::Commands(commands)
            }
        };
        blocks.extend([Block::List(notes), Block::Paragraph(sentences.join(" ")), ending]);
        Document { title: self.title(), blocks }
    }
}
