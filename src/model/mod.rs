//! What every layer speaks of. It is plain data, and imports nothing else of the program.

pub mod case;
pub mod details;
pub mod host;
pub mod metric;
pub mod outcome;
pub mod param;
pub mod placement;
pub mod primitive;
pub mod request;

use std::hash::Hash;

use indexmap::IndexMap;

/// Groups in the order of first appearance, which is the order that the user asked for.
pub fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_values().collect()
}
