"""A PyTorch operator for CUDA tensors, which works with autograd and `torch.compile`."""

from importlib.util import find_spec
from typing import Any

import torch

__all__ = ["muladd"]

# The library has no Python API, so it serves every interpreter. Loading it registers the operator.
_library = find_spec(f"{__name__}._core")
if _library is None:
    raise ImportError(f"{__name__} has not been built; install it with pip")
torch.ops.load_library(_library.origin)


def muladd(a: torch.Tensor, b: torch.Tensor, c: float) -> torch.Tensor:
    """Return `a * b + c` for two tensors of one shape and type."""
    result: torch.Tensor = torch.ops.my_package.muladd.default(a, b, c)
    return result


@torch.library.register_fake("my_package::muladd")
def _result_without_data(a: torch.Tensor, b: torch.Tensor, c: float) -> torch.Tensor:
    return a.new_empty(a.shape)


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])


def _backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
    a, b = ctx.saved_tensors
    return muladd(gradient, b, 0.0), muladd(gradient, a, 0.0), None


torch.library.register_autograd("my_package::muladd", _backward, setup_context=_save_inputs)
