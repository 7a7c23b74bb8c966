"""Talks HTTP to private daemons, and reads Prometheus's text."""

import contextlib
import http.client
import json
import re
import socket

from harness import PATIENCE

LABEL = r'(\w+)="((?:[^"\\\n]|\\[\\"n])*)"'
SAMPLE = re.compile(rf"(\w+)(?:\{{({LABEL}(?:,{LABEL})*)\}})? (?P<value>\S+)")

reservations = []


def free_port(host="127.0.0.1"):
    """It stays bound, so the kernel gives it to nobody else. With SO_REUSEADDR, a server may listen."""
    holder = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    reservations.append(holder)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((host, 0))
    return holder.getsockname()[1]


def serving(start, *arguments, **options):
    """Starts a daemon with HTTP on loopback."""
    port = free_port()
    daemon = start(*arguments, "--http", port, **options)
    daemon.port = port
    return daemon


def fetch(port, path, method="GET", host="127.0.0.1"):
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=PATIENCE)) as link:
        link.request(method, path)
        response = link.getresponse()
        response.text = response.read().decode()
    return response


def fetch_json(port, path, status=200):
    response = fetch(port, path)
    assert response.status == status, response.text
    assert response.headers["Content-Type"] == "application/json"
    return json.loads(response.text)


def unescaped(text):
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], text)


class Samples:
    """Insists on the grammar, on families in one piece, and on no series twice."""

    def __init__(self, text):
        self.text = text
        self.values = {}
        families = []
        for line in text.removesuffix("\n").split("\n"):
            if line.startswith("# TYPE "):
                assert line.split()[2] not in families
                families.append(line.split()[2])
            elif not line.startswith("# HELP "):
                match = SAMPLE.fullmatch(line)
                assert match and match[1].startswith(families[-1]), line
                labels = {k: unescaped(v) for k, v in re.findall(LABEL, match[2] or "")}
                key = match[1].removeprefix("miniprof_"), frozenset(labels.items())
                assert key not in self.values, line
                self.values[key] = float(match["value"])

    def by(self, label, family, **wanted):
        """The family's values that have the wanted labels, under their value of `label`."""
        found = [
            (dict(labels).get(label), value)
            for (name, labels), value in self.values.items()
            if name == family and labels >= wanted.items()
        ]
        assert len(dict(found)) == len(found)
        return dict(found)


def scrape(daemon, query=""):
    response = fetch(daemon.port, f"/metrics{query}")
    assert response.status == 200, response.text
    assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    return Samples(response.text)
