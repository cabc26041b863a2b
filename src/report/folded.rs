//! Folded stacks, as flame graph tools read them: in picoseconds per op, under the case's id.
//! A comparison has two numbers to a line, as `difffolded.pl` writes them.

use anyhow::{Result, ensure};

use super::{Report, printable};
use crate::analysis::Grouping;

pub fn render(report: Report<'_, '_>) -> Result<String> {
    let mut text = String::new();
    for sides in report.cases() {
        let name = sides.last().group.name.replace(';', ",");
        for stack in sides.profile(Grouping::None).into_iter().flat_map(|all| all.entries) {
            text += &printable(&format!("{name};{};{}", sides.last().case, stack.name));
            text.extend(stack.amounts.iter().map(|ns| format!(" {:.0}", 1000.0 * ns)));
            text.push('\n');
        }
    }
    ensure!(
        !text.is_empty(),
        "these results hold no sampled profile\n  try: waitbench run --profile"
    );
    Ok(text)
}
