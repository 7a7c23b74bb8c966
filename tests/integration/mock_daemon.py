"""A stand-in for miniprofd that gives prepared replies, and replies to give it."""

import json
import socket
import socketserver
import threading

DEFAULT_EVENTS = ["page-faults", "context-switches", "cpu-migrations", "cycles", "instructions",
                  "cache-misses", "branch-misses"]

STATUS = {
    "version": 1, "daemon": "0.1.0", "pid": 612, "uptime_ns": 86400 * 10**9, "backend": "perf",
    "interval_ns": 10**9, "slice_ns": 10**7, "online": "0-15", "sampled": "0-13",
    "isolated": "14-15", "unpinned": "", "nodes": 2, "sockets": 1, "clients": 1, "turns": 2,
    "events": ["page-faults", "cycles"], "unavailable": {},
    "left_out": {"branch-misses": "would need rotation"},
}


def event(value, **fields):
    return {"value": value, "total": 884100, "coverage": 1.0, **fields}


def node_row(node, **fields):
    return {
        "node": node, "cpus": f"{8 * node}-{8 * node + 7}", "cpu_utilization": 0.42,
        "events": {name: event(12 * 11**i) for i, name in enumerate(DEFAULT_EVENTS)},
        "metrics": {"ipc": 1.25},
        "memory": {"total_bytes": 64 << 30, "free_bytes": 1 << 30, "anonymous_bytes": 40 << 30,
                   "page_cache_bytes": 900 << 20, "huge_total_bytes": 16 << 30,
                   "huge_free_bytes": 2 << 30, "transparent_huge_bytes": 12 << 30,
                   "local_pages_per_second": 52000.0, "other_node_pages_per_second": 17.0,
                   "miss_pages_per_second": 0.0, "reclaimed_pages_per_second": None},
        **fields,
    }


def stat_reply(rows, **fields):
    return {"version": 1, "time_ms": 1798900000000, "interval_ns": 1000012345, "by": "node",
            "rows": rows, "sockets": [], "unavailable": {}, **fields}


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            request = json.loads(line)
            self.server.requests.append(request)
            for step in self.server.script.get(request["method"], []):
                if callable(step):
                    step(self.request)
                else:
                    self.wfile.write(step if isinstance(step, bytes) else encode(step))


def encode(reply):
    return json.dumps(reply).encode() + b"\n"


def hang_up(connection):
    connection.shutdown(socket.SHUT_RDWR)


class MockDaemon(socketserver.ThreadingUnixStreamServer):
    """`script` maps a method to its steps: replies, raw bytes, or functions of the connection."""

    daemon_threads = True

    def __init__(self, path):
        super().__init__(path, Handler)
        self.path = path
        self.script = {"status": [STATUS]}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def latest(self, method):
        """By method, since a client whose reply is slow also asks for the status."""
        return [request for request in self.requests if request["method"] == method][-1]

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
