#!/bin/bash
# Installs, uses and purges the packages in the current folder. ./run-tests starts it in a guest.
# shellcheck source=../guest/lib.sh
. "$(dirname "$0")/../guest/lib.sh"

# The guest runs on the host's /usr, so the host's list says which dependencies are there.
mkdir -p /var/lib/dpkg/{info,updates} /var/log
cp host-status /var/lib/dpkg/status

quietly() { # COMMAND...: that list comes without each package's files, and dpkg says so of each
    "$@" 2>&1 | sed '/files list file for package/d'
}

# A host that is a container has a policy that leaves starting and stopping to the administrator.
by_hand_if_policy_says_so() { # start|stop
    [[ ! -x /usr/sbin/policy-rc.d ]] || systemctl "$1" miniprofd.socket miniprofd.service
}

check "the packages install" quietly dpkg --install ./*.deb
check "the service is enabled" systemctl is-enabled miniprofd.service
by_hand_if_policy_says_so start
check "the service is running" systemctl is-active miniprofd.service
check_equal "the applications' folder is there" \
    "$(stat -c '%a %U %G' "$MINIPROF_SOCKET.apps")" "3733 miniprof miniprof-apps"
# Debian's own compiler, since the guest sees no other.
check "it does its job" env CC=/usr/bin/gcc "$(dirname "$0")/use-installed" /usr

by_hand_if_policy_says_so stop
check "the packages are purged" quietly dpkg --purge miniprof libminiprof-dev libminiprof0
check_equal "the service has stopped" "$(systemctl show -P MainPID miniprofd.service)" 0
check "the settings are gone" test ! -e /etc/miniprof
