"""Runs one of PostgreSQL's debates: first the model, and then real pgbench.

usage: debates.py DIRECTORY NAME [SECONDS]

DIRECTORY holds the builds of build-postgres.sh, for the debates that compare them.
"""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from common import Run


@dataclass(frozen=True)
class Question:
    """The arguments of `waitbench run`, and those of `waitbench compare` on its file."""

    run: str
    compare: str
    builds: tuple[str, ...] = ()


BY_BUILD = "--by variant --metric ops_per_s"
COUNTS = "--metric switches_per_op,client_syscalls_per_op"

DEBATES = {
    "latch": [
        Question(
            "latch --primitive epoll,poll --set signal=native,self-pipe --set parent=shared-pipe --set pairs=1"
            " --set placement=same-cpu",
            "--by signal --metric ns_per_op; --by primitive --metric ns_per_op",
        ),
        Question(
            "pgbench -c 8 -j 1 --set script=advisory-lock --set placement=same-cpu",
            BY_BUILD,
            ("base", "poll", "self-pipe", "sysv"),
        ),
    ],
    "poll": [
        Question("clients --primitive epoll,poll -c 1,8,64 -j 2 --set watch=backend --set work=20us --set statements=1", "--by primitive --metric ops_per_s"),
        Question("pgbench -c 1,8,64 -j 2", BY_BUILD, ("base", "poll")),
    ],
    "semaphores": [
        Question("cacheline --primitive posix-sem --set stride=128,packed", "--by stride --metric ns_per_op"),
        Question("pingpong --primitive posix-sem,sysv-sem --set workers=processes", "--by primitive --metric ns_per_op"),
        Question("pgbench -c 8 -j 2 --set script=tpcb-like", BY_BUILD, ("base", "sysv")),
    ],
    "switches": [
        Question(
            "clients pgbench --primitive poll -c 1 --set script=tpcb-like --set placement=same-cpu,cross-core --counters",
            f"--by placement {COUNTS}",
        ),
    ],
    "lock": [
        Question("lock --primitive posix-sem,sysv-sem -c 2-32:x4 --set hold=50us --set think=30us", "--by primitive --metric ops_per_s"),
        Question("pgbench -c 2-32:x4 -j 2 --set script=simple-update", BY_BUILD, ("base", "sysv")),
    ],
    "transport": [
        Question("clients pgbench --primitive epoll -c 8 -j 2 --set statements=1 --set transport=unix,tcp", "--by transport --metric ops_per_s"),
    ],
    "pipelining": [
        Question("pipeline --primitive poll --set placement=cross-core", "--by read --metric ns_per_op,client_syscalls_per_op"),
        Question("pgbench -c 1 --set script=tpcb-like,pipelined --set placement=cross-core", "--by script --metric ops_per_s,switches_per_op"),
    ],
    "threads": [
        Question("clients pgbench --primitive poll -c 24 -j 1,16 --set statements=1 --set workers=threads", "--by threads --metric ops_per_s"),
    ],
}


def ask(question: Question, directory: Path, seconds: int) -> None:
    if missing := [name for name in question.builds if not (directory / name).is_dir()]:
        sys.exit(f"error: {directory} has no build {missing[0]}\n  try: make postgres")
    builds = [f"--postgres={name}={directory / name}" for name in question.builds]
    # A model's trials are far shorter.
    time = seconds if "pgbench" in question.run else max(5, seconds // 6)
    run = Run.make(*shlex.split(question.run), *builds, f"--time={time}s")
    for arguments in question.compare.split(";"):
        print(run.show("compare", *arguments.split()), flush=True)


def main() -> None:
    if len(sys.argv) not in (3, 4) or sys.argv[2] not in DEBATES:
        sys.exit(f"error: which debate?\n  try: make debate NAME=one of {', '.join(DEBATES)}")
    for question in DEBATES[sys.argv[2]]:
        ask(question, Path(sys.argv[1]), int(sys.argv[3]) if len(sys.argv) == 4 else 90)


if __name__ == "__main__":
    main()
