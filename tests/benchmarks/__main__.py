import argparse
import importlib
import sys
import time
import traceback
from pathlib import Path

NAMES = sorted(file.stem.removeprefix("bench_") for file in Path(__file__).parent.glob("bench_*.py"))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument("--small", action="store_true", help="only show that they run; the figures mean little")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"no benchmark is named {unknown[0]}; choose from {', '.join(NAMES)}")
    sys.stdout.reconfigure(line_buffering=True)
    failed = [name for name in options.names or NAMES if not _completes(name, options.small)]
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


def _completes(name, small):
    started = time.monotonic()
    try:
        module = importlib.import_module(f"{__package__}.bench_{name}")
        print(f"\n## {name}: {module.__doc__.splitlines()[0]}\n")
        module.main(small)
    except Exception:  # the others are still worth their figures
        traceback.print_exc()
        return False
    print(f"({time.monotonic() - started:.0f} s)")
    return True


if __name__ == "__main__":
    main()
