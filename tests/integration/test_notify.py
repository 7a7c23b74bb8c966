"""What the daemon tells its service manager, here a socket of the test's."""

import contextlib
import ctypes
import os
import select
import socket
import tempfile
from pathlib import Path

import pytest
from harness import PATIENCE, wait_for

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_FOR_THREADS = 17, 0x4206, 0x4207, 0x40000000
libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 4


@pytest.fixture
def supervised(start):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"{folder}/notify")
        manager.settimeout(PATIENCE)
        variables = {"NOTIFY_SOCKET": f"{folder}/notify", "WATCHDOG_USEC": "400000"}
        yield manager, start("--interval", "20ms", "-e", "page-faults", env=os.environ | variables)


def hear(manager, message):
    wait_for(lambda: message in manager.recv(4096), message)


@contextlib.contextmanager
def samplers_frozen(daemon):
    threads = {int(task.name) for task in Path(f"/proc/{daemon.pid}/task").iterdir()} - {daemon.pid}
    with contextlib.ExitStack() as cleanup:
        for thread in threads:
            if libc.ptrace(PTRACE_SEIZE, thread, 0, 0):
                pytest.skip(f"cannot trace the daemon: {os.strerror(ctypes.get_errno())}")
            libc.ptrace(PTRACE_INTERRUPT, thread, 0, 0)
            os.waitpid(thread, WAIT_FOR_THREADS)
            cleanup.callback(libc.ptrace, PTRACE_DETACH, thread, 0, 0)
        yield


def test_it_says_when_it_is_ready_and_when_it_stops(supervised):
    manager, daemon = supervised
    hear(manager, b"READY=1")
    daemon.stop()
    hear(manager, b"STOPPING=1")


def test_the_watchdog_is_fed_only_while_samplers_get_on(supervised):
    manager, daemon = supervised
    hear(manager, b"WATCHDOG=1")

    def is_silent():
        return not (select.select([manager], [], [], 2)[0] and manager.recv(4096))

    with samplers_frozen(daemon):
        wait_for(is_silent, "the watchdog to go hungry")
        assert daemon.ask("status")["pid"] == daemon.pid
    hear(manager, b"WATCHDOG=1")
