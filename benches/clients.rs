//! The time of one op of `clients`.

mod harness;

fn main() {
    harness::run(&["clients"], "ns_per_op");
}
