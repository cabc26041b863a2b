//! The context switches of one round trip of `pingpong`.

mod harness;

fn main() {
    harness::run(&["pingpong", "--set", "workers=threads"], "switches_per_op");
}
