//! The streams of a plan. A stream is a series of like trials, and has a weight.

use super::budget::PROFILED_ROUNDS;
use super::{Budget, Environment, Plan};
use crate::model::request::TrialKind;

/// A case that is not steady after this many long trials has no more claim to them than any other.
pub const MAX_FOLLOW_UPS: u32 = 20;

/// Which cases a stream takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cases {
    /// Those that are not settled, or have not had the stream's first rounds.
    Open,
    /// Those whose verdict waits for nothing but long trials.
    Awaited,
    /// Any others that need long trials, or else the open ones in turn.
    InTurn,
    /// One case after another, so that those which the time suffices for are explained in full.
    Changed,
}

#[derive(Clone, Copy)]
pub struct Stream {
    pub kind: TrialKind,
    pub cases: Cases,
    /// The time that it may take, over that of the usual trials.
    pub weight: f64,
    /// Each case gets the first number of rounds even if the time is up, and never more than the second.
    pub rounds: [u32; 2],
}

impl Plan {
    /// The usual trials come first.
    pub fn streams(&self) -> Vec<Stream> {
        let options = self.options;
        let most = if let Budget::Rounds(rounds) = self.budget { rounds } else { u32::MAX };
        // A time that the user has set is kept. One that we chose must not cost a verdict.
        let owed = |rounds: u32| if options.budget.is_none() { rounds } else { 0 };
        let usual = Stream {
            kind: TrialKind::Timing,
            cases: Cases::Open,
            weight: f64::INFINITY,
            rounds: [self.min_rounds, most],
        };
        let mut streams = vec![usual];
        let kind = TrialKind::Long(self.first_rung);
        let has_long_trials = self.can_be_longer() || !self.turns.is_empty();
        if has_long_trials && (most == u32::MAX || self.awaits_a_pass()) {
            let rounds = [owed(MAX_FOLLOW_UPS), MAX_FOLLOW_UPS];
            streams.push(Stream { kind, cases: Cases::Awaited, weight: 8.0, rounds });
        }
        if self.long_weight > 0.0 {
            let rounds = [owed(u32::from(self.long_weight >= 1.0)), u32::MAX];
            streams.push(Stream { kind, cases: Cases::InTurn, weight: self.long_weight, rounds });
        }
        // Beside a boot, an instrument costs little.
        let has_a_limit = matches!(
            (options.budget, options.environment),
            (Some(Budget::Time(_)), Environment::Machine)
        );
        // A verdict on counts needs more rounds than a profile or a trace does.
        for (kind, is_asked_for, most, to_explain) in [
            (TrialKind::Counting, options.counters, most, 7),
            (TrialKind::Profiling, options.profile, most.min(PROFILED_ROUNDS), 4),
            (TrialKind::Tracing, options.trace, most.min(PROFILED_ROUNDS), 3),
        ] {
            if is_asked_for && has_a_limit {
                streams.push(Stream { kind, weight: 2.0, rounds: [0, most], ..usual });
            } else if is_asked_for {
                streams.push(Stream { kind, rounds: [self.min_rounds, most], ..usual });
            } else if options.explain {
                streams.push(Stream {
                    kind,
                    cases: Cases::Changed,
                    weight: 0.5,
                    rounds: [0, to_explain],
                });
            }
        }
        streams
    }
}
