"""Clients of the socket that misbehave, and what the others and the counts see of it."""

import contextlib
import functools
import json
import os
import resource
import select
import selectors
import socket
import threading
import time

import pytest
from harness import SANITIZED, as_other_user, start_ms, wait_for, write_tree
from synthetic import Machine
from web import scrape, serving

CLOCK = ("--interval", "100ms", "-e", "cpu-clock")
SLOTS = 2048
NOBODY, NEIGHBOUR = 65534, 65533


def line(method, **fields):
    return json.dumps({"method": method, **fields}).encode() + b"\n"


@pytest.fixture
def connect():
    """Connects as a user, and sends as much of the data as the socket takes."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limits[1] < 2 * SLOTS:
        pytest.skip(f"needs {2 * SLOTS} descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2 * SLOTS), limits[1]))
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)

        def to(daemon, data=b"", uid=None):
            client = as_other_user(daemon, uid) if uid else daemon.connect()
            cleanup.enter_context(client)
            with contextlib.suppress(ConnectionError):
                client.socket.send(data)
            return client

        yield to


def is_in_state(client, state):
    poller = select.poll()
    poller.register(getattr(client, "socket", client), state)
    return bool(poller.poll(0))


def is_closed(client):
    return is_in_state(client, select.POLLHUP)


def is_readable(client):
    return is_in_state(client, select.POLLIN)


@contextlib.contextmanager
def pipelining(requests):
    """Each client repeats its request without end, and throws the replies away."""
    done = threading.Event()

    def pump():
        with selectors.DefaultSelector() as selector:
            for client, request in requests.items():
                client.socket.sendall(request * 50)
                selector.register(client.socket, selectors.EVENT_READ, request)
            while not done.is_set():
                for key, _ in selector.select(0.05):
                    key.fileobj.sendall(key.data * key.fileobj.recv(1 << 20).count(b"\n"))

    thread = threading.Thread(target=pump)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def clock_total(reply):
    return reply["rows"][0]["events"]["cpu-clock"]["total"]


def test_a_thousand_clients_are_all_answered(start, connect):
    daemon = start(*CLOCK)
    clients = [connect(daemon, line("stat", by="cpu")) for _ in range(1000)]
    assert all(client.receive()["by"] == "cpu" for client in clients)
    assert daemon.other_clients() == 1000


def test_a_mob_leaves_no_hole_in_the_counts(start, connect):
    daemon = start(*CLOCK)
    first, memory = daemon.fresh(by="system"), daemon.resident_kib()
    never_read = [line("plan") * 2000, line("watch", by="cpu"), b"\n" * 30000]
    malformed = [b"x" * 20000, b"[" * 16000 + b"\n", b'{"method":"\xff\xfe"}\n', b"\0\n"]
    for data in (never_read + malformed) * 100:
        connect(daemon, data, NOBODY)
    costly = [line("list"), line("plan"), line("begin"), line("stat", events="page-fault")]
    with pipelining({connect(daemon, uid=NOBODY): request for request in costly * 50}):
        for _ in range(100):
            connect(daemon, line("list") * 100, NOBODY).close()
        slow = connect(daemon, uid=NEIGHBOUR)
        for byte in line("status"):
            slow.socket.sendall(bytes([byte]))
            assert "rows" in daemon.ask("stat")
        assert slow.receive()["pid"] == daemon.pid
        root = connect(daemon)
        assert root.ask("begin")["begun"] and "rows" in root.ask("end")
        daemon.next_step(lambda step: step["time_ms"] > first["time_ms"] + 1500)
        assert SANITIZED or daemon.resident_kib() - memory < 32 << 10
        last, past = daemon.fresh(by="system"), daemon.ask("stat", by="system", last_ns=60e9)
    cpus, elapsed_ns = os.sysconf("SC_NPROCESSORS_ONLN"), (last["time_ms"] - first["time_ms"]) * 1e6
    assert clock_total(last) - clock_total(first) == pytest.approx(cpus * elapsed_ns, rel=0.05)
    steps = daemon.replay()
    assert len(steps) >= 2
    for before, step in zip(steps, steps[1:]):
        assert start_ms(step) == pytest.approx(before["time_ms"], abs=3)
    assert past["rows"][0]["events"]["cpu-clock"]["value"] > 0
    assert len(daemon.log().splitlines()) == 1


@pytest.fixture(scope="module")
def many_tracepoints(tmp_path_factory):
    points = {f"sys/kernel/tracing/events/group{i % 10}/point{i}/id": i for i in range(3000)}
    return Machine(write_tree(tmp_path_factory.mktemp("machine"), points), "zen3")


def test_costly_http_requests_wait_behind_scrapes_and_the_socket(launch, many_tracepoints):
    daemon = serving(functools.partial(many_tracepoints.start, launch))
    scrape(daemon)
    with contextlib.ExitStack() as cleanup:
        address = "127.0.0.1", daemon.port
        links = [cleanup.enter_context(socket.create_connection(address)) for _ in range(120)]
        *greedy, scraper = links
        local = cleanup.enter_context(daemon.connect())
        wait_for(lambda: daemon.other_clients() == len(links) + 1)
        # The suggestion for a misspelled name is sought among all tracepoints.
        requests = dict.fromkeys(greedy, b"GET /stat?events=group1:pont1 HTTP/1.0\r\n\r\n")
        urgent = {scraper: b"GET /metrics HTTP/1.0\r\n\r\n", local.socket: line("status")}
        assert greedy[-1] not in daemon.answered_before(requests | urgent, urgent)
        assert b"200 OK" in scraper.recv(1 << 16) and local.receive()["pid"] == daemon.pid
        assert b"unknown_event" in greedy[0].makefile("rb").read()


def test_a_users_costly_requests_wait_behind_other_users(launch, connect, many_tracepoints):
    daemon = many_tracepoints.start(launch)
    neighbour = connect(daemon, uid=NEIGHBOUR)
    greedy = [connect(daemon, uid=NOBODY) for _ in range(1500)]
    wait_for(lambda: daemon.other_clients() == 1501)
    requests = {client.socket: line("list", pattern="point999") for client in greedy}
    urgent = {neighbour.socket: line("status")}
    assert greedy[-1].socket not in daemon.answered_before(requests | urgent, urgent)
    assert neighbour.receive()["pid"] == daemon.pid
    assert greedy[0].receive()["events"][0]["name"] == "group9:point999"


def test_one_user_cannot_keep_every_slot(start, connect):
    daemon = start(*CLOCK)
    watch = line("watch", every_ns=3600e9)
    watchers = [connect(daemon, line("status") + watch, NOBODY) for _ in range(SLOTS)]
    assert all(watcher.receive()["pid"] for watcher in watchers)
    refused = connect(daemon, uid=NOBODY)
    assert refused.receive()["error"]["code"] == "limit"
    neighbour, root = connect(daemon, uid=NEIGHBOUR), connect(daemon)
    assert neighbour.ask("status")["clients"] == root.ask("status")["clients"] == SLOTS
    for _ in range(10):
        connect(daemon, uid=NOBODY)
    assert "rows" in neighbour.ask("stat") and "rows" in root.ask("stat")


def test_past_the_limit_the_quietest_connections_go(start, connect):
    daemon = start(*CLOCK)
    clients = [connect(daemon) for _ in range(SLOTS + 50)]
    assert clients[-1].ask("status")["clients"] == SLOTS
    assert [is_closed(client) for client in clients] == [True] * 50 + [False] * SLOTS


def test_idle_and_stalled_clients_are_closed_but_waiting_ones_are_not(start, connect):
    daemon = start(*CLOCK)
    watch = line("status") + line("watch", every_ns=3600e9)
    kept = [connect(daemon, watch), connect(daemon, line("begin"))]
    assert kept[0].receive()["pid"] and kept[1].receive()["begun"]
    stalled = connect(daemon, line("begin") + line("plan") * 2000)
    closed = [connect(daemon), connect(daemon, b'{"method":'), stalled]
    # Only now, or a client could be closed before it has asked.
    daemon.config.write_text("[daemon]\nidle_timeout = 200ms\nstall_timeout = 200ms\n")
    assert daemon.ask("reload")["reloaded"]
    wait_for(lambda: all(map(is_closed, closed)))
    assert not any(map(is_closed, kept))


@pytest.mark.parametrize("request_", [line("begin"), line("watch", every_ns=3600e9)], ids=range(2))
def test_pinned_snapshots_are_capped(launch, connect, tmp_path, request_):
    cpus, events = 16, 512
    points = {f"sys/kernel/tracing/events/a/p{i}/id": i for i in range(events)}
    machine = Machine(write_tree(tmp_path, points), "zen3", cpus_per_node=cpus // 2)
    daemon = machine.start(launch, "-e", ",".join(f"a:p{i}" for i in range(events)))
    fitting = (64 << 20) // (cpus * (events * 40 + 8))

    def hold(uid):
        """The client, or None if it is refused for lack of memory."""
        while True:
            client = connect(daemon, request_, uid)
            if b"watch" in request_:
                # A watch is only answered if it is refused, and requests are taken up in turn.
                connect(daemon, line("status"), uid).receive()
                if not is_readable(client):
                    return client
            message = client.receive().get("error", {}).get("message", "")
            if "rate limit" not in message:
                return None if "64 MiB" in message else client
            client.close()
            time.sleep(0.05)

    held = [hold(NOBODY) for _ in range(fitting)]
    assert all(held) and not hold(NOBODY)
    assert hold(NEIGHBOUR) and hold(None)
    held[0].close()
    wait_for(lambda: hold(NOBODY))
