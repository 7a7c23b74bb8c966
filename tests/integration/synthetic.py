"""Synthetic machines for miniprofd-sim: a sysfs tree, and a scenario that agrees with it.

Nothing here was recorded from hardware. The PMUs are described as Linux 6.12's drivers describe
them, and the event codes come from the vendors' lists, not from miniprof's presets.
"""

import json
import os
import statistics
import time
from dataclasses import dataclass, field, replace

import pytest
from harness import BUILD, SOURCE, is_on_time, start_ms, wait_for, write_tree

MINIPROFD_SIM = BUILD / "tests/sim/miniprofd-sim"
PRESETS = SOURCE / "config/presets"
LINE_BYTES = 64
MEDIAN_WINDOW_COUNT = 9
# Counts are integers, so at 1e6 events per second a shorter time has a rounding error near 1%.
MIN_RUNNING_NS = 1e6
SOFTWARE, RAW = 1, 4
SOFTWARE_EVENTS = {"page-faults": 2, "context-switches": 3}
GENERIC_EVENTS = "cycles instructions cache-references cache-misses branches branch-misses".split()


@dataclass
class Pmu:
    name: str
    formats: dict
    slots: int
    # Native codes, in the order of GENERIC_EVENTS.
    generics: tuple = ()
    # (mask, value, slots)
    rules: tuple = ()
    aliases: dict = field(default_factory=dict)
    # For a memory controller, the codes that count its lines: "read", "write" or "both".
    traffic: dict = field(default_factory=dict)
    # Whether each socket has boxes of its own, rather than a domain of each box.
    numbered_across_sockets: bool = False
    type: int = RAW
    # The CPUs of each set of shared counters, or all CPUs of a core PMU.
    domains: tuple = ()
    pinned: tuple = ()

    def native(self, event):
        return self.generics[GENERIC_EVENTS.index(event)]


@dataclass
class Model:
    cpuinfo: dict
    cores: list
    boxes: list = field(default_factory=list)
    # Each documented way to count loads from DRAM, as (config, config1).
    local: list = field(default_factory=list)
    remote: list = field(default_factory=list)


def fixed(index):
    return 1 << (32 + index)


X86_FORMATS = {"umask": "config:8-15", "edge": "config:18", "inv": "config:23"}
INTEL_FORMATS = {**X86_FORMATS, "event": "config:0-7"}


def intel_core(general, fixed_count, name="cpu"):
    slots = (1 << general) - 1
    rules = [(0xFFFF, 0xC0, slots | fixed(0)), (0xFFFF, 0x3C, slots | fixed(1))]
    rules += [(0xFFFF, 0x300, fixed(2)), (0xFFFF, 0x400, fixed(3) if fixed_count > 3 else 0)]
    if general == 8:
        rules += [(0xF0, 0xD0, 0xF), (0xFE, 0x2A, 0xF), (0xF3, 0xB3, 0xF)]
    formats = {**INTEL_FORMATS, "cmask": "config:24-31", "offcore_rsp": "config1:0-63"}
    return Pmu(name, formats, slots, (0x3C, 0xC0, 0x4F2E, 0x412E, 0xC4, 0xC5), rules)


def intel_controllers(reads, writes):
    aliases = {}
    for kind, codes in [("read", reads), ("write", writes)]:
        for index, code in enumerate(codes):
            name = f"cas_count_{kind}" + (f"_sch{index}" if len(codes) > 1 else "")
            aliases[name] = f"event={code & 0xFF:#04x},umask={code >> 8:#04x}"
            aliases[f"{name}.scale"] = "6.103515625e-5"
            aliases[f"{name}.unit"] = "MiB"
    box = Pmu("", INTEL_FORMATS, 0xF, rules=[(0xFFFF, 0xFF, fixed(0))], aliases=aliases)
    box.traffic = {"read": reads, "write": writes}
    # It sees the same bytes again, so it must not be taken for one more controller.
    free_running = replace(box, name="uncore_imc_free_running_0", aliases={})
    return [replace(box, name=f"uncore_imc_{index}") for index in range(3)] + [free_running]


def x86(vendor, family, model, flags=""):
    return {"vendor_id": vendor, "cpu family": family, "model": model, "flags": f"fpu {flags}"}


def xeon(model, core, reads, writes, offcore, local, remote):
    return Model(
        x86("GenuineIntel", 6, model, "arch_perfmon"),
        [core],
        intel_controllers(reads, writes),
        [(0x01D3, 0)] + [(code, mask) for code in offcore for mask in local],
        [(0x02D3, 0)] + [(code, mask) for code in offcore for mask in remote],
    )


