"""miniprofctl against a mock daemon."""

import csv
import io
import os
import subprocess
import threading

import pytest
from harness import MINIPROFCTL
from mock_daemon import DEFAULT_EVENTS, STATUS, encode, event, hang_up, node_row, stat_reply

INTERLEAVED = ",".join(map(str, range(0, 256, 2)))


def environment(mock):
    return {**os.environ, "MINIPROF_SOCKET": mock.path, "TZ": "UTC"}


def run(mock, *arguments, status=0, wrapper=(), **options):
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run([*wrapper, MINIPROFCTL, *arguments], env=environment(mock), timeout=60,
                          stderr=subprocess.PIPE, check=False, **options)
    assert done.returncode == status, done.stderr
    return (done.stdout or b"").decode(), done.stderr.decode()


def show(mock, reply, *arguments):
    mock.script["stat"] = [reply]
    return run(mock, "stat", *arguments)[0]


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def widest(text):
    return max(map(len, text.splitlines()))


@pytest.mark.parametrize("arguments, fields", [
    ([], {"by": "node"}),
    (["--system"], {"by": "system"}),
    *(([f"--per-{by}"], {"by": by}) for by in ("node", "socket", "core", "cpu")),
    (["-e", "a,b", "-e", "c"], {"by": "node", "events": ["a,b", "c"]}),
])
def test_stat_request(mock, arguments, fields):
    run(mock, "stat", *arguments)
    assert mock.latest("stat") == {"method": "stat", **fields}


def test_socket_option_beats_the_variable_on_either_side(mock):
    other = mock.path + ".absent"
    for arguments in (["--socket", other, "status"], ["status", "--socket", other]):
        assert f"start it with: miniprofd --socket {other}" in run(mock, *arguments, status=1)[1]


@pytest.mark.parametrize("arguments, cause", [
    ([], "a command is needed"),
    (["stats"], "did you mean 'stat'"),
    (["stat", "--nonsense"], "--nonsense"),
    (["stat", "extra"], "'extra'"),
    (["stat", "--json", "--csv"], "one of"),
    (["stat", "--per-cpu", "--per-node"], "not both"),
    (["stat", "-I", "0"], "duration"),
    (["stat", "-I", "soon"], "'soon'"),
    (["stat", "--count", "2"], "needs -I"),
    (["stat", "-I", "1s", "--count", "-1"], "'-1'"),
    (["stat", "-e", b"\xff"], "\\xff"),
    (["status", "--csv"], "--csv"),
])
def test_bad_usage(mock, arguments, cause):
    assert cause in run(mock, *arguments, status=2)[1]
    assert not mock.requests


def test_help_and_version(mock):
    text = run(mock, "--help")[0]
    assert all(f"\n{name}" in text for name in ("stat:", "status:", "list [PATTERN]:", "plan:"))
    assert widest(text) <= 80
    assert "--per-node" not in run(mock, "plan", "--help")[0]
    assert run(mock, "--version")[0].startswith("miniprofctl 0.")


def test_default_table(mock):
    lines = words(run(mock, "stat")[0])
    assert lines[0] == "Counts in the 1.00 s up to 2027-01-02 14:26:40"
    assert lines[1:6] == ["node cpus busy ipc", "0 0-7 42% 1.25", "1 8-15 42% 1.25", "", "Events"]
    assert "1 12 132 1452 16.0k 176k" in lines
    assert "1 1.93M 21.3M" in lines
    assert any(line.startswith("n/a for busy or pages") for line in lines)
    assert "1 64.0 GiB 1.00 GiB 40.0 GiB 900 MiB 16.0 GiB 2.00 GiB 12.0 GiB" in lines
    assert "1 52.0k 17 0 n/a" in lines


@pytest.mark.parametrize("nodes", [2, 16])
def test_crowded_table_fits_80_columns(mock, nodes):
    names = DEFAULT_EVENTS + [f"mem_load_l3_miss_retired.remote_{i}" for i in range(6)]
    metrics = {"ipc": 0.5, "remote_share": 0.25, "dram_read_bytes_per_second": 41 * 2.0**30}
    events = {name: event(4.1e12, coverage=0.33, gaps=["lent"]) for name in names}
    text = show(mock, stat_reply([node_row(node, cpus=INTERLEAVED, events=events, metrics=metrics)
                                  for node in range(nodes)]))
    assert widest(text) <= 80
    assert set(names) | set(metrics) <= set(text.split("Memory")[0].split())
    assert text.count("4.10T (33%)*") == nodes * len(names)
    assert text.count("0,2,...,254 (128)") == text.count("41.0 GiB/s") == text.count("25%") == nodes


