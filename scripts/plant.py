#!/usr/bin/env python3
"""Plants faults in a copy of the source, one at a time, to show that tests catch them.

Each tests/PART/plants.toml has a table for each fault:

    [NAME]
    fault = "what goes wrong"
    file = "the file to change"
    find = "text that stands there exactly once"
    replace = "its replacement"
    test = "PROGRAM PATTERN"    # passes on the simulator, and fails with the fault

The copy and its build are kept in build-plants/. The checkout is never changed.
"""

import argparse
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE, BUILD = ROOT / "build-plants/source", ROOT / "build-plants/build"
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Plant:
    name: str
    fault: str
    file: str
    find: str
    replace: str
    test: str


def read_plants(root: Path) -> list[Plant]:
    return [
        Plant(f"{path.parent.name}/{name}", **table)
        for path in sorted(root.glob("tests/*/plants.toml"))
        for name, table in tomllib.loads(path.read_text()).items()
    ]


def why_stale(plant: Plant, root: Path) -> str | None:
    path = root / plant.file
    count = path.read_text().count(plant.find) if path.is_file() else 0
    if count != 1:
        return f"its `find` stands {count} times in {plant.file}, and must stand once"
    program, _, pattern = plant.test.partition(" ")
    # A checked program may be built from the source of the unchecked one.
    stems = {program, program.replace("_checked", "")}
    sources = [path for stem in stems for path in root.glob(f"tests/*/{stem}.c*")]
    if not any(pattern.strip("*") in source.read_text() for source in sources):
        return f"there is no test {plant.test}"
    return None


def quietly(*command: str | Path) -> str:
    """Runs a command that must succeed, in the checkout, and gives its output."""
    done = subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}plant: {command[0]} failed")
    return done.stdout


def copy_source() -> None:
    """Writes only the files that differ, so that Ninja rebuilds only what uses them."""
    names = quietly(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"
    )
    wanted = {SOURCE / n: ROOT / n for n in names.split("\0") if (ROOT / n).is_file()}
    for copy in list(SOURCE.rglob("*")):
        if copy.is_file() and copy not in wanted:
            copy.unlink()
    for copy, original in wanted.items():
        if not copy.exists() or copy.read_bytes() != original.read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(original.read_bytes())


def failure_of(test: str) -> str | None:
    """Builds and runs a test. Gives None if it passes, or else the end of its output."""
    program, *pattern = test.split()
    quietly("cmake", "--build", BUILD, "--target", f"sim_{program}")
    command = [str((BUILD / "sim/tests" / program).relative_to(ROOT)), *pattern]
    try:
        done = subprocess.run(
            command,
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"It ran for over {TIMEOUT_SECONDS} s."
    if done.returncode == 0:
        return None
    lines = (done.stdout + done.stderr).splitlines() or [
        f"Exit status {done.returncode}."
    ]
    return next((line for line in lines if line.startswith("Replay with")), lines[-1])


def replay(plants: list[Plant]) -> bool:
    copy_source()
    quietly(
        "cmake", "-S", SOURCE, "-B", BUILD, "-G", "Ninja", "-DWORKMEM_USE_TOOLKIT=OFF"
    )
    for test in sorted({plant.test for plant in plants}):
        if failure := failure_of(test):
            sys.exit(f"plant: {test} fails with no fault planted. {failure}")
    all_caught = True
    for plant in plants:
        copy_source()
        path = SOURCE / plant.file
        path.write_text(path.read_text().replace(plant.find, plant.replace))
        failure = failure_of(plant.test)
        print(f"{'caught' if failure else 'MISSED'} {plant.name}: {plant.fault}")
        print(f"       {failure or plant.test + ' passes'}", flush=True)
        all_caught = all_caught and failure is not None
    return all_caught


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "pattern", nargs="?", default="*", help="a shell pattern for PART/NAME"
    )
    parser.add_argument(
        "--check", action="store_true", help="only check that plants still apply"
    )
    options = parser.parse_args()
    known = read_plants(ROOT)
    plants = [plant for plant in known if fnmatch(plant.name, options.pattern)]
    if not plants:
        parser.error(
            f"no plant matches {options.pattern}: {' '.join(p.name for p in known)}"
        )
    stale = [f"plant {p.name}: {why}" for p in plants if (why := why_stale(p, ROOT))]
    if stale:
        sys.exit("\n".join(stale))
    return 0 if options.check or replay(plants) else 1


if __name__ == "__main__":
    sys.exit(main())