def golden_cove_xeon(model, reads=(0xCF05,), writes=(0xF005,)):
    masks = [0x104000001, 0x104004477], [0x730000001, 0x730004477]
    return xeon(model, intel_core(8, 4), reads, writes, [0x012A, 0x012B], *masks)


def epyc(family, model, fill_events, boxes):
    formats = {**X86_FORMATS, "event": "config:0-7,32-35", "cmask": "config:24-31"}
    return Model(
        x86("AuthenticAMD", family, model, "perfctr_core perfctr_nb perfctr_llc"),
        [Pmu("cpu", formats, 0x3F, (0x76, 0xC0, 0xFF60, 0x0964, 0xC2, 0xC3))],
        boxes,
        [(0x0800 | event, 0) for event in fill_events],
        [(0x4000 | event, 0) for event in fill_events],
    )


def data_fabric():
    events = [0x07 + 0x40 * channel for channel in range(8)]
    codes = [0x3800 | event & 0xFF | event >> 8 << 32 for event in events]
    formats = {"event": "config:0-7,32-35,59-60", "umask": "config:8-15"}
    return [Pmu("amd_df", formats, 0xF, traffic={"both": codes})]


def unified_controllers():
    formats = {"event": "config:0-7", "rdwrmask": "config:8-9"}
    traffic = {"read": [0x10A], "write": [0x20A]}
    return [Pmu("amd_umc", formats, 0xF, traffic=traffic, numbered_across_sockets=True)] * 3


def neoverse(part):
    core = Pmu("armv8_pmuv3_0", {"event": "config:0-15", "long": "config1:0"}, 0x3F, type=8)
    core.generics = (0x11, 0x08, 0x04, 0x03, 0x21, 0x10)
    core.rules = [(0xFFFF, 0x11, 0x3F | fixed(0))]
    core.aliases = {"remote_access": "event=0x0031"}
    return Model({"CPU implementer": "0x41", "CPU part": hex(part)}, [core])


OLD_OFFCORE = [0x01B7, 0x01BB]
MODELS = {
    "skylake": xeon(
        0x55, intel_core(4, 3), [0x0304], [0x0C04], OLD_OFFCORE, [0x1F84000001], [0x638000001]
    ),
    "icelake": xeon(
        0x6A,
        intel_core(8, 4),
        [0x0F04],
        [0x3004],
        OLD_OFFCORE,
        [0x104000001, 0x104000477],
        [0x730000001, 0x730000477],
    ),
    "sapphirerapids": golden_cove_xeon(0x8F),
    "emeraldrapids": golden_cove_xeon(0xCF),
    "graniterapids": golden_cove_xeon(0xAD, [0xCF05, 0xCF06], [0xF005, 0xF006]),
    "zen2": epyc(0x17, 0x31, [0x43], data_fabric()),
    "zen3": epyc(0x19, 0x01, [0x43, 0x44], data_fabric()),
    "zen4": epyc(0x19, 0x11, [0x43, 0x44], unified_controllers()),
    "zen5": epyc(0x1A, 0x02, [0x43, 0x44], unified_controllers()),
    "neoverse": neoverse(0xD0C),
    "alderlake": Model(
        x86("GenuineIntel", 6, 0x97),
        [intel_core(8, 4, "cpu_core"), replace(intel_core(6, 3, "cpu_atom"), type=10)],
    ),
    "unknown": Model(
        x86("SomethingNew", 1, 1), [Pmu("cpu", INTEL_FORMATS, 0x7, (1, 2, 3, 4, 5, 6))]
    ),
}


def write_opteron_pmus(root, northbridge_cpus=None):
    """Adds the PMU files of an AMD 10h or 15h CPU to a tree. Only 15h has `northbridge_cpus`."""
    formats = {**X86_FORMATS, "event": "config:0-7,32-35", "cmask": "config:24-31"}
    files = {"cpu/type": RAW} | {f"cpu/format/{term}": bits for term, bits in formats.items()}
    if northbridge_cpus:
        files |= {"amd_nb/type": 8, "amd_nb/cpumask": listed(northbridge_cpus)}
        files |= {f"amd_nb/format/{term}": formats[term] for term in ["event", "umask"]}
    write_tree(root / "sys/bus/event_source/devices", files)


def listed(cpus):
    return ",".join(map(str, cpus))


