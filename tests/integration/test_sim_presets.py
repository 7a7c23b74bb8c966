"""The presets on synthetic machines: what comes out is what was fed in."""

from dataclasses import replace

import pytest
from harness import wait_for
from synthetic import (
    MEDIAN_WINDOW_COUNT,
    MODELS,
    Machine,
    assert_median,
    expect,
    expect_median,
    metric,
    near,
    rate,
    read_windows,
)

SERVERS = [name for name, model in MODELS.items() if model.boxes]
READS, WRITES = [40e9, 7e9], [11e9, 3e9]


def with_traffic(folder, model, **shape):
    machine = Machine(folder, model, **shape)
    for socket in range(2):
        machine.feed_dram(socket, READS[socket], WRITES[socket])
    return machine


def bandwidths(model):
    if model in ["zen2", "zen3"]:
        return {"dram_bytes_per_second": [sum(pair) for pair in zip(READS, WRITES)]}
    return {"dram_read_bytes_per_second": READS, "dram_write_bytes_per_second": WRITES}


def with_work(folder, model, **shape):
    machine = Machine(folder, model, **shape)
    machine.feed("cycles", 2e9)
    machine.feed("instructions", 3e9)
    machine.feed("cache-misses", 12e6)
    machine.feed("branch-misses", 6e6)
    return machine


@pytest.mark.parametrize("nodes_per_socket", [1, 2])
@pytest.mark.parametrize("model", SERVERS)
def test_bandwidth_and_remote_share(launch, tmp_path, model, nodes_per_socket):
    machine = with_traffic(tmp_path, model, nodes_per_socket=nodes_per_socket)
    shares = [0.1, 0.25, 0.5, 0.8][: len(machine.nodes)]
    for node, share in enumerate(shares):
        machine.feed_loads(node, 8e6 * (1 - share), 8e6 * share)
    daemon = machine.start(launch)

    expect(daemon, metric("remote_share"), near(shares))
    home, elsewhere = ("rows", "sockets") if nodes_per_socket == 1 else ("sockets", "rows")
    by_node, by_socket, by_system = (
        read_windows(daemon, MEDIAN_WINDOW_COUNT, by=by) for by in ["node", "socket", "system"]
    )
    for name, fed in bandwidths(model).items():
        assert_median(by_node, metric(name, home), near(fed))
        assert all(name not in row["metrics"] for row in by_node[0][elsewhere])
        assert_median(by_socket, metric(name), near(fed))
        assert_median(by_system, metric(name), near([sum(fed)]))


def test_neoverse_gives_remote_accesses_and_says_what_it_lacks(launch, tmp_path):
    machine = with_work(tmp_path, "neoverse")
    machine.feed(0x31, 9e6, machine.nodes[1])
    daemon = machine.start(launch)
    expect(daemon, metric("remote_access_pki"), near([0, 3]))
    unavailable = daemon.ask("status")["unavailable"]
    assert "remote_share" in unavailable and "dram_read_bytes_per_second" in unavailable


def test_a_sockets_counter_is_never_charged_to_a_node(launch, tmp_path):
    name = "uncore_imc/cas_count_read/"
    daemon = with_traffic(tmp_path, "icelake", nodes_per_socket=2).start(launch, "-e", name)
    for by in ["node", "core", "cpu"]:
        pick = rate(name, "sockets", counter_count=3)
        reply = expect_median(daemon, pick, near([n / 2**20 for n in READS]), by=by)
        assert [socket["nodes"] for socket in reply["sockets"]] == [[0, 1], [2, 3]]
        assert reply["sockets"][0]["events"][name]["unit"] == "MiB"
        assert all(name not in row["events"] for row in reply["rows"])


def test_no_byte_is_counted_twice_when_the_reader_goes_offline(launch, tmp_path):
    machine = with_traffic(tmp_path, "sapphirerapids")
    daemon = machine.start(launch)
    for offline, online in [({2}, "0-1,3"), (set(), "0-3")]:
        machine.offline = offline
        machine.publish()
        wait_for(lambda: daemon.ask("status")["online"] == online)
        expect_median(daemon, metric("dram_read_bytes_per_second"), near(READS))


@pytest.mark.parametrize("watchdog", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_the_default_never_rotates_core_counters(launch, tmp_path, model, watchdog):
    machine = with_work(tmp_path, model)
    machine.set_watchdog(watchdog)
    daemon = machine.start(launch)
    expect(daemon, metric("ipc"), near([1.5, 1.5]))

    cores = [pmu.name for pmu in machine.cores]
    groups = [group for group in daemon.ask("plan")["groups"] if group["pmu"] in cores]
    assert {group["turns"] for group in groups} == {1}
    names = [event["name"] for group in groups for event in group["events"]]
    expect(daemon, lambda reply: {reply["rows"][0]["events"][n]["coverage"] for n in names}, {1})
    status = daemon.ask("status")
    for name in ["remote_share", "cache_mpki", "branch_mpki"]:
        places = [status[key] for key in ["metrics", "left_out", "unavailable"]]
        assert sum(name in place for place in places) == 1, name


def test_what_was_left_out_is_named_and_can_be_added(launch, tmp_path):
    machine = with_work(tmp_path, "zen3")
    machine.set_watchdog(True)
    daemon = machine.start(launch)
    assert "also = branch_mpki" in daemon.ask("status")["left_out"]["branch_mpki"]
    assert "also = branch_mpki" in " ".join(daemon.ctl("status").stdout.split())

    daemon = machine.start(launch, config="[events]\nalso = branch_mpki\n")
    expect(daemon, metric("branch_mpki"), near([2, 2]))
    expect(daemon, metric("ipc"), near([1.5, 1.5]))
    assert "branch_mpki" not in daemon.ask("status")["left_out"]


def test_a_generic_event_counts_on_every_core_type(launch, tmp_path):
    machine = Machine(tmp_path, "alderlake", sockets=1)
    machine.feed("cycles", 2e9)
    machine.feed("instructions", 6e9, [0])
    machine.feed("instructions", 1e9, [1])
    daemon = machine.start(launch, config="[events]\nalso = cpu_atom/event=0xc0,name=small/\n")
    expect(daemon, metric("ipc"), near([3, 0.5]), by="cpu")
    # The row weights each CPU by the time between its own two readings, which varies under load.
    [row] = expect_median(daemon, metric("ipc"), pytest.approx([1.75], rel=0.2))["rows"]
    instructions, cycles = (row["events"][name]["value"] for name in ["instructions", "cycles"])
    assert row["metrics"]["ipc"] == pytest.approx(instructions / cycles)
    reply = expect(daemon, rate("small"), near([None, 1e9]), by="cpu")
    assert reply["rows"][0]["events"]["small"]["reason"] in ["unsupported", "no_cpus"]


def test_an_unknown_cpu_gets_generic_events_on_the_counters_that_a_trial_finds(launch, tmp_path):
    daemon = with_work(tmp_path, "unknown").start(launch)
    expect(daemon, metric("cache_mpki"), near([4, 4]))
    status = daemon.ask("status")
    assert status["preset"] == "generic"
    assert "branch_mpki" in status["left_out"]


def test_a_kernel_without_the_memory_controllers_is_named_as_a_cause(launch, tmp_path):
    machine = with_work(tmp_path, replace(MODELS["zen4"], boxes=MODELS["zen3"].boxes))
    daemon = machine.start(launch)
    expect(daemon, metric("ipc"), near([1.5, 1.5]))
    assert "kernel" in daemon.ask("status")["unavailable"]["dram_read_bytes_per_second"]
