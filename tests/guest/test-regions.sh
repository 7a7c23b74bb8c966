#!/bin/bash
# A region around a loop of a known length gives that many instructions.
# vm: --arch arm64 --topology 1x1 --icount
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

load_into_memory
start_daemon -e page-faults
for access in 0 1; do
    echo $access >/proc/sys/kernel/perf_user_access
    start_application regions --spin
    wait_for "the application" is_reported '.regions.long.count == 10'
    reads=$(sed -n 's/^syscr: //p' "/proc/$application/io")
    kill "$application"
    instructions=$(jq -c '.regions | map_values(.events.instructions)' <<<"$report")
    echo "perf_user_access = $access, $reads reads: $instructions"
    check_json "every call is measured" "$instructions" '[.[].samples] == [10, 10]'
    # The library's own instructions between its two readings are counted too.
    check_json "each loop has its length, and at most 300 more" "$instructions" \
        '[.short.mean - 10000, .long.mean - 1000000] | min >= 0 and max <= 300'
    check_equal "its 40 readings are system calls only without access" \
        $((reads >= 40)) $((!access))
done
stop_daemon
