"""How often a verdict is wrong on real trials, and how soon it is right.

usage: [OTHER=path/to/another/waitbench] calibrate.py [PART]...
"""

import json
import math
import multiprocessing
import os
import random
import shlex
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from common import WAITBENCH, Json, Run, compile_c, has_verdict, headline, need, output, print_table, share

CASE = "pingpong/posix-sem/workers=threads/placement=same-cpu/pairs=1"
SELECTION = ["pingpong", "--primitive=posix-sem", "--set=workers=threads", "--set=placement=same-cpu"]
REPORTS = 60
TRIES = 20
RUN_SECONDS = 3
COMMAND_SECONDS = 10

Rows = Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Lab:
    scratch: Path
    library: Path

    def slowed(self, percent: int) -> list[str]:
        return ["env", f"LD_PRELOAD={self.library}", f"PERCENT={percent}"]

    def variants(self, percent: int, *flags: str, selection: list[str] = SELECTION) -> Run:
        sides = {"base": 0, "new": percent}
        words = (f"--variant={name}={shlex.join([*self.slowed(by), str(WAITBENCH)])}" for name, by in sides.items())
        return Run.make(*selection, *words, *flags)

    def alone(self, percent: int) -> Run:
        return Run.make(*SELECTION, f"--time={RUN_SECONDS}s", program=[*self.slowed(percent), WAITBENCH])


def verdicts(run: Run) -> list[Json]:
    return run.rows("compare", "--by=variant")


def against_itself(program: Path) -> list[Json]:
    """The headline rows of the default suite."""
    run = Run.make(f"--variant=a='{program}'", f"--variant=b='{program}'", "--time=100s", program=[program])
    headlines = {scenario["name"]: scenario["headline"] for scenario in run.lines("scenario")}
    rows = run.rows("compare", "--by=variant", program=program)
    return [row for row in rows if row["metric"] == headlines[row["case"].split("/")[0]]]


def width(rows: list[Json]) -> float:
    return float(statistics.median((row["ci_high_pct"] - row["ci_low_pct"]) / 2 for row in rows if row["ci_low_pct"]))


def suite(_: Lab) -> Rows:
    other = os.environ.get("OTHER")
    programs = [WAITBENCH, Path(other).resolve()] if other else [WAITBENCH]
    turns = [[against_itself(program) for program in programs] for _ in range(3)]
    rows = [row for turn in turns for row in turn[0]]
    yield "The default suite against itself, three times for 100 s: median headline interval", f"+-{width(rows):.1f}%"
    if other:
        yield "... over that of OTHER, in turn", ", ".join(f"{width(own) / width(others):.2f}" for own, others in turns)
    yield "... rows that are `same`", share(row["verdict"] == "same" for row in rows)
    yield "... rows that are `better` or `worse`", share(has_verdict([row]) for row in rows)


