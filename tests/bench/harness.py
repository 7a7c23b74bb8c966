"""What every benchmark needs: processes to measure, interleaved rounds and the result table."""

import ctypes
import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 30

Figures = Mapping[str, float]
"""What one contestant scored in one round, by column."""


class BenchError(Exception):
    """The figures would be false. A missed target is not an error."""


class Skip(Exception):
    """This machine cannot run the benchmark, for the reason given."""


@dataclass(frozen=True)
class Context:
    build: Path
    rounds: int
    seconds: float
    """How long to measure one contestant in one round."""


def check(condition: bool, complaint: str) -> None:
    if not condition:
        raise BenchError(complaint)


def require_program(name: str, package: str) -> None:
    if not shutil.which(name):
        raise Skip(f"{name} is not installed (Debian: {package})")


def idle_events(count: int) -> list[str]:
    """Emulation faults, which never happen here: they are read like others, and slow nothing."""
    return [f"software/config=8,name=extra{number}/" for number in range(count)]


class Process:
    """A running contestant. Its output goes to files, so that no reader competes with it."""

    def __init__(self, command: Sequence[str | Path], folder: Path) -> None:
        self.name = Path(command[0]).name
        self.stdout = folder / "stdout"
        self.stderr = folder / "stderr"
        with self.stdout.open("wb") as stdout, self.stderr.open("wb") as stderr:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env={**os.environ, "LC_ALL": "C"},
            )
        self._proc = Path("/proc", str(self._child.pid))

    def check_running(self) -> None:
        if self._child.poll() is not None:
            raise BenchError(f"{self.name} ended early: {self.stderr.read_text()[-1000:].strip()}")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not ready():
            self.check_running()
            check(time.monotonic() < deadline, f"{self.name} did not become ready")
            time.sleep(0.01)

    def cpu_ns(self) -> int:
        """User and kernel time of all threads, from the scheduler's clock rather than ticks."""
        self.check_running()
        clock = ctypes.c_int()
        error = ctypes.CDLL(None).clock_getcpuclockid(self._child.pid, ctypes.byref(clock))
        check(error == 0, f"no CPU clock for {self.name}: {os.strerror(error)}")
        return time.clock_gettime_ns(clock.value)

    def wakeups(self) -> int:
        self.check_running()
        threads = self._proc.glob("task/*/status")
        return sum(_proc_field(status, "voluntary_ctxt_switches") for status in threads)

    def resident_bytes(self) -> int:
        """From the page tables: the figure in `status` lags by some pages for each CPU."""
        self.check_running()
        return _proc_field(self._proc / "smaps_rollup", "Rss") * 1024

    def stop(self) -> None:
        self._child.send_signal(signal.SIGINT)
        try:
            self._child.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
            raise BenchError(f"{self.name} did not stop on SIGINT") from None


def _proc_field(path: Path, name: str) -> int:
    fields = dict(line.split(":", 1) for line in path.read_text().splitlines())
    return int(fields[name].split()[0])


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="miniprof-bench.") as folder:
        yield Path(folder)


@contextmanager
def started(*command: str | Path) -> Iterator[Process]:
    with scratch_folder() as folder:
        process = Process(command, folder)
        try:
            yield process
        finally:
            process.stop()


@dataclass(frozen=True)
class Daemon:
    process: Process
    socket_path: Path

    @contextmanager
    def request(self, method: str, **fields: object) -> Iterator[Iterator[bytes]]:
        """Sends a request on a new connection, and yields the lines that come back."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE_SECONDS)
            connection.connect(str(self.socket_path))
            connection.sendall(json.dumps({"method": method, **fields}).encode() + b"\n")
            with connection.makefile("rb") as lines:
                yield lines

    def ask(self, method: str, **fields: object) -> Any:
        with self.request(method, **fields) as lines:
            line = next(lines, b"")
        check(bool(line), f"miniprofd did not answer {method}")
        reply = json.loads(line)
        check("error" not in reply, f"miniprofd refused {method}: {reply.get('error')}")
        return reply

    def is_ready(self) -> bool:
        try:
            self.ask("stat")
        except (FileNotFoundError, ConnectionError):
            return False
        return True


def _daemon_command(context: Context, *options: str | Path) -> list[str | Path]:
    return [context.build / "miniprofd", "--config", os.devnull, *options]


@contextmanager
def started_daemon(context: Context, *options: str) -> Iterator[Daemon]:
    """A private daemon that has finished its first interval."""
    with scratch_folder() as folder:
        path = folder / "socket"
        with started(*_daemon_command(context, "--socket", path, *options)) as process:
            daemon = Daemon(process, path)
            process.wait_until(daemon.is_ready)
            yield daemon


def daemon_plan(context: Context, *options: str) -> Any:
    command = _daemon_command(context, "--plan", *options)
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    check(result.returncode == 0, result.stderr.strip())
    return json.loads(result.stdout)


@dataclass(frozen=True)
class Target:
    """In `column`, `contestant` scores at most `limit` times what `rival` does."""

    column: str
    contestant: str
    rival: str
    limit: float


@dataclass(frozen=True)
class Results:
    rounds: Mapping[str, Sequence[Figures]]
    """By contestant."""

    def series(self, contestant: str, column: str) -> list[float]:
        return [figures[column] for figures in self.rounds[contestant]]

    def print_medians(self, headings: Mapping[str, str]) -> None:
        """`headings` has one for each column to show."""
        rows = [
            [name, *(_summary(self.series(name, column), 1) for column in headings)]
            for name in self.rounds
        ]
        print_table([["", *headings.values()], *rows])

    def print_targets(self, targets: Sequence[Target]) -> None:
        print_table([["", "ratio", "at most", ""], *map(self._verdict, targets)])

    def print_ratios(self, rival: str, columns: Iterable[str]) -> None:
        """Every other contestant against this one, where there is no target."""
        rows = [
            [name, *(_summary(self._ratios(name, rival, column), 2) for column in columns)]
            for name in self.rounds
            if name != rival
        ]
        print_table([[f"against {rival}", *columns], *rows])

    def _ratios(self, contestant: str, rival: str, column: str) -> list[float]:
        # Ratios are taken within a round, where drift touches both sides alike.
        ours, theirs = self.series(contestant, column), self.series(rival, column)
        return [one / other for one, other in zip(ours, theirs, strict=True)]

    def _verdict(self, target: Target) -> list[str]:
        ratios = self._ratios(target.contestant, target.rival, target.column)
        return [
            f"{target.column}: {target.contestant} / {target.rival}",
            _summary(ratios, 2),
            f"{target.limit:.2f}",
            "holds" if statistics.median(ratios) <= target.limit else "MISSED",
        ]


def interleave(context: Context, contestants: Mapping[str, Callable[[], Figures]]) -> Results:
    """Runs each contestant once a round, alone. Each round starts one further down the list."""
    names = list(contestants)
    rounds: dict[str, list[Figures]] = {name: [] for name in names}
    for number in range(context.rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            try:
                rounds[name].append(contestants[name]())
            except BenchError as error:
                raise BenchError(f"{name}: {error}") from None
    return Results(rounds)


def _summary(values: Sequence[float], decimals: int) -> str:
    median = f"{statistics.median(values):.{decimals}f}"
    least, most = f"{min(values):.{decimals}f}", f"{max(values):.{decimals}f}"
    return median if least == most else f"{median} ({least}-{most})"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip())
