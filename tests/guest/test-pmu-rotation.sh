#!/bin/bash
# 18 events take turns on 6 general counters, and then on the 5 that a pinned event leaves.
# vm: --arch arm64 --topology 2x2 --icount --timeout 900
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# Where a loop starts and ends in the rotation is worth up to 20 ms of it, so each lasts 6 s.
loops=(6400000000 6000000000)

all_totals() { # an array of totals for each node, once all that ran before is in them
    miniprofctl stat -I 200ms --count 2 >/dev/null
    ask '{"method": "stat", "by": "node"}' | jq -c '[.rows[] | [.events[].total]]'
}

takes_turns() { # COUNT
    holds "$(ask '{"method": "status"}')" ".turns == $1"
}

# Prints the time in ns for which the daemon reports that it stopped counting on NODE.
get_pause_ns() { # NODE SINCE_MS
    # The history lags by up to one step of 1 s.
    miniprofctl stat -I 1s --count 2 >/dev/null
    ask "{\"method\": \"stat\", \"since_ms\": $2}" | jq ".interval_ns as \$length |
        [.rows[$1].events[] | select(any(.gaps[]?; . == \"not_scheduled\")) |
            \$length - .time_enabled] | max // 0"
}

# No client runs during the loop, since the emulator charges other CPUs' work to the active group.
# Beside a pinned event, the daemon pauses now and then to test whether the counter is free again.
# The loop runs one instruction per ns, so a reported pause lowers the minimum by its length.
check_loop() { # DESCRIPTION NODE MAX_PAUSE_NS
    local count=${loops[$2]} before start_ms errors pause_ns loss_ns
    before=$(all_totals)
    start_ms=$(date +%s%3N)
    taskset -c $((2 * $2 + 1)) spin "$count"
    errors=$(all_totals | jq -c --argjson old "$before" \
        "[.[$2], \$old[$2]] | transpose | map((.[0] - .[1]) / $count - 1)")
    pause_ns=$(get_pause_ns "$2" $((start_ms - 1000)))
    check_json "$1: node $2 pauses for $pause_ns ns, at most $3" "$pause_ns" ". <= $3"
    # A group can also miss its turn in the interval of 200 ms that a pause interrupts.
    loss_ns=$((pause_ns ? pause_ns + 200000000 : 0))
    check_json "$1: node $2 is within 2% $(jq -c '[min, max]' <<<"$errors")" "$errors" \
        "length == 18 and min > -0.02 - $loss_ns / $count and max < 0.02"
}

check_loops() { # DESCRIPTION MAX_PAUSE_NS
    check_loop "$1" 0 "$2"
    check_loop "$1" 1 "$2"
}

load_into_memory spin taskset date
# Only one CPU of each node counts. CPU 0 runs the test's own programs, and the emulator charges
# what other CPUs do, their samplers too, to a CPU that is in user mode.
move_to 0
{
    printf '[events]\ncount = i1\n'
    for i in {1..18}; do printf '[event i%d]\nspec = instructions:u\ncpus = 1,3\n' "$i"; done
} >/run/rotation.conf
start_daemon --config /run/rotation.conf --interval 200ms --slice 5ms
check "three groups take turns" takes_turns 3
check_loops alone 0

perf stat -a -e instructions:D -o /dev/null &
foreign=$!
wait_for "a plan around the pinned event" takes_turns 4
check_loops "beside a pinned event that came later" 3e9
stop_daemon

start_daemon --config /run/rotation.conf --interval 200ms --slice 5ms
check "a pinned event is found at start" takes_turns 4
stop_daemon
kill "$foreign"
