"""Holds waitbench against bare C, `perf bench sched pipe`, `svsematest` and plain pgbench. Linux only.

usage: peers.py [PART]...
"""

import json
import math
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from common import WAITBENCH, Run, Word, compile_c, need, output, print_table

PRIMITIVES = ["poll", "epoll", "select", "io-uring", "read", "sysv-sem", "posix-sem", "futex", "condvar"]
CPU, OTHER_CPU = max(os.sched_getaffinity(0)), min(os.sched_getaffinity(0))
ROUNDS = 200
TRIAL_MS = 10
RACE_SECONDS = 5
RACES = 9
OTHER_TRIAL_MS = [2, 10, 50]
PERF_RUNS = 5

# Makes one trial, and gives its nanoseconds per op.
Trial = Callable[[], float]
Figure = TypeVar("Figure")


@dataclass(frozen=True)
class Case:
    """One that peers.c has too. Without a placement, all its workers are threads on one CPU."""

    scenario: str
    primitive: str
    settings: str = ""
    metric: str = "ns_per_op"
    # Its name in peers.c, if that is not the scenario's.
    loop: str = ""

    def title(self) -> str:
        return f"{self.scenario}/{self.primitive}" + (f", {self.loop}" if self.loop else "")

    def id(self) -> str:
        if self.scenario == "map":
            return f"map/futex/workers=threads/placement=spread/exchange=spinning/from={CPU}/to={OTHER_CPU}"
        return output(WAITBENCH, "list", *self.words()).splitlines()[-1]

    def cpus(self) -> list[int]:
        return [CPU, OTHER_CPU] if "placement" in self.settings else [CPU]

    def words(self) -> list[Word]:
        settings = self.settings.split() + ([] if "placement" in self.settings else ["placement=same-cpu"])
        settings += [] if self.scenario in ("latch", "pgbench") else ["workers=threads"]
        return [self.scenario, f"--primitive={self.primitive}", *(f"--set={setting}" for setting in settings)]

    def in_c(self, program: Path, milliseconds: int) -> list[Word]:
        return [program, self.loop or self.scenario, self.primitive, milliseconds, *self.cpus()]


CASES = [
    Case("setup", "epoll", "idle=0"),
    *(Case(scenario, primitive) for scenario in ("uncontended", "pingpong") for primitive in PRIMITIVES),
    Case("wakeup", "futex", "placement=cross-core", "latency_p50_ns"),
    Case("cacheline", "posix-sem", "placement=cross-core path=blocking stride=128"),
    Case("idle", "poll", "idle=100"),
    Case("latch", "epoll", "parent=none pairs=1"),
    Case("clients", "epoll", "clients=1"),
    Case("pipeline", "epoll", "read=buffered"),
    Case("lock", "futex", "placement=spread clients=2 hold=50us think=30us"),
    Case("herd", "read", "waiters=8"),
    Case("dispatch", "futex", "waiters=1 work=0", "ops_per_s"),
    Case("timer", "epoll", "", "latency_p50_ns"),
    Case("nowait", "epoll"),
    Case("nowait", "futex", "call=wait"),
    Case("fanin", "futex", "wakers=2"),
    Case("broadcast", "futex", "waiters=8 wake=each"),
    Case("herd", "epoll", "waiters=8 exclusive=off instance=shared trigger=oneshot", loop="pooled-herd"),
    Case("dispatch", "epoll", "waiters=1 work=0 instance=shared trigger=oneshot", "ops_per_s", "pooled-dispatch"),
    Case("pingpong", "epoll", "channel=eventfd drain=no", loop="undrained"),
    *(
        Case("lock", "futex", f"placement=spread clients=2 hold=50us think=30us kind={kind}", loop=kind)
        for kind in ("pthread", "pi", "spin")
    ),
    Case("broadcast", "futex", "waiters=8 wake=requeue", loop="requeue"),
    Case("stream", "read"),
    Case("stream", "read", "transport=unix", loop="stream-unix"),
    Case("map", "futex", "placement=spread", loop="spinning"),
]
PINGPONG = Case("pingpong", "poll")


