"""Prometheus's text: known values, and what Prometheus's own programs make of it."""

import contextlib
import functools
import itertools
import json
import os
import shutil
import statistics
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from harness import SOURCE, is_on_time, run, wait_for, write_tree
from segments import CALLS, COUNTER, GAUGE, HISTOGRAM, PLAIN, SUM, histogram, offer, segment
from synthetic import Machine, expect_median, is_complete, metric, near
from web import Samples, fetch, free_port, scrape, serving

WITH_APPS = "[daemon]\nhttp_include = apps\n"
APP = segment(
    (COUNTER, b"requests", [[3], [4]]),
    (PLAIN, b"plain", [[5]]),
    (GAUGE, b"depth", [[2**64 - 2]]),
    (CALLS, b"lookup", [[80]]),
    (HISTOGRAM, b"lookup", [histogram(b4=(9, 90), b11=(1, 1110))], b"instructions"),
    (HISTOGRAM, b"lookup", [histogram(b11=(1024, 1536000))], b"task-clock"),
    (HISTOGRAM, b"serve", [histogram(b12=(6, 18000), b30=(2, 1500000000))]),
    (SUM, b"bare", [[2, 100]]),
    cpus=2,
)
ODD_NAMES = {
    b'a"} 1\nforged 2': 'a"} 1\nforged 2',
    b"back\\slash\\": "back\\slash\\",
    "größe".encode(): "größe",
    b"a-b": "a-b",
    b"a_b": "a_b",
    b"\xff": "\\xff",
    b"\\xff": "\\x5cxff",
    b"\\x5cxff": "\\x5cx5cxff",
}
ODD_APP = segment(*[(PLAIN, name, [[i]]) for i, name in enumerate(ODD_NAMES)], program=b'"\n\xfe')
needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="Prometheus is missing"
)


def start_on(machine, launch, *arguments, **options):
    return serving(functools.partial(machine.start, launch), *arguments, **options)


@pytest.fixture
def machine(tmp_path):
    """Two sockets of two nodes of two CPUs."""
    machine = Machine(tmp_path, "skylake", nodes_per_socket=2)
    machine.feed("cycles", 2e9)
    machine.feed("instructions", 3e9)
    for node, cpus in enumerate(machine.nodes):
        machine.feed("page-faults", 1e5 * (node + 1), cpus)
        machine.feed_loads(node, 6e6, 2e6)
    machine.feed_dram(0, 40e9, 11e9)
    machine.feed_dram(1, 7e9, 3e9)
    return machine


def scrape_until(daemon, condition, query=""):
    return wait_for(lambda: condition(samples := scrape(daemon, query)) and samples)


def totals_beside_json(daemon, by, is_usable=is_on_time):
    """A scrape, and the socket's reply for the same interval."""

    def attempt():
        first, samples = daemon.ask("stat", by=by), scrape(daemon, f"?by={by}")
        return is_usable(first) and first == daemon.ask("stat", by=by) and (samples, first)

    return wait_for(attempt)


def test_known_values(launch, machine):
    node = "sys/devices/system/node/node1"
    files = {f"{node}/meminfo": "Node 1 MemTotal: 4096 kB\nNode 1 MemFree: 1024 kB"}
    write_tree(machine.folder, files | {f"{node}/numastat": "local_node 77\nother_node 5"})
    daemon = start_on(machine, launch)
    everywhere = functools.partial(dict.fromkeys, "0123")
    bandwidth = "dram_read_bytes_per_second"
    expect_median(daemon, metric(bandwidth, "sockets"), near([40e9, 7e9]))
    samples, reply = totals_beside_json(daemon, "node", lambda reply: is_complete(reply, 50e6))
    for label, name, expected in [
        ("node", "ipc", everywhere(1.5)),
        ("node", "remote_share", everywhere(0.25)),
        ("socket", bandwidth, dict(zip("01", metric(bandwidth, "sockets")(reply)))),
    ]:
        assert samples.by(label, "metric", metric=name) == near(expected)
    assert samples.by("node", "memory_size_bytes") == {"1": 4 << 20}
    assert samples.by("node", "memory_free_bytes") == {"1": 1 << 20}
    assert samples.by("node", "memory_other_node_pages_total") == {"1": 5}
    assert not samples.by("node", "memory_promoted_pages_total")
    assert 'cpu="' not in samples.text


