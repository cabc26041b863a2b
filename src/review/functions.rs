//! Which of a kernel's functions a patch has changed, by their machine code. So a change to a
//! header or an inlined function counts where it has ended up.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::Result;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use platform::machine::Fingerprint;

/// A hash of the code of each. Pieces and copies of a function count under its name.
pub type Functions = BTreeMap<String, u32>;

const FILE: &str = "functions";

/// Does nothing without an object, which kernels before 6.0 do not always leave.
pub fn record(object: &Path, build: &Path) -> Result<()> {
    let Ok(bytes) = fs::read(object) else { return Ok(()) };
    Ok(fs::write(build.join(FILE), serde_json::to_vec(&of_object(&bytes)?)?)?)
}

pub fn recorded(build: &Path) -> Option<Functions> {
    serde_json::from_slice(&fs::read(build.join(FILE)).ok()?).ok()
}

/// One that has gone shows in its callers.
pub fn changed(base: &Functions, new: &Functions) -> BTreeSet<String> {
    new.iter()
        .filter(|&(name, hash)| base.get(name) != Some(hash))
        .map(|(name, _)| name.clone())
        .collect()
}

fn stem(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// The object is not linked yet, so most addresses in its code are still zero.
fn of_object(bytes: &[u8]) -> Result<Functions> {
    let file = object::File::parse(bytes)?;
    let mut functions = Functions::new();
    for section in file.sections().filter(|section| section.kind() == object::SectionKind::Text) {
        let mut own = Vec::new();
        for symbol in
            file.symbols().filter(|symbol| symbol.section_index() == Some(section.index()))
        {
            if symbol.kind() == SymbolKind::Text && !symbol.name()?.starts_with("__pfx_") {
                own.push((symbol.address() as usize, symbol.size() as usize, stem(symbol.name()?)));
            }
        }
        let starts: HashMap<usize, &str> =
            own.iter().map(|&(start, _, name)| (start, name)).collect();
        let mut named = HashMap::new();
        for (offset, relocation) in section.relocations() {
            if let RelocationTarget::Symbol(index) = relocation.target() {
                named.insert(offset as usize, stem(file.symbol_by_index(index)?.name()?));
            }
        }
        for (start, size, name) in own {
            let code = section.data()?.get(start..start + size).unwrap_or_default();
            let hash = functions.entry(name.into()).or_default();
            *hash = hash.wrapping_add(Fingerprint::of(with_names(code, start, &starts, &named)).0);
        }
    }
    Ok(functions)
}

/// The distance of a call or a jump to another function changes with all that lies between them,
/// so the function's name takes its place.
fn with_names(
    code: &[u8],
    start: usize,
    starts: &HashMap<usize, &str>,
    named: &HashMap<usize, &str>,
) -> Vec<u8> {
    let mut text = Vec::new();
    let mut at = 0;
    while at < code.len() {
        let callee = match (&code[..at], code[at..].first_chunk()) {
            _ if named.contains_key(&(start + at)) => named.get(&(start + at)),
            ([.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f], Some(&distance))
                if distance != [0; 4] =>
            {
                starts.get(
                    &(start + at + 4).wrapping_add_signed(i32::from_le_bytes(distance) as isize),
                )
            }
            _ => None,
        };
        text.extend(callee.map_or(&code[at..=at], |name| name.as_bytes()));
        at += if callee.is_some() { 4 } else { 1 };
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_the_same_wherever_its_callee_lies_and_differs_if_that_is_another() {
        let call = |distance: u8, callee| {
            let starts = HashMap::from([(105 + usize::from(distance), callee)]);
            with_names(&[0xe8, distance, 0, 0, 0, 0xc3], 100, &starts, &HashMap::new())
        };
        assert_eq!(call(16, "wake"), call(48, "wake"));
        assert_ne!(call(16, "wake"), call(16, "sleep"));
    }
}
