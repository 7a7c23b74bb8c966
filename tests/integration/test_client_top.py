"""miniprofctl top, in a private tmux server."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import MINIPROFCTL, run, wait_for
from mock_daemon import MockDaemon, encode, event, node_row, stat_reply
from synthetic import Machine, expect, metric, near

NOW_MS = 1798900000000
COLOR = re.compile(r"\x1b\[(\d+;)*3[0-8]")


class Terminal:
    """A shell runs top, and then reports how it ended and whether the terminal is as before."""

    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *words):
        done = run("tmux", "-u", "-f", "/dev/null", "-S", self.folder / "tmux", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, path, *arguments, size=(80, 24), **variables):
        variables = {"LC_ALL": "C.UTF-8", "TZ": "UTC", "NO_COLOR": ""} | variables
        top = ["sh", "-c", 'echo $$ >pid; exec env "$@"', "sh"]
        top += [f"{name}={value}" for name, value in variables.items()]
        top += [str(MINIPROFCTL), "--socket", str(path), "top", *arguments]
        script = f"""ulimit -c 0; trap : INT; before=$(stty -g); {shlex.join(top)}; status=$?
            [ "$before" = "$(stty -g)" ] && echo "restored, status $status"; read -r line"""
        self.tmux("new", "-d", "-c", self.folder, "-x", size[0], "-y", size[1], "sh", "-c", script)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def expect(self, *patterns, absent=None, options=()):
        """Waits for a screen that has every pattern, and returns it."""
        screens = []

        def matches():
            screens[:] = [self.tmux("capture-pane", "-p", *options)]
            if absent and re.search(absent, screens[0], re.M):
                return False
            return all(re.search(pattern, screens[0], re.M) for pattern in patterns)

        try:
            wait_for(matches)
        except AssertionError:
            pytest.fail(f"no {patterns} without {absent} in:\n{screens[0]}")
        return screens[0]


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="miniprof-") as name:
        yield Path(name)


@pytest.fixture
def terminal(folder):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    yield Terminal(folder)
    # A hang-up during LeakSanitizer's check at exit would leave top spinning for ever.
    with contextlib.suppress(FileNotFoundError, ValueError, ProcessLookupError):
        pid = int((folder / "pid").read_text())
        if folder.name in os.readlink(f"/proc/{pid}/cwd"):
            os.kill(pid, signal.SIGTERM)
            wait_for(lambda: not Path(f"/proc/{pid}/cwd").exists(), "top to end")
    run("tmux", "-S", folder / "tmux", "kill-server")


class Script:
    """Replays `history` and then repeats `present`, which is by node."""

    def __init__(self, mock):
        self.mock = mock
        self.history = []
        self.present = stat_reply([node_row(0), node_row(1)])
        mock.script |= {"stat": [self.stat], "watch": [self.watch]}

    def stat(self, connection):
        connection.sendall(encode(self.present))

    def watch(self, connection):
        if "last_ns" in self.mock.latest("watch"):
            connection.sendall(b"".join(map(encode, [*self.history, {"version": 1, "end": True}])))


@pytest.fixture
def script(folder):
    with MockDaemon(str(folder / "mock")) as mock:
        # Silence is no fault within so long an interval.
        mock.script["status"] = [{"version": 1, "interval_ns": 60 * 10**9}]
        yield Script(mock)


def minutes_ago(minutes, busy):
    rows = [node_row(0, cpu_utilization=busy)]
    return stat_reply(rows, time_ms=NOW_MS - 60000 * minutes, interval_ns=60 * 10**9)


def test_shows_utilisation_memory_metrics_and_rates(terminal, script):
    script.present["interval_ns"] = 2 * 10**9
    script.present["sockets"] = [
        {"socket": 0, "nodes": [0, 1], "metrics": {"dram_bytes_per_second": 3 << 30}}
    ]
    terminal.start(script.mock.path)
    terminal.expect(
        "2 nodes, 16 CPUs",
        r"node 1 +42% ███···· +98% ██████▉ +1\.25",
        r"socket 0 +3\.00 GiB/s",
        r"context-switches/s +66 ",
        "q quit",
    )


@pytest.mark.parametrize("locale, graph", [("C.UTF-8", "▁▂ █ ▆▄"), ("C", "_. # +:")])
def test_graphs_start_with_the_history_and_keep_its_gaps(terminal, script, locale, graph):
    past = {6: 0, 5: 0.25, 4: None, 3: 1, 1: 0.75}
    script.history = [minutes_ago(*step) for step in past.items()]
    script.present = minutes_ago(0, 0.5)
    terminal.start(script.mock.path, LC_ALL=locale)
    screen = terminal.expect(f"node 0 +50% .*  {re.escape(graph)}$", "quit")
    assert screen.isascii() == (locale == "C")


def test_what_was_not_measured_shows_its_reason(terminal, script):
    events = {
        "cycles": event(None, reason="lent"),
        "loads": event(None, reason="not_scheduled"),
        "turns": event(50000, coverage=0.5),
        "holes": event(50000, coverage=0.5, gaps=["offline"]),
    }
    rows = [
        node_row(0, events=events, metrics={"ipc": None}, cpu_utilization=None),
        node_row(1, cpu_utilization=None, missing_cpus="8-15", missing={"offline": "8-15"}),
        node_row(2, cpu_utilization=None, cpus=""),
    ]
    script.present = stat_reply(rows)
    terminal.start(script.mock.path)
    terminal.expect(
        "node 0 +n/a",
        "node 1! +offline",
        "node 2 +no cpus",
        "ipc +n/a$",
        "cycles/s +lent$",
        "loads/s +not scheduled$",
        r"turns/s +50\.0k~",
        r"holes/s +50\.0k\*",
    )


@pytest.mark.parametrize("locale, shown", [("C.UTF-8", "日"), ("C", r"\xe6\x97\xa5")])
def test_names_stay_text(terminal, script, locale, shown):
    script.present = stat_reply([node_row(0, metrics={"\x1b[2J%s日": 7})])
    terminal.start(script.mock.path, LC_ALL=locale)
    terminal.expect(re.escape(r"\x1b[2J%s" + shown) + " +7 ")


def test_keys_select_a_node_and_choose_a_figure(terminal, script):
    terminal.start(script.mock.path)
    terminal.expect("─ node 0 ", "› busy +42%")
    terminal.press("Down", "Right", "l")
    terminal.expect("─ node 1  CPUs 8-15", r"› ipc +1\.25")
    terminal.press("k", "Left", "h", "h")
    terminal.expect("─ node 0 ", "› reclaimed pages/s +n/a", "^▸ node 1 .* n/a")
    terminal.press("?")
    terminal.expect("choose the series")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(terminal, script, no_color):
    terminal.start(script.mock.path, NO_COLOR=no_color)
    screen = terminal.expect("42%", "quit", options=["-e"])
    assert bool(COLOR.search(screen)) == (not no_color)


def test_any_size(terminal, script):
    terminal.start(script.mock.path, COLUMNS=80, LINES=24)
    terminal.expect("node 0")
    sizes = [(30, 4, "node 1 +42%"), (1, 1, r"\A.?$"), (3, 2, r"\Ami…"), (9, 2, "node 0")]
    sizes += [(300, 90, "branch-misses/s .*free memory"), (80, 24, "a all")]
    for width, height, shown in sizes:
        terminal.resize(width, height)
        terminal.expect(shown)
    terminal.press("q")
    terminal.expect("restored, status 0")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_restores_the_terminal(terminal, script, folder, number):
    terminal.start(script.mock.path)
    terminal.expect("node 0")
    os.kill(int((folder / "pid").read_text()), number)
    terminal.expect(f"restored, status {128 + number}", absent="node 0")
    assert terminal.tmux("display", "-p", "#{cursor_flag}#{alternate_on}") == "10\n"


def test_needs_a_daemon(terminal, folder):
    terminal.start(folder / "none")
    terminal.expect("miniprofd is not running", "restored, status 1")


@pytest.mark.parametrize("kind", ["dumb", "no-such-terminal"])
def test_needs_a_terminal_that_can_draw(terminal, script, kind):
    terminal.start(script.mock.path, TERM=kind)
    terminal.expect(f"terminal of type '{kind}'", "restored, status 1")


def test_refuses_a_pipe_and_a_bad_interval(script):
    done = run(MINIPROFCTL, "--socket", script.mock.path, "top")
    assert (done.returncode, done.stdout) == (1, "") and "needs a terminal" in done.stderr
    done = run(MINIPROFCTL, "--socket", script.mock.path, "top", "-I", "0")
    assert done.returncode == 2 and "from 100ms" in done.stderr


def set_ipc(machine, ipc):
    machine.rates.clear()
    machine.feed("cycles", 2e9)
    machine.feed("instructions", 2e9 * ipc)
    machine.publish()


def start_machine(machine, launch, ipc=1.5, **options):
    set_ipc(machine, ipc)
    return machine.start(launch, **options)


def test_opens_the_cpus_of_a_large_machine(terminal, launch, tmp_path):
    daemon = start_machine(Machine(tmp_path, "zen4", 2, 8, 16), launch)
    terminal.start(daemon.path, "-I", "500ms")
    terminal.expect("16 nodes, 256 CPUs", r"node 15 .* 1\.50")
    terminal.press("j", "Enter")
    terminal.expect(r"^▾ node 1\b.*\n +cpu 16 .* 1\.50", absent="cpu 15 ")
    terminal.press("Enter", "a")
    terminal.expect("cpu 0 ")
    terminal.press("End")
    terminal.expect("─ socket 1 ", "^ +socket 1 ", absent="cpu 0 ")
    terminal.press("Up", "Up")
    terminal.expect("─ cpu 255 ", "^ +cpu 255 ")
    terminal.press("a")
    terminal.expect("─ node 15", absent="cpu 255")
    wait_for(lambda: daemon.other_clients() == 1, "the watch by CPU to end")


def test_shows_what_happened_before_it_started(terminal, launch, tmp_path):
    machine = Machine(tmp_path, "icelake")
    daemon = start_machine(machine, launch)
    daemon.next_step()
    set_ipc(machine, 0.75)
    expect(daemon, metric("ipc"), near([0.75, 0.75]))
    terminal.start(daemon.path)
    terminal.expect(r"^  ipc +0\.75  █████····· +█.*▄$")


def test_survives_a_restart_and_a_stop(terminal, launch, tmp_path, folder):
    machine = Machine(tmp_path, "icelake")
    daemon = start_machine(machine, launch, folder=folder)
    terminal.start(daemon.path, "-I", "200ms")
    terminal.expect(r"node 1 .* 1\.50")
    terminal.press("Enter")
    terminal.expect(r"cpu 1 .* 1\.50")
    daemon.stop()
    terminal.expect("no connection to miniprofd; reconnecting", "cpu 1 .*no data", absent=r"1\.50")
    daemon = start_machine(machine, launch, ipc=2.5, folder=folder)
    terminal.expect(r"node 1 .* 2\.50", r"cpu 1 .* 2\.50", absent="reconnecting")
    daemon.process.send_signal(signal.SIGSTOP)
    terminal.expect("miniprofd does not answer", absent=r"2\.50")
    daemon.process.send_signal(signal.SIGCONT)
    terminal.expect(r"node 1 .* 2\.50")


def test_top_follows_a_reload_to_a_shorter_interval(start, terminal):
    daemon = start(config="[daemon]\ninterval = 1h\n")
    terminal.start(daemon.path, "-I", "100ms")
    terminal.expect("waiting for the first interval")
    daemon.config.write_text("[daemon]\ninterval = 100ms\n")
    assert daemon.ctl("reload").returncode == 0
    terminal.expect("every 100ms")
