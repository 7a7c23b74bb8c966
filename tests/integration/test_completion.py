"""Presses Tab in a real bash, and looks at the line that results."""

import os
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, run, wait_for

FRAMEWORK = Path("/usr/share/bash-completion/bash_completion")
pytestmark = pytest.mark.skipif(not FRAMEWORK.exists(), reason="bash-completion is not installed")


@pytest.fixture
def complete(tmp_path):
    def press_tab(line, socket=tmp_path / "no-daemon", programs=BUILD):
        # Ctrl-A and Ctrl-E then turn the line into one that prints it.
        keys = (f". {FRAMEWORK}; . {SOURCE}/completion/miniprof.bash\n"
                f"{line}\t\x01echo '\x05'\n")
        environment = {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(tmp_path),
                       "TERM": "dumb", "INPUTRC": "/dev/null", "MINIPROF_SOCKET": str(socket)}
        return run("bash", "--norc", "-i", input=keys, env=environment, cwd=tmp_path,
                   start_new_session=True).stdout.removesuffix("\n")

    return press_tab


@pytest.mark.parametrize("typed, added", [
    ("miniprofctl doc", "tor "),
    ("miniprofctl --socket stat doc", "tor "),
    ("miniprofctl --so", "cket "),
    ("miniprofctl --per-n", ""),
    ("miniprofctl stat --per-n", "ode "),
    ("miniprofctl status --per-n", ""),
    ("miniprofctl stat --interval --per-n", ""),
    ("miniprofctl stat -e page-f", ""),
    ("miniprofctl lend --socket=a:b -- miniprofd --sysr", "oot "),
    ("miniprofd --sysr", "oot "),
    ("miniprofd -c si", "te.conf "),
    ("miniprofd --config=si", "te.conf "),
    ("miniprofd --presets si", ""),
])
def test_without_a_daemon(complete, tmp_path, typed, added):
    (tmp_path / "site.conf").touch()
    assert complete(typed) == typed + added


def test_event_names_come_from_the_daemon(complete, start):
    daemon = start()
    variable, absent = daemon.path, daemon.path.with_name("absent")
    for typed, socket in [("miniprofctl stat -e ", variable), ("miniprofctl list ", variable),
                          ("miniprofctl stat --events=cpu-clock,", variable),
                          ("miniprofd -e {cpu-clock,", variable),
                          (f"miniprofctl --socket {daemon.path} stat -e ", absent)]:
        # Completion gives a daemon only two seconds.
        wait_for(lambda: complete(f"{typed}context-sw", socket) == f"{typed}context-switches ", typed)


def test_names_are_text_and_may_hold_word_breaks(complete, tmp_path):
    client = tmp_path / "miniprofctl"
    client.write_text("#!/bin/sh\ncat <<'END'\nkind counted name\n"
                      "tracepoint - sched:sched_switch\npreset - $(>expanded)\nEND\n")
    client.chmod(0o755)
    typed = "miniprofd -e cycles:u,sched:sched_s"
    assert complete(typed, programs=f"{tmp_path}:{BUILD}") == f"{typed}witch "
    assert not (tmp_path / "expanded").exists()
