//! Sets up a comparison between separate runs.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::Records;
use super::{Caveats, Comparison, Contrast, Criteria, Group, Sampling, Source, Warning, Weight};
use crate::model::{group_by, number_repeats};
use crate::record::Run;

/// The runs of one command-line argument.
pub struct Argument<'a> {
    pub runs: &'a [Run],
    pub directory: Option<String>,
}

#[derive(Clone)]
struct Side<'a> {
    directory: Option<String>,
    runs: Vec<&'a Run>,
}

/// Each directory is a side, and so is each file, except that files with one
/// label join. A lone argument is taken run by run.
fn sides<'a>(arguments: &[Argument<'a>]) -> Vec<Side<'a>> {
    let apart: Vec<Side<'a>> = match arguments {
        [lone] => lone.runs.iter().map(|run| Side { directory: None, runs: vec![run] }).collect(),
        _ => arguments
            .iter()
            .map(|given| Side {
                directory: given.directory.clone(),
                runs: given.runs.iter().collect(),
            })
            .collect(),
    };
    let joined = group_by(apart.iter().enumerate(), |(position, side)| {
        match (&side.directory, &side.runs[0].header.label) {
            (None, Some(label)) => Ok(label),
            _ => Err(*position),
        }
    });
    let join = |parts: &Vec<(usize, &Side<'a>)>| Side {
        directory: parts[0].1.directory.clone(),
        runs: parts.iter().flat_map(|(_, side)| side.runs.clone()).collect(),
    };
    // One label on everything names the machine, and not a side.
    if joined.len() > 1 { joined.iter().map(join).collect() } else { apart }
}

fn side_names(sides: &[Side<'_>]) -> Vec<String> {
    let namers: [fn(&Side<'_>) -> Option<String>; 4] = [
        |side| side.directory.clone().or(side.runs[0].header.label.clone()),
        |side| Some(side.runs[0].header.variants[0].machine.kernel.clone()),
        |side| side.runs[0].header.variants[0].machine.cpu.clone(),
        |side| Source::at(side.runs[0], 0).waitbench(),
    ];
    let mut choices =
        namers.iter().filter_map(|namer| sides.iter().map(namer).collect::<Option<Vec<_>>>());
    let by_role = || {
        number_repeats(
            (0..sides.len()).map(|position| if position == 0 { "base" } else { "new" }.into()),
        )
    };
    choices.find(|names| names.iter().all_unique()).unwrap_or_else(by_role)
}

/// The runs of one side, in groups that may be pooled. Each has a name that tells it from the others.
struct Columns<'a> {
    side: String,
    groups: Vec<Group<'a>>,
}

impl<'a> Columns<'a> {
    /// Under the name of its side.
    fn column(&self, index: usize) -> Group<'a> {
        Group { name: self.side.clone(), sources: self.groups[index].sources.clone() }
    }

    fn left_out(&self, index: usize) -> Warning<'a> {
        Warning::left_out(&format!("{} in {}", self.groups[index].name, self.side))
    }

    /// Those that are on the same machine as `new`. There are several if the side holds several
    /// kernels or builds, none of which is just like it.
    fn counterparts(&self, new: Source<'_>, is_alone: bool) -> Vec<usize> {
        let likenesses: [fn(Source<'_>, Source<'_>) -> bool; 4] = [
            |a, b| a.hardware() == b.hardware() && a.label() == b.label(),
            |a, b| a.label().is_some() && a.label() == b.label(),
            |a, b| a.hardware() == b.hardware(),
            |a, _| a.run.trials.len() > 1,
        ];
        let first = |index: usize| self.groups[index].first();
        for is_like in likenesses {
            let mut found = (0..self.groups.len()).collect_vec();
            found.retain(|&index| {
                first(index).variant.name == new.variant.name && is_like(first(index), new)
            });
            let is_one_machine = found
                .iter()
                .map(|&index| (first(index).label(), first(index).hardware()))
                .all_equal();
            if found.is_empty() || !is_one_machine {
                continue;
            }
            let preferences: [&dyn Fn(Source<'_>) -> bool; 3] = [
                &|base| base.machine().settings.agree(&new.machine().settings),
                &|base| base.machine().kernel == new.machine().kernel,
                &|base| base.variant.build == new.variant.build,
            ];
            for is_preferred in preferences {
                if found.iter().any(|&index| is_preferred(first(index))) {
                    found.retain(|&index| is_preferred(first(index)));
                }
            }
            return found;
        }
        if is_alone && self.groups.len() == 1 { vec![0] } else { Vec::new() }
    }

    /// Sets each of the new side's groups against its counterparts among these.
    fn contrasts(&self, news: &Self, caveats: &mut Caveats<'a>) -> Vec<Contrast<'a>> {
        let mut contrasts = Vec::new();
        let mut is_used = vec![false; self.groups.len()];
        for (index, new) in news.groups.iter().enumerate() {
            let mut found = self.counterparts(new.first(), news.groups.len() == 1);
            // A likeness short of the label must not take a base that has a better match.
            found.retain(|&base| {
                let label = self.groups[base].first().label();
                label == new.first().label()
                    || news.groups.iter().all(|other| other.first().label() != label)
            });
            if found.is_empty() {
                caveats.warnings.push(news.left_out(index));
            }
            for &base in &found {
                is_used[base] = true;
                let mut machine = None;
                if found.len() > 1 {
                    machine = Some(format!("{} -> {}", self.groups[base].name, new.name));
                } else if self.groups.len().max(news.groups.len()) > 1 {
                    machine = Some(new.name.clone());
                }
                contrasts.push(contrast(self.column(base), news.column(index), machine, caveats));
            }
        }
        for unused in is_used.iter().positions(|is_used| !is_used) {
            caveats.warnings.push(self.left_out(unused));
        }
        contrasts
    }
}

fn contrast<'a>(
    base: Group<'a>,
    new: Group<'a>,
    machine: Option<String>,
    caveats: &mut Caveats<'a>,
) -> Contrast<'a> {
    let (sampling, doubts) = sampling(&base, &new);
    let matches = caveats.match_by_id(&base, &new);
    Contrast { base, new, machine, sampling, doubts, matches, changes: Vec::new() }
}

