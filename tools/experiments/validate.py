"""Holds `clients` and `pipeline` against real pgbench on a private PostgreSQL. Linux only."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import Run, Word, compile_c, need, output, print_table

# Each figure is the difference between a long and a short run, which leaves out the start.
SHORT, LONG = 200, 5200

VARIABLES = "\\set account random(1, 100000)\n\\set teller random(1, 10)\n\\set delta random(-5000, 5000)\n"
STATEMENTS = """BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :account;
SELECT abalance FROM pgbench_accounts WHERE aid = :account;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :teller;
UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = 1;
INSERT INTO pgbench_history VALUES (:teller, 1, :account, :delta, now());
END;
"""
WORKLOADS = [
    ("1 statement", "SELECT 1;\n", ["clients", "-c1", "--set=statements=1"]),
    ("7 statements", VARIABLES + STATEMENTS, ["clients", "-c1"]),
    ("7, pipelined", f"{VARIABLES}\\startpipeline\n{STATEMENTS}\\endpipeline\n", ["pipeline", "--set=read=buffered"]),
]


@dataclass(frozen=True)
class Cluster:
    programs: Path
    home: Path

    def pgbench(self, *arguments: Word, under: Sequence[Word] = ()) -> None:
        output(*under, self.programs / "pgbench", "-h", self.home, "-U", "postgres", *arguments, "postgres")

    def play(self, script: Path, transactions: int, under: Sequence[Word] = ()) -> None:
        self.pgbench("-n", "-c1", "-Ddone=0", "-M", "prepared", "-f", script, "-t", transactions, under=under)


def find_programs() -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return (debian[-1] if debian else Path(need("initdb", "PostgreSQL 14 or later"))).parent


@contextmanager
def private_cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as home:
        cluster, data = Cluster(find_programs(), Path(home)), Path(home, "data")
        # PostgreSQL refuses to run as root.
        owner = ["runuser", "-u", "nobody", "--"] if os.geteuid() == 0 else []
        if owner:
            shutil.chown(home, "nobody")
        settings = f"-k {home} -c listen_addresses= -c synchronous_commit=off -c autovacuum=off"
        control: list[Word] = [*owner, cluster.programs / "pg_ctl", "-D", data, "-l", data / "log"]
        output(*owner, cluster.programs / "initdb", "-N", "-A", "trust", "-U", "postgres", data, cwd=cluster.home)
        try:
            output(*control, "-o", settings, "start", cwd=cluster.home)
            cluster.pgbench("-i")
            yield cluster
        finally:
            output(*control, "stop", cwd=cluster.home)


def per_transaction(total: Callable[[int], int]) -> float:
    return (total(LONG) - total(SHORT)) / (LONG - SHORT)


def measure(cluster: Cluster, text: str) -> list[float]:
    script, log = cluster.home / "script.sql", cluster.home / "calls"
    counter = compile_c("count_calls.c", cluster.home / "count.so", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-ldl")
    script.write_text(text)

    def switches(transactions: int) -> int:
        # After the last transaction, pgbench has a shell copy the accounts of itself and its backend.
        accounts = cluster.home / "accounts"
        ending = (
            f"\\set done :done + 1\n\\if :done = {transactions}\nSELECT pg_backend_pid() AS backend \\gset\n"
            f"\\shell cat /proc/$PPID/status `printf /proc/%s/status :backend ` > {accounts}\n\\endif\n"
        )
        counted = cluster.home / "counted.sql"
        counted.write_text(text + ending)
        cluster.play(counted, transactions)
        return sum(int(line.split()[1]) for line in accounts.read_text().splitlines() if "ctxt_switches" in line)

    def system_wide(transactions: int) -> int:
        before = system_switches()
        cluster.play(script, transactions)
        return system_switches() - before

    def calls(transactions: int) -> int:
        cluster.play(script, transactions, under=["env", f"LD_PRELOAD={counter}", f"CALLS={log}"])
        return int(log.read_text())

    return [per_transaction(total) for total in (switches, system_wide, calls)]


def system_switches() -> int:
    return int(Path("/proc/stat").read_text().split("\nctxt ")[1].split()[0])


def main() -> None:
    rows = []
    with private_cluster() as cluster:
        print(output(cluster.programs / "pgbench", "--version"))
        for name, script, selection in WORKLOADS:
            run = Run.make(*selection, "--primitive=poll", "--rounds=21")
            ours = map(run.median, ["switches_per_op", "system_switches_per_op", "client_syscalls_per_op"])
            rows.append([name, *(f"{real:.1f} / {own:.1f}" for real, own in zip(measure(cluster, script), ours))])
    print("Per transaction of one client, as pgbench / waitbench:\n")
    print_table(["Workload", "Client and server switches", "System-wide switches", "Client system calls"], rows)


if __name__ == "__main__":
    main()
