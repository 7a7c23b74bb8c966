"""One scrape on an open connection, beside a bare socket and node_exporter."""

import math
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from harness import (
    PATIENCE_SECONDS,
    Context,
    Figures,
    Target,
    check,
    idle_events,
    interleave,
    require_program,
    scratch_folder,
    started,
    started_daemon,
)

EXPORTER = "prometheus-node-exporter"
EXPORTER_OPTIONS = [
    "--collector.disable-defaults",
    "--collector.perf",
    "--collector.meminfo_numa",
    "--web.disable-exporter-metrics",
]
EVENTS = "page-faults,minor-faults,major-faults,context-switches,cpu-migrations"
# The pause is longer than an interval, so that each scrape after one has to write the text.
INTERVAL, PAUSE_SECONDS = ("--interval", "10ms"), 0.015
SERIES_PER_EVENT = 2
BUSY, PAUSED = "us in a row", "us after a pause"

Server = Callable[[], AbstractContextManager[int]]
"""Starts an HTTP server, and gives its port."""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def scrape_us(link: socket.socket, path: bytes, status: bytes) -> float:
    request = b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n" % path
    start = time.perf_counter_ns()
    link.sendall(request)
    data = link.recv(1 << 16)
    end = time.perf_counter_ns()
    check(data.startswith(b"HTTP/1.1 " + status), f"the scrape failed: {data[:200]!r}")
    length = re.search(rb"Content-Length: (\d+)", data)
    size = data.index(b"\r\n\r\n") + 4 + int(length[1]) if length else None
    while len(data) != size and not data.endswith(b"\r\n0\r\n\r\n"):
        more = link.recv(1 << 16)
        end = time.perf_counter_ns()
        check(bool(more), "the reply was cut short")
        data += more
    return (end - start) / 1000


def ask_us(link: socket.socket) -> float:
    start = time.perf_counter_ns()
    link.sendall(b'{"method":"stat","by":"node"}\n')
    data = link.recv(1 << 16)
    while not data.endswith(b"\n"):
        check(bool(more := link.recv(1 << 16)), "the reply was cut short")
        data += more
    end = time.perf_counter_ns()
    check(b'"rows"' in data, f"the scrape failed: {data[:200]!r}")
    return (end - start) / 1000


def measure(context: Context, scrape: Callable[[], float]) -> Figures:
    figures = {}
    for column, pause in (BUSY, 0), (PAUSED, PAUSE_SECONDS):
        times = []
        deadline = time.monotonic() + context.seconds / 2
        while time.monotonic() < deadline:
            times.append(scrape())
            if pause:
                time.sleep(pause)
        figures[column] = statistics.median(times)
    return figures


@contextmanager
def daemon_port(context: Context, events: str) -> Iterator[int]:
    port = free_port()
    with started_daemon(context, "--http", str(port), *INTERVAL, "-e", events):
        yield port


@contextmanager
def exporter_port() -> Iterator[int]:
    port = free_port()
    with started(EXPORTER, f"--web.listen-address=127.0.0.1:{port}", *EXPORTER_OPTIONS) as it:
        it.wait_until(lambda: is_listening(port))
        yield port


def count_series(server: Server) -> int:
    with server() as port, closing(HTTPConnection("127.0.0.1", port)) as link:
        link.request("GET", "/metrics")
        return sum(not line.startswith(b"#") for line in link.getresponse().readlines())


def events_for_as_many_series(context: Context) -> str:
    theirs = count_series(exporter_port)
    lacking = theirs - count_series(partial(daemon_port, context, EVENTS))
    events = ",".join([EVENTS, *idle_events(math.ceil(lacking / SERIES_PER_EVENT))])
    ours = count_series(partial(daemon_port, context, events))
    print(f"\n-- {ours} series against node_exporter's {theirs}")
    return events


def run_http(context: Context, server: Server, path: bytes, status: bytes) -> Figures:
    with server() as port, socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as link:
        return measure(context, partial(scrape_us, link, path, status))


def run_socket(context: Context, events: str) -> Figures:
    with started_daemon(context, *INTERVAL, "-e", events) as daemon:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(daemon.socket_path))
            return measure(context, partial(ask_us, link))


def compare_with_floor(context: Context) -> None:
    """With a client in C, since Python's own time would hide the difference."""
    program = context.build / "tests/bench/round-trip"

    def ask(path: Path) -> list[int]:
        return list(map(int, subprocess.check_output([program, "ask", path, "10000"]).split()))

    def run_floor(size: int) -> Figures:
        with scratch_folder() as folder, started(program, "serve", folder / "s", str(size)) as it:
            it.wait_until(lambda: bool(it.stdout.read_text()))
            return {BUSY: ask(folder / "s")[0] / 1000}

    with started_daemon(context, "-e", EVENTS) as daemon:
        results = interleave(
            context,
            {
                "bare socket": partial(run_floor, ask(daemon.socket_path)[1]),
                "socket": lambda: {BUSY: ask(daemon.socket_path)[0] / 1000},
            },
        )
    results.print_medians({BUSY: BUSY})
    results.print_targets([Target(BUSY, "socket", "bare socket", 1.8)])


def run(context: Context) -> None:
    compare_with_floor(context)
    require_program(EXPORTER, EXPORTER)
    events = events_for_as_many_series(context)
    daemon = partial(daemon_port, context, events)
    results = interleave(
        context,
        {
            "socket": partial(run_socket, context, events),
            "/metrics": partial(run_http, context, daemon, b"/metrics", b"200"),
            "an HTTP error": partial(run_http, context, daemon, b"/none", b"404"),
            "node_exporter": partial(run_http, context, exporter_port, b"/metrics", b"200"),
        },
    )
    results.print_medians({BUSY: BUSY, PAUSED: PAUSED})
    results.print_targets(
        [
            Target(BUSY, "socket", "node_exporter", 1 / 10),
            Target(PAUSED, "socket", "node_exporter", 1 / 3),
            Target(BUSY, "/metrics", "node_exporter", 1 / 5),
            Target(PAUSED, "/metrics", "node_exporter", 1 / 5),
        ]
    )
