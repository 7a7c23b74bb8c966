#!/bin/bash
# Four groups take turns, under miniprofd and under perf stat. On one CPU, the hardest case, since
# the emulator charges busy CPUs with each other's work.
# vm: --arch arm64 --topology 1x1 --icount --timeout 600
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

groups=
for group in 1 2 3 4; do
    members=$(printf "armv8_pmuv3/event=8,name=g${group}e%d/u," 1 2 3 4 5 6)
    groups+="{${members%,}},"
done
groups=${groups%,}

# Leaves each group's relative error in $ours and $theirs.
compare() { # INSTRUCTIONS COMMAND...
    local errors="map(. / $1 - 1 | . * 1000 | round / 1000)"
    perf stat -a -j -o /run/perf -e "$groups" "${@:2}"
    theirs=$(grep 'e1"' /run/perf | jq -sc "map(.[\"counter-value\"] | tonumber) | $errors")
    start_daemon -e "$groups"
    # Not through a pipe, or jq's own start would be counted.
    miniprofctl stat --json -e g1e1,g2e1,g3e1,g4e1 -- "${@:2}" >/run/ours
    ours=$(jq -c "[.rows[0].events[].value] | $errors" /run/ours)
    stop_daemon
}

load_into_memory spin bursts
worst='map(fabs) | max'
compare 1500000000 spin 1500000000
check_json "steady work: miniprofd $ours" "$ours" "length == 4 and ($worst) < 0.04"
check_json "steady work: perf stat $theirs" "$theirs" "length == 4 and ($worst) < 0.04"
# Each of N bursts falls to one of four groups at random, so a group's relative error has a standard
# deviation of at most sqrt(3 / N). For N = 8000, the bound of 10% is five standard deviations.
compare 1600000000 bursts 200000 16 8000
check_json "periodic work: miniprofd $ours" "$ours" "length == 4 and ($worst) < 0.1"
# The kernel rotates every 4 ms. This shows that the period of 16 ms aliases with a fixed rotation.
check_json "periodic work: perf stat $theirs" "$theirs" "length == 4 and ($worst) > 0.5"
