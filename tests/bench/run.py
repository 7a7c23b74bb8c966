"""Runs benchmarks. NAME is the module bench_NAME.py, which has a docstring and run(context)."""

import argparse
import importlib
import os
import platform
import signal
import sys
from pathlib import Path

from harness import BenchError, Context, Skip


def known_benchmarks() -> list[str]:
    modules = Path(__file__).parent.glob("bench_*.py")
    return sorted(module.stem.removeprefix("bench_") for module in modules)


def parse_arguments() -> tuple[Context, list[str]]:
    known = known_benchmarks()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(known)}")
    parser.add_argument("--build", type=Path, default=Path(), help="the build tree")
    parser.add_argument("--quick", action="store_true", help="one short round: rough figures")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in known:
            parser.error(f"no benchmark is called '{name}'; there are: {' '.join(known)}")
    rounds, seconds = (1, 0.5) if arguments.quick else (5, 1.0)
    return Context(arguments.build.resolve(), rounds, seconds), arguments.names or known


def run_benchmark(name: str, context: Context) -> bool:
    module = importlib.import_module(f"bench_{name}")
    print(f"\n== {name}: {module.__doc__}", flush=True)
    try:
        module.run(context)
    except Skip as reason:
        print(f"skipped: {reason}")
    except (BenchError, OSError) as error:
        print(f"{name} failed: {error}", file=sys.stderr)
        return False
    return True


def main() -> int:
    context, names = parse_arguments()
    # A shell ignores it for jobs in the background, and contestants would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print(
        f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} CPUs, "
        f"load average {os.getloadavg()[0]:.1f}\n"
        f"Median (least-most) of {context.rounds} x {context.seconds:g} s"
    )
    passed = [run_benchmark(name, context) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
