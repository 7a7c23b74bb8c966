"""miniprofctl doctor, on synthetic trees and on this machine."""

import resource

import pytest
from harness import MINIPROFCTL, plan_of, run, write_tree
from mock_daemon import STATUS, hang_up

CPUS, NODES = "sys/devices/system/cpu", "sys/devices/system/node"
PMUS = "sys/bus/event_source/devices"
PARANOID, WATCHDOG = "proc/sys/kernel/perf_event_paranoid", "proc/sys/kernel/nmi_watchdog"
CPUINFO = "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nflags\t: fpu"
SYS_ADMIN, PERFMON = 1 << 21, 1 << 38


def process(pid, capabilities=SYS_ADMIN, limit=1024, name="miniprofd"):
    return {f"proc/{pid}/status": f"Name:\t{name}\nCapPrm:\tffffffffff\nCapEff:\t{capabilities:x}",
            f"proc/{pid}/limits": f"Max processes 9 9 processes\nMax open files 64 {limit} files",
            f"proc/{pid}/uid_map": "         0          0 4294967295", f"proc/{pid}/fd/0": ""}


def pmu(name, number, **files):
    files = {"type": number, "format/event": "config:0-7", "format/umask": "config:8-15", **files}
    return {f"{PMUS}/{name}/{file}": text for file, text in files.items()}


