"""miniprofctl stat with uneven steps, commands that fail, and options as people type them."""

import json
import os
import subprocess
import threading

import pytest
from mock_daemon import STATUS, node_row, stat_reply
from test_client import run, show, words
from test_client_windows import END, needs_numa


def replay(mock, every, steps):
    """Each step is its length in seconds and its row."""
    end_ms = 0
    mock.script["watch"] = [
        stat_reply([row], time_ms=(end_ms := end_ms + 1000 * length), interval_ns=length * 10**9)
        for length, row in steps
    ] + [END]
    return words(run(mock, "stat", "--last", "1h", "-I", every)[0])


@pytest.mark.parametrize("every, lengths, usual, remarks", [
    ("1s", [1, 1, 30, 1], "1.00 s", {4: "-- a long step of 30.0 s --"}),
    ("1s", [8, 8, 3], "8.00 s", {4: "-- a step of only 3.00 s --"}),
    ("1min", [20, 60, 5], "60.0 s", {2: "-- a step of only 20.0 s --", 5: "-- a step of only 5.00 s --"}),
])
def test_replay_marks_only_the_odd_steps(mock, every, lengths, usual, remarks):
    lines = replay(mock, every, [(length, node_row(0)) for length in lengths])
    assert lines[0].startswith(f"Counts in steps of {usual},")
    assert {i: line for i, line in enumerate(lines) if line.startswith("--")} == remarks


def test_replay_keeps_its_events_when_a_reload_adds_a_metric(mock):
    events = {"e": {"value": 5}}
    rows = [{"node": 0, "events": events}, {"node": 0, "events": events, "metrics": {"m": 2}}]
    assert replay(mock, "1s", [(1, row) for row in rows])[1:] == [
        "time node m e", "00:00:01 0 - 5", "00:00:02 0 2 5"]


def test_replay_does_not_depend_on_todays_interval(mock):
    mock.script["status"] = [{**STATUS, "interval_ns": 60 * 10**9}]
    mock.script["watch"] = [stat_reply([node_row(0)]), END]
    assert run(mock, "stat", "--last", "1h", "-I", "1s")[1] == ""


@pytest.fixture
def counting(mock):
    mock.script.update(begin=[{"version": 1, "begun": True}], end=[stat_reply([node_row(0)])])
    return mock


@pytest.mark.parametrize("command, status, has_counts", [
    (["no-such-command-anywhere"], 127, False), (["/dev/null"], 126, False),
    (["sh", "-c", "exit 127"], 127, True)])
def test_only_a_command_that_ran_has_counts(counting, command, status, has_counts):
    assert bool(run(counting, "stat", "--", *command, status=status)[0]) == has_counts


def test_the_status_of_a_command_outlives_a_closed_pipe(counting):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        complaint = run(counting, "stat", "--", "sh", "-c", "exit 3", status=3, stdout=pipe)[1]
    assert complaint.count("cannot write") == 1


def test_a_command_without_dashes_gets_a_hint(mock):
    assert "put -- before" in run(mock, "stat", "sleep", "1", status=2)[1]


@pytest.mark.parametrize("pids", ["7 9", "7\n9\n", "7, 9"])
def test_pids_as_pidof_and_pgrep_print_them(mock, pids):
    run(mock, "stat", "-p", pids)
    assert mock.requests[-1]["target"] == {"pids": [7, 9]}


def test_a_pid_that_does_not_exist_is_named_and_needs_no_rights(mock):
    with subprocess.Popen(["true"]) as ended:
        pass
    text, note = run(mock, "stat", "-p", f"{os.getpid()},{ended.pid}", "--json")
    assert f"there is no pid {ended.pid}" in note
    assert json.loads(text)["target_memory"].get("reason") != "not_permitted"


@needs_numa
def test_two_threads_of_a_process_hold_its_memory_once(mock):
    def memory(ids):
        return json.loads(run(mock, "stat", "-p", ids, "--json")[0])["target_memory"]["total_bytes"]

    # The mock has a thread of its own.
    threads = ",".join(str(thread.native_id) for thread in threading.enumerate())
    assert "," in threads
    assert memory(threads) == pytest.approx(memory(str(os.getpid())), rel=0.25)


@pytest.mark.parametrize("arguments, option", [("--comm --json", "--comm"), ("-e -- true", "-e")])
def test_a_missing_value_does_not_swallow_the_next_option(mock, arguments, option):
    complaint = run(mock, "stat", *arguments.split(), status=2)[1]
    assert f"{option} needs a value" in complaint and "Try 'miniprofctl stat --help'" in complaint


def test_an_option_before_its_command_gets_a_hint(mock):
    assert "go after its name" in run(mock, "--json", "stat", status=2)[1]


@pytest.mark.parametrize("typed, same", [("help", "--help"), ("help stat", "stat --help"), ("-V", "--version")])
def test_other_ways_to_ask_for_help(mock, typed, same):
    assert run(mock, *typed.split()) == run(mock, *same.split())


def test_a_folder_is_not_taken_for_a_stopped_daemon(mock, tmp_path):
    assert f"{tmp_path} is not a socket" in run(mock, "stat", "--socket", tmp_path, status=1)[1]


@pytest.mark.parametrize("every, warning", [
    ("1000", "miniprofctl: -I 1000 means 16min 40s; for milliseconds, write 1000ms\n"), ("1000s", ""), ("60", "")])
def test_an_interval_as_for_perf_is_questioned(mock, every, warning):
    mock.script["watch"] = [stat_reply([])]
    assert run(mock, "stat", "-I", every, "--count", "1")[1] == warning


def test_a_clipped_window_names_the_time_that_was_asked_for(mock):
    mock.script["stat"] = [stat_reply([], clipped=True)]
    assert "not to 2024-01-02 12:00:00" in run(mock, "stat", "--since", "2024-01-02 13:00+01:00")[1]


@pytest.mark.parametrize("length_ms, row, arguments, is_noted", [
    (1000, node_row(0), [], False), (200, node_row(0), [], True), (200, node_row(0), ["--", "true"], False),
    (200, {"node": 0}, [], False)])
def test_figures_from_another_window_are_noted(counting, length_ms, row, arguments, is_noted):
    reply = stat_reply([row], interval_ns=length_ms * 10**6)
    counting.script["end"] = [reply]
    assert ("readings once a second" in show(counting, reply, *arguments)) == is_noted
