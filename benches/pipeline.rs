//! The time of one op of `pipeline`.

mod harness;

fn main() {
    harness::run(&["pipeline"], "ns_per_op");
}
