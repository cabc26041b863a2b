"""What the measuring scripts share."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOOLS = Path(__file__).resolve().parent
WAITBENCH = Path(os.environ.get("WAITBENCH", "target/release/waitbench")).resolve()

Word = str | int | Path
Json = dict[str, Any]


def need(program: str, package: str) -> str:
    return shutil.which(program) or sys.exit(f"error: {program} is missing\n  try: installing {package}")


def output(*words: Word, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
    command = [str(word) for word in words]
    done = subprocess.run(
        command, env={**os.environ, **(env or {})}, cwd=cwd, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"error: {' '.join(command)} ended with code {done.returncode}\n{done.stderr}")
    return done.stdout


def compile_c(name: str | Path, into: Path, *flags: str) -> Path:
    output(need("cc", "a C compiler"), "-O2", "-Wall", "-Werror", TOOLS / name, "-o", into, *flags)
    return into


@dataclass(frozen=True)
class Run:
    """The contents of a result file."""

    text: str

    @staticmethod
    def make(*arguments: Word, program: Sequence[Word] = (WAITBENCH,)) -> "Run":
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "run.jsonl")
            output(*program, "run", *arguments, "-o", file)
            return Run(file.read_text())

    def show(self, *command: str, program: Path = WAITBENCH) -> str:
        return subprocess.run(
            [program, *command, "-"], input=self.text, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    def rows(self, *command: str, program: Path = WAITBENCH) -> list[Json]:
        rows: list[Json] = json.loads(self.show(*command, "--format", "json", program=program))["rows"]
        return rows

    def median(self, metric: str) -> float:
        return float(next(row["median"] for row in self.rows("report") if row["metric"] == metric))

    def lines(self, kind: str) -> list[Json]:
        return [line[kind] for line in map(json.loads, self.text.splitlines()) if kind in line]


def has_verdict(rows: Iterable[Json]) -> bool:
    return any(row["verdict"] in ("better", "worse") for row in rows)


def headline(rows: Iterable[Json], metric: str = "ns_per_op") -> Json:
    return next(row for row in rows if row["metric"] == metric)


def share(outcomes: Iterable[bool]) -> str:
    listed = list(outcomes)
    return f"{sum(listed)} of {len(listed)}"


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, aligned so that it also reads as text."""
    lines = [list(titles)] + [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths)), "|")
    print(flush=True)
