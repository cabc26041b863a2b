//! One server, which lives as long as its value.

use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use platform::socket::Transport;
use platform::{Error, NameCall, Result, process};

use super::cluster::{Cluster, ROLE, Task};
use super::params::Params;
use super::session::Session;
use crate::trial::{Member, Role};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// On a Unix socket, a port is only a part of the file's name.
const USUAL_PORT: u16 = 5432;
const IDLE: &str = "idle";

/// The user may change these. Without durability and background work, the disk is not what is measured.
const DEFAULT_SETTINGS: [&str; 6] = [
    "fsync=off",
    "synchronous_commit=off",
    "full_page_writes=off",
    "autovacuum=off",
    "checkpoint_timeout=1d",
    // Shared memory in files goes with the directory.
    "dynamic_shared_memory_type=mmap",
];
/// And these.
const HOUSEKEEPING: [&str; 2] = ["log_checkpoints=on", "log_autovacuum_min_duration=0"];
/// These let us follow its log.
const OUR_SETTINGS: [&str; 3] =
    ["log_destination=stderr", "logging_collector=off", "lc_messages=C"];
/// The user may not change those, nor what keeps the cluster private.
pub const RESERVED_SETTINGS: [&str; 11] = [
    "config_file",
    "data_directory",
    "external_pid_file",
    "hba_file",
    "ident_file",
    "listen_addresses",
    "port",
    "unix_socket_directories",
    "log_destination",
    "logging_collector",
    "lc_messages",
];

pub struct Server<'a> {
    pub(super) cluster: &'a Cluster<'a>,
    pub(super) task: Task,
    /// Our own settings that bear on what is measured.
    pub(super) forced: Vec<String>,
    transport: Transport,
    port: u16,
}

/// What a primary and its standbys need room for.
fn capacity(load: &Params) -> Vec<String> {
    // A client that connects anew may do so before its last backend has gone.
    let connections = 2 * load.clients + load.idle + 10;
    let mut settings =
        Vec::from_iter((connections > 100).then(|| format!("max_connections={connections}")));
    if load.standbys > 0 {
        settings.extend([
            format!("max_wal_senders={}", load.standbys + 10),
            "wal_keep_size=1GB".into(),
        ]);
    }
    settings
}

impl<'a> Server<'a> {
    /// One that is not measured. It waits for no standby, and gives a statement all the time it needs.
    pub fn alone(cluster: &'a Cluster<'a>, data: &Path) -> Result<Self> {
        Self::start(
            cluster,
            data,
            Transport::Unix,
            USUAL_PORT,
            Vec::new(),
            &["synchronous_standby_names=", "statement_timeout=0"],
        )
    }

    pub fn primary(cluster: &'a Cluster<'a>, data: &Path, load: &Params) -> Result<Self> {
        let mut port = USUAL_PORT;
        if load.transport == Transport::Tcp {
            let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
                .and_then(|listener| listener.local_addr());
            port = free
                .map_err(|error| Error::Unavailable(format!("no loopback TCP: {error}")))?
                .port();
        }
        Self::start(cluster, data, load.transport, port, capacity(load), &[])
    }

    /// This server's data must be a copy of the same template. Standbys are numbered from 1.
    pub fn standby(&self, template: &Path, number: u16, load: &Params) -> Result<Self> {
        let data = self.cluster.copy_of(template, &format!("standby-{number}"))?;
        fs::File::create_new(data.join("standby.signal")).in_call("open")?;
        let mut settings = capacity(load);
        let home = self.cluster.home.display();
        settings.push(format!(
            "primary_conninfo=host='{home}' port={} user={ROLE} application_name=standby{number}",
            self.port
        ));
        Self::start(self.cluster, &data, Transport::Unix, USUAL_PORT + number, settings, &[])
    }

