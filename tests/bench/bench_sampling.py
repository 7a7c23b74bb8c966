"""Software events on every CPU, 7 and 32 of them, read every 1 ms, 10 ms and 1 s."""

import json
import mmap
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from harness import (
    Context,
    Figures,
    Process,
    Target,
    check,
    daemon_plan,
    idle_events,
    interleave,
    require_program,
    started,
    started_daemon,
)

SEVEN = (
    "cpu-clock,page-faults,minor-faults,major-faults,context-switches,cpu-migrations,"
    "alignment-faults"
).split(",")
THIRTY_TWO = SEVEN + idle_events(25)
TOUCHED_PAGES = 5000
WARM_UP_SECONDS = 0.25
FEWEST_INTERVALS = 3

# What the daemon reads once a second, beside the counters.
NODE_FILES = [
    "proc/stat",
    "sys/devices/system/node/node*/meminfo",
    "sys/devices/system/node/node*/vmstat",
    "sys/devices/system/node/node*/hugepages/*/nr_hugepages",
]

HEADINGS = {
    "CPU": "CPU us/interval",
    "wakeups": "wakeups/interval",
    "calls": "cross-CPU calls/interval",
    "memory": "resident MB",
}


@dataclass(frozen=True)
class Case:
    context: Context
    interval_ms: int
    events: str

    @property
    def interval(self) -> str:
        return f"{self.interval_ms}ms"

    @property
    def options(self) -> tuple[str, ...]:
        return "--interval", self.interval, "-e", self.events

    @property
    def seconds(self) -> float:
        return max(self.context.seconds, FEWEST_INTERVALS * self.interval_ms / 1000)

    @cached_property
    def group(self) -> Any:
        """The one group that the daemon reads on each CPU."""
        groups = daemon_plan(self.context, *self.options)["groups"]
        check(len(groups) == 1, f"the floor reads one group, but the daemon plans {len(groups)}")
        return groups[0]

    @property
    def names(self) -> list[str]:
        return [event["name"] for event in self.group["events"]]

    @property
    def cpu_count(self) -> int:
        ranges = [part.split("-") for part in self.group["cpus"].split(",")]
        return sum(int(ends[-1]) - int(ends[0]) + 1 for ends in ranges)


