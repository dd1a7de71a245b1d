// What the operator needs of torch. From 2.10 on that is torch's stable ABI, which compiles several
// times as fast, and with which one wheel serves all later releases.
#pragma once

#include <cuda_runtime.h>

#if __has_include(<torch/csrc/stable/macros.h>)

#define TORCH_TARGET_VERSION 0x020a000000000000
#define USE_CUDA
#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

#define REQUIRE STD_TORCH_CHECK
#define DECLARE_OPERATORS STABLE_TORCH_LIBRARY
#define IMPLEMENT_OPERATORS STABLE_TORCH_LIBRARY_IMPL
#define OPERATOR(function) TORCH_BOX(&function)

using torch::stable::Tensor;
using torch::stable::accelerator::DeviceGuard;

inline cudaStream_t current_stream(int device) {
  void *stream = nullptr;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(device, &stream));
  return static_cast<cudaStream_t>(stream);
}

#else

#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

#define REQUIRE TORCH_CHECK
#define DECLARE_OPERATORS TORCH_LIBRARY
#define IMPLEMENT_OPERATORS TORCH_LIBRARY_IMPL
#define OPERATOR(function) &function

using at::Tensor;
using DeviceGuard = c10::cuda::CUDAGuard;

inline cudaStream_t current_stream(int device) { return c10::cuda::getCurrentCUDAStream(device); }
inline Tensor contiguous(const Tensor &tensor) { return tensor.contiguous(); }

#endif
