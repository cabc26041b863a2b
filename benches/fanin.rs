//! The time of one op of `fanin`.

mod harness;

fn main() {
    harness::run(&["fanin"], "ns_per_op");
}