class Machine:
    """CPUs are numbered node by node. Core types take turns, CPU by CPU."""

    def __init__(self, folder, model, sockets=2, nodes_per_socket=1, cpus_per_node=2):
        self.folder = folder
        self.model = model if isinstance(model, Model) else MODELS[model]
        self.cpus = range(sockets * nodes_per_socket * cpus_per_node)
        self.nodes = self.split(cpus_per_node)
        self.sockets = self.split(cpus_per_node * nodes_per_socket)
        self.cores = [
            replace(pmu, domains=[self.cpus[index :: len(self.model.cores)]])
            for index, pmu in enumerate(self.model.cores)
        ]
        self.boxes = [replace(box, type=20 + index) for index, box in enumerate(self.place_boxes())]
        self.offline = set()
        self.rates = []
        write_tree(folder, self.topology_files() | self.pmu_files())
        self.publish()

    def split(self, size):
        return [self.cpus[first : first + size] for first in self.cpus[::size]]

    def place_boxes(self):
        for index, box in enumerate(self.model.boxes):
            if not box.numbered_across_sockets:
                yield replace(box, domains=self.sockets)
                continue
            for socket, cpus in enumerate(self.sockets):
                number = socket * len(self.model.boxes) + index
                yield replace(box, name=f"{box.name}_{number}", domains=[cpus])

    def topology_files(self):
        cpuinfo = "".join(f"{key}\t: {value}\n" for key, value in self.model.cpuinfo.items())
        files = {
            "SYNTHETIC": "Made up by miniprof's tests. It was not recorded from any machine.",
            "proc/cpuinfo": "\n".join(f"processor\t: {cpu}\n{cpuinfo}" for cpu in self.cpus),
            "sys/devices/system/node/online": listed(range(len(self.nodes))),
        }
        for node, cpus in enumerate(self.nodes):
            files[f"sys/devices/system/node/node{node}/cpulist"] = listed(cpus)
        for socket, cpus in enumerate(self.sockets):
            for cpu in cpus:
                files[f"sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id"] = socket
                files[f"sys/devices/system/cpu/cpu{cpu}/topology/core_cpus_list"] = cpu
        return files

    def pmu_files(self):
        files = {"software/type": SOFTWARE}
        for pmu in self.cores + self.boxes:
            files[f"{pmu.name}/type"] = pmu.type
            files |= {f"{pmu.name}/format/{term}": bits for term, bits in pmu.formats.items()}
            files |= {f"{pmu.name}/events/{name}": text for name, text in pmu.aliases.items()}
        for pmu in self.cores:
            if pmu.name != "cpu":
                files[f"{pmu.name}/cpus"] = listed(pmu.domains[0])
        return {f"sys/bus/event_source/devices/{path}": text for path, text in files.items()}

    def hotplug_files(self):
        files = {}
        for box in self.boxes:
            readers = [min(set(cpus) - self.offline) for cpus in box.domains]
            files[f"sys/bus/event_source/devices/{box.name}/cpumask"] = listed(readers)
        # Last, since a daemon that sees it change reads the others at once.
        files["sys/devices/system/cpu/online"] = listed(sorted(set(self.cpus) - self.offline))
        return files

    def describe(self, pmu, cpus):
        return {
            "type": pmu.type,
            "cpus": listed(cpus),
            "shared": pmu in self.boxes,
            "slots": pmu.slots,
            "unchecked": pmu.name == "amd_df",
            "overlooks_leader": pmu.name.startswith("armv8"),
            "generics": [{"config": i, "native": code} for i, code in enumerate(pmu.generics)],
            "rules": [dict(zip(["mask", "value", "slots"], rule)) for rule in pmu.rules],
            "pinned": pmu.pinned,
        }

    def publish(self):
        """Makes the changes so far take effect, in a running daemon too."""
        pmus = [self.describe(pmu, cpus) for pmu in self.cores + self.boxes for cpus in pmu.domains]
        scenario = {"cpu_count": len(self.cpus), "offline": listed(self.offline)}
        scenario |= {"pmus": pmus, "rates": self.rates}
        write_tree(self.folder, {"scenario.json": json.dumps(scenario)} | self.hotplug_files())

    def add_rate(self, pmu_type, config, per_second, cpus, config1=0):
        rate = {"type": pmu_type, "config": config, "config1": config1}
        self.rates.append(rate | {"cpus": listed(cpus), "per_second": round(per_second)})

    def feed(self, event, per_second, cpus=None):
        """A software event, a generic one or a raw code, on each of the CPUs."""
        cpus = cpus or self.cpus
        if event in SOFTWARE_EVENTS:
            self.add_rate(SOFTWARE, SOFTWARE_EVENTS[event], per_second, cpus)
            return
        for pmu in self.cores:
            code = pmu.native(event) if event in GENERIC_EVENTS else event
            self.add_rate(pmu.type, code, per_second, set(cpus) & set(pmu.domains[0]))

    def feed_loads(self, node, local, remote):
        for codes, per_second in [(self.model.local, local), (self.model.remote, remote)]:
            for config, config1 in codes:
                self.add_rate(RAW, config, per_second, self.nodes[node], config1)

    def feed_dram(self, socket, read, write):
        """In bytes per second, spread unevenly so that no channel can stand in for another."""
        cpus = self.sockets[socket]
        boxes = [box for box in self.boxes if cpus in box.domains]
        witnesses = [box for box in boxes if "free_running" in box.name]
        for part in [box for box in boxes if box not in witnesses], witnesses:
            for kind, amount in [("read", read), ("write", write), ("both", read + write)]:
                channels = [(box.type, code) for box in part for code in box.traffic.get(kind, [])]
                weights = range(4, 4 + len(channels))
                for weight, channel in zip(weights, channels):
                    self.add_rate(*channel, amount / LINE_BYTES * weight / sum(weights), cpus)

    def pin(self, *events):
        """Lets another user hold a counter on every CPU for each generic event, and no more."""
        for pmu in self.cores:
            pmu.pinned = [pmu.native(event) for event in events]
        self.publish()

    def set_watchdog(self, on):
        write_tree(self.folder, {"proc/sys/kernel/nmi_watchdog": int(on)})
        self.pin(*["cycles"] * on)

    def arguments(self):
        return ["--sysroot", self.folder, "--presets", PRESETS, "--interval", "50ms"]

    def environment(self):
        return os.environ | {"MINIPROF_SCENARIO": str(self.folder / "scenario.json")}

    def start(self, launch, *arguments, **options):
        self.publish()
        options = {"program": MINIPROFD_SIM, "env": self.environment()} | options
        return launch(*self.arguments(), *arguments, **options)


