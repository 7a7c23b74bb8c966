"""History, targets, commands and reload in miniprofctl, against a mock daemon."""

import csv
import datetime
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import MINIPROFCTL, PATIENCE
from mock_daemon import STATUS, event, hang_up, node_row, stat_reply
from test_client import environment, run, show, words

END = {"version": 1, "end": True}
BEGUN = {"version": 1, "begun": True}
NOON_MS = 1_704_196_800_000  # 2024-01-02 12:00 UTC
needs_numa = pytest.mark.skipif(not Path("/proc/self/numa_maps").exists(), reason="no NUMA support")


def asked(mock, *arguments, zone="UTC"):
    run(mock, "stat", *arguments, wrapper=["env", f"TZ={zone}"])
    return mock.latest("stat")


def of_target(gone=False, **target):
    return stat_reply([{"node": 0, "events": {"e": event(5)}}], target={"name": "it", "gone": gone, **target})


@pytest.mark.parametrize("text, ms", [
    ("2024-01-02 13:00", NOON_MS), (" 2024-01-02t13:00:30 ", NOON_MS + 30_000),
    ("2024-01-02", NOON_MS - 13 * 3600_000), ("2024-01-02T12:00:00.25Z", NOON_MS + 250),
    ("2024-01-02T06:30:00-05:30", NOON_MS), ("@1704196800.5", NOON_MS + 500),
    ("2024-07-02 14:00", NOON_MS + 182 * 86400_000)])
def test_times(mock, text, ms):
    assert asked(mock, "--since", text, zone="CET-1CEST,M3.5.0,M10.5.0/3")["since_ms"] == ms


def test_times_of_day(mock):
    now = int(time.time())

    def window(*offsets):
        since, until = (datetime.datetime.fromtimestamp(now + offset, datetime.timezone.utc).strftime("%T")
                        for offset in offsets)
        request = asked(mock, "--since", since, "--until", until)
        return request["since_ms"] // 1000 - now, request["until_ms"] // 1000 - now

    assert window(-300, 300) == (-300, 300)
    assert window(600, 900) == (600 - 86400, 900 - 86400)
    assert asked(mock, "--since", "2024-01-02 12:00", "--until", "0:00")["until_ms"] == NOON_MS + 12 * 3600_000


@pytest.mark.parametrize("arguments, fields", [
    ("--last 5min", {"last_ns": 300 * 10**9}), ("-p 7,9 -p 7", {"target": {"pids": [7, 9]}}),
    ("-t 8", {"target": {"tid": 8}}), ("--cgroup db.service", {"target": {"cgroup": "db.service"}})])
def test_requests(mock, arguments, fields):
    assert asked(mock, *arguments.split()) == {"method": "stat", "by": "node", **fields}


@pytest.mark.parametrize("arguments, cause", [
    ("--last 0", "duration"), ("--last 1s --since 1:00", "one of"), ("--until 1:00", "needs --since"),
    ("--since 25:00", "'25:00'"), ("--since 2023-02-30", "exists"), ("--since 1:00x", "exists"),
    ("--since @5min", "exists"), ("--since 2999-01-01", "in the future"),
    ("--since @20 --until @10", "not after"), ("--last 1s --per-cpu", "by node"),
    ("--last 1s -p 1", "no history"), ("--last 1s -- true", "own window"), ("-I 1s -- true", "no -I"),
    ("-p 1 -t 1", "one target"), ("-p 1,", "'1,'"), ("-p 4294967297", "ids"), ("-t 0", "'0'"),
    ("--", "command to run")])
def test_bad_usage(mock, arguments, cause):
    assert cause in run(mock, "stat", *arguments.split(), status=2)[1]
    assert not mock.requests


def test_replay_is_one_table_with_its_gaps(mock):
    def step(second, **fields):
        return stat_reply([node_row(0), node_row(1)], time_ms=NOON_MS + 1000 * second, **fields)

    mock.script["watch"] = [step(1, clipped=True), step(2), step(9), step(40, suspended_ns=30 * 10**9), END]
    text, note = run(mock, "stat", "--last", "1h", "-I", "1s")
    lines = words(text)
    assert lines[1:4] == ["time node busy other node ipc", "12:00:01 0 42% 17 1.25", "12:00:01 1 42% 17 1.25"]
    assert lines[6] == "-- gap: no counts for 6.00 s --" and lines[9] == "-- gap: suspended for 30.0 s --"
    assert text.count("busy") == 1 and text.count("gap") == 2
    assert "back only to 2024-01-02 12:00:00" in note
    assert len(run(mock, "stat", "--last", "1h", "-I", "1s", "--json")[0].splitlines()) == 4


def test_suspended_and_gone(mock):
    reply = stat_reply([{"node": 0, "events": {"e": event(None, reason="gone")}}], suspended_ns=5 * 10**9)
    assert "suspended for 5.00 s" in show(mock, reply) and "gone: the target" in show(mock, reply)
    assert ",window,suspended_ns,5000000000," in show(mock, reply, "--csv")


@needs_numa
def test_target_memory_in_every_format(mock):
    kept = b"x" * (64 << 20)
    own = ["-p", str(os.getpid())]
    memory = json.loads(show(mock, of_target(), *own, "--json"))["target_memory"]
    assert memory["total_bytes"] == sum(node["bytes"] for node in memory["nodes"]) > len(kept)
    records = csv.DictReader(show(mock, of_target(), *own, "--csv").splitlines())
    assert sum(int(r["value"]) for r in records if r["kind"] == "target_memory") > len(kept)
    assert words(show(mock, of_target(), *own))[1] == "node memory e"
    assert "0 unknown 5" in words(show(mock, of_target(gone=True), *own))


