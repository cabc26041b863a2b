//! The functions of a guest's kernel. Without KASLR they are the same in every boot.

use crate::model::outcome::{Measurement, Outcome};

/// An x86-64 kernel and its modules lie in the last 2 GiB.
const UPPER_HALF: u64 = 0xffff_ffff_0000_0000;

/// For the guest. Its answer crosses an emulated serial port, so it is kept short.
pub fn of_this_kernel() -> Outcome {
    let symbols = parse(&std::fs::read_to_string("/proc/kallsyms").unwrap_or_default());
    if symbols.is_empty() {
        return Outcome::Skipped(
            "the kernel does not name its functions; try: CONFIG_KALLSYMS".into(),
        );
    }
    Outcome::Measured(Box::new(Measurement { symbols, ..Measurement::default() }))
}

fn parse(kallsyms: &str) -> Vec<(u32, String)> {
    let mut symbols: Vec<(u32, String)> = Vec::new();
    for line in kallsyms.lines() {
        let Some(("ffffffff", rest)) = line.split_at_checked(8) else { continue };
        let mut words = rest.split_whitespace();
        let (Some(address), Some("t" | "T" | "w" | "W"), Some(name)) =
            (words.next(), words.next(), words.next())
        else {
            continue;
        };
        // These mark the padding before a function, and the bounds of a section.
        let is_label = name.starts_with("__pfx_")
            || name.ends_with("text_start")
            || name.ends_with("text_end");
        if !is_label && let Ok(address) = u32::from_str_radix(address, 16) {
            symbols.push((address, name.into()));
        }
    }
    symbols
}

pub struct Symbols(Vec<(u32, String)>);

impl Symbols {
    pub fn new(mut symbols: Vec<(u32, String)>) -> Self {
        symbols.sort_by_key(|&(address, _)| address);
        symbols.dedup_by_key(|&mut (address, _)| address);
        Self(symbols)
    }

    /// Also tells whether a call of the function begins there.
    pub fn function_at(&self, address: u64) -> Option<(&str, bool)> {
        let address = address.checked_sub(UPPER_HALF)? as u32;
        let (start, name) =
            self.0[..self.0.partition_point(|&(start, _)| start <= address)].last()?;
        // Compilers split functions, and number their copies differently in each build.
        let is_piece = name.contains(".cold") || name.contains(".part");
        Some((name.split('.').next()?, *start == address && !is_piece))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_belongs_to_the_function_before_it_and_a_piece_is_no_call() {
        let symbols = Symbols::new(parse(
            "0000000000000000 A percpu\nffffffff81000100 T __pfx_wake\nffffffff81000110 T wake\n\
             ffffffff81000200 t wake.cold\nffffffff81000300 D data\nffffffffc0000000 t poll.isra.0\t[module]\n",
        ));
        let at = |offset: u64| symbols.function_at(0xffff_ffff_8100_0000 + offset);
        assert_eq!(
            [at(0x100), at(0x110), at(0x111)],
            [None, Some(("wake", true)), Some(("wake", false))]
        );
        assert_eq!([at(0x200), at(0x3f00_0000)], [Some(("wake", false)), Some(("poll", true))]);
    }
}
