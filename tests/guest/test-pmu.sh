#!/bin/bash
# A loop of a known length is counted by the emulated PMU, on the node where it ran. Another
# tool gets every counter, all the time, while they are lent.
# vm: --arch arm64 --topology 2x2 --icount
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

full_group='{cycles,r8,r8,r8,r8,r8,r8}'

running_shares() { # [WRAPPER...]: an array of the percentages that perf stat prints
    "$@" perf stat -a -x, -o /run/perf.csv -e "$full_group" sleep 0.5
    jq -cRn '[inputs | split(",") | select(length > 4) | .[4] | tonumber]' /run/perf.csv
}

counts_again() {
    holds "$(ask '{"method": "stat", "by": "system"}')" '.rows[0].events.cycles.coverage == 1'
}

load_into_memory
start_daemon
check_json "the defaults take the hardware events that exist, and explain the rest" \
    "$(ask '{"method": "status"}')" \
    '(["cycles", "instructions"] - .events) == [] and .unavailable["cache-misses"] != null'
stop_daemon

start_daemon --interval 200ms -e cycles,instructions
check_json "without a loan, perf has to share" "$(running_shares)" 'length == 7 and max < 100'
wait_for "the daemon to count" counts_again

check_json "during a loan, perf's full-size group always runs" \
    "$(running_shares miniprofctl lend --)" 'length == 7 and min == 100'
check_json "the values read lent meanwhile" \
    "$(miniprofctl lend -- miniprofctl stat --json -I 200ms --count 3 | jq -cs last)" \
    '[.rows[].events[].reason] | unique == ["lent"]'
wait_for "the counters to come back" counts_again
stop_daemon

# In kernel mode the emulator gives every CPU the whole machine's instructions. The test's own
# programs run on node 0, so node 1 has the loop alone.
loop=400000000
move_to 0
start_daemon -e instructions:u
measure node instructions:u 1 $loop taskset -c 3 spin $loop
check_json "node 1 has the loop's instructions, within 2%" "$growth" ".[\"1\"] < 1.02 * $loop"
stop_daemon
