"""HTTP: what it serves, what it holds back, and its limits."""

import contextlib
import functools
import os
import resource
import socket
import time
from pathlib import Path

import pytest
from harness import PATIENCE, SANITIZED, run_daemon, wait_for
from segments import HISTOGRAM, PLAIN, histogram, offer, segment
from synthetic import Machine
from web import fetch, fetch_json, free_port, scrape, serving

GET = b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n"
SECRET = segment((PLAIN, b"secret", [[1]]))


@pytest.fixture
def start(launch, tmp_path):
    return functools.partial(Machine(tmp_path, "zen3").start, launch)


@pytest.fixture
def daemon(start):
    return serving(start)


@pytest.fixture
def connect():
    with contextlib.ExitStack() as cleanup:

        def to(daemon, data=b""):
            link = socket.create_connection(("127.0.0.1", daemon.port), PATIENCE)
            cleanup.enter_context(link)
            with contextlib.suppress(ConnectionError):
                link.sendall(data)
            return link

        yield to


def read_to_end(link):
    data = b""
    with contextlib.suppress(ConnectionError):
        while more := link.recv(1 << 16):
            data += more
    return data


def listening_addresses(daemon):
    links = daemon.descriptors()
    tables = Path(f"/proc/{daemon.pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()]
    return [row[1] for row in rows if f"socket:[{row[9]}]" in links]


def test_off_by_default_and_loopback_for_a_bare_port(start, daemon):
    assert listening_addresses(start()) == []
    assert listening_addresses(daemon) == [f"0100007F:{daemon.port:04X}"]


def test_ipv6(start):
    try:
        port = free_port("::1")
    except OSError:
        pytest.skip("no IPv6 loopback here")
    start(config=f"[daemon]\nhttp = [::1]:{port}\n")
    assert fetch(port, "/status", host="::1").status == 200


@pytest.mark.parametrize("address",
                         ["127.0.0.1:0", "65536", "-1", "80x", "::1:80", "[::1]", "[:80", "db:80"])
def test_a_bad_address_is_bad_usage(address):
    result = run_daemon("--plan", f"--http={address}")
    assert result.returncode == 2 and "--http: expected off, PORT" in result.stderr


def test_a_taken_port_is_named(daemon):
    result = run_daemon("--socket", daemon.path.with_name("other"), "--http", daemon.port)
    assert result.returncode == 1
    assert f"127.0.0.1:{daemon.port}: the port is taken" in result.stderr


def test_the_sockets_json(daemon):
    assert fetch_json(daemon.port, "/plan") == daemon.ask("plan")
    assert fetch_json(daemon.port, "/status")["pid"] == daemon.pid
    wait_for(
        lambda: fetch_json(daemon.port, "/stat?by=cpu&events=cycles%2Cipc")
        == daemon.ask("stat", by="cpu", events="cycles,ipc")
    )


def test_bad_requests_get_their_cause(daemon):
    for path, status, cause in [
        ("/", 404, "/metrics"),
        ("/stat?by=rack", 400, "field 'by'"),
        ("/stat?by=cpu&by=node", 400, "twice"),
        ("/stat?by", 400, "NAME=VALUE"),
        ("/stat?%ff=%ff", 400, "no field"),
    ]:
        assert cause in fetch_json(daemon.port, path, status)["error"]["message"]


def test_nothing_changes_what_is_counted(daemon):
    plan = daemon.ask("plan")
    for path in "/lend", "/reload", "/watch", "/begin", "/stat?method=lend", "/stat?events=r11":
        assert 400 <= fetch(daemon.port, path).status < 500
    for method in "POST", "PUT", "DELETE":
        response = fetch(daemon.port, "/metrics", method)
        assert (response.status, response.headers["Allow"]) == (405, "GET, HEAD")
    assert daemon.ask("plan") == plan


def test_applications_only_if_included(start, daemon):
    with offer(daemon, "a", SECRET):
        assert "secret" in daemon.ctl("metrics").stdout
        assert "secret" not in scrape(daemon).text
        assert "http_include" in fetch_json(daemon.port, "/apps", 403)["error"]["message"]
    daemon = serving(start, config="[daemon]\nhttp_include = Targets, APPS\n")
    with offer(daemon, "a", SECRET):
        [app] = fetch_json(daemon.port, f"/apps?histogram=true&pattern={os.getpid()}")["apps"]
    assert app["counters"]["secret"]["total"] == 1


def test_head_and_pipelining(daemon, connect):
    last = b"HEAD /metrics HTTP/1.1\r\nConnection: close\r\n\r\n"
    data = read_to_end(connect(daemon, GET * 200 + last))
    assert data.count(b"HTTP/1.1 200 OK") == 201 and data.count(b"miniprof_build_info{") == 200
    assert data.endswith(b"\r\n\r\n")


@pytest.mark.parametrize(
    "data",
    [
        b"GET /" + b"a" * 9000 + b" HTTP/1.1\r\n\r\n",
        b"GET /metrics HTTP/1.1\r\nA: " + b"a" * 9000 + b"\r\n\r\n",
        b"GET /metrics HTTP/1.1\r\n" + b"a:\r\n" * 101 + b"\r\n",
        b"GET /metrics HTTP/1.1\r\nContent-Length: 1\r\n\r\na",
        b"GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + b"0" * 20000,
        b"\x16\x03\x01\r\n",
    ],
    ids=["path", "header", "lines", "body", "chunk", "garbage"],
)
def test_a_request_past_a_limit_is_refused(daemon, connect, data):
    assert b"200 OK" not in read_to_end(connect(daemon, data))
    assert scrape(daemon).values


def test_endless_pipelining_is_cut_off(daemon, connect):
    assert read_to_end(connect(daemon, GET * 5000)).count(b"200 OK") < 1000


def test_a_slow_request_is_cut_off_but_an_idle_client_is_kept(daemon, connect):
    idle, silent = connect(daemon, GET), connect(daemon)
    slow = connect(daemon, GET + b"GET /")
    with pytest.raises(ConnectionError):
        for _ in range(PATIENCE * 10):
            slow.sendall(b"a")
            time.sleep(0.1)
    assert read_to_end(silent) == b""
    idle.sendall(b"GET /status HTTP/1.0\r\n\r\n")
    assert read_to_end(idle).count(b"200 OK") == 2


def test_clients_may_leave_or_be_evicted_while_they_wait(start, connect):
    daemon = serving(start, "--interval", "1h")
    for _ in range(200):
        connect(daemon, GET).close()
    assert fetch_json(daemon.port, "/status")["clients"] <= 129


def test_a_good_client_among_a_thousand_bad_ones(daemon, connect):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2048)), hard))
    scrape(daemon)
    files, resident = len(daemon.descriptors()), daemon.resident_kib()
    habits = [b"", b"GET /met", GET * 100, b"GET / HTTP/1.1\r\n" + b"a: b\r\n" * 90]
    for i in range(1000):
        connect(daemon, habits[i % len(habits)])
        if i % 100 == 99:
            assert scrape(daemon).values
    assert len(daemon.descriptors()) <= files + 130
    assert SANITIZED or daemon.resident_kib() < resident + 8192


