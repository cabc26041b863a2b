//! What pgbench's log says of a window of time.
//!
//! A transaction takes up the time since its client's last one ended, or with a rate the time for
//! which it ran. It counts with the part of that which lies in the window, so the rate is right even
//! if the window holds only a few.

use std::collections::HashMap;
use std::io::BufRead;
use std::ops::Range;
use std::time::Duration;

use super::params::Connect;
use crate::model::metric::Metric;
use crate::model::outcome::{Measurement, percentile};

/// Since 1970, or between two moments.
pub type Micros = u64;

struct Transaction {
    client: usize,
    span: Range<Micros>,
    /// From when it was due. One that failed has none.
    latency: Option<Micros>,
    /// With a rate, how late it began.
    lag: Option<Micros>,
}

impl Transaction {
    /// A line is the client, a number, the latency or a word, the script, the time in seconds and
    /// microseconds, and with a rate the lag.
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ').map(|field| field.parse::<u64>().ok());
        let client = fields.next()?? as usize;
        let latency = fields.nth(1)?;
        let ended = fields.nth(1)??.checked_mul(1_000_000)?.checked_add(fields.next()??)?;
        let lag = fields.next().flatten();
        let began = ended.saturating_sub(latency.unwrap_or(0).saturating_sub(lag.unwrap_or(0)));
        Some(Self { client, span: began..ended, latency, lag })
    }

    fn share_in(&self, window: &Range<Micros>) -> f64 {
        let Range { start, end } = self.span;
        if end <= start {
            return f64::from(window.contains(&end));
        }
        end.min(window.end).saturating_sub(start.max(window.start)) as f64 / (end - start) as f64
    }
}

#[derive(Default)]
pub struct Log(Vec<Transaction>);

impl Log {
    /// Adds one thread's file, and tells whether all of it could be read.
    pub fn read(&mut self, file: impl BufRead, connect: Connect) -> bool {
        let mut last_ends = HashMap::new();
        for line in file.lines() {
            let Some(mut transaction) = line.ok().as_deref().and_then(Transaction::parse) else {
                return false;
            };
            let last_end = last_ends.insert(transaction.client, transaction.span.end);
            if let Some(last_end) = last_end.filter(|_| transaction.lag.is_none()) {
                transaction.span.start = last_end;
                // pgbench's own latency begins only after the connection.
                if connect == Connect::PerTransaction {
                    transaction.latency = transaction
                        .latency
                        .and(Some(transaction.span.end.saturating_sub(last_end)));
                }
            }
            self.0.push(transaction);
        }
        true
    }

    fn succeeded(&self) -> impl Iterator<Item = &Transaction> {
        self.0.iter().filter(|transaction| transaction.latency.is_some())
    }

    pub fn successes(&self) -> usize {
        self.succeeded().count()
    }

    /// Without those that failed.
    pub fn ops_in(&self, window: &Range<Micros>) -> f64 {
        self.succeeded().map(|transaction| transaction.share_in(window)).sum()
    }

    /// Adds the failures, the latencies and the fairness.
    pub fn describe(&self, window: &Range<Micros>, clients: usize, measured: &mut Measurement) {
        let mut tried = 0.0;
        let mut failed = 0.0;
        let mut each = vec![0; clients];
        let mut latencies = Vec::new();
        for transaction in &self.0 {
            let share = transaction.share_in(window);
            tried += share;
            match transaction.latency {
                Some(latency) if share > 0.0 => {
                    each[transaction.client % clients] += 1;
                    latencies.push(1e3 * latency as f64);
                }
                Some(_) => measured.warm_up_ops += u64::from(transaction.span.end <= window.start),
                None => failed += share,
            }
        }
        latencies.sort_unstable_by(f64::total_cmp);
        measured.set(Metric::FailedFraction, failed / tried);
        measured.set_distribution(&latencies, Duration::from_micros(1));
        measured.set_fairness(each.into_iter());
        self.describe_lags(window, &latencies, measured);
    }