class Agent:
    """A waitbench that makes one trial at a time, so that others can come in between."""

    def __init__(self) -> None:
        command = [str(WAITBENCH), "agent", "--protocol=1"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.lacks = self.exchange("")["host"]["lacks"]

    def exchange(self, line: str) -> dict[str, dict[str, dict[str, float]]]:
        assert self.process.stdin and self.process.stdout
        print(line, end="", file=self.process.stdin, flush=True)
        return dict(json.loads(self.process.stdout.readline()))

    def metrics(self, case: Case) -> Callable[[], dict[str, float]]:
        request = {
            "case": case.id(),
            "cpus": ",".join(map(str, case.cpus())),
            "duration": {"secs": 0, "nanos": TRIAL_MS * 1_000_000},
            "timeout": {"secs": 10, "nanos": 0},
            "counting": False,
            "seed": 0,
        }
        return lambda: self.exchange(json.dumps(request) + "\n")["measured"]["metrics"]

    def trial(self, case: Case) -> Trial:
        metrics = self.metrics(case)

        def trial() -> float:
            figure = metrics()[case.metric]
            return 1e9 / figure if case.metric == "ops_per_s" else figure

        return trial


@dataclass(frozen=True)
class Change:
    """The median of paired ratios and its 95% interval, in percent."""

    value: float
    low: float
    high: float

    @staticmethod
    def of(pairs: Sequence[Sequence[float]]) -> "Change":
        changes = sorted(100 * (new / base - 1) for base, new in pairs)
        skip = max(0, int((len(changes) - 1 - 1.96 * math.sqrt(len(changes))) / 2))
        return Change(statistics.median(changes), changes[skip], changes[-1 - skip])

    def __str__(self) -> str:
        return f"{self.value:+.1f}% ({self.low:+.1f} to {self.high:+.1f})"


def one_round(base: Callable[[], Figure], new: Callable[[], Figure]) -> list[Figure]:
    return [base(), new()] if random.random() < 0.5 else [new(), base()][::-1]


def side_by_side(peer: Trial, ours: Trial, rounds: int) -> list[str]:
    pairs = [one_round(peer, ours) for _ in range(rounds)]
    return [*(f"{statistics.median(side):.1f}" for side in zip(*pairs)), str(Change.of(pairs))]


def c_trial(program: Path, case: Case, milliseconds: int) -> float:
    return float(output(*case.in_c(program, milliseconds)).split()[0])


def system_calls(log: Path) -> dict[str, int]:
    """Reads strace's summary. A thread that is ended in a call can leave a line of its own above it."""
    rows = re.findall(r"^ *(\d+) (\w+)$", log.read_text(), re.MULTILINE)
    return {name: int(count) for count, name in rows if name != "total"}


def calls(program: Path, case: Case) -> str:
    """The system calls of one op, by strace, in C and in waitbench."""
    log = program.with_name("strace.log")
    strace: list[Word] = [need("strace", "strace"), "-f", "-c", "-U", "calls,name", "-o", log]

    def per_op(ops: int) -> str:
        counts = {name: round(count / ops) for name, count in system_calls(log).items()}
        return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()) if count) or "none"

    in_c = per_op(int(output(*strace, *case.in_c(program, 500)).split()[1]))
    words = [*case.words(), "--rounds=1", "--trial-time=500ms"]
    trial = Run.make(*words, program=[*strace, WAITBENCH]).lines("trial")[0]
    ours = per_op(trial["ops"] + trial["warm_up_ops"])
    return f"both: {ours}" if ours == in_c else f"C: {in_c}; ours: {ours}"


