//! The files of a run's clusters. They are made when first needed, and last as long as the run.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use platform::{Error, NameCall, Result};

use super::choice::Choice;
use super::programs::Programs;
use crate::workload::program;

/// The directory within the scratch one that the server's user owns. It holds the socket and each
/// data directory, and nobody else can enter it.
pub(super) const HOME: &str = "pg";
pub(super) const ROLE: &str = "waitbench";

pub struct Cluster<'a> {
    pub(super) programs: Programs,
    pub(super) choice: Choice,
    pub(super) scratch: &'a Path,
    pub(super) earlier_sides: &'a [PathBuf],
    pub(super) home: PathBuf,
    pub(super) password: String,
    /// For a server to become ready.
    pub(super) patience: Duration,
}

/// A program at work, whose output goes to a log.
pub(super) struct Task {
    pub child: Child,
    pub log: PathBuf,
}

impl Task {
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    pub fn failure(&self, what: &str) -> Error {
        program::show_end(self.output().as_bytes());
        Error::Failed(format!("{what}; the end of its log says why"))
    }

    pub fn finish(&mut self, what_failed: &str) -> Result<()> {
        if self.child.wait().in_call("waitpid")?.success() {
            Ok(())
        } else {
            Err(self.failure(what_failed))
        }
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn pid(&self) -> nix::unistd::Pid {
        nix::unistd::Pid::from_raw(self.child.id() as i32)
    }
}

impl<'a> Cluster<'a> {
    pub fn open(trial: &'a crate::trial::Trial<'_>) -> Result<Self> {
        let choice: Choice = trial.choice()?;
        let programs = Programs::find(choice.programs.as_deref())?;
        let scratch = trial.scratch()?;
        let earlier_sides = &trial.extras().earlier_sides;
        let mut cluster = Self {
            programs,
            choice,
            scratch,
            earlier_sides,
            home: scratch.join(HOME),
            password: String::new(),
            patience: trial.spare_time(),
        };
        if !cluster.home.exists() {
            let mut random = [0; 16];
            File::open("/dev/urandom")
                .and_then(|mut source| source.read_exact(&mut random))
                .in_call("read /dev/urandom")?;
            cluster.write("password", &format!("{:x}", u128::from_ne_bytes(random)))?;
            fs::DirBuilder::new().mode(0o700).create(&cluster.home).in_call("mkdir")?;
            cluster.give_to_user(&cluster.home)?;
        }
        cluster.password = fs::read_to_string(scratch.join("password")).in_call("read")?;
        Ok(cluster)
    }

    fn give_to_user(&self, path: &Path) -> Result<()> {
        let Some(user) = &self.programs.user else { return Ok(()) };
        std::os::unix::fs::chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
            .in_call("chown")
    }

    /// Makes a file that only the server's user can read. It lies where that user cannot replace it.
    pub(super) fn write(&self, name: &str, contents: &str) -> Result<PathBuf> {
        let path = self.scratch.join(name);
        let _ = fs::remove_file(&path);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(contents.as_bytes())).in_call("write")?;
        self.give_to_user(&path).map(|()| path)
    }

    pub(super) fn start(&self, name: &str, command: &mut Command) -> Result<Task> {
        let log = self.scratch.join(format!("{name}.log"));
        let file = File::create(&log).in_call("open")?;
        let child = command.stdout(file.try_clone().in_call("dup")?).stderr(file).spawn();
        Ok(Task {
            child: child.map_err(|error| Error::Failed(format!("cannot start {name}: {error}")))?,
            log,
        })
    }

    pub(super) fn command(&self, name: &str) -> Command {
        self.programs.command(name, &self.home)
    }

    /// For a server that writes, so that every trial meets the same tables.
    pub fn copy_of(&self, template: &Path, name: &str) -> Result<PathBuf> {
        let copy = self.home.join(name);
        let _ = fs::remove_dir_all(&copy);
        let mut cp = self.programs.as_user(Command::new("cp"), &self.home);
        self.start("cp", cp.arg("-Rp").arg(template).arg(&copy))?
            .finish("copying the tables failed")
            .map(|()| copy)
    }
}
