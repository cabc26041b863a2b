//! The time of one op of `nowait`.

mod harness;

fn main() {
    harness::run(&["nowait"], "ns_per_op");
}
