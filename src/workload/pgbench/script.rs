//! What pgbench is asked to do.

use platform::Result;

use crate::model::param::{Ingredient, Param};
use crate::trial::{Trial, unknown_case};

pub const SCRIPT: Param<String> = Param::choice_or_file(
    "script",
    "what a transaction does; several are mixed as in a.sql@9+select-only@1",
    &["select-only", "simple-update", "tpcb-like", "advisory-lock", "pipelined", "notify"],
);

const TRANSFERS: [&str; 3] = ["simple-update", "tpcb-like", "pipelined"];
const OTHERS: [&str; 3] = ["select-only", "advisory-lock", "notify"];

const NOTIFY: &str = "NOTIFY waitbench;\n";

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

pub fn is_built_in(name: &str) -> bool {
    TRANSFERS.contains(&name) || OTHERS.contains(&name)
}

/// Those that a case mixes. One without contents is pgbench's own.
pub struct Scripts(Vec<Ingredient>);

impl Scripts {
    pub fn of(trial: &Trial<'_>) -> Result<Self> {
        let name = trial.get(SCRIPT)?;
        let contents = trial.extras().file.clone();
        let mix = contents.as_deref().and_then(|text| serde_json::from_str(text).ok());
        let mut all: Vec<Ingredient> =
            mix.unwrap_or_else(|| vec![Ingredient { weight: 1, name, contents }]);
        for script in &mut all {
            match &*script.name {
                "select-only" | "simple-update" | "tpcb-like" => {}
                "advisory-lock" => script.contents = Some(ADVISORY_LOCK.into()),
                "pipelined" => script.contents = Some(PIPELINED.into()),
                "notify" => script.contents = Some(NOTIFY.into()),
                name if script.contents.is_some() && crate::model::case::is_word(name) => {}
                _ => return Err(unknown_case()),
            }
        }
        Ok(Self(all))
    }

    pub fn may_write(&self) -> bool {
        self.0.iter().any(|script| !matches!(&*script.name, "select-only" | "advisory-lock"))
    }

    pub fn include(&self, name: &str) -> bool {
        self.0.iter().any(|script| script.name == name)
    }

    /// Whether each adds an amount to an account.
    pub fn all_transfer(&self) -> bool {
        self.0.iter().all(|script| TRANSFERS.contains(&&*script.name))
    }

    /// Whether TPC-B's balances change, and only in ways that we know.
    pub fn keep_the_balances(&self) -> bool {
        TRANSFERS.iter().any(|name| self.include(name))
            && self.0.iter().all(|script| is_built_in(&script.name))
    }

    /// `word` is in lower case.
    pub fn mention(&self, word: &str) -> bool {
        self.files().any(|(_, text)| text.to_lowercase().contains(word))
    }

    /// The name and the contents of each that pgbench must be given.
    pub fn files(&self) -> impl Iterator<Item = (String, &str)> {
        self.0.iter().filter_map(|script| {
            Some((format!("{}.sql", script.name), script.contents.as_deref()?))
        })
    }

    pub fn arguments(&self) -> Vec<String> {
        let mut words = Vec::new();
        for Ingredient { weight, name, contents } in &self.0 {
            let weight = if self.0.len() > 1 { format!("@{weight}") } else { String::new() };
            match contents {
                Some(_) => words.extend(["-f".into(), format!("{name}.sql{weight}")]),
                None => words.extend(["-b".into(), format!("{name}{weight}")]),
            }
        }
        words
    }
}
