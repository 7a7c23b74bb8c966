"""Settings as people write them give the same plan as the clean file."""

import json
import re

import pytest
from harness import MINIPROFD, run
from synthetic import Machine

CLEAN = """[daemon]
interval = 500ms
rotate = always
free_counters = 1
[events]
count = page-faults, {cycles, instructions}, {branches, remote}
[event remote]
spec = cpu/event=0xd3,umask=0x02/
cpus = 0-1
exclude_kernel = yes
[metrics]
fault_rate = page-faults / seconds
[watch]
cgroups = db.service
events = page-faults
"""
KEY = r"(?m)^(?!fault_rate)\w+(?= =)"
FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no last line end": CLEAN.rstrip(),
    "capitals": re.sub(rf"{KEY}|^\[\w+|always|yes", lambda word: word[0].upper(), CLEAN),
    "indented": re.sub(r"(?m)^", "\t", CLEAN),
    "blank lines and spaces": CLEAN.replace("\n", " \t\n\n"),
    "tight": CLEAN.replace(" = ", "="),
    "wide alignment": CLEAN.replace(" = ", " " * 200 + "= "),
    "quotes": re.sub(r"(?m) = (.*)", r' = "\1"', CLEAN),
    "comments": CLEAN.replace("\n", "  # why\n; more\n"),
    "trailing commas": re.sub(r"(?m)^((count|cgroups|events) =.*)", r"\1,", CLEAN),
    "continued": CLEAN.replace(", {", ",\n    {"),
}


@pytest.fixture(scope="module")
def plan_for(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("machine"), "skylake")
    path = machine.folder / "miniprofd.conf"

    def plan(text):
        path.write_bytes(text.encode())
        result = run(MINIPROFD, "--plan", "--config", path, *machine.arguments())
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return plan


def names(plan):
    return {event["name"] for group in plan["groups"] for event in group["events"]}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_plan(plan_for, form):
    clean = plan_for(CLEAN)
    assert names(clean) >= {"page-faults", "cycles", "instructions", "branches", "remote"}
    assert plan_for(FORMS[form]) == clean


def test_a_very_long_list_is_whole(plan_for):
    events = [f"r{code:x}01" for code in range(1, 200)]
    assert names(plan_for(f"[events]\ncount = {', '.join(events)}\n")) == set(events)


@pytest.mark.parametrize("spelling", ["90", "90 s", "1.5min", "1m30s", "1 minute 30 seconds"])
def test_durations_as_for_systemd(start, spelling):
    status = start(config=f"[daemon]\ninterval = {spelling}\n").ask("status")
    assert status["interval_ns"] == 90e9
