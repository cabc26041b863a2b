//! Chooses the pairs of CPUs that a map has time for.

use std::time::Duration;

use itertools::Itertools;
use platform::cpu::CpuId;

use super::{Budget, Options, Plan, UsableCpus, length};
use crate::model::cpu_map::{self, Exchange};
use crate::model::group_by;
use crate::model::placement::Placement;

/// Two trials in each of enough rounds for an interval.
const TIME_PER_PAIR: Duration = Duration::from_millis(2 * 7 * 4);
const USUAL_TIME: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(30)];
/// A run has 10,000 cases at the most.
const MAX_PAIRS: usize = 5000;

/// Every square of the map gets one pair before any gets a second, and so do the threads of one core.
fn sample(usable: &UsableCpus<'_>, count: usize, seed: u64) -> Vec<[CpuId; 2]> {
    let bands = cpu_map::bands(&usable.host.machine.topology, &usable.cpus);
    let cpus = bands
        .iter()
        .enumerate()
        .flat_map(|(band, cpus)| cpus.iter().map(move |cpu| (band, cpu)))
        .collect_vec();
    let mut pairs = Vec::new();
    for (index, &(row, from)) in cpus.iter().enumerate() {
        for &(column, to) in &cpus[index + 1..] {
            pairs.push(((row, column, Placement::between(from, to)), [from.id, to.id]));
        }
    }
    fastrand::Rng::with_seed(seed).shuffle(&mut pairs);
    let mut kinds = group_by(pairs, |&(kind, _)| kind);
    // If not even one of each fits, the few close ones must not be what is lost.
    kinds.sort_by_key(|pairs| pairs[0].0.0 != pairs[0].0.1);
    let ranked = kinds.into_iter().flat_map(|pairs| pairs.into_iter().enumerate());
    ranked
        .sorted_by_key(|&(rank, _)| rank)
        .take(count)
        .map(|(_, (_, pair))| pair)
        .sorted()
        .collect()
}

pub fn plan_map(usable: UsableCpus<'_>, time: Option<Duration>, seed: u64) -> Result<Plan, String> {
    let cpus = usable.cpus.len();
    if let Some(reason) = &usable.host.cannot_pin {
        return Err(format!("a map needs pinned threads: {reason}"));
    }
    if cpus < 2 {
        return Err("a map needs two CPUs\n  try: more --cpus".into());
    }
    let for_all = TIME_PER_PAIR * (cpus * (cpus - 1) / 2) as u32;
    let time = time.unwrap_or(for_all.clamp(USUAL_TIME[0], USUAL_TIME[1]));
    let count = (time.div_duration_f64(TIME_PER_PAIR) as usize).clamp(1, MAX_PAIRS);
    let pairs = sample(&usable, count, seed)
        .into_iter()
        .cartesian_product([Exchange::Sleeping, Exchange::Spinning]);
    let cases = pairs.map(|(pair, exchange)| cpu_map::case(exchange, pair)).collect();
    let trial_time = (for_all >= time).then_some(length::SHORTEST);
    let options =
        Options { budget: Some(Budget::Time(time)), trial_time, seed, ..Options::default() };
    let plan = Plan::all(cases, &[usable], &options)?.swap_remove(0);
    // A map shows only the usual trials.
    Ok(Plan { long_weight: 0.0, ..plan })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::synthetic_host;

    #[test]
    fn a_small_machine_gets_every_pair() {
        let host = synthetic_host(1, 2, 2, 2);
        assert_eq!(
            plan_map(UsableCpus::new(&host, None).unwrap(), None, 1).unwrap().cases.len(),
            2 * 28
        );
    }

    #[test]
    fn a_large_one_gets_a_pair_in_every_square_and_of_every_kind() {
        for (shape, rows, count) in [
            ([2, 8, 8, 2], 16, 152),
            ([2, 16, 8, 2], 32, 560),
            ([1, 1, 64, 2], 32, 560),
            ([4, 16, 4, 2], 32, 600),
        ] {
            let host = synthetic_host(shape[0], shape[1], shape[2], shape[3]);
            let usable = UsableCpus::new(&host, None).unwrap();
            let bands = cpu_map::bands(&host.machine.topology, &usable.cpus);
            let band = |id| bands.iter().position(|band| band.iter().any(|cpu| cpu.id == id));
            let pairs = sample(&usable, count, 1);
            assert_eq!((bands.len(), pairs.iter().unique().count()), (rows, count));
            assert_eq!(
                pairs.iter().map(|pair| pair.map(band)).unique().count(),
                rows * (rows + 1) / 2
            );
            let cpus = &host.machine.topology.cpus;
            assert!(
                pairs.iter().any(
                    |[a, b]| Placement::between(&cpus[a.0], &cpus[b.0]) == Some(Placement::Smt)
                )
            );
        }
    }
}
