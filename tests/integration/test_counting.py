"""Known answers on the real kernel."""

import os
import resource
from pathlib import Path

import pytest
from harness import BUILD, cpus_of, run, run_daemon, write_tree
from synthetic import assert_median, near, read_windows

CPUS = sorted(os.sched_getaffinity(0))
PAGES = 300_000
two_cpus = pytest.mark.skipif(CPUS[:2] != [0, 1], reason="needs CPUs 0 and 1")


def touch_pages(cpu, pages=PAGES):
    assert run("taskset", "-c", cpu, BUILD / "tests/guest/touch-pages", pages).returncode == 0


def kernel_faults():
    fields = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(fields["pgfault"])


def total_on(reply, cpu, event="page-faults"):
    [row] = [row for row in reply["rows"] if cpu in cpus_of(row["cpus"])]
    return row["events"][event]["total"]


@pytest.mark.parametrize("by", ["system", "socket", "node", "core", "cpu"])
def test_touched_pages_are_counted_where_they_were_touched(start, by):
    daemon = start("--interval", "20ms")
    kernel_before = kernel_faults()
    before = daemon.fresh(by=by)
    touch_pages(CPUS[-1])
    after = daemon.fresh(by=by)
    counted = total_on(after, CPUS[-1]) - total_on(before, CPUS[-1])
    assert PAGES <= counted <= kernel_faults() - kernel_before + PAGES // 100


def test_three_groups_take_turns_and_scale_to_wall_time(start):
    groups = "{cpu-clock,page-faults},{context-switches,cpu-clock},{minor-faults,cpu-clock}"
    daemon = start("--interval", "500ms", "--rotate", "always", "-e", groups + ",task-clock")
    before = daemon.fresh(by="system")
    touch_pages(CPUS[0])

    def pick_clock_ratios(reply):
        [row] = reply["rows"]
        wall = reply["interval_ns"] * len(cpus_of(row["cpus"]))
        ratios = []
        for name in ["cpu-clock", "cpu-clock#2", "cpu-clock#3"]:
            clock = row["events"][name]
            ratios += [clock["value"] / wall, clock["value"] / clock["time_enabled"]]
            ratios += [clock["raw"] / clock["time_running"], clock["coverage"]]
        return ratios

    fair = [pytest.approx(1, rel=0.05), near(1), near(1), pytest.approx(1 / 3, abs=0.08)]
    windows = read_windows(daemon, 5, by="system")
    assert_median(windows, pick_clock_ratios, fair * 3)
    after = windows[-1]
    [row] = after["rows"]
    assert row["events"]["task-clock"]["coverage"] == 1
    for name in ["page-faults", "context-switches", "minor-faults"]:
        assert total_on(after, CPUS[0], name) > total_on(before, CPUS[0], name)


def test_watch_windows_add_up_to_the_totals(start):
    daemon = start("--interval", "50ms", "-e", "cpu-clock")
    with daemon.connect() as client:
        client.send("watch", by="system")
        rows = [client.receive()["rows"][0] for _ in range(20)]
    pairs = [(a, b) for a, b in zip(rows, rows[1:]) if "missing" not in b]
    assert pairs
    for before, after in pairs:
        grown = after["events"]["cpu-clock"]["total"] - before["events"]["cpu-clock"]["total"]
        assert after["events"]["cpu-clock"]["value"] == grown > 0


def test_every_cpu_has_a_pinned_thread(start):
    daemon = start("--interval", "20ms")
    daemon.fresh()
    pins = {
        (task / "comm").read_text().strip(): os.sched_getaffinity(int(task.name))
        for task in Path(f"/proc/{daemon.pid}/task").iterdir()
    }
    for cpu in set(CPUS) & set(cpus_of(daemon.ask("status")["sampled"])):
        assert pins[f"sampler/{cpu}"] == {cpu}


def test_modes_and_cpu_filters(start):
    config = f"[event k]\nspec=page-faults\nexclude_user=yes\ncpus={CPUS[0]}\n"
    daemon = start("--interval", "20ms", "-e", "page-faults:u,page-faults", config=config)
    touch_pages(CPUS[0])
    reply = daemon.fresh(by="cpu")
    assert total_on(reply, CPUS[0], "page-faults:u") >= PAGES
    # Other programs add to both.
    both = total_on(reply, CPUS[0], "k") + total_on(reply, CPUS[0], "page-faults:u")
    assert both == pytest.approx(total_on(reply, CPUS[0]), abs=PAGES / 10)
    for row in reply["rows"]:
        assert row["events"]["k"].get("reason") == (None if row["cpu"] == CPUS[0] else "no_cpus")


