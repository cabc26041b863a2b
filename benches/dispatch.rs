//! The 99th percentile of `dispatch`'s requests.

mod harness;

fn main() {
    harness::run(&["dispatch"], "request_p99_ns");
}
