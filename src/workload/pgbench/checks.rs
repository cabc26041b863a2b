//! Whether the server has done the work that pgbench has counted. They come after the timed part.

use std::time::Duration;

use platform::{Error, Result};

use super::params::Params;
use super::server::Server;
use super::session::Session;
use crate::model::fault::{Check, Fault, FaultKind};
use crate::model::outcome::Measurement;

const TIME_TO_NOTIFY: Duration = Duration::from_secs(3);

fn record(measured: &mut Measurement, check: Check, breach: Option<String>) {
    measured.checked.push(check);
    measured.faults.extend(breach.map(|reason| Fault::new(FaultKind::Check, reason)));
}

/// The sums of TPC-B's tables. The user's setup may have left them at any value.
#[derive(Clone, Copy)]
pub struct Balances {
    accounts: i64,
    tellers: i64,
    branches: i64,
    history: i64,
    history_rows: i64,
}

impl Balances {
    pub fn read(session: &mut Session) -> Result<Self> {
        let mut sum = |what: &str| -> Result<i64> {
            let rows = session.try_and_roll_back(&format!("SELECT {what}"))??.concat();
            Ok(rows.concat().concat().parse().unwrap_or_default())
        };
        Ok(Self {
            accounts: sum("sum(abalance) FROM pgbench_accounts")?,
            tellers: sum("sum(tbalance) FROM pgbench_tellers")?,
            branches: sum("sum(bbalance) FROM pgbench_branches")?,
            history: sum("sum(delta) FROM pgbench_history")?,
            history_rows: sum("count(*) FROM pgbench_history")?,
        })
    }

    /// Each transaction that writes adds one amount to an account and to the history. Unless it is
    /// a `simple-update`, it adds that to a teller and a branch too.
    pub fn check(
        self,
        after: Self,
        load: &Params,
        transactions: usize,
        measured: &mut Measurement,
    ) {
        let growth = |of: fn(Self) -> i64| of(after) - of(self);
        let history = growth(|sums| sums.history);
        let tellers = growth(|sums| sums.tellers);
        let least_rows = if load.scripts.all_transfer() { transactions as i64 } else { 0 };
        let breach = if growth(|sums| sums.history_rows) < least_rows {
            Some("pgbench_history lacks transactions that were committed")
        } else if growth(|sums| sums.accounts) != history {
            Some("the balances of pgbench_accounts do not add up to pgbench_history")
        } else if tellers != growth(|sums| sums.branches)
            || (tellers != history && !load.scripts.include("simple-update"))
        {
            Some(
                "the balances of pgbench_tellers and pgbench_branches do not add up to pgbench_history",
            )
        } else {
            None
        };
        record(measured, Check::Balances, breach.map(String::from));
    }
}

/// A new listener must hear a notification, and so must each that was there all along.
pub fn notifications(
    server: &Server<'_>,
    listeners: &mut [Session],
    measured: &mut Measurement,
) -> Result<()> {
    let mut newcomer = server.monitor()?;
    newcomer.query("LISTEN waitbench")?;
    let mut sql = String::from("NOTIFY waitbench");
    for number in 0..listeners.len() {
        sql += &format!("; NOTIFY idle_{number}");
    }
    let mut breach = None;
    if let Err(refusal) = server.monitor()?.try_query(&sql)? {
        breach = Some(format!("NOTIFY failed (SQLSTATE {})", refusal.code));
    }
    for listener in listeners.iter_mut().chain([&mut newcomer]) {
        if breach.is_none() && !listener.is_notified_within(TIME_TO_NOTIFY)? {
            breach =
                Some(format!("a notification did not reach its listener in {TIME_TO_NOTIFY:?}"));
        }
    }
    record(measured, Check::Notifications, breach);
    Ok(())
}

/// The values and the server's messages may be private, so the fault has only the statement's number.
pub fn users_sql(session: &mut Session, sql: &str, measured: &mut Measurement) -> Result<()> {
    let breach = match session.try_and_roll_back(sql)? {
        Err(refusal) => {
            let number = refusal.statements_done + 1;
            Some(format!("statement {number} of --pg-check failed (SQLSTATE {})", refusal.code))
        }
        Ok(results) => {
            let wrong = results.iter().position(|rows| *rows != [["t"]]);
            wrong.map(|index| {
                format!("statement {} of --pg-check did not give a single true", index + 1)
            })
        }
    };
    record(measured, Check::Sql, breach);
    Ok(())
}

/// Refuses SQL that could never pass, whatever the trial does.
pub fn try_users_sql(session: &mut Session, sql: &str) -> Result<()> {
    let mistake = match session.try_and_roll_back(sql)? {
        // That class has the errors of syntax, and the names that are unknown.
        Err(refusal) if refusal.code.starts_with("42") => refusal.message,
        Ok(results) if results.is_empty() => "it has no statement".into(),
        _ => return Ok(()),
    };
    Err(Error::Misused(format!(
        "--pg-check: {mistake}; try: plain SQL, each of whose statements gives a single true"
    )))
}
