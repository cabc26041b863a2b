//! What every layer speaks of. It is plain data, and imports nothing else of the program.

pub mod case;
pub mod cpu_map;
pub mod details;
pub mod fault;
pub mod host;
pub mod metric;
pub mod needs;
pub mod outcome;
pub mod param;
pub mod placement;
pub mod preparation;
pub mod primitive;
pub mod request;
pub mod values;

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::time::Duration;

use indexmap::IndexMap;

/// Declares regular expressions, each of which is compiled when it is first used.
macro_rules! patterns {
    ($($name:ident = $text:expr;)*) => {$(
        static $name: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($text).expect("it is valid"));
    )*};
}
pub(crate) use patterns;

/// A comparison has no interval with fewer samples a side than this.
pub const MIN_SAMPLES: usize = 5;
/// `better` and `same` need each side to have been measured for this long.
pub const MIN_WATCH: Duration = Duration::from_secs(2);

/// Groups in the order of first appearance, which is the order that the user asked for.
pub fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups.into_values().collect()
}

/// Makes the names differ, as in "a", "a (2)".
pub fn number_repeats(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut all = Vec::new();
    let mut taken = HashSet::new();
    let mut last_numbers = HashMap::<String, usize>::new();
    for name in names {
        let number = last_numbers.entry(name.clone()).or_insert(1);
        let mut choice = name.clone();
        while !taken.insert(choice.clone()) {
            *number += 1;
            choice = format!("{name} ({number})");
        }
        all.push(choice);
    }
    all
}