def test_unread_replies_are_bounded(start, connect):
    daemon = serving(start, config="[daemon]\nhttp_include = apps\n")
    regions = [(HISTOGRAM, b"%060d" % i, [histogram(b9=(1, 300))]) for i in range(1000)]
    with offer(daemon, "a", segment(*regions)):
        size = len(fetch(daemon.port, "/metrics").text)
        assert size > 4 << 20
        for _ in range(10):
            connect(daemon, GET).recv(1)
        wait_for(lambda: daemon.other_clients() == (16 << 20) // size)


def test_no_spin_without_descriptors(start, connect):
    daemon = serving(start, "--interval", "1s")
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)

    def cpu_ns():
        return int(Path(f"/proc/{daemon.pid}/schedstat").read_text().split()[0])

    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    waiting = connect(daemon, b"GET /status HTTP/1.0\r\n\r\n")
    wait_for(lambda: "cannot accept another HTTP client" in daemon.log())
    before = cpu_ns()
    time.sleep(1)
    assert cpu_ns() - before < 50e6
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    assert b"200 OK" in read_to_end(waiting)
    assert daemon.log().count("cannot accept another HTTP client") == 1


def test_a_new_address_needs_a_restart(start):
    daemon = start()
    daemon.config.write_text(f"[daemon]\nhttp = {free_port()}\n")
    assert "'http' needs a restart" in daemon.ask("reload")["error"]["message"]
