"""Imports the module that lies beside this file, and checks its number."""

import importlib
import sys


def main() -> int:
    gpusum = importlib.import_module("gpusum")
    if gpusum.gpu_count() == 0:
        print("python-module: no GPU is available, so nothing was computed")
        return 0
    total: int = gpusum.sum_below(1000)
    right = total == sum(range(1000))
    print(f"python-module: the sum below 1000: {total}, {'correct' if right else 'WRONG'}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
