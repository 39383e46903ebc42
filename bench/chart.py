"""Draws the charts of the README and the manual from wm-bench's rows, with matplotlib.

build/wm-bench heap/ | python3 bench/chart.py times docs/heap-times.svg
build/wm-bench heap-fullness/ | python3 bench/chart.py fullness docs/heap-fullness.svg
"""

import argparse
import csv
import re
import sys

import matplotlib.pyplot as plt

Rows = dict[tuple[str, str], float]  # by case and variant

CASES = {
    "burst-16": "a million at once, 16 B",
    "burst-256": "256 B",
    "burst-4096": "4 KiB",
    "burst-16..4096": "16 B to 4 KiB",
    "churn-64": "16 in each of a million threads, 64 B",
    "lone-64": "by lone lanes in a loop, 64 B",
    "age-64": "a step of a long run, 64 B",
    "block-16384..1048576": "one a block, 16 KiB to 1 MiB",
    "small-burst-16..4096": "10,000 at once, 16 B to 4 KiB",
    "small-churn-64": "16 in each of 256 threads, 64 B",
}
COLOURS = {"workmem": "#1f6feb", "built-in": "#8c959f"}
PEER_COLOUR = "#d29922"
POINT = re.compile(r"heap-fullness/(\w+)-([\d.]+),(\w+)/(\d+)%")


def draw_times(rows: Rows) -> None:
    times: dict[str, dict[int, float]] = {}
    for (name, variant), value in rows.items():
        case = name.removeprefix("heap/")
        if case in CASES and variant != "floor":
            times.setdefault(variant, {})[list(CASES).index(case)] = value
    if not times:
        sys.exit("chart: standard input has no rows of heap/")
    _, axes = plt.subplots(figsize=(8, 6), layout="constrained")
    height = 0.8 / len(times)
    slowest_last = sorted(times, key=lambda variant: max(times[variant].values()))
    for place, variant in enumerate(slowest_last):
        bars = axes.barh(
            [row + place * height for row in times[variant]],
            list(times[variant].values()),
            height,
            label=variant,
            color=COLOURS.get(variant, PEER_COLOUR),
        )
        axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=8)
    middles = [row + 0.4 - height / 2 for row in range(len(CASES))]
    axes.set_yticks(middles, list(CASES.values()))
    axes.invert_yaxis()
    axes.set(xscale="log", xlim=(10, 1e8), xlabel="microseconds, on a log scale")
    axes.set_title("malloc and free")
    axes.legend(frameon=False, loc="lower right")


def draw_fullness(rows: Rows) -> None:
    """A column for each kind of work, and a line for each mix of sizes."""
    works: dict[str, dict[str, list[tuple[int, float, float]]]] = {}
    for (name, variant), time in rows.items():
        if point := POINT.fullmatch(name):
            work, sizes, live, percent = point.groups()
            line = works.setdefault(work, {}).setdefault(f"{sizes} B, {live} live", [])
            line.append((int(percent), time, rows[f"{name}/nulls", variant]))
    if not works:
        sys.exit("chart: standard input has no rows of heap-fullness/")
    figure, grid = plt.subplots(
        2,
        len(works),
        figsize=(9, 5.5),
        sharex=True,
        sharey="row",
        squeeze=False,
        height_ratios=[2, 1],
        layout="constrained",
    )
    for (work, lines), (above, below) in zip(works.items(), grid.T):
        for label, points in lines.items():
            percents, times, nulls = zip(*sorted(points))
            above.plot(percents, [t / times[0] for t in times], ".-", label=label)
            below.plot(percents, nulls, ".-")
        above.set(title=work, yscale="log")
        above.yaxis.set_major_formatter("{x:g}×")
        below.set_xlabel("% full, counting rounded sizes")
        for axes in (above, below):
            axes.axvline(80, color=COLOURS["built-in"], linestyle=":", linewidth=1)
    grid[0, 0].set_ylabel("time, over that at 20% full")
    grid[1, 0].set_ylabel("% NULL")
    handles, labels = grid[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)


def main() -> None:
    charts = {"times": draw_times, "fullness": draw_fullness}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("chart", choices=charts)
    parser.add_argument("output")
    options = parser.parse_args()
    table = csv.reader(sys.stdin, delimiter="\t")
    rows = {(name, variant): float(value) for name, variant, value, _unit in table}
    plt.rcParams.update(
        {"svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}
    )
    charts[options.chart](rows)
    plt.savefig(options.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