@pytest.mark.parametrize("by", ["node", "cpu"])
def test_each_count_is_in_one_series(launch, machine, by):
    samples, reply = totals_beside_json(start_on(machine, launch), by)
    for label, rows in (by, reply["rows"]), ("socket", reply["sockets"]):
        assert rows[0]["events"]
        for name in rows[0]["events"]:
            totals = {str(row[label]): row["events"][name]["total"] for row in rows}
            assert samples.by(label, "events_total", event=name) == totals
    assert not samples.by("socket", "events_total", event="dram_reads", node="0")


def test_base_units(launch, machine):
    events = "sys/bus/event_source/devices/cpu/events"
    for name, code, unit in ("data", 0x11, "MiB"), ("odd", 0x12, "furlongs"):
        files = {"": f"event={code}", ".scale": 0.5, ".unit": unit}
        write_tree(machine.folder, {f"{events}/{name}{end}": text for end, text in files.items()})
        machine.feed(code, 1e6)
    daemon = start_on(machine, launch, "-e", "cpu/data/,cpu/odd/")
    samples, reply = totals_beside_json(daemon, "node")
    data, odd = (event["total"] for event in reply["rows"][0]["events"].values())
    assert samples.by("node", "event_bytes_total")["0"] == data * 2**20 > 0
    assert samples.by("node", "events_total", unit="furlongs")["0"] == odd


def test_real_clocks_are_in_seconds(start):
    daemon = serving(start, "--interval", "100ms", "-e", "cpu-clock")
    samples, reply = totals_beside_json(daemon, "cpu")
    ns = {str(row["cpu"]): row["events"]["cpu-clock"]["total"] for row in reply["rows"]}
    assert samples.by("cpu", "event_seconds_total") == near({c: n / 1e9 for c, n in ns.items()})
    busy = scrape_until(daemon, lambda s: s.by("node", "cpu_utilization_ratio"))
    assert all(0 <= share <= 1 for share in busy.by("node", "cpu_utilization_ratio").values())


def test_what_is_not_measured_has_no_series(launch, machine):
    daemon = start_on(machine, launch)

    def coverage(samples, event):
        return set(samples.by("node", "event_coverage_ratio", event=event).values())

    scrape_until(daemon, lambda s: coverage(s, "cycles") == {1})
    with daemon.connect() as borrower:
        assert borrower.ask("lend")["lent"]
        lent = scrape_until(
            daemon, lambda s: (coverage(s, "cycles"), coverage(s, "page-faults")) == ({0}, {1})
        )
    assert not lent.by("node", "events_total", event="cycles")
    assert not lent.by("node", "metric", metric="ipc")


def test_the_command_prints_what_http_serves(launch, tmp_path):
    machine = Machine(tmp_path, "zen3", cpus_per_node=48)
    daemon = start_on(machine, launch, "--interval", "1s", config=WITH_APPS)

    def read_in_one_interval(options, query):
        """Returns HTTP's text and the command's, if HTTP's is the same before and after it."""
        served = fetch(daemon.port, f"/metrics{query}").text
        printed = daemon.ctl("metrics", *options).stdout
        return served == fetch(daemon.port, f"/metrics{query}").text and (served, printed)

    with offer(daemon, "odd", ODD_APP):
        for options, query in ([], ""), (["--per-cpu"], "?by=cpu"):
            served, printed = wait_for(lambda: read_in_one_interval(options, query))
            assert printed == served and Samples(served).by("name", "app_events_total")
    scrape_until(daemon, lambda samples: len(samples.text) > 65536, "?by=cpu")
    assert daemon.ask("metrics", by="core")["error"]["code"] == "bad_request"


