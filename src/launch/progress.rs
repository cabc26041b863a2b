//! A progress bar on a terminal. It is drawn between trials, and has no thread.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1000;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("[{bar:30}] {percent:>3}% {msg}")
            .expect("the template is valid");
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::stderr_with_hz(4));
        Self(bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear))
    }

    /// `done` is a share of the run.
    pub fn show(&self, (round, done): (u32, f64), spent: Duration) {
        let done = done.clamp(1e-6, 1.0);
        let left = Duration::from_secs((spent.as_secs_f64() * (1.0 / done - 1.0)).ceil() as u64);
        self.0.set_position((done * STEPS as f64) as u64);
        self.0.set_message(format!("round {round}, {} left", humantime::format_duration(left)));
    }
}
