//! Guests that count instructions cannot disturb each other, so their boots run side by side.

use std::num::NonZero;
use std::thread;

use itertools::Itertools;

use super::Target;
use super::signals::Interrupted;
use crate::model::outcome::Outcome;
use crate::model::request::Request;

/// Each takes about a gigabyte.
const MAX_AT_ONCE: usize = 4;

/// What a target is asked between a boot and its end.
pub type Turn<'a> = (&'a mut Target, Vec<Request>);
/// A target's outcomes, up to the first that has failed.
pub type Boot = Vec<Outcome>;

fn one_boot(target: &mut Target, requests: Vec<Request>) -> Result<Boot, Interrupted> {
    let mut outcomes = Vec::new();
    for request in requests {
        outcomes.push(target.launcher.launch(&request)?);
        if let Some(Outcome::Failed { .. }) = outcomes.last() {
            break;
        }
    }
    target.launcher.rest();
    Ok(outcomes)
}

pub fn side_by_side(turns: Vec<Turn<'_>>) -> Result<Vec<Boot>, Interrupted> {
    let at_once = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_AT_ONCE);
    let mut boots = Vec::new();
    for some in &turns.into_iter().chunks(at_once) {
        thread::scope(|scope| {
            let threads = some
                .map(|(target, requests)| scope.spawn(|| one_boot(target, requests)))
                .collect_vec();
            boots.extend(
                threads.into_iter().map(|thread| thread.join().expect("a launcher never panics")),
            );
        });
    }
    boots.into_iter().collect()
}
