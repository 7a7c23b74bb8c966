"""The real sampler and scaler on simulated counters and time, so the errors are repeatable."""

import json
import statistics

from harness import BUILD, PATIENCE, run
from synthetic import Machine, expect_median, near, rate


def errors(*settings):
    # Its threads hand over 100,000 times, and on a busy machine each time may wait for the CPU.
    done = run(BUILD / "tests/bench/accuracy", 4, *settings, timeout=10 * PATIENCE)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_periodic_work_does_not_lock_onto_a_group():
    periodic = [result for result in errors() if result["periodic"]]
    assert max(result["kernel"] for result in periodic) > 150
    assert max(result["daemon"] for result in periodic) < 5


def test_scaling_by_activity_halves_the_kernels_error():
    results = errors("scaling = activity")
    assert statistics.geometric_mean(r["daemon"] / r["kernel"] for r in results[1:6]) < 0.5
    assert results[4]["daemon"] < 0.75 * results[4]["kernel"]


def test_the_reply_names_the_scaling_and_the_busy_clock_stays_on(launch, tmp_path):
    machine = Machine(tmp_path, "zen3", sockets=1)
    machine.feed("cycles", 1e9)
    machine.feed(0x10, 1e6)
    events = ",".join(f"r1{i}" for i in range(6))
    daemon = machine.start(launch, "-e", events, config="[daemon]\nscaling = activity\n")
    reply = expect_median(daemon, rate("r10", counter_count=2), near([2e6]))
    counts = reply["rows"][0]["events"]
    assert (reply["scaling"], counts["busy_clock"]["coverage"]) == ("activity", 1)
    assert counts["r10"]["raw"] < counts["r10"]["value"]
    assert counts["r10"]["time_running"] < counts["r10"]["time_enabled"]


def test_without_a_busy_clock_scaling_is_by_time(launch, tmp_path):
    machine = Machine(tmp_path, "zen3", sockets=1)
    machine.cores[0].generics = []
    daemon = machine.start(launch, "-e", "r10", config="[daemon]\nscaling = activity\n")
    reply = daemon.ask("stat")
    assert reply["scaling"] == "time" and "busy_clock" in reply["unavailable"]
