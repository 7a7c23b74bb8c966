"""What counting costs other programs: context switches and page faults pay for each event."""

import os
import resource
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import Context, Figures, Skip, check, interleave, scratch_folder, started_daemon

SWITCHES = 100_000
FAULTS = 400_000
HEADINGS = {"fault": "ns/fault", "switch": "ns/switch", "crossing": "ns/switch between cgroups"}


@contextmanager
def scratch_cgroup() -> Iterator[Path]:
    trees = [Path("/sys/fs/cgroup"), Path("/sys/fs/cgroup/unified")]
    usable = [tree for tree in trees if os.access(tree / "cgroup.subtree_control", os.W_OK)]
    if not usable:
        raise Skip("it needs a cgroup v2 tree that it may write to")
    cgroup = usable[0] / f"miniprof-bench-{os.getpid()}"
    cgroup.mkdir()
    try:
        yield cgroup
    finally:
        cgroup.rmdir()


def children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def run_loads(context: Context, cgroup: Path) -> Figures:
    switch: list[str | Path] = [context.build / "tests/bench/switch-load", str(SWITCHES)]
    before = children_cpu_ns()
    subprocess.check_call([context.build / "tests/guest/touch-pages", str(FAULTS)])
    return {
        "fault": (children_cpu_ns() - before) / FAULTS,
        "switch": float(subprocess.check_output(switch)),
        "crossing": float(subprocess.check_output([*switch, cgroup / "cgroup.procs"])),
    }


def run_counted(context: Context, cgroup: Path, watched: bool) -> Figures:
    fields = {"target": {"cgroup": cgroup.name}} if watched else {}
    with scratch_folder() as folder:
        settings = folder / "settings"
        settings.write_text(f"[watch]\ncgroups = {cgroup.name}\n" if watched else "")
        with started_daemon(context, "--config", str(settings)) as daemon:
            figures = run_loads(context, cgroup)
            reply = daemon.ask("watch", by="system", **fields)
    switches = reply["rows"][0]["events"]["context-switches"]["total"] or 0
    check(switches >= SWITCHES / 2, f"only {switches} switches were counted")
    return figures


def run(context: Context) -> None:
    with scratch_cgroup() as cgroup:
        results = interleave(
            context,
            {
                "no daemon": partial(run_loads, context, cgroup),
                "default settings": partial(run_counted, context, cgroup, watched=False),
                "and a watched cgroup": partial(run_counted, context, cgroup, watched=True),
            },
        )
    results.print_medians(HEADINGS)
    results.print_ratios("no daemon", HEADINGS)