@pytest.mark.parametrize("measured, shown", [
    (event(0), "0"),
    (event(9999), "9999"),
    (event(999_499), "999k"),
    (event(999_500), "1.00M"),
    (event(1.5e19), "15.0E"),
    (event(8_000_000_000, unit="ns"), "8.00 s"),
    (event(2048.0, unit="MiB"), "2.00 GiB"),
    (event(12.34, unit="Joules"), "12.3 Joules"),
    (event(5, coverage=0.998), "5 (99%)"),
    (event(5, coverage=0.001), "5 (<1%)"),
    (event(None, reason="not_scheduled", coverage=0), "not scheduled"),
    (event(None, reason="newer"), "newer"),
])
def test_values(mock, measured, shown):
    text = show(mock, stat_reply([{"node": 0, "events": {"e": measured}}]))
    assert words(text)[2] == f"0 {shown}"


def test_notes_and_sockets(mock):
    rows = [{"node": 0, "missing_cpus": "6", "missing": {"offline": "6"},
             "events": {"e": event(5, gaps=["offline"])}, "metrics": {"ipc": None}},
            {"node": None, "missing_cpus": "7", "missing": {"offline": "7"}}]
    sockets = [{"socket": 0, "nodes": [0, 1], "events": {"imc": event(7)}, "metrics": {}}]
    lines = words(show(mock, stat_reply(rows, sockets=sockets,
                                        unavailable={"a": "no PMU", "b": "odd", "c": "no PMU"})))
    assert {"0! n/a", "0! 5*", "none! -", "socket nodes imc", "0 0,1 7", "! Missing CPUs 6-7: offline",
            "* Lacks some CPUs or time (offline): e", "Unavailable: a, c: no PMU",
            "Unavailable: b: odd"} <= set(lines)


def test_names_are_escaped_and_aligned(mock):
    text = show(mock, stat_reply([{"node": 0, "events": {"\x1b[2J": event(1), "計数": event(2)}}],
                                 unavailable={"x\n": "\x1b]0;"}))
    assert text.splitlines()[1:3] == ["node  \\x1b[2J  計数", "0           1     2"]
    assert "x\\x0a: \\x1b]0;" in text


def test_json_is_passed_through(mock):
    line = b'{"version":1,  "later": 0.10}\n'
    mock.script["stat"] = [line[:7], line[7:]]
    assert run(mock, "stat", "--json")[0] == line.decode()


def test_csv(mock):
    events = {'=a,"b"\n': event(2**63 - 1, coverage=0.42, gaps=["lent", "late"]),
              "cycles": event(None, reason="lent")}
    text = show(mock, stat_reply([{"node": 3, "cpus": "0,2", "events": events,
                                   "metrics": {"-m": -1.5}}],
                                 sockets=[{"socket": 1, "metrics": {"s": 2}}],
                                 unavailable={"u": "no PMU"}), "--csv")
    assert text.startswith("time_ms,interval_ns,by,socket,node,core,cpu,cpus,missing_cpus,kind,"
                           "name,value,unit,total,raw,coverage,time_enabled,time_running,reason,"
                           "gaps\r\n1798900000000,1000012345,node,,3,,,\"0,2\",,event,")
    records = list(csv.DictReader(io.StringIO(text, newline="")))
    assert [(r["by"], r["kind"], r["name"], r["value"], r["reason"]) for r in records] == [
        ("node", "event", '\'=a,"b"\n', "9223372036854775807", ""),
        ("node", "event", "cycles", "", "lent"),
        ("node", "metric", "'-m", "-1.5", ""),
        ("socket", "metric", "s", "2", ""),
        ("node", "unavailable", "u", "", "no PMU")]
    assert (records[0]["coverage"], records[0]["gaps"]) == ("0.42", "lent late")


@pytest.mark.parametrize("every, every_ns, warns", [("100ms", 10**8, True), ("1s", 10**9, False)])
def test_watch(mock, every, every_ns, warns):
    mock.script["watch"] = [encode(stat_reply([{"node": 0, "metrics": {"m": 1}}])) * 3]
    text, warning = run(mock, "stat", "-I", every, "--count", "2", "--csv")
    assert {"method": "watch", "by": "node", "every_ns": every_ns} in mock.requests
    assert len(text.splitlines()) == 3
    assert ("interval is 1s" in warning) == warns


