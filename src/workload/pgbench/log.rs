//! What pgbench's log says of a window of time.
//!
//! A transaction takes up the time since its client's last one ended, or with a rate the time for
//! which it ran. It counts with the part of that which lies in the window, so the rate is right even
//! if the window holds only a few.

use std::io::BufRead;
use std::ops::Range;
use std::time::Duration;

use super::own_time::{Micros, OwnTime};
use super::params::Connect;
use super::tally::Tally;
use crate::model::metric::Metric;
use crate::model::outcome::{Measurement, percentile};

/// In the side's own time.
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
    fn parse(line: &str, time: &OwnTime) -> Option<Self> {
        let mut fields = line.split(' ').map(|field| field.parse::<u64>().ok());
        let client = fields.next()?? as usize;
        let latency = fields.nth(1)?;
        let wall = fields.nth(1)??.checked_mul(1_000_000)?.checked_add(fields.next()??)?;
        let lag = fields.next().flatten();
        let ended = time.at(wall);
        let latency = latency.map(|latency| ended - time.at(wall.saturating_sub(latency)));
        let began = ended - latency.unwrap_or(0).saturating_sub(lag.unwrap_or(0));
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

/// It keeps only sums, however long the log is.
pub struct Log {
    time: OwnTime,
    window: Range<Micros>,
    connect: Connect,
    /// When each client's last transaction ended, and how many it has made in the window.
    clients: Vec<(Option<Micros>, u64)>,
    /// In the window, without those that failed.
    pub ops: f64,
    /// Further spans, and the same for each.
    pub spans: Vec<(Range<Micros>, f64)>,
    /// In the whole log.
    pub successes: usize,
    failures: f64,
    warm_up_ops: u64,
    latencies: Tally,
    lags: Tally,
    /// Those of the window's first quarter and of its last.
    least_lags: [Option<Micros>; 2],
}

impl Log {
    pub fn new(
        time: OwnTime,
        window: Range<Micros>,
        spans: Vec<Range<Micros>>,
        clients: usize,
        connect: Connect,
    ) -> Self {
        Self {
            time,
            window,
            connect,
            clients: vec![(None, 0); clients],
            ops: 0.0,
            spans: spans.into_iter().map(|span| (span, 0.0)).collect(),
            successes: 0,
            failures: 0.0,
            warm_up_ops: 0,
            latencies: Tally::default(),
            lags: Tally::default(),
            least_lags: [None; 2],
        }
    }

    /// Adds one thread's file, and tells whether all of it could be read.
    pub fn read(&mut self, file: impl BufRead) -> bool {
        for line in file.lines() {
            match line.ok().and_then(|line| Transaction::parse(&line, &self.time)) {
                Some(transaction) if transaction.client < self.clients.len() => {
                    self.add(transaction)
                }
                _ => return false,
            }
        }
        true
    }

    fn quarter(&self) -> Micros {
        (self.window.end - self.window.start) / 4
    }

    fn add(&mut self, mut transaction: Transaction) {
        let end = transaction.span.end;
        let last_end = self.clients[transaction.client].0.replace(end);
        if let (Some(last_end), None) = (last_end, transaction.lag) {
            transaction.span.start = last_end;
            // pgbench's own latency begins only after the connection.
            if self.connect == Connect::PerTransaction {
                transaction.latency = transaction.latency.and(Some(end.saturating_sub(last_end)));
            }
        }
        let share = transaction.share_in(&self.window);
        let Some(latency) = transaction.latency else {
            self.failures += share;
            return;
        };
        self.successes += 1;
        for (span, ops) in &mut self.spans {
            *ops += transaction.share_in(span);
        }
        if share == 0.0 {
            self.warm_up_ops += u64::from(end <= self.window.start);
            return;
        }
        self.ops += share;
        self.clients[transaction.client].1 += 1;
        self.latencies.add(latency);
        let Some(lag) = transaction.lag else { return };
        self.lags.add(lag);
        let is_early = end < self.window.start + self.quarter() || self.least_lags[0].is_none();
        let is_late = end >= self.window.end - self.quarter();
        for (least, counts) in self.least_lags.iter_mut().zip([is_early, is_late]) {
            if counts {
                *least = Some(least.unwrap_or(lag).min(lag));
            }
        }
    }

    /// Adds the failures, the latencies and the fairness.
    pub fn describe(&self, measured: &mut Measurement) {
        measured.warm_up_ops = self.warm_up_ops;
        measured.set(Metric::FailedFraction, self.failures / (self.failures + self.ops));
        measured.set_distribution(&self.latencies.sorted_ns(), Duration::from_micros(1));
        measured.set_fairness(self.clients.iter().map(|&(_, ops)| ops));
        let [Some(first), last] = self.least_lags else { return };
        // With a rate, the clients mostly rest. The time of an op is then its latency.
        measured.set(Metric::NsPerOp, self.latencies.mean_ns());
        // A server that keeps up catches up now and then, so its least lag does not grow.
        let growth = last.unwrap_or(0).saturating_sub(first);
        measured.set(Metric::BacklogFraction, growth as f64 / (3 * self.quarter()) as f64);
        let lags = self.lags.sorted_ns();
        measured.set(Metric::SenderLateP50Ns, percentile(&lags, 2));
        measured.set(Metric::SenderLateP99Ns, percentile(&lags, 100));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SECOND_SECOND: Range<Micros> = 1_000_000..2_000_000;

    fn read(
        text: &str,
        time: OwnTime,
        window: Range<Micros>,
        connect: Connect,
    ) -> (f64, Measurement) {
        let mut log = Log::new(time, window, Vec::new(), 90, connect);
        assert!(log.read(text.as_bytes()));
        let mut measured = Measurement::default();
        log.describe(&mut measured);
        (log.ops, measured)
    }

    fn whole(text: &str, window: Range<Micros>) -> (f64, Measurement) {
        read(text, OwnTime::default(), window, Connect::Once)
    }

    /// Each client makes transactions of this length, one after another, for ten seconds.
    fn steady(clients: usize, length: Micros, fails: fn(u64) -> bool) -> String {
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
        text
    }

    #[test]
    fn failures_are_counted_and_left_out_of_the_rate() {
        let (ops, measured) = whole(&steady(2, 10_000, |number| number % 4 == 0), SECOND_SECOND);
        assert_eq!(ops, 150.0);
        assert_eq!(measured.metrics.get(Metric::FailedFraction), Some(0.25));
    }

    #[test]
    fn a_stall_that_straddles_the_end_is_the_longest_latency() {
        let text = "0 1 4000 0 0 96000\n0 2 50000 0 0 146000\n0 3 90000 0 0 236000\n";
        let (_, measured) = whole(text, 0..100_000);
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
        read(&lines.collect::<String>(), OwnTime::default(), SECOND_SECOND, connect)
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
        let mut log = Log::new(OwnTime::default(), SECOND_SECOND, Vec::new(), 1, Connect::Once);
        assert!(!log.read(&b"0 1 4000 0 0 96000\n0 2 500"[..]));
    }

    #[test]
    fn a_transaction_that_straddles_pauses_counts_without_them() {
        let at = |millis| std::time::SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
        let time = OwnTime::new(&[at(20)..at(60), at(80)..at(100)]);
        let window = time.span([at(0), at(120)]);
        let text = "0 1 10000 0 0 10000\n0 2 100000 0 0 110000\n0 3 10000 0 0 120000\n";
        let (ops, measured) = read(text, time, window.clone(), Connect::Once);
        assert_eq!((ops, window), (3.0, 0..60_000));
        assert_eq!(measured.metrics.get(Metric::LatencyMaxNs), Some(4e7));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn the_rate_is_right_wherever_the_window_falls(length in 20_000..900_000_u64, start in 0..5_000_000_u64, width in 1000..2_000_000_u64) {
            let ops = whole(&steady(10, length, |_| false), start..start + width).0;
            prop_assert!((ops - 10.0 * width as f64 / length as f64).abs() < 1e-6);
        }
    }
}
