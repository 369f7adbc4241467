"""Draws the report that `benchmark.py --json` wrote as SVG: benchmark_chart.py REPORT > chart.svg"""

import json
import sys
from html import escape
from pathlib import Path

ROWS = ("short", "deltas", "steps", "link", "continue", "batch")
PANEL, BAR, LINE, NAME, HEIGHT = 400, 250, 20, 60, 150


def panel(row, left, top):
    times = sorted((each["ms"], name) for name, each in row["medians"].items() if name != "floor")
    yield f'<text x="{left}" y="{top}" font-weight="bold">{escape(row["title"].partition(":")[0])}</text>'
    for place, (ms, name) in enumerate(times, 1):
        y, width = top + place * LINE, max(1, round(BAR * ms / times[-1][0]))
        colour = "#0969da" if name == "yoker" else "#afb8c1"
        yield f'<text x="{left}" y="{y}">{name}</text>'
        yield f'<rect x="{left + NAME}" y="{y - 11}" width="{width}" height="14" rx="2" fill="{colour}"/>'
        yield f'<text x="{left + NAME + width + 6}" y="{y}">{ms:,.0f} ms</text>'


def main(path):
    rows = json.loads(Path(path).read_text())["rows"]
    drawn = [rows[name] for name in ROWS if name in rows]
    size = f'width="{2 * PANEL + 20}" height="{(len(drawn) + 1) // 2 * HEIGHT}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">')
    print(f'<rect {size} fill="#fff"/>')
    for index, row in enumerate(drawn):
        print(*panel(row, 20 + index % 2 * PANEL, 28 + index // 2 * HEIGHT), sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main(sys.argv[1])
