"""Sharing counters with other users, metrics and loans, on synthetic machines."""

import os
import shutil
import signal
import subprocess
from dataclasses import replace

import pytest
from harness import (
    MINIPROFCTL,
    SOURCE,
    as_other_user,
    plan_of,
    run,
    run_daemon,
    wait_for,
    write_tree,
)
from synthetic import (
    INTEL_FORMATS,
    MEDIAN_WINDOW_COUNT,
    MINIPROFD_SIM,
    MODELS,
    Machine,
    Model,
    Pmu,
    assert_median,
    expect,
    expect_median,
    listed,
    metric,
    near,
    rate,
    read_windows,
    wait_until_counted,
    write_opteron_pmus,
    x86,
)

# Each event happens as many million times as its code says, each second on each CPU.
CODES = range(0x10, 0x1C)
NAMES = [f"r{code:x}" for code in CODES]


def busy_machine(folder, model):
    machine = Machine(folder, model, sockets=1)
    for code in CODES:
        machine.feed(code, code * 1e6)
    machine.feed("page-faults", 1e5)
    return machine


@pytest.fixture
def zen(tmp_path):
    """Six counters on each of two CPUs."""
    return busy_machine(tmp_path, "zen3")


def counting(count):
    return "-e", ",".join(NAMES[:count])


def groups_of(plan):
    return [[event["name"] for event in group["events"]] for group in plan["groups"]]


def expect_right_counts(daemon, count):
    """Checks the first `count` events exactly in each window, and loosely against wall time."""
    names, expected = NAMES[:count], [2 * code * 1e6 for code in CODES[:count]]

    def pick_wall_rates(reply):
        events = reply["rows"][0]["events"]
        return [events[name]["value"] * 1e9 / reply["interval_ns"] for name in names]

    windows = read_windows(daemon, MEDIAN_WINDOW_COUNT)
    for reply in windows:
        assert [rate(name, counter_count=2)(reply)[0] for name in names] == near(expected), reply
    assert_median(windows, pick_wall_rates, pytest.approx(expected, rel=0.15))


def turns(daemon):
    return daemon.ask("status")["turns"]


