"""miniprofctl lend: the command's life, against a mock daemon, and one loan from a real one."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest
from harness import MINIPROFCTL, PATIENCE, run, wait_for
from mock_daemon import hang_up


def lend(server, *command):
    return [MINIPROFCTL, "--socket", server.path, "lend", *command]


@pytest.mark.parametrize("command, status", [
    (["--", "true"], 0),
    (["sh", "-c", "exit 7"], 7),
    (["--", "sh", "-c", "kill -KILL $$"], 137),
    (["--", "/dev/null"], 126),
    (["--", "no-such-command-anywhere"], 127),
    ([], 2),
    (["--"], 2),
])
def test_exit_status(mock, command, status):
    assert run(*lend(mock, *command)).returncode == status


def test_status_survives_an_ignored_sigchld(mock):
    done = run(*lend(mock, "sh", "-c", "exit 7"),
               preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert done.returncode == 7


@pytest.mark.parametrize("answer", [
    {"error": {"code": "not_permitted", "message": "only root"}}, {"version": 1}, hang_up,
])
def test_no_loan_no_command(mock, answer):
    mock.script["lend"] = [answer]
    done = run(*lend(mock, "echo", "ran"))
    assert (done.returncode, done.stdout) == (1, "")
    assert "'echo' was not run" in done.stderr


def test_command_inherits_neither_socket_nor_blocked_signals(mock):
    assert "socket:" not in run(*lend(mock, "ls", "-l", "/proc/self/fd"), input="").stdout
    signals = ["grep", "^Sig[BI]", "/proc/self/status"]
    assert run(*lend(mock, *signals)).stdout == run(*signals).stdout != ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signals_are_passed_on(mock, number):
    with subprocess.Popen(lend(mock, "sh", "-c", "echo; exec cat"), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(PATIENCE) == 128 + number


def test_ctrl_c_comes_from_the_terminal_alone(mock):
    program = """if True:
        import signal
        wanted = {signal.SIGINT, signal.SIGTERM}
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
        print(flush=True)
        while True:
            print(number := signal.sigwaitinfo(wanted).si_signo, flush=True)
            if number == signal.SIGTERM:
                break"""
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", *lend(mock, sys.executable, "-c", program)],
                          stdin=terminal, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        # Stopped, it cannot send a copy so early that the two would merge.
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.write(keyboard, b"\x03")
        assert int(process.stdout.readline()) == signal.SIGINT
        process.send_signal(signal.SIGCONT)
        process.terminate()
        assert process.stdout.read() == b"%d\n" % signal.SIGTERM
    os.close(keyboard)
    os.close(terminal)


def test_loan_lasts_as_long_as_the_command(start):
    daemon = start("-e", "page-faults")
    done = daemon.ctl("lend", "--", MINIPROFCTL, "--socket", daemon.path, "status", "--json")
    assert json.loads(done.stdout)["lent"] is True
    assert done.stderr == ""
    wait_for(lambda: not daemon.ask("status")["lent"], "the loan to end")


def test_warning_when_the_daemon_goes_away(start):
    daemon = start("-e", "page-faults")
    with subprocess.Popen(lend(daemon, "sh", "-c", "echo; cat"), stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        daemon.stop()
        assert "stopped during the lease" in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0
