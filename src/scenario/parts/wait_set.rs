//! The step from a case to the type of its wait set.

/// Calls `$run::<W>($trial)` with the case's [`platform::WaitSet`] as `W`.
macro_rules! with_wait_set {
    ($run:ident, $trial:expr) => {
        match ($trial.primitive()?, $trial.layout()?.channel) {
            (Primitive::Kqueue, platform::Channel::User) => $run::<platform::waitset::KqueueUser>($trial),
            (primitive, _) => {
                use $crate::model::primitive::dispatch;
                dispatch!(primitive, W => $run::<W>($trial))
            }
        }
    };
}
pub(in crate::scenario) use with_wait_set;