def overhead(agent: Agent, program: Path) -> None:
    rows = []
    for case in CASES:
        if case.primitive not in agent.lacks and len(case.cpus()) == len(set(case.cpus())):
            figures = side_by_side(partial(c_trial, program, case, TRIAL_MS), agent.trial(case), ROUNDS)
            rows.append([case.title(), *figures, "" if case.scenario == "map" else calls(program, case)])
    print_table(["Op", "C (ns)", "Ours (ns)", "Change (95% interval)", "System calls"], rows)


def switches_of_children() -> int:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_nvcsw + usage.ru_nivcsw


def per_switch(agent: Agent, program: Path, case: Case) -> list[str]:
    metrics = agent.metrics(case)

    def in_c() -> tuple[float, float]:
        before = switches_of_children()
        nanoseconds, ops = map(float, output(*case.in_c(program, TRIAL_MS)).split())
        return nanoseconds, (switches_of_children() - before) / ops

    def ours() -> tuple[float, float]:
        trial = metrics()
        return trial["ns_per_op"], trial["system_switches_per_op"]

    pairs = [one_round(in_c, ours) for _ in range(ROUNDS)]
    counts = [f"{statistics.mean(switches for _, switches in side):.2f}" for side in zip(*pairs)]
    return [*counts, str(Change.of([[nanoseconds / switches for nanoseconds, switches in pair] for pair in pairs]))]


def crowds(agent: Agent, program: Path) -> None:
    """Where several workers can run, the scheduler decides how many switches an op takes."""
    cases = [case for case in CASES if case.scenario in ("herd", "fanin", "broadcast")]
    rows = [[case.title(), *per_switch(agent, program, case)] for case in cases]
    print_table(["Op", "Switches in C", "Ours", "Change in time per switch"], rows)


def perf_pipe(*words: Word, under: Sequence[Word] = ()) -> float:
    text = output(*under, need("perf", "linux-perf"), "bench", "sched", "pipe", *words)
    return 1000 * float(re.findall(r"([\d.]+) usecs/op", text)[0])


def svsematest() -> float:
    text = output(need("svsematest", "rt-tests"), "-q", "-t1", f"-a{CPU}", "-i100", "-l1000")
    return 1000 * float(re.findall(r"Avg +(\d+)", text)[0])


@contextmanager
def plain_pgbench(*flags: str) -> Iterator[Trial]:
    """Its own figure for ten seconds of select-only, on one CPU with its server."""
    programs = Path(output(need("pg_config", "postgresql"), "--bindir").strip())
    user: list[Word] = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as home:
        if user:
            output("chown", "nobody", home)

        def run(name: str, *words: Word) -> str:
            env = {"PGHOST": home, "PGDATA": f"{home}/data", "PGDATABASE": "postgres", "LC_ALL": "C"}
            return output("taskset", "-c", CPU, *user, programs / name, *words, env=env, cwd=Path(home))

        run("initdb", "--no-sync")
        run("pg_ctl", "start", "--log=log", f"--options=-k {home} -c listen_addresses= -c autovacuum=off -c fsync=off")
        try:
            run("pgbench", "--initialize")
            yield lambda: 1e9 / float(re.findall(r"tps = ([\d.]+)", run("pgbench", "-nS", "-Mprepared", "-T10", *flags))[0])
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def our_pgbench() -> float:
    words: list[Word] = ["--cpus", CPU, "--set=placement=same-cpu", "--rounds=2"]
    return Run.make("pgbench", "-c1", *words).median("ns_per_op")


def other_tools(agent: Agent, _: Path) -> None:
    perf = partial(perf_pipe, "-T", "-l3000", under=["taskset", "-c", CPU])
    wakeup = agent.trial(Case("wakeup", "sysv-sem", "delay=100"))
    rows = []
    for flags in ([], ["--log"]):
        with plain_pgbench(*flags) as pgbench:
            rows.append([" ".join(["pgbench -S", *flags]), "pgbench", *side_by_side(pgbench, our_pgbench, 10)])
    rows += [
        ["perf bench sched pipe", "pingpong/read", *side_by_side(perf, agent.trial(Case("pingpong", "read")), ROUNDS)],
        ["svsematest", "wakeup/sysv-sem", *side_by_side(svsematest, wakeup, 20)],
    ]
    print_table(["Peer", "Our op", "Peer (ns)", "Ours (ns)", "Change (95% interval)"], rows)


