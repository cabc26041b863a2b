//! What a scenario is built from: its parameters, its workers, and their accounts.

mod accounts;
mod barrier;
mod causes;
mod context;
mod descendants;
mod latencies;
mod load;
mod observer;
mod pace;
mod position;
mod scenario;
mod totals;
mod tracing;
mod turns;
mod wakeups;
mod window;
mod worker;
mod workload;

pub use context::{MIN_SHARE, Orders, Trial, reply, unknown_case};
pub use descendants::Descendants;
pub use latencies::{Latencies, Log};
pub use observer::{Member, Observer, take_counts_from};
pub use pace::{Pace, Phase, Work, count_expiry};
pub use position::{Position, Role};
pub use scenario::{Scenario, Subject};
pub use totals::Totals;
pub use tracing::{note_wakeup, trace};
pub use turns::{Team, Turns};
pub use wakeups::Wakeup;
pub use window::Window;
pub use worker::Worker;
pub use workload::{Lengths, Tempo, Workload};
