"""Starts private daemons and talks to them."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

BUILD = Path(os.environ["MINIPROF_BUILDDIR"])
SOURCE = Path(os.environ["MINIPROF_SRCDIR"])
MINIPROFD = BUILD / "miniprofd"
MINIPROFCTL = BUILD / "miniprofctl"
PATIENCE = 30
# A sanitizer's own memory and page faults would swamp any figure for a program's.
SANITIZED = "-fsanitize=" in re.search(r"^CFLAGS =.*", (BUILD / "Makefile").read_text(), re.M)[0]


def wait_for(condition, what="the condition"):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def run(*command, timeout=PATIENCE, **options):
    return subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=timeout, **options
    )


def run_daemon(*arguments):
    """For runs that end by themselves: --plan, and bad settings."""
    return run(MINIPROFD, "--config", "/dev/null", *arguments)


def plan_of(*arguments):
    result = run_daemon("--plan", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def cpus_of(text):
    ranges = [part.split("-") for part in text.split(",") if part]
    return [cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)]


def is_on_time(reply):
    """A busy host may keep a CPU's sampler from its reading, and the reply then says so."""
    return not any("late" in row.get("missing", {}) for row in reply["rows"])


def start_ms(reply):
    return reply["time_ms"] - reply["interval_ns"] / 1e6


def write_tree(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        # Whole or not at all, since a daemon may be reading.
        (root / f"{path}.new").write_text(f"{text}\n")
        (root / f"{path}.new").replace(root / path)
    return root


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self.lines = self.socket.makefile("rb")

    def send(self, method, **fields):
        self.socket.sendall(json.dumps({"method": method, **fields}).encode() + b"\n")
        return self

    def receive(self):
        """None at the end of the connection."""
        line = self.lines.readline()
        return json.loads(line) if line else None

    def ask(self, method, **fields):
        return self.send(method, **fields).receive()

    def receive_to_end(self):
        return list(iter(self.receive, {"version": 1, "end": True}))

    def measure(self, work, **fields):
        """The counts between a `begin` and an `end` around `work`, with no CPU late for either."""

        def attempt():
            assert self.ask("begin", **fields)["begun"]
            work()
            return is_on_time(reply := self.ask("end")) and reply

        return wait_for(attempt, "marks with no late CPU")

    def close(self):
        self.lines.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Daemon:
    def __init__(self, folder, *arguments, config="", program=MINIPROFD, **options):
        self.path = folder / "sock"
        self.config = folder / "miniprofd.conf"
        self.log_file = folder / "log"
        self.config.write_text(config)
        command = [program, "--config", self.config, "--socket", self.path, *arguments]
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen([str(word) for word in command], stderr=log, **options)
        self.pid = self.process.pid

    def wait_until_ready(self):
        def answers():
            assert self.process.poll() is None, self.log()
            try:
                return self.ask("status")
            except OSError:
                return None

        wait_for(answers, "the daemon to start")

    def resident_kib(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0])

    def descriptors(self):
        """What each open descriptor leads to."""
        links = []
        for link in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(link))
        return links

    def other_clients(self):
        return self.ask("status")["clients"] - 1

    def log(self):
        return self.log_file.read_text()

    def connect(self):
        return Client(self.path)

    def ask(self, method, **fields):
        with self.connect() as client:
            return client.ask(method, **fields)

    def ctl(self, *arguments, **options):
        return run(MINIPROFCTL, "--socket", self.path, *arguments, **options)

    def fresh(self, **fields):
        """A window that began after this call, with no CPU late."""
        with self.connect() as client:
            client.send("watch", **fields).receive()
            return wait_for(lambda: is_on_time(r := client.receive()) and r, "no CPU to be late")

    def replay(self, **fields):
        """The steps of the history, by default all."""
        wait_for(lambda: self.ask("status")["history"]["span_ns"], "the history's first step")
        with self.connect() as client:
            return client.send("watch", **(fields or {"last_ns": 3600e9})).receive_to_end()

    def next_step(self, condition=is_on_time):
        """A step of the history that began after this call, and meets the condition."""
        now_ms = time.time() * 1000

        def found():
            steps = (step for step in self.replay() if start_ms(step) > now_ms)
            return next(filter(condition, steps), None)

        return wait_for(found, "a step of the history")

    def answered_before(self, requests, urgent):
        """Lets all the requests, by socket, arrive at once and in order.

        Returns the sockets that got an answer before the last of `urgent` did.
        """
        sockets = {link.fileno(): link for link in requests}
        answered = []
        # epoll lists descriptors in the order in which they became ready, however late it is asked.
        with select.epoll() as poller:
            self.process.send_signal(signal.SIGSTOP)
            os.waitpid(self.pid, os.WUNTRACED)
            for link, request in requests.items():
                poller.register(link, select.EPOLLIN | select.EPOLLONESHOT)
                link.sendall(request)
            self.process.send_signal(signal.SIGCONT)
            while not set(urgent) <= set(answered):
                [(fd, _)] = poller.poll(PATIENCE, 1)
                answered.append(sockets[fd])
        return answered

    def stop(self):
        """A daemon that crashed, or that a sanitizer stopped, fails the test."""
        if self.process.returncode is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
            assert self.process.wait(PATIENCE) == 0, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()


def as_other_user(daemon, uid=65534):
    """A connection that the daemon sees as an unprivileged user's."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to connect as another user")
    daemon.path.parent.chmod(0o755)
    daemon.path.chmod(0o666)
    os.seteuid(uid)
    try:
        return daemon.connect()
    finally:
        os.seteuid(0)


def write_in_place(root, files):
    """For files that the daemon keeps open. They are never empty, so a text may not shrink."""
    for path, text in files.items():
        (root / path).touch()
        with (root / path).open("r+") as file:
            file.write(text)
