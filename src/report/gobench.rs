//! Go's benchmark format (design document 14313), one line per trial.
//!
//! benchstat compares only results whose configuration lines agree, so the
//! kernel and the build, which are what changes, are left to comments.

use std::fmt::Write;

use itertools::Itertools;

use super::{Report, printable};
use crate::analysis::{Comparison, Group, Source};
use crate::model::case::CaseId;
use crate::model::metric::{Better, Metric};
use crate::model::request::{Rung, TrialKind};
use crate::record::{Experiment, SOLE_VARIANT};

pub fn render(report: Report<'_, '_>) -> String {
    let mut text = String::from("pkg: waitbench\n");
    let experiments = report.caveats().runs.iter().flat_map(|run| &run.experiments);
    let metrics = experiments.flat_map(Experiment::all_metrics).unique();
    for metric in metrics.filter(|metric| metric.better() == Some(Better::Higher)) {
        text += &format!("Unit {} better=higher\n", unit(metric));
    }
    let groups = match report {
        Report::Comparison(comparison) if comparison.axis.is_none() => sides(comparison),
        _ => Group::alike(&report.caveats().runs),
    };
    for group in &groups {
        let machine = group.first().machine();
        let arch = match &*machine.arch {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        let configuration = [
            ("goos", &*machine.os.to_lowercase()),
            ("goarch", arch),
            ("cpu", machine.cpu.as_deref().unwrap_or("unknown")),
        ];
        text.extend(configuration.map(|(key, value)| format!("{key}: {}\n", printable(value))));
        text += &format!("# kernel {}\n", printable(&machine.kernel));
        let variant = &group.first().variant.name;
        let suffix = if groups.len() > 1 { &group.name } else { variant };
        let suffix = (groups.len() > 1 || variant != SOLE_VARIANT).then_some(suffix);
        for &source in group.sources.iter() {
            write_trials(&mut text, source, suffix);
        }
    }
    text
}

/// The sides may be alike in everything but their names, and benchstat would then blend them.
fn sides<'a>(comparison: &Comparison<'a>) -> Vec<Group<'a>> {
    let named = comparison.contrasts.iter().flat_map(|contrast| {
        [&contrast.base, &contrast.new].map(|side| Group {
            name: [&side.name].into_iter().chain(&contrast.machine).join(" "),
            sources: side.sources.clone(),
        })
    });
    named.unique_by(|side| side.name.clone()).collect()
}

fn write_trials(text: &mut String, source: Source<'_>, variant: Option<&String>) {
    for case in source.cases().unique() {
        let name = name(case, variant);
        for sample in source.samples(case).iter().filter(|sample| !sample.metrics.is_empty()) {
            let length = match sample.kind {
                TrialKind::Long(Rung::LOWEST) => "/trial=long".into(),
                TrialKind::Long(Rung(rung)) => format!("/rung={rung}/trial=long"),
                TrialKind::Glimpse => "/trial=glimpse".into(),
                _ => String::new(),
            };
            let _ = write!(text, "{name}{length} {}", sample.ops);
            for (metric, value) in sample.metrics.iter() {
                let _ = write!(text, " {value} {}", unit(metric));
            }
            text.push('\n');
        }
    }
}

fn name(case: &CaseId, variant: Option<&String>) -> String {
    let (initial, rest) = case.scenario().split_at(1);
    let mut name = format!("Benchmark{}{rest}", initial.to_uppercase());
    name.extend(case.axes().map(|(key, value)| format!("/{key}={value}")));
    // A hyphen and digits at the end would be read as GOMAXPROCS.
    let word = |text: &String| text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
    name.extend(variant.map(|variant| format!("/variant={}", word(variant))));
    name
}

fn unit(metric: Metric) -> String {
    metric
        .name()
        .replace("_per_", "/")
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '/', "-")
}
