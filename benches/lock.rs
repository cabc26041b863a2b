//! The time of one op of `lock`.

mod harness;

fn main() {
    harness::run(&["lock"], "ns_per_op");
}
