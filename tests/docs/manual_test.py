"""The manual agrees with the source, and the scripts that say so can fail.

Usage: PYTHONPATH=scripts python3 tests/docs/manual_test.py
"""

import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

import api_reference
import check_manual
import plant

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = "int main() {\n    int a = WM_OK;\n    return a;\n}\n"
MARK = "<!-- from: examples/quickstart/a.cu -->\n"
PAGE = f"# A page\n\n{MARK}```cuda\n{PROGRAM}```\n\n```sh\nnvcc -O3 a.cu \\\n -I ~/.local\n```\n"


class Tree(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)


class Manual(Tree):
    def faults(self, page: str, internal: str = "") -> str:
        self.write("examples/quickstart/a.cu", PROGRAM)
        self.write("tests/b.cu", PROGRAM)
        self.write("docs/a.md", page)
        self.write("docs/internals/b.md", internal)
        return "\n".join(check_manual.faults(self.root))

    def test_ours_has_no_fault(self) -> None:
        self.assertEqual(list(check_manual.faults(ROOT)), [])

    def test_a_sound_page_passes(self) -> None:
        self.assertEqual(self.faults(PAGE + "[`WM_OK`](a.md#a-page) `tests/b.cu`"), "")

    def test_each_fault_is_named(self) -> None:
        for page, fault in (
            (PAGE.replace("    int a = WM_OK;\n", ""), "not the whole of"),
            (PAGE + "```c\nf();\n```\n", "has no <!-- from"),
            (
                PAGE.replace("examples/quickstart/a.cu", "tests/b.cu"),
                "b.cu is not installed",
            ),
            (PAGE + "`CHECK_WM(x)`", "CHECK_WM is not installed"),
            (PAGE + "[b](b.md)", "b.md is broken"),
            (PAGE + "[b](#no-page)", "#no-page is broken"),
            (PAGE + "`src/c.c`", "there is no src/c.c"),
            (PAGE + "`wm_nothing`", "wm_nothing is not in the source"),
            (PAGE.replace("nvcc", "cc"), "has its nvcc line"),
            ("", "no user's page shows it"),
        ):
            with self.subTest(fault):
                self.assertIn(fault, self.faults(page))

    def test_internals_may_show_consecutive_lines(self) -> None:
        block = "<!-- from: tests/b.cu -->\n```c\n{}```\n".format
        self.assertEqual(self.faults(PAGE, block("int a = WM_OK;\nreturn a;\n")), "")
        for code in "return a;\nint a = WM_OK;\n", "int a\n", "":
            self.assertIn("is not in tests/b.cu", self.faults(PAGE, block(code)))

    def test_fixing_restores_the_program(self) -> None:
        self.faults(PAGE.replace(PROGRAM, ""))
        check_manual.copy_programs(self.root)
        self.assertEqual((self.root / "docs/a.md").read_text(), PAGE)


HEADER = """/* A part. */
#ifndef A_H

/* The modes. */
enum { WM_ONE = 1, WM_TWO = 2 };

/* A thing. */
typedef struct wm_thing {
    int shown;
    int wmi_hidden;
} wm_thing;

/* ---- Calls ----
 *
 * Waits:   no.
 * Capture: refused.
 * Threads: any. */

/* Does it.
 *
 * Waits:   for the
 *          stream.
 * Errors:  none. */
static inline int wm_do(int a) {
    return wmi_do(a);
}

#endif
"""


class Reference(Tree):
    def reference(self, header: str, detail: str = "") -> tuple[str, list[str]]:
        self.write("a.h", header)
        self.write("detail/b.h", detail)
        return api_reference.reference(self.root)

    def test_ours_is_whole_and_fresh(self) -> None:
        page = (ROOT / "docs/api.md").read_text()
        self.assertEqual(api_reference.reference(ROOT / "include/workmem"), (page, []))

    def test_it_shows_what_is_public_and_no_more(self) -> None:
        page, faults = self.reference(HEADER)
        self.assertEqual(faults, [])
        self.assertIn("[`WM_TWO`](#wm_one)", page)
        self.assertIn("    int shown;\n} wm_thing;", page)
        self.assertIn("int wm_do(int a);\n```\n\nDoes it.", page)
        self.assertIn("- **Waits:** for the stream.\n- **Capture:** refused.", page)
        self.assertNotIn("wmi_", page)

    def test_what_is_missing_is_named(self) -> None:
        for old, new, fault in (
            (" * Errors:  none.", " *", "wm_do needs a line for Errors"),
            (" * Capture: refused.\n", "", "wm_do needs a line for Capture"),
            ("/* A thing. */\n", "", "wm_thing needs a comment"),
            (
                "/* Does it.",
                "/* ---- Others ---- */\n\n/* Does it.",
                "for Capture, Threads",
            ),
            (
                "#endif",
                "extern int wm_count;",
                "wm_count is declared in no public header",
            ),
        ):
            with self.subTest(fault):
                self.assertIn(fault, str(self.reference(HEADER.replace(old, new))[1]))
        self.assertIn(
            "WM_LIMIT", str(self.reference(HEADER, "#define WM_LIMIT 1\n")[1])
        )


class Plants(Tree):
    def test_a_plant_needs_one_place_and_its_test(self) -> None:
        self.write("src/a.c", "once twice twice")
        self.write("tests/a/a_test.cu", "TEST(holds)")
        sound = plant.Plant("a/a", "a fault", "src/a.c", "once", "", "a_test holds")
        self.assertIsNone(plant.why_stale(sound, self.root))
        for change in (
            {"find": "twice"},
            {"find": "never"},
            {"file": "src/b.c"},
            {"test": "b_test holds"},
            {"test": "a_test other"},
        ):
            with self.subTest(change):
                self.assertIsNotNone(
                    plant.why_stale(replace(sound, **change), self.root)
                )


if __name__ == "__main__":
    unittest.main()
