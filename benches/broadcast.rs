//! The time of one op of `broadcast`.

mod harness;

fn main() {
    harness::run(&["broadcast"], "ns_per_op");
}
