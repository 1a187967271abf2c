"""Usage: report.py RESULTS.json CHART.svg

Turns what bench.py --peers --json wrote into the table and the chart of docs/performance.md.
"""

import json
import math
import sys
from pathlib import Path

from timing import spread

LEFT, DOUBLING, ROW, TOP = 230, 90, 22, 50
PEERS = {"onnxruntime": "ONNX Runtime", "pytorch": "PyTorch"}
COLOURS = {"XLA:CPU": "#c8552b", "the fastest of XLA:CPU, PyTorch and ONNX Runtime": "#3b6ea5"}

rows = json.loads(Path(sys.argv[1]).read_text())
peers = sorted({peer for row in rows.values() for peer in row["peers"]})


def milliseconds(seconds):
    return f"{seconds * 1e3:.3g}" if seconds else ""


print("| workload | Kiln | XLA:CPU |", " | ".join(map(PEERS.get, peers)), "| XLA over Kiln |")
print("|---" * (4 + len(peers)) + "|")
for name, row in rows.items():
    times = [row["kiln_s"], row["xla_s"], *(row["peers"].get(peer) for peer in peers)]
    ratio = row["xla_s"] / row["kiln_s"]
    print(f"| `{name}` |", " | ".join(map(milliseconds, times)), f"| {ratio:.2f} |")

print("\nOver XLA:CPU:", spread([row["xla_s"] / row["kiln_s"] for row in rows.values()]))
if twinned := [row for row in rows.values() if row["peers"]]:
    leads = [min(row["xla_s"], *row["peers"].values()) / row["kiln_s"] for row in twinned]
    print("Over the fastest peer:", spread(leads))

doublings = math.ceil(max(math.log2(row["xla_s"] / row["kiln_s"]) for row in rows.values()))
width, height = LEFT + doublings * DOUBLING + 30, TOP + ROW * len(rows) + 25
parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
for i, (label, colour) in enumerate(COLOURS.items()):
    parts.append(f'<text x="{LEFT}" y="{18 + 16 * i}" fill="{colour}">Speed-up over {label}</text>')
for i in range(doublings + 1):
    x = LEFT + i * DOUBLING
    parts.append(f'<path d="M{x} {TOP - 4}V{height - 22}" stroke="#ccc"/>')
    parts.append(f'<text x="{x}" y="{height - 8}" text-anchor="middle">{2**i}x</text>')
for i, (name, row) in enumerate(rows.items()):
    y = TOP + i * ROW
    parts.append(f'<text x="10" y="{y + 12}">{name}</text>')
    others = [row["xla_s"], *([min(row["xla_s"], *row["peers"].values())] if row["peers"] else [])]
    for j, (seconds, colour) in enumerate(zip(others, COLOURS.values(), strict=False)):
        length = DOUBLING * math.log2(seconds / row["kiln_s"])
        bar = f"M{LEFT} {y + 4 + 8 * j}h{length:.1f}"
        parts.append(f'<path d="{bar}" stroke="{colour}" stroke-width="7"/>')
svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
Path(sys.argv[2]).write_text(
    "\n".join([svg, 'font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])
)
