//! One server, which lives as long as its value.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use platform::socket::Transport;
use platform::{Error, NameCall, Result};

use super::cluster::{Cluster, ROLE, Task};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The user may change these. Without durability and background work, the disk is not what is
/// measured. Shared memory in files goes with the directory.
const DEFAULT_SETTINGS: [&str; 6] = [
    "fsync=off",
    "synchronous_commit=off",
    "full_page_writes=off",
    "autovacuum=off",
    "checkpoint_timeout=1d",
    "dynamic_shared_memory_type=mmap",
];

/// These keep the cluster private, and let us find its backends in its log.
const OUR_SETTINGS: [&str; 5] = [
    "log_connections=on",
    "log_line_prefix=%p ",
    "log_destination=stderr",
    "logging_collector=off",
    "lc_messages=C",
];

/// The user may not.
pub const RESERVED_SETTINGS: [&str; 13] = [
    "config_file",
    "data_directory",
    "external_pid_file",
    "hba_file",
    "ident_file",
    "listen_addresses",
    "port",
    "unix_socket_directories",
    "log_connections",
    "log_line_prefix",
    "log_destination",
    "logging_collector",
    "lc_messages",
];

pub struct Server<'a> {
    pub(super) cluster: &'a Cluster<'a>,
    pub(super) task: Task,
    transport: Transport,
    port: u16,
}

impl<'a> Server<'a> {
    pub fn start(
        cluster: &'a Cluster<'a>,
        data: &Path,
        transport: Transport,
        clients: usize,
        settings: &[String],
    ) -> Result<Self> {
        let (address, port) = match transport {
            Transport::Unix => ("", 5432),
            Transport::Tcp => {
                let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
                    .and_then(|listener| listener.local_addr());
                (
                    "127.0.0.1",
                    free.map_err(|error| Error::Unavailable(format!("no loopback TCP: {error}")))?
                        .port(),
                )
            }
        };
        let connections = format!("max_connections={}", (clients + 10).max(100));
        let socket_directory = format!("unix_socket_directories=\"{}\"", cluster.home.display());
        let place =
            [format!("listen_addresses={address}"), format!("port={port}"), socket_directory];
        let mut postgres = cluster.command("postgres");
        postgres.arg("-D").arg(data);
        let changeable = DEFAULT_SETTINGS
            .into_iter()
            .chain([&*connections])
            .chain(settings.iter().map(String::as_str));
        for setting in changeable.chain(OUR_SETTINGS).chain(place.iter().map(String::as_str)) {
            postgres.args(["-c", setting]);
        }
        let mut server =
            Self { cluster, task: cluster.start("postgres", &mut postgres)?, transport, port };
        let is_ready = || {
            fs::read_to_string(data.join("postmaster.pid"))
                .is_ok_and(|file| file.trim_end().ends_with("ready"))
        };
        while !is_ready() {
            if server.task.has_ended() {
                return Err(server.task.failure("the server did not start"));
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(server)
    }

    /// A pgbench that knows how to reach this server.
    pub(super) fn pgbench(&self) -> Command {
        let mut pgbench = self.cluster.command("pgbench");
        match self.transport {
            Transport::Unix => pgbench.env("PGHOST", &self.cluster.home),
            Transport::Tcp => pgbench
                .env("PGHOST", "127.0.0.1")
                .env("PGSSLMODE", "disable")
                .env("PGGSSENCMODE", "disable"),
        };
        pgbench
            .env("PGPORT", self.port.to_string())
            .env("PGUSER", ROLE)
            .env("PGDATABASE", "postgres");
        pgbench.env("PGPASSWORD", &self.cluster.password);
        pgbench
    }

    pub fn create_tables(&self, scale: usize) -> Result<()> {
        let arguments = ["--initialize", "--quiet", "--scale", &scale.to_string()];
        self.cluster
            .start("pgbench", self.pgbench().args(arguments))?
            .finish("pgbench could not make its tables")
    }

    /// Reads the accounts and their index into the server's buffers, as far as they fit.
    pub fn warm_up(&self) -> Result<()> {
        let scan = "SET enable_seqscan = off;\nSET enable_bitmapscan = off;\nSELECT sum(abalance) FROM pgbench_accounts WHERE aid > 0;\n";
        let mut pgbench = self.pgbench();
        pgbench
            .args(["--no-vacuum", "--transactions=1", "--file"])
            .arg(self.cluster.write("warm-up.sql", scan)?);
        self.cluster.start("pgbench", &mut pgbench)?.finish("pgbench could not read its tables")
    }

    /// The processes that have served a connection, the latest last.
    pub(super) fn backends(&self) -> Result<Vec<Pid>> {
        let log = fs::read(&self.task.log).in_call("read")?;
        let backend = |line: &str| {
            line.split_once(" LOG:  connection authorized")?.0.parse().ok().map(Pid::from_raw)
        };
        Ok(String::from_utf8_lossy(&log).lines().filter_map(backend).collect())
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