def test_watch_flushes_and_reports_a_daemon_that_goes_away(mock):
    seen = threading.Event()
    mock.script["watch"] = [stat_reply([]), lambda _: seen.wait(60), b'{"vers', hang_up]
    with subprocess.Popen([MINIPROFCTL, "stat", "-I", "1h", "--json"], env=environment(mock),
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as client:
        assert client.stdout.readline() == encode(stat_reply([]))
        assert client.poll() is None
        seen.set()
        rest, message = client.communicate(timeout=60)
    assert (client.returncode, rest) == (1, b"")
    assert b"closed the connection" in message


def test_waits_for_a_long_first_interval(mock):
    asked = threading.Event()
    mock.script = {"status": [{**STATUS, "interval_ns": 60 * 10**9}, lambda _: asked.set()],
                   "stat": [lambda _: asked.wait(60), stat_reply([])]}
    assert "Counts" in run(mock, "stat")[0]


def test_daemon_that_never_answers(mock):
    mock.script = {}
    assert "does not answer" in run(mock, "stat", status=1)[1]


@pytest.mark.parametrize("form", [[], ["--json"]])
@pytest.mark.parametrize("reply, message", [
    ({"error": {"code": "unknown_event", "message": "no \x1bcycels"}}, "no \\x1bcycels"),
    (b"220 ready\n", "not miniprofd's"),
])
def test_failed_reply(mock, form, reply, message):
    mock.script["stat"] = [reply]
    text, complaint = run(mock, "stat", *form, status=1)
    assert text == "" and message in complaint


def test_socket_not_permitted(mock):
    os.chmod(mock.path, 0)
    # Root may use any socket until it gives up that capability.
    wrapper = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert "usermod -aG miniprof" in run(mock, "stat", status=1, wrapper=wrapper)[1]


def test_output_that_cannot_be_written(mock):
    with open("/dev/full", "wb") as full:
        assert "No space left" in run(mock, "stat", status=1, stdout=full)[1]
    assert "it is closed" in run(mock, "stat", status=1, preexec_fn=lambda: os.close(1))[1]


def test_status(mock):
    mock.script["status"] = [{**STATUS, "sampled": INTERLEAVED}]
    text = run(mock, "status")[0]
    assert {"Daemon: miniprofd 0.1.0, pid 612, up 1d", "Machine: 1 socket, 2 nodes",
            "Left out: branch-misses: would need rotation"} <= set(words(text))
    assert widest(text) <= 80 and INTERLEAVED in "".join(text.split())


def test_status_and_list_explain_metrics(mock):
    ipc = {"formula": "a / b", "meaning": "Work per cycle."}
    mock.script["status"] = [{**STATUS, "preset": "zen", "lent": True, "metrics": {"ipc": ipc}}]
    lines = words(run(mock, "status")[0])
    assert {"Preset: zen", "ipc = a / b", "Work per cycle."} <= set(lines)
    assert any(line.startswith("Counters: lent") for line in lines)
    mock.script["list"] = [{"version": 1, "events": [{"name": "ipc", "kind": "metric", **ipc}]}]
    assert words(run(mock, "list")[0])[1:] == ["metric - ipc", "", "ipc:", "Work per cycle."]


def test_list(mock):
    mock.script["list"] = [{"version": 1, "events": [
        {"name": "page-faults", "kind": "software", "counted": True},
        {"name": "major-faults", "kind": "software", "counted": False}]}]
    assert words(run(mock, "list", "*faults")[0])[1:] == ["software yes page-faults",
                                                          "software - major-faults"]
    assert mock.latest("list") == {"method": "list", "pattern": "*faults"}


def test_plan(mock):
    def group(turn, *names):
        return {"pmu": "cpu", "cpus": "0-15", "turn": turn, "turns": 2, "share": 0.5, "events": [
            {"name": name, "config": "0x76", "slot": slot} for slot, name in enumerate(names)]}

    mock.script["plan"] = [{"version": 1, "nodes": [{"node": 2, "cpus": "0-15"}],
                            "groups": [group(0, "a", "b"), group(1, "c")]}]
    assert words(run(mock, "plan")[0])[:7] == [
        "Node 2: CPUs 0-15", "", "PMU cpu, on CPUs 0-15", "counter event turns share group config",
        "0 a [######......] 50% 1 0x76", "0 c [......######] 50% 2 0x76",
        "1 b [######......] 50% 1 0x76"]


def test_plan_tells_a_targets_events_from_the_machines(mock):
    group = {"pmu": "software", "cpus": "0-1", "turn": 0, "turns": 1, "share": 1.0,
             "events": [{"name": "page-faults", "config": "0x2"}]}
    mock.script["plan"] = [{"version": 1, "groups": [group, {**group, "target": "db.service"}]}]
    assert [line for line in words(run(mock, "plan")[0]) if line.startswith(("PMU", "- "))] == [
        "PMU software, on CPUs 0-1", "- page-faults [############] 100% 1 0x2",
        "PMU software, on CPUs 0-1, for db.service", "- page-faults [############] 100% 2 0x2"]
