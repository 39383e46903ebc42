"""Lists what a release makes public and its frozen programs do not use, and fails if there is any.

Usage: coverage.py SOURCE_FOLDER PREFIX FOLDER..., with that release's source and install.
Run it before the programs are frozen.
"""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path


def text_of(paths: Iterable[Path]) -> str:
    """The files' text, without C's comments or lines that are comments in sh and CMake."""
    text = "\n".join(path.read_text() for path in paths if path.is_file())
    return re.sub(r"/\*\s.*?\*/|^ *# [^\n]*", "", text, flags=re.DOTALL | re.MULTILINE)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def members(headers: str) -> dict[str, str]:
    """A pattern for the pin of each member of a C struct, and for a call of each C++ method."""
    found = {}
    for owner, body in re.findall(
        r"typedef struct (wm_\w+) \{(.*?)\}", headers, re.DOTALL
    ):
        for name in re.findall(r"(\w+)(?:\[\w+\])?[,;]", body):
            if not name.startswith("wmi") and not owner.endswith("_ref"):
                found[f"{owner}.{name}"] = rf"MEMBER\({owner}, {name},"
    classes = r"^struct (wm_\w+|wmi_view|wmi_reducer)\b[^;{]*\{\n(.*?)^\};"
    for owner, body in re.findall(classes, headers, re.DOTALL | re.MULTILINE):
        for name in re.findall(
            r"^    __device__ [^(]*?\b([a-z]\w*)\(", body, re.MULTILINE
        ):
            if not name.startswith(("wmi", "operator")):
                found[f"{owner}::{name}"] = rf"\.{name}\("
    return found


def words(names: Iterable[str]) -> dict[str, str]:
    return {
        name: rf"(?:(?<![\w-])|(?<=-D)){re.escape(name)}(?![\w-])" for name in names
    }


def public_names(source: Path, prefix: Path) -> dict[str, dict[str, str]]:
    """For each kind of name, a pattern for a use of each."""
    include = prefix / "include/workmem"
    headers = text_of(include.rglob("*"))
    package = text_of(prefix.rglob("workmem-targets.cmake"))
    build = "".join(path.read_text() for path in source.glob("*/*.cmake"))
    build += (source / "CMakeLists.txt").read_text()
    product = text_of([*source.glob("src/**/*.c"), *source.glob("cli/**/*.c")])
    helps = [output_of(prefix / "bin/workmem", "--help")]
    for command in re.findall(r"(?m)^  ([a-z]+) ", helps[0]):
        helps.append(output_of(prefix / "bin/workmem", command, "--help"))
    symbols = output_of(
        "nm", "-D", "--defined-only", next(prefix.rglob("libworkmem.so"))
    )
    return {
        "headers": words(f"workmem/{path.name}" for path in include.glob("*.*")),
        "names": words(set(re.findall(r"\b(?:wm|WM)_\w+", headers)) - {"WM_SIMULATOR"}),
        "members": members(headers),
        "symbols": words(re.findall(r" (wm_\w+)", symbols)),
        "CMake targets": words(re.findall(r"add_library\((\S+)", package)),
        "CMake options": words(re.findall(r"(?:option|set)\((WORKMEM_\w+)", build)),
        "pkg-config": words(
            re.findall(r"(?m)^(cuda_\w+)=", text_of(prefix.rglob("*.pc")))
        ),
        "environment": words(re.findall(r'getenv\("(\w+)"\)', product)),
        "flags": words(re.findall(r"(?<= )--?[a-z][a-z-]*", "".join(helps))),
    }


def main() -> int:
    source, prefix, *folders = map(Path, sys.argv[1:])
    files = [path for folder in folders for path in folder.rglob("*")]
    programs = text_of(path for path in files if path.name != "symbols.txt")
    symbols = text_of(path for path in files if path.name == "symbols.txt")
    complete = True
    for kind, patterns in public_names(source, prefix).items():
        text = symbols if kind == "symbols" else programs
        unused = sorted(
            name for name, use in patterns.items() if not re.search(use, text)
        )
        print(f"{kind}: {len(patterns) - len(unused)} of {len(patterns)} used", *unused)
        complete &= bool(patterns) and not unused
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
