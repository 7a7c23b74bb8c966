"""Writes application segments from the documented layout, without the library."""

import fcntl
import os
import struct

COUNTER, PLAIN, GAUGE, CALLS, SUM, HISTOGRAM = range(1, 7)
HEADER = struct.Struct("<8s6I16s")
ENTRY = struct.Struct("<2I2Q64s32s64s")


def histogram(**buckets):
    """b3=(count, sum) fills bucket 3."""
    return [word for b in range(64) for word in buckets.get(f"b{b}", (0, 0))]


def segment(*series, pid=None, cpus=1, program=b"crafted", version=1, resets=0):
    """Each series is (kind, name, rows[, event[, share_of]]), and each row a list of words."""
    offset = HEADER.size + len(series) * ENTRY.size
    table = cells = b""
    for kind, name, rows, event, share_of in ((*s, b"", b"")[:5] for s in series):
        stride = 8 * len(rows[0])
        table += ENTRY.pack(kind, len(rows), offset + len(cells), stride, name, event, share_of)
        cells += b"".join(struct.pack(f"<{len(row)}Q", *row) for row in rows)
    fields = version, pid or os.getpid(), cpus, len(series), resets, 0, program
    return HEADER.pack(b"miniprof", *fields) + table + cells


def folder_of(daemon):
    return daemon.path.with_name(daemon.path.name + ".apps")


def offer(daemon, name, content):
    """The application lives while the returned file is open."""
    file = (folder_of(daemon) / name).open("w+b", buffering=0)
    fcntl.flock(file, fcntl.LOCK_EX)
    file.write(content)
    return file
