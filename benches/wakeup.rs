//! The median latency of `wakeup`.

mod harness;

fn main() {
    harness::run(&["wakeup"], "latency_p50_ns");
}
