#!/usr/bin/env python3
"""Checks the layout and the dependency rule of CONTRIBUTING.md.

Usage: check_structure.py BUILD_FOLDER, once that has been configured.

A module is NAME.c with NAME.h, or any other single file. One module uses another if it includes
it, or refers to a function or variable that the other defines.
"""

import graphlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

# Each part, and the others that it may use besides `common`.
PARTS: dict[str, set[str]] = {
    "common": set(),
    "heap": set(),
    "arena": set(),
    "args": set(),
    "workspace": set(),
    "reduce": {"workspace"},
    "lists": {"heap"},
    "dropin": {"heap", "workspace"},  # it hooks wm_plan_create
}
# A public header is named after its part, but for these. "all" may use any part.
PUBLIC_HEADERS = {
    "vector": "heap",
    "status": "common",
    "space": "workspace",
    "workmem": "all",
}
OTHER_TESTS = {
    "consumer",
    "cpp",
    "data",
    "docs",
    "examples",
    "release",
    "sim",
    "support",
}

PUBLIC = Path("include/workmem")
CODE = {".c", ".h", ".cu", ".cuh", ".hpp"}
Use = tuple[Path, Path, str]  # the user, what it uses, and how


def files_in(*folders: str | Path) -> list[Path]:
    found = (
        path for folder in folders for path in Path(folder).rglob("*") if path.is_file()
    )
    return sorted(path for path in found if "__pycache__" not in path.parts)


def part_of(path: Path) -> str:
    """The part that the path names, which may not be a real one."""
    if path.parent == PUBLIC:
        return PUBLIC_HEADERS.get(path.stem, path.stem)
    for top in (PUBLIC / "detail", Path("src"), Path("tests")):
        if top in path.parents:
            return path.relative_to(top).parts[0]
    return "all" if path.parts[0] == "cli" else ""


def misplaced_files() -> Iterator[str]:
    for path in files_in("include", "src", "tests"):
        others = OTHER_TESTS if path.parts[0] == "tests" else set()
        if path.parent == PUBLIC:
            others = {"all"}
        if part_of(path) not in PARTS.keys() | others:
            yield f"{path} belongs to no part: move it, or list its part in {Path(__file__).name}"


def includes() -> Iterator[Use]:
    """From the text, so that every branch of an #if counts."""
    for path in files_in("include", "src", "cli"):
        if path.suffix not in CODE or "tests" in path.parts:
            continue
        for name in re.findall(
            r'(?m)^\s*#\s*include\s*["<](.+?)[">]', path.read_text()
        ):
            for folder in (*path.parents[:-1], Path("include"), Path("src")):
                included = Path(os.path.normpath(folder / name))
                if included.is_file():
                    yield path, included, "includes"
                    break


def symbols_of(entry: dict[str, str]) -> list[list[str]]:
    """Compiles one entry of compile_commands.json, and gives each global symbol and its type."""
    with tempfile.NamedTemporaryFile(suffix=".o") as output:
        command = shlex.split(entry["command"])
        command[command.index("-o") + 1] = output.name
        subprocess.run(
            [*command, "-O0", "-g0", "-w"], cwd=entry["directory"], check=True
        )
        table = subprocess.check_output(["nm", "-gP", output.name], text=True)
    return [line.split()[:2] for line in table.splitlines()]


def references(build: Path, pool: ThreadPoolExecutor) -> Iterator[Use]:
    listed = json.loads((build / "compile_commands.json").read_text())
    entries = {Path(entry["file"]).resolve(): entry for entry in reversed(listed)}
    for program in ("src", "cli"):
        sources = [
            p for p in files_in(program) if p.suffix == ".c" and "tests" not in p.parts
        ]
        for path in sources:
            if path.resolve() not in entries:
                sys.exit(f"{build} does not compile {path}: configure it again")
        tables = list(
            zip(sources, pool.map(symbols_of, (entries[p.resolve()] for p in sources)))
        )
        homes = {
            name: path for path, table in tables for name, kind in table if kind != "U"
        }
        for path, table in tables:
            for name, kind in table:
                if kind == "U" and name in homes:
                    yield path, homes[name], f"uses {name} of"


