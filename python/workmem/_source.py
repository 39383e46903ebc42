"""CUDA source: the headers, and what a kernel's declaration says."""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_IGNORED = re.compile(
    r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', re.DOTALL
)
_KERNEL = re.compile(
    r"(?:template\s*<(?P<template>[^;{}()]*)>\s*)?(?P<extern>extern\s*\"C\"\s*)?"
    r"(?:(?:static|void|__launch_bounds__\s*\([^()]*\))\s*)*__global__\b"
    r"[^;{}]*?\b(?P<name>(?!__)\w+)\s*\((?P<parameters>[^;{}()]*)\)\s*\{"
)
_QUALIFIERS = {
    "const",
    "volatile",
    "struct",
    "__restrict__",
    "__restrict",
    "__grid_constant__",
}


def get_include() -> str:
    """Gives the folder to put on a compiler's include path for <workmem/workmem.cuh>."""
    return str(Path(__file__).parent / "include")


@functools.cache
def headers_digest() -> str:
    """Changes when any header does."""
    digest = hashlib.sha256()
    for path in sorted(Path(get_include()).rglob("*.*")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class Declared(NamedTuple):
    """A parameter as it is written."""

    name: str
    type: str  # without qualifiers, and without the last * of a pointer
    is_pointer: bool
    is_const: bool


class Declaration(NamedTuple):
    """A kernel's definition, as far as its text shows."""

    parameters: list[Declared]
    template: list[str]  # the names of its template parameters
    is_extern_c: bool
    is_top_level: bool  # outside every brace and preprocessor condition

    @property
    def takes_any_space(self) -> bool:
        return bool(self.template and self.parameters) and (
            self.parameters[0].type == self.template[0]
        )


def _split(text: str) -> list[str]:
    """Splits at the commas outside angle brackets."""
    return [
        part
        for part in re.split(r",(?![^<>]*>)", text)
        if part.strip() not in ("", "void")
    ]


def _declared(text: str) -> Declared:
    text = text.partition("=")[0]
    words = re.findall(r"\w+|\S", re.sub(r"(\w+)\s*\[[^]]*\]", r"*\1", text))
    kept = [word for word in words if word not in _QUALIFIERS]
    unnamed = len(kept) < 2 or kept[-1] in ("*", ">", "int", "long", "short", "char")
    name = "" if unnamed else kept.pop()
    is_pointer = kept[-1:] == ["*"]
    is_const = is_pointer and "const" in words[: words.index("*")]
    return Declared(
        name, " ".join(kept[:-1] if is_pointer else kept), is_pointer, is_const
    )


def declarations(code: str) -> dict[str, Declaration]:
    """Finds the kernels that are defined once, in plain text. One made by a macro is not found."""
    text = _IGNORED.sub(lambda match: '"C"' if match[0] == '"C"' else " ", code)
    text = re.sub(r"(?m)^\s*#\s*define(?:.*\\\n)*.*", "", text)
    matches = list(_KERNEL.finditer(text))
    counts = Counter(match["name"] for match in matches)
    found = {}
    for match in matches:
        if counts[match["name"]] == 1:
            before = text[: match.start()]
            directives = re.findall(r"(?m)^\s*#\s*(if|endif)", before)
            found[match["name"]] = Declaration(
                [_declared(part) for part in _split(match["parameters"])],
                [
                    part.partition("=")[0].split()[-1]
                    for part in _split(match["template"] or "")
                ],
                bool(match["extern"]),
                before.count("{") == before.count("}")
                and directives.count("if") == directives.count("endif"),
            )
    return found


class Source:
    """What to give NVRTC for a module. It needs no GPU."""

    def __init__(
        self,
        code: str,
        dropin: bool,
        options: Iterable[str],
        name_expressions: Iterable[str],
    ) -> None:
        if not isinstance(code, str):
            raise TypeError(
                f"code must be a string of CUDA source, not {type(code).__name__}"
            )
        if isinstance(options, str) or isinstance(name_expressions, str):
            raise TypeError("options and name_expressions are sequences of strings")
        self.code = (
            f"#include <workmem/dropin.cuh>\n#line 1\n{code}" if dropin else code
        )
        # Caches go by the source and the options, and know nothing of included files.
        self.options = (
            *options,
            f"-I{get_include()}",
            f"-DWMI_HEADERS={headers_digest()}",
        )
        if not any(option.lstrip("-").startswith("std") for option in self.options):
            self.options += ("-std=c++17",)
        self.kernels = declarations(code)
        names = list(name_expressions) + [
            name
            for name, found in self.kernels.items()
            if found.is_top_level
            and not found.is_extern_c
            and len(found.template) == found.takes_any_space
        ]
        self.expressions = sorted(
            {each for name in names for each in self.instances(name)}
        )

    def declaration(self, name: str) -> Declaration | None:
        return self.kernels.get(name.partition("<")[0].rpartition("::")[2].strip())

    def instances(self, name: str) -> list[str]:
        """As WM_KERNEL: a template on its workspace has two, whose other arguments follow."""
        found = self.declaration(name)
        base, _, rest = name.partition("<")
        if not (found and found.takes_any_space) or rest.lstrip().startswith("wm_s"):
            return [name]
        rest = f", {rest}" if rest else ">"
        return [f"{base}<{space}{rest}" for space in ("wm_space", "wm_shared_space")]
