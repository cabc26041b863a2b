"""How often a verdict is wrong on real trials, and how soon it is right.

usage: [OTHER=path/to/another/waitbench] [KEEP=directory] calibrate.py [PART]...

OTHER is measured too, row by row in turn. KEEP gets every result file, to try other rules on.
"""

import gzip
import json
import math
import multiprocessing
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from common import TOOLS, WAITBENCH, Json, Run, Word, compile_c, has_verdict, headline, need, output, print_table, share

CASE = "pingpong/posix-sem/workers=threads/placement=same-cpu/pairs=1"
SELECTION = ["pingpong", "--primitive=posix-sem", "--set=workers=threads", "--set=placement=same-cpu"]
REPORTS = 60
TRIES = 20
RUN_SECONDS = 3
COMMAND_SECONDS = 10

Rows = Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Lab:
    program: Path
    scratch: Path
    keep: Path | None

    def preload(self, source: str | Path, *settings: str) -> list[str]:
        library = self.scratch / f"{Path(source).stem}.so"
        if not library.exists():
            compile_c(source, library, "-shared", "-fPIC", "-ldl")
        return ["env", f"LD_PRELOAD={library}", *settings]

    def slowed(self, percent: int) -> list[str]:
        return self.preload("slow_post.c", f"PERCENT={percent}")

    def run(self, *arguments: Word, under: Iterable[str] = ()) -> Run:
        run = Run.make(*arguments, program=[*under, self.program])
        if self.keep:
            self.keep.mkdir(parents=True, exist_ok=True)
            (self.keep / f"{time.time_ns()}.jsonl.gz").write_bytes(gzip.compress(run.text.encode()))
        return run

    def variants(self, base: list[str], new: list[str], *flags: str, selection: list[str] = SELECTION) -> Run:
        sides = {"base": base, "new": new}
        words = (f"--variant={name}={shlex.join([*under, str(self.program)])}" for name, under in sides.items())
        return self.run(*selection, *words, *flags)

    def slower(self, percent: int, *flags: str) -> Run:
        return self.variants(self.slowed(0), self.slowed(percent), *flags)

    def verdicts(self, run: Run, axis: str = "variant") -> list[Json]:
        return run.rows("compare", f"--by={axis}", program=self.program)


def suite(lab: Lab) -> Rows:
    rows = []
    for turn in (1, 2, 3):
        run = lab.variants([], [], "--time=100s", selection=[])
        headlines = {scenario["name"]: scenario["headline"] for scenario in run.lines("scenario")}
        own = [row for row in lab.verdicts(run) if row["metric"] == headlines[row["case"].split("/")[0]]]
        width = statistics.median((row["ci_high_pct"] - row["ci_low_pct"]) / 2 for row in own if row["ci_low_pct"])
        yield f"The default suite against itself in 100 s, run {turn}: median headline interval", f"+-{width:.1f}%"
        rows += own
    yield "... rows that are `same`", share(row["verdict"] == "same" for row in rows)
    yield "... rows that are `better` or `worse`", share(has_verdict([row]) for row in rows)


