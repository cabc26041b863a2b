//! The time of one op of `pingpong`.

mod harness;

fn main() {
    harness::run(&["pingpong"], "ns_per_op");
}
