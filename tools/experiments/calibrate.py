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
TRIES = 20
REFERENCE_SECONDS = 3
# A slowdown in percent, and the seconds in which it must be found.
SLOWDOWNS = [(9, 2), (2, 10)]


@dataclass(frozen=True)
class Answer:
    """One tool's answer to whether the second side is slower."""

    claims_change: bool
    claims_slower: bool
    low: float
    change: float
    high: float


def judge(run: Run) -> Answer:
    rows = run.rows("compare", "--by", "variant")
    row = next(row for row in rows if row["metric"] == "ns_per_op")
    changed = any(row["verdict"] in ("better", "worse") for row in rows)
    return Answer(changed, row["verdict"] == "worse", row["ci_low_pct"], row["change_pct"], row["ci_high_pct"])


@dataclass(frozen=True)
class Bench:
    scratch: Path
    library: Path
    criterion_program: Path

    def run(self, percent: int, seconds: int) -> Run:
        def variant(name: str, percent: int) -> str:
            words = ["env", f"LD_PRELOAD={self.library}", f"PERCENT={percent}", str(WAITBENCH)]
            return f"--variant={name}={shlex.join(words)}"

        return Run.make(*SELECTION, variant("base", 0), variant("new", percent), f"--time={seconds}s")

    def criterion(self, percent: int, seconds: int) -> Answer:
        """Each side measures for half of the time. Its start and its analysis are not charged."""

        def side(percent: int, flag: str) -> str:
            env = {"LD_PRELOAD": str(self.library), "PERCENT": str(percent), "CRITERION_HOME": str(self.scratch)}
            flags = ["--bench", "--exact", CASE, flag, "base", f"--measurement-time={seconds / 2}"]
            return output(self.criterion_program, *flags, env=env, cwd=self.scratch)

        side(0, "--save-baseline")
        text = side(percent, "--baseline").replace("\N{MINUS SIGN}", "-")
        low, change, high = map(float, re.findall(r"([-+][\d.]+)%", text.split("change:")[1])[:3])
        return Answer("Performance has" in text, "has regressed" in text, low, change, high)

    def both(self, percent: int, seconds: int) -> tuple[Answer, Answer]:
        """One straight after the other, so that they meet the same noise."""
        return judge(self.run(percent, seconds)), self.criterion(percent, seconds)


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


def count(tools: list[tuple[Answer, ...]], test: Callable[[Answer], bool]) -> list[str]:
    return [f"{sum(map(test, answers))} of {len(answers)}" for answers in tools]


def power(bench: Bench, percent: int, seconds: int) -> Iterator[list[str]]:
    # Spinning changes the rest of the op a little, so the true size is taken from other runs in between.
    tries, references = [], []
    for _ in range(TRIES):
        tries.append(bench.both(percent, seconds))
        references.append(bench.run(percent, REFERENCE_SECONDS).text)
    tools, truth = list(zip(*tries)), judge(Run("".join(references)))
    size = f"{truth.change:.1f}% ({truth.low:.1f} to {truth.high:.1f})"
    yield [f"{size} slower: found in {seconds} s", *count(tools, lambda answer: answer.claims_slower)]
    yield ["... and the interval covers that size", *count(tools, lambda answer: answer.low <= truth.change <= answer.high)]


def criterion_program() -> Path:
    messages = output("cargo", "bench", "--no-run", "--bench=pingpong", "--message-format=json")
    built = (json.loads(line) for line in messages.splitlines())
    return Path(next(item["executable"] for item in built if item.get("target", {}).get("name") == "pingpong"))


def main() -> None:
    print("This takes about 25 minutes. Leave the machine alone.\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        library = compile_c("slow_post.c", Path(scratch, "slow.so"), "-shared", "-fPIC", "-ldl")
        bench, rows = Bench(Path(scratch), library, criterion_program()), []
        neighbours: dict[str, AbstractContextManager[None]] = {"quiet": nullcontext(), "beside a busy loop": busy_loop()}
        for name, neighbour in neighbours.items():
            with neighbour:
                tools = list(zip(*(bench.both(0, REPORT_SECONDS) for _ in range(REPORTS))))
            rows.append([f"No change, {name}: false verdicts", *count(tools, lambda answer: answer.claims_change)])
        for percent, seconds in SLOWDOWNS:
            rows.extend(power(bench, percent, seconds))
    print_table(["Test", "waitbench compare", "criterion --baseline"], rows)


if __name__ == "__main__":
    main()