def is_complete(reply, nominal_ns):
    """Whether scheduling delays left the window intact. This reads no count and no metric."""
    rows = reply["rows"] + reply["sockets"]
    events = [event for row in rows for event in row["events"].values()]
    return (
        is_on_time(reply)
        and reply["interval_ns"] >= 0.8 * nominal_ns
        and all("not_scheduled" not in event.get("gaps", [event.get("reason")]) for event in events)
        and all(event.get("time_running", nominal_ns) >= MIN_RUNNING_NS for event in events)
    )


def read_windows(daemon, window_count, **fields):
    """Returns the first `window_count` complete windows that begin after this call."""
    with daemon.connect() as client:
        nominal_ns = client.ask("status")["interval_ns"]
        call_ms = time.time() * 1000
        client.send("watch", **fields)

        def receive_complete():
            reply = client.receive()
            return start_ms(reply) > call_ms and is_complete(reply, nominal_ns) and reply

        return [wait_for(receive_complete, "a complete window") for _ in range(window_count)]


def expect(daemon, pick, expected, **fields):
    """Asserts that `pick` gives `expected` for the next complete window, and returns the window.

    For quantities that do not depend on when a sampler runs, such as the ratio of two counts.
    """
    [reply] = read_windows(daemon, 1, **fields)
    assert pick(reply) == expected, f"{pick(reply)} is not {expected}, in {reply}"
    return reply


def assert_median(windows, pick, expected):
    """Asserts that the element-wise median of the lists that `pick` gives is `expected`."""
    samples = [pick(reply) for reply in windows]
    assert all(None not in sample for sample in samples), f"a value is null in {samples}"
    medians = [statistics.median(column) for column in zip(*samples)]
    assert medians == expected, f"the medians {medians} of {samples} are not {expected}"


def expect_median(daemon, pick, expected, **fields):
    """Like expect(), for quantities that compare a count with wall time or with another group's.

    A sampler that is preempted between two reads shifts those without being late: up in one
    window and down in the next. The median of a fixed number of windows does not move.
    """
    windows = read_windows(daemon, MEDIAN_WINDOW_COUNT, **fields)
    assert_median(windows, pick, expected)
    return windows[-1]


def wait_until_counted(daemon, event):
    """Waits until `event` has a value without gaps on the whole machine."""

    def is_counted():
        count = daemon.fresh(by="system")["rows"][0]["events"][event]
        return count["value"] is not None and "gaps" not in count

    wait_for(is_counted, f"{event} to be counted on every CPU")


def near(expected):
    return pytest.approx(expected, rel=0.01)


def metric(name, part="rows"):
    """For expect(): the metric in each row."""
    return lambda reply: [row["metrics"].get(name, "absent") for row in reply[part]]


def rate(name, part="rows", counter_count=1):
    """For expect(): the event's count per second in each row, which has `counter_count` counters.

    It divides by the counters' own enabled time, which a delayed reading cannot shift.
    """

    def pick(reply):
        events = [row["events"][name] for row in reply[part]]
        return [e["value"] and e["value"] * 1e9 * counter_count / e["time_enabled"] for e in events]

    return pick
