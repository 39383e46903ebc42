#!/usr/bin/env python3
"""Checks the manual against the source. With --fix, first copies programs into the pages.

- A block of code follows a line `<!-- from: PATH -->`. In a user's page it is the whole of a
  file in examples/quickstart/. CI builds that against an install, so it defines every name
  that it uses. In docs/internals/ and CONTRIBUTING.md it is any run of lines of any file.
- Each quick start is shown in a user's page, and a .cu one has its nvcc line there.
- Links, their anchors, paths of the source tree and the library's names all exist.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent

QUICKSTART = "examples/quickstart/"
FENCE = re.compile(
    r"(?:^<!-- from: (?P<path>\S+) -->\n)?^```(?P<language>\S*)\n(?P<code>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
NOT_CODE = {"", "sh", "json", "text"}
TESTS_MACROS = re.compile(r"\b(SIZED|LAUNCH|CHECK_WM|CHECK_CUDA|assert_ok|dawdle)\b")
LIBRARY_NAME = re.compile(r"\b(?:wmi?|WMI?|WORKMEM)_\w*[^\W_]\b")
FOLDERS = "include|detail|src|cli|sim|bench|tests|examples|scripts|docs|cmake|python"
SOURCE_PATH = re.compile(rf"`((?:{FOLDERS})/[a-z0-9_./-]*)`")


def pages(root: Path) -> list[Path]:
    return sorted([*root.glob("*.md"), *root.glob("docs/**/*.md")])


def is_for_users(page: Path) -> bool:
    return page.parent.name != "internals" and page.name != "CONTRIBUTING.md"


def is_excerpt(code: str, source: str) -> bool:
    """Whether `code` is consecutive lines of `source`, give or take their common indentation."""
    lines, length = source.splitlines(keepends=True), code.count("\n")
    runs = ("".join(lines[at : at + length]) for at in range(len(lines)))
    return length > 0 and dedent(code) in map(dedent, runs)


def code_faults(root: Path, page: Path, text: str) -> Iterator[str]:
    for block in FENCE.finditer(text):
        path, code = block["path"], block["code"]
        if not path:
            if block["language"] not in NOT_CODE and page.name != "api.md":
                yield f"a block of {block['language']} has no <!-- from: PATH --> above it"
        elif not (root / path).is_file():
            yield f"there is no {path}"
        elif not is_for_users(page):
            if not is_excerpt(code, (root / path).read_text()):
                yield f"a snippet is not in {path}"
        elif not path.startswith(QUICKSTART):
            yield f"{path} is not installed: show a whole program from {QUICKSTART}"
        elif code != (root / path).read_text():
            yield f"a block is not the whole of {path}: run scripts/check_manual.py --fix"
    if is_for_users(page):
        for name in sorted(set(TESTS_MACROS.findall(text))):
            yield f"{name} is not installed"


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {
        re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
        for heading in headings
    }


def reference_faults(
    root: Path, page: Path, text: str, names: set[str]
) -> Iterator[str]:
    prose = FENCE.sub("", text)
    for target in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`]*`", "", prose)):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        if not linked.exists() or (anchor and anchor not in anchors(linked)):
            yield f"the link to {target} is broken"
    for path in SOURCE_PATH.findall(prose):
        if (
            not (root / path).exists()
            and not (root / "include/workmem" / path).exists()
        ):
            yield f"there is no {path}"
    for name in sorted(set(LIBRARY_NAME.findall(re.sub(r"#\S*", "", prose))) - names):
        yield f"{name} is not in the source"


def quickstart_faults(root: Path) -> Iterator[str]:
    manual = "".join(page.read_text() for page in pages(root) if is_for_users(page))
    for program in sorted((root / QUICKSTART).glob("*.*")):
        if f"<!-- from: {QUICKSTART}{program.name} -->" not in manual:
            yield f"{QUICKSTART}{program.name}: no user's page shows it"
        line = rf"^nvcc .* {re.escape(program.name)} .*~/\.local"
        if program.suffix == ".cu" and not re.search(
            line, manual.replace("\\\n", ""), re.MULTILINE
        ):
            yield f"{QUICKSTART}{program.name}: no user's page has its nvcc line"


def source_names(root: Path) -> set[str]:
    files = [
        path for folder in FOLDERS.split("|") for path in root.glob(f"{folder}/**/*.*")
    ]
    suffixes = {".h", ".cuh", ".hpp", ".c", ".cu", ".cmake", ".sh"}
    sources = [
        *root.glob("CMakeLists.txt"),
        *(path for path in files if path.suffix in suffixes),
    ]
    return {name for path in sources for name in LIBRARY_NAME.findall(path.read_text())}


def faults(root: Path) -> Iterator[str]:
    names = source_names(root)
    for page in pages(root):
        text = page.read_text()
        for fault in (
            *code_faults(root, page, text),
            *reference_faults(root, page, text, names),
        ):
            yield f"{page.relative_to(root)}: {fault}"
    yield from quickstart_faults(root)


def copy_programs(root: Path) -> None:
    def refreshed(block: re.Match[str]) -> str:
        path = block["path"] or ""
        if not path.startswith(QUICKSTART) or not (root / path).is_file():
            return block[0]
        return f"<!-- from: {path} -->\n```{block['language']}\n{(root / path).read_text()}```"

    for page in filter(is_for_users, pages(root)):
        page.write_text(FENCE.sub(refreshed, page.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--fix", action="store_true")
    root = Path(__file__).resolve().parent.parent
    if parser.parse_args().fix:
        copy_programs(root)
    sys.exit("\n".join(faults(root)) or 0)


if __name__ == "__main__":
    main()
