"""Fails if a module of src/ imports from a layer that is not below it, or if modules form a circle."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "src"

MEASURING = ["trial", "workload", "scenario", "plan", "launch"]
READING = ["stats", "record", "analysis", "report"]
ALLOWED = {
    "model": set[str](),
    **{layer: {"model", *column[:height]} for column in (MEASURING, READING) for height, layer in enumerate(column)},
    "review": {"model", "workload", "launch"},
    "cli": {"model", "review", *MEASURING, *READING},
}
ALLOWED["launch"] |= {"record", "analysis"}

Module = tuple[str, ...]


def expand(tree: str) -> Iterator[str]:
    """a::{b, c::{d}} is a::b and a::c::d."""
    if found := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        flat = ",".join(found[1] + item for item in found[2].split(",") if item)
        yield from expand(tree[: found.start()] + flat + tree[found.end() :])
    else:
        yield from tree.split(",")


def absolute(module: Module, path: str) -> Module:
    first, *rest = path.split("::")
    return (*{"crate": (), "super": module[:-1]}.get(first, (*module, first)), *rest)


def uses(text: str, start: str) -> Iterator[str]:
    for tree in re.findall(rf"^\s*{start} ([^;]*);", text, re.MULTILINE):
        yield from expand(re.sub(r" as \w+|\s", "", tree))


def main() -> None:
    texts: dict[Module, str] = {}
    for file in SOURCE.rglob("*.rs"):
        name = tuple(part for part in file.relative_to(SOURCE).with_suffix("").parts if part != "mod")
        code = re.sub(r"//.*", "", file.read_text())
        texts[name] = re.split(r"#\[cfg\(test\)\]\s*[\w() ]*mod tests", code)[0]
    del texts[("main",)]
    exported = {
        (*module, path.split("::")[-1]): absolute(module, path)
        for module, text in texts.items()
        for path in uses(text, "pub use")
    }

    def home(path: Module) -> Module:
        """The module that defines what the path names."""
        length = max((length for length in range(len(path) + 1) if path[:length] in texts), default=0)
        return home(exported[path[: length + 1]]) if path[: length + 1] in exported else path[:length]

    graph: dict[Module, set[Module]] = {}
    for module, text in texts.items():
        paths = [*uses(text, "use"), *re.findall(r"\b(?:crate|super)(?:::\w++)++(?!::\{)", text)]
        # A mod.rs calls its children by their bare names.
        children = re.findall(r"\b(\w+)::", re.sub(r"pub use [^;]*;", "", text))
        paths += [child for child in children if (*module, child) in texts]
        graph[module] = {home(absolute(module, path)) for path in paths} - {module, ()}
    faults = [
        f"{'::'.join(module)} imports {'::'.join(other)}"
        for module, others in graph.items()
        for other in others
        if other[0] not in {module[0], *ALLOWED[module[0]]}
    ]
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as circle:
        faults.append("a circle: " + " <- ".join("::".join(module) for module in circle.args[1]))
    if faults:
        sys.exit("\n".join(f"error: {fault}" for fault in faults) + "\n  try: docs/contributing.md")
    print(f"{len(graph)} modules keep to their layers")


if __name__ == "__main__":
    main()
