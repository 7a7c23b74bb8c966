"""The history, and changing the settings of a running daemon."""

import itertools
import os
import signal
import time

import pytest
from harness import start_ms, wait_for, write_in_place
from synthetic import Machine, near


def faults_per_second(reply):
    values = [row["events"]["page-faults"]["value"] for row in reply["rows"]]
    return [value * 1e9 / reply["interval_ns"] for value in values]


def first_row(reply, event):
    return reply["rows"][0]["events"].get(event, {})


def test_history_shows_when_a_node_changed(launch, tmp_path):
    machine = Machine(tmp_path, "zen3")
    machine.feed("page-faults", 1000)
    daemon = machine.start(launch, "-e", "page-faults")
    before = daemon.next_step()
    machine.feed("page-faults", 9000, machine.nodes[1])
    machine.publish()
    after = daemon.next_step()
    assert faults_per_second(before) == pytest.approx([2000, 2000], rel=0.1)
    assert faults_per_second(after) == pytest.approx([2000, 20000], rel=0.1)

    steps = wait_for(lambda: len(steps := daemon.replay()) >= 5 and steps, "five steps")
    assert steps[0]["clipped"] and before["rows"] in [step["rows"] for step in steps]
    for earlier, later in zip(steps, steps[1:]):
        assert start_ms(later) == pytest.approx(earlier["time_ms"], abs=3)

    window = {"since_ms": steps[0]["time_ms"], "until_ms": steps[3]["time_ms"]}
    inside = steps[1:4]
    summed = daemon.ask("stat", by="system", **window)
    parts = [row["events"]["page-faults"] for step in inside for row in step["rows"]]
    assert first_row(summed, "page-faults")["value"] == sum(p["value"] or 0 for p in parts)
    assert first_row(summed, "page-faults")["total"] == sum(p["total"] for p in parts[-2:])
    assert summed["interval_ns"] == sum(step["interval_ns"] for step in inside)
    assert summed["time_ms"] == pytest.approx(window["until_ms"], abs=3)
    assert "clipped" not in summed

    # A step belongs where its middle is.
    def period_of(step):
        return (step["time_ms"] + start_ms(step) - 2 * window["since_ms"]) / 2 // 2000

    periods = [sum(s["interval_ns"] for s in run) for _, run in itertools.groupby(inside, period_of)]
    assert [pair["interval_ns"] for pair in daemon.replay(every_ns=2e9, **window)] == periods
    # Periods are counted from the history's start, however long before it the window begins.
    early = [daemon.replay(every_ns=2e9, since_ms=window["since_ms"] - ms) for ms in (60000, 61000)]
    assert early[0][0]["interval_ns"] == early[1][0]["interval_ns"]
    into_both = {name: time_ms + 200 for name, time_ms in window.items()}
    assert daemon.ask("stat", **into_both)["interval_ns"] == summed["interval_ns"]


def test_a_sum_has_the_memory_load_and_missing_cpus_of_all_its_steps(launch, tmp_path):
    def set_counts(pages, busy, idle):
        write_in_place(tmp_path, {
            "sys/devices/system/node/node0/numastat": f"local_node 0\nother_node {pages}\n",
            "proc/stat": "".join(f"cpu{cpu} {busy} 0 0 {idle} 0 0 0 0\n" for cpu in ["", 0, 1]),
        })

    def set_offline(cpus, missing):
        machine.offline = cpus
        machine.publish()
        daemon.next_step(lambda step: step["rows"][0].get("missing") == missing)

    machine = Machine(tmp_path, "zen3", sockets=1)
    set_counts(1000, 1000, 1000)
    daemon = machine.start(launch, "-e", "page-faults")
    daemon.replay()
    set_counts(3000, 1030, 1070)
    set_offline({1}, {"offline": "1"})
    set_counts(7000, 1040, 1160)
    set_offline(set(), None)

    whole = daemon.ask("stat", last_ns=3600e9)
    [row] = whole["rows"]
    # The memory files are read shortly after the counters, at both ends of the window. The
    # tolerance is absolute, so one missing step of 1 s fails however long the window is.
    memory_seconds = 6000 / row["memory"]["other_node_pages_per_second"]
    assert memory_seconds == pytest.approx(whole["interval_ns"] / 1e9, abs=0.25)
    assert (row["cpu_utilization"], row["missing"]["offline"]) == (near(0.2), "1")


def test_the_last_of_the_history_and_its_limit(start):
    daemon = start("--interval", "50ms", config="[daemon]\nhistory = 2s\n")
    first = daemon.next_step()
    wait_for(lambda: start_ms(daemon.replay()[0]) > start_ms(first) + 500, "a step to be dropped")

    def read_stable_history():
        """Returns the steps and the last second, if no step was added between the requests."""
        steps, last, later_steps = daemon.replay(), daemon.ask("stat", last_ns=1e9), daemon.replay()
        is_stable = [step["rows"] for step in steps] == [step["rows"] for step in later_steps]
        is_nominal = all(0.75e9 < step["interval_ns"] < 1.25e9 for step in steps)
        return is_stable and is_nominal and (steps, last)

    steps, last = wait_for(read_stable_history, "a history of steps of nominal length")
    # A step is dropped once its end is 2 s old, so jitter decides whether a third is kept.
    assert len(steps) in [2, 3] and steps[-1]["time_ms"] - steps[0]["time_ms"] <= 2003
    assert (last["rows"], last["interval_ns"]) == (steps[-1]["rows"], steps[-1]["interval_ns"])
    assert "clipped" not in last
    with daemon.connect() as client:
        assert client.send("watch", last_ns=60e9).receive_to_end()[0]["clipped"]
        assert "rows" in client.ask("stat")