@pytest.mark.parametrize("model, counters", [("zen3", 6), ("skylake", 4), ("unknown", 3)])
@pytest.mark.parametrize("taken", [0, 1, 2])
def test_counters_taken_at_start_are_planned_around(launch, tmp_path, model, counters, taken):
    machine = busy_machine(tmp_path, model)
    machine.pin(*["branches"] * taken)
    daemon = machine.start(launch, *counting(counters))
    assert max(map(len, groups_of(daemon.ask("plan")))) <= counters - taken
    assert turns(daemon) == -(-counters // (counters - taken))
    expect_right_counts(daemon, counters)


def test_a_group_that_the_kernel_refuses_is_split(launch, zen):
    zen.cores[0].rules = [(0xF0, 0x10, 0x7)]
    daemon = zen.start(launch, *counting(6))
    assert not daemon.ask("status")["unavailable"]
    assert list(map(len, groups_of(daemon.ask("plan")))) == [3, 3]
    expect_right_counts(daemon, 6)


def test_splitting_a_refused_group_spares_brace_groups(launch, zen):
    zen.cores[0].rules = [(0xFE, 0x10, 0x1)]
    daemon = zen.start(launch, "-e", "{r12,r13,r14,r15,r16,r17},r10,r11")
    assert "r12" not in daemon.ask("status")["unavailable"]
    expect(daemon, rate("r12", counter_count=2), near([2 * 0x12 * 1e6]))


def test_a_refused_brace_group_takes_no_other_event_down(launch, zen):
    zen.cores[0].rules = [(0xFE, 0x10, 0x1)]
    daemon = zen.start(launch, "-e", "{r10,r11},r12,r13")
    assert set(daemon.ask("status")["unavailable"]) == {"r10", "r11"}


def test_events_of_an_io_box_get_the_counters_that_accept_them(launch, tmp_path):
    box = Pmu("uncore_iio_0", INTEL_FORMATS, 0xF, rules=[(0xFF, 0x83, 0x3), (0xFF, 0xC0, 0xC)])
    machine = Machine(tmp_path, replace(MODELS["icelake"], boxes=[box]))
    codes = [(event, umask) for event in [0x83, 0xC0] for umask in [1, 4]]
    group = ",".join(f"uncore_iio/event={event},umask={umask}/" for event, umask in codes)
    daemon = machine.start(launch, "-e", "{" + group + "}")
    assert not daemon.ask("status")["unavailable"]


def test_arm_is_not_trusted_when_it_opens_one_event_too_many(launch, tmp_path):
    machine = Machine(tmp_path, "neoverse", sockets=1)
    machine.feed(0x20, 1e6)
    daemon = machine.start(launch, "-e", ",".join(f"r2{i}" for i in range(7)))
    assert turns(daemon) == 2
    expect(daemon, rate("r20", counter_count=2), near([2e6]))


def test_a_counter_is_taken_later_and_given_back(launch, zen):
    daemon = zen.start(launch, *counting(6))
    assert turns(daemon) == 1
    for pinned, expected_turns in [(["cycles"], 2), ([], 1)]:
        before = daemon.fresh()["rows"][0]["events"]["r10"]["total"]
        zen.pin(*pinned)
        wait_for(lambda: turns(daemon) == expected_turns, "a new plan")
        expect_right_counts(daemon, 6)
        assert daemon.fresh()["rows"][0]["events"]["r10"]["total"] > before


def test_a_counter_that_was_taken_at_start_is_used_once_it_is_free(launch, zen):
    zen.pin("cycles")
    daemon = zen.start(launch, *counting(6))
    assert turns(daemon) == 2
    zen.pin()
    wait_for(lambda: turns(daemon) == 1, "a new plan")


def test_a_brief_other_user_costs_no_counter_for_good(launch, zen):
    daemon = zen.start(launch, *counting(6))
    zen.pin("cycles")

    def has_noticed():
        reason = daemon.ask("stat")["rows"][0]["events"]["r10"].get("reason")
        return reason == "not_scheduled" or turns(daemon) == 2

    wait_for(has_noticed, "the other user to be noticed")
    zen.pin()
    freed = daemon.ask("status")["uptime_ns"]
    wait_for(lambda: daemon.ask("status")["uptime_ns"] > freed + 2e9, "the daemon to react")
    wait_for(lambda: turns(daemon) == 1, "a new plan")


def test_defaults_make_way_for_a_watchdog_that_is_turned_on_later(launch, zen):
    daemon = zen.start(launch)
    assert not daemon.ask("status")["left_out"]
    zen.set_watchdog(True)
    wait_for(lambda: daemon.ask("status")["left_out"], "a new plan")
    assert turns(daemon) == 1


def test_a_new_cpu_that_is_not_ready_for_its_trial_pushes_no_default_out(launch, zen):
    zen.feed("cycles", 1e9)
    zen.offline = {1}
    daemon = zen.start(launch)
    write_tree(zen.folder, {"sys/devices/system/cpu/online": "0-1"})
    wait_for(lambda: daemon.ask("status")["online"] == "0-1", "a new plan")
    assert not daemon.ask("status")["left_out"]
    zen.offline = set()
    zen.publish()
    wait_until_counted(daemon, "cycles")
    expect(daemon, rate("cycles", counter_count=2), near([2e9]))


def test_an_event_that_one_core_type_lacks_is_marked_as_partial(launch, tmp_path):
    machine = Machine(tmp_path, "alderlake", sockets=1)
    machine.cores[1].generics = machine.cores[1].generics[:5]

    def get_misses(reply):
        return reply["rows"][0]["events"]["branch-misses"]

    windows = read_windows(machine.start(launch, "-e", "branch-misses"), MEDIAN_WINDOW_COUNT)
    assert all(get_misses(reply)["gaps"] == ["unsupported"] for reply in windows)
    assert_median(windows, lambda r: [get_misses(r)["coverage"]], [pytest.approx(0.5, abs=0.15)])


def test_a_top_down_event_needs_slots_beside_it(tmp_path):
    arguments = Machine(tmp_path, "sapphirerapids").arguments()
    assert "{slots,r8000}" in run_daemon("--plan", *arguments, "-e", "cycles,r8000").stderr
    assert groups_of(plan_of(*arguments, "-e", "cycles,{r400,r8000}"))[0][0] == "r400"


def test_a_driver_that_checks_no_group_is_not_trusted(zen):
    group = "{" + ",".join(f"amd_df/event={code}/" for code in range(1, 6)) + "}"
    arguments = ["--config", "/dev/null", "--socket", zen.folder / "s", *zen.arguments()]
    assert "never fit" in run(MINIPROFD_SIM, *arguments, "-e", group, env=zen.environment()).stderr


def test_with_every_counter_taken_nothing_is_made_up(launch, zen):
    zen.pin(*["cycles"] * 6)
    events = zen.start(launch, "-e", "r10,page-faults").fresh()["rows"][0]["events"]
    assert (events["r10"]["value"], events["r10"]["reason"]) == (None, "not_scheduled")
    assert events["page-faults"]["value"] > 0


def test_a_brace_group_that_can_never_fit_is_named(zen):
    group = "{" + ",".join(NAMES[:7]) + "}"
    arguments = ["--config", "/dev/null", "--socket", zen.folder / "s", *zen.arguments()]
    result = run(MINIPROFD_SIM, *arguments, "-e", group, env=zen.environment())
    assert result.returncode == 1
    assert group in result.stderr and "never fit" in result.stderr


def test_a_brace_group_is_not_split_for_a_taken_counter(launch, zen):
    zen.pin("cycles")
    daemon = zen.start(launch, "-e", "{" + ",".join(NAMES[:6]) + "},r16")
    assert groups_of(daemon.ask("plan")) == [["r16"]]
    assert set(daemon.ask("status")["unavailable"]) == set(NAMES[:6])


def test_free_counters_leave_room_for_another_tool(launch, zen):
    daemon = zen.start(launch, *counting(12), config="[daemon]\nfree_counters = 2\n")
    plan = daemon.ask("plan")
    assert list(map(len, groups_of(plan))) == [4, 4, 4]
    zen.pin("cycles", "instructions")
    expect_right_counts(daemon, 12)
    assert daemon.ask("plan") == plan


def test_the_inputs_of_a_metric_share_a_group(launch, zen):
    pairs = {f"m{i}": (NAMES[i], NAMES[-1 - i]) for i in range(6)}
    config = "[metrics]\n" + "".join(f"{name} = {a} / {b}\n" for name, (a, b) in pairs.items())
    daemon = zen.start(launch, *counting(12), config=config)
    groups = groups_of(daemon.ask("plan"))
    assert len(groups) == 2
    assert all(any(a in group and b in group for group in groups) for a, b in pairs.values())
    expect(daemon, metric("m0"), near([0x10 / 0x1B]))


def test_a_metric_without_a_true_value_is_null(launch, zen):
    config = """
[events]
count = r10, r11, r99, node-loads
[event on_one]
spec = r11
cpus = 0
[metrics]
sound = r10 / r11
by_zero = r10 / r99
of_zero = r99 / r10
unsupported = r10 / node-loads
not_counted = r10 / cycles
mixed = r10 / on_one
"""
    daemon = zen.start(launch, config=config)
    [row] = expect(daemon, metric("sound"), near([0x10 / 0x11]))["rows"]
    assert row["metrics"]["of_zero"] == 0
    for name in ["by_zero", "unsupported", "not_counted"]:
        assert row["metrics"][name] is None, name
    assert row["metrics"]["mixed"] is None
    windows = read_windows(daemon, MEDIAN_WINDOW_COUNT, by="cpu")
    assert all(metric("mixed")(reply)[1] is None for reply in windows)
    assert_median(windows, lambda reply: metric("mixed")(reply)[:1], near([0x10 / 0x11]))


@pytest.fixture
def lender(launch, zen):
    zen.feed_dram(0, 1e9, 1e9)
    return zen.start(launch, config="[events]\ncount = r10, page-faults, dram_bytes_per_second\n")


def test_lent_counters_read_lent_and_their_totals_carry_on(lender):
    before = lender.fresh()["rows"][0]["events"]["r10"]["total"]
    with lender.connect() as borrower:
        assert borrower.ask("lend")["lent"] and lender.ask("status")["lent"]
        [first], [second] = lender.fresh()["rows"], lender.fresh()["rows"]
    assert second["events"].pop("page-faults")["value"] > 0
    assert {(e["value"], e["reason"]) for e in second["events"].values()} == {(None, "lent")}
    assert second["metrics"]["dram_bytes_per_second"] is None
    assert 0 < before <= first["events"]["r10"]["total"] == second["events"]["r10"]["total"]

    wait_until_counted(lender, "r10")
    [after] = expect(lender, rate("r10", counter_count=2), near([32e6]))["rows"]
    assert after["events"]["r10"]["total"] > second["events"]["r10"]["total"]
    expect_median(lender, metric("dram_bytes_per_second"), near([2e9]))


def test_counters_come_back_with_the_last_borrower(lender):
    with lender.connect() as last:
        with lender.connect() as first:
            assert first.ask("lend")["lent"] and last.ask("lend")["lent"]
        assert lender.fresh()["rows"][0]["events"]["r10"]["reason"] == "lent"
    wait_for(lambda: not lender.ask("status")["lent"])
    wait_until_counted(lender, "r10")
    expect_right_counts(lender, 1)


def test_counters_come_back_when_the_command_is_killed(lender):
    command = [MINIPROFCTL, "--socket", lender.path, "lend", "--", "sh", "-c", "echo $$; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as borrower:
        pid = int(borrower.stdout.readline())
        assert lender.ask("status")["lent"]
        os.kill(pid, signal.SIGKILL)
    wait_until_counted(lender, "r10")
    expect_right_counts(lender, 1)


def test_another_user_may_not_borrow(lender):
    with as_other_user(lender) as client:
        assert client.ask("lend")["error"]["code"] == "not_permitted"
        assert client.ask("status")["lent"] is False


def extract_recording(directory, name):
    archive = SOURCE / f"../shared/topologies/{name}.tar.xz"
    if not archive.exists():
        pytest.skip(f"the recorded tree {archive} is absent")
    assert run("tar", "-xf", archive, "-C", directory).returncode == 0
    return directory / name


def write_opteron_tree(directory, cpuinfo, node_ids, cpus_per_node):
    """Writes a synthetic tree of four sockets with two nodes each, and no PMU directory."""
    machine = Machine(directory, Model(cpuinfo, []), 4, 2, cpus_per_node)
    shutil.rmtree(directory / "sys/bus")
    shutil.rmtree(directory / "sys/devices/system/node")
    files = {f"node{node}/cpulist": listed(cpus) for node, cpus in zip(node_ids, machine.nodes)}
    write_tree(directory / "sys/devices/system/node", files | {"online": listed(node_ids)})
    return directory


@pytest.fixture(params=["synthetic", "recorded"])
def bulldozer_tree(request, tmp_path):
    if request.param == "recorded":
        root = extract_recording(tmp_path, "amd-bulldozer-4s8n")
    else:
        cpuinfo = x86("AuthenticAMD", 0x15, 1, "perfctr_core perfctr_nb")
        root = write_opteron_tree(tmp_path, cpuinfo, range(8), 8)
    write_opteron_pmus(root, northbridge_cpus=range(0, 64, 8))
    return root


@pytest.fixture(params=["synthetic", "recorded"])
def magny_cours_tree(request, tmp_path):
    if request.param == "recorded":
        root = extract_recording(tmp_path, "amd-magnycours-sparse-nodes")
    else:
        node_ids = [0, 1, 2, 33, 34, 45, 72, 73]
        root = write_opteron_tree(tmp_path, x86("AuthenticAMD", 0x10, 9), node_ids, 6)
    write_opteron_pmus(root)
    return root


def placements(plan):
    return {e["name"]: e | group for group in plan["groups"] for e in group["events"]}


def test_a_tree_without_a_pmu_directory_plans_software_events_only(tmp_path):
    Machine(tmp_path, "zen3")
    shutil.rmtree(tmp_path / "sys/bus")
    plan = plan_of("--sysroot", tmp_path, "-e", "page-faults,cycles")
    assert groups_of(plan) == [["page-faults"]]
    assert list(plan["unavailable"]) == ["cycles"]


def test_a_plan_for_bulldozer(bulldozer_tree):
    tree = "--sysroot", bulldozer_tree
    # First fit would leave no room for r3, which fits slot 3 only, or for r8f and its slot 0.
    events = placements(plan_of(*tree, "-e", "rc0,rc1,rc2,rc3,r3,r8f,r7e0"))
    assert {event["turns"] for event in events.values()} == {1}
    assert (events["r3"]["slot"], events["r3"]["select_msr"]) == (3, "0xc0010206")
    assert (events["r8f"]["slot"], events["r8f"]["counter_msr"]) == (0, "0xc0010201")
    northbridge = events["r7e0"]
    assert northbridge["cpus"] == "0,8,16,24,32,40,48,56"
    assert int(northbridge["select_msr"], 16) == 0xC0010240 + 2 * northbridge["slot"]

    refusal = run_daemon("--plan", *tree, "-e", "{r3,rb}")
    assert refusal.returncode == 1 and "{r3,rb}" in refusal.stderr


def test_a_plan_for_magny_cours(magny_cours_tree):
    tree = "--sysroot", magny_cours_tree
    plan = plan_of(*tree, "-e", "r76,rc0,rc1,rc2,rc3")
    assert [node["node"] for node in plan["nodes"]] == [0, 1, 2, 33, 34, 45, 72, 73]
    for event in placements(plan).values():
        assert (event["cpus"], event["turns"]) == ("0-47", 2)
        assert int(event["select_msr"], 16) == 0xC0010000 + event["slot"]
        assert int(event["counter_msr"], 16) == 0xC0010004 + event["slot"]
    assert placements(plan_of(*tree, "-e", "r7e0"))["r7e0"]["cpus"] == "0,6,12,18,24,30,36,42"
