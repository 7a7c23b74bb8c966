#!/bin/bash
# A watched cgroup is found when it appears, and again after a restart.
# vm: --topology 2x1
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

pages=20000
unit=/sys/fs/cgroup/system.slice/db.service
totals='[.rows[].events["page-faults"].total // 0]'

ask_unit() { # MORE_FIELDS
    ask "{\"method\": \"stat\", \"target\": {\"cgroup\": \"db.service\"}${1:-}}"
}

unit_shows() { # FILTER [MORE_FIELDS]
    holds "$(ask_unit "${2:-}")" "$1"
}

get_total() { # NODE
    ask_unit | jq ".rows[$1].events[\"page-faults\"].total"
}

touch_pages_in_unit() { # CPU COUNT
    (echo $BASHPID >$unit/cgroup.procs && exec taskset -c "$1" touch-pages "$2")
}

# Touches as many pages outside the cgroup, and waits until both nodes' totals include the run.
run_unit() { # CPU
    touch_pages_in_unit "$1" $pages
    taskset -c "$1" touch-pages $pages
    wait_for_next_step
}

# Waits for a history step that began after this call, with no CPU late.
wait_for_next_step() {
    wait_for "a history step" has_step_after "$(date +%s%3N)"
}

has_step_after() { # TIME_MS
    unit_shows ".error == null and .time_ms - .interval_ns / 1e6 > $1 and
        all(.rows[]; .missing == null)" ', "last_ns": 1e9'
}

is_counting_node_0() { # OLD_TOTAL
    touch_pages_in_unit 0 1
    (($(get_total 0) > $1))
}

# Restarts the cgroup between a begin and an end, whose reply is left in $reply. False if a CPU is
# late for either, since it then reports "late" in place of any other reason.
measure_restart() {
    : >/run/marks
    # shellcheck disable=SC2094 # it waits for socat to write the file
    {
        echo '{"method": "begin", "by": "system", "target": {"cgroup": "db.service"}}'
        wait_for "the reply to begin" test -s /run/marks
        rmdir $unit
        mkdir $unit
        wait_for_next_step
        wait_for "counting to resume" is_counting_node_0 "$(get_total 0)"
        echo '{"method": "end"}'
    } | socat -t 60 - "UNIX-CONNECT:$MINIPROF_SOCKET" >/run/marks
    reply=$(tail -n 1 /run/marks)
    holds "$reply" '.rows[0].missing.late == null'
}

mount -t cgroup2 none /sys/fs/cgroup
# As systemd does. Until some controller is enabled, Linux 6.1 gives no cgroup its perf_event one.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
printf '[watch]\ncgroups = db.service\n' >/run/watch.conf
start_daemon --config /run/watch.conf --interval 200ms
check_json "a unit that does not exist yet is gone, not zero" "$(ask_unit)" \
    '.target.gone and .rows[0].events["page-faults"].value == null'
mkdir -p $unit
wait_for "the cgroup to be found" unit_shows '.target.gone == false'
miniprofctl stat --json --cgroup db.service --per-node -I 200ms >/run/windows &
watcher=$!
wait_for "the first window" test -s /run/windows
run_unit 0
check_json "a run is on its own node, without others' faults" "$(ask_unit)" \
    "$totals | .[0] >= $pages and .[0] < 1.2 * $pages and .[1] < 0.1 * $pages"

# A restart as systemd does it, without waiting for the daemon. The faults before the daemon's next
# check of the cgroup are lost, so this run has only an upper bound.
first_total=$(get_total 0)
rmdir $unit
mkdir $unit
run_unit 1
wait_for "counting to resume" is_counting_node_0 "$(get_total 0)"
wait_for_next_step
check_json "totals carry on across a restart, and nothing is counted twice" "$(ask_unit)" \
    "$totals | .[0] > $first_total and .[0] < 1.5 * $pages and .[1] < 1.2 * $pages"

restart_total=$(get_total 1)
run_unit 1
check_json "the next run is counted in full" "$(ask_unit)" \
    "$totals | .[1] - $restart_total | . >= $pages and . < 1.2 * $pages"

wait_for "marks with no late CPU" measure_restart
check_json "a restart is reported as a gap" "$reply" \
    'any(.rows[0].events["page-faults"].gaps[]?; . == "gone" or . == "not_scheduled")'

rmdir $unit
wait_for "the cgroup to be missed" unit_shows '.rows[0].events["page-faults"].reason == "gone"'
wait_for_next_step
kill "$watcher"
wait "$watcher" || :
check_json "totals never fall" "$(jq -sc "map($totals) | transpose" /run/windows)" \
    "length == 2 and all(. == sort and last >= $pages)"
history=$(ask_unit ', "last_ns": 600e9')
check_json "the history has the totals" "$history" "($totals) == $(ask_unit | jq -c "$totals")"
check_json "its values add up to them, and it has the gap" "$history" \
    "all(.rows[].events[\"page-faults\"]; .total >= $pages and .value == .total and
        any(.gaps[]; . == \"gone\"))"
stop_daemon
