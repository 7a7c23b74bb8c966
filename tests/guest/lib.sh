# shellcheck shell=bash
# For the tests that ./run-tests starts in a guest. The first check that fails ends the test.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "FAILED: ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

[[ -e /.job/run ]] || { echo "This changes the machine: use make check-guest." >&2; exit 1; }

PATH=$PATH:$MINIPROF_BUILDDIR:$MINIPROF_BUILDDIR/tests/guest
export MINIPROF_SOCKET=/run/miniprof/miniprofd.sock

fail() { # MESSAGE
    echo "FAILED: $*" >&2
    exit 1
}

skip() { # REASON
    echo "skipped: $*"
    exit 77
}

check() { # DESCRIPTION COMMAND...
    "${@:2}" || fail "$1"
    echo "ok: $1"
}

check_equal() { # DESCRIPTION ACTUAL EXPECTED
    [[ $2 == "$3" ]] || fail "$1: expected '$3', got '$2'"
    echo "ok: $1"
}

check_contains() { # DESCRIPTION TEXT PART
    [[ $2 == *"$3"* ]] || fail "$1: no '$3' in '$2'"
    echo "ok: $1"
}

holds() { # JSON FILTER
    [[ $(jq "$2" <<<"$1") == true ]]
}

check_json() { # DESCRIPTION JSON FILTER
    holds "$2" "$3" || fail "$1: $3 does not hold for $2"
    echo "ok: $1"
}

# Tries count as well as time, since one try can take minutes of a guest's clock.
wait_for() { # DESCRIPTION COMMAND...
    local deadline=$((SECONDS + 60)) tries=0
    until "${@:2}"; do
        ((++tries < 20 || SECONDS < deadline)) || fail "gave up waiting for $1"
        sleep 0.2
    done
}

# With --icount, the clock leaps by seconds whenever the guest waits for one of the host's files.
# Touching a file or a link copies it into the guest's memory.
# shellcheck disable=SC2120 # some tests time no workload
load_into_memory() { # [WORKLOAD...]: and the daemon and its clients
    local program file
    for program in miniprofd miniprofctl socat "$@"; do
        command -v "$program"
        LD_TRACE_LOADED_OBJECTS=1 "$program" | grep -o '/[^ ]*'
    done | sort -u | while read -r file; do
        touch -h "$file" "$(realpath "$file")"
    done
}

ask() { # REQUEST
    socat -t 60 - "UNIX-CONNECT:$MINIPROF_SOCKET" <<<"$1"
}

daemon_answers() {
    kill -0 "$daemon" || fail "the daemon ended"
    miniprofctl status &>/dev/null
}

start_daemon() { # ARGUMENT...: its process id is left in $daemon
    mkdir -p "${MINIPROF_SOCKET%/*}"
    miniprofd "$@" &
    daemon=$!
    wait_for "the daemon" daemon_answers
}

stop_daemon() {
    kill "$daemon"
    wait "$daemon"
}

# Moves the test itself, so that what it starts from now on counts on these CPUs only.
move_to() { # CPUS
    taskset -pc "$1" $$ >/dev/null
}

# Totals, unlike values, lose nothing when the emulator makes a sampler late.
totals() { # node|cpu EVENT: an object of totals by node or CPU number
    ask "{\"method\": \"stat\", \"by\": \"$1\"}" | jq -c --arg by "$1" --arg event "$2" \
        '.rows | map({key: "\(.[$by])", value: (.events[$event].total // 0)}) | from_entries'
}

has_grown() { # node|cpu EVENT BEFORE ROW AMOUNT
    growth=$(totals "$1" "$2" | jq -c --argjson old "$3" 'with_entries(.value -= $old[.key])')
    holds "$growth" ".[\"$4\"] >= $5"
}

# Runs COMMAND, waits until ROW's total has grown by AMOUNT, and leaves each row's growth in $growth.
measure() { # node|cpu EVENT ROW AMOUNT COMMAND...
    local before
    # What the test did before has to be in the first reading: let a whole interval pass.
    miniprofctl stat -I 1s --count 2 >/dev/null
    before=$(totals "$1" "$2")
    "${@:5}"
    wait_for "$4 $2 on $1 $3" has_grown "$1" "$2" "$before" "$3" "$4"
}

is_stat_on_time() { # ARGUMENT...: the reply is left in $reply
    reply=$(miniprofctl stat --json "$@") || fail "miniprofctl stat $*"
    holds "$reply" 'all(.rows[]; .missing.late == null)'
}

# Page faults on the test's own CPUs must reach ROW, once, and no other row.
check_faults_reach() { # node|cpu ROW
    local pages=30000
    measure "$1" page-faults "$2" $pages touch-pages $pages
    check_json "page faults on $1 $2 are in its row only" "$growth" \
        ".[\"$2\"] < 2 * $pages and (del(.[\"$2\"]) | add) < $pages / 10"
}

configured() { # prefix|sysconfdir
    sed -n "s/^$1 = //p" "$MINIPROF_BUILDDIR/build-guest/configured"
}

# As a package would, since make is slow under emulation.
unpack_staged_install() {
    tar -xf "$MINIPROF_BUILDDIR/build-guest/staged.tar" -C / --no-overwrite-dir \
        --keep-directory-symlink
    systemd-sysusers "$prefix/lib/sysusers.d/miniprof.conf"
    systemd-tmpfiles --create "$prefix/lib/tmpfiles.d/miniprof-apps.conf"
    systemctl daemon-reload
    systemctl start run-miniprof-miniprofd.sock.apps.mount
}

# shellcheck disable=SC2120 # most tests name no command
install_service() { # [COMMAND...]: its prefix is left in $prefix
    prefix=$(configured prefix)
    [[ $prefix == /usr || $prefix == /usr/local ]] || skip "systemd does not look for units in $prefix"
    trap '(($? == 0)) || journalctl -o cat -u "miniprofd*"' EXIT
    "${@:-unpack_staged_install}" >/dev/null
}

set_online() { # 0|1 CPU...
    local cpu
    for cpu in "${@:2}"; do echo "$1" >"/sys/devices/system/cpu/cpu$cpu/online"; done
}

start_application() { # COMMAND...: returns at its first line; its process id is left in $application
    local output
    exec {output}< <(exec "$@")
    application=$!
    read -r -u "$output"
}

is_reported() { # FILTER: $application's entry is left in $report
    report=$(miniprofctl apps --per-node --json | jq -c ".apps[] | select(.pid == $application)")
    holds "$report" "$1"
}
