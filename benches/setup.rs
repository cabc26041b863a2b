//! The time of one op of `setup`.

mod harness;

fn main() {
    harness::run(&["setup"], "ns_per_op");
}
