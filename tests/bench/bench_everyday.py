"""The default settings: what the daemon costs, and how long `miniprofctl stat` takes."""

import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from harness import (
    Context,
    Figures,
    Target,
    interleave,
    print_table,
    require_program,
    started,
    started_daemon,
)

RUNS = 30
SHARE_TARGET = 0.05


def whole_process(command: Sequence[str | Path]) -> Figures:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter_ns()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        times.append((time.perf_counter_ns() - start) / 1e6)
    return {"ms": statistics.median(times)}


def run(context: Context) -> None:
    require_program("perf", "linux-perf")
    perf = ["perf", "stat", "-a", "--per-node"]
    seconds = 10 * context.seconds
    with started_daemon(context) as daemon:
        cpu_ns, wakeups = daemon.process.cpu_ns(), daemon.process.wakeups()
        time.sleep(seconds)
        share = (daemon.process.cpu_ns() - cpu_ns) / 1e7 / seconds / (os.cpu_count() or 1)
        rate = (daemon.process.wakeups() - wakeups) / seconds
        events = ",".join(daemon.ask("status")["events"])
        with started(*perf, "-j", "-I", "100", "-e", events) as rival:
            rival.wait_until(lambda: "counter-value" in rival.stderr.read_text())
            ours, theirs = daemon.process.resident_bytes(), rival.resident_bytes()
        verdicts = {True: "holds", False: "MISSED"}
        print_table(
            [
                ["share of the machine", f"{share:.4f}%", verdicts[share < SHARE_TARGET]],
                ["wakeups a second", f"{rate:.1f}", f"on {os.cpu_count()} CPUs"],
                [
                    "resident MB",
                    f"{ours / 1e6:.1f} against perf's {theirs / 1e6:.1f}",
                    verdicts[ours <= theirs / 2],
                ],
            ]
        )
        client = context.build / "miniprofctl"
        commands: dict[str, list[str | Path]] = {
            "miniprofctl stat": [client, "--socket", daemon.socket_path, "stat", "--per-node"],
            "perf stat true": [*perf, "true"],
        }
        runs = {name: partial(whole_process, command) for name, command in commands.items()}
        results = interleave(context, runs)
    results.print_medians({"ms": "ms"})
    results.print_targets([Target("ms", "miniprofctl stat", "perf stat true", 1 / 4)])
