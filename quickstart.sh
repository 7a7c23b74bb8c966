#!/bin/bash
# From a fresh Debian or Ubuntu machine to a table of counts. It installs nothing of miniprof.
#
#   ./quickstart.sh                       get missing packages, build, show a per-node table
#   ./quickstart.sh test                  get missing packages, build, run the tests
#   ./quickstart.sh packages [EXTRA...]   only get missing packages
#   ./quickstart.sh show                  only show the table, from a private daemon
set -euo pipefail

packages=(
    # Build tools
    autoconf automake gcc libc6-dev libtool make pkg-config scdoc
    # Libraries
    libevent-dev libjansson-dev libncurses-dev libnuma-dev libpfm4-dev libsystemd-dev
    # Tests
    bash-completion g++ jq libcmocka-dev python3-pytest socat tmux xz-utils
)

# configure uses clang-22 if gcc is older than 16.
gcc_version=$(gcc -dumpversion 2>/dev/null) || gcc_version=0
((${gcc_version%%.*} >= 16)) || packages+=(clang-22)

self=$(realpath "$0")
cd "$(dirname "$self")"
# Autoconf refuses a second build tree once the source tree is configured.
if [[ -f config.status ]]; then build=.; else build=build; fi

say() {
    echo "quickstart: $*" >&2
}

die() {
    say "$@"
    exit 1
}

as_root() { # REASON COMMAND...
    if ((EUID == 0)); then
        "${@:2}"
        return
    fi
    command -v sudo >/dev/null || die "root is needed $1, and there is no sudo; run this as root"
    say "using sudo $1: ${*:2}"
    sudo "${@:2}"
}

with_counters() { # COMMAND...
    local paranoid=/proc/sys/kernel/perf_event_paranoid
    [[ -f $paranoid ]] || die "this kernel has no perf events"
    if (($(<"$paranoid") <= 0)); then
        "$@"
    else
        as_root "to count on every CPU (kernel.perf_event_paranoid is $(<"$paranoid"))" "$@"
    fi
}

get_packages() { # EXTRA...
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        say "no apt-get here; assuming that you have the equivalents of: ${packages[*]} $*"
        return
    fi
    for package in "${packages[@]}" "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i\ * ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    as_root "to update the package lists" apt-get -qq update
    as_root "to install packages" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

compile() { # TARGET
    say "building in $build/"
    [[ -x configure ]] || ./autogen.sh
    mkdir -p "$build"
    # Again each time, with the options of the last time, to find packages that are new.
    if [[ -f $build/config.status ]]; then
        (cd "$build" && ./config.status -q --recheck >/dev/null)
    else
        (cd "$build" && ../configure -q)
    fi
    make -s --no-print-directory -C "$build" -j "$(nproc)" "$1"
}

show() {
    folder=$(mktemp -d)
    export MINIPROF_SOCKET=$folder/socket
    "$build/miniprofd" --presets config/presets --config config/miniprofd.conf \
        --socket "$MINIPROF_SOCKET" &
    daemon=$!
    trap 'kill "$daemon" 2>/dev/null && wait "$daemon"; rm -rf "$folder"' EXIT
    until "$build/miniprofctl" status &>/dev/null; do
        kill -0 "$daemon" 2>/dev/null || die "the daemon did not start"
        sleep 0.1
    done
    # The busy share and the page rates need two readings, so the first window may lack them.
    "$build/miniprofctl" stat -I 1s --count 2 >/dev/null
    "$build/miniprofctl" stat --per-node
}

usage() {
    sed -n '2,/^set /s/^# \?//p' "$self"
}

case ${1:-} in
'')
    get_packages
    compile all
    with_counters bash "$self" show
    say "to install the service: sudo make -C $build install && sudo systemctl start miniprofd"
    ;;
test)
    get_packages
    compile check-programs
    with_counters make -s --no-print-directory -C "$build" -j "$(nproc)" check
    ;;
packages) get_packages "${@:2}" ;;
show) show ;;
-h | --help) usage ;;
*)
    usage >&2
    exit 2
    ;;
esac
