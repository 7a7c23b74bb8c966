#!/bin/bash
# The MSR back end says why it cannot start. The emulator's counter registers all read as zero.
# vm: --topology 2x1 --cpu EPYC --systemd
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

check_refusal() { # DESCRIPTION PART [WRAPPER...]
    local said
    said=$("${@:3}" timeout 60 miniprofd --backend msr --socket /tmp/msr.sock 2>&1) &&
        fail "$1: the daemon started"
    check_contains "$1" "$said" "$2"
}

journal_has() { # PART
    [[ $(journalctl -o cat -u miniprofd) == *"$1"* ]]
}

check_service_refusal() { # DESCRIPTION PART
    systemctl daemon-reload
    systemctl start miniprofd 2>/dev/null && fail "$1: the service started"
    wait_for "'$2' in the journal" journal_has "$2"
    systemctl stop miniprofd.socket miniprofd.service
    systemctl reset-failed
    echo "ok: $1"
}

check_refusal "without the module" "modprobe msr"
modprobe msr
check_refusal "without the capability" CAP_SYS_RAWIO setpriv --bounding-set -sys_rawio
echo off >/sys/module/msr/parameters/allow_writes
check_refusal "with writes turned off" allow_writes=off
echo on >/sys/module/msr/parameters/allow_writes
check_equal "so far the kernel is not tainted" $(($(</proc/sys/kernel/tainted) & 4)) 0
check_refusal "with registers that keep nothing" "read back zero"
check_equal "that write tainted the kernel" $(($(</proc/sys/kernel/tainted) & 4)) 4

install_service
printf '[daemon]\nbackend = msr\n' >"$(configured sysconfdir)/miniprof/miniprofd.conf"
check_service_refusal "the plain unit is told of the drop-in" use-msr.conf
rmmod msr
# The guest hides the units that come with systemd, and this is one of them.
printf '[Service]\nType=oneshot\nExecStart=%s %%i\n' "$(command -v modprobe)" \
    >/etc/systemd/system/modprobe@.service
install -D -t /etc/systemd/system/miniprofd.service.d -m 644 \
    "$prefix/share/miniprof/systemd/use-msr.conf"
check_service_refusal "the drop-in loads the module and reaches the registers" "read back zero"
