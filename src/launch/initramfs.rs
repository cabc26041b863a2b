//! The guest's whole file system: a static waitbench, a console, and the files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use cpio::NewcBuilder;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, LittleEndian, Object, elf};

use super::guest_files::{self, GuestFiles, Item};

const DIRECTORY: u32 = 0o040_000;
const FILE: u32 = 0o100_000;
const LINK: u32 = 0o120_000;
const STATIC_TARGET: &str = "x86_64-unknown-linux-gnu";

/// The archive has no name, so nothing is left of it however we end.
pub fn build(files: &GuestFiles) -> Result<File> {
    pack(&static_program()?, files).context("cannot write the guest's initramfs under TMPDIR")
}

fn pack(program: &[u8], files: &GuestFiles) -> io::Result<File> {
    let archive = tempfile::tempfile()?;
    let add = |entry: NewcBuilder, contents: &[u8]| {
        let mut writer = entry.write(&archive, contents.len() as u32);
        writer.write_all(contents).and_then(|()| writer.finish())
    };
    add(NewcBuilder::new("dev").mode(DIRECTORY | 0o755), &[])?;
    add(NewcBuilder::new("dev/console").mode(0o020_600).rdev_major(5).rdev_minor(1), &[])?;
    add(NewcBuilder::new("init").mode(FILE | 0o755), program)?;
    for (path, (item, permissions)) in &files.items {
        let (kind, contents) = match item {
            Item::Directory => (DIRECTORY, Vec::new()),
            Item::Copy(source) => (FILE, fs::read(source)?),
            Item::Bytes(bytes) => (FILE, bytes.clone()),
            Item::Link(target) => (LINK, target.as_os_str().as_bytes().into()),
        };
        let owner = if path.starts_with(guest_files::SCRATCH) { guest_files::NOBODY } else { 0 };
        let entry = NewcBuilder::new(&path.to_string_lossy()[1..]).uid(owner).gid(owner);
        add(entry.mode(kind | (permissions & 0o777)), &contents)?;
    }
    cpio::newc::trailer(archive)
}

pub fn static_program() -> Result<Vec<u8>> {
    let usable = |path: &PathBuf| fs::read(path).ok().filter(|file| is_static_x86_64(file));
    let remedy = "try: `make static` in the source tree, or the binary of a release archive";
    if let Some(path) = std::env::var_os("WAITBENCH_STATIC").map(PathBuf::from) {
        let wrong = || {
            format!(
                "WAITBENCH_STATIC={} is not a static x86-64 Linux program\n  {remedy}",
                path.display()
            )
        };
        return usable(&path).with_context(wrong);
    }
    let own = platform::process::Program::this()?.file;
    let built = format!("{STATIC_TARGET}/release/waitbench");
    let beside = own.ancestors().nth(2).map(|target| target.join(&built));
    match [Some(own.clone()), beside, Some(PathBuf::from("target").join(&built))]
        .iter()
        .flatten()
        .find_map(usable)
    {
        Some(program) => Ok(program),
        None => bail!(
            "a guest needs a static x86-64 waitbench, and none was found\n  {remedy}; WAITBENCH_STATIC names one elsewhere"
        ),
    }
}

/// Whether it is an x86-64 ELF file that asks for no dynamic loader.
fn is_static_x86_64(file: &[u8]) -> bool {
    ElfFile64::<LittleEndian>::parse(file).is_ok_and(|program| {
        let mut segments = program.elf_program_headers().iter();
        program.architecture() == Architecture::X86_64
            && segments.all(|segment| segment.p_type(LittleEndian) != elf::PT_INTERP)
    })
}