def test_a_loan_is_a_gap_in_the_history(launch, tmp_path):
    machine = Machine(tmp_path, "zen3", sockets=1)
    machine.feed("cycles", 2e9)
    machine.feed("instructions", 1e9)
    daemon = machine.start(launch, "-e", "cycles,instructions", config="[metrics]\nhz=cycles / seconds")
    with daemon.connect() as borrower:
        assert borrower.ask("lend")["lent"]
        began = time.monotonic_ns()
        assert first_row(daemon.next_step(), "cycles")["reason"] == "lent"
        lent_ns = time.monotonic_ns() - began
    daemon.next_step(lambda step: first_row(step, "cycles").get("coverage") == 1)
    whole = daemon.ask("stat", last_ns=3600e9)
    cycles = first_row(whole, "cycles")
    assert "lent" in cycles["gaps"]
    assert 0 < cycles["coverage"] < 1.05 - lent_ns / whole["interval_ns"]
    assert cycles["value"] == near(2 * cycles["time_running"])
    assert whole["rows"][0]["metrics"] == {"ipc": near(0.5), "hz": None}


def test_what_the_history_cannot_answer(start):
    daemon = start("--interval", "50ms")
    daemon.replay()
    for fields, code in [
        ({"since_ms": 1000, "until_ms": 2000}, "no_history"),
        ({"since_ms": int(time.time() + 3600) * 1000}, "no_history"),
        ({"last_ns": 60e9, "by": "cpu"}, "bad_request"),
        ({"until_ms": 5}, "bad_request"),
        ({"last_ns": 60e9, "events": "minor-faults"}, "unknown_event"),
        ({"last_ns": 60e9, "target": {"pids": [1]}}, "unknown_target"),
    ]:
        assert daemon.ask("stat", **fields)["error"]["code"] == code, fields
    tiny = start(config="[daemon]\nhistory_memory = 1K\n")
    wait_for(lambda: "too small" in tiny.ask("stat", last_ns=60e9)["error"]["message"])
    assert "empty" in start("--interval", "1h").ask("stat", last_ns=60e9)["error"]["message"]


def test_reload_keeps_connections_history_and_totals(start):
    daemon = start(config="[daemon]\ninterval=50ms\n[events]\ncount=cpu-clock,page-faults\n")
    daemon.next_step()
    with daemon.connect() as watcher:
        before = watcher.ask("watch")["rows"][0]["events"]
        daemon.config.write_text("[daemon]\ninterval=20ms\n[events]\ncount=cs,cpu-clock\n")
        assert daemon.ask("reload")["reloaded"]
        after = wait_for(lambda: "cs" in (e := watcher.receive()["rows"][0]["events"]) and e)
    assert list(after) == ["cs", "cpu-clock"]
    assert after["cpu-clock"]["total"] >= before["cpu-clock"]["total"] > 0.9e9
    assert daemon.ask("status")["interval_ns"] == 20e6
    assert daemon.fresh()["interval_ns"] > 0
    daemon.next_step()
    events = daemon.ask("stat", last_ns=3600e9)["rows"][0]["events"]
    assert "not_scheduled" in events["cs"]["gaps"]
    # Its counts from before the reload follow it to its new place in the list.
    assert events["cpu-clock"]["raw"] == pytest.approx(events["cpu-clock"]["time_running"], rel=0.05)
    assert events["cs"]["coverage"] < events["cpu-clock"]["coverage"]
    first, *_, last = daemon.replay(last_ns=3600e9, events="page-faults")
    assert "page-faults" in first["rows"][0]["events"] and not first["unavailable"]
    assert "not being counted" in last["unavailable"]["page-faults"]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("[daemon]\nintervall = 1s\n", "miniprofd.conf:2"),
        ("[events]\ncount = page-fualts\n", "page-faults"),
        ("[daemon]\nbackend = msr\n", "restart"),
    ],
)
def test_a_bad_file_leaves_the_old_settings_running(start, text, cause):
    daemon = start("--interval", "20ms", config="[events]\ncount=cpu-clock\n")
    daemon.config.write_text(text)
    assert cause in daemon.ask("reload")["error"]["message"]
    assert daemon.fresh()["rows"][0]["events"]["cpu-clock"]["coverage"] == 1


def test_sighup_reloads(start):
    daemon = start(config="[events]\ncount=cpu-clock\n")
    daemon.config.write_text("[events]\ncount=cs\n")
    os.kill(daemon.pid, signal.SIGHUP)
    wait_for(lambda: daemon.ask("status")["events"] == ["cs"], "the new settings")
