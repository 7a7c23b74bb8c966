"""The example builds and runs against an installed copy of the library."""

import os
import re
import shutil

import pytest
from harness import BUILD, SANITIZED, SOURCE, run

pytestmark = pytest.mark.skipif(SANITIZED, reason="a plain program cannot link a sanitized library")

EXAMPLE = SOURCE / "client/libminiprof/example.c"
COMPILERS = {"gcc": ["-xc", "-std=c11"], "g++": ["-xc++", "-std=c++11"],
             "clang": ["-xc", "-std=c11"], "clang++": ["-xc++", "-std=c++17"]}


def output(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment that finds the staged copy, and no daemon."""
    stage = tmp_path_factory.mktemp("stage")
    output("make", "-s", "-C", BUILD, "install", f"DESTDIR={stage}",
           env={**os.environ, "MAKEFLAGS": ""})
    (description,) = stage.rglob("miniprof.pc")
    return {**os.environ, "PKG_CONFIG_LIBDIR": str(description.parent),
            "PKG_CONFIG_SYSROOT_DIR": str(stage), "LD_LIBRARY_PATH": str(description.parent.parent),
            "MINIPROF_SOCKET": str(stage / "no-daemon")}


@pytest.mark.parametrize("linking", ["shared", "static", "disabled"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_example(installed, tmp_path, compiler, linking):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    own, asked = {"shared": ([], ["--libs"]), "static": (["-static"], ["--libs", "--static"]),
                  "disabled": (["-DMINIPROF_DISABLE"], [])}[linking]
    flags = output("pkg-config", "--cflags", *asked, "miniprof", env=installed).split()
    output(compiler, *COMPILERS[compiler], "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Werror",
           EXAMPLE, *own, *flags, "-o", tmp_path / "example")
    text = output(tmp_path / "example", env=installed)
    assert text.startswith("sum: 42000\n")
    counted = re.findall(r"^(requests|serve|parse)\b.* 1000\b", text, re.MULTILINE)
    assert sorted(counted) == ([] if linking == "disabled" else ["parse", "requests", "serve"])


def test_a_counter_in_a_namespace(installed, tmp_path):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    (tmp_path / "main.cpp").write_text("""
        #include <miniprof.h>
        namespace web { MINIPROF_DEFINE_COUNTER(requests, "requests"); }
        int main() { MINIPROF_ADD(web::requests, 7); return miniprof_print(stdout); }
    """)
    flags = output("pkg-config", "--cflags", "--libs", "miniprof", env=installed).split()
    output("g++", tmp_path / "main.cpp", *flags, "-o", tmp_path / "main")
    assert output(tmp_path / "main", env=installed).split()[-2:] == ["requests", "7"]


def test_the_library_needs_libc_alone_and_exports_only_its_own_names(installed):
    library = f"{installed['LD_LIBRARY_PATH']}/libminiprof.so"
    needed = re.findall(r"NEEDED +(\S+)", output("objdump", "-p", library))
    assert [name for name in needed if not name.startswith("ld-")] == ["libc.so.6"]
    names = output("nm", "-Dj", "--defined-only", library).lower().split()
    assert names and all(name.startswith(("miniprof_", "libminiprof_")) for name in names)
