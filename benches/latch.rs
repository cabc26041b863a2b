//! The time of one op of `latch`.

mod harness;

fn main() {
    harness::run(&["latch"], "ns_per_op");
}
