"""What libminiprof's counters and empty regions cost an application."""

import os
import subprocess
from functools import partial
from pathlib import Path

from harness import (
    PATIENCE_SECONDS,
    Context,
    Figures,
    Results,
    Skip,
    Target,
    check,
    interleave,
    scratch_folder,
)

EXIT_SKIP = 77
THREADS = {"1 thread": 1, "2 threads": 2}
CONTESTANTS = [
    "atomic-add",
    "counter",
    "two-clocks",
    "region",
    "histogram",
    "sampled",
    "switched-off",
    "separate-reads",
    "events",
]
LIMITS = [
    ("counter", "atomic-add", 0.5),
    ("region", "two-clocks", 1.1),
    ("histogram", "two-clocks", 1.45),
    ("sampled", "two-clocks", 1 / 3),
    ("switched-off", "1 ns", 1.0),
    ("events", "separate-reads", 0.5),
]
TARGETS = [
    *(Target(column, *limit) for limit in LIMITS for column in THREADS),
    # No slower, but for noise.
    Target("2 threads", "counter", "counter on 1 thread", 1.05),
]


def cost_ns(context: Context, socket: Path, name: str, threads: int) -> float:
    result = subprocess.run(
        [context.build / "tests/bench/hot-path", name, str(threads), str(context.seconds / 10)],
        env={**os.environ, "MINIPROF_SOCKET": str(socket)},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    if result.returncode == EXIT_SKIP:
        raise Skip(result.stderr.strip())
    check(result.returncode == 0, result.stderr.strip())
    return float(result.stdout)


def measure(context: Context, name: str) -> Figures:
    with scratch_folder() as folder:
        # The values go to a shared file, as they do for a daemon.
        (folder / "socket.apps").mkdir()
        return {
            column: cost_ns(context, folder / "socket", name, threads)
            for column, threads in THREADS.items()
        }


def run(context: Context) -> None:
    results = interleave(context, {name: partial(measure, context, name) for name in CONTESTANTS})
    results.print_medians({column: f"ns, {column}" for column in THREADS})
    yardsticks = {
        "1 ns": [dict.fromkeys(THREADS, 1.0)] * context.rounds,
        "counter on 1 thread": [{"2 threads": ns} for ns in results.series("counter", "1 thread")],
    }
    Results({**results.rounds, **yardsticks}).print_targets(TARGETS)
