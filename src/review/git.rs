//! A repository of our own, which borrows the objects of the user's.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Cache;

pub struct Repository {
    /// The user's, of which only revisions are asked.
    theirs: PathBuf,
    /// Its directory of objects, which is the same from each of its work trees.
    pub objects: String,
    pub ours: PathBuf,
}

/// What a hook or an alias has set would lead git to the user's index.
pub fn without_gits_variables(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_"))
    {
        command.env_remove(name);
    }
    command
}

pub fn output(git: &mut Command) -> Result<String> {
    let output = git.output().context("cannot start git\n  try: installing it")?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", said.trim().replace('\n', "\n  | "));
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

impl Repository {
    pub fn open(theirs: &Path, cache: &Cache) -> Result<Self> {
        let mut repository =
            Self { theirs: theirs.into(), objects: String::new(), ours: cache.path.join("git") };
        let objects =
            repository.ask(&["rev-parse", "--path-format=absolute", "--git-path", "objects"]);
        repository.objects =
            objects.with_context(|| format!("{} is no git repository", theirs.display()))?;
        let format = repository.ask(&["rev-parse", "--show-object-format"])?;
        let _ = fs::remove_dir_all(&repository.ours);
        output(
            repository
                .git(["init", "--bare", "--template=", "--object-format", &format])
                .stdin(Stdio::null()),
        )?;
        fs::write(repository.ours.join("objects/info/alternates"), &repository.objects)?;
        Ok(repository)
    }

    pub fn ask(&self, words: &[&str]) -> Result<String> {
        output(without_gits_variables("git").arg("-C").arg(&self.theirs).args(words))
    }

    pub fn commit(&self, revision: &str) -> Option<String> {
        self.ask(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
            .ok()
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.ask(&["rev-parse", &format!("{commit}^{{tree}}")])
    }

    pub fn has_file(&self, commit: &str, path: &str) -> bool {
        self.ask(&["cat-file", "-e", &format!("{commit}:{path}")]).is_ok()
    }

    /// A command for our own repository.
    pub fn git(&self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut git = without_gits_variables("git");
        git.current_dir(self.ours.parent().unwrap_or(&self.ours)).env("GIT_DIR", &self.ours);
        git.args(["-c", "core.autocrlf=false", "-c", "core.fsmonitor=false"]).args(words);
        git
    }

    /// Gives the tree that results.
    pub fn apply(&self, tree: &str, patch: &Path) -> Result<String> {
        output(&mut self.git(["read-tree", tree]))?;
        output(self.git(["apply", "--cached", "--whitespace=nowarn"]).stdin(File::open(patch)?))?;
        output(&mut self.git(["write-tree"]))
    }

    /// Only the files that differ from the last time are written, so `make` rebuilds only those.
    pub fn check_out(&self, tree: &str, index: &Path, directory: &Path) -> Result<()> {
        fs::create_dir_all(directory)?;
        // The first step forgives a file that the build has written again with the same text.
        for words in
            [&["update-index", "-q", "--refresh"][..], &["read-tree", "--reset", "-u", tree]]
        {
            output(self.git(words).env("GIT_INDEX_FILE", index).env("GIT_WORK_TREE", directory))?;
        }
        Ok(())
    }
}
