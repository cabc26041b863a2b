//! What is measured: the build, the settings as the server has them, and the way to do it by hand.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use platform::Result;

use super::cluster::Cluster;
use super::params::Params;
use super::programs::Programs;
use super::server::Server;
use super::session::Session;
use super::settings::{self, Settings};
use super::{script, template, turns};
use crate::model::metric::Metric;
use crate::model::param::file_value;
use crate::model::preparation::{Description, Preparation, Quote};
use crate::trial::Trial;
use crate::workload::program;

/// A server that has run for less is not in its steady state.
const MIN_STEADY: Duration = Duration::from_secs(2);
const MAX_QUOTED_LINES: usize = 15;
const MAX_QUOTED_BYTES: usize = 1500;

pub fn prepare(trial: &Trial<'_>) -> Result<Preparation> {
    let load = Params::of(trial)?;
    let cluster = Cluster::open(trial)?;
    let mut preparation = Preparation::default();
    preparation.facts.set("postgres", cluster.programs.version()?);
    let server = Server::primary(&cluster, &template::at_scale(&cluster, load.scale)?, &load)?;
    let mut session = server.monitor()?;
    record_build(&mut session, &mut preparation)?;
    record_programs(&cluster.programs, &mut session, &mut preparation)?;
    settings::verify(&server, &mut session, &load)?;
    let Settings { chosen, forced } = Settings::read(&server, &mut session)?;
    if let Some(sql) = &cluster.choice.check {
        super::checks::try_users_sql(&mut session, sql)?;
    }
    let obstacle = turns::obstacle(&server, &mut session, &load, trial.duration)?;
    preparation.turns = Some(obstacle.map_or(Ok(()), |why| Err(why.into())));
    server.stop()?;
    preparation.facts.set_list("postgres_settings", chosen);
    if let Some(setup) = &cluster.choice.setup {
        preparation.facts.set("postgres_setup", file_value(setup));
    }
    let uptime = load.warm_up + trial.duration;
    if uptime < MIN_STEADY {
        preparation.alerts.push(format!(
            "Each server ran for only {uptime:?}, which misses bloat and whatever else is slow to begin. \
             Give more --time, or leave --warm-up and --trial-time alone"
        ));
    }
    preparation.headline = load.rate.map(|_| Metric::LatencyP50Ns.to_string());
    preparation.description = describe(&cluster, &load, trial.duration, &forced);
    preparation.scratch = Some(cluster.scratch.into());
    Ok(preparation)
}

fn configured(session: &mut Session, name: &str) -> Result<String> {
    session.value(&format!("SELECT setting FROM pg_config WHERE name = '{name}'"))
}

fn record_build(session: &mut Session, preparation: &mut Preparation) -> Result<()> {
    let assertions = session.value("SHOW debug_assertions")?;
    if assertions == "on" {
        preparation.alerts.push(
            "PostgreSQL was built with assertions, whose checks outweigh most changes. Build it without --enable-cassert".into(),
        );
    }
    // Warnings and paths do not change the code.
    let flags = configured(session, "CFLAGS")? + " " + &configured(session, "CPPFLAGS")?;
    let mut flags = flags
        .split_whitespace()
        .filter(|flag| flag.starts_with('-') && !flag.starts_with("-W") && !flag.contains('/'));
    let build = vec![
        format!("assertions {assertions}"),
        format!("data checksums {}", session.value("SHOW data_checksums")?),
        format!("CFLAGS {}", flags.join(" ")),
    ];
    preparation.facts.set_list("postgres_build", build);
    Ok(())
}

fn modules_in(directory: &Path) -> Vec<PathBuf> {
    let files = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    files
        .filter(|file| {
            file.is_file()
                && file.extension().is_some_and(|ending| ending == "so" || ending == "dylib")
        })
        .sorted()
        .collect()
}