def two_nodes(root, **extra):
    """Synthetic: this machine's CPUs 0 and 1 in nodes 0 and 5, and a node 7 without CPUs."""
    files = {"cpu/online": "0-1", "node/online": "0,5,7", **extra}
    for cpu in [0, 1]:
        files[f"cpu/cpu{cpu}/topology/physical_package_id"] = 0
        files[f"cpu/cpu{cpu}/topology/thread_siblings_list"] = cpu
    for node, cpus in [(0, "0"), (5, "1"), (7, "")]:
        files[f"node/node{node}/cpulist"] = cpus
        files[f"node/node{node}/meminfo"] = f"Node {node} MemTotal: {node} kB"
    write_tree(root / "sys/devices/system", files)
    return root


@two_cpus
def test_rows_follow_the_topology(start, tmp_path):
    config = "[event shared]\nspec=cpu-clock\nper_node=yes\n"
    daemon = start("--interval", "20ms", "--sysroot", two_nodes(tmp_path), config=config)
    touch_pages(1)
    reply = daemon.fresh()
    assert [(row["node"], row["cpus"]) for row in reply["rows"]] == [(0, "0"), (5, "1"), (7, "")]
    assert [row["memory"]["total_bytes"] for row in reply["rows"]] == [0, 5120, 7168]
    assert total_on(reply, 1) >= PAGES
    empty = reply["rows"][2]["events"]["page-faults"]
    assert (empty["value"], empty["reason"]) == (None, "no_cpus")
    assert reply["rows"][1]["events"]["shared"]["value"] > 0
    by_cpu = daemon.fresh(by="cpu")
    assert "shared" not in by_cpu["rows"][0]["events"]
    assert by_cpu["sockets"][0]["events"]["shared"]["value"] > 0


@two_cpus
def test_isolated_cpus_are_left_alone_unless_named(start, tmp_path):
    arguments = ["--interval", "20ms", "--sysroot", two_nodes(tmp_path, **{"cpu/isolated": "1"})]
    daemon = start(*arguments)
    row = daemon.fresh()["rows"][1]
    assert (row["missing_cpus"], row["missing"]) == ("1", {"isolated": "1"})
    assert row["events"]["page-faults"]["reason"] == "isolated"

    def get_faults(reply):
        return reply["rows"][0]["events"]["page-faults"]

    windows = read_windows(daemon, 9, by="system")
    assert [get_faults(reply)["gaps"] for reply in windows] == [["isolated"]] * 9
    assert_median(windows, lambda r: [get_faults(r)["coverage"]], [pytest.approx(0.5, abs=0.05)])
    named = start(*arguments, config="[daemon]\nisolated_cpus = 1\n")
    assert named.fresh()["rows"][1]["events"]["page-faults"]["coverage"] == 1


def test_defaults_are_counted_or_explained(launch, real_counters):
    status = launch().ask("status")
    assert status["events"][:3] == ["page-faults", "context-switches", "cpu-migrations"]
    assert status["turns"] == 1
    for name in ["cycles", "instructions"]:
        assert name in status["events"] or status["unavailable"].get(name) or status["left_out"][name]


def test_descriptor_limit_is_raised(start):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    config = "".join(f"[event clock{i}]\nspec=cpu-clock\n" for i in range(80))
    daemon = start(
        "--interval", "20ms", config=config,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard)),
    )
    assert daemon.fresh()["rows"][0]["events"]["clock79"]["value"] > 0


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["-e", "page-fualts"], 1, "page-faults"),
        (["--interval", "soon"], 2, "--interval"),
        (["--interval", "2ms", "--rotate", "always", "-e", "{cs},{faults},{migrations}"], 1, "3ms"),
        (["--sysroot", "/nonexistent"], 1, "/nonexistent"),
        (["stray"], 2, "stray"),
    ],
)
def test_bad_arguments_name_the_cause(real_counters, arguments, status, words):
    result = run_daemon("--plan", *arguments)
    assert result.returncode == status
    assert words in result.stderr