    /// With a rate, the clients mostly rest. The time of an op is then its latency.
    fn describe_lags(&self, window: &Range<Micros>, latencies: &[f64], measured: &mut Measurement) {
        // One that failed is logged with no lag.
        let within = self.succeeded().filter(|transaction| transaction.share_in(window) > 0.0);
        let mut lags: Vec<(Micros, f64)> =
            within.filter_map(|one| Some((one.span.end, 1e3 * one.lag? as f64))).collect();
        if lags.is_empty() {
            return;
        }
        measured.set(Metric::NsPerOp, latencies.iter().sum::<f64>() / latencies.len() as f64);
        // A server that keeps up catches up now and then, so its least lag does not grow.
        let quarter = (window.end - window.start) / 4;
        let least_in = |part: Range<Micros>| {
            lags.iter().filter(|(end, _)| part.contains(end)).map(|&(_, lag)| lag).reduce(f64::min)
        };
        let first = least_in(0..window.start + quarter).unwrap_or(lags[0].1);
        let growth = least_in(window.end - quarter..Micros::MAX).map_or(0.0, |last| last - first);
        measured.set(Metric::BacklogFraction, growth.max(0.0) / (3e3 * quarter as f64));
        lags.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
        let lags: Vec<f64> = lags.into_iter().map(|(_, lag)| lag).collect();
        measured.set(Metric::SenderLateP50Ns, percentile(&lags, 2));
        measured.set(Metric::SenderLateP99Ns, percentile(&lags, 100));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each client makes transactions of this length, one after another, for ten seconds.
    fn steady(clients: usize, length: Micros, fails: fn(u64) -> bool) -> Log {
        let mut text = String::new();
        for client in 0..clients {
            for number in 1..=10_000_000 / length {
                let end = number * length;
                let latency = if fails(number) { "failed".into() } else { length.to_string() };
                text += &format!(
                    "{client} {number} {latency} 0 {} {}\n",
                    end / 1_000_000,
                    end % 1_000_000
                );
            }
        }
        let mut log = Log::default();
        assert!(log.read(text.as_bytes(), Connect::Once));
        log
    }

    #[test]
    fn failures_are_counted_and_left_out_of_the_rate() {
        let log = steady(2, 10_000, |number| number % 4 == 0);
        let mut measured = Measurement::default();
        log.describe(&(1_000_000..2_000_000), 2, &mut measured);
        assert_eq!(log.ops_in(&(1_000_000..2_000_000)), 150.0);
        assert_eq!(measured.metrics.get(Metric::FailedFraction), Some(0.25));
    }

    #[test]
    fn a_stall_that_straddles_the_end_is_the_longest_latency() {
        let mut log = Log::default();
        assert!(log.read(
            &b"0 1 4000 0 0 96000\n0 2 50000 0 0 146000\n0 3 90000 0 0 236000\n"[..],
            Connect::Once
        ));
        let mut measured = Measurement::default();
        log.describe(&(0..100_000), 1, &mut measured);
        assert_eq!(measured.metrics.get(Metric::LatencyMaxNs), Some(5e7));
    }

    /// Each transaction is its client, when it ended, its latency, and any lag. The window is the second second.
    fn described(
        transactions: impl Iterator<Item = (u64, Micros, String, String)>,
        connect: Connect,
    ) -> (f64, Measurement) {
        let lines = transactions.map(|(client, end, latency, lag)| {
            format!("{client} 1 {latency} 0 {} {}{lag}\n", end / 1_000_000, end % 1_000_000)
        });
        let mut log = Log::default();
        assert!(log.read(lines.collect::<String>().as_bytes(), connect));
        let mut measured = Measurement::default();
        log.describe(&(1_000_000..2_000_000), 90, &mut measured);
        (log.ops_in(&(1_000_000..2_000_000)), measured)
    }

    #[test]
    fn many_clients_that_mostly_rest_have_the_rate_that_was_asked_for() {
        let due = (1..=300)
            .map(|number| (number % 90, number * 1_000_000 / 150, "100".into(), " 0".into()));
        assert_eq!(described(due, Connect::Once).0, 150.0);
    }

    #[test]
    fn the_latency_includes_the_connection() {
        let each = (1..=200).map(|number| (0, number * 10_000, "3000".into(), String::new()));
        assert_eq!(
            described(each, Connect::PerTransaction).1.metrics.get(Metric::LatencyP50Ns),
            Some(1e7)
        );
    }

    #[test]
    fn a_queue_that_grows_is_a_backlog_whatever_fails_and_one_that_drains_is_none() {
        let backlog = |lag: fn(Micros) -> Micros| {
            let each = (1..=2000).map(|number| match (number, number * 1000) {
                (1900, end) => (0, end, "failed".into(), " 0".into()),
                (_, end) => (0, end, (lag(end) + 500).to_string(), format!(" {}", lag(end))),
            });
            described(each, Connect::Once).1.metrics.get(Metric::BacklogFraction).unwrap()
        };
        assert!((backlog(|end| end / 2) - 0.5).abs() < 0.01);
        assert_eq!(backlog(|end| 900_000 - end / 4), 0.0);
    }

    #[test]
    fn a_line_that_is_cut_short_is_noticed() {
        assert!(!Log::default().read(&b"0 1 4000 0 0 96000\n0 2 500"[..], Connect::Once));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn the_rate_is_right_wherever_the_window_falls(length in 20_000..900_000_u64, start in 0..5_000_000_u64, width in 1000..2_000_000_u64) {
            let ops = steady(10, length, |_| false).ops_in(&(start..start + width));
            prop_assert!((ops - 10.0 * width as f64 / length as f64).abs() < 1e-6);
        }
    }
}
