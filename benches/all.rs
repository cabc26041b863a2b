//! cargo runs this bench first. It measures nothing, and tells the others that they will all run,
//! so that only the last one sums them up.

fn main() {
    let handover = concat!(env!("CARGO_TARGET_TMPDIR"), "/handover.json");
    let caller = std::os::unix::process::parent_id();
    std::fs::write(handover, format!(r#"{{"caller":{caller},"benches":["all"]}}"#))
        .expect("cargo has made the directory");
}
