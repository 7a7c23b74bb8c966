"""Applications with known counts (instrumented.c), read through the daemon."""

import contextlib
import errno
import json
import os
import subprocess

import pytest
from harness import BUILD, PATIENCE, SANITIZED, run, wait_for

PROGRAM = BUILD / "tests/integration/instrumented"
PLUGIN = BUILD / "tests/integration/.libs/plugin.so"
BASIC = {"requests": 1000, "hits": 1000, "depth": -3, "serve": 1000}
NO_RSEQ = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
OPTIONS = ("-e", "page-faults", "--interval", "50ms")


@pytest.fixture
def daemon(start):
    return start(*OPTIONS)


@pytest.fixture
def play(daemon):
    """Runs a scenario to its end, and leaves the process alive with its report in `saw`."""
    with contextlib.ExitStack() as cleanup:

        def start(*arguments, program=PROGRAM, env={}):
            process = cleanup.enter_context(subprocess.Popen(
                [program, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                env={**os.environ, "MINIPROF_SOCKET": str(daemon.path), **env}))
            cleanup.callback(process.kill)
            line = process.stdout.readline()
            assert line, f"it ended with {process.wait(PATIENCE)}"
            process.saw = json.loads(line)
            return process

        yield start


def counts(app):
    return {name: item.get("count", item.get("total", item.get("value")))
            for name, item in {**app["counters"], **app["regions"]}.items()}


def read(daemon, pid, exited=False, **fields):
    """From a reading that began after this call: the first two may have begun before."""
    times = set()

    def fresh():
        reply = daemon.ask("apps", **fields)
        times.add(reply["time_ms"])
        assert not reply.get("skipped")
        found = [app for app in reply["apps"] if app["pid"] == pid and app["exited"] == exited]
        return len(times) > 2 and found

    (app,) = wait_for(fresh, f"process {pid}")
    return app


def alone(tmp_path, *arguments, program=PROGRAM):
    result = run(program, *arguments, stdin=subprocess.DEVNULL,
                 env={**os.environ, "MINIPROF_SOCKET": str(tmp_path / "no-daemon")})
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def test_daemon_first(daemon, play):
    app = read(daemon, play("basic").pid)
    assert counts(app) == BASIC
    assert (app["name"], app["uid"]) == ("instrumented", os.getuid())
    assert [app["counters"][name]["kind"] for name in ("requests", "hits", "depth")] == [
        "counter", "plain", "gauge"]
    table = daemon.ctl("apps", "--per-node", "--histogram").stdout
    assert "requests all 1000 0" in " ".join(table.split()) and "serve, time per call" in table


def test_daemon_restart(start, daemon, play):
    pid = play("basic").pid
    read(daemon, pid)
    daemon.stop()
    assert counts(read(start(*OPTIONS, folder=daemon.path.parent), pid)) == BASIC


def test_application_first(start, daemon, play):
    daemon.kill()
    pid = play("basic").pid
    assert counts(read(start(*OPTIONS, folder=daemon.path.parent), pid)) == BASIC


@pytest.mark.parametrize("end", [lambda app: app.kill(), lambda app: app.stdin.close()],
                         ids=["killed", "exited"])
def test_last_values_stay(daemon, play, end):
    process = play("basic")
    end(process)
    process.wait(PATIENCE)
    assert counts(read(daemon, process.pid, exited=True)) == BASIC


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="migration needs two CPUs")
@pytest.mark.parametrize("env", [{}, NO_RSEQ], ids=["rseq", "no-rseq"])
def test_no_count_is_lost(daemon, play, env):
    process = play("storm", env=env)
    assert process.saw["signals"] > 20 and process.saw["moves"] == 800
    calls = process.saw["turns"] + process.saw["signals"]
    app = read(daemon, process.pid, by="node", histogram=True)
    assert counts(app) == {"requests": 3 * calls, "histogram": calls, "sum": calls,
                           "sampled": calls, "hits": 0, "depth": 0}
    assert sum(node["total"] for node in app["counters"]["requests"]["nodes"]) == 3 * calls
    assert sum(bucket["count"] for bucket in app["regions"]["histogram"]["histogram"]) == calls


@pytest.mark.parametrize("env", [{}, NO_RSEQ], ids=["rseq", "no-rseq"])
def test_first_uses_do_not_wait_for_a_stalled_thread(daemon, play, env):
    assert counts(read(daemon, play("stall", env=env).pid)) == {
        "stalled": 1, "requests": 300, "histogram": 100, "sum": 100, "sampled": 100,
        "events": 100, "hits": 0, "depth": 0}


def test_a_child_counts_apart(daemon, play):
    process = play("fork")
    assert counts(read(daemon, process.pid)) == {"requests": 6, "serve": 6, "hits": 6, "depth": 0}
    # A variable keeps its value, as any other would.
    assert counts(read(daemon, process.saw["child"], exited=True)) == {
        "requests": 70, "serve": 70, "hits": 75, "depth": 0}


