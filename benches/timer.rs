//! How late a wait of `timer` returns, as a median.

mod harness;

fn main() {
    harness::run(&["timer"], "latency_p50_ns");
}
