#!/bin/bash
# Isolated CPUs are left alone, and CPUs outside the daemon's cpuset are still counted.
# vm: --topology 2x2 --append isolcpus=3
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

thread_masks() {
    sed -n 's/^Cpus_allowed_list:\t//p' "/proc/$daemon"/task/*/status | sort -u | paste -sd ' '
}

counters_open() {
    find "/proc/$daemon/fd" -lname '*perf_event*' | wc -l
}

start_daemon -e page-faults
check_json "status names the isolated CPU" "$(ask '{"method": "status"}')" \
    '.isolated == "3" and .sampled == "0-2" and .unpinned == ""'
check_json "its row says why it has no counts" "$(miniprofctl stat --per-cpu --json)" \
    '.rows[] | select(.cpu == 3) | .events["page-faults"] | .value == null and .reason == "isolated"'
check_equal "a thread is pinned to each other CPU, and none may run on it" \
    "$(thread_masks)" "0 0-2 1 2"
check_equal "no counter is open on it" "$(counters_open)" 3
stop_daemon

cgroups=/sys/fs/cgroup
mount -t cgroup2 none $cgroups
echo +cpuset >$cgroups/cgroup.subtree_control
mkdir $cgroups/confined
echo 0 >$cgroups/confined/cpuset.cpus
echo $$ >$cgroups/confined/cgroup.procs
start_daemon -e page-faults
echo $$ >$cgroups/cgroup.procs

check_equal "the cpuset holds every thread" "$(thread_masks)" 0
check_json "status names the CPUs outside it" "$(ask '{"method": "status"}')" \
    '.unpinned == "1-2" and .sampled == "0-2"'
for cpu in 0 1 2; do
    move_to $cpu
    check_faults_reach cpu $cpu
done
stop_daemon