def test_exec_starts_afresh(daemon, play):
    pid = play("exec").pid
    assert counts(read(daemon, pid)) == BASIC
    assert counts(read(daemon, pid, exited=True))["requests"] == 5


def test_a_module_is_loaded_and_unloaded(daemon, play):
    process = play("plugins", PLUGIN)
    assert process.saw["unloaded"]
    assert counts(read(daemon, process.pid, pattern="plugin")) == {
        "plugin calls": 200, "plugin plain": 200, "plugin_work": 200}


def test_errno_is_kept(play, tmp_path):
    expected = {"errno": errno.EDOM, "printed": -errno.ENOSPC}
    assert play("errno").saw == expected
    assert alone(tmp_path, "errno") == (expected, "")


def test_switched_off(daemon, play):
    process = play("switches")
    assert process.saw == {"statements": 20, "amounts": 10, "hits": 10}
    assert counts(read(daemon, process.pid)) == {
        "timed": 4, "sampled": 4, "requests": 10, "hits": 10, "depth": 0}


def test_compiled_out(daemon, play):
    process = play("switches", program=f"{PROGRAM}-disabled")
    assert process.saw == {"statements": 20, "amounts": 10, "hits": 10}
    assert os.listdir(f"{daemon.path}.apps") == []


def test_shapes_of_regions(daemon, play):
    app = read(daemon, play("shapes").pid)
    # fibonacci(n) makes 2 F(n + 1) - 1 calls.
    assert {name: region["count"] for name, region in app["regions"].items()} == {
        "fibonacci": 177, "outer": 7, "left early": 7, "odd": 3, "laps": 5, "sampled": 80000}
    assert app["regions"]["sampled"]["samples"] == pytest.approx(10000, rel=0.05)


def test_regions_of_one_name_add_up_only_if_they_measure_alike(daemon, play):
    process = play("namesakes")
    regions = read(daemon, process.pid)["regions"]
    assert {name: (item["count"], *item.get("events", ())) for name, item in regions.items()} == {
        "namesakes": (300,), "namesakes#2": (200,), "namesakes#3": (100, "page-faults"),
        "namesakes#4": (100, "major-faults")}
    assert process.saw == {"first": 300, "second": 200}


def test_sampling_goes_on_after_a_race_with_a_reset(daemon, play):
    region = read(daemon, play("stale-mark").pid)["regions"]["sampled"]
    assert region["samples"] == pytest.approx(10000, rel=0.05)


def test_time_agrees_with_the_kernel(daemon, play):
    process = play("sleeps")
    regions = read(daemon, process.pid)["regions"]
    part, whole = regions["part"], regions["whole"]
    assert 0.99 * 50e6 < part["total_ns"] < whole["total_ns"] - 0.99 * 50e6
    assert whole["total_ns"] < 1.01 * process.saw["elapsed_ns"]
    assert part["mean_ns"] == pytest.approx(part["total_ns"] / 5)
    assert 10e6 / 2 < part["p50_ns"] <= part["p99_ns"] < 2 * part["total_ns"]
    assert part["share"] == pytest.approx(part["total_ns"] / whole["total_ns"], rel=1e-3)


@pytest.mark.skipif(SANITIZED, reason="shadow memory adds page faults")
def test_page_faults_of_a_region(daemon, play):
    region = read(daemon, play("faults").pid)["regions"]["touch"]
    faults = region["events"]["page-faults"]
    assert (region["count"], faults["samples"]) == (10, 10)
    # The first call may also fault in the code that reads the counters.
    assert 1000 <= faults["total"] <= 1003 and 64 <= faults["p50"] < 128
    assert region["events"]["major-faults"]["total"] == 0


def test_descriptors_that_the_host_takes_over_are_left_alone(daemon, play):
    process = play("descriptors")
    assert process.saw == {"position": 0, "size": 4}
    app = read(daemon, process.pid)
    assert counts(app) == {**BASIC, "depth": 0, "count_faults": 2, "more": 1}
    assert app["regions"]["count_faults"]["events"]["page-faults"]["samples"] == 2


def test_list_find_print_and_reset_without_a_daemon(tmp_path):
    saw, table = alone(tmp_path, "introspect")
    assert saw == {"listed": 4, "found": 1234, "absent": 1,
                   "before": {"requests": 1234, "hits": 1234, "depth": -3, "serve": 1234},
                   "after": {"requests": 2, "hits": 2, "depth": -3, "serve": 2}}
    rows = {line.split()[0]: line.split()[1:] for line in table.splitlines() if line}
    assert all(str(count) in rows[name] for name, count in saw["before"].items())


def test_the_daemon_sees_a_reset(daemon, play):
    assert counts(read(daemon, play("introspect").pid)) == {
        "requests": 2, "hits": 2, "depth": -3, "serve": 2}
