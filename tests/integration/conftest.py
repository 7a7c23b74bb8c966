import contextlib
import ctypes
import errno
import os
import platform
import shutil
import struct
import tempfile
from pathlib import Path

import pytest
from harness import Daemon
from mock_daemon import MockDaemon, node_row, stat_reply

SOFTWARE_EVENTS = "\n[events]\ncount = page-faults, context-switches, cpu-migrations\n"
SYS_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319, "s390x": 331}


def probe_perf_event_open():
    """Opens a CPU-wide page-fault counter without miniprof's code. Returns the errno, or 0."""
    # perf_event_attr's type, size and config, padded to PERF_ATTR_SIZE_VER0.
    attributes = struct.pack("IIQ48x", 1, 64, 2)
    number = ctypes.c_long(SYS_PERF_EVENT_OPEN[platform.machine()])
    pid, cpu, group_fd, flags = map(ctypes.c_long, [-1, min(os.sched_getaffinity(0)), -1, 0])
    fd = ctypes.CDLL(None, use_errno=True).syscall(number, attributes, pid, cpu, group_fd, flags)
    if fd < 0:
        return ctypes.get_errno()
    os.close(fd)
    return 0


@pytest.fixture(scope="session")
def real_counters():
    """Skips only if the kernel refuses the tests' own call, so a fault in the daemon's fails."""
    if platform.machine() not in SYS_PERF_EVENT_OPEN:
        return
    code = probe_perf_event_open()
    if code in [errno.EACCES, errno.EPERM, errno.ENOSYS]:
        pytest.skip(f"cannot count whole CPUs here: perf_event_open: {os.strerror(code)}")


@pytest.fixture
def launch():
    """Starts any build of the daemon, and stops it after the test."""
    with contextlib.ExitStack() as cleanup:

        def start(*arguments, folder=None, **options):
            if not folder:
                # pytest's own folders are too long for a socket's path.
                folder = Path(tempfile.mkdtemp(prefix="miniprof-"))
                cleanup.callback(shutil.rmtree, folder)
            daemon = Daemon(folder, *arguments, **options)
            cleanup.callback(daemon.stop)
            daemon.wait_until_ready()
            return daemon

        yield start


@pytest.fixture
def start(launch, real_counters):
    """Starts the daemon on the kernel's real counters, by default on software events alone.

    Where there is a PMU, the tests' daemons would crowd each other on it, and keep planning anew.
    """

    def start(*arguments, config="", **options):
        if "-e" not in arguments and "[events]" not in config:
            config += SOFTWARE_EVENTS
        return launch(*arguments, config=config, **options)

    return start


@pytest.fixture
def mock():
    with tempfile.TemporaryDirectory() as folder, MockDaemon(f"{folder}/mock.sock") as server:
        server.script["stat"] = [stat_reply([node_row(0), node_row(1)])]
        server.script["lend"] = [{"version": 1, "lent": True}]
        yield server
