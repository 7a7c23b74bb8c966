"""RMS error (%) of a 16-CPU node's 1 s totals with 4 groups, and what rotation costs."""

import json
import statistics
import subprocess
import time
from functools import partial
from typing import Any

from harness import Context, Figures, interleave, print_table, started_daemon

SLICES = "2ms", "4ms", "10ms", "25ms"
DEFAULT_SLICE = "10ms"
# After the one that locks onto the kernel's turns. The rest were not looked at in the design.
DESIGN_WORKLOADS = slice(1, 6)
GROUPS = "{page-faults,cs},{minor-faults,migrations},{major-faults,cpu-clock},{alignment-faults}"


def errors(context: Context, *settings: str) -> list[Any]:
    command = [str(context.build / "tests/bench/accuracy"), str(int(20 * context.seconds))]
    return list(map(json.loads, subprocess.check_output([*command, *settings]).splitlines()))


def geometric_ratio(results: list[Any]) -> float:
    return statistics.geometric_mean(r["daemon"] / r["kernel"] for r in results[DESIGN_WORKLOADS])


def rotation_cost(context: Context, *options: str) -> Figures:
    with started_daemon(context, "--interval", "200ms", "-e", GROUPS, *options) as daemon:
        cpu_ns = daemon.process.cpu_ns()
        time.sleep(context.seconds)
        used = (daemon.process.cpu_ns() - cpu_ns) / 1000 / context.seconds
        return {"cost": used / len(daemon.ask("stat", by="cpu")["rows"])}


def run(context: Context) -> None:
    columns = {
        f"{scaling} {length}": errors(context, f"slice={length}", f"scaling={scaling}")
        for scaling in ("time", "activity")
        for length in SLICES
    }
    default, activity = columns[f"time {DEFAULT_SLICE}"], columns[f"activity {DEFAULT_SLICE}"]
    rows = [["", "kernel", *columns]]
    for index, result in enumerate(default):
        ours = (f"{column[index]['daemon']:.2f}" for column in columns.values())
        rows.append([result["workload"], f"{result['kernel']:.2f}", *ours])
    ratios = (f"{geometric_ratio(column):.2f}" for column in columns.values())
    print_table([*rows, ["Rows 2 to 6 against the kernel, geometric mean", "1", *ratios]])

    worst = max(result["daemon"] for result in default if result["periodic"])
    verdicts = {True: "holds", False: "MISSED"}
    print_table(
        [
            ["periodic work on the whole node, by default", "under 5%", verdicts[worst < 5]],
            ["by activity", "at most 0.5", verdicts[geometric_ratio(activity) <= 0.5]],
        ]
    )
    runs = {s: partial(rotation_cost, context, "--rotate", "always", "--slice", s) for s in SLICES}
    results = interleave(context, {"no rotation": partial(rotation_cost, context), **runs})
    results.print_medians({"cost": "CPU us a second, for each CPU"})