# A synthetic Skylake-SP: two sockets of two nodes, and a node of memory alone.
SERVER = {
    "proc/cpuinfo": CPUINFO, PARANOID: 2, WATCHDOG: 0, f"{CPUS}/online": "0-7",
    f"{CPUS}/isolated": "7", f"{NODES}/online": "0-3,8", f"{NODES}/node8/cpulist": "",
    **{f"{NODES}/node{node}/cpulist": f"{node},{node + 4}" for node in range(4)},
    **{f"{CPUS}/cpu{cpu}/topology/physical_package_id": cpu % 4 // 2 for cpu in range(8)},
    **{f"{CPUS}/cpu{cpu}/topology/core_cpus_list": f"{cpu % 4},{cpu % 4 + 4}" for cpu in range(8)},
    **pmu("cpu", 4), **pmu("uncore_imc_0", 14, cpumask="0,2", **{"events/reads": "event=4"}),
    **process("self"), **process(STATUS["pid"]),
}


def without(prefix):
    return {path: None for path in SERVER if path.startswith(prefix)}


def tree(folder, changes):
    files = {**SERVER, **changes}
    return write_tree(folder, {path: text for path, text in files.items() if text is not None})


def doctor(socket, *arguments, status=0):
    done = run(MINIPROFCTL, "--socket", socket, "doctor", *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return " ".join((done.stdout + done.stderr).split())


def test_healthy_machine_has_nothing_to_note(mock, tmp_path):
    text = doctor(mock.path, "--sysroot", tree(tmp_path, {}))
    assert "note" not in text and text.endswith("No faults.")


@pytest.mark.parametrize("changes, status, finding", [
    ({PARANOID: None}, 1, "CONFIG_PERF_EVENTS"),
    (process(612, 0), 1, "FAULT Capabilities miniprofd lacks CAP_PERFMON"),
    ({**process(612, 0), PARANOID: 3}, 1, "lacks CAP_SYS_ADMIN"),
    ({**process(612, 0), PARANOID: 0}, 0, "none is needed"),
    (process(612, PERFMON), 0, "ok Capabilities miniprofd has CAP_PERFMON"),
    ({**process(612, PERFMON), PARANOID: 3}, 0, "$ sudo sysctl kernel.perf_event_paranoid=2"),
    ({"proc/612/uid_map": "0 100000 65536"}, 1, "lacks CAP_PERFMON"),
    (process(612, 0, name="other"), 0, "its process is hidden"),
    ({WATCHDOG: 1}, 0, "$ sudo sysctl kernel.nmi_watchdog=0"),
    ({WATCHDOG: 1, **without(PMUS)}, 0, "holds no counter"),
    ({**without(PMUS), "proc/cpuinfo": CPUINFO + " hypervisor"}, 0, "have the host pass"),
    ({**without(PMUS), **pmu("armv8_pmuv3_0", 8, cpus="0-7")}, 0, "ok Core PMU"),
    (without(f"{PMUS}/uncore"), 0, "$ sudo modprobe intel-uncore"),
    ({f"proc/612/fd/{fd}": "" for fd in range(60)}, 1, "$ sudo prlimit --pid 612 --nofile=128:1024"),
])
def test_findings_with_a_daemon(mock, tmp_path, changes, status, finding):
    assert finding in doctor(mock.path, "--sysroot", tree(tmp_path, changes), status=status)


@pytest.mark.parametrize("answer, status, finding", [
    ({**STATUS, "backend": "msr"}, 1, "FAULT NMI watchdog"),
    ({**STATUS, "unavailable": {"a": "odd", "\x1b": "odd"}}, 0, "note Unavailable a, \\x1b: odd"),
    ({**STATUS, "lent": True}, 0, "note Counters lent"),
    (hang_up, 1, "FAULT Socket"),
])
def test_findings_from_the_daemon(mock, tmp_path, answer, status, finding):
    mock.script["status"] = [answer]
    assert finding in doctor(mock.path, "--sysroot", tree(tmp_path, {WATCHDOG: 1}), status=status)


def test_no_daemon_is_no_fault(mock, tmp_path):
    root = tree(tmp_path, {**process("self", 0, limit=100), PARANOID: 3})
    text = doctor(f"{mock.path}.absent", "--sysroot", root)
    assert "is not running" in text and "needs CAP_SYS_ADMIN" in text and "$ sudo prlimit" in text


def test_real_daemon_that_is_short_of_descriptors(start):
    daemon = start("-e", "page-faults")
    assert "ok Descriptors miniprofd uses" in doctor(daemon.path)
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    used = len(daemon.descriptors())
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (used + 4, limits[1]))
    assert "FAULT Descriptors" in doctor(daemon.path, status=1)


def save(*arguments, status=0):
    return doctor("/dev/null", "--save", *arguments, status=status)


def test_saved_machine_gives_its_plan(tmp_path):
    save(tmp_path / "saved")
    assert plan_of("--sysroot", tmp_path / "saved") == plan_of("--sysroot", "/")


def test_saved_machine_gives_the_plan_that_really_runs(tmp_path, real_counters):
    save(tmp_path)
    events = ("-e", "page-faults,cpu-clock")
    assert plan_of("--sysroot", tmp_path, *events) == plan_of(*events)


@pytest.mark.parametrize("changes, events", [
    ({}, []),
    ({WATCHDOG: 1}, ["-e", "cycles,r1,r2,r3,r4,imc/reads/"]),
    ({**without(PMUS), f"{NODES}/online": None}, []),
])
def test_saved_tree_gives_its_plan(tmp_path, changes, events):
    root = tree(tmp_path / "root", changes)
    save(tmp_path / "saved", "--sysroot", root)
    plan = plan_of("--sysroot", tmp_path / "saved", *events)
    assert plan == plan_of("--sysroot", root, *events)
    assert len(plan["nodes"]) == 5
    assert any(group["pmu"] == "cpu" for group in plan["groups"]) == (root / PMUS).exists()


def test_nothing_that_identifies_the_machine_is_saved(tmp_path):
    root = tree(tmp_path / "root", {
        "proc/cpuinfo": f"{CPUINFO}\nSerial\t: secret\n\nmodel name\t: secret",
        **dict.fromkeys(["proc/sys/kernel/hostname", "proc/cmdline", f"{PMUS}/cpu/uevent",
                         f"{CPUS}/cpu0/topology/ppin", "sys/class/dmi/id/board_serial"], "secret")})
    save(tmp_path / "saved", "--sysroot", root)
    texts = [path.read_text() for path in (tmp_path / "saved").rglob("*") if path.is_file()]
    assert CPUINFO + "\n" in texts and "secret" not in "".join(texts)


def test_saving_overwrites_nothing(tmp_path):
    write_tree(tmp_path, {"proc/cpuinfo": "mine"})
    assert "is not empty" in save(tmp_path, status=1)
    assert "Not a directory" in save(tmp_path / "proc/cpuinfo", status=1)
    assert [path.name for path in tmp_path.rglob("*")] == ["proc", "cpuinfo"]
    assert (tmp_path / "proc/cpuinfo").read_text() == "mine\n"
