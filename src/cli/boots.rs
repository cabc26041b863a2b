//! The results of `cargo bench` and of `run` pile up. Once they hold boots of two kernels, those are compared.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use crate::analysis::{self, Argument, Criteria, Shortfall, Source};
use crate::model::MIN_SAMPLES;
use crate::record::{self, Run};
use crate::report::{Extent, Format, Report};

/// Two builds of one release are two kernels.
fn kernel(run: &Run) -> (&str, Option<&str>) {
    let machine = Source::at(run, 0).machine();
    (&machine.kernel, machine.kernel_build.as_deref())
}

fn boots(runs: &[Run]) -> usize {
    runs.iter().map(|run| Source::at(run, 0).machine().boot_id).unique().count()
}

/// The directory in which this file is one of many. `make boot` has one within it for each kernel.
pub fn pile<'a>(run: &Run, path: &'a Path, is_usual: bool) -> Option<&'a Path> {
    let directory = path.parent()?;
    if directory.ends_with(kernel(run).0) {
        return directory.parent();
    }
    is_usual.then_some(directory)
}

/// Those that were asked for in the same words. Of any other, only the first line is read.
fn runs_like(latest: &Run, pile: &Path) -> Vec<Run> {
    let pile = glob::Pattern::escape(&Path::new(".").join(pile).to_string_lossy());
    let mut runs = Vec::new();
    for pattern in ["*.jsonl*", "*/*.jsonl*"] {
        for path in glob::glob(&format!("{pile}/{pattern}")).into_iter().flatten().flatten() {
            if record::peek(&path).is_some_and(|header| header.words() == latest.header.words()) {
                runs.extend(record::load(&path).into_iter().flat_map(|loaded| loaded.runs));
            }
        }
    }
    runs
}

/// The runs of this kernel and of the last other one, the kernel that was measured first as the base.
fn sides(latest: &Run, pile: &Path) -> Option<[Vec<Run>; 2]> {
    let mut runs = runs_like(latest, pile);
    runs.retain(|run| {
        let [own, other] = [latest, run].map(|run| Source::at(run, 0));
        own.hardware() == other.hardware() && own.variant.build == other.variant.build
    });
    runs.sort_by(|a, b| a.header.started.cmp(&b.header.started));
    let own = runs.extract_if(.., |run| kernel(run) == kernel(latest)).collect_vec();
    let last = runs.pop()?;
    runs.retain(|run| kernel(run) == kernel(&last));
    runs.push(last);
    Some(if own.first()?.header.started < runs[0].header.started {
        [own, runs]
    } else {
        [runs, own]
    })
}

pub fn review(latest: &Run, pile: &Path) -> Option<Result<Vec<u8>>> {
    let sides = sides(latest, pile)?;
    let mut names = sides.each_ref().map(|runs| kernel(&runs[0]).0.to_owned());
    if names[0] == names[1] {
        names = sides
            .each_ref()
            .map(|runs| kernel(&runs[0]).1.unwrap_or_default().split(' ').take(1).collect());
    }
    let arguments =
        [0, 1].map(|side| Argument { runs: &sides[side], directory: Some(names[side].clone()) });
    let comparison = analysis::across(&arguments, Criteria::of([latest])).ok()?;
    let contrast = &comparison.contrasts[0];
    let boots = sides.each_ref().map(|runs| boots(runs));
    let mut more = boots.iter().map(|&boots| MIN_SAMPLES.saturating_sub(boots)).sum();
    let mut aim = "a firm verdict needs";
    if more == 0 {
        let open = contrast.headlines().map(|row| contrast.shortfall(row)).sorted().collect_vec();
        if let Some(Some(Shortfall::Samples(samples))) = open.get(open.len() / 2) {
            (more, aim) = (2 * samples, "to settle half of the cases takes");
        }
    }
    // The other kernel, unless this one lags behind.
    let own = usize::from(kernel(&sides[1][0]) == kernel(latest));
    let next = &names[if boots[own] < boots[1 - own] { own } else { 1 - own }];
    let next_step = (more > 0).then(|| {
        format!(
            "Boot {next} next, and measure again: {aim} about {more} more {}. So far {} has had {}, and {} has had {}.",
            if more == 1 { "boot" } else { "boots in all" },
            names[0], boots[0], names[1], boots[1]
        )
    });
    Some(
        Report::Comparison(&comparison)
            .render(Format::Text, &Extent { next_step, ..Extent::default() }),
    )
}