    fn start(
        cluster: &'a Cluster<'a>,
        data: &Path,
        transport: Transport,
        port: u16,
        own: Vec<String>,
        overrides: &[&str],
    ) -> Result<Self> {
        let chosen = &cluster.choice.settings;
        let mut forced = Vec::from(DEFAULT_SETTINGS.map(String::from));
        // Otherwise no commit would wait for the standbys.
        if chosen.iter().any(|setting| setting.starts_with("synchronous_standby_names=")) {
            forced.retain(|setting| !setting.starts_with("synchronous_commit="));
        }
        forced.extend(own);
        let mut settings = [&forced[..], &HOUSEKEEPING.map(String::from), chosen].concat();
        settings.extend(overrides.iter().map(|&setting| setting.into()));
        settings.extend(OUR_SETTINGS.map(String::from));
        settings.push(format!(
            "listen_addresses={}",
            if transport == Transport::Tcp { "127.0.0.1" } else { "" }
        ));
        settings.push(format!("port={port}"));
        settings.push(format!("unix_socket_directories=\"{}\"", cluster.home.display()));
        let mut postgres = cluster.command("postgres");
        postgres.arg("-D").arg(data);
        for setting in &settings {
            postgres.args(["-c", setting]);
        }
        let name =
            format!("postgres-{}", if transport == Transport::Tcp { USUAL_PORT } else { port });
        let mut server =
            Self { cluster, task: cluster.start(&name, &mut postgres)?, forced, transport, port };
        let began = Instant::now();
        while !fs::read_to_string(data.join("postmaster.pid"))
            .is_ok_and(|file| file.trim_end().ends_with("ready"))
        {
            server.check()?;
            if began.elapsed() > cluster.patience {
                return Err(server.task.failure("the server did not get ready for connections"));
            }
            thread::sleep(POLL_INTERVAL);
        }
        // The loader only warns of it, and the side would not differ.
        if server.task.output().contains("cannot be preloaded") {
            return Err(Error::Misused(
                "the server cannot load what LD_PRELOAD names; try: an absolute path that its user may read".into(),
            ));
        }
        Ok(server)
    }

    pub fn check(&mut self) -> Result<()> {
        if self.task.has_ended() {
            Err(self.task.failure("the server did not start, or did not stay up"))
        } else {
            Ok(())
        }
    }

    /// A program that knows how to reach this server.
    pub(super) fn client(&self, name: &str) -> Command {
        let mut client = self.cluster.command(name);
        match self.transport {
            Transport::Unix => client.env("PGHOST", &self.cluster.home),
            Transport::Tcp => client
                .env("PGHOST", "127.0.0.1")
                .env("PGSSLMODE", "disable")
                .env("PGGSSENCMODE", "disable"),
        };
        client
            .env("PGPORT", self.port.to_string())
            .env("PGUSER", ROLE)
            .env("PGDATABASE", "postgres");
        client.env("PGPASSWORD", &self.cluster.password);
        client
    }

    fn connect(&self, application: &str) -> Result<Session> {
        Session::open(&self.cluster.home.join(format!(".s.PGSQL.{}", self.port)), application)
    }

    /// For our own questions. Its backend does not count.
    pub fn monitor(&self) -> Result<Session> {
        self.connect("monitor")
    }

    pub fn idle_connections(&self, load: &Params) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        for number in 0..load.idle {
            let mut session = self.connect(IDLE)?;
            if load.listens {
                session.query(&format!("LISTEN idle_{number}"))?;
            }
            sessions.push(session);
        }
        Ok(sessions)
    }

    /// Its processes of the moment. `prefix` comes before the kind of each.
    pub fn members(&self, monitor: &mut Session, prefix: &str) -> Result<Vec<Member>> {
        let rows = monitor.query(&format!(
            "SELECT pid, CASE WHEN pid = pg_backend_pid() THEN NULL WHEN application_name = '{IDLE}' THEN 'idle backend' \
             ELSE backend_type END FROM pg_stat_activity"
        ))?;
        let kinds: HashMap<&str, &str> =
            rows.iter().filter_map(|row| Some((&**row.first()?, &**row.get(1)?))).collect();
        let member = |process: Pid, kind: &str| Member {
            process,
            role: Role::Follower,
            kind: format!("{prefix}{kind}"),
            is_parent: process == self.task.pid(),
        };
        let mut members = Vec::new();
        for child in process::children_of(self.task.pid()) {
            match kinds.get(&*child.to_string()) {
                Some(&"") => {}
                Some(kind) => members.push(member(child, kind)),
                None => members.push(member(child, "other")),
            }
        }
        members.push(member(self.task.pid(), "postmaster"));
        Ok(members)
    }

    /// The checkpoints that it has begun so far, and the vacuums that it has made by itself.
    pub fn chores(&self) -> [usize; 2] {
        let log = self.task.output();
        ["LOG:  checkpoint starting", "vacuum of table"].map(|phrase| log.matches(phrase).count())
    }

    /// Leaves the data directory fit for another server.
    pub fn stop(mut self) -> Result<()> {
        kill(self.task.pid(), Signal::SIGINT).in_call("kill")?;
        self.task.finish("the server did not stop cleanly")
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        if !self.task.has_ended() {
            let _ = kill(self.task.pid(), Signal::SIGQUIT);
            let _ = self.task.child.wait();
        }
    }
}
