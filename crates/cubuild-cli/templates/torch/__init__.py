"""A PyTorch operator for CUDA tensors, which works with autograd and `torch.compile`."""

from typing import Any

import torch

# Loading the module registers the operator. It needs torch to be loaded first.
from . import _core

__all__ = ["muladd"]

if not torch.__version__.startswith(f"{_core.TORCH_RELEASE}."):
    raise ImportError(
        f"{__name__} was built against torch {_core.TORCH_RELEASE}, and this is torch "
        f"{torch.__version__}; install it again with `--no-build-isolation`"
    )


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