def test_applications(launch, machine):
    daemon = start_on(machine, launch, config=WITH_APPS)
    with offer(daemon, "a", APP):
        samples = scrape(daemon)
        serve = daemon.ask("apps")["apps"][0]["regions"]["serve"]
    ours = {"app": "crafted", "uid": str(os.geteuid())}
    requests = samples.by("node", "app_events_total", name="requests", **ours)
    assert requests == {"0": 7, "1": 0, "2": 0, "3": 0}
    assert samples.by("node", "app_events_total", name="plain") == {None: 5}
    assert samples.by("name", "app_level") == {"depth": -2}
    assert sum(samples.by("node", "region_calls_total", region="lookup").values()) == 80

    events = samples.by("le", "region_events_bucket", event="instructions")
    assert [events[le] for le in ["7", "15", "1023", "2047", "+Inf"]] == [0, 9, 9, 10, 10]
    assert samples.by("region", "region_events_sum") == {"lookup": 1200}
    # One sample for each nanosecond from 1024 to 2047.
    clock = samples.by("le", "region_clock_seconds_bucket")
    assert (clock["1e-06"], clock["2e-06"], clock["5e-06"]) == (0, pytest.approx(977, abs=1), 1024)
    # For any clock from 25 MHz to 10 GHz.
    times = samples.by("le", "region_duration_seconds_bucket", region="serve")
    assert [times[le] for le in ["1e-07", "0.001", "0.05", "50", "+Inf"]] == [0, 6, 6, 8, 8]
    assert list(times) == list(clock) and list(times.values()) == sorted(times.values())
    seconds = samples.by("region", "region_duration_seconds_sum")["serve"]
    assert seconds == near(serve["total_ns"] / 1e9)
    assert samples.by("le", "region_duration_seconds_bucket", region="bare") == {"+Inf": 2}


def test_names_stay_text_and_apart(launch, machine):
    daemon = start_on(machine, launch, config=WITH_APPS)
    with offer(daemon, "odd", ODD_APP):
        found = scrape(daemon).by("name", "app_events_total", app='"\n\\xfe')
    assert found == {name: i for i, name in enumerate(ODD_NAMES.values())}


def test_an_exited_application_gives_way_to_its_namesake(launch, machine):
    daemon = start_on(machine, launch, config=WITH_APPS)
    with offer(daemon, "old", segment((PLAIN, b"n", [[1]]))):
        scrape(daemon)
    assert scrape(daemon).by("name", "app_events_total") == {"n": 1}
    with offer(daemon, "new", segment((PLAIN, b"n", [[2]]))):
        assert scrape(daemon).by("name", "app_events_total") == {"n": 2}


@needs_prometheus
def test_promtool_accepts_the_text(launch, machine):
    daemon = start_on(machine, launch, config=WITH_APPS)
    with offer(daemon, "a", APP), offer(daemon, "odd", ODD_APP):
        for query in "", "?by=cpu":
            result = run("promtool", "check", "metrics", input=scrape(daemon, query).text)
            assert result.returncode == 0, result.stderr


@needs_prometheus
def test_promtool_accepts_the_real_machine(start):
    text = start("--interval", "50ms").ctl("metrics").stdout
    assert Samples(text).by("node", "events_total", event="page-faults")
    result = run("promtool", "check", "metrics", input=text)
    assert result.returncode == 0, result.stderr


@needs_prometheus
def test_alert_rules():
    for command in [
        ("check", "rules", SOURCE / "docs/prometheus-alerts.yml"),
        ("test", "rules", Path(__file__).with_name("alerts_test.yml")),
    ]:
        result = run("promtool", *command)
        assert result.returncode == 0, result.stdout + result.stderr


