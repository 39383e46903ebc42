"""scripts/check_structure.py passes a sound tree, and names each kind of violation planted in it."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check_structure.py"
SOUND = {
    "build/CMakeCache.txt": "",
    "sim/include/cuda_runtime.h": "",
    "include/workmem/status.h": "typedef int wm_status;\n",
    "include/workmem/heap.h": '#include "status.h"\nwm_status wm_heap_reset(void);\n',
    "include/workmem/heap.cuh": '#include "detail/heap/slab.cuh"\n',
    "include/workmem/detail/heap/slab.cuh": '#include "../../heap.h"\n',
    "src/common/error.c": "int fail(void) { return 1; }\n",
    "src/heap/heap.h": "int grow(void), fail(void);\n",
    "src/heap/heap.c": '#include "heap.h"\nint create(void) { return fail(); }\n',
    "src/heap/grow.c": '#include "heap.h"\nint grow(void) { return 0; }\n',
    "cli/main.c": "int print(void);\nint options;\nint main(void) { return print(); }\n",
    "cli/print.c": "int print(void) { return 0; }\n",
    "tests/heap/heap_test.c": "",
}


def check(added: dict[str, str]) -> tuple[int, str]:
    """The exit status and the output, with this text added to the ends of these files."""
    with tempfile.TemporaryDirectory() as folder:
        files = SOUND | {
            name: SOUND.get(name, "") + text for name, text in added.items()
        }
        files["build/compile_commands.json"] = json.dumps(
            [
                {
                    "directory": folder,
                    "file": f"{folder}/{name}",
                    "command": f"cc -o x -c {name}",
                }
                for name in files
                if name.endswith(".c")
            ]
        )
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        command = [sys.executable, str(SCRIPT), "build"]
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=False
        )
    return result.returncode, result.stdout + result.stderr


class Structure(unittest.TestCase):
    def refuses(self, name: str, text: str, message: str) -> None:
        status, output = check({name: text + "\n"})
        self.assertEqual(status, 1)
        self.assertRegex(output, message)

    def test_a_sound_tree_passes(self) -> None:
        self.assertEqual(check({}), (0, ""))

    def test_a_part_uses_no_later_one(self) -> None:
        later = "#if 0\n#include <workmem/heap.h>\n#endif"
        self.refuses("src/arena/arena.c", later, "arena may not use heap")
        call = "int grow(void);\nint retry(void) { return grow(); }"
        self.refuses(
            "src/common/retry.c", call, "uses grow of .* common may not use heap"
        )

    def test_no_cycles(self) -> None:
        self.refuses(
            "src/heap/heap.c", "int reset(void) { return grow(); }", "cycle.*uses grow"
        )
        variable = "extern int options;\nint verbose(void) { return options; }"
        self.refuses("cli/print.c", variable, "cycle.*uses options")
        circle = '#if 0\n#include "../../heap.cuh"\n#endif'
        self.refuses("include/workmem/detail/heap/slab.cuh", circle, "cycle.*slab.cuh")

    def test_headers_use_only_what_is_installed(self) -> None:
        self.refuses(
            "include/workmem/heap.h",
            '#include "../../src/heap/heap.h"',
            "not installed",
        )

    def test_public_headers_stand_alone(self) -> None:
        self.refuses(
            "include/workmem/arena.h", "wm_status f(void);", "arena.h does not compile"
        )
        self.refuses("include/workmem/arena.h", "int class;", r"alone, by c\+\+")
        self.refuses(
            "include/workmem/arena.cuh", "wm_status f();", "arena.cuh does not compile"
        )
        macro = "int f(void);\n#define WM_EMPTY wm_heap_reset()"
        self.refuses("include/workmem/arena.h", macro, "macro that needs wm_heap_reset")

    def test_files_lie_in_their_parts(self) -> None:
        headers = [
            "include/workmem/misc.h",
            "include/workmem/device/a.h",
            "include/a.h",
        ]
        for name in [
            *headers,
            "src/a.h",
            "src/misc/a.h",
            "tests/a_test.c",
            "tests/misc/a_test.c",
        ]:
            self.refuses(name, "int f(void);", f"{name} belongs to no part")


if __name__ == "__main__":
    unittest.main()
