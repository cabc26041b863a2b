//! The settings that the clients really have. One that was asked for and has no effect ends the run.

use std::time::Duration;

use itertools::Itertools;
use platform::{Error, Result};

use super::params::Params;
use super::server::Server;
use super::session::Session;

const TIME_TO_COMMIT: Duration = Duration::from_secs(5);
/// The keys that `ALTER DATABASE` and `ALTER ROLE` have set for our clients.
const ALTERED: &str = "SELECT lower(split_part(unnest(setconfig), '=', 1)) FROM pg_db_role_setting \
                       WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database())) \
                       AND setrole IN (0, current_user::regrole::oid)";
const ALTERED_SYSTEM: &str =
    "SELECT lower(name) FROM pg_file_settings WHERE sourcefile LIKE '%auto.conf'";

pub fn key_of(setting: &str) -> &str {
    setting.split('=').next().unwrap_or(setting)
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Each as `key=value`.
pub struct Settings {
    /// Those of the user's flags and setup.
    pub chosen: Vec<String>,
    /// The others in which the server is not as `initdb` leaves it.
    pub forced: Vec<String>,
}

impl Settings {
    pub fn read(server: &Server<'_>, session: &mut Session) -> Result<Self> {
        let mut chosen =
            server.cluster.choice.settings.iter().map(|one| key_of(one).to_owned()).collect_vec();
        for query in [ALTERED, ALTERED_SYSTEM] {
            chosen.extend(session.query(query)?.concat());
        }
        let mut forced = server.forced.iter().map(|one| key_of(one).to_owned()).collect_vec();
        forced.push("server_encoding".into());
        forced.retain(|key| !chosen.contains(key));
        let mut with_values = |keys: Vec<String>| -> Result<Vec<String>> {
            let mut settings = Vec::new();
            for key in keys.iter().unique() {
                let value = session.value(&format!("SELECT current_setting({})", quoted(key)))?;
                settings.push(format!("{key}={value}"));
            }
            Ok(settings)
        };
        Ok(Self { chosen: with_values(chosen)?, forced: with_values(forced)? })
    }
}

pub fn verify(server: &Server<'_>, session: &mut Session, load: &Params) -> Result<()> {
    let choice = &server.cluster.choice;
    let altered = session.query(ALTERED)?.concat();
    for setting in &choice.settings {
        let key = key_of(setting);
        let problem = if altered.iter().any(|other| other == key) {
            "an ALTER DATABASE or ALTER ROLE overrides it; try: taking that out"
        } else if setting.eq_ignore_ascii_case("huge_pages=try")
            && !has_huge_pages(server, session)?
        {
            "the server got no huge pages; try: raising vm.nr_hugepages"
        } else if is_read_by_nobody(server, session, load, key)? {
            "no library that is loaded has it, and no script names it; try: --pg-setting shared_preload_libraries=NAME"
        } else {
            continue;
        };
        return Err(Error::Misused(format!("the setting {key} has no effect, since {problem}")));
    }
    Ok(())
}

/// Only newer releases tell it themselves.
pub fn has_huge_pages(server: &Server<'_>, session: &mut Session) -> Result<bool> {
    let status = session.value("SELECT current_setting('huge_pages_status', true)")?;
    Ok(status == "on" || platform::memory::has_huge_pages(server.task.pid()))
}

/// The server takes any key with a dot. One that stays the same on all sides, and is no library's, can do no harm.
fn is_read_by_nobody(
    server: &Server<'_>,
    session: &mut Session,
    load: &Params,
    key: &str,
) -> Result<bool> {
    let Some((library, _)) = key.split_once('.') else { return Ok(false) };
    let choice = &server.cluster.choice;
    let mut texts = load
        .scripts
        .files()
        .map(|(_, text)| text)
        .chain(choice.setup.as_deref())
        .chain(choice.check.as_deref());
    let is_named = |text: &str| {
        let text = text.to_lowercase();
        text.contains(key)
            || text.contains(&format!("load '{library}'"))
            || (library == "plpgsql" && text.contains(library))
    };
    let known =
        session.query(&format!("SELECT 1 FROM pg_settings WHERE lower(name) = {}", quoted(key)))?;
    if !known.is_empty() || texts.any(is_named) {
        return Ok(false);
    }
    let modules = session
        .query("SELECT pg_ls_dir(setting) FROM pg_config WHERE name = 'PKGLIBDIR'")?
        .concat();
    let is_installed = modules.iter().any(|file| file.split('.').next() == Some(library));
    Ok(is_installed || choice.varied.iter().any(|varied| varied == key))
}

/// A commit would wait for ever for a standby that is not there.
pub fn verify_commits(session: &mut Session) -> Result<()> {
    if session.value("SHOW synchronous_standby_names")?.is_empty()
        || session.answers_within("SELECT pg_logical_emit_message(true, '', '')", TIME_TO_COMMIT)?
    {
        return Ok(());
    }
    Err(Error::Misused(
        "commits wait for a standby that is not there; try: --set standbys=N, and * or standby1, standby2 and so on \
         in synchronous_standby_names"
            .into(),
    ))
}
