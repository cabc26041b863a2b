"""Builds the same source in several ways, and reports how much that alone changes.

usage: layout.py DIRECTORY [arguments of `waitbench run`]
"""

import shlex
import shutil
import sys
from pathlib import Path

from common import Run, output, print_table

# The timed loops are generic, and so are compiled with the program and not its libraries.
FLAGS = {
    "plain": [],
    "functions-64": ["-Cllvm-args=-align-all-functions=6"],
    "blocks-32": ["-Cllvm-args=-align-all-nofallthru-blocks=5"],
    "link-order": ["-Clink-arg=-Wl,--sort-section=name"],
}
SELECTION = ["uncontended", "pingpong", "--set=workers=threads", "--set=placement=same-cpu", "--time=2m"]


def build(directory: Path, name: str, cargo: list[str], flags: list[str]) -> Path:
    print(f"building {name}", file=sys.stderr)
    target = directory / "build"
    output(*cargo, "rustc", "--release", "--locked", "--bin=waitbench", "--target-dir", target, "--", *flags)
    (directory / name).mkdir(exist_ok=True)
    return Path(shutil.copy(target / "release/waitbench", directory / name))


def other_toolchain() -> str | None:
    """Another installed one that is recent enough."""
    if not shutil.which("rustup"):
        return None
    own = output("rustc", "--version")
    least = next(line for line in Path("Cargo.toml").read_text().splitlines() if line.startswith("rust-version"))
    for name in (line.split()[0] for line in output("rustup", "toolchain", "list").splitlines()):
        version = output("rustup", "run", name, "rustc", "--version")
        if version != own and int(version.split(".")[1]) >= int(least.strip('"').split(".")[1]):
            return name
    return None


def main() -> None:
    directory = Path(sys.argv[1]).resolve()
    flags = {name: words for name, words in FLAGS.items() if name != "link-order" or sys.platform != "darwin"}
    programs = {name: build(directory, name, ["cargo"], words) for name, words in flags.items()}
    if toolchain := other_toolchain():
        programs["toolchain"] = build(directory, "toolchain", ["rustup", "run", toolchain, "cargo"], [])
    else:
        print("No second toolchain is installed, so none is compared.")
    variants = [f"--variant={name}={shlex.quote(str(path))}" for name, path in programs.items()]
    plain = programs["plain"]
    run = Run.make(*(sys.argv[2:] or SELECTION), *variants, program=[plain])
    print(run.show("compare", "--by=variant", "--metric=ns_per_op", program=plain))
    rows = run.rows("compare", "--by=variant", "--metric=ns_per_op", program=plain)
    table = []
    for name in list(programs)[1:]:
        own = [row for row in rows if row["new_name"] == name]
        changed = [row for row in own if row["verdict"] in ("better", "worse")]
        top = max(changed or own, key=lambda row: abs(row["change_pct"]))
        case = "/".join(top["case"].split("/")[:2])
        table.append([name, f"{len(changed)} of {len(own)}", f"{top['change_pct']:+.1f}% in {case}", top["verdict"]])
    print_table(["Build", "Cases changed", "Largest change", "Verdict"], table)


if __name__ == "__main__":
    main()
