//! The time of one op of `herd`.

mod harness;

fn main() {
    harness::run(&["herd"], "ns_per_op");
}
