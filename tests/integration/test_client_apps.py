"""miniprofctl apps against a mock daemon."""

import json

import pytest
from test_client import run, widest, words

PARSE = {"count": 3000, "rate": 1.5, "samples": 3000, "total_ns": 900000, "mean_ns": 300.0,
         "p50_ns": 290.0, "p90_ns": 380.0, "p99_ns": 4000.0}
BUCKETS = [{"from": 100.0, "to": 200.0, "count": 1000}, {"from": 200.0, "to": 400.0, "count": 330},
           {"from": 3200.0, "to": 6400.0, "count": 1}]


def app(**fields):
    return {"pid": 7, "uid": 1000, "name": "server", "exited": False, "interval_ns": 10**9,
            "counters": {}, "regions": {}, **fields}


def show(mock, apps, *arguments, **fields):
    mock.script["apps"] = [{"version": 1, "apps": apps, **fields}]
    return run(mock, "apps", *arguments)[0]


@pytest.mark.parametrize("arguments, fields", [
    ([], {"by": "system", "histogram": False}),
    (["--per-node", "pa*", "--histogram"], {"by": "node", "histogram": True, "pattern": "pa*"}),
])
def test_request(mock, arguments, fields):
    show(mock, [], *arguments)
    assert mock.requests == [{"method": "apps", **fields}]


def test_json_is_the_reply(mock):
    assert json.loads(show(mock, [app()], "--json")) == {"version": 1, "apps": [app()]}


@pytest.mark.parametrize("arguments, hint", [([], "miniprof(3)"), (["x"], "nothing matches")])
def test_no_application(mock, arguments, hint):
    mock.script["apps"] = [{"version": 1, "apps": []}]
    out, err = run(mock, "apps", *arguments)
    assert out == "" and hint in err


def test_counters(mock):
    counters = {"requests": {"kind": "counter", "total": 12345, "rate": 1.5},
                "hits": {"kind": "plain", "total": 0, "rate": None},
                "queue": {"kind": "gauge", "value": -2}}
    assert words(show(mock, [app(counters=counters)])) == [
        "== server, pid 7, uid 1000", "", "counter total per second level",
        "requests 12.3k 1.50 -", "hits 0 n/a -", "queue - - -2"]


def test_regions(mock):
    regions = {
        "parse": {**PARSE, "share_of": "serve", "share": 0.25},
        "hot": {"count": 800, "rate": 8.0, "samples": 100, "total_ns": 8000, "mean_ns": 10.0},
        "idle": {"count": 0, "rate": 0.0, "samples": 0, "total_ns": 0, "mean_ns": None},
        "lookup": {"count": 3, "rate": 1.5,
                   "events": {"instructions": {"samples": 3, "total": 600, "mean": 200.0}}},
    }
    assert words(show(mock, [app(regions=regions)]))[2:] == [
        "time in calls calls/s total mean p50 p90 p99",
        "parse 3000 1.50 900 us 300 ns 290 ns 380 ns 4.00 us",
        "hot 800 8 8.00 us 10 ns - - -",
        "idle 0 0 0 ns n/a - - -",
        "parse is 25% of serve", "hot is estimated from 12% of its calls", "",
        "instructions in calls calls/s total mean", "lookup 3 1.50 600 200"]


def test_clock_event_is_shown_as_a_time(mock):
    region = {"count": 4, "rate": 1.5,
              "events": {"task-clock": {"samples": 4, "total": 8_000_000, "mean": 2_000_000.0}}}
    assert words(show(mock, [app(regions={"work": region})]))[-1] == "work 4 1.50 8.00 ms 2.00 ms"


def test_nodes(mock):
    counter = {"total": 9, "rate": 3.0, "nodes": [{"node": 0, "total": 2, "rate": 1.0},
                                                  {"node": 2, "total": 7, "rate": 2.0}]}
    figures = {"count": 5, "rate": 1.0,
               "events": {"page-faults": {"samples": 5, "total": 50, "mean": 10.0}}}
    region = {**figures, "nodes": [{"node": 2, **figures}]}
    text = show(mock, [app(counters={"requests": counter}, regions={"map": region})], "--per-node")
    assert words(text)[2:] == [
        "counter node total per second", "requests all 9 3", "0 2 1", "2 7 2", "",
        "page-faults in node calls calls/s total mean", "map all 5 1 50 10", "2 5 1 50 10"]


@pytest.mark.parametrize("locale, bars", [
    ("C", ["#" * 50, "#" * 16, "#"]),
    ("C.UTF-8", ["█" * 50, "█" * 16 + "▌", "▏"]),
])
def test_histogram(mock, monkeypatch, locale, bars):
    monkeypatch.setenv("LC_ALL", locale)
    text = show(mock, [app(regions={"parse": {**PARSE, "histogram": BUCKETS}})], "--histogram")
    assert words(text)[-5:] == ["parse, time per call:", f"100 ns - 200 ns 1000 {bars[0]}",
                                f"200 ns - 400 ns 330 {bars[1]}", "...",
                                f"3.20 us - 6.40 us 1 {bars[2]}"]
    assert widest(text) == 80


def test_the_longest_name_fits(mock):
    text = show(mock, [app(regions={"n" * 63: {**PARSE, "histogram": BUCKETS}})], "--per-node")
    assert widest(text) <= 80 and "4.00 us" in text


def test_names_stay_text(mock):
    name = "a\x1b[2J\nb"
    region = {**PARSE, "histogram": BUCKETS, "share_of": name, "share": 0.5}
    text = show(mock, [app(name=name, counters={name: {"total": 1}},
                           regions={name: {**region, "events": {name: {"total": 1}}}})],
                skipped={name: name})
    assert "\x1b" not in text and "\nb" not in text and "a\\x1b[2J\\x0ab" in text


def test_what_is_missing_is_said(mock):
    text = show(mock, [app(pid=None, exited=True, dropped=4)], skipped={"user 5": "has too many"})
    assert words(text) == ["== server, pid unknown, uid 1000, exited", "",
                           "Left out: 4 of its counters and regions, which exceed the capacity",
                           "Skipped: user 5: has too many"]
