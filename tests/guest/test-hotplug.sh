#!/bin/bash
# CPUs come and go, the daemon is stopped, the clock steps and a sampler starves: no number is false.
# vm: --topology 2x2 --append maxcpus=3 --timeout 600
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# Every reply of one watch, by CPU. cpu-clock counts idle time too, so its answer is known.
windows=/run/windows
clock='.events["cpu-clock"]'
# For each CPU, the hundredths of a second for which it surely was offline, and since when it is.
offline_for=(0 0 0 0) offline_since=()

read_clock() { # into $now, in hundredths of a second
    read -r now _ </proc/uptime
    now=$((10#${now/./}))
}

unplug() { # CPU...
    local cpu
    for cpu; do
        set_online 0 "$cpu"
        read_clock
        offline_since[cpu]=$((now + 1))
    done
}

plug() { # CPU...
    local cpu
    for cpu; do
        read_clock
        offline_for[cpu]=$((offline_for[cpu] + now - offline_since[cpu]))
        unset 'offline_since[cpu]'
        set_online 1 "$cpu"
    done
}

shows() { # node|cpu FILTER
    holds "$(ask "{\"method\": \"stat\", \"by\": \"$1\"}")" "$2"
}

check_shows() { # DESCRIPTION node|cpu FILTER
    wait_for "this: $1" shows "$2" "$3"
    echo "ok: $1"
}

samplers() { # each of the daemon's as CPU=ALLOWED_CPUS
    # A thread may end while they are read.
    { cat "/proc/$daemon"/task/*/status 2>/dev/null || :; } |
        sed -n '/^Name:\tsampler/{s/.*\///; h; :next; n; /^Cpus_allowed_list/!b next
            s/.*\t//; H; x; s/\n/=/p}' | sort | paste -sd ' '
}

has_samplers() { # LIST
    [[ $(samplers) == "$1" ]]
}

all_are_counted() {
    has_samplers '0=0 1=1 2=2 3=3' &&
        shows cpu "[.rows[] | .missing == null and $clock.coverage > 0.99] == [true, true, true, true]"
}

check_resumed() { # DESCRIPTION CPU
    local counted online
    wait_for "pinning and counting after $1" all_are_counted
    move_to "$2"
    check_faults_reach cpu "$2"
    move_to 0
    counted=$(totals cpu cpu-clock)
    read_clock
    online=$(IFS=,; jq -c "map(($now + 1 - $started - .) * 1e7)" <<<"[${offline_for[*]}]")
    check_json "after $1, no CPU has counted more time than it was online" "[$counted, $online]" \
        '[[.[0][]], .[1]] | transpose | all(.[0] > 0 and .[0] <= .[1] * 1.001)'
}

holdings() {
    local threads=("/proc/$daemon"/task/*) descriptors=("/proc/$daemon"/fd/*)
    echo "${#threads[@]} threads, ${#descriptors[@]} descriptors"
}

has_holdings() { # TEXT
    [[ $(holdings) == "$1" ]]
}

let_pass() { # COUNT: of windows
    miniprofctl stat -I 500ms --count "$1" >/dev/null
}

check_windows() { # DESCRIPTION FILTER: it selects what is wrong from the array of windows
    check_equal "$1" "$(jq -cs "[$2] | .[:3]" $windows.done)" '[]'
}

starve() { # CPU: the task's process id is left in $hog
    taskset -c "$1" chrt -f 50 sh -c 'while :; do :; done' &
    hog=$!
    check_shows "a starved CPU is late, and the others are still reported" cpu \
        "[.rows[] | $clock | .reason // (.value > 0)] == [true, true, true, \"late\"]"
}

has_ended() {
    ! kill -0 "$daemon" 2>/dev/null
}

read_clock
started=$now offline_since[3]=$now
start_daemon --interval 500ms -e page-faults,cpu-clock
move_to 0
miniprofctl stat --per-cpu --json -I 500ms >$windows &
watcher=$!
check_shows "a CPU that was never online has no row" cpu '[.rows[].cpu] == [0, 1, 2]'
plug 3
check_resumed "a new CPU" 3
# Its node is known only now.
check_shows "it is in its node's row" node '[.rows[].cpus] == ["0-1", "2-3"]'
let_pass 1
# This returns only when the daemon has closed the connection, and so those before it.
ask '{"method": "status"}' >/dev/null
held=$(holdings)

unplug 1
check_shows "an offline CPU has a reason in place of a count, and keeps its total" cpu \
    ".rows[1] | $clock | .value == null and .reason == \"offline\" and .total > 0"
check_shows "its node names it, and counts the other CPU" node \
    ".rows[0] | .missing == {offline: \"1\"} and
        ($clock | .value > 0 and .gaps == [\"offline\"] and .coverage < 0.51)"
check "it has no sampler" wait_for "its sampler to end" has_samplers '0=0 2=2 3=3'
plug 1
check_resumed "its return" 1

# Stopped, the daemon cannot see the CPU offline, however slow the emulator is.
kill -STOP "$daemon"
unplug 2
plug 2
kill -CONT "$daemon"
check_resumed "a bounce" 2

unplug 2 3
check_shows "a node without its CPUs says so, and keeps its memory" node \
    ".rows[1] | .missing == {offline: \"2-3\"} and $clock.reason == \"offline\" and
        .cpu_utilization == null and .memory.total_bytes > 0"
plug 2 3
check_resumed "a whole node's return" 3

taskset -c 0-3 touch-pages 1000000000000 &
load=$!
RANDOM=6 cycles=0
while ((cycles < 50 || ${#offline_since[@]})); do
    cpu=$((RANDOM % 3 + 1))
    if [[ -v 'offline_since[cpu]' ]]; then
        plug $cpu
    elif ((cycles++ < 50)); then
        unplug $cpu
    fi
    ((RANDOM % 4)) || sleep 0.$((RANDOM % 4))
done
kill $load
check_resumed "50 random cycles under load" 1
check "they leave $held, as before" wait_for "$held" has_holdings "$held"

before=$(totals cpu cpu-clock)
kill -STOP "$daemon"
sleep 3
kill -CONT "$daemon"
check "the time between SIGSTOP and SIGCONT reaches the totals" \
    wait_for "3 s of cpu-clock" has_grown cpu cpu-clock "$before" 0 3e9
wait_for "counting after SIGCONT" all_are_counted

for step in '-1 hour' '+2 hours'; do
    date -s "$step" >/dev/null
    let_pass 3
    check_json "after a step of $step, the history keeps its order and ends now" \
        "$(miniprofctl stat --system --last 1h -I 1s --json | jq -cs "map([.time_ms, (.rows[0] | $clock.total)])")" \
        "length > 10 and (transpose | all(. == sort)) and (last[0] / 1000 - now | fabs) < 600"
done

echo -1 >/proc/sys/kernel/sched_rt_runtime_us
starve 3
let_pass 4
kill $hog
check_resumed "starvation" 3

kill $watcher
wait $watcher || :
grep '}$' $windows >$windows.done
check_json "the watch saw all this" "$(jq -cs "[.[].rows[] | $clock.reason] | unique" $windows.done)" \
    '["late", "offline"] - . == []'
check_windows "no total ever fell" \
    '[.[].rows[]] | group_by(.cpu)[] | map([.events[].total | . // 0]) | transpose[] |
        [.[:-1], .[1:]] | transpose[] | select(.[1] < .[0])'
# A pause ends anywhere in an interval, so the one window after it can be of any shortness.
check_windows "no window has a spike" \
    ".[] | .interval_ns as \$length | .rows[] |
        select($clock.value > 2 * ([\$length, 250e6] | max)) | [\$length, .]"
check_windows "there was no burst of short windows" \
    'map(.interval_ns) | [.[:-1], .[1:]] | transpose[] | select(add < 250e6)'
check_json "the pause is one window of its true length" \
    "$(jq -s 'map(.interval_ns) | max' $windows.done)" '. >= 2.5e9 and . < 600e9'

# The task never yields, so whatever waits for its CPU waits for ever.
starve 3
check "reload does not wait for a starved sampler" timeout 20 miniprofctl reload
kill "$daemon"
wait_for "the daemon to end" has_ended
check "nor does SIGTERM" wait "$daemon"
kill $hog
