"""Loads the operator that lies beside this file, and compares it with PyTorch's own arithmetic."""

import importlib
import sys
from pathlib import Path


def main() -> int:
    torch = importlib.import_module("torch")
    torch.ops.load_library(Path(__file__).with_name("muladd.so"))
    if not torch.cuda.is_available():
        print("torch-operator: no GPU is available, so nothing was computed")
        return 0
    a, b = torch.randn(2, 100_000, device="cuda")
    right: bool = torch.allclose(torch.ops.example.muladd(a, b, 0.5), a * b + 0.5, atol=1e-5)
    print(f"torch-operator: a * b + 0.5 on 100,000 numbers, {'correct' if right else 'WRONG'}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
