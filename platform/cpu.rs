//! CPU numbers, and lists of them in the kernel's notation: `0,2-5`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

/// Twice what the largest kernel configuration allows.
const ID_LIMIT: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "program", derive(serde::Serialize, serde::Deserialize))]
pub struct CpuId(pub usize);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "program", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "program", serde(try_from = "String", into = "String"))]
pub struct CpuSet(BTreeSet<CpuId>);

impl CpuSet {
    pub fn iter(&self) -> impl Iterator<Item = CpuId> + '_ {
        self.0.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<CpuId> {
        self.0.first().copied()
    }

    pub fn contains(&self, cpu: CpuId) -> bool {
        self.0.contains(&cpu)
    }

    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.0.is_disjoint(&other.0)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }
}

impl FromIterator<CpuId> for CpuSet {
    fn from_iter<I: IntoIterator<Item = CpuId>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl FromStr for CpuSet {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let id = |text: &str| text.trim().parse::<usize>().ok().filter(|&id| id < ID_LIMIT);
        let mut cpus = BTreeSet::new();
        // Ranges are merged first, so that a list that repeats a wide one costs no more.
        let mut ranges = Vec::new();
        for item in list.trim().split_terminator(',') {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            match (id(first), id(last)) {
                (Some(first), Some(last)) if first <= last => ranges.push((first, last)),
                _ => {
                    return Err(format!(
                        "{item:?} is not a CPU or a rising range of CPUs below {ID_LIMIT}; \
                         write a list like 0,2-5"
                    ));
                }
            }
        }
        ranges.sort_unstable();
        for (first, last) in ranges {
            let unseen = cpus.last().map_or(0, |CpuId(highest)| highest + 1);
            cpus.extend((first.max(unseen)..=last).map(CpuId));
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids: Vec<usize> = self.iter().map(|cpu| cpu.0).collect();
        let ranges = ids.chunk_by(|a, b| a + 1 == *b).map(|range| match range {
            [first, .., last] => format!("{first}-{last}"),
            _ => range[0].to_string(),
        });
        out.write_str(&ranges.collect::<Vec<_>>().join(","))
    }
}

impl TryFrom<String> for CpuSet {
    type Error = String;

    fn try_from(list: String) -> Result<Self, String> {
        list.parse()
    }
}

impl From<CpuSet> for String {
    fn from(cpus: CpuSet) -> Self {
        cpus.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn lists_are_normalised() {
        assert_eq!("5,0, 2-4,3\n".parse::<CpuSet>().unwrap().to_string(), "0,2-5");
    }

    #[test]
    fn nonsense_is_refused() {
        for list in ["3-1", "a", "1,,2", "-1", "0-99999999"] {
            assert!(list.parse::<CpuSet>().unwrap_err().contains("0,2-5"), "{list}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_written_reads_back(ids in prop::collection::vec(0..40_usize, 0..30), base in 0..2000_usize) {
            let cpus: CpuSet = ids.into_iter().map(|id| CpuId(base + id)).collect();
            prop_assert_eq!(cpus.to_string().parse(), Ok(cpus));
        }

        #[test]
        fn what_is_accepted_has_one_spelling(list in "[0-9, x-]{0,12}") {
            if let Ok(cpus) = list.parse::<CpuSet>() {
                prop_assert_eq!(cpus.to_string().parse(), Ok(cpus));
            }
        }
    }
}
