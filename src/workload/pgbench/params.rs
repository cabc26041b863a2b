//! The parameters of a case.

use std::time::Duration;

use super::client::Protocol;
use super::script::SCRIPT;
use crate::model::param::{CLIENTS, Param, Spec, THREADS, TRANSPORT, UNPINNED};

pub const SCALE: Param<usize> =
    Param::positive("scale", "pgbench's scale factor", 1000).allowing(Duration::from_secs(20));
pub const PROTOCOL: Param<Protocol> = Param::choice("protocol", "how statements are sent");

pub const ALL: &[Spec] = &[
    UNPINNED,
    TRANSPORT.spec,
    SCRIPT.spec,
    PROTOCOL.spec,
    SCALE.spec,
    CLIENTS.spec.fitted(|fit| format!("1,{}", fit.per_cpu(4))).allowing(Duration::from_millis(100)),
    THREADS.spec,
];
