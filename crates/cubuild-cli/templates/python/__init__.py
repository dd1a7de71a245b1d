"""Arithmetic on the GPU."""

from ._core import gpu_count, square

__all__ = ["gpu_count", "square"]
