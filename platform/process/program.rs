//! How to start this very program again.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use crate::os;

pub struct Program {
    /// The dynamic loader and its options, if the program was started through one.
    loader: Vec<OsString>,
    pub file: PathBuf,
}

impl Program {
    pub fn this() -> io::Result<Self> {
        Ok(Self::of(env::current_exe()?, os::exec_arguments(), env::args_os().len()))
    }

    /// After `ld.so OPTIONS PROGRAM ARGUMENTS`, the kernel takes the loader for the
    /// executable and knows all the words. The program sees only its own.
    fn of(executable: PathBuf, mut words: Vec<OsString>, seen: usize) -> Self {
        if words.len() <= seen {
            return Self { loader: Vec::new(), file: executable };
        }
        words.truncate(words.len() - seen + 1);
        words[0] = executable.into();
        Self { file: words.pop().unwrap_or_default().into(), loader: words }
    }

    pub fn command(&self) -> Command {
        let Some((loader, options)) = self.loader.split_first() else {
            return Command::new(&self.file);
        };
        let mut command = Command::new(loader);
        command.args(options).arg(&self.file);
        command
    }
}
