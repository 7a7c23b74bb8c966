"""The socket protocol, against the real daemon."""

import json
import socket
import stat

import pytest
from harness import plan_of, run_daemon

FAST = ("--interval", "20ms")


@pytest.mark.parametrize("sent", [b"", b"\n", b" \r\n", b'{"method":"stat"}'])
def test_a_scrape_is_one_reply_by_node(start, sent):
    daemon = start("--interval", "200ms")
    with daemon.connect() as client:
        client.socket.sendall(sent)
        client.socket.shutdown(socket.SHUT_WR)
        reply = client.receive()
        assert client.receive() is None
    assert (reply["version"], reply["by"]) == (1, "node")
    assert daemon.ask("status")["uptime_ns"] >= max(200e6, reply["interval_ns"])
    assert reply["interval_ns"] > 0


def test_pipelined_requests_are_answered_in_order(start):
    with start("--interval", "200ms").connect() as client:
        client.send("stat", by="cpu").send("status").send("nonsense").send("stat", by="socket")
        assert client.receive()["by"] == "cpu"
        assert client.receive()["backend"] == "perf"
        assert client.receive()["error"]["code"] == "unknown_method"
        assert client.receive()["by"] == "socket"


@pytest.mark.parametrize(
    "line, code, words",
    [
        (b"stat", "bad_request", "not JSON"),
        (b"[1]", "bad_request", "method"),
        (b'{"method":"stat","by":"rack"}', "bad_request", "node, core, cpu"),
        (b'{"method":"stat","bye":"node"}', "bad_request", "'bye'"),
        (b'{"method":"stat","events":[1]}', "bad_request", "'events'"),
        (b'{"method":"stat","events":"page-fault"}', "unknown_event", "'page-faults'"),
        (b'{"method":"watch","every_ns":-1}', "bad_request", "'every_ns'"),
        (b'{"method":"\xff"}', "bad_request", "not JSON"),
        (b"[" * 10000, "bad_request", "depth"),
    ],
    ids=range(9),
)
def test_a_bad_request_gets_its_cause_and_the_connection_goes_on(start, line, code, words):
    with start(*FAST).connect() as client:
        client.socket.sendall(line + b"\n")
        error = client.receive()["error"]
        assert error["code"] == code
        assert words in error["message"]
        assert "rows" in client.ask("stat")


def test_events_are_picked_in_the_order_asked(start):
    reply = start(*FAST).ask("stat", events=["cpu-migrations,page-faults"])
    assert list(reply["rows"][0]["events"]) == ["cpu-migrations", "page-faults"]


def test_watch_at_a_longer_period(start):
    with start(*FAST).connect() as client:
        client.send("watch", every_ns=200e6)
        assert all(client.receive()["interval_ns"] > 150e6 for _ in range(2))


def test_list_and_plan(start):
    daemon = start(*FAST, "-e", "page-faults")
    listed = {e["name"]: e["counted"] for e in daemon.ask("list", pattern="FAULTS")["events"]}
    assert (listed["page-faults"], listed["minor-faults"]) == (True, False)
    assert "cpu-clock" not in listed
    assert daemon.ask("plan") == plan_of("-e", "page-faults")


def test_silent_and_stuck_clients_delay_nobody(start):
    daemon = start("--interval", "1ms", "-e", "cpu-clock")
    with daemon.connect() as silent, daemon.connect() as stuck, daemon.connect() as reader:
        silent.socket.sendall(b'{"method":')
        stuck.socket.sendall(b"\n" * 5000)
        reader.send("watch")
        times = [reader.receive()["rows"][0]["events"]["cpu-clock"]["total"] for _ in range(200)]
        assert times == sorted(times) and times[-1] > times[0]
        silent.socket.sendall(b'"status"}\n')
        assert silent.receive()["clients"] == 3
        assert all("rows" in stuck.receive() for _ in range(5000))


def test_a_live_socket_is_refused_and_a_dead_one_replaced(start):
    first = start()
    assert stat.S_IMODE(first.path.stat().st_mode) == 0o660
    second = run_daemon("--socket", first.path)
    assert second.returncode == 1 and "already running" in second.stderr
    assert first.ask("status")["pid"] == first.pid
    first.kill()
    third = start(folder=first.path.parent)
    assert third.ask("status")["pid"] == third.pid
    third.stop()
    assert not third.path.exists()


def test_another_kind_of_file_is_never_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").write_text("precious")
    (tmp_path / "link").symlink_to("data")
    for name in ["data", "link"]:
        result = run_daemon("--socket", name)
        assert result.returncode == 1 and "not a socket" in result.stderr
        assert (tmp_path / name).read_text() == "precious"


def test_the_client_shows_the_daemon(start):
    daemon = start(*FAST)
    assert json.loads(daemon.ctl("stat", "--per-cpu", "--json").stdout)["by"] == "cpu"
    table = daemon.ctl("stat", "--per-node").stdout
    assert "faults" in table
    assert max(len(line) for line in table.splitlines()) <= 80


def test_list_has_the_metrics_of_the_settings(start):
    daemon = start(config="[metrics]\nfault_rate = page-faults / seconds\n")
    assert daemon.ask("list", pattern="fault_r")["events"] == [
        {"name": "fault_rate", "kind": "metric", "counted": True, "meaning": "page-faults / seconds"}]
