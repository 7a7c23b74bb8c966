#!/bin/bash
# Load on each node appears in that node's row only.
# vm: --topology odd
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

start_daemon -e page-faults
reply=$(miniprofctl stat --per-node --json)
check_json "the rows are the machine's nodes" "$reply" \
    '[.rows[] | [.node, .cpus]] == [[0, "0-1,4-5"], [1, "2-3"], [2, "6-7"], [3, ""]]'
check_json "the node without CPUs has memory, and a reason in place of counts" "$reply" \
    '.rows[3] | .memory.total_bytes > 2e8 and
        (.events["page-faults"] | .value == null and .reason == "no_cpus")'
check_json "the node without memory has none" "$reply" '.rows[2].memory.total_bytes == 0'

# CPU 5 is in node 0, but in the other socket than CPU 0.
cpu_of_node=(5 2 7)
for node in "${!cpu_of_node[@]}"; do
    move_to "${cpu_of_node[node]}"
    check_faults_reach node "$node"
done
check "the daemon stops cleanly" stop_daemon