@contextlib.contextmanager
def prometheus(folder, ports):
    """Gives a function that returns a range query's (time, value) pairs by instance and node."""
    port = free_port()
    targets = [f"127.0.0.1:{target}" for target in ports]
    job = {"job_name": "miniprof", "static_configs": [{"targets": targets}]}
    config = {"global": {"scrape_interval": "250ms"}, "scrape_configs": [job]}
    write_tree(folder, {"prometheus.yml": json.dumps(config)})

    def query(expression):
        assert server.poll() is None, (folder / "log").read_text()
        try:
            response = fetch(port, "/api/v1/query?query=" + urllib.parse.quote(expression))
        except ConnectionError:
            return {}
        results = json.loads(response.text)["data"]["result"] if response.status == 200 else []
        return {
            (result["metric"]["instance"], result["metric"]["node"]): [
                (seconds, float(value)) for seconds, value in result["values"]
            ]
            for result in results
        }

    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            [
                "prometheus",
                f"--config.file={folder}/prometheus.yml",
                f"--storage.tsdb.path={folder}/data",
                f"--web.listen-address=127.0.0.1:{port}",
            ],
            stderr=log,
        )
    try:
        yield query
    finally:
        server.kill()
        server.wait()


@needs_prometheus
def test_prometheus_gets_the_rates_of_two_daemons(launch, tmp_path):
    ports, expected = [], {}
    for name, rates in ("a", [1e5, 3e5]), ("b", [7e6, 2e4]):
        machine = Machine(tmp_path / name, "zen3")
        for cpus, rate in zip(machine.nodes, rates):
            machine.feed("page-faults", rate, cpus)
        ports.append(start_on(machine, launch, "--interval", "20ms").port)
        for node, rate in enumerate(rates):
            expected[f"127.0.0.1:{ports[-1]}", str(node)] = 2 * rate
    with prometheus(tmp_path / "prometheus", ports) as query:

        def query_full_series():
            series = query('miniprof_events_total{event="page-faults"}[1m]')
            return series and min(map(len, series.values())) >= 20 and series

        series = wait_for(query_full_series, "20 samples of each series")
    # A delayed scrape has the wrong timestamp. The median slope of all pairs ignores it.
    rates = {}
    for key, samples in series.items():
        pairs = itertools.combinations(samples, 2)
        slopes = [(v1 - v0) / (t1 - t0) for (t0, v0), (t1, v1) in pairs]
        assert min(slopes) >= 0, f"the total of {key} fell: {samples}"
        rates[key] = statistics.median(slopes)
    assert rates == pytest.approx(expected, rel=0.03)


WATCH = "[watch]\ncgroups = db.service\nevents = page-faults\n"


@pytest.fixture
def with_cgroups(machine):
    units = ["db.service", "other.service"]
    write_tree(machine.folder, {f"sys/fs/cgroup/{unit}/cgroup.procs": "" for unit in units})
    return machine


def test_targets_only_if_included(launch, with_cgroups):
    daemon = start_on(with_cgroups, launch, config=WATCH)
    target = "/stat?target=" + urllib.parse.quote('{"cgroup":"db.service"}')
    wait_for(lambda: 'cgroup="db.service"' in daemon.ctl("metrics").stdout)
    for path in "/metrics", "/status", "/plan", "/stat", target:
        assert "db.service" not in fetch(daemon.port, path).text
    assert fetch(daemon.port, target).status == 403

    daemon.config.write_text(f"{WATCH}[daemon]\nhttp_include = targets\n")
    assert daemon.ask("reload")["reloaded"]
    for path in "/status", "/plan", target:
        assert "db.service" in fetch(daemon.port, path).text
    scrape_until(daemon, lambda s: len(s.by("node", "cgroup_events_total", cgroup="db.service")) == 4)
    assert not scrape(daemon).by("node", "events_total", cgroup="db.service")
    assert fetch(daemon.port, target.replace("db.", "other.")).status == 403


def test_what_clients_add_is_not_exported(launch, with_cgroups):
    daemon = start_on(with_cgroups, launch, "-e", "page-faults")
    with daemon.connect() as client:
        assert client.ask("stat", events="cycles")["rows"]
        assert client.ask("stat", target={"cgroup": "other.service"})["rows"]
        text = daemon.ctl("metrics").stdout
        assert "other.service" not in fetch(daemon.port, "/status").text
    assert "page-faults" in text and "cycles" not in text and "cgroup" not in text
