//! The time of one op of `cacheline`.

mod harness;

fn main() {
    harness::run(&["cacheline"], "ns_per_op");
}
