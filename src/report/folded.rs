//! Folded stacks, as flame graph tools read them: in picoseconds per op, under the case's id.
//! A comparison has two numbers to a line, as `difffolded.pl` writes them.

use anyhow::{Result, ensure};

use super::{Subject, printable};
use crate::analysis::causes::Side;
use crate::analysis::profile::{Difference, Profile};

pub fn render(subject: Subject<'_, '_>) -> Result<String> {
    let mut text = String::new();
    let mut line = |name: &str, side: Side<'_, '_>, stack: &str, costs: &[f64]| {
        text += &printable(&format!("{};{};{stack}", name.replace(';', ","), side.case));
        text.extend(costs.iter().map(|ns| format!(" {:.0}", 1000.0 * ns)).chain(["\n".into()]));
    };
    match subject {
        Subject::Summary(summary) => {
            for (side, profile) in
                summary.sides().filter_map(|side| Some((side, Profile::of(side)?)))
            {
                for (stack, ns) in profile.stacks() {
                    line(&side.group.name, side, stack, &[ns]);
                }
            }
        }
        Subject::Comparison(comparison) => {
            for (contrast, sides) in comparison.sides() {
                let stacks = Difference::of(contrast, sides)
                    .into_iter()
                    .flat_map(|difference| difference.stacks());
                for (stack, both) in stacks {
                    line(&contrast.new.name, sides[1], stack, &both);
                }
            }
        }
    }
    ensure!(
        !text.is_empty(),
        "these results hold no sampled profile\n  try: waitbench run --profile"
    );
    Ok(text)
}
