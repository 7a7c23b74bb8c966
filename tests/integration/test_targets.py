"""Targets, added events and marks, on the real kernel."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import BUILD, as_other_user, is_on_time, run, wait_for, write_in_place
from synthetic import Machine

CPUS = sorted(os.sched_getaffinity(0))
PAGES = 20_000
FAST = ("--interval", "20ms")
# Not a target's defaults, whose hardware events would make the daemon plan anew on a crowded PMU.
EVENTS = "task-clock,page-faults"

# Each line names a thread, "old" or "new", and the CPU on which it is to touch the pages.
WORKER = f"""
import mmap, os, sys, threading
from concurrent.futures import ThreadPoolExecutor
def touch(cpu):
    os.sched_setaffinity(0, [int(cpu)])
    for _ in range({PAGES} // 200):
        with mmap.mmap(-1, 200 * mmap.PAGESIZE) as memory:
            memory[::mmap.PAGESIZE] = b"x" * 200
old = ThreadPoolExecutor(1)
print(old.submit(threading.get_native_id).result(), flush=True)
for line in sys.stdin:
    which, cpu = line.split()
    (old if which == "old" else ThreadPoolExecutor(1)).submit(touch, cpu).result()
    print(flush=True)
"""


@contextlib.contextmanager
def working():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WORKER], **pipes) as process:
        process.old_thread = int(process.stdout.readline())

        def touch(which, cpu):
            print(which, cpu, file=process.stdin, flush=True)
            process.stdout.readline()

        process.touch = touch
        yield process


@pytest.fixture
def worker():
    with working() as process:
        yield process


def faults_by_cpu(reply):
    return {row["cpu"]: row["events"]["page-faults"]["value"] for row in reply["rows"]}


def about(pages):
    return pytest.approx(pages + 150, abs=150)


def counters(daemon):
    return sum("perf_event" in link for link in daemon.descriptors())


def touch_pages():
    assert run(BUILD / "tests/guest/touch-pages", PAGES).returncode == 0


def wait_until_asleep(pid):
    """Waits until all threads of `pid` sleep, with no context switch between two readings."""

    def read_states():
        texts = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
        return [re.findall(r"(?:State|ctxt_switches):\s+(\w+)", text) for text in texts]

    def is_asleep():
        states = read_states()
        return all(state[0] == "S" for state in states) and states == read_states()

    wait_for(is_asleep, f"process {pid} to sleep")


def test_a_process_has_its_old_and_new_threads_split_by_cpu(start, worker):
    def work():
        worker.touch("old", CPUS[0])
        worker.touch("new", CPUS[-1])
        worker.touch("new", CPUS[-1])
        touch_pages()

    daemon = start(*FAST)
    idle = counters(daemon)
    with daemon.connect() as client:
        reply = client.measure(work, by="cpu", events=EVENTS, target={"pids": [worker.pid]})
        assert daemon.ask("status")["temporary"] == [f"pid {worker.pid}"]
    faults = faults_by_cpu(reply)
    assert sum(faults.values()) == about(3 * PAGES)
    assert len(CPUS) == 1 or faults[CPUS[0]] == about(PAGES)
    assert {row["events"]["page-faults"]["coverage"] for row in reply["rows"]} == {1}
    assert reply["target"] == {"name": f"pid {worker.pid}", "gone": False}
    wait_for(lambda: counters(daemon) == idle, "the counters to be released")


def test_a_thread_is_counted_alone(start, worker):
    def work():
        worker.touch("old", CPUS[0])
        worker.touch("new", CPUS[0])

    with start(*FAST).connect() as client:
        # The main thread is the one that starts the new thread.
        for tid, pages in (worker.old_thread, PAGES), (worker.pid, 0):
            reply = client.measure(work, by="cpu", events=EVENTS, target={"tid": tid})
            assert sum(faults_by_cpu(reply).values()) == about(pages)


def test_a_target_has_default_events(start, worker):
    reply = start(*FAST).ask("stat", target={"pids": [worker.pid]})
    assert {"task-clock", "page-faults", "context-switches"} <= set(reply["rows"][0]["events"])


def test_a_sleeping_target_counts_zero_and_an_exited_one_ends_the_watch(start, worker):
    daemon = start(*FAST)
    with daemon.connect() as client:

        def next_of(event):
            return client.receive()["rows"][0]["events"][event]

        wait_until_asleep(worker.pid)
        client.send("watch", by="system", events=EVENTS, target={"pids": [worker.pid]})
        for _ in range(10):
            reply = wait_for(lambda: is_on_time(r := client.receive()) and r, "no CPU to be late")
            clock = reply["rows"][0]["events"]["task-clock"]
            assert (clock["value"], clock["total"]) == (0, 0), reply
        worker.touch("old", CPUS[0])
        wait_for(lambda: next_of("page-faults")["total"] >= PAGES)
        worker.touch("old", CPUS[0])
        worker.stdin.close()
        last = client.receive_to_end()[-1]
    faults = last["rows"][0]["events"]["page-faults"]
    assert last["target"]["gone"] and faults["total"] >= (2 if is_on_time(last) else 1) * PAGES
    assert {"gone", "late"} & set(faults.get("gaps") or [faults["reason"]])
    worker.wait()
    assert daemon.ask("stat", target={"pids": [worker.pid]})["error"]["code"] == "unknown_target"


def test_a_run_much_shorter_than_an_interval(start):
    with start("--interval", "1h").connect() as client:
        client.measure(touch_pages, events="cpu-clock")
        began = time.monotonic_ns()
        reply = client.measure(touch_pages, by="system", events="page-faults,cpu-clock")
        assert 0 < reply["interval_ns"] < time.monotonic_ns() - began
        assert client.ask("end")["error"]["code"] == "bad_request"
    events = reply["rows"][0]["events"]
    assert events["page-faults"]["value"] >= PAGES
    assert events["cpu-clock"]["value"] == pytest.approx(events["cpu-clock"]["time_enabled"], rel=0.05)


def test_busy_and_memory_are_those_of_the_run_too(launch, tmp_path):
    machine = Machine(tmp_path, "icelake", sockets=1, cpus_per_node=1)

    def account(busy, idle, pages):
        write_in_place(tmp_path, {"proc/stat": f"cpu0 {busy} 0 0 {idle}",
                                  "sys/devices/system/node/node0/vmstat": f"numa_other {pages}"})

    account(0, 1, 0)
    with machine.start(launch, "--interval", "1h").connect() as client:
        account(0, 1000, 7000)
        assert client.ask("begin")["begun"]
        time.sleep(0.2)
        account(15, 1005, 7100)
        reply = client.ask("end")
    [row] = reply["rows"]
    assert row["cpu_utilization"] == 0.75
    assert 10 < row["memory"]["other_node_pages_per_second"] <= 100 / 0.2


def test_clients_share_an_added_event_until_the_last_one_goes(start):
    daemon = start(*FAST, "-e", "cpu-clock")
    per_event = counters(daemon)
    with daemon.connect() as first:
        with daemon.connect() as second:
            for client in [first, second]:
                event = client.ask("stat", events="task-clock")["rows"][0]["events"]["task-clock"]
                assert event.get("gaps", ["late"]) == ["late"] and event["total"] > 0
            assert counters(daemon) == 2 * per_event
            assert list(daemon.ask("stat")["rows"][0]["events"]) == ["cpu-clock"]
        wait_for(lambda: daemon.other_clients() == 1)
        assert counters(daemon) == 2 * per_event
    wait_for(lambda: counters(daemon) == per_event, "the counter to be released")
    # The settings' own counter was never touched.
    daemon.next_step()
    kept = daemon.ask("stat", last_ns=60e9)["rows"][0]["events"]["cpu-clock"]
    assert kept.get("gaps", ["late"]) == ["late"]


@pytest.mark.parametrize(
    "request_",
    [
        {"method": "stat", "events": "minor-faults"},
        {"method": "watch", "events": "page-faults,minor-faults"},
        {"method": "begin", "events": "minor-faults"},
        {"method": "stat", "target": {"pids": [1]}},
        {"method": "watch", "target": {"tid": 1}},
        {"method": "begin", "target": {"cgroup": "/"}},
        {"method": "lend"},
        {"method": "reload"},
    ],
    ids=json.dumps,
)
def test_an_unprivileged_client_changes_nothing(start, request_):
    daemon = start(*FAST)
    plan = daemon.ask("plan")
    with as_other_user(daemon) as client:
        assert client.ask(**request_)["error"]["code"] == "not_permitted"
        assert daemon.ask("plan") == plan
        assert "rows" in client.ask("stat", events="page-faults")


def test_status_names_a_watched_cgroup_that_does_not_exist(start):
    daemon = start(config="[watch]\ncgroups = no-such-unit\n")
    assert daemon.ask("status")["absent"] == ["no-such-unit"]
    assert "counting 3 events" in daemon.log()
    assert "Absent:    no-such-unit" in daemon.ctl("status").stdout
