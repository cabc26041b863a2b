//! A pgbench that runs until it is told to stop, and logs each transaction.
//!
//! Its own totals would include the first, cold transaction of each client, and it takes a
//! duration in whole seconds only.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use platform::{Error, NameCall, Result};
use strum::{Display, EnumString, VariantNames};

use super::cluster::Task;
use super::script::{Script, Source};
use super::server::{POLL_INTERVAL, Server};

const LOG_PREFIX: &str = "transactions";
const FAILED: &str = "pgbench failed, in a connection or a transaction";

#[derive(Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Protocol {
    Prepared,
    Simple,
    Extended,
}

pub struct Load {
    pub script: Script,
    pub clients: usize,
    pub threads: usize,
    pub scale: usize,
    pub protocol: Protocol,
    pub seed: u64,
}

pub struct Transaction {
    pub client: usize,
    pub latency: Duration,
    pub ended: SystemTime,
}

impl Transaction {
    /// A line is the client, a number, the latency, the script, and the time in seconds and
    /// microseconds. One that failed has a word in place of its latency.
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<u64> = line.split(' ').map_while(|field| field.parse().ok()).collect();
        let [client, _, latency, _, seconds, micros, ..] = fields[..] else { return None };
        let ended =
            SystemTime::UNIX_EPOCH + Duration::from_secs(seconds) + Duration::from_micros(micros);
        Some(Self { client: client as usize, latency: Duration::from_micros(latency), ended })
    }
}

pub struct Client {
    task: Task,
    home: PathBuf,
    pub backends: Vec<Pid>,
}

impl Client {
    /// Returns once every client is connected.
    pub fn start(server: &Server<'_>, load: &Load) -> Result<Self> {
        let mut pgbench = server.pgbench();
        pgbench.args(["--no-vacuum", "--time=86400", "--log", "--log-prefix", LOG_PREFIX]).args([
            format!("--client={}", load.clients),
            format!("--jobs={}", load.threads),
            format!("--protocol={}", load.protocol),
            format!("--random-seed={}", load.seed >> 1),
        ]);
        match &load.script.source {
            Source::BuiltIn(name) => pgbench.args(["--builtin", name]),
            Source::Text(text) => pgbench
                .args(["--scale", &load.scale.to_string(), "--file"])
                .arg(server.cluster.write("script.sql", text)?),
        };
        // Its first connection only looks at the tables.
        let before = server.backends()?.len() + 1;
        let task = server.cluster.start("pgbench", &mut pgbench)?;
        let mut client = Self { task, home: server.cluster.home.clone(), backends: Vec::new() };
        while client.backends.len() < load.clients {
            client.check()?;
            thread::sleep(POLL_INTERVAL);
            client.backends =
                server.backends()?.into_iter().skip(before).take(load.clients).collect();
        }
        Ok(client)
    }

    pub fn pid(&self) -> Pid {
        self.task.pid()
    }

    pub fn check(&mut self) -> Result<()> {
        if self.task.has_ended() { Err(self.task.failure(FAILED)) } else { Ok(()) }
    }

    /// pgbench takes this signal for the end of its time.
    pub fn stop(mut self) -> Result<Vec<Transaction>> {
        self.check()?;
        kill(self.pid(), Signal::SIGALRM).in_call("kill")?;
        self.task.finish(FAILED)?;
        let mut transactions = Vec::new();
        let own = format!("{LOG_PREFIX}.{}", self.pid());
        for entry in fs::read_dir(&self.home).in_call("opendir")?.flatten() {
            let name = entry.file_name();
            if name
                .to_str()
                .and_then(|name| name.strip_prefix(&own))
                .is_some_and(|thread| thread.is_empty() || thread.starts_with('.'))
            {
                let log = fs::read_to_string(entry.path()).in_call("read")?;
                fs::remove_file(entry.path()).in_call("unlink")?;
                let parsed: Option<Vec<_>> = log.lines().map(Transaction::parse).collect();
                transactions.extend(
                    parsed.ok_or_else(|| -> Error { self.task.failure("a transaction failed") })?,
                );
            }
        }
        Ok(transactions)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.task.child.kill();
        let _ = self.task.child.wait();
    }
}