def faults(lab: Lab) -> Rows:
    library = compile_c("faults.c", lab.scratch / "faults.so", "-shared", "-fPIC", "-ldl")

    def compare(base: str, new: str, time: str) -> list[Json]:
        sides = {"base": base, "new": new}
        words = (f"--variant={name}=env LD_PRELOAD='{library}' FAULT={fault} '{WAITBENCH}'" for name, fault in sides.items())
        return verdicts(Run.make(*SELECTION, *words, f"--time={time}"))

    for fault, title in {"rare": "Rare sleeps", "freeze": "A freeze in each 700 ms", "late": "A slowdown after 250 ms"}.items():
        rows = [headline(compare("none", fault, "60s")) for _ in range(TRIES // 2)]
        size = statistics.median(row["change_pct"] for row in rows)
        yield f"{title}, in 60 s: found", share(row["verdict"] == "worse" for row in rows) + f", as {size:+.0f}%"
    alike = [compare(fault, fault, "20s") for fault in ("rare", "freeze") for _ in range(TRIES // 2)]
    yield "The same stalls on both sides, for 20 s: false reports", share(map(has_verdict, alike))
    quiet = [compare("none", "none", "20s") for _ in range(TRIES)]
    yield "No fault, for 20 s: false reports", share(map(has_verdict, quiet))
    yield "... `same`", share(headline(rows)["verdict"] == "same" for rows in quiet)


def come_and_go() -> None:
    dice = random.Random(1)
    while True:
        end = time.monotonic() + dice.uniform(0.1, 1.5)
        while time.monotonic() < end:
            pass
        time.sleep(dice.uniform(0.1, 1.5))


@contextmanager
def busy_loop() -> Iterator[None]:
    process = multiprocessing.Process(target=come_and_go, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.terminate()
        process.join()


def disturbed(lab: Lab) -> Rows:
    with busy_loop():
        false = share(has_verdict(verdicts(lab.variants(0, "--time=2s"))) for _ in range(REPORTS))
    yield "Variants for 2 s beside a busy loop, no change: false reports", false


def until_settled(lab: Lab) -> Rows:
    flags = ["--until-settled", "--time=10s"]
    runs = [lab.variants(2, *flags) for _ in range(TRIES)]
    seconds = statistics.median(run.lines("end")[0]["wall_ns"] / 1e9 for run in runs)
    yield "`--until-settled`, 2% slower: found", share(headline(verdicts(run))["verdict"] == "worse" for run in runs)
    yield "... in a median of", f"{seconds:.1f} s"
    yield "... no change: false reports", share(has_verdict(verdicts(lab.variants(0, *flags))) for _ in range(REPORTS))


def one_run(lab: Lab) -> Rows:
    def compare(base: Run, new: Run) -> list[Json]:
        return Run(base.text + new.text).rows("compare")

    plain, found = [lab.alone(0)], []
    for number in range(REPORTS):
        if number % (REPORTS // TRIES) == 0:
            found.append(headline(compare(plain[-1], lab.alone(20)))["verdict"] == "worse")
        plain.append(lab.alone(0))
    yield "One run a side by `compare`, no change: false reports", share(has_verdict(compare(*two)) for two in pairwise(plain))
    yield "... 20% slower: found", share(found)


def bench(lab: Lab) -> Rows:
    messages = output("cargo", "bench", "--no-run", "--bench=pingpong", "--message-format=json")
    built = (json.loads(line) for line in messages.splitlines())
    program = next(item["executable"] for item in built if item.get("target", {}).get("name") == "pingpong")

    def says(percent: int, *flags: str) -> str:
        words = [*lab.slowed(percent), program, "--bench", "--exact", CASE, f"--measurement-time={RUN_SECONDS}", *flags]
        return output(*words, env={"CRITERION_HOME": str(lab.scratch)}, cwd=lab.scratch)

    says(0)
    false, found = [], []
    for number in range(REPORTS):
        if number % (REPORTS // TRIES) == 0:
            found.append("1 worse" in says(20, "--baseline=base"))
        text = says(0)
        false.append(any(claim in text for claim in ("1 worse", "1 better", "Performance has")))
    yield "One run a side by `cargo bench`, no change: false reports", share(false)
    yield "... 20% slower: found", share(found)


def pgbench(lab: Lab) -> Rows:
    # Root's servers run as another user.
    lab.scratch.chmod(0o755)
    slowed = Lab(lab.scratch, compile_c("slow_send.c", lab.scratch / "slow_send.so", "-shared", "-fPIC", "-ldl"))
    selection = ["pgbench", "-c1", "--set=placement=same-cpu"]
    runs = [slowed.variants(5, "--until-settled", "--time=120s", selection=selection) for _ in range(TRIES // 2)]
    yield "`pgbench`, 5% slower: found in 120 s", share(headline(verdicts(run), "ops_per_s")["verdict"] == "worse" for run in runs)
    yield "... in a median of", f"{statistics.median(run.lines('end')[0]['wall_ns'] / 1e9 for run in runs):.0f} s"
    false = (has_verdict(verdicts(slowed.variants(0, "--time=10s", selection=selection))) for _ in range(TRIES))
    yield "... no change, for 10 s: false reports", share(false)


def command(lab: Lab) -> Rows:
    """hyperfine's answer is its own summary, which is taken to claim a change if its range leaves out 1."""
    program = compile_c("round_trips.c", lab.scratch / "round_trips")
    base, slower = (f"'{program}' {trips}" for trips in (10_000, 10_500))

    def ours(new: str, seconds: int) -> list[Json]:
        run = Run.make("command", f"--command=base={base}", f"--command=new={new}", f"--time={seconds}s")
        return run.rows("compare", "--by=command")

    def hyperfine(new: str, runs: int) -> int:
        """1 if the new side is slower, -1 if it is faster, and 0 if that is left open."""
        export = lab.scratch / "hyperfine.json"
        output(need("hyperfine", "hyperfine"), "-N", f"--runs={runs}", f"--export-json={export}", base, new)
        old, young = json.loads(export.read_text())["results"]
        ratio = young["mean"] / old["mean"]
        spread = ratio * math.hypot(*(side["stddev"] / side["mean"] for side in (old, young)))
        return int(ratio - spread > 1) - int(ratio + spread < 1)

    rows = [headline(ours(slower, COMMAND_SECONDS)) for _ in range(TRIES // 2)]
    runs = round(COMMAND_SECONDS * 1e9 / 2 / rows[0]["base"])
    size = statistics.median(row["change_pct"] for row in rows)
    yield f"A command, 5% slower: found in {COMMAND_SECONDS} s", share(row["verdict"] == "worse" for row in rows) + f", as {size:+.1f}%"
    yield "... by hyperfine, in as many runs", share(hyperfine(slower, runs) > 0 for _ in range(TRIES // 2))
    yield "... no change, for 2 s: false reports", share(has_verdict(ours(base, 2)) for _ in range(2 * TRIES))
    yield "... by hyperfine", share(hyperfine(base, 2 * runs // COMMAND_SECONDS) != 0 for _ in range(2 * TRIES))


def profile(lab: Lab) -> Rows:
    library = compile_c("planted.c", lab.scratch / "planted.so", "-shared", "-fPIC", "-ldl")

    def compare(spins: int, *flags: str) -> Json:
        sides = {"base": 0, "new": spins}
        words = (f"--variant={name}=env LD_PRELOAD='{library}' SPINS={by} '{WAITBENCH}'" for name, by in sides.items())
        return dict(json.loads(Run.make(*SELECTION, *words, *flags).show("compare", "--by=variant", "--format=json")))

    spins = round(500 * 5 / headline(compare(500, "--time=5s")["rows"])["change_pct"])
    reports = [compare(spins, "--profile") for _ in range(TRIES // 2)]
    times = [headline(report["rows"]) for report in reports]
    planted = [next(row for row in report["profile"] if row["symbol"] == "planted") for report in reports]
    sizes = [(row["new"] - row["base"]) / (time["base"] * time["change_pct"] / 100) for row, time in zip(planted, times)]
    yield "`--profile`, a planted function: median timed change", f"{statistics.median(time['change_pct'] for time in times):+.1f}%"
    yield "... it comes first", share(report["profile"][0]["symbol"] == "planted" for report in reports)
    yield "... its size is within a quarter of the timed change", share(abs(size - 1) <= 0.25 for size in sizes)
    yield "... its size, as a share of that", f"{min(sizes):.2f} to {max(sizes):.2f}"


PARTS: dict[str, Callable[[Lab], Rows]] = {
    part.__name__: part for part in (suite, faults, disturbed, until_settled, one_run, bench, pgbench, command, profile)
}


def main() -> None:
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"error: no such part\n  try: {', '.join(PARTS)}")
    print("All parts take about two hours. Leave the machine alone.\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(Path(scratch), compile_c("slow_post.c", Path(scratch, "slow.so"), "-shared", "-fPIC", "-ldl"))
        for name in sys.argv[1:] or PARTS:
            print_table(["Test", "Result"], PARTS[name](lab))


if __name__ == "__main__":
    main()
