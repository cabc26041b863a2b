//! `waitbench review`: it builds the sides, and hands them to `run`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::exit::Exit;
use super::selection::read_text;
use super::side::{Place, Side};
use super::{output, run};
use crate::launch::{Accel, Guest, Scratch, signals};
use crate::model::MIN_SAMPLES;
use crate::review::{self, Built, Cache, Project, Repository, Version};
use crate::workload::command;

pub const EXAMPLES: &str = "\
Building a patch runs its code. The exit code is that of `compare --gate`.

Examples:
  waitbench review ~/linux v6.12 series.mbox
  waitbench review ~/postgres HEAD v2-0001-my.patch -c 1-64:x4 -j 4
  waitbench review ~/libuv v1.x my-branch --build 'cmake -B b && make -C b' --command 'async=b/bench million_async'";

/// Counts scatter little, so a few boots settle them.
const BOOTS: u32 = 10;
const LONGEST_CONFIG: usize = 1 << 20;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A git repository, which is only read
    repository: PathBuf,
    /// The revision to compare with
    base: String,
    /// A revision, a patch, an mbox, or a directory of patches
    new: String,
    /// Make a side of each patch of a series, with those before it
    #[arg(long)]
    each: bool,
    /// For Linux: a whole .config [default: a small one, with which every scenario runs]
    #[arg(long, value_name = "FILE", conflicts_with = "build")]
    config: Option<PathBuf>,
    /// For any other project: what sh runs in each side's tree. --command then runs there
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    #[command(flatten)]
    pub run: run::Arguments,
}

impl Arguments {
    fn project(&self, repository: &Repository, base: &str) -> Result<Project> {
        if let Some(command) = &self.build {
            return Ok(Project::Other(command.clone()));
        }
        if repository.has_file(base, "arch/x86/Kconfig") {
            let read = |path: &PathBuf| {
                read_text(path, LONGEST_CONFIG)
                    .with_context(|| format!("--config {}", path.display()))
            };
            let config = self.config.as_ref().map(read).transpose()?;
            ensure!(
                config.as_ref().is_none_or(|text| text.contains("CONFIG_")),
                "--config names no option\n  try: a kernel's .config, unpacked"
            );
            return Ok(Project::Linux(config));
        }
        if !repository.has_file(base, "src/backend/postmaster/postmaster.c") {
            bail!(
                "the base is neither Linux nor PostgreSQL\n  try: --build COMMAND, with --command NAME=COMMAND"
            );
        }
        ensure!(
            self.config.is_none(),
            "--config is for Linux\n  try: options for PostgreSQL's configure in CONFIGURE"
        );
        Ok(Project::Postgres)
    }

    fn public_words(&self, base: &str) -> Vec<String> {
        let scrubber = self.run.scrubber();
        let path = |path: &Path| scrubber.path(&path.to_string_lossy());
        let mut words = vec![
            "review".into(),
            path(&self.repository),
            format!("{base:.12}"),
            path(self.new.as_ref()),
        ];
        words.extend(self.each.then(|| "--each".into()));
        words.extend(self.config.iter().flat_map(|config| ["--config".into(), path(config)]));
        words.extend(
            self.build.iter().flat_map(|command| ["--build".into(), scrubber.hide(command).into()]),
        );
        words
    }
}

fn side(project: &Project, version: &Version, path: &Path) -> Side {
    let here = Side::new(&version.name, Place::Here);
    match project {
        Project::Linux(_) => Side::new(&version.name, Place::Kernel(path.into())),
        Project::Postgres => Side { postgres: Some(path.join("bin")), ..here },
        Project::Other(_) => Side { directory: Some(path.into()), ..here },
    }
}

pub fn main(mut arguments: Arguments) -> Result<Exit> {
    let cache = Cache::open()?;
    signals::watch()?;
    let repository = Repository::open(&arguments.repository, &cache)?;
    let base = repository.commit(&arguments.base);
    let base = base.with_context(|| {
        format!("the repository has no commit {}\n  try: a tag, a branch or a hash", arguments.base)
    })?;
    let project = arguments.project(&repository, &base)?;
    let versions = review::versions(&repository, &base, &arguments.new, arguments.each)?;

    arguments.run.review = Some(arguments.public_words(&base));
    let run = &mut arguments.run;
    run.explain = true;
    run.gate |= run.rounds.is_none_or(|rounds| rounds as usize >= MIN_SAMPLES);
    match project {
        Project::Linux(_) => {
            Guest::check_tools()?;
            if *run.variants.accel.get_or_insert(Accel::Icount) == Accel::Icount
                && run.time.is_none()
            {
                run.rounds.get_or_insert(BOOTS);
            }
        }
        Project::Postgres => run.choice.default_to_pgbench(),
        Project::Other(_) => {}
    }
    // A mistake in the arguments must not wait for the builds.
    run.variants.built =
        versions.iter().map(|version| side(&project, version, Path::new(""))).collect();
    let has_a_command = run.selection()?.names(&command::SCENARIO);
    ensure!(
        has_a_command || arguments.build.is_none(),
        "--build needs something to measure\n  try: --command NAME=COMMAND"
    );

    let built = project.build(&versions, &repository, &cache);
    output::tell(&cache.tidy()?);
    let scratch = Scratch::create(&[])?;
    run.variants.built.clear();
    for (version, Built { mut path, compiler, changed }) in versions.iter().zip(built?) {
        if let Project::Postgres = project {
            // Root's servers run as another user, who may not be able to reach the cache.
            let copy = scratch.path.join(format!("pgsql-{:02}", run.variants.built.len()));
            ensure!(
                Command::new("cp").arg("-Rp").args([&path, &copy]).status()?.success(),
                "cannot copy a build\n  try: more room under TMPDIR"
            );
            path = copy;
        }
        let mut side = Side { changed, ..side(&project, version, &path) };
        side.source.set("source_base", format!("{base:.12}"));
        side.source.set_list(
            "source_patch",
            Vec::from_iter(version.subject.as_ref().map(|subject| format!("\"{subject:.120}\""))),
        );
        side.source.set("source_compiler", compiler);
        side.source.set("source_config", project.config());
        run.variants.built.push(side);
    }
    run::main(run)
}