def test_watch_reads_memory_once_and_ends_with_its_target(mock):
    mock.script["watch"] = [of_target(), of_target(gone=True), END]
    text, note = run(mock, "stat", "-I", "1s", "-p", str(os.getpid()), "--json")
    assert ["target_memory" in json.loads(line) for line in text.splitlines()] == [True, False]
    assert "no longer exists" in note


def test_comm_finds_every_process_by_its_first_15_bytes(mock, tmp_path):
    name = f"{os.getpid()}-a-very-long-program-name"
    (tmp_path / name).symlink_to(shutil.which("bash"))
    with (subprocess.Popen([tmp_path / name], stdin=subprocess.PIPE) as one,
          subprocess.Popen([tmp_path / name], stdin=subprocess.PIPE) as other):
        assert asked(mock, "--comm", name)["target"] == {"pids": sorted([one.pid, other.pid])}
        assert "no process is named" in run(mock, "stat", "--comm", name[:14], status=1)[1]


def test_command_runs_between_begin_and_end(mock, tmp_path):
    mark, seen = tmp_path / "ran", []
    mock.script["begin"] = [lambda _: seen.append(mark.exists()), BEGUN]
    mock.script["end"] = [lambda _: seen.append(mark.exists()), stat_reply([])]
    assert "Counts in" in run(mock, "stat", "--", "sh", "-c", f"touch {mark}; exit 7", status=7)[0]
    assert seen == [False, True]
    mock.script["end"] = [hang_up]
    assert "no counts" in run(mock, "stat", "--", "sh", "-c", "exit 7", status=7)[1]


def test_run_too_short_for_busy_says_so(mock):
    mock.script.update(begin=[BEGUN], end=[stat_reply([node_row(0, cpu_utilization=None)])])
    assert "busy also needs a run of 100 ms" in " ".join(run(mock, "stat", "--", "true")[0].split())


def test_signal_reaches_the_command_and_the_counts_still_come(mock):
    mock.script.update(begin=[BEGUN], end=[stat_reply([])])
    with subprocess.Popen([MINIPROFCTL, "stat", "--", "sh", "-c", "echo; exec sleep 60"],
                          env=environment(mock), stdout=subprocess.PIPE, bufsize=0) as client:
        client.stdout.readline()
        client.terminate()
        assert b"Counts in" in client.communicate(timeout=PATIENCE)[0]
    assert client.returncode == 128 + signal.SIGTERM


def test_refused_begin_runs_nothing_and_says_what_to_type(mock):
    mock.script["begin"] = [{"error": {"code": "not_permitted", "message": "only root may"}}]
    text, complaint = run(mock, "stat", "-t", "1", "--", "echo", "it's", status=1)
    assert text == "" and "'echo' was not run: only root may" in complaint
    assert f"sudo {MINIPROFCTL} --socket {mock.path} stat -t 1 -- echo 'it'\\''s'" in complaint


def test_reload(mock):
    mock.script["reload"] = [{"version": 1, "reloaded": True}]
    assert "reloaded" in run(mock, "reload")[0]
    mock.script["reload"] = [{"error": {"code": "failed", "message": "conf:3: no such key"}}]
    assert "conf:3: no such key" in run(mock, "reload", status=1)[1]


def test_status(mock):
    mock.script["status"] = [{**STATUS, "watched": ["db.service"], "temporary": ["pid 7", "branches"],
                              "history": {"span_ns": 3600 * 10**9, "bytes": 9 << 20, "limit_bytes": 32 << 20}}]
    assert {"History: 1h, in 9.00 MiB of at most 32.0 MiB", "Watched: db.service",
            "Temporary: pid 7, branches"} <= set(words(run(mock, "status")[0]))


def with_extremes(free_min):
    row = node_row(0)
    gauges = {key: value for key, value in row["memory"].items() if key.endswith("_bytes")}
    return stat_reply([node_row(1, memory_min=gauges, memory_max=gauges),
                       row | {"memory_min": gauges | {"free_bytes": free_min}, "memory_max": gauges}])


def test_memory_extremes_follow_the_final_levels(mock):
    lines = words(show(mock, with_extremes(free_min=5 << 20), "--last", "5min"))
    titles = ["Memory", "Memory, minimum in the window", "Memory, maximum in the window"]
    assert [line for line in lines if line.startswith("Memory")] == titles
    final, minimum, maximum = (lines[lines.index(title) + 1:][:3] for title in titles)
    assert maximum == final
    assert minimum == [*final[:2], final[2].replace("1.00 GiB", "5.00 MiB")] != final


def test_memory_extremes_are_omitted_if_they_equal_the_final_levels(mock):
    assert show(mock, with_extremes(free_min=1 << 30), "--last", "5min") == \
        show(mock, stat_reply([node_row(1), node_row(0)]), "--last", "5min")


def test_csv_has_memory_extremes(mock):
    text = show(mock, with_extremes(free_min=5 << 20), "--last", "5min", "--csv")
    final, minimum, maximum = (record for record in csv.DictReader(text.splitlines())
                               if (record["node"], record["name"]) == ("0", "free_bytes"))
    assert (final["kind"], final["value"]) == ("memory", str(1 << 30))
    assert minimum == final | {"kind": "memory_min", "value": str(5 << 20)}
    assert maximum == final | {"kind": "memory_max"}
