//! The time of one op of `stream`.

mod harness;

fn main() {
    harness::run(&["stream"], "ns_per_op");
}
