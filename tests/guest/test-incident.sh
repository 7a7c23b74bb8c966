#!/bin/bash
# The investigation of docs/guide.md, whose output is in this test's log: a process runs on node 0
# with its memory on node 1, and the installed service shows since when, and who it is.
# vm: --topology 2x1 --systemd --timeout 600
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

held_mib=96

show() { # ARGUMENT...
    echo "\$ miniprofctl $*"
    miniprofctl "$@"
}

# The steps of the history in which node 1 gave many pages to tasks of node 0.
remote_steps() {
    miniprofctl stat --last 1h -I 1s --json |
        jq -cs 'map(select(.rows[1].memory.other_node_pages_per_second > 100))'
}

has_lasted() { # STEPS
    holds "$(remote_steps)" "length >= $1"
}

# Polling would be most of the load in the history.
let_pass() { # INTERVALS
    miniprofctl stat -I 1s --count "$1" >/dev/null
}

check_target() { # DESCRIPTION OPTION...
    local reply
    wait_for "no CPU to be late" is_stat_on_time "${@:2}" -- sleep 1
    check_json "$1 counts on node 0 only" "$reply" \
        '[.rows[].events["page-faults"].value] | .[0] > 100 and .[1] == 0'
    check_json "$1 shows the memory on node 1" "$reply" \
        "(.target_memory.nodes[] | select(.node == 1).bytes) / 1048576 |
            . > $held_mib - 2 and . < $held_mib + 8"
}

install_service
settings=$(configured sysconfdir)/miniprof/miniprofd.conf
# The test's own work stays on node 1, where its pages are local.
move_to 1
systemctl start miniprofd
let_pass 7

before_ms=$(date +%s%3N)
systemd-run --quiet --unit db --service-type exec -p CPUAffinity=0 -p NUMAPolicy=bind -p NUMAMask=1 \
    -p MemoryAccounting=yes "$(command -v churn)" $held_mib
after_ms=$(date +%s%3N)
pid=$(systemctl show -P MainPID db)
let_pass 8
wait_for "the incident to reach the history" has_lasted 6

check_json "the history shows when it began" "$(remote_steps)" \
    ".[0] | .time_ms > $before_ms and .time_ms - .interval_ns / 1e6 < $after_ms + 4000"
check_json "node 0 was idle before" \
    "$(miniprofctl stat --since "@$((before_ms / 1000 - 4))" --until "@$((before_ms / 1000 - 1))" --json)" \
    '.rows[0].cpu_utilization < 0.5'
check_json "and is busy since" "$(miniprofctl stat --last 3s --json)" '.rows[0].cpu_utilization > 0.8'
show stat --since "$(date -d "@$((before_ms / 1000 - 4))" +%T)" -I 3s --count 4

check_json "procs names the process and shows the mismatch" "$(miniprofctl procs --node 0 --json)" \
    ".processes[0] | .pid == $pid and .name == \"churn\" and .runs_on == [{node: 0, share: 1}] and
        .mismatch > 0.9"
check_contains "its table says so in words" "$(miniprofctl procs)" \
    "churn ($pid) runs mainly on node 0, with its memory mainly on node 1"
check_json "another user sees where it runs, but not its memory" \
    "$(setpriv --reuid nobody --regid nogroup --clear-groups miniprofctl procs --node 0 --json)" \
    ".processes[0] | .pid == $pid and .memory.reason == \"not_permitted\" and .mismatch == null"
show procs --node 0 -n 3

check_target "stat -p" -p "$pid"
check_target "stat --comm" --comm churn
check_target "stat --cgroup" --cgroup db.service
show stat -p "$pid" -e task-clock,page-faults
show stat --cgroup db.service -e task-clock,page-faults
refusal=$(setpriv --reuid nobody --regid miniprof --clear-groups miniprofctl stat -p "$pid" 2>&1) &&
    fail "a reader may add a target"
check_contains "a reader is told to use sudo" "$refusal" "sudo miniprofctl stat -p $pid"

taskset -pc 1 "$pid" >/dev/null
check_json "moving it to its memory ends the mismatch" "$(miniprofctl procs --json)" \
    ".processes[] | select(.pid == $pid) | .mismatch < 0.1"
show procs -n 1
systemctl stop db

daemon=$(systemctl show -P MainPID miniprofd)
printf '[events]\ncount = page-faults, minor-faults\n' >"$settings"
check "a good file is reloaded" systemctl reload miniprofd
check_json "and is in force" "$(miniprofctl status --json)" '.events == ["page-faults", "minor-faults"]'
check "the history is kept" has_lasted 6
printf '[events]\ncount = page-fautls\n' >"$settings"
systemctl reload miniprofd 2>/dev/null && fail "a bad file is reloaded"
refusal=$(miniprofctl reload 2>&1) && fail "miniprofctl reloads a bad file"
check_contains "a bad file fails with its cause" "$refusal" page-fautls
check_json "and the same daemon runs on the old settings" "$(miniprofctl status --json)" \
    ".pid == $daemon and .events == [\"page-faults\", \"minor-faults\"]"