def forbidden_uses(uses: list[Use]) -> Iterator[str]:
    for user, used, how in uses:
        own, other = part_of(user), part_of(used)
        if own in PARTS and other not in {own, "common", *PARTS[own]}:
            yield f"{user} {how} {used}, but {own} may not use {other or 'that'}"
        elif user.parts[0] == "include" and used.parts[0] != "include":
            yield f"{user} {how} {used}, which is not installed"


def module_of(path: Path) -> Path:
    return path.with_suffix(".h") if path.suffix == ".c" else path


def cycles(uses: list[Use]) -> Iterator[str]:
    graph: dict[Path, dict[Path, str]] = defaultdict(dict)
    for user, used, how in uses:
        if module_of(user) != module_of(used):
            graph[module_of(user)][module_of(used)] = f"{user} {how} {used}"
    while True:  # each round removes an edge
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            ring = error.args[1][::-1]
        yield "a cycle: " + "; ".join(graph[a][b] for a, b in pairwise(ring))
        del graph[ring[0]][ring[1]]


def compilers_for(header: Path, nvcc: str | None) -> list[str]:
    """The simulator's headers stand in for the toolkit's: they are quicker, and declare less."""
    host = "-Isim/include -Wall -Wextra -Werror -fsyntax-only"
    if header.suffix == ".h":
        return [f"cc -xc -std=c11 -Wpedantic {host}", f"c++ -xc++ -std=c++17 {host}"]
    if part_of(header) == "dropin":  # it hooks calls that the simulator lacks
        return [f"{shlex.quote(nvcc)} -x cu -ptx -Werror all-warnings"] if nvcc else []
    return [
        f"c++ -xc++ -std=c++17 -DWM_SIMULATOR -include cuda_runtime.h -Wno-unknown-pragmas {host}"
    ]


def undeclared_in_macros(header: Path, preprocessed: str) -> list[str]:
    """A macro compiles whatever it names, so look for those names in the rest of the text."""
    ours = r"\b(?:wmi?|WMI?)_\w+"
    own = re.findall(r"(?m)^#define (\w+)", header.read_text())
    macros = re.findall(r"(?m)^#define (\w+)(.*)", preprocessed)
    bodies = [body for name, body in macros if name in own]
    declared = re.findall(ours, re.sub(r"(?m)^(#define \w+).*", r"\1", preprocessed))
    return sorted(set(re.findall(ours, " ".join(bodies))) - set(declared))


def faults_alone(header: Path, nvcc: str | None) -> list[str]:
    faults = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "alone")
        source.write_text(f"#include <workmem/{header.name}>\n")
        for compiler in compilers_for(header, nvcc):
            command = [*shlex.split(compiler), "-Iinclude", str(source)]
            result = subprocess.run(
                [*command, "-o", f"{source}.out"],
                check=False,
                capture_output=True,
                text=True,
            )
            if result.returncode != 0:
                return [
                    f"{header} does not compile alone, by {compiler}:\n{result.stderr}"
                ]
            if header.suffix == ".h":
                text = subprocess.check_output([*command, "-E", "-dD"], text=True)
                faults = undeclared_in_macros(header, text)
    return [
        f"{header} has a macro that needs {name} from another header" for name in faults
    ]


def main() -> int:
    """Checks the tree in the current folder."""
    build = Path(sys.argv[1])
    cache = (build / "CMakeCache.txt").read_text()
    nvcc = next(iter(re.findall(r"(?m)^CMAKE_CUDA_COMPILER:\w+=(.+)", cache)), None)
    headers = [path for path in files_in(PUBLIC) if path.parent == PUBLIC]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        uses = [*includes(), *references(build, pool)]
        faults = [*misplaced_files(), *forbidden_uses(uses), *cycles(uses)]
        for found in pool.map(lambda header: faults_alone(header, nvcc), headers):
            faults += found
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
