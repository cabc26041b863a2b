//! The step from a case to the type of its wait set.

/// Calls `$run::<W>($trial)` with the case's [`platform::WaitSet`] as `W`. A scenario that is
/// `traceable` gets one that notes its wakeups, in a trial that traces them.
macro_rules! with_wait_set {
    (traceable $run:ident, $trial:expr) => {
        if $trial.instrument == Some(platform::counters::Instrument::Scheduler) {
            with_wait_set!(@choose $trial, W => $run::<$crate::scenario::parts::traced::Traced<W>>($trial))
        } else {
            with_wait_set!($run, $trial)
        }
    };
    ($run:ident, $trial:expr) => {
        with_wait_set!(@choose $trial, W => $run::<W>($trial))
    };
    (@choose $trial:expr, $W:ident => $body:expr) => {
        match ($trial.primitive()?, $trial.layout()?.channel) {
            (Primitive::Kqueue, platform::Channel::User) => {
                type $W = platform::waitset::KqueueUser;
                $body
            }
            _ if $trial.is_pooled()? => {
                type $W = platform::waitset::Pooled;
                $body
            }
            (primitive, _) => {
                use $crate::model::primitive::dispatch;
                dispatch!(primitive, $W => $body)
            }
        }
    };
}
pub(crate) use with_wait_set;
