//! The time of one op of `uncontended`.

mod harness;

fn main() {
    harness::run(&["uncontended"], "ns_per_op");
}
