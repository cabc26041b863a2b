//! What there is to know of any program's files.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use platform::{NameCall, Result};
use sha2::{Digest, Sha256};

/// The file that `execvp` would start.
pub fn find(word: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
    };
    let found = if word.contains('/') {
        Some(word.into()).filter(is_program)
    } else {
        let path = env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
        env::split_paths(&path).map(|directory| directory.join(word)).find(is_program)
    };
    std::path::absolute(found?).ok()
}

pub fn exists(word: &str) -> bool {
    find(word).is_some()
}

/// The first twelve digits of what `cat FILES | sha256sum` prints.
pub fn digest(files: &[PathBuf]) -> Result<String> {
    let mut hash = Sha256::new();
    for file in files {
        File::open(file)
            .and_then(|mut file| io::copy(&mut file, &mut hash))
            .in_call("reading a program to hash it")?;
    }
    Ok(format!("{:.12}", format!("{:x}", hash.finalize())))
}

/// Those that the loader would give it, and the loader itself. A script or a static program has none.
pub fn libraries(program: &Path, environment: &[(&str, std::ffi::OsString)]) -> Vec<PathBuf> {
    let mut ldd = Command::new("ldd");
    let listing = ldd.arg(program).envs(environment.iter().cloned()).stdin(Stdio::null()).output();
    listing.map_or(Vec::new(), |listing| parse_ldd(&String::from_utf8_lossy(&listing.stdout)))
}

fn parse_ldd(listing: &str) -> Vec<PathBuf> {
    let path = |line: &str| {
        let (found, _address) = line.rsplit_once(" (0x")?;
        let path = found.split_once(" => ").map_or(found, |(_, path)| path).trim();
        path.contains('/').then(|| std::path::absolute(path).ok())?
    };
    listing.lines().filter_map(path).collect()
}

/// Shows the end of what a program has printed. That may name paths and hosts, so it is not stored.
pub fn show_end(output: &[u8]) {
    const LINES: usize = 15;
    let text = String::from_utf8_lossy(output);
    let lines: Vec<&str> = text.lines().collect();
    for line in &lines[lines.len().saturating_sub(LINES)..] {
        eprintln!("{line:.300}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loader_and_paths_with_brackets_are_read_from_ldd() {
        let listing = "\tlinux-vdso.so.1 (0x7ffd)\n\tlibpq.so.5 => /b (2)/libpq.so.5 (0x7f10)\n\
                       \tlibgone.so => not found\n\t/lib64/ld-linux-x86-64.so.2 (0x7f20)\n";
        assert_eq!(
            parse_ldd(listing),
            ["/b (2)/libpq.so.5", "/lib64/ld-linux-x86-64.so.2"].map(PathBuf::from)
        );
    }

    #[test]
    fn a_digest_is_the_start_of_sha256() {
        assert_eq!(digest(&["/dev/null".into()]).unwrap(), "e3b0c44298fc");
    }
}