def touch_pages() -> None:
    with mmap.mmap(-1, TOUCHED_PAGES * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(TOUCHED_PAGES):
            memory[page * mmap.PAGESIZE] = 1


def cross_cpu_calls() -> int:
    """Of the whole machine. Reading another CPU's counter takes one."""
    lines = Path("/proc/interrupts").read_text().splitlines()
    words = [word for line in lines if "Function call interrupts" in line for word in line.split()]
    return sum(int(word) for word in words if word.isdigit())


def steady_state(
    case: Case, process: Process, wait: Callable[[float], None] = time.sleep
) -> Figures:
    """Causes known page faults, lets start-up pass, and measures what the process then costs."""
    touch_pages()
    wait(WARM_UP_SECONDS)
    calls = cross_cpu_calls()
    wakeups, cpu_ns, start = process.wakeups(), process.cpu_ns(), time.monotonic()
    wait(case.seconds)
    intervals = (time.monotonic() - start) * 1000 / case.interval_ms
    return {
        "CPU": (process.cpu_ns() - cpu_ns) / 1000 / intervals,
        "wakeups": (process.wakeups() - wakeups) / intervals,
        "calls": (cross_cpu_calls() - calls) / intervals,
        "memory": process.resident_bytes() / 1e6,
    }


def check_counts(case: Case, totals: Mapping[str, float]) -> None:
    check(set(totals) == set(case.names), f"it counted only {', '.join(totals)}")
    known_minimums = {
        "cpu-clock": 0.9 * case.seconds * 1e9 * case.cpu_count,
        "page-faults": TOUCHED_PAGES,
        "minor-faults": TOUCHED_PAGES,
        "context-switches": 1,
    }
    for name, least in known_minimums.items():
        check(totals[name] >= least, f"{name} is {totals[name]:.0f}, not at least {least:.0f}")


def check_pace(per_interval: float, what: str) -> None:
    """Loose, since perf sleeps a whole interval after each report, and so falls behind."""
    check(per_interval >= 0.2, f"only {per_interval:.2f} {what} in each interval")


def run_floor(case: Case, patterns: list[str]) -> Figures:
    program = case.context.build / "tests/bench/floor"
    codes = [f"{event['type']}:{event['config']}" for event in case.group["events"]]
    files = [file for pattern in patterns for file in Path("/").glob(pattern)]
    with started(program, case.interval, case.group["cpus"], *codes, *files) as floor:
        floor.wait_until(lambda: floor.stderr.read_text() == "counting\n")
        figures = steady_state(case, floor)
        floor.stop()
        cpus = [json.loads(line) for line in floor.stdout.read_text().splitlines()]
    totals: Counter[str] = Counter()
    for cpu in cpus:
        totals.update(dict(zip(case.names, cpu["values"])))
    check_counts(case, totals)
    intervals = case.seconds * 1000 / case.interval_ms
    check_pace(min(cpu["reads"] for cpu in cpus) / intervals, "reads of a CPU")
    return figures


def run_daemon(case: Case, watched: bool) -> Figures:
    with started_daemon(case.context, *case.options) as daemon:
        if watched:
            with daemon.request("watch", by="node") as replies:

                def read_replies(seconds: float) -> None:
                    end, count = time.monotonic() + seconds, 0
                    while time.monotonic() < end:
                        count += b'"rows"' in next(replies, b"")
                    check_pace(count / (seconds * 1000 / case.interval_ms), "replies")

                figures = steady_state(case, daemon.process, read_replies)
        else:
            figures = steady_state(case, daemon.process)
        events = daemon.ask("stat", by="system")["rows"][0]["events"]
    totals = {name: event["total"] for name, event in events.items() if event["total"] is not None}
    check_counts(case, totals)
    check_pace(figures["wakeups"] / case.cpu_count, "wakeups of a CPU")
    return figures


def run_perf(case: Case) -> Figures:
    options = ("-a", "--per-node", "-j", "-I", str(case.interval_ms), "-e", case.events)
    with started("perf", "stat", *options) as perf:
        perf.wait_until(lambda: '"counter-value"' in perf.stderr.read_text())
        figures = steady_state(case, perf)
        perf.stop()
        lines = [line for line in perf.stderr.read_text().splitlines() if '"counter-value"' in line]
    records = [json.loads(line) for line in lines]
    totals: dict[str, float] = {}
    for record in records:
        # Such as "<not counted>".
        if not record["counter-value"].startswith("<"):
            value = float(record["counter-value"]) * (1e6 if record["unit"] == "msec" else 1)
            totals[record["event"]] = totals.get(record["event"], 0) + value
    check_counts(case, totals)
    times = {record["interval"] for record in records}
    check_pace(len(times) / (max(times) * 1000 / case.interval_ms), "reports")
    return figures


def run_case(case: Case) -> None:
    results = interleave(
        case.context,
        {
            "bare floor": partial(run_floor, case, []),
            "floor": partial(run_floor, case, NODE_FILES),
            "miniprofd": partial(run_daemon, case, watched=False),
            "perf stat": partial(run_perf, case),
            "miniprofd, watched": partial(run_daemon, case, watched=True),
        },
    )
    print(f"\n-- {len(case.names)} events every {case.interval}")
    results.print_medians(HEADINGS)
    results.print_targets(
        [
            Target("CPU", "miniprofd", "bare floor", 1.3),
            Target("CPU", "miniprofd", "floor", 1.3),
            Target("CPU", "miniprofd", "perf stat", 1 / 3 if case.interval_ms == 1 else 0.5),
            Target("CPU", "miniprofd, watched", "perf stat", 0.7),
            Target("memory", "miniprofd", "perf stat", 0.5),
        ]
    )


def run(context: Context) -> None:
    require_program("perf", "linux-perf")
    for interval_ms in 1, 10, 1000:
        rounds = min(context.rounds, 3) if interval_ms == 1000 else context.rounds
        for events in SEVEN, THIRTY_TWO:
            run_case(Case(replace(context, rounds=rounds), interval_ms, ",".join(events)))
