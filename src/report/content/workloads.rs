//! How the workloads were run, and how to run them by hand.

use super::labels::Detail;
use crate::analysis::Caveats;
use crate::model::preparation::{Description, Quote};
use crate::report::document::Block;

/// The rest of a sweep differ only as their cases do.
const MOST_COMMANDS_IN_A_MAIL: usize = 5;

pub fn blocks(caveats: &Caveats<'_>, detail: Detail) -> Vec<Block> {
    let experiments = caveats.runs.iter().flat_map(|run| &run.experiments);
    let description = Description::of_all(experiments.map(|experiment| &experiment.description));
    if description.is_empty() {
        return Vec::new();
    }
    let Description { sentences, quotes, mut commands } = description;
    let mut blocks = vec![
        Block::Heading("Workload".into()),
        Block::Paragraph(sentences.join(" ") + " By hand:"),
    ];
    if detail == Detail::Mail {
        commands.truncate(MOST_COMMANDS_IN_A_MAIL);
    }
    blocks.push(Block::Commands(commands));
    for Quote { name, lines, .. } in quotes {
        blocks.extend([Block::Subheading(name), Block::Quote(lines)]);
    }
    blocks
}
