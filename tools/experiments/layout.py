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
    "functions-64": ["-Cllvm-args=-align-all-functions=6"],
    "blocks-32": ["-Cllvm-args=-align-all-nofallthru-blocks=5"],
}
SELECTION = ["uncontended", "pingpong", "--set=workers=threads", "--set=placement=same-cpu", "--time=2m"]


def build(directory: Path, name: str, cargo: list[str], flags: list[str]) -> Path:
    print(f"building {name}", file=sys.stderr)
    target = directory / "build"
    output(*cargo, "rustc", "--release", "--locked", "--bin=waitbench", "--target-dir", target, "--", *flags)
    (directory / name).mkdir(exist_ok=True)
    return Path(shutil.copy(target / "release/waitbench", directory / name))


def link_order(plain: Path) -> dict[str, list[str]]:
    if sys.platform == "darwin":
        return {}
    option = "--shuffle-sections=.text*=1" if b"Linker: LLD" in plain.read_bytes() else "--sort-section=name"
    return {"link-order": [f"-Clink-arg=-Wl,{option}"]}


def addresses(program: Path) -> list[str]:
    symbols = (line.split() for line in output("nm", "-n", program).splitlines())
    return [words[0] for words in symbols if words[1] in ("t", "T")]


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
    plain = build(directory, "plain", ["cargo"], [])
    programs = {"plain": plain}
    for name, words in (FLAGS | link_order(plain)).items():
        program = build(directory, name, ["cargo"], words)
        if addresses(program) == addresses(plain):
            print(f"{name} moved no function, so it is left out.")
        else:
            programs[name] = program
    if toolchain := other_toolchain():
        programs["toolchain"] = build(directory, "toolchain", ["rustup", "run", toolchain, "cargo"], [])
    else:
        print("No second toolchain is installed, so none is compared.")
    variants = [f"--variant={name}={shlex.quote(str(path))}" for name, path in programs.items()]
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
