//! The results of `cargo bench` pile up. Once they hold boots of two kernels, those are compared.

use std::fs;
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

/// The runs of this kernel and of the last other one, the kernel that was measured first as the base.
fn sides(latest: &Run, directory: &Path) -> Option<[Vec<Run>; 2]> {
    let files = fs::read_dir(directory)
        .ok()?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_file());
    let mut runs =
        files.flat_map(|path| record::load(&path)).flat_map(|loaded| loaded.runs).collect_vec();
    let is_alike = |run: &Run| {
        let [own, other] = [latest, run].map(|run| Source::at(run, 0));
        run.header.command == latest.header.command
            && own.hardware() == other.hardware()
            && own.variant.build == other.variant.build
    };
    runs.retain(is_alike);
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

/// `path` is the file of the `latest` run.
pub fn review(latest: &Run, path: &Path) -> Option<Result<Vec<u8>>> {
    let sides = sides(latest, path.parent()?)?;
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
    let mut advice = format!(
        "\n{} has had {} boots, and {} has had {}.\n",
        names[0], boots[0], names[1], boots[1]
    );
    if more > 0 {
        advice += &format!(
            "Boot {next} next, and run cargo bench again:\n{aim} about {more} more boots in all.\n"
        );
    }
    let text = Report::Comparison(&comparison).render(Format::Text, &Extent::default());
    Some(text.map(|text| [text, advice.into()].concat()))
}