def half_width(pairs: Sequence[Sequence[float]]) -> float:
    change = Change.of(pairs)
    return (change.high - change.low) / 2


def our_race(*flags: str) -> float:
    variants = [f"--variant={name}='{WAITBENCH}'" for name in "ab"]
    trials = Run.make(*PINGPONG.words(), *variants, f"--time={RACE_SECONDS}s", *flags).lines("trial")
    sides = [[trial["metrics"]["ns_per_op"] for trial in trials if trial["variant"] == name] for name in "ab"]
    return half_width(list(zip(*sides)))


def c_race(program: Path) -> float:
    trial, pairs, end = partial(c_trial, program, PINGPONG, 5), [], time.monotonic() + RACE_SECONDS
    while time.monotonic() < end:
        pairs.append(one_round(trial, trial))
    return half_width(pairs)


def time_to_an_answer(_: Agent, program: Path) -> None:
    racers: dict[str, Callable[[], float]] = {
        "waitbench": our_race,
        **{f"waitbench --trial-time {ms}ms": partial(our_race, f"--trial-time={ms}ms") for ms in OTHER_TRIAL_MS},
        "C loops of 5 ms, by a script": partial(c_race, program),
    }
    races = [[race() for race in racers.values()] for _ in range(RACES)]
    rows, seconds = [], []
    for name, widths in zip(racers, zip(*races)):
        width = statistics.median(widths)
        seconds.append(RACE_SECONDS * width**2)
        spread = f"+-{width:.2f}% in {RACE_SECONDS} s ({min(widths):.2f} to {max(widths):.2f})"
        rows.append([name, spread, f"{seconds[-1]:.1f}", f"{seconds[-1] / seconds[0]:.2f}"])

    began, samples = time.monotonic(), program.with_name("perf.txt")
    samples.write_text("".join(f"{perf_pipe()}\n" for _ in range(PERF_RUNS)))
    one_run = (time.monotonic() - began) / PERF_RUNS
    mean, deviation = map(float, output(need("ministat", "ministat"), "-n", samples).split()[-2:])
    # ministat's interval for a difference is 1.96 deviations times the root of 2/n, with n runs per side.
    percent = 100 * deviation / mean
    needed = 2 * max(3, 2 * (1.96 * percent) ** 2) * one_run
    spread = f"deviation of {percent:.1f}% per {one_run:.0f} s run"
    rows.append(["perf bench sched pipe and ministat", spread, f"{needed:.0f}", f"{needed / seconds[0]:.0f}"])
    print_table(["Tool", "Measured", "Seconds to +-1%, projected", "Times ours"], rows)


def efficiency(*_: object) -> None:
    for name, words in [("the default run", []), ("same-CPU pingpong", PINGPONG.words())]:
        began = time.monotonic()
        timed = sum(trial["elapsed_ns"] for trial in Run.make(*words).lines("trial")) / 1e9
        print(f"Share of wall time in timed loops, {name}: {timed / (time.monotonic() - began):.0%}")


PARTS: dict[str, Callable[[Agent, Path], None]] = {
    part.__name__: part for part in (overhead, crowds, other_tools, time_to_an_answer, efficiency)
}


def main() -> None:
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"error: no such part\n  try: {', '.join(PARTS)}")
    print("All parts take about 20 minutes. Leave the machine alone.\n", flush=True)
    agent = Agent()
    with tempfile.TemporaryDirectory() as scratch, agent.process:
        program = compile_c("peers/peers.c", Path(scratch, "peers"), "-pthread")
        for name in sys.argv[1:] or PARTS:
            PARTS[name](agent, program)


if __name__ == "__main__":
    main()
