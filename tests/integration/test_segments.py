"""The daemon's reading of application segments, which are untrusted input."""

import contextlib
import os
import random
import resource
import threading
import time

import pytest
from harness import SANITIZED, wait_for
from segments import (
    CALLS, COUNTER, GAUGE, HISTOGRAM, SUM, folder_of, histogram, offer, segment,
)

SAMPLE = segment(
    (COUNTER, b"requests", [[3], [4]]),
    (GAUGE, b"depth", [[2**64 - 2]]),
    (CALLS, b"lookup", [[80]]),
    (HISTOGRAM, b"lookup", [histogram(b4=(9, 90), b11=(1, 1110))], b"instructions", b"serve"),
    (CALLS, b"serve", [[1]]),
    (SUM, b"serve", [[1, 38400]], b"instructions"),
    (COUNTER, b"requests", [[10]]),
)
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to make another user's file")


@pytest.fixture
def daemon(start):
    return start("--interval", "20ms", config="[daemon]\nkeep_exited = 1s\n")


def test_known_values(daemon):
    with offer(daemon, "a", SAMPLE):
        [app] = daemon.ask("apps", by="node", histogram=True)["apps"]
    assert (app["pid"], app["uid"], app["exited"]) == (os.getpid(), os.geteuid(), False)
    requests = app["counters"]["requests"]
    assert (requests["total"], requests["rate"]) == (17, 0)
    assert sum(node["total"] for node in requests["nodes"]) == 17
    assert app["counters"]["depth"] == {"kind": "gauge", "value": -2}
    lookup = app["regions"]["lookup"]
    measured = lookup["events"]["instructions"]
    assert (lookup["count"], measured["samples"], measured["mean"]) == (80, 10, 120)
    assert (measured["total"], measured["share"]) == (9600, 0.25)
    assert 8 <= measured["p50"] < 16 and 1024 <= measured["p99"] < 2048
    assert measured["histogram"] == [
        {"from": 8, "to": 16, "count": 9},
        {"from": 1024, "to": 2048, "count": 1},
    ]


def test_rates_and_resets(start):
    daemon = start()

    def rewrite(count, resets):
        os.pwrite(file.fileno(), segment((COUNTER, b"c", [[count]]), resets=resets), 0)
        return daemon.ask("apps")["apps"][0]

    with offer(daemon, "a", b"") as file:
        rewrite(100, 0)
        app = rewrite(600, 0)
        assert app["counters"]["c"]["rate"] == pytest.approx(500e9 / app["interval_ns"], rel=1e-4)
        assert rewrite(9000, 1)["counters"]["c"] == {"kind": "counter", "total": 9000, "rate": None}


def test_an_exited_application_stays_a_while_and_is_then_removed(daemon):
    offer(daemon, "a", SAMPLE).close()
    (folder_of(daemon) / "junk").write_text("junk")
    [app] = daemon.ask("apps")["apps"]
    assert app["exited"] and app["counters"]["requests"]["total"] == 17
    wait_for(lambda: not list(folder_of(daemon).iterdir()), "the files to go")
    assert daemon.ask("apps")["apps"] == []


def test_a_file_that_may_still_get_its_header_is_not_removed_at_once(start):
    daemon = start("--interval", "20ms", config="[daemon]\nkeep_exited = 20ms\n")
    began = time.monotonic()
    (folder_of(daemon) / "new").touch()
    wait_for(lambda: daemon.ask("apps") and not list(folder_of(daemon).iterdir()), "it to go")
    assert time.monotonic() - began > 1


def test_truncating_and_scribbling_harm_nobody_else(daemon):
    rng = random.Random(4)
    done = threading.Event()

    def vandalise(file):
        while not done.is_set():
            content = bytearray(SAMPLE)
            for _ in range(rng.randrange(4)):
                content[rng.randrange(8, len(content))] = rng.choice([0, 1, 0x80, 0xFF])
            os.pwrite(file.fileno(), content, 0)
            done.wait(0.0003)
            if rng.random() < 0.2:
                file.truncate(rng.randrange(len(content)))

    good = segment((COUNTER, b"c", [[5]]), program=b"good")
    with offer(daemon, "good", good), offer(daemon, "bad", SAMPLE) as bad:
        vandal = threading.Thread(target=vandalise, args=[bad])
        vandal.start()
        try:
            replies = [daemon.ask("apps", by="node", histogram=True) for _ in range(300)]
        finally:
            done.set()
            vandal.join()
    for reply in replies:
        assert [a["counters"]["c"]["total"] for a in reply["apps"] if a["name"] == "good"] == [5]
    assert any("damaged" in cause for reply in replies for cause in reply["skipped"].values())


def test_another_version_is_named(daemon):
    with offer(daemon, "a", segment(version=2)):
        reply = daemon.ask("apps")
    assert reply["apps"] == [] and "version" in reply["skipped"][f"user {os.geteuid()}"]


def test_links_and_pipes_are_not_followed(daemon, tmp_path):
    (tmp_path / "outside").write_bytes(SAMPLE)
    (folder_of(daemon) / "link").symlink_to(tmp_path / "outside")
    os.mkfifo(folder_of(daemon) / "pipe")
    assert daemon.ask("apps")["apps"] == []


@as_root
def test_a_segment_cannot_pass_for_another_users_process(daemon):
    with offer(daemon, "a", segment((COUNTER, b"c", [[5]]), pid=daemon.pid)) as file:
        os.fchown(file.fileno(), 4242, 4242)
        [app] = daemon.ask("apps")["apps"]
    assert (app["pid"], app["uid"]) == (None, 4242)


@as_root
def test_thousands_of_segments_crowd_out_no_other_user(daemon):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    many = [(HISTOGRAM, b"r%d" % i, [histogram(b5=(1, 20))]) for i in range(8)]
    before = daemon.resident_kib()
    with contextlib.ExitStack() as files:
        for i in range(3000):
            file = files.enter_context(offer(daemon, str(i), segment(*many, pid=5_000_000 + i)))
            os.fchown(file.fileno(), 4242, 4242)
        files.enter_context(offer(daemon, "good", SAMPLE))
        reply = daemon.ask("apps")
    assert [app["name"] for app in reply["apps"] if app["uid"] == 0] == ["crafted"]
    assert len(reply["apps"]) <= 1025 and "user 4242" in reply["skipped"]
    assert SANITIZED or daemon.resident_kib() - before < 32 * 1024
