#!/bin/bash
# The units work straight after make install, with the privileges that docs/service.md lists.
# vm: --topology 2x1 --systemd --timeout 600
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

dropins=/etc/systemd/system/miniprofd.service.d
tracepoint=syscalls:sys_enter_getpriority

property() { # NAME
    systemctl show -P "$1" miniprofd
}

daemon_field() { # NAME: from /proc/PID/status
    sed -n "s/^$1:\t//p" "/proc/$(property MainPID)/status"
}

as_nobody() { # GROUP COMMAND...
    setpriv --reuid nobody --regid "$1" --clear-groups "${@:2}"
}

restart() {
    systemctl daemon-reload
    systemctl reset-failed
    systemctl restart miniprofd
}

# nice asks for its priority once, and nothing else here does.
ask_priority_thrice() {
    nice && nice && nice
} >/dev/null

check_tracepoint() { # DESCRIPTION
    measure node $tracepoint 1 3 ask_priority_thrice
    check_json "$1" "$growth" '. == {"0": 0, "1": 3}'
}

runs_again() {
    [[ $(property SubState) == running && $(property MainPID) != "$daemon" ]]
}

threads() {
    echo "/proc/$daemon"/task/*
}

has_new_samplers() { # OLD_THREADS
    [[ $(threads) != "$1" ]] && grep -qsx 'Cpus_allowed_list:.1' "/proc/$daemon"/task/*/status
}

# Uses socat, since a restart under emulation can outlast miniprofctl's 5 s timeout.
check_reply_after_kill() { # ROUND
    systemctl reset-failed
    kill -KILL "$(property MainPID)"
    check_json "a client that connects during restart $1 is answered" \
        "$(ask '{"method": "stat"}')" '.rows | length == 2'
}

# Appends the time from SIGTERM to the daemon's exit to $stop_times_us.
measure_stop_time() { # ROUND
    local signal_us exit_us
    systemctl reset-failed
    systemctl start miniprofd
    systemctl stop miniprofd.service 2>/dev/null
    check_equal "SIGTERM $1 ends it cleanly" "$(property Result)" success
    signal_us=$(property ActiveExitTimestampMonotonic)
    exit_us=$(property ExecMainExitTimestampMonotonic)
    stop_times_us+=($((exit_us - signal_us)))
}

check_equal "the kernel is at Debian's default" "$(</proc/sys/kernel/perf_event_paranoid)" 3
mapfile -t make_options <"$MINIPROF_BUILDDIR/build-guest/make-options"
# make does not pass --assume-old on to a recursive make.
install_service make -s -C "$MINIPROF_BUILDDIR" "${make_options[@]}" \
    AM_MAKEFLAGS="${make_options[*]}" install
settings=$(configured sysconfdir)/miniprof/miniprofd.conf
check_equal "make install creates the applications' folder" \
    "$(stat -c '%a %U %G' "$MINIPROF_SOCKET.apps")" "3733 miniprof miniprof-apps"
check "the service starts" systemctl start miniprofd
check_equal "it runs as its own user" "$(daemon_field Uid | cut -f 2)" "$(id -u miniprof)"
check_equal "it holds CAP_SYS_ADMIN alone" "$(daemon_field CapEff)" 0000000000200000
check_equal "the socket is for the group" "$(stat -c '%a %G' "$MINIPROF_SOCKET")" "660 miniprof"
check "its exposure is 3.0 or less" \
    systemd-analyze security --threshold=30 miniprofd.service >/dev/null

check_json "miniprofctl gets counts" "$(env -u MINIPROF_SOCKET miniprofctl stat --per-node --json)" \
    '[.rows[].events["context-switches"].total] | length == 2 and add > 0'
check_json "socat gets counts and memory" \
    "$(socat -t 60 - "UNIX-CONNECT:$MINIPROF_SOCKET" </dev/null)" \
    '.by == "node" and .rows[1].memory.total_bytes > 0'
check_json "every sampler is pinned" "$(ask '{"method": "status"}')" '.unpinned == ""'
check_contains "a member of the group may read" \
    "$(as_nobody miniprof miniprofctl stat --json)" page-faults
refusal=$(as_nobody nogroup miniprofctl stat 2>&1) && fail "a user outside the group may read"
check_contains "another user is told how to join the group" "$refusal" "usermod"

socket_inode=$(stat -c %i "$MINIPROF_SOCKET")
printf '[daemon]\nhttp = 127.0.0.1:9555\n[events]\ncount = %s\n' $tracepoint >"$settings"
restart
check_equal "the socket survives a restart" "$(stat -c %i "$MINIPROF_SOCKET")" "$socket_inode"
move_to 1
check_tracepoint "a tracepoint is counted"

ip link set lo up
check_contains "it serves HTTP on loopback" \
    "$(printf 'GET /metrics HTTP/1.0\r\n\r\n' | socat -t 60 - TCP:127.0.0.1:9555,shut-none)" \
    'miniprof_build_info{'
check_json "it lends its counters" "$(miniprofctl lend -- miniprofctl status --json)" .lent

daemon=$(property MainPID)
kill -KILL "$daemon"
wait_for "the service to come back" runs_again
check_equal "after kill -9 it comes back with no client's help" "$(property NRestarts)" 1
for round in 1 2 3; do check_reply_after_kill $round; done

# With no reading due, and the list of online CPUs as it was, only the kernel's notice tells.
daemon=$(property MainPID)
printf '[daemon]\nhttp = 127.0.0.1:9555\ninterval = 600s\n[events]\ncount = page-faults\n' >"$settings"
systemctl reload miniprofd
check_json "it reloads" "$(miniprofctl status --json)" ".pid == $daemon and .interval_ns == 600e9"
old_threads=$(threads)
kill -STOP "$daemon"
set_online 0 1
set_online 1 1
kill -CONT "$daemon"
wait_for "the hotplug notice" has_new_samplers "$old_threads"
wait_for "no CPU to be late" is_stat_on_time -- taskset -c 1 touch-pages 5000
check_json "it gets hotplug notices, and counts again" "$reply" \
    '.rows[1].events["page-faults"].value >= 5000'
move_to 1
stop_times_us=()
for round in 1 2 3 4 5; do measure_stop_time $round; done
# The host can preempt the emulator during one stop. The interval is 600 s, so a daemon that waits
# for its samplers' next reading is killed by systemd, and fails the check of Result.
check_json "the median stop takes under a second (${stop_times_us[*]} us)" \
    "$(jq -sc sort <<<"${stop_times_us[*]}")" '.[0] > 0 and .[2] < 1e6'

printf '[events]\ncount = %s\n' $tracepoint >"$settings"
mkdir $dropins
cp "$prefix/share/miniprof/systemd/perfmon.conf" $dropins
echo 2 >/proc/sys/kernel/perf_event_paranoid
restart
check_equal "the perfmon drop-in leaves CAP_PERFMON alone" "$(daemon_field CapEff)" 0000004000000000
check_tracepoint "that is enough at perf_event_paranoid 2"

cp "$prefix/share/miniprof/systemd/no-tracepoints.conf" $dropins
printf '[events]\ncount = page-faults\n' >"$settings"
restart
check_equal "the no-tracepoints drop-in leaves the group root" \
    "$(daemon_field Groups | xargs -n 1 | sort)" "$(id -G miniprof | xargs -n 1 | sort)"
check_faults_reach node 1

systemctl stop miniprofd.service
check "a client starts it through the socket" miniprofctl status >/dev/null
