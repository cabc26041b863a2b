//! The time of one op of `idle`.

mod harness;

fn main() {
    harness::run(&["idle"], "ns_per_op");
}
