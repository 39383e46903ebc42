#!/usr/bin/env python3
"""Writes docs/api.md from the comments in the public headers. CONTRIBUTING.md has their form.

It fails if a public name has no comment, or a call lacks one of its facts.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

FACTS = ("Waits", "Capture", "Threads", "Errors")
PUBLIC = r"\b(?:wm_|WM_|wm::)\w+"
BUILD_SWITCHES = {
    "WM_CHECKED",
    "WM_SIMULATOR",
}  # which the headers test, and do not define
COMMENT = r"/\*.*?\*/"
# A comment or a directive, at the start of a line; or any run of code up to the end of a line.
PIECE = re.compile(
    rf"^{COMMENT}\n|^#(?:\\\n|[^\n])*\n|(?:{COMMENT}|[^\n])*\n",
    re.MULTILINE | re.DOTALL,
)
INTRODUCTION = """\
<!-- Written by scripts/api_reference.py. Edit the comments in include/workmem/ instead. -->
# API reference

Every public name, by header. Each call has four facts:

- **Waits:** what it blocks for.
- **Capture:** whether it may be called while a stream is being captured into a CUDA graph. A call
  that is *refused* returns `WM_ERROR_UNSUPPORTED`, and the capture goes on.
- **Threads:** its thread safety. *Any* means from any number of threads at once.
- **Errors:** its own failures, beside the [usual ones](#workmemh).
"""


@dataclass
class Entry:
    """A comment, and the declarations under it up to a blank line."""

    text: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    declarations: list[str] = field(default_factory=list)

    def names(self) -> list[str]:
        return list(
            dict.fromkeys(name for d in self.declarations for name in names_in(d))
        )


def without_comments(code: str) -> str:
    return re.sub(COMMENT, "", code, flags=re.DOTALL)


def is_call(declaration: str) -> bool:
    return bool(re.match(r"(?!#|typedef)[^{(=]*\bwm(_|::)\w+\(", declaration))


def names_in(declaration: str) -> list[str]:
    """The public names that a declaration introduces."""
    code = without_comments(declaration)
    if code.startswith("#"):
        return re.findall(r"^#define (WM_\w+)", code)
    if is_call(code):
        return re.findall(rf"({PUBLIC})\(", code)[:1]
    if code.startswith("__constant__"):
        return re.findall(rf"({PUBLIC});", code)
    head = re.split(r"[{(]", code)[0]
    kinds = re.findall(rf"\b(?:struct|class|enum|using) ({PUBLIC})", head)
    if head.startswith("typedef"):
        kinds += re.findall(rf"({PUBLIC});\s*$", code)
    return kinds + (
        re.findall(r"[{,]\s*(WM_\w+)", code) if re.search(r"\benum\b", head) else []
    )


def read_comment(comment: str) -> Entry:
    text = re.sub(r"^/\* ?|^ \* ?(?!/)| ?\*/\n$", "", comment, flags=re.MULTILINE)
    text, *labelled = re.split(rf"^({'|'.join(FACTS)}): ", text, flags=re.MULTILINE)
    facts = zip(labelled[::2], labelled[1::2], strict=True)
    return Entry(text.strip(), {label: " ".join(fact.split()) for label, fact in facts})


def read_entries(header: str) -> Iterator[Entry]:
    entry, code = Entry(), ""
    for piece in PIECE.findall(header + "\n"):
        if code or piece[0] not in "/#\n":
            code += piece
            bare = without_comments(code).rstrip()
            if bare.count("{") == bare.count("}") and bare.endswith((";", "}")):
                entry.declarations.append(code.rstrip())
                code = ""
        elif piece.startswith("#define"):
            entry.declarations.append(piece.rstrip())
        elif piece[0] != "#" and "clang-format" not in piece:
            yield entry
            entry = read_comment(piece) if piece[0] == "/" else Entry()


def shown(declaration: str) -> str:
    """A declaration without its bodies, private members and hidden parameters."""
    if declaration.startswith("#"):
        name, value = re.findall(
            r"(#define \w+(?:\(.*?\))?)(.*)", declaration, re.DOTALL
        )[0]
        return str(name if re.search(r"(?i)wmi_|\{", value) else name + value)
    for pattern, replacement in (
        (r"(?ms)^\n  private:\n.*?^(?=\};)", ""),
        (r"(?m)\n +: [^{]*\{(\}|\n(?:[^\n]*\n)*?    \})$", ";"),
        (r"(?m)\) : [^\n]*\{\}$", ");"),
        (r"(?m)typedef wmi_iterator<.*> (\w+);", r"class \1; /* random access */"),
        (r"(?ms)^( *)([^\n]*\)(?: const)?)(?: : [^\n]*)? \{\n.*?^\1\}$", r"\1\2;"),
        (r"(?ms)^ +static_assert\(.*?\);\n", ""),
        (r",\s*(wmi_site \w+ = wmi_site\(\)|WMI_AT)", ""),
        (r"wmi_exactly<(\w+)>", r"\1"),
        (r"wmi_index", "size_t"),
        (r"wmi_heap_at ", "const wm_heap_ref &"),
        (r" : public wmi_owner<(\w+), \w+>", r" /* owns a \1 */"),
        (r"WMI_INLINE ", ""),
        (r"wmi_array_number", "unsigned"),
        (r"wmi_dynamic_extent", "dynamic_extent"),
        (r",\s+class = wmi_\w+<.*?>", ""),
        (r"(?m)^ +[^\n]*\bwmi(_\w+)?\b[^\n]*; *(/\*.*\*/)?\n", ""),
        (r" : wmi_\w+<\w+>", ""),
        (r"WMI_API |static inline |__forceinline__ ", ""),
        (r"WMI_DEVICE", "__device__"),
        (r"\{\n\n+", "{\n"),
        (r"\n\n+\}", "\n}"),
        (r"\{\n\}", "{ /* private */ }"),
    ):
        declaration = re.sub(pattern, replacement, declaration)
    return wrapped(declaration) if is_call(declaration) else declaration


def wrapped(call: str) -> str:
    """A prototype, broken at commas to 100 columns."""
    template, rest = re.findall(r"(?s)(template <[^\n]*>\n)?(.*)", call)[0]
    first, *parameters = " ".join(rest.split()).split(", ")
    lines = [first]
    for parameter in parameters:
        fits = len(lines[-1]) + len(parameter) < 98
        lines[-1] += f", {parameter}" if fits else ","
        lines += [] if fits else [f"    {parameter}"]
    return str(template) + "\n".join(lines)


def markdown(text: str) -> str:
    """Sets code in a comment's prose as code. Indented lines are code already."""
    name = r"(?:-D|\b)(?:wmi?|WMI?|WORKMEM|_)_\w*(?:\([^()\n]*\))?|\b_INIT\b"

    def mark(line: str) -> str:
        return re.sub(
            rf"`[^`]*`|({name})", lambda m: f"`{m[1]}`" if m[1] else m[0], line
        )

    lines = (
        line if line.startswith("    ") else mark(line) for line in text.split("\n")
    )
    return re.sub(
        r"examples/quickstart/\w+\.\w+", r"[\g<0>](../\g<0>)", "\n".join(lines)
    )


def header_lines(path: Path, named: dict[str, str], faults: list[str]) -> Iterator[str]:
    """A header's part of the page. Adds each name's heading to `named`."""
    yield f"## {path.name}"
    _, top, *entries = read_entries(path.read_text())
    shared = top.facts
    yield markdown(top.text)
    for entry in entries:
        names = entry.names()
        if heading := re.match(r"(?s)---- (.*?) ----\s*(.*)", entry.text):
            shared = entry.facts
            yield from (f"### {heading[1]}", markdown(heading[2]))
        if not names:
            continue
        public = [
            declaration for declaration in entry.declarations if names_in(declaration)
        ]
        calls = list(filter(is_call, public))
        title = f"`{names[0]}`, overloaded" if names[0] in named else f"`{names[0]}`"
        named.update({name: title for name in names if name not in named})
        facts = (shared if calls else {}) | entry.facts
        if calls and all("WMI_DEVICE" in call for call in calls):
            facts.setdefault("Capture", "with its kernel.")
        missing = [fact for fact in FACTS if calls and not facts.get(fact)]
        if not entry.text or missing:
            lack = (
                "a line for " + ", ".join(missing)
                if entry.text
                else "a comment above it"
            )
            faults.append(f"{path.name}: {names[0]} needs {lack}")
        yield f"#### {title}"
        yield "```cuda\n" + "\n".join(map(shown, public)) + "\n```"
        yield markdown(entry.text)
        yield "\n".join(
            f"- **{fact}:** {markdown(facts[fact])}" for fact in FACTS if fact in facts
        )


def link(text: str, heading: str) -> str:
    return (
        f"[`{text}`](#{re.sub(r'[^a-z0-9_-]', '', heading.lower().replace(' ', '-'))})"
    )


def reference(folder: Path) -> tuple[str, list[str]]:
    """The page for the headers in `folder`, and what they lack."""
    first = [
        "workmem",
        "status",
        "heap",
        "lists",
        "vector",
        "dropin",
        "arena",
        "space",
        "reduce",
        "args",
    ]
    headers = [*folder.glob("*.h"), *folder.glob("*.cuh")]
    headers.sort(
        key=lambda h: ([*first, h.stem].index(h.stem), h.stem, h.suffix != ".h")
    )
    headers += folder.glob("*.hpp")
    named: dict[str, str] = {}
    faults: list[str] = []
    index, body = ["| Header | Names |", "|---|---|"], list[str]()
    for header in headers:
        before = len(named)
        body += header_lines(header, named, faults)
        names = ", ".join(link(name, named[name]) for name in list(named)[before:])
        index.append(f"| {link(header.name, header.name)} | {names} |")
    for path in sorted([*folder.rglob("*.h"), *folder.rglob("*.cuh")]):
        code = re.sub(r'"[^"\n]*"', "", without_comments(path.read_text()))
        for name in sorted(set(re.findall(PUBLIC, code)) - set(named) - BUILD_SWITCHES):
            faults.append(
                f"{path.relative_to(folder)}: {name} is declared in no public header"
            )
    return "\n\n".join(
        filter(None, [INTRODUCTION.strip(), "\n".join(index), *body])
    ) + "\n", faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing; fail if it is stale"
    )
    root = Path(__file__).resolve().parent.parent
    page = root / "docs/api.md"
    text, faults = reference(root / "include/workmem")
    if not parser.parse_args().check:
        page.write_text(text)
    elif page.read_text() != text:
        faults.append("docs/api.md is stale: run scripts/api_reference.py")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
