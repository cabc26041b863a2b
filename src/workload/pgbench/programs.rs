//! One build's programs, and the user who runs them.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use nix::unistd::{User, geteuid};
use platform::{Error, Result, process};

const NEEDED: [&str; 3] = ["postgres", "initdb", "pgbench"];
const UNPRIVILEGED: &str = "nobody";

pub struct Programs {
    directory: PathBuf,
    /// The build's own, unless it is the system's.
    pub(super) libpq: Option<PathBuf>,
    /// PostgreSQL refuses to run as root.
    pub(super) user: Option<User>,
}

/// Where a shell would look, and then where Debian keeps each version, the newest first.
fn installed() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut versions: Vec<_> = versions.map(|version| version.path()).collect();
    versions.sort_by_key(|version| {
        version.file_name().and_then(|name| name.to_str()?.parse::<u32>().ok())
    });
    let mut directories = std::env::split_paths(&path)
        .chain(versions.iter().rev().map(|version| version.join("bin")));
    directories.find(|directory| NEEDED.iter().all(|name| directory.join(name).is_file()))
}

fn own_libpq(programs: &Path) -> Option<PathBuf> {
    let prefix = glob::Pattern::escape(programs.canonicalize().ok()?.parent()?.to_str()?);
    let places = ["lib*/libpq.so.5", "lib/*/libpq.so.5", "lib/libpq.5.dylib"];
    places
        .iter()
        .flat_map(|place| glob::glob(&format!("{prefix}/{place}")))
        .flatten()
        .flatten()
        .next()
}

impl Programs {
    /// `chosen` is a directory of programs, or the prefix above one.
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        let lacks = |text: String| Error::Unavailable(text);
        let within = |chosen: &Path| {
            Some(chosen.join("bin"))
                .filter(|bin| bin.join(NEEDED[0]).is_file())
                .unwrap_or(chosen.into())
        };
        let directory = chosen.map(within).or_else(installed).ok_or_else(|| {
            lacks("no PostgreSQL with postgres, initdb and pgbench is installed; try: installing it, or --postgres NAME=DIR".into())
        })?;
        if let Some(missing) = NEEDED.iter().find(|name| !directory.join(name).is_file()) {
            return Err(lacks(format!(
                "its directory has no {missing}; try: the bin directory of a `make install`"
            )));
        }
        let nobody = || User::from_name(UNPRIVILEGED).ok().flatten();
        let no_user = || {
            lacks(format!(
                "there is no user {UNPRIVILEGED} for root to run PostgreSQL as; try: an ordinary user"
            ))
        };
        let user = if geteuid().is_root() { Some(nobody().ok_or_else(no_user)?) } else { None };
        let directory = std::path::absolute(&directory).unwrap_or(directory);
        Ok(Self { libpq: chosen.and_then(|_| own_libpq(&directory)), directory, user })
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    /// A copied tree's programs would still look for their libpq in the first tree.
    pub(super) fn environment(&self) -> Vec<(&'static str, OsString)> {
        let Some(own) = self.libpq.as_deref().and_then(Path::parent) else { return Vec::new() };
        let with_own_first = |name| {
            let mut path = OsString::from(own);
            if let Some(rest) = std::env::var_os(name).filter(|rest| !rest.is_empty()) {
                path.extend([":".into(), rest]);
            }
            (name, path)
        };
        ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].map(with_own_first).into()
    }

    /// Such as "15.18", and with pgbench's if that is another.
    pub fn version(&self) -> Result<String> {
        let of = |name: &str| {
            let fail = |why: String| {
                let who =
                    if self.user.is_some() { format!(" as {UNPRIVILEGED}") } else { String::new() };
                Error::Unavailable(format!(
                    "cannot run {name}{who}: {why}; try: a directory that this user can read, with its libraries"
                ))
            };
            let output = self
                .command(name, "/".as_ref())
                .arg("--version")
                .output()
                .map_err(|error| fail(error.to_string()))?;
            let text = String::from_utf8_lossy(&output.stdout);
            let version =
                text.trim().split_once("(PostgreSQL) ").map(|(_, version)| version.to_owned());
            version.ok_or_else(|| {
                fail(format!(
                    "it told no version: {:.200}",
                    String::from_utf8_lossy(&output.stderr).trim()
                ))
            })
        };
        let server = of("postgres")?;
        let client = of("pgbench")?;
        Ok(if server == client { server } else { format!("{server}, with pgbench {client}") })
    }

    pub(super) fn command(&self, name: &str, home: &Path) -> Command {
        let mut command = self.as_user(Command::new(self.file(name)), home);
        command.envs(self.environment());
        command
    }

    /// It knows nothing of the user's own clusters, and is told to quit when we end. It has a
    /// group of its own, because a server that is killed with ours would leave its shared memory.
    pub(super) fn as_user(&self, mut command: Command, home: &Path) -> Command {
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG"))
        {
            command.env_remove(name);
        }
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
            .current_dir(home)
            .env("HOME", home)
            .env("LC_ALL", "C")
            .stdin(Stdio::null())
            .process_group(0);
        process::end_with_us(&mut command, Signal::SIGQUIT);
        command
    }
}
