//! A pgbench that runs until it is told to stop, and logs each transaction.
//!
//! Its own totals would include the warm-up, and it takes a duration in whole seconds only.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use platform::{Error, NameCall, Result};

use super::cluster::Task;
use super::log::Log;
use super::params::Params;
use super::server::Server;

const FAILED: &str = "pgbench failed, in a connection or a transaction";
const TOTAL: &str = "number of transactions actually processed: ";

pub struct Client {
    task: Task,
    /// That of its first thread. Each other's has a dot and its number added.
    log: PathBuf,
    threads: usize,
}

impl Client {
    pub fn start(server: &Server<'_>, load: &Params, seed: u64) -> Result<Self> {
        let cluster = server.cluster;
        for (name, text) in load.scripts.files() {
            cluster.write(&name, text)?;
        }
        let prefix = cluster.home.join("transactions");
        let mut pgbench = server.client("pgbench");
        pgbench.current_dir(cluster.scratch).args(load.arguments());
        pgbench
            .args([
                "--time=86400",
                &format!("--random-seed={}", seed >> 1),
                "--log",
                "--log-prefix",
            ])
            .arg(&prefix);
        // No other signal would end it between two turns.
        platform::process::end_with_us(&mut pgbench, Signal::SIGKILL);
        let task = cluster.start("pgbench", &mut pgbench)?;
        Ok(Self {
            log: prefix.with_added_extension(task.pid().to_string()),
            task,
            threads: load.threads,
        })
    }

    pub fn pid(&self) -> Pid {
        self.task.pid()
    }

    pub fn check(&mut self) -> Result<()> {
        if self.task.has_ended() { Err(self.task.failure(FAILED)) } else { Ok(()) }
    }

    /// Whether it has looked at the tables, and has turned to its clients.
    pub fn has_begun(&self) -> bool {
        self.log.exists()
    }

    /// pgbench takes this signal for the end of its time, and lets each transaction finish.
    pub fn stop(mut self, log: &mut Log) -> Result<()> {
        self.check()?;
        kill(self.pid(), Signal::SIGALRM).in_call("kill")?;
        self.task.finish(FAILED)?;
        let mut is_whole = true;
        for thread in 0..self.threads {
            let path = if thread == 0 {
                self.log.clone()
            } else {
                self.log.with_added_extension(thread.to_string())
            };
            is_whole &=
                log.read(BufReader::new(File::open(&path).in_call("opening pgbench's log")?));
            fs::remove_file(path).in_call("unlink")?;
        }
        // pgbench does not notice a write that fails.
        let output = self.task.output();
        let total = output.lines().find_map(|line| line.strip_prefix(TOTAL)?.parse().ok());
        if !is_whole || total != Some(log.successes) {
            return Err(Error::Failed(
                "pgbench's log was cut short, as by a full disk; try: more room under TMPDIR"
                    .into(),
            ));
        }
        Ok(())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.task.child.kill();
        let _ = self.task.child.wait();
    }
}
