//! Builds `plugin.c` for the QEMU at hand, and reads what it has counted. The guest cannot notice it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::Duration;

use platform::{marker, process};

use super::link::{Heard, Link};
use super::scratch::Scratch;
use super::symbols::Symbols;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;

const SOURCE: &str = include_str!("plugin.c");
/// These stand in place of an address.
const UNKNOWN: u64 = 0;
const USER: u64 = 1;
const SYSCALL: u64 = 2;
const BARRIER: u64 = 3;
const DIVISION: u64 = 4;
/// The kinds of instruction that are always counted.
pub const TOTALS: [(u64, Metric); 3] = [
    (SYSCALL, Metric::SyscallsPerOp),
    (BARRIER, Metric::BarriersPerOp),
    (DIVISION, Metric::DivisionsPerOp),
];
/// QEMU takes a plugin for its own version of the interface, or for an older one that it still has.
const INTERFACES: [u64; 3] = [1, 2, 7];

/// Whether instructions are counted for each function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Functions {
    Unwanted,
    IfPossible,
    Required,
}

/// Its files have no names, so nothing is left of them however we end.
pub struct Plugin {
    library: File,
    counts: File,
    /// Only with them does it count every instruction.
    pub symbols: Option<Symbols>,
}

fn compile(interface: u64) -> io::Result<File> {
    let scratch = Scratch::create(&[])?;
    fs::write(scratch.path.join("plugin.c"), SOURCE)?;
    let values = [
        ("INTERFACE", interface),
        ("BEGIN", marker::BEGIN.into()),
        ("END", marker::END.into()),
        ("UNKNOWN", UNKNOWN),
        ("USER", USER),
        ("SYSCALL", SYSCALL),
        ("BARRIER", BARRIER),
        ("DIVISION", DIVISION),
    ];
    let mut cc = Command::new("cc");
    cc.current_dir(&scratch.path).args(process::PLUGIN_FLAGS).args([
        "-O2",
        "plugin.c",
        "-o",
        "plugin.so",
    ]);
    cc.args(values.map(|(name, value)| format!("-D{name}={value}"))).output()?;
    File::open(scratch.path.join("plugin.so"))
}

fn can_be_loaded(library: &File, qemu: &OsStr) -> bool {
    let mut command = Command::new(qemu);
    let path = process::lend(&mut command, library.as_fd());
    command.args("-accel tcg -nic none -nodefaults -display none -S -plugin".split(' ')).arg(path);
    let Ok(mut link) = Link::start_group(command.stdin(Stdio::null())) else { return false };
    let answer = link.listen(Duration::from_secs(10));
    let _ = link.end_group();
    matches!(answer, Ok(Heard::Text(line)) if line == "loaded")
}

impl Plugin {
    /// Fails with the reason and the remedy.
    pub fn build(qemu: &OsStr) -> Result<Self, String> {
        let counts = tempfile::tempfile()
            .map_err(|error| format!("QEMU's plugin needs a file under TMPDIR: {error}"))?;
        for interface in INTERFACES {
            let library = compile(interface).map_err(
                |_| "QEMU's plugin could not be compiled; try: installing a C compiler as cc",
            )?;
            if can_be_loaded(&library, qemu) {
                return Ok(Self { library, counts, symbols: None });
            }
        }
        Err("this QEMU has no plugins, or none with versions 1 to 7 of their interface; try: Debian 12's, \
             which tools/fetch-guests.sh unpacks".into())
    }

    pub fn attach(&self, qemu: &mut Command) {
        let [library, counts] =
            [&self.library, &self.counts].map(|file| process::lend(qemu, file.as_fd()));
        let all = if self.symbols.is_some() { ",all=on" } else { "" };
        qemu.arg("-plugin").arg(format!("{library},output={counts}{all}"));
    }

    /// What has been counted since the last call, by address.
    pub fn take_counts(&mut self) -> io::Result<Vec<(u64, u64)>> {
        self.counts.rewind()?;
        let text = io::read_to_string(&self.counts)?;
        self.counts.set_len(0)?;
        let hex = |word| u64::from_str_radix(word, 16).ok();
        let parse = |line| {
            str::split_once(line, ' ').and_then(|(address, count)| hex(address).zip(hex(count)))
        };
        Ok(text.lines().filter_map(parse).collect())
    }

    pub fn complete(&self, counts: &[(u64, u64)], measured: &mut Measurement) {
        for (kind, metric) in TOTALS {
            let own = counts.iter().filter(|&&(address, _)| address == kind);
            measured.set_per_op(metric, own.map(|(_, count)| count).sum());
        }
        let Some(symbols) = &self.symbols else { return };
        let mut functions = BTreeMap::<&str, [u64; 2]>::new();
        for &(address, count) in counts {
            let (name, is_entry) = match address {
                SYSCALL | BARRIER | DIVISION => continue,
                USER => ("(user space)", false),
                _ => symbols.function_at(address).unwrap_or(("[unknown]", false)),
            };
            let [instructions, calls] = functions.entry(name).or_default();
            *instructions += count;
            *calls += if is_entry { count } else { 0 };
        }
        let ops = measured.op_count();
        for (name, totals) in functions {
            measured
                .details
                .functions
                .insert(name.into(), totals.map(|total| (total as f64 / ops) as f32));
        }
    }
}