def faults(lab: Lab) -> Rows:
    def compare(base: str, new: str, time: str) -> list[Json]:
        sides = [lab.preload("faults.c", f"FAULT={fault}") for fault in (base, new)]
        return lab.verdicts(lab.variants(sides[0], sides[1], f"--time={time}"))

    for fault, title in {"rare": "Rare sleeps", "freeze": "A freeze in each 700 ms", "late": "A slowdown after 250 ms"}.items():
        rows = [headline(compare("none", fault, "60s")) for _ in range(TRIES // 2)]
        size = statistics.median(row["change_pct"] for row in rows)
        yield f"{title}, in 60 s: found", share(row["verdict"] == "worse" for row in rows) + f", as {size:+.0f}%"
    alike = [compare(fault, fault, "10s") for fault in ("rare", "freeze") for _ in range(TRIES // 2)]
    yield "The same stalls on both sides, for 10 s: false reports", share(map(has_verdict, alike))
    quiet = [compare("none", "none", "10s") for _ in range(TRIES)]
    yield "No fault, for 10 s: false reports", share(map(has_verdict, quiet))
    yield "... `same`", share(headline(rows)["verdict"] == "same" for rows in quiet)


def gate(lab: Lab) -> Rows:
    source = TOOLS / "../../tests/product/ageing.c"
    base, ages, naps = lab.preload(source), lab.preload(source, "AGES=1"), lab.preload(source, "NAPS=1")

    def code(runs: Iterable[Run], *flags: str) -> int:
        words: list[Word] = [lab.program, "compare", "--gate", *flags, "-"]
        text = "".join(run.text for run in runs)
        return subprocess.run(list(map(str, words)), input=text, capture_output=True, text=True, check=False).returncode

    def together(new: list[str], *flags: str) -> int:
        return code([lab.variants(base, new, *flags)], "--by=variant")

    def apart() -> int:
        return code(lab.run(*SELECTION, f"--label={name}", under=side) for name, side in [("base", base), ("new", ages)] * 6)

    tests: dict[str, Callable[[], int]] = {
        "Quicker at first, and far slower after 250 ms: the gate gives 0, 1 and 125": lambda: together(ages),
        "... with `--until-settled`": lambda: together(ages, "--until-settled"),
        "... with `--explain`": lambda: together(ages, "--explain"),
        "... as six separate runs a side": apart,
        "Quicker but for rare long sleeps, with `--until-settled`: the same": lambda: together(naps, "--until-settled"),
    }
    for title, test in tests.items():
        codes = [test() for _ in range(TRIES // 2)]
        yield title, ", ".join(str(codes.count(one)) for one in (0, 1, 125))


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
        false = share(has_verdict(lab.verdicts(lab.slower(0, "--time=2s"))) for _ in range(REPORTS))
    yield "Variants for 2 s beside a busy loop, no change: false reports", false


def until_settled(lab: Lab) -> Rows:
    flags = ["--until-settled", "--time=10s"]
    runs = [lab.slower(2, *flags) for _ in range(TRIES)]
    seconds = statistics.median(run.lines("end")[0]["wall_ns"] / 1e9 for run in runs)
    yield "`--until-settled`, 2% slower: found", share(headline(lab.verdicts(run))["verdict"] == "worse" for run in runs)
    yield "... in a median of", f"{seconds:.1f} s"
    yield "... no change: false reports", share(has_verdict(lab.verdicts(lab.slower(0, *flags))) for _ in range(REPORTS))


def one_run_a_side(route: str, claims: Callable[[int], set[str]]) -> Rows:
    """`claims` makes a run that is slower by a percentage, and gives its verdicts against the last unchanged one."""
    false, found = [], []
    for surroundings in (nullcontext(), busy_loop()):
        with surroundings:
            claims(0)
            for number in range(REPORTS):
                if number % (2 * REPORTS // TRIES) == 0:
                    found.append("worse" in claims(100))
                false.append(bool({"worse", "better"} & claims(0)))
    yield f"One run a side by `{route}`, half beside a busy loop, no change: false reports", share(false)
    yield "... a doubled time: found", share(found)


def one_run(lab: Lab) -> Rows:
    plain: list[Run] = []

    def claims(percent: int) -> set[str]:
        run = lab.run(*SELECTION, f"--time={RUN_SECONDS}s", under=lab.slowed(percent))
        rows = Run(plain[-1].text + run.text).rows("compare", program=lab.program) if plain else []
        if percent == 0:
            plain.append(run)
        return {row["verdict"] for row in rows if percent == 0 or row["metric"] == "ns_per_op"}

    return one_run_a_side("compare", claims)


def bench(lab: Lab) -> Rows:
    if lab.program != WAITBENCH:
        return []
    messages = output("cargo", "bench", "--no-run", "--bench=pingpong", "--message-format=json")
    built = (json.loads(line) for line in messages.splitlines())
    program = next(item["executable"] for item in built if item.get("target", {}).get("name") == "pingpong")

    def claims(percent: int) -> set[str]:
        words = [*lab.slowed(percent), program, "--bench", "--exact", CASE, *(["--baseline=base"] if percent else [])]
        text = output(*words, env={"CRITERION_HOME": str(lab.scratch)}, cwd=lab.scratch)
        signs = {"WORSE": "worse", "BETTER": "better", "has regressed": "worse", "has improved": "better"}
        return {verdict for sign, verdict in signs.items() if sign in text}

    return one_run_a_side("cargo bench", claims)


def pgbench(lab: Lab) -> Rows:
    # Root's servers run as another user.
    lab.scratch.chmod(0o755)

    def slower(percent: int, *flags: str) -> Run:
        base, new = (lab.preload("slow_send.c", f"PERCENT={by}") for by in (0, percent))
        return lab.variants(base, new, *flags, selection=["pgbench", "-c1", "--set=placement=same-cpu"])

    def rate(rows: list[Json]) -> Json:
        return headline(rows, "ops_per_s")

    rates = [rate(lab.verdicts(slower(5, "--time=60s"))) for _ in range(TRIES // 2)]
    size = statistics.median(row["change_pct"] for row in rates)
    yield "`pgbench`, 5% slower: found in 60 s", share(row["verdict"] == "worse" for row in rates) + f", as {size:+.1f}%"
    alike = [lab.verdicts(slower(0, "--time=60s")) for _ in range(2 * TRIES)]
    width = statistics.median((rate(rows)["ci_high_pct"] - rate(rows)["ci_low_pct"]) / 2 for rows in alike)
    yield "... no change: false reports", share(map(has_verdict, alike))
    yield "... median interval", f"+-{width:.1f}%"


def command(lab: Lab) -> Rows:
    """hyperfine's answer is its own summary, which is taken to claim a change if its range leaves out 1."""
    program = compile_c("round_trips.c", lab.scratch / "round_trips")
    base, slower = (f"'{program}' {trips}" for trips in (10_000, 10_500))

    def ours(new: str, seconds: int) -> list[Json]:
        run = lab.run("command", f"--command=base={base}", f"--command=new={new}", f"--time={seconds}s")
        return lab.verdicts(run, "command")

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
    def compare(spins: int, *flags: str) -> Json:
        base, new = (lab.preload("planted.c", f"SPINS={by}") for by in (0, spins))
        text = lab.variants(base, new, *flags).show("compare", "--by=variant", "--format=json", program=lab.program)
        return dict(json.loads(text))

    spins = round(500 * 5 / headline(compare(500, "--time=5s")["rows"])["change_pct"])
    reports = [compare(spins, "--profile") for _ in range(TRIES // 2)]
    times = [headline(report["rows"]) for report in reports]
    planted = [next(row for row in report["profile"] if row["symbol"] == "planted") for report in reports]
    sizes = [(row["new"] - row["base"]) / (time["base"] * time["change_pct"] / 100) for row, time in zip(planted, times)]
    yield "`--profile`, a planted function: median timed change", f"{statistics.median(time['change_pct'] for time in times):+.1f}%"
    yield "... it comes first", share(report["profile"][0]["symbol"] == "planted" for report in reports)
    yield "... its size is within a quarter of the timed change", share(abs(size - 1) <= 0.25 for size in sizes)
    yield "... its size, as a share of that", f"{min(sizes):.2f} to {max(sizes):.2f}"


def switches(lab: Lab) -> Rows:
    """A switch draws the luck of its turn, and a command prints that, with a little of its own."""
    draw = "BEGIN {{ srand({}); sum = -6; for (i = 0; i < 12; i++) sum += rand(); print {} * exp({} * sum) }}"
    seed = "$(od -An -N3 -tu4 /dev/urandom)"
    (lab.scratch / "switch").write_text(f'awk "{draw.format(seed, "$2", 0.02)}" > $1')
    (lab.scratch / "cost").write_text(f'awk "{draw.format(seed, "$(cat $1)", 0.002)}"')

    def compare(cost: int, number: int) -> Json:
        state = lab.scratch / f"luck{number}"
        sides = (f"--switch={name}=sh {lab.scratch}/switch {state} {own}" for name, own in (("base", 100), ("new", cost)))
        flags = [f"--command=cost=sh {lab.scratch}/cost {state}", "--lower=cost=([0-9.]+)", "--trial-time=1ms"]
        run = lab.run("command", *flags, *sides, "--switch-timeout=10s")
        turns = len({trial["turn"] for trial in run.lines("trial")})
        rows = lab.verdicts(run)
        return {"turns": turns, "is_false": has_verdict(rows), "is_found": headline(rows, "cost")["verdict"] == "worse"}

    # They sleep for most of the time.
    with ThreadPoolExecutor(8) as pool:
        alike = list(pool.map(compare, [100] * 100, range(100)))
        slower = list(pool.map(compare, [105] * TRIES, range(TRIES)))
    pairs = statistics.median(one["turns"] for one in slower)
    yield "`--switch` with 2% of luck in each turn, no change: false reports", share(one["is_false"] for one in alike)
    yield "... 5% slower: found", share(one["is_found"] for one in slower) + f", in a median of {pairs:.0f} pairs of turns"


PARTS: dict[str, Callable[[Lab], Rows]] = {
    part.__name__: part
    for part in (suite, faults, gate, disturbed, until_settled, one_run, bench, pgbench, command, profile, switches)
}


def main() -> None:
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"error: no such part\n  try: {', '.join(PARTS)}")
    print("All parts take two or three hours. Leave the machine alone.\n", flush=True)
    programs = {"Result": WAITBENCH}
    if "OTHER" in os.environ:
        programs["OTHER"] = Path(os.environ["OTHER"]).resolve()
    keep = os.environ.get("KEEP")
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            labs = [Lab(program, Path(scratch), Path(keep, part, name) if keep else None) for name, program in programs.items()]
            rows = zip_longest(*(PARTS[part](lab) for lab in labs), fillvalue=("", "-"))
            print_table(["Test", *programs], ([row[0][0], *(result for _, result in row)] for row in rows))


if __name__ == "__main__":
    main()
