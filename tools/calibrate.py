"""How often `compare` is wrong on real trials, and how soon it is right, beside criterion."""

import json
import multiprocessing
import random
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from common import WAITBENCH, Run, compile_c, output, print_table

CASE = "pingpong/posix-sem/workers=threads/placement=same-cpu/pairs=1"
SELECTION = ["pingpong", "--primitive=posix-sem", "--set=workers=threads", "--set=placement=same-cpu"]
REPORTS = 60
REPORT_SECONDS = 2
TRIES = 10
# A slowdown in percent, and the seconds in which it must be found.
SLOWDOWNS = [(9, 2), (2, 10)]
PILOT_SPINS = 400


@dataclass(frozen=True)
class Answer:
    """One tool's answer to whether the second side is slower."""

    claims_change: bool
    claims_slower: bool
    low: float
    high: float


@dataclass(frozen=True)
class Bench:
    scratch: Path
    library: Path
    criterion_program: Path

    def run(self, spins: int, seconds: int) -> Run:
        def variant(name: str, spins: int) -> str:
            words = ["env", f"LD_PRELOAD={self.library}", f"SPINS={spins}", str(WAITBENCH)]
            return f"--variant={name}={shlex.join(words)}"

        return Run.make(*SELECTION, variant("base", 0), variant("new", spins), f"--time={seconds}s")

    def ours(self, spins: int, seconds: int) -> Answer:
        rows = self.run(spins, seconds).rows("compare", "--by", "variant")
        row = next(row for row in rows if row["metric"] == "ns_per_op")
        changed = any(row["verdict"] in ("better", "worse") for row in rows)
        return Answer(changed, row["verdict"] == "worse", row["ci_low_pct"], row["ci_high_pct"])

    def criterion(self, spins: int, seconds: int) -> Answer:
        """Each side measures for half of the time. Its start and its analysis are not charged."""

        def side(spins: int, flag: str) -> str:
            env = {"LD_PRELOAD": str(self.library), "SPINS": str(spins), "CRITERION_HOME": str(self.scratch)}
            flags = ["--bench", "--exact", CASE, flag, "base", f"--measurement-time={seconds / 2}"]
            return output(self.criterion_program, *flags, env=env, cwd=self.scratch)

        side(0, "--save-baseline")
        text = side(spins, "--baseline").replace("\N{MINUS SIGN}", "-")
        low, _, high = map(float, re.findall(r"([-+][\d.]+)%", text.split("change:")[1])[:3])
        return Answer("Performance has" in text, "has regressed" in text, low, high)

    def spins_for(self, percent: int) -> int:
        spins = PILOT_SPINS
        for seconds in (5, 15):
            spins = max(1, round(spins * percent / max(self.run(spins, seconds).change()["change_pct"], 0.5)))
        return spins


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


def in_turn(bench: Bench, spins: int, seconds: int, times: int) -> list[tuple[Answer, ...]]:
    """Our answers and criterion's, asked alternately so that they meet the same noise."""
    return list(zip(*((bench.ours(spins, seconds), bench.criterion(spins, seconds)) for _ in range(times))))


def count(tools: list[tuple[Answer, ...]], test: Callable[[Answer], bool]) -> list[str]:
    return [f"{sum(map(test, answers))} of {len(answers)}" for answers in tools]


def power(bench: Bench, percent: int, seconds: int) -> Iterator[list[str]]:
    spins = bench.spins_for(percent)
    truth = bench.run(spins, 40).change()
    tools = in_turn(bench, spins, seconds, TRIES)
    size = f"{truth['change_pct']:.1f}% ({truth['ci_low_pct']:.1f} to {truth['ci_high_pct']:.1f})"
    yield [f"{size} slower: found in {seconds} s", *count(tools, lambda answer: answer.claims_slower)]
    covers = count(tools, lambda answer: bool(answer.low <= truth["change_pct"] <= answer.high))
    yield ["... and the interval covers that size", *covers]


def criterion_program() -> Path:
    messages = output("cargo", "bench", "--no-run", "--bench=pingpong", "--message-format=json")
    built = (json.loads(line) for line in messages.splitlines())
    return Path(next(item["executable"] for item in built if item.get("target", {}).get("name") == "pingpong"))


def main() -> None:
    print("This takes about 20 minutes. Leave the machine alone.\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        library = compile_c("slow_post.c", Path(scratch, "slow.so"), "-shared", "-fPIC", "-ldl")
        bench, rows = Bench(Path(scratch), library, criterion_program()), []
        neighbours: dict[str, AbstractContextManager[None]] = {"quiet": nullcontext(), "beside a busy loop": busy_loop()}
        for name, neighbour in neighbours.items():
            with neighbour:
                tools = in_turn(bench, 0, REPORT_SECONDS, REPORTS)
            rows.append([f"No change, {name}: false verdicts", *count(tools, lambda answer: answer.claims_change)])
        for percent, seconds in SLOWDOWNS:
            rows.extend(power(bench, percent, seconds))
    print_table(["Test", "waitbench compare", "criterion --baseline"], rows)


if __name__ == "__main__":
    main()
