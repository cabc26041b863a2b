//! Chooses the cases that get a section of their own, and fills it.

use std::collections::HashSet;

use itertools::Itertools;

use super::labels::{Detail, place, title};
use super::{causes, distribution, instructions};
use crate::analysis::causes::Side;
use crate::analysis::{Contrast, Entry, Importance, Summary};
use crate::model::metric::Metric;
use crate::report::document::Block;

/// Of more cases than this, only those that were counted or profiled get one, and the most changed.
pub const FEW_CASES: usize = 4;

fn section(heading: String, blocks: Vec<Block>) -> Vec<Block> {
    if blocks.is_empty() {
        blocks
    } else {
        [Block::Subheading(heading)].into_iter().chain(blocks).collect()
    }
}

pub fn of_entries(summary: &Summary<'_>, entries: &[&Entry<'_>], detail: Detail) -> Vec<Block> {
    let is_small = summary.entries.len() <= FEW_CASES;
    let one = |entry: &&Entry<'_>| {
        let side = [Side { group: &summary.groups[entry.group], case: entry.case }];
        let mut blocks = causes::profile(side[0], detail);
        blocks.extend(instructions::of_side(side[0], detail));
        blocks.extend(causes::parts(&side, &[""]));
        if is_small
            || !blocks.is_empty()
            || entry
                .figure(Metric::CallInterruptsPerOp)
                .or(entry.figure(Metric::SyscallsPerOp))
                .is_some()
        {
            blocks.extend(causes::counts(&side, &["median"]));
        }
        if is_small || !blocks.is_empty() || detail == Detail::Full {
            blocks.extend(causes::breakdowns(&side, &["mean"]));
        }
        if is_small {
            blocks.extend(distribution::bars(&side, &["share"]));
            blocks.extend(distribution::tail(&side, &[entry.case.primitive()]).map(Block::Chart));
        }
        let variant = if summary.groups.len() > 1 {
            format!(", in {}", side[0].group.name)
        } else {
            String::new()
        };
        section(format!("{}{variant}", entry.case), blocks)
    };
    entries.iter().flat_map(one).collect()
}

/// The cases of a contrast that are worth a closer look.
pub fn notable<'c, 'a>(contrast: &'c Contrast<'a>) -> Vec<[Side<'c, 'a>; 2]> {
    let changed = contrast
        .changes
        .iter()
        .filter(|change| change.importance == Importance::Headline && change.has_changed());
    let most: HashSet<_> = changed
        .k_largest_by(FEW_CASES, |a, b| a.size().total_cmp(&b.size()))
        .map(|change| change.case)
        .collect();
    let is_notable = |[_, new]: &[Side<'_, '_>; 2]| {
        contrast.matches.len() <= FEW_CASES || most.contains(new.case)
    };
    contrast.matches.iter().map(|&cases| contrast.sides(cases)).filter(is_notable).collect()
}

pub fn of_contrast(contrast: &Contrast<'_>, is_alone: bool, detail: Detail) -> Vec<Block> {
    let notable: HashSet<_> = notable(contrast).iter().map(|[_, new]| new.case).collect();
    let one = |&cases: &[_; 2]| {
        let sides = contrast.sides(cases);
        let mut blocks = causes::profile_difference(contrast, sides, detail);
        let is_notable = notable.contains(cases[1]);
        // Under `--explain` every case has been counted, since that costs nothing.
        if is_notable || detail == Detail::Full || !contrast.new.first().run.header.explains {
            blocks.extend(instructions::difference(sides, detail));
        }
        blocks.extend(causes::parts(&sides, &["base ", "new "]));
        if is_notable
            || !blocks.is_empty()
            || (!contrast.is_emulated() && sides[1].calls().is_some())
        {
            blocks.extend(causes::counts(&sides, &["base", "new"]));
        }
        if (is_notable || !blocks.is_empty() || detail == Detail::Full) && !contrast.is_emulated() {
            blocks.extend(causes::breakdowns(&sides, &["base", "new"]));
        }
        if is_notable && !contrast.is_emulated() {
            blocks.extend(distribution::bars(&sides, &["base", "new"]));
            blocks.extend(
                distribution::tail(&sides, &[&contrast.base.name, &contrast.new.name])
                    .map(Block::Chart),
            );
        }
        let which = if is_alone {
            String::new()
        } else {
            format!(", {}{}", title(contrast), place(contrast))
        };
        section(format!("{}{which}", cases[1]), blocks)
    };
    contrast.matches.iter().flat_map(one).collect()
}
