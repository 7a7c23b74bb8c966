"""Simulated machines of 64 to 1,024 CPUs with 64 events."""

import json
import subprocess

from harness import Context, print_table

MACHINES = (2, 32), (8, 32), (16, 32), (32, 32)
HEADINGS = {
    "plan_ms": "planning ms",
    "aggregate_ms": "aggregation ms",
    "resident_mb": "resident MB",
    "scrape_ms": "first scrape ms",
    "held_up_ms": "held up by a per-CPU reply ms",
    "swap_ms": "held up by a new plan ms",
}
LIMITS = {"plan_ms": 100, "aggregate_ms": 1, "held_up_ms": 20, "swap_ms": 50}


def run(context: Context) -> None:
    rows = [["CPUs", "nodes", *HEADINGS.values()]]
    figures: dict[str, float] = {}
    for nodes, cpus in MACHINES:
        command = [str(context.build / "tests/bench/scale"), str(nodes), str(cpus)]
        figures = json.loads(subprocess.check_output(command))
        figures["resident_mb"] = figures["resident_bytes"] / 1e6
        figures["held_up_ms"] = figures["scrape_behind_ms"] - figures["scrape_ms"]
        rows.append([str(nodes * cpus), str(nodes), *(f"{figures[key]:.2f}" for key in HEADINGS)])
    print_table(rows)
    print_table(
        [
            [HEADINGS[key], f"under {limit}", "holds" if figures[key] < limit else "MISSED"]
            for key, limit in LIMITS.items()
        ]
    )
