#!/bin/bash
# The installed service reads an unprivileged application by node, and other users cannot.
# vm: --topology 3x2i --systemd
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

folder=$MINIPROF_SOCKET.apps
owner=(env -u MINIPROF_SOCKET setpriv --reuid nobody --regid nogroup --clear-groups)

reader_cannot() { # COMMAND...
    ! setpriv --reuid 1234 --regid miniprof --clear-groups "$@" &>/dev/null
}

# The threads are on CPUs 5, 0, 4 and 3, of nodes 2, 0, 1 and 0.
check_rows() { # DESCRIPTION
    local rows='[[0, 6000], [1, 3000], [2, 1000]]'
    wait_for "the application" is_reported \
        '.counters.requests.total == 10000 and .regions.serve.count == 10000'
    check_json "$1" "$report" ".uid == 65534 and .exited == false and
        [.counters.requests.nodes[] | [.node, .total]] == $rows and
        [.regions.serve.nodes[] | [.node, .count]] == $rows"
}

has_few_files() {
    miniprofctl apps &>/dev/null
    (($(find "$folder" -type f | wc -l) < 300))
}

install_service

# The build tree may be closed to other users. A strict umask must not hide the file.
install "$(command -v regions)" /tmp/regions
umask 077
start_application "${owner[@]}" /tmp/regions 5 0 4 3
systemctl start miniprofd
check_rows "an application that started first has its threads in their nodes' rows"

check_equal "the folder cannot fill /run" "$(stat -c %m "$folder")" "$folder"
file=$(echo "$folder"/*)
check_equal "its file is for its user and the daemon" "$(stat -c '%a %U %G' "$file")" \
    "640 nobody miniprof-apps"
check "a reader of the socket cannot open it" reader_cannot cat "$file"
check "nor remove it" reader_cannot rm -f "$file"
check "nor list the folder" reader_cannot ls "$folder"

systemctl stop miniprofd.socket miniprofd.service
systemctl start miniprofd
check_rows "it is found again after a stop"

kill -KILL "$application"
wait_for "its end" is_reported .exited
check_json "its last values stay" "$report" '.counters.requests.total == 10000'

start_application "${owner[@]}" env GLIBC_TUNABLES=glibc.pthread.rseq=0 /tmp/regions 5 0 4 3
check_rows "one that starts later, without rseq, has the same rows"

systemd-run -q -u sandboxed -p User=nobody -p ProtectSystem=strict -p "ReadWritePaths=-$folder" \
    -p Type=exec /tmp/regions 5 0 4 3
application=$(systemctl show -P MainPID sandboxed)
check_rows "so has a sandboxed service"

# Past 256 files that no process holds, a user's are removed at once.
"${owner[@]}" touch "$folder"/empty-{1..300}
wait_for "the daemon to remove files" has_few_files
echo "ok: the daemon may remove another user's dead files"
