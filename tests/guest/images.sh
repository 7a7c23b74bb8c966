# shellcheck shell=bash
# Part of ./vm: makes kernels, initramfs images and the arm64 sysroot from Debian's packages.
# It needs no root, and leaves the host's own package state alone.
: "${cache:?}" "${tmp:?}" "${debian_arch:?}"

boot_modules=(virtio_pci 9pnet_virtio 9p overlay)
# After changing this list, delete sysroot-arm64 from the cache.
sysroot_packages=(
    bash dash coreutils grep sed util-linux mount procps kmod libc-bin systemd
    linux-perf jq socat numactl stress-ng
    libc6-dev libnuma-dev libsystemd-dev libjansson-dev libevent-dev libpfm4-dev
    libcmocka-dev libncurses-dev libgcc-12-dev
)

private_apt() { # PROGRAM ARGUMENT...
    "$1" -qq -c "$tmp/apt/conf" "${@:2}"
}

# The host's sources, with private state and none of the host's hooks.
start_apt() {
    [[ ! -d $tmp/apt ]] || return 0
    mkdir -p "$tmp"/apt/{lists,archives}/partial
    : >"$tmp/apt/status"
    cat >"$tmp/apt/conf" <<END
#clear APT::Architectures;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Architecture "$debian_arch";
APT::Architectures { "$debian_arch"; };
APT::Sandbox::User "$(id -un)";
Dir::Cache "$tmp/apt";
Dir::State "$tmp/apt";
Dir::State::status "$tmp/apt/status";
END
    private_apt apt-get update --error-on=any
}

unpack() { # DIR DEB...: with a merged /usr; no maintainer script runs
    local name
    for name in bin sbin lib; do
        mkdir -p "$1/usr/$name"
        ln -s "usr/$name" "$1/$name"
    done
    for name in "${@:2}"; do
        dpkg-deb --fsys-tarfile "$name" | tar -xC "$1" --keep-directory-symlink
    done
}

build_boot() { # DIR: the kernel, and an initramfs with busybox and a few modules
    local kernel=$tmp/kernel root=$tmp/root modules=("${boot_modules[@]}") image version module
    [[ $debian_arch != amd64 ]] || modules+=(msr)
    need depmod kmod
    image=$(private_apt apt-cache depends "linux-image-$debian_arch" |
        awk '/Depends:/ && !seen++ { print $2 }')
    version=${image#linux-image-}
    (cd "$tmp" && private_apt apt-get download "$image" busybox-static)
    unpack "$kernel" "$tmp"/linux-image-*.deb
    unpack "$root" "$tmp"/busybox-static_*.deb

    depmod -b "$kernel" "$version"
    modprobe -C /dev/null -d "$kernel" -S "$version" -a --show-depends "${modules[@]}" |
        awk '$1 == "insmod" { print $2 }' | while read -r module; do
        install -D -m 644 "$module" "$root${module#"$kernel"}"
    done
    cp "$kernel/lib/modules/$version"/modules.{order,builtin*} "$root/lib/modules/$version"
    depmod -b "$root" "$version"

    mkdir "$1"
    cp "$kernel/boot/vmlinuz-$version" "$1/kernel"
    cp "$kernel/boot/config-$version" "$1/config"
    (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$1/initramfs"
}

build_sysroot() { # DIR: libraries, headers and tools
    local link
    private_apt apt-get install --download-only --no-install-recommends "${sysroot_packages[@]}"
    unpack "$1" "$tmp"/apt/archives/*.deb
    # Absolute links would lead the cross linker to the host's files.
    find "$1/usr" -lname '/*lib/*' | while read -r link; do
        ln -sfnr "$1$(readlink "$link")" "$link"
    done
}

prepare() { # boot|sysroot: it appears in the cache whole or not at all
    local image=$cache/$1-$debian_arch
    [[ ! -d $image ]] || return 0
    echo "vm: preparing $image"
    start_apt
    "build_$1" "$tmp/$1"
    mv -T "$tmp/$1" "$image" 2>/dev/null || [[ -d $image ]]
} >&2