fn record_programs(
    programs: &Programs,
    session: &mut Session,
    preparation: &mut Preparation,
) -> Result<()> {
    let libraries = program::libraries(&programs.file("pgbench"), &programs.environment());
    let loaded = libraries
        .into_iter()
        .find(|file| file.file_name().is_some_and(|name| name == "libpq.so.5"));
    if let (Some(loaded), Some(own)) = (&loaded, &programs.libpq)
        && loaded.canonicalize().ok() != own.canonicalize().ok()
    {
        preparation.alerts.push("pgbench is bound to the libpq of another tree. Install each build under a prefix of its own".into());
    }
    let mut modules = modules_in(configured(session, "PKGLIBDIR")?.as_ref());
    let parts = [
        ("postgres", vec![programs.file("postgres")]),
        ("pgbench", vec![programs.file("pgbench")]),
        ("libpq", Vec::from_iter(loaded.or(programs.libpq.clone()))),
        ("modules", modules.clone()),
    ];
    let mut digests = Vec::new();
    for (name, files) in parts.iter().filter(|(_, files)| !files.is_empty()) {
        digests.push(format!("{name} {}", program::digest(files)?));
    }
    preparation.facts.set_list("postgres_hashes", digests);

    // LLVM alone would be larger than all the rest.
    modules.retain(|module| module.file_stem().is_some_and(|name| name != "llvmjit"));
    preparation.files = modules;
    preparation.files.extend(["postgres", "initdb", "pgbench"].map(|name| programs.file(name)));
    preparation.files.extend(program::find("cp"));
    preparation.files.push(Path::new(&configured(session, "SHAREDIR")?).join("timezonesets"));
    Ok(())
}

fn describe(
    cluster: &Cluster<'_>,
    load: &Params,
    window: Duration,
    forced: &[String],
) -> Description {
    let mut description = Description::default();
    description.sentences.push(format!(
        "Each trial started a fresh server, warmed it up for {:?}, and measured the next {window:?}.", load.warm_up
    ));
    description.sentences.push(format!("It ran with {}.", forced.join(", ")));
    if template::twin(cluster, load.scale).is_some() {
        description
            .sentences
            .push("The setup ran once, and sides with one catalog share its tables.".into());
    } else if cluster.choice.setup.is_some() && !cluster.earlier_sides.is_empty() {
        description.sentences.push(
            "The sides could not share their tables, so each ran the setup, with random() seeded alike.".into(),
        );
    }
    if load.idle > 0 && load.listens {
        description.sentences.push("Each idle connection listened on a channel of its own.".into());
    }
    if load.standbys > 0 {
        description
            .sentences
            .push("The standbys ran on the primary's CPUs, and count in its CPU time.".into());
    }
    let words = |line: String| line.split(' ').map(String::from).collect_vec();
    description.commands.push(words(format!("pgbench -i -s {}", load.scale)));
    let setup = cluster.choice.setup.as_deref().map(|text| ("setup.sql".to_owned(), text));
    if let Some((_, text)) = setup {
        description.commands.push(words("psql -f setup.sql".into()));
        description.sentences.push(format!("setup.sql is {}.", file_value(text)));
    }
    if load.idle > 0 {
        let first = if load.listens { "echo LISTEN idle_$n\\;; " } else { "" };
        let script =
            format!("for n in $(seq {}); do ({first}sleep 20) | psql -q & done", load.idle);
        description.commands.push(vec!["sh".into(), "-c".into(), script]);
    }
    description.commands.push([words("pgbench -T 10".into()), load.arguments()].concat());
    for (name, text) in setup.into_iter().chain(load.scripts.files()) {
        let is_built_in = name.strip_suffix(".sql").is_some_and(script::is_built_in);
        let lines = text.trim().lines().map(String::from).collect_vec();
        if lines.len() <= MAX_QUOTED_LINES && text.len() <= MAX_QUOTED_BYTES {
            description.quotes.push(Quote { name, lines, is_built_in });
        }
    }
    description
}
