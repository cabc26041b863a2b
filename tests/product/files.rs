//! Result files as they come back from a mailing list.

use crate::sandbox::{Sandbox, assert_says};

fn with_real_file() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("cp $FIXTURES/format-1.jsonl real");
    sandbox
}

#[test]
fn harmless_changes_give_the_same_report() {
    let sandbox = with_real_file();
    let (text, expected) = (sandbox.read("real"), sandbox.ok("waitbench report real"));
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for changed in [
        text.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        format!("\n{}", text.replace('\n', "\n \n")).into_bytes(),
        text.trim_end().into(),
        utf16,
    ] {
        sandbox.write("changed", changed);
        assert_eq!(sandbox.ok("waitbench report changed"), expected);
        assert_eq!(sandbox.ok("gzip < changed | waitbench report -"), expected);
    }
}

#[test]
fn concatenated_files_read_as_separate_ones() {
    let sandbox = with_real_file();
    sandbox.ok("cp $FIXTURES/synthetic-macos.jsonl mac");
    let expected = sandbox.ok("waitbench report real mac");
    assert_eq!(sandbox.ok("cat real mac | waitbench report -"), expected);
    assert_eq!(sandbox.ok("gzip -c real mac | waitbench report -"), expected);
}

#[test]
fn a_run_given_twice_is_no_further_evidence() {
    let sandbox = with_real_file();
    assert_eq!(sandbox.json("report real real").0["rows"], sandbox.json("report real").0["rows"]);
}

#[test]
fn a_cut_off_end_is_a_warning() {
    let sandbox = with_real_file();
    let text = sandbox.read("real");
    sandbox.write("cut", &text[..text.len() - 100]);
    assert_says(&sandbox.json("report cut").caveats(), "cut off");
    assert_says(&sandbox.ok("gzip < real | head -c 6000 | waitbench report -"), "cut off");
}

#[test]
fn other_damage_names_the_file_and_the_line() {
    let sandbox = with_real_file();
    for (damage, message) in [
        ("sed '30s/^/> /' real", "bad:30: the line is damaged"),
        ("sed '30s/.$//' real", "bad:30: the line is incomplete"),
        ("sed '20p' real", "bad:21: round"),
        ("sed '1s/\"version\":1/\"version\":2/' real", "a newer waitbench"),
        ("echo '{\"rows\": []}'", "bad:1: this is not a waitbench result file"),
        ("cat $SOURCE/Makefile", "not a waitbench result file"),
        ("true", "bad is empty"),
        ("head -c 5000000 /dev/zero | gzip", "longer than the limit"),
        ("head -c 6000000 /dev/zero | tr '\\0' '\\n' | gzip", "lines is not read"),
    ] {
        sandbox.sh(&format!("{damage} > bad; waitbench report bad")).exits(2).complains(message);
    }
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("huge")).unwrap().set_len(2 << 30).unwrap();
    sandbox.sh("waitbench report huge").exits(2).complains("more than 1024 MiB");
}

#[test]
fn fields_and_metrics_of_a_later_release_are_passed_over() {
    let sandbox = with_real_file();
    sandbox.write(
        "later",
        sandbox.read("real").replace("\"metrics\":{", "\"mood\":1,\"metrics\":{\"joules\":2,"),
    );
    assert_eq!(sandbox.ok("waitbench report later"), sandbox.ok("waitbench report real"));
}
