//! What the transactions cost in the write-ahead log.
//!
//! A backend reports its syncs only now and then, so these figures cover pgbench's whole run.

use platform::Result;

use super::session::Session;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;

/// The totals so far.
pub struct Wal {
    bytes: Option<f64>,
    syncs: Option<f64>,
}

impl Wal {
    pub fn read(session: &mut Session) -> Result<Self> {
        let mut number =
            |sql: &str| -> Result<Option<f64>> { Ok(session.value(sql)?.parse().ok()) };
        let bytes = number("SELECT pg_current_wal_insert_lsn() - '0/0'")?;
        let syncs = match number("SHOW server_version_num")?.unwrap_or_default() as u32 {
            ..140_000 => None,
            140_000..180_000 => number("SELECT wal_sync FROM pg_stat_wal")?,
            _ => number("SELECT sum(fsyncs) FROM pg_stat_io WHERE object = 'wal'")?,
        };
        Ok(Self { bytes, syncs })
    }

    pub fn add_growth(&self, after: &Self, transactions: usize, measured: &mut Measurement) {
        for (metric, before, after) in [
            (Metric::WalBytesPerOp, self.bytes, after.bytes),
            (Metric::WalSyncsPerOp, self.syncs, after.syncs),
        ] {
            match before.zip(after) {
                Some((before, after)) => {
                    measured.set(metric, (after - before).max(0.0) / transactions as f64)
                }
                None => measured.set_absent(metric, "this release of PostgreSQL does not tell"),
            }
        }
    }
}
