//! The parameters of a case.

use std::time::Duration;

use platform::socket::Transport;
use platform::{Error, Result};
use strum::{Display, EnumString, VariantNames};

use super::script::{SCRIPT, Scripts};
use crate::model::param::{CLIENTS, MAX_WORKERS, Param, Spec, THREADS, TRANSPORT, UNPINNED};
use crate::trial::{Lengths, Trial};

/// A new backend's first transactions fill its caches.
pub const SHORTEST: Lengths =
    Lengths { warm_up: Duration::from_millis(40), timed: Duration::from_millis(100) };

#[derive(Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Protocol {
    Prepared,
    Simple,
    Extended,
}

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Connect {
    Once,
    PerTransaction,
}

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Listen {
    Auto,
    Yes,
    No,
}

const SCALE: Param<usize> =
    Param::positive("scale", "pgbench's scale factor", 1000).allowing(Duration::from_secs(20));
const PROTOCOL: Param<Protocol> = Param::choice("protocol", "how statements are sent");
const RATE: Param<Option<usize>> =
    Param::number_or("max", "rate", "transactions per second, as with -R", [1, 10_000_000])
        .labelled("transactions due per second")
        .added("max");
const CONNECT: Param<Connect> =
    Param::choice("connect", "how often a client connects").added("once");
const IDLE: Param<usize> = Param::number("idle", "connections that do nothing", MAX_WORKERS)
    .labelled("idle connections")
    .allowing(Duration::from_millis(100))
    .added("0");
const LISTEN: Param<Listen> = Param::choice(
    "listen",
    "whether each idle connection listens on a channel of its own; auto is if a script notifies",
)
.added("auto");
const STANDBYS: Param<usize> = Param::number("standbys", "streaming standbys", 64)
    .allowing(Duration::from_secs(10))
    .added("0");

pub const ALL: &[Spec] = &[
    UNPINNED,
    TRANSPORT.spec,
    SCRIPT.spec,
    PROTOCOL.spec,
    SCALE.spec,
    CLIENTS.spec.fitted(|fit| format!("1,{}", fit.per_cpu(4))).allowing(Duration::from_millis(100)),
    THREADS.spec,
    RATE.spec,
    CONNECT.spec,
    IDLE.spec,
    LISTEN.spec,
    STANDBYS.spec,
];

/// What one case asks for.
pub struct Params {
    pub scripts: Scripts,
    pub transport: Transport,
    protocol: Protocol,
    pub scale: usize,
    pub clients: usize,
    pub threads: usize,
    pub rate: Option<usize>,
    pub connect: Connect,
    pub idle: usize,
    pub listens: bool,
    pub standbys: usize,
    pub warm_up: Duration,
}

impl Params {
    pub fn of(trial: &Trial<'_>) -> Result<Self> {
        let scripts = Scripts::of(trial)?;
        let protocol = trial.get(PROTOCOL)?;
        if scripts.mention(r"\startpipeline") && protocol == Protocol::Simple {
            return Err(Error::Unavailable(
                "a pipeline needs protocol=prepared or extended".into(),
            ));
        }
        let listen = trial.get(LISTEN)?;
        Ok(Self {
            listens: listen == Listen::Yes || (listen == Listen::Auto && scripts.mention("notify")),
            scripts,
            protocol,
            transport: trial.get(TRANSPORT)?,
            scale: trial.get(SCALE)?,
            clients: trial.get(CLIENTS)?,
            threads: trial.get(THREADS)?,
            rate: trial.get(RATE)?,
            connect: trial.get(CONNECT)?,
            idle: trial.get(IDLE)?,
            standbys: trial.get(STANDBYS)?,
            warm_up: trial.extras().warm_up.unwrap_or(SHORTEST.warm_up),
        })
    }

    /// Those of pgbench, for a directory that holds the scripts' files.
    pub fn arguments(&self) -> Vec<String> {
        let mut line = format!("-n -M {} -c {} -j {}", self.protocol, self.clients, self.threads);
        if let Some(rate) = self.rate {
            line += &format!(" -R {rate}");
        }
        if self.connect == Connect::PerTransaction {
            line += " -C";
        }
        if self.scripts.files().next().is_some() {
            line += &format!(" -s {}", self.scale);
        }
        line.split(' ').map(String::from).chain(self.scripts.arguments()).collect()
    }
}
