"""A query over the full history of 8 nodes and 32 events, filled on simulated time."""

import json
import statistics
import subprocess

from harness import Context, check, print_table

FAULTS_PER_SECOND = 3000
TARGET_MS = 5


def run(context: Context) -> None:
    result = json.loads(subprocess.check_output([context.build / "tests/bench/history"]))
    seconds = result["reply"]["interval_ns"] / 1e9
    values = [event["value"] for row in result["reply"]["rows"] for event in row["events"].values()]
    check(values == [FAULTS_PER_SECOND * seconds] * 8 * 32, "the sums are wrong")
    query_ms = statistics.median(result["query_ns"]) / 1e6
    print_table(
        [
            ["span kept", f"{seconds:.0f} s", ""],
            ["resident memory added", f"{result['grown_bytes'] / 1e6:.1f} MB", ""],
            [
                "query and reply",
                f"{query_ms:.2f} ms (at most {max(result['query_ns']) / 1e6:.2f})",
                f"under {TARGET_MS} ms: {'holds' if query_ms < TARGET_MS else 'MISSED'}",
            ],
        ]
    )
