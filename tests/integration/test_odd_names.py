"""Users' names stay text in every output of the real daemon and client."""

import csv
import io
import json
import os
import re
import shutil
import subprocess

import pytest
from harness import wait_for, write_tree
from segments import PLAIN, offer, segment
from synthetic import Machine
from web import Samples

ODD = b'="\n\x1b[2J\xff'
IN_JSON = '="\n\x1b[2J\\xff'
# The settings are UTF-8, and their names hold no quote or space.
EVENT, METRIC, CGROUP = "=a\u202e\\", "@b\u202e\\", "=c\u202e\\"
SETTINGS = f"""[events]
count = page-faults
[event {EVENT}]
spec = context-switches
[metrics]
{METRIC} = page-faults / seconds
[watch]
cgroups = /{CGROUP}
"""


def shown(daemon, *arguments):
    result = daemon.ctl(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def is_plain(text):
    return not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)


def test_events_metrics_cgroups_and_counters(launch, tmp_path):
    odd_cgroup = "/" + os.fsdecode(ODD[:-1])
    files = {f"sys/fs/cgroup{name}/cgroup.procs": "" for name in [f"/{CGROUP}", odd_cgroup]}
    daemon = Machine(write_tree(tmp_path, files), "zen3").start(launch, config=SETTINGS)
    with offer(daemon, "app", segment((PLAIN, ODD, [[7]]), program=ODD)):
        row = json.loads(shown(daemon, "stat", "--json"))["rows"][0]
        assert EVENT in row["events"] and METRIC in row["metrics"]
        assert daemon.ask("stat", target={"cgroup": odd_cgroup})["target"]["name"] == odd_cgroup
        (app,) = json.loads(shown(daemon, "apps", "--json"))["apps"]
        assert (app["name"], list(app["counters"])) == (IN_JSON, [IN_JSON])

        # A late CPU leaves the metric out.
        samples = Samples(wait_for(lambda: 'metric="@b' in (t := shown(daemon, "metrics")) and t))
        assert samples.by("name", "app_events_total", app=IN_JSON) == {IN_JSON: 7}
        assert samples.by("node", "events_total", event=EVENT)
        assert samples.by("node", "metric", metric=METRIC)
        assert samples.by("node", "cgroup_events_total", cgroup=f"/{CGROUP}", event="page-faults")

        for command, part in [
            (["stat"], "=a"),
            (["stat"], "@b"),
            (["plan"], "=a"),
            (["status"], "=c"),
            (["apps"], "[2J"),
            (["stat", "--cgroup", odd_cgroup], "[2J"),
        ]:
            table = shown(daemon, *command)
            assert part in table and is_plain(table) and "\n\\x1b" not in table, table

    records = list(csv.reader(io.StringIO(shown(daemon, "stat", "--csv"))))
    cells = [cell for record in records for cell in record]
    assert len({len(record) for record in records}) == 1
    assert any("=a" in cell for cell in cells) and any("@b" in cell for cell in cells)
    assert not any(cell.startswith(("=", "@")) for cell in cells)

    refusal = daemon.ctl("stat", "-e", "\x1b[2J").stderr
    assert "[2J" in refusal and is_plain(refusal)
    daemon.config.write_text("[daemon]\ninterval = \u202esoon\n")
    assert "soon" in daemon.ask("reload")["error"]["message"]
    assert "soon" in daemon.log() and is_plain(daemon.log())


@pytest.fixture
def odd_process(tmp_path):
    program = shutil.copy("/bin/sh", tmp_path / os.fsdecode(ODD))
    with subprocess.Popen([program, "-c", "while :; do :; done"]) as process:
        yield process
        process.kill()


def test_processes(start, odd_process):
    daemon = start("--interval", "20ms")
    procs = "procs", "--sample", "100ms", "-n", "1000"
    # On a busy machine, the process may get no time in so short a sample.
    wait_for(lambda: json.dumps(IN_JSON).lower() in shown(daemon, *procs, "--json").lower())
    for command in procs, ("stat", "--comm", os.fsdecode(ODD)):
        table = wait_for(lambda: str(odd_process.pid) in (text := shown(daemon, *command)) and text)
        assert is_plain(table)
