"""Descriptors, memory and permission run out: the real cause is given, once."""

import os
import resource
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, MINIPROFD, PATIENCE, SANITIZED, run, wait_for

FAST = ("--interval", "20ms", "-e", "page-faults")
MANY = "page-faults,minor-faults,major-faults,context-switches,cpu-migrations,cpu-clock,task-clock"
needs_spare_descriptors = pytest.mark.skipif(SANITIZED, reason="the leak check needs descriptors")


@pytest.fixture
def serve(real_counters):
    """Runs a daemon that is to fail, from a folder that any user may use. Returns its one line."""
    with tempfile.TemporaryDirectory(prefix="miniprof-") as folder:
        os.chmod(folder, 0o777)
        program = shutil.copy(MINIPROFD, folder)
        arguments = "--config", "/dev/null", "--socket", f"{folder}/sock", "-e", MANY

        def attempt(*launcher, **options):
            result = run(*launcher, program, *arguments, **options)
            assert result.returncode == 1 and len(result.stderr.splitlines()) == 1, result.stderr
            assert not os.path.exists(f"{folder}/sock")
            return result.stderr

        yield attempt


def limit_descriptors(daemon, count):
    hard = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (count, hard))


def held_to(count):
    """A launcher whose command cannot raise its limit, even as root."""
    drop = ["setpriv", "--bounding-set=-sys_resource"] if os.geteuid() == 0 else []
    return *drop, "prlimit", f"--nofile={count}"


def test_the_paranoid_level(serve):
    level = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if os.geteuid() != 0 or level < 1:
        pytest.skip("needs root, and a paranoid level that forbids another user")
    assert f"perf_event_paranoid is {level}" in serve(user=65534, group=65534, extra_groups=[])


def test_a_seccomp_filter(serve):
    assert "a seccomp filter forbids" in serve(BUILD / "tests/integration/without_perf")


@pytest.mark.parametrize("count", range(6, 14))
@needs_spare_descriptors
def test_too_few_descriptors_to_start(serve, count):
    message = serve(*held_to(count))
    assert "out of file descriptors" in message or "Too many open files" in message


@needs_spare_descriptors
def test_too_few_descriptors_for_a_lease(start, tmp_path):
    enough = len(start(*FAST).descriptors()) + 4
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\nexec {" ".join(held_to(enough))} "{MINIPROFD}" "$@"\n')
    launcher.chmod(0o755)
    daemon = start(*FAST, program=launcher)
    with daemon.connect() as client:
        for _ in range(2):
            message = client.ask("stat", events=MANY)["error"]["message"]
            assert "out of file descriptors" in message or "Too many open files" in message
    wait_for(lambda: len(daemon.descriptors()) <= enough - 4, "the lease's counters to be closed")
    assert daemon.fresh()["rows"][0]["events"]["page-faults"]["value"] is not None
    assert len(daemon.log().splitlines()) <= 2, daemon.log()


def test_no_descriptor_to_accept_with(start):
    daemon = start(*FAST)
    limit_descriptors(daemon, 3)
    with daemon.connect() as first, daemon.connect() as second:
        first.send("stat"), second.send("stat")
        wait_for(lambda: "cannot accept" in daemon.log())
        limit_descriptors(daemon, 1024)
        assert "rows" in first.receive() and "rows" in second.receive()
    assert daemon.log().splitlines()[1:] == [
        "miniprofd: cannot accept another client: Too many open files"
    ]


def test_memory_runs_out(start):
    daemon = start(*FAST)
    if SANITIZED:
        pytest.skip("a sanitizer needs unlimited address space")
    resource.prlimit(daemon.pid, resource.RLIMIT_AS, (1 << 20, 1 << 20))
    with pytest.raises(OSError):
        clients = []
        try:
            for _ in range(900):
                clients.append(daemon.connect())
                clients[-1].socket.sendall(b" " * 16000 + b"\n")
                clients[-1].receive()
        finally:
            for client in clients:
                client.close()
    assert daemon.process.wait(PATIENCE) == 1
    assert daemon.log().splitlines()[1:] == ["miniprofd: out of memory"]
    assert "rows" in start(*FAST, folder=daemon.path.parent).ask("stat")
