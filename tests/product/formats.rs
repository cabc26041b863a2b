//! Every format, from fixed files.

use crate::sandbox::{Sandbox, assert_says};
use crate::synthetic::Synthetic;

const KERNELS: &str = "$FIXTURES/synthetic-two-kernels-256-cpus.jsonl.gz";
const MAC: &str = "$FIXTURES/synthetic-macos.jsonl";
const ALL: [&str; 8] = ["txt", "json", "md", "csv", "bench", "svg", "png", "html"];

fn assert_snapshots(name: &str, arguments: &str, extensions: &[&str]) {
    let sandbox = Sandbox::new();
    for extension in extensions {
        let file = format!("{name}.{extension}");
        sandbox.ok(&format!("waitbench {arguments} -o {file}"));
        let bytes = std::fs::read(sandbox.path(&file)).unwrap();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            match String::from_utf8(bytes) {
                Ok(text) => insta::assert_snapshot!(file, text),
                Err(image) => insta::assert_binary_snapshot!(&format!("{name}-image.png"), image.into_bytes()),
            }
        });
    }
}

#[test]
fn a_sweep_on_two_kernels_and_256_cpus() {
    assert_snapshots(
        "synthetic-kernels-compared",
        &format!("compare --by variant {KERNELS}"),
        &ALL,
    );
    assert_snapshots("synthetic-kernels", &format!("report {KERNELS}"), &["txt", "svg"]);
}

#[test]
fn a_macos_record() {
    assert_snapshots("synthetic-macos", &format!("report {MAC}"), &ALL);
}

#[test]
fn a_real_file_of_version_1() {
    assert_snapshots("format-1", "report $FIXTURES/format-1.jsonl", &["txt"]);
    assert_snapshots(
        "format-1-compared",
        "compare --by primitive $FIXTURES/format-1.jsonl",
        &["txt"],
    );
}

#[test]
fn real_reviews_of_postgres_and_of_a_kernel() {
    for name in ["pgbench-starving", "pgbench-failing", "pgbench-halved", "kernel-new-path"] {
        assert_snapshots(name, &format!("compare $FIXTURES/{name}.jsonl.gz"), &["txt"]);
    }
    assert_snapshots(
        "pgbench-starving-in-full",
        "compare $FIXTURES/pgbench-starving.jsonl.gz --full",
        &["txt"],
    );
}

#[test]
fn a_review_has_its_length_whatever_has_changed() {
    let sandbox = Sandbox::new();
    for factor in [0.5, 1.0, 2.0] {
        let variants = [("old", 1.0), ("new", factor), ("third", 1.5), ("fourth", 0.7)];
        for (cases, sides, lines) in [(1, 2, 25), (3, 2, 35), (1, 4, 45), (176, 2, 50)] {
            Synthetic { cases, variants: &variants[..sides], ..Synthetic::USUAL }
                .write(&sandbox.path("run"));
            let text = sandbox.ok("waitbench compare run");
            assert!(
                text.lines().count() <= lines && text.lines().all(|line| line.len() <= 72),
                "{text}"
            );
            for word in ["egime", "chief", "One op", "spoiled", "inconclusive"] {
                assert!(!text.contains(word), "{text}");
            }
        }
    }
}

#[test]
fn the_picture_of_a_sweep_fits_a_screen() {
    let picture = Sandbox::new().ok(&format!("waitbench compare {KERNELS} --format svg"));
    let document = roxmltree::Document::parse(&picture).unwrap();
    assert!(document.root_element().attribute("height").unwrap().parse::<u32>().unwrap() <= 700);
}

#[test]
fn metrics_are_taken_by_the_names_that_a_review_prints() {
    let comparison = Sandbox::new()
        .json("compare $FIXTURES/pgbench-starving.jsonl.gz --metric 'tps,p99.9,CPU time'");
    let metrics: Vec<_> =
        comparison.0["rows"].as_array().unwrap().iter().map(|row| &row["metric"]).collect();
    assert_eq!(metrics, ["ops_per_s", "latency_p999_ns", "cpu_ns_per_op"]);
}

/// The rules are those of Go's design document 14313.
#[test]
fn gobench_has_one_well_formed_line_per_trial() {
    let text = Sandbox::new().ok(&format!("waitbench report {KERNELS} --format gobench"));
    let results: Vec<Vec<&str>> = text
        .lines()
        .filter(|line| line.starts_with("Benchmark"))
        .map(|line| line.split(' ').collect())
        .collect();
    assert_eq!(results.len(), 264);
    for fields in results {
        assert!(fields[0].as_bytes()[9].is_ascii_uppercase() && fields[1].parse::<u64>().is_ok());
        assert!(fields.len() >= 4 && fields.len() % 2 == 0);
        assert!(fields[2..].chunks(2).all(|pair| pair[0].parse::<f64>().is_ok()));
    }
}

#[test]
fn text_in_a_file_stays_text() {
    let hostile = "=1+<script>x</script>\u{1b}[2J\u{9b}\n---\n|[a](b)\u{202e}";
    let sandbox = Sandbox::new();
    let variants = &[(hostile, 1.0), ("@new", 1.1)];
    Synthetic { label: Some(hostile), kernel: hostile, variants, ..Synthetic::USUAL }
        .write(&sandbox.path("run"));
    for command in ["report", "compare --by variant"] {
        let render = |format| {
            let text = sandbox.ok(&format!("waitbench {command} run --format {format}"));
            assert!(
                !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !text.contains("\n---"),
                "{text}"
            );
            text
        };
        assert!(render("text").is_ascii());
        assert!(serde_json::from_str::<serde_json::Value>(&render("json")).is_ok());
        assert!(!render("html").contains("<script"));
        assert!(!render("markdown").contains("<script") && !render("markdown").contains("[a]("));
        assert_says(&render("gobench"), "BenchmarkPingpong");
        let svg = render("svg");
        assert!(
            roxmltree::Document::parse(&svg)
                .unwrap()
                .descendants()
                .all(|node| !node.has_tag_name("script"))
        );
        for record in csv::Reader::from_reader(render("csv").as_bytes()).records() {
            assert!(record.unwrap().iter().all(|cell| !cell.starts_with(['=', '@', '+'])));
        }
    }
}
