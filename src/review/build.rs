//! Builds the versions of a project alike, with its own build system.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use itertools::Itertools;
use platform::machine::Fingerprint;
use platform::process;

use super::git::without_gits_variables;
use super::{Cache, Repository, Version, functions};
use crate::launch::{Heard, Link};
use crate::workload::program;

/// These run in the tree, and leave what is to be kept in $OUT.
const LINUX: &str = r#"export ARCH=x86_64 LOCALVERSION= KBUILD_BUILD_USER=waitbench KBUILD_BUILD_HOST=waitbench
export KBUILD_BUILD_VERSION=1 KBUILD_BUILD_TIMESTAMP='Thu Jan  1 00:00:00 UTC 1970'
cp "$CONFIG" .config
if [ -n "$IS_FRAGMENT" ]; then $MAKE KCONFIG_ALLCONFIG="$CONFIG" allnoconfig; else $MAKE olddefconfig; fi
$MAKE -j"$JOBS" bzImage
cp arch/x86/boot/bzImage "$OUT"
sed -n 's/^CONFIG_CC_VERSION_TEXT="\(.*\)"/\1/p' .config >"$OUT/compiler""#;
const POSTGRES: &str = r#"[ -f config.status ] || ./configure --prefix=/nonexistent/pgsql $OPTIONS
$MAKE -j"$JOBS"
$MAKE install DESTDIR="$OUT"
$("$OUT"/nonexistent/pgsql/bin/pg_config --cc) --version >"$OUT/compiler""#;
const POSTGRES_OPTIONS: &str = "--enable-depend --without-readline --without-zlib --without-icu";
/// Another value of one of these is another build.
const VARIABLES: [&str; 8] =
    ["CC", "CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "LLVM", "KCFLAGS", "CROSS_COMPILE"];

pub enum Project {
    /// With the user's config, or else with our own.
    Linux(Option<String>),
    Postgres,
    /// With the command that builds it.
    Other(String),
}

pub struct Built {
    /// A kernel's image, the directory of PostgreSQL's installation, or a built tree.
    pub path: PathBuf,
    pub compiler: String,
    /// The kernel's functions whose code differs from the base's, if that can be told.
    pub changed: Option<BTreeSet<String>>,
}

fn postgres_options() -> String {
    format!("{POSTGRES_OPTIONS} {}", std::env::var("CONFIGURE").unwrap_or_default()).trim().into()
}

impl Project {
    fn kernel_config(&self) -> &str {
        match self {
            Self::Linux(config) => config.as_deref().unwrap_or(include_str!("linux.config")),
            Self::Postgres | Self::Other(_) => "",
        }
    }

    /// How it is built, in words that are fit to post.
    pub fn config(&self) -> String {
        let hash = |text: &str| format!("{:08x}", Fingerprint::of(text).0);
        match self {
            Self::Linux(None) => format!("waitbench's own, {}", hash(self.kernel_config())),
            Self::Linux(Some(config)) => format!("the user's, {}", hash(config)),
            Self::Postgres => postgres_options()
                .split(' ')
                .map(|word| word.split('=').next().unwrap_or(word))
                .join(" "),
            Self::Other(command) => format!("by --build, {}", hash(command)),
        }
    }

    fn script(&self) -> &str {
        match self {
            Self::Linux(_) => LINUX,
            Self::Postgres => POSTGRES,
            Self::Other(command) => command,
        }
    }

    /// The first version is the base.
    pub fn build(
        &self,
        versions: &[Version],
        repository: &Repository,
        cache: &Cache,
    ) -> Result<Vec<Built>> {
        let cc = std::process::Command::new("cc").arg("--version").output().map(|said| said.stdout);
        let cc = format!("cc is {}", String::from_utf8_lossy(&cc.unwrap_or_default()));
        let variables = VARIABLES.map(std::env::var_os);
        let recipe = format!(
            "{:?}",
            (self.script(), self.kernel_config(), postgres_options(), &cc, variables)
        );
        let mut all = Vec::new();
        let mut of_the_base = None;
        for (index, version) in versions.iter().enumerate() {
            // What another project builds may hold the path of its tree, so each side keeps a tree of its own.
            let in_place = matches!(self, Self::Other(_));
            let slot = if in_place { index } else { 0 };
            let tree = cache.entry("tree", &format!("{} {slot} {recipe}", repository.objects))?;
            let (source, stamp) = (tree.0.join("source"), tree.0.join("built"));
            let out = cache.entry("build", &format!("{} {recipe}", version.tree))?;
            let is_built = if in_place {
                fs::read(&stamp).is_ok_and(|own| own == version.tree.as_bytes())
            } else {
                out.is_finished()
            };
            if !is_built {
                tree.begin()?;
                let _ = fs::remove_file(&stamp);
                eprintln!("Building {}", version.name);
                repository.check_out(&version.tree, &tree.0.join("index"), &source)?;
                let outcome = self.run(&source, &out.0, cache)?;
                // A build that fails by itself leaves its tree in order.
                tree.finish()?;
                outcome.with_context(|| format!("{} does not build", version.name))?;
                functions::record(&source.join("vmlinux.o"), &out.0)?;
                fs::write(stamp, &version.tree)?;
                out.finish()?;
            }
            let own = functions::recorded(&out.0);
            let base = of_the_base.get_or_insert_with(|| own.clone());
            let compiler = fs::read_to_string(out.0.join("compiler")).unwrap_or(cc.clone());
            all.push(Built {
                path: match self {
                    Self::Linux(_) => out.0.join("bzImage"),
                    Self::Postgres => out.0.join("nonexistent/pgsql"),
                    Self::Other(_) => source,
                },
                compiler: compiler.lines().next().unwrap_or_default().into(),
                changed: base
                    .as_ref()
                    .zip(own.as_ref())
                    .map(|(base, own)| functions::changed(base, own)),
            });
        }
        Ok(all)
    }

    /// The outer error is an interruption, and the inner one is the build's own.
    fn run(&self, source: &Path, out: &Path, cache: &Cache) -> Result<Result<()>> {
        let [config, log_path] = ["config", "log"].map(|name| source.with_file_name(name));
        fs::write(&config, self.kernel_config())?;
        let mut sh = without_gits_variables("sh");
        sh.args(["-c", r#"umask 022; exec sh -ec "$0" 2>&1"#, self.script()]).current_dir(source);
        sh.env_remove("MAKEFLAGS").env_remove("MAKELEVEL").env_remove("KBUILD_OUTPUT");
        if !matches!(self, Self::Other(_)) {
            sh.env("MAKE", if program::exists("gmake") { "gmake" } else { "make" });
            sh.env("JOBS", std::thread::available_parallelism()?.to_string());
            sh.env("OUT", out).env("CONFIG", config).env("OPTIONS", postgres_options());
            sh.env("IS_FRAGMENT", if matches!(self, Self::Linux(None)) { "yes" } else { "" });
        }
        // If we are killed, the next review waits for what is left of the build.
        process::lend(&mut sh, cache.lock.as_fd());
        let mut log = File::create(&log_path)?;
        let mut link = Link::start_group(sh.stdin(Stdio::null()))?;
        let began = Instant::now();
        let progress = ProgressBar::new_spinner();
        let followed = loop {
            match link.listen(Duration::from_secs(1)) {
                Ok(Heard::Text(line)) => {
                    let _ = writeln!(log, "{line}");
                    let line = line.replace(char::is_control, " ");
                    progress.set_message(format!("{} s  {line:.60}", began.elapsed().as_secs()));
                }
                // A server that the build has started may keep its output open.
                Ok(Heard::Nothing) if !link.has_ended_within(Duration::ZERO) => progress.tick(),
                Ok(Heard::Nothing | Heard::End) => {
                    break link.child.wait().map_err(anyhow::Error::from);
                }
                Err(interrupted) => break Err(interrupted.into()),
            }
        };
        progress.finish_and_clear();
        let _ = link.end_group();
        let status = followed?;
        if status.success() {
            eprintln!("  that took {} s", began.elapsed().as_secs());
            return Ok(Ok(()));
        }
        program::show_end(&fs::read(&log_path)?);
        let failure =
            format!("{status}\n  try: mending that; all its output is in {}", log_path.display());
        if status.code().is_none_or(|code| code > 128) {
            bail!("the build was killed: {failure}");
        }
        Ok(Err(anyhow::Error::msg(failure)))
    }
}
