//! Result files as they come back from a mailing list.

use crate::sandbox::{Ended, Sandbox, assert_says};
use crate::synthetic::Synthetic;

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
        format!(
            "From me Thu Jan 1 00:00:00 1970\nSubject: results\n\nHello {{all}},\n{text}\n-- \nMe\n"
        )
        .into_bytes(),
        [text.as_bytes(), &[0; 5 << 20]].concat(),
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
        ("tar cf - real", "tar -xf FILE"),
        ("tar czf - real", "tar -xf FILE"),
        (r"printf '\3757zXZ\0\0\4'", "xz -dc FILE"),
        (r"printf '\50\265\57\375\44\0'", "zstd -dc FILE"),
        ("printf BZh91AY", "bzip2 -dc FILE"),
        (r"printf 'PK\3\4\24\0'", "unzip FILE"),
        (
            "{ printf 'From me\\nContent-Transfer-Encoding: base64\\n\\n'; gzip < real | base64; }",
            "munpack FILE",
        ),
        ("sed 's/^/> /' real", "bad:2: the line is damaged"),
        ("echo '{\"rows\": []}'", "bad:1: this is not a waitbench result file"),
        ("cat $SOURCE/Makefile", "not a waitbench result file"),
        ("true", "bad is empty"),
        ("head -c 5000000 /dev/zero | tr '\\0' x | gzip", "longer than the limit"),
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

#[test]
fn padding_after_gzip_loses_nothing() {
    let sandbox = with_real_file();
    let expected = sandbox.ok("waitbench report real");
    for padding in ["echo", "printf '\\r\\n'", "head -c 20000 /dev/zero"] {
        assert_eq!(
            sandbox.ok(&format!("{{ gzip < real; {padding}; }} | waitbench report -")),
            expected
        );
    }
}

#[test]
fn zeros_after_a_crash_cost_only_the_line_that_they_cut() {
    let sandbox = with_real_file();
    let rows = |tail: &str| {
        sandbox.ok(&format!("{{ head -c 50000 real; {tail}; }} | waitbench report - --format csv"))
    };
    assert_eq!(rows("head -c 4096 /dev/zero"), rows("true"));
}

#[test]
fn a_directory_says_what_it_passed_over() {
    let sandbox = with_real_file();
    let ended = sandbox.sh("mkdir d d/sub; cp real d/a.jsonl; echo x | tee d/._a.jsonl d/b.jsonl.xz; waitbench report d").exits(0);
    assert!(!ended.complains("b.jsonl.xz, sub").stderr.contains("._"));
}

#[test]
fn too_many_runs_variants_or_cases_are_refused() {
    let sandbox = Sandbox::new();
    let names: Vec<String> = (0..2000).map(|number| format!("v{number}")).collect();
    let variants: Vec<_> = names.iter().map(|name| (name.as_str(), 1.0)).collect();
    Synthetic { cases: 10_000, rounds: 0, variants: &variants, ..Synthetic::USUAL }
        .write(&sandbox.path("wide"));
    sandbox
        .sh("waitbench report wide")
        .exits(2)
        .complains("10000 cases times 2000 runs and variants");
    Synthetic { rounds: 0, ..Synthetic::USUAL }.write(&sandbox.path("one"));
    sandbox
        .sh("yes \"$(head -1 one)\" | head -800000 | waitbench report -")
        .exits(2)
        .complains("more than 10000 runs");
}

#[test]
fn a_result_is_written_as_its_name_says_or_refused() {
    let sandbox = Sandbox::new();
    let run = "waitbench run uncontended --primitive poll --rounds 2 -o";
    sandbox.ok(&format!("{run} a.jsonl.gz && gzip -d a.jsonl.gz && {run} - > b.jsonl"));
    for file in ["a.jsonl", "b.jsonl"] {
        assert_eq!(sandbox.json(&format!("report {file}")).rows("", "ns_per_op")[0]["rounds"], 2);
    }
    for (name, remedy) in
        [("x.html", "waitbench report"), ("x.png", "waitbench report"), ("x.jsonl.xz", ".jsonl.gz")]
    {
        sandbox.sh(&format!("{run} {name}")).exits(2).complains(remedy);
    }
    assert_eq!(sandbox.ok("ls"), "a.jsonl\nb.jsonl\ntmp\n");
}

#[test]
fn a_result_that_is_deleted_ends_the_run_and_is_written_again() {
    let sandbox = Sandbox::new();
    let run = sandbox.start("uncontended --primitive poll --time 1m");
    sandbox.await_lines("trial", 3);
    sandbox.ok("rm run.jsonl");
    Ended::from(run.wait_with_output().unwrap()).exits(2).complains("was deleted");
    assert!(sandbox.lines("trial").len() >= 3);
}

#[test]
fn a_failed_write_leaves_no_picture_and_keeps_an_old_one() {
    let sandbox = with_real_file();
    sandbox.write("old.svg", "old");
    for name in ["old.svg", "new.png"] {
        sandbox
            .sh(&format!("trap '' XFSZ; ulimit -f 1; waitbench report real -o {name}"))
            .exits(2)
            .complains("cannot write");
    }
    assert_eq!([sandbox.ok("ls -A"), sandbox.read("old.svg")], ["old.svg\nreal\ntmp\n", "old"]);
}
