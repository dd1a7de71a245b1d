// Copying and filling memory. Each form is a case of that in three dimensions.
#include <cstring>

#include "../memory.h"
#include "../modules.h"
#include "api.h"

namespace emulator {
namespace {

// Rows of bytes that lie `pitch` apart, in slices that lie `rows` rows apart.
struct Box {
  char* start;
  size_t pitch;
  size_t rows;

  Box(const void* first, size_t row_pitch, size_t slice_rows)
      : start(static_cast<char*>(const_cast<void*>(first))), pitch(row_pitch), rows(slice_rows) {}

  Box(cudaPitchedPtr whole, cudaPos corner) : Box(whole.ptr, whole.pitch, whole.ysize) {
    start = row(corner.y, corner.z) + corner.x;
  }

  char* row(size_t y, size_t z) const { return start + (z * rows + y) * pitch; }
};

bool is_empty(cudaExtent extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

// Memory that the device knows must hold the whole box. Any other is the host's own affair.
cudaError_t check_box(const Box& box, cudaExtent extent, bool must_be_on_device) {
  if (extent.width > box.pitch) return cudaErrorInvalidPitchValue;
  const std::optional<Region> region = find_region(box.start);
  if (!region) return require(box.start && !must_be_on_device && !heap_extent().holds(box.start));
  const size_t size = box.row(extent.height - 1, extent.depth - 1) - box.start + extent.width;
  return require(region->holds(box.start, size));
}

template <typename Body>
void for_each_row(cudaExtent extent, Body body) {
  for (size_t z = 0; z < extent.depth; z++) {
    for (size_t y = 0; y < extent.height; y++) body(y, z);
  }
}

cudaError_t copy_box(const Box& to, const Box& from, cudaExtent extent, cudaMemcpyKind kind,
                     cudaStream_t stream) {
  return in_stream(stream, [&] {
    if (static_cast<unsigned>(kind) > cudaMemcpyDefault) return cudaErrorInvalidMemcpyDirection;
    if (is_empty(extent)) return cudaSuccess;
    const bool is_within = kind == cudaMemcpyDeviceToDevice;
    if (const cudaError_t error =
            check_box(to, extent, is_within || kind == cudaMemcpyHostToDevice))
      return error;
    if (const cudaError_t error =
            check_box(from, extent, is_within || kind == cudaMemcpyDeviceToHost))
      return error;
    for_each_row(extent, [&](size_t y, size_t z) {
      std::memmove(to.row(y, z), from.row(y, z), extent.width);
    });
    return cudaSuccess;
  });
}

cudaError_t fill_box(const Box& box, int value, cudaExtent extent, cudaStream_t stream) {
  return in_stream(stream, [&] {
    if (is_empty(extent)) return cudaSuccess;
    if (check_box(box, extent, true) != cudaSuccess) return cudaErrorInvalidValue;
    for_each_row(extent,
                 [&](size_t y, size_t z) { std::memset(box.row(y, z), value, extent.width); });
    return cudaSuccess;
  });
}

const VariableRecord* find_symbol(const void* symbol) {
  const VariableRecord* variable = find_variable(symbol);
  if (!variable) refuse_if_prebuilt(symbol);
  return variable;
}

// `own_kind` is the one direction between host and device that the call allows.
template <typename Body>
cudaError_t with_symbol(const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind,
                        cudaMemcpyKind own_kind, Body body) {
  return with_device([&] {
    const VariableRecord* variable = find_symbol(symbol);
    if (!variable) return cudaErrorInvalidSymbol;
    if (offset > variable->size || size > variable->size - offset) return cudaErrorInvalidValue;
    if (kind != own_kind && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault) {
      return cudaErrorInvalidMemcpyDirection;
    }
    return body(static_cast<char*>(variable->address) + offset);
  });
}

}  // namespace

EXPORTED cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  if (!copy || copy->srcArray || copy->dstArray) return remember(cudaErrorInvalidValue);
  return copy_box({copy->dstPtr, copy->dstPos}, {copy->srcPtr, copy->srcPos}, copy->extent,
                  copy->kind, stream);
}

EXPORTED cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from,
                                       size_t from_pitch, size_t width, size_t height,
                                       cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_box({to, to_pitch, height}, {from, from_pitch, height}, {width, height, 1}, kind,
                  stream);
}

EXPORTED cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                                     cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}

EXPORTED cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                         size_t size, cudaStream_t stream) {
  if (to_device != 0 || from_device != 0) return remember(cudaErrorInvalidDevice);
  return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

EXPORTED cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size,
                                             size_t offset, cudaMemcpyKind kind,
                                             cudaStream_t stream) {
  return with_symbol(symbol, size, offset, kind, cudaMemcpyHostToDevice,
                     [&](char* to) { return cudaMemcpyAsync(to, from, size, kind, stream); });
}

EXPORTED cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size,
                                               size_t offset, cudaMemcpyKind kind,
                                               cudaStream_t stream) {
  return with_symbol(symbol, size, offset, kind, cudaMemcpyDeviceToHost, [&](const char* from) {
    return cudaMemcpyAsync(to, from, size, kind, stream);
  });
}

EXPORTED cudaError_t cudaMemset3DAsync(cudaPitchedPtr whole, int value, cudaExtent extent,
                                       cudaStream_t stream) {
  return fill_box({whole, {}}, value, extent, stream);
}

EXPORTED cudaError_t cudaMemset2DAsync(void* start, size_t pitch, int value, size_t width,
                                       size_t height, cudaStream_t stream) {
  return fill_box({start, pitch, height}, value, {width, height, 1}, stream);
}

EXPORTED cudaError_t cudaMemsetAsync(void* start, int value, size_t size, cudaStream_t stream) {
  return cudaMemset2DAsync(start, size, value, size, 1, stream);
}

EXPORTED cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return cudaMemcpy3DAsync(copy, nullptr);
}

EXPORTED cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                  size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, nullptr);
}

EXPORTED cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, size, kind, nullptr);
}

EXPORTED cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                                    size_t size) {
  return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, nullptr);
}

EXPORTED cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size,
                                        size_t offset, cudaMemcpyKind kind) {
  return cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, nullptr);
}

EXPORTED cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                          cudaMemcpyKind kind) {
  return cudaMemcpyFromSymbolAsync(to, symbol, size, offset, kind, nullptr);
}

EXPORTED cudaError_t cudaMemset3D(cudaPitchedPtr whole, int value, cudaExtent extent) {
  return cudaMemset3DAsync(whole, value, extent, nullptr);
}

EXPORTED cudaError_t cudaMemset2D(void* start, size_t pitch, int value, size_t width,
                                  size_t height) {
  return cudaMemset2DAsync(start, pitch, value, width, height, nullptr);
}

EXPORTED cudaError_t cudaMemset(void* start, int value, size_t size) {
  return cudaMemsetAsync(start, value, size, nullptr);
}

EXPORTED cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  const VariableRecord* variable = find_symbol(symbol);
  return with_device(
      [&] { return variable ? give(address, variable->address) : cudaErrorInvalidSymbol; });
}

EXPORTED cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  const VariableRecord* variable = find_symbol(symbol);
  return with_device(
      [&] { return variable ? give(size, variable->size) : cudaErrorInvalidSymbol; });
}

}  // namespace emulator
