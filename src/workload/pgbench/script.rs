//! What pgbench is asked to do.

use platform::Result;

use crate::model::param::Param;
use crate::trial::{Trial, unknown_case};

pub const SCRIPT: Param<String> = Param::choice_or_file(
    "script",
    "what a transaction does",
    &["select-only", "simple-update", "tpcb-like", "advisory-lock", "pipelined"],
);

/// Backends wake each other through their latches.
const ADVISORY_LOCK: &str = "BEGIN;\nSELECT pg_advisory_xact_lock(1);\nCOMMIT;\n";

/// The seven statements of TPC-B, sent at once.
const PIPELINED: &str = r"\set account random(1, 100000 * :scale)
\set teller random(1, 10 * :scale)
\set branch random(1, :scale)
\set amount random(-5000, 5000)
\startpipeline
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :amount WHERE aid = :account;
SELECT abalance FROM pgbench_accounts WHERE aid = :account;
UPDATE pgbench_tellers SET tbalance = tbalance + :amount WHERE tid = :teller;
UPDATE pgbench_branches SET bbalance = bbalance + :amount WHERE bid = :branch;
INSERT INTO pgbench_history VALUES (:teller, :branch, :account, :amount, now());
END;
\endpipeline
";

pub(super) enum Source {
    /// One of pgbench's own, by its name.
    BuiltIn(String),
    Text(String),
}

pub struct Script {
    pub(super) source: Source,
    pub reads_tables: bool,
    pub may_write: bool,
    pub is_pipelined: bool,
}

impl Script {
    pub fn of(trial: &Trial<'_>) -> Result<Self> {
        let name = trial.get(SCRIPT)?;
        let (source, reads_tables, may_write) = match &*name {
            "select-only" => (Source::BuiltIn(name), true, false),
            "simple-update" | "tpcb-like" => (Source::BuiltIn(name), true, true),
            "advisory-lock" => (Source::Text(ADVISORY_LOCK.into()), false, false),
            "pipelined" => (Source::Text(PIPELINED.into()), true, true),
            _ => (Source::Text(trial.extras().file.clone().ok_or_else(unknown_case)?), true, true),
        };
        let is_pipelined =
            matches!(&source, Source::Text(text) if text.contains(r"\startpipeline"));
        Ok(Self { source, reads_tables, may_write, is_pipelined })
    }
}
