"""miniprofctl procs, on made-up trees and on this machine."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MINIPROFCTL, PATIENCE, run, wait_for, write_tree

MIB = 1 << 20
NODES = {"sys/devices/system/node/node0/cpulist": "0-1", "sys/devices/system/node/node2/cpulist": "2-3",
         "sys/devices/system/cpu/online": "0-3"}
LAST_PID = 4000000


def stat_line(tid, name="db", ticks=0, cpu=0, start=5, threads=1, flags=0, vsize=4096):
    fields = dict.fromkeys(range(3, 53), 0)
    fields.update({3: "R", 9: flags, 14: ticks - ticks // 3, 15: ticks // 3, 16: 999, 20: threads,
                   22: start, 23: vsize, 39: cpu})
    return f"{tid} ({name}) " + " ".join(map(str, fields.values()))


def process(pid, maps=None, **fields):
    files = {f"proc/{pid}/stat": stat_line(pid, **fields)}
    return files | ({f"proc/{pid}/numa_maps": maps} if maps is not None else {})


def thread(pid, tid, **fields):
    return {f"proc/{pid}/task/{tid}/stat": stat_line(tid, **fields)}


def pages(**counts):
    return "1000 default " + " ".join(f"{n}={c}" for n, c in counts.items()) + " kernelpagesize_kB=4"


def open_when_read(fifo):
    def attempt():
        with contextlib.suppress(OSError):
            return os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)

    return os.fdopen(wait_for(attempt, f"a reader of {fifo}"), "w")


@pytest.fixture
def sample(tmp_path):
    """Changes the tree between the two readings: a FIFO is the last file of the first."""

    def take(before, after, *arguments, change=None, wrapper=()):
        root = tmp_path / "root"
        shutil.rmtree(root, ignore_errors=True)
        write_tree(root, NODES | before | process(LAST_PID, threads=2))
        fifo = root / f"proc/{LAST_PID}/task/{LAST_PID}/stat"
        fifo.parent.mkdir(parents=True)
        os.mkfifo(fifo)
        command = [*wrapper, MINIPROFCTL, "procs", "--sysroot", root, "--sample", "100ms", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
            with open_when_read(fifo):
                write_tree(root, after)
                if change:
                    change(root)
            text = client.communicate(timeout=PATIENCE)[0]
        assert client.returncode == 0
        return json.loads(text) if "--json" in arguments else text

    return take


def ticks_by_pid(report):
    ticks = report["interval_ns"] / 1e9 * os.sysconf("SC_CLK_TCK")
    return [(row["pid"], round(row["cpus"] * ticks)) for row in report["processes"]]


def test_mismatch_counts_each_mapping_in_its_own_pages(sample):
    maps = "\n".join([pages(N0=256), "2000 bind:2 file=/x\\040N0\\0759 huge N2=1 N0=0 kernelpagesize_kB=2048",
                      "3000 default", pages(N2=256)])
    trees = process(7, maps, ticks=100), process(7, ticks=900, cpu=1)
    (row,) = sample(*trees, "--json")["processes"]
    assert row["runs_on"] == [{"node": 0, "share": 1}]
    assert row["memory"] == {"total_bytes": 4 * MIB,
                             "nodes": [{"node": 0, "bytes": MIB}, {"node": 2, "bytes": 3 * MIB}]}
    assert row["mismatch"] == 0.75
    text = " ".join(sample(*trees).split())
    assert "0:100% 4.00 MiB 2:75% 0:25% 75% <" in text
    assert "db (7) runs mainly on node 0, with its memory mainly on node 2" in text


def test_threads_are_weighed_by_their_time_in_the_sample(sample):
    before = process(7, pages(N0=1, N2=3), ticks=900, threads=2) | thread(7, 7, ticks=800) | thread(7, 8, ticks=100)
    after = (process(7, ticks=940, threads=3) | thread(7, 7, ticks=810) | thread(7, 8, ticks=120, cpu=2)
             | thread(7, 9, ticks=10, cpu=3, start=6))
    (row,) = sample(before, after, "--json")["processes"]
    assert row["runs_on"] == [{"node": 0, "share": 0.25}, {"node": 2, "share": 0.75}]
    assert row["mismatch"] == 0


def test_processes_that_end_begin_or_take_over_a_pid(sample):
    before = process(1, ticks=50) | process(2, ticks=50) | process(3, ticks=2) | {"proc/5/stat": "5 (cut"}
    after = process(3, ticks=9, start=70) | process(4, ticks=4, start=71) | process(5, ticks=999, start=1)
    report = sample(before, after, "--json", change=lambda root: shutil.rmtree(root / "proc/2"))
    assert ticks_by_pid(report) == [(3, 9), (4, 4)]


def test_thousands_of_processes_and_memory_only_for_the_rows_shown(sample):
    before, after = {}, {}
    for pid in range(1, 2001):
        before |= process(pid)
        after |= process(pid, ticks=pid, cpu=2 * (pid % 2))

    def make_other_maps_block(root):
        for pid in set(range(1, 2001)) - {1999, 1997}:
            os.mkfifo(root / f"proc/{pid}/numa_maps")

    report = sample(before, after, "--json", "--node", "2", "-n", "2", change=make_other_maps_block)
    assert ticks_by_pid(report) == [(1999, 1999), (1997, 1997)]
    assert report["busy_processes"] == 1000


def test_what_cannot_be_read_is_unknown(sample):
    before = process(7, pages(N0=1)) | process(8, "") | process(9)
    after = process(7, ticks=3) | process(8, ticks=2, vsize=0) | process(9, ticks=1, flags=0x200000, vsize=0)
    options = {"change": lambda root: (root / "proc/7/numa_maps").chmod(0),
               "wrapper": ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)}
    assert [(row["memory"]["total_bytes"], row["memory"].get("reason"), row["mismatch"])
            for row in sample(before, after, "--json", **options)["processes"]] == [
        (None, "not_permitted", None), (None, "gone", None), (0, None, None)]
    text = sample(before, after, **options)
    assert text.splitlines()[2].split()[-3:] == ["unknown", "unknown", "-"] and "sudo" in text


def test_names_stay_text(sample):
    name = "a) R 1\n(\x1b[2J"
    trees = process(7, "", name=name), process(7, name=name, ticks=5)
    report = sample(*trees, "--json")
    assert report["processes"][0]["name"] == name and ticks_by_pid(report) == [(7, 5)]
    assert "a) R 1\\x0a(\\x1b[2J" in sample(*trees)


@pytest.mark.parametrize("arguments, status, cause", [
    (["--node", "1"], 1, "no node 1; this machine has nodes 0,2"), (["--node", "-1"], 2, "'-1'"),
    (["-n", "0"], 2, "'0'"), (["--sample", "1ms"], 2, "100ms"), ([], 1, "cannot list /proc")])
def test_refusals(tmp_path, arguments, status, cause):
    result = run(MINIPROFCTL, "procs", "--sysroot", write_tree(tmp_path, NODES), *arguments)
    assert result.returncode == status and cause in result.stderr


@pytest.mark.skipif(not Path("/proc/self/numa_maps").exists(), reason="the kernel has no NUMA support")
def test_real_process():
    program = "kept = b'x' * (200 << 20); print(flush=True)\nwhile True: pass"

    def rows_of(pid):
        report = json.loads(run(MINIPROFCTL, "procs", "--json", "-n", "9999").stdout)
        return [row for row in report["processes"] if row["pid"] == pid]

    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as hog:
        try:
            hog.stdout.readline()
            (row,) = wait_for(lambda: rows_of(hog.pid), "a sample in which it ran")
        finally:
            hog.kill()
    assert 200 * MIB < row["memory"]["total_bytes"] < 260 * MIB