/// Whether either side ran both before and after the other. Runs that began in the same second
/// tell nothing.
fn ran_in_turn(base: &Group<'_>, new: &Group<'_>) -> bool {
    let [base, new] = [base, new]
        .map(|side| side.sources.iter().map(|source| &source.run.header.started).collect_vec());
    base.iter().max() >= new.iter().min() && new.iter().max() >= base.iter().min()
}

/// If the machine was rebooted between the sides, each boot counts as one sample, however many
/// runs it made. Otherwise each run does, unless a side has only one.
fn sampling<'a>(base: &Group<'_>, new: &Group<'_>) -> (Sampling, Vec<Warning<'a>>) {
    let [base_boots, new_boots] = [base, new].map(|side| {
        side.sources.iter().map(|source| source.machine().boot_id).unique().collect_vec()
    });
    let rebooted = base_boots.iter().all(|boot| !new_boots.contains(boot));
    let mut doubt = (!ran_in_turn(base, new)).then_some(
        "all runs of one side were made before those of the other, so anything else that changed in between counts too",
    );
    let mut sampling = if rebooted { Sampling::Boots } else { Sampling::Runs };
    if base.sources.len().min(new.sources.len()) == 1 {
        sampling = Sampling::Rounds;
        doubt = Some("a side has one run, and runs differ by more than their rounds show");
    } else if rebooted && base_boots.len().min(new_boots.len()) == 1 {
        sampling = Sampling::Runs;
        doubt = Some("a side has one boot, and boots differ by more than their runs show");
    }
    let lengths = (base.first().run.header.trial_time_ns != new.first().run.header.trial_time_ns).then_some(
        "the sides have trials of different lengths, which moves times by itself. Give both the same --trial-time",
    );
    (sampling, doubt.into_iter().chain(lengths).map(Warning::provisional).collect())
}

/// A run would agree with itself, whatever the truth.
fn refuse_shared_runs(sides: &[Side<'_>]) -> Result<()> {
    let in_base = sides[0].runs.iter().flat_map(|run| Source::all(run)).collect_vec();
    let mut others = sides[1..].iter().flat_map(|side| &side.runs).flat_map(|run| Source::all(run));
    ensure!(
        !others.any(|other| in_base.iter().any(|own| own.is_copy_of(other))),
        "the same run is on both sides\n  try: separate runs for BASE and NEW, or --by AXIS within one"
    );
    Ok(())
}

fn refuse_unmatched(contrasts: &[Contrast<'_>]) -> Result<()> {
    let Some(Contrast { base, new, .. }) = contrasts.first() else {
        bail!(
            "the sides have no machine or variant in common\n  try: the same --label and variant names on both sides"
        );
    };
    let example =
        |side: &Group<'_>| side.cases().first().map_or("no trial".into(), ToString::to_string);
    ensure!(
        contrasts.iter().any(|contrast| !contrast.matches.is_empty()),
        "the sides have no case in common\n  {} has {}\n  {} has {}\n  try: the same selection for both runs, or --by AXIS",
        base.name,
        example(base),
        new.name,
        example(new)
    );
    Ok(())
}

/// Names what sets apart the runs that one side has from one machine.
fn warn_of_mixture<'a>(columns: &Columns<'a>, caveats: &mut Caveats<'a>) {
    let machines = group_by(&columns.groups, |group| {
        let source = group.first();
        (source.label(), source.hardware(), &source.variant.name)
    });
    for groups in machines.iter().filter(|groups| groups.len() > 1) {
        let differences = Records::of(groups).own[0].keys().join(", ");
        caveats.warn(Weight::Grave, format!(
            "The runs of {} differ in {differences}, so they are not pooled. Give each side runs of one kind.",
            columns.side
        ));
    }
}

pub fn across<'a>(arguments: &[Argument<'a>], criteria: Criteria) -> Result<Comparison<'a>> {
    let sides = sides(arguments);
    ensure!(
        sides.len() > 1,
        "there is only one run to compare\n  try: `compare BASE NEW`, or --by variant or --by primitive within it"
    );
    refuse_shared_runs(&sides)?;

    let mut caveats = Caveats::default();
    let mut all = Vec::new();
    for (side, name) in sides.iter().zip(side_names(&sides)) {
        all.push(Columns { side: name, groups: Group::alike(&caveats.admit(side.runs.clone())) });
    }
    let mut contrasts = Vec::new();
    for news in &all[1..] {
        contrasts.extend(all[0].contrasts(news, &mut caveats));
    }
    refuse_unmatched(&contrasts)?;

    for columns in &all {
        warn_of_mixture(columns, &mut caveats);
    }
    let columns =
        all.iter().flat_map(|side| (0..side.groups.len()).map(|index| side.column(index)));
    caveats.inspect(&columns.collect_vec());
    Comparison::new(contrasts, None, criteria, caveats)
}
