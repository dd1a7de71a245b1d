// Copying and filling memory. Each form is a case of that in three dimensions.
#include "copies.h"

#include <cstring>

#include "../runtime/memory.h"
#include "../runtime/modules.h"
#include "../runtime/races/shadow.h"
#include "api.h"
#include "streams.h"

namespace emulator {
namespace {

constexpr size_t kMostStagedBytes = 64 << 10;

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

enum class Call { Synchronous, Asynchronous };

Work work_of_copy(const Box& to, const Box& from, cudaExtent extent,
                  std::shared_ptr<std::vector<char>> staged = nullptr) {
  return [=, staged = std::move(staged)] {
    const WatchedWork watched("a copy");
    for_each_row(extent, [&](size_t y, size_t z) {
      watched.read(from.row(y, z), extent.width);
      watched.write(to.row(y, z), extent.width);
      std::memmove(bytes_at(to.row(y, z)), bytes_at(from.row(y, z)), extent.width);
    });
    return cudaSuccess;
  };
}

// A call waits no more than CUDA's documentation says. A little pageable data is taken at once, and
// reaches the device later.
cudaError_t submit_copy(const Box& to, const Box& from, cudaExtent extent, cudaStream_t stream,
                        Call call) {
  const std::optional<Region> target = find_region(to.start), source = find_region(from.start);
  const auto is_on_device = [](const std::optional<Region>& region) {
    return region && !region->is_visible_to_host();
  };
  const size_t size = extent.width * extent.height * extent.depth;
  if (!source && is_on_device(target) && size <= kMostStagedBytes && !is_capturing(stream)) {
    if (const cudaError_t error = call == Call::Synchronous ? synchronize(stream) : cudaSuccess)
      return error;
    const auto staged = std::make_shared<std::vector<char>>(size);
    const Box stage(staged->data(), extent.width, extent.height);
    for_each_row(extent, [&](size_t y, size_t z) {
      std::memcpy(stage.row(y, z), from.row(y, z), extent.width);
    });
    return submit(stream, work_of_copy(to, stage, extent, staged));
  }
  if (const cudaError_t error = submit(stream, work_of_copy(to, from, extent))) return error;
  const bool waits = call == Call::Synchronous
                         ? !is_on_device(target) || !is_on_device(source)
                         : !target || !source || (target->is_of_host() && source->is_of_host());
  return waits && !is_capturing(stream) ? synchronize(stream) : cudaSuccess;
}

cudaError_t copy_box(const Box& to, const Box& from, cudaExtent extent, cudaMemcpyKind kind,
                     cudaStream_t stream, Call call) {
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
    return submit_copy(to, from, extent, stream, call);
  });
}

cudaError_t copy_bytes(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                       cudaStream_t stream, Call call) {
  return copy_box({to, size, 1}, {from, size, 1}, {size, 1, 1}, kind, stream, call);
}

cudaError_t copy_in_3d(const cudaMemcpy3DParms* copy, cudaStream_t stream, Call call) {
  if (!copy || copy->srcArray || copy->dstArray) return remember(cudaErrorInvalidValue);
  return copy_box({copy->dstPtr, copy->dstPos}, {copy->srcPtr, copy->srcPos}, copy->extent,
                  copy->kind, stream, call);
}

cudaError_t fill_box(Box box, Pattern pattern, cudaExtent extent, cudaStream_t stream, Call call) {
  return in_stream(stream, [&] {
    if (is_empty(extent)) return cudaSuccess;
    if (extent.height == 1 && extent.depth == 1) box.pitch = extent.width;
    if (check_box(box, extent, true) != cudaSuccess) return cudaErrorInvalidValue;
    const cudaError_t error = submit(stream, [=] {
      const WatchedWork watched("a fill");
      for_each_row(extent, [&](size_t y, size_t z) {
        watched.write(box.row(y, z), extent.width);
        char* row = bytes_at(box.row(y, z));
        std::memcpy(row, &pattern.value, pattern.size);
        for (size_t done = pattern.size; done < extent.width; done *= 2)
          std::memcpy(row + done, row, std::min(done, extent.width - done));
      });
      return cudaSuccess;
    });
    const bool waits = call == Call::Synchronous && find_region(box.start)->is_visible_to_host();
    return error == cudaSuccess && waits ? synchronize(stream) : error;
  });
}

Pattern byte(int value) { return {static_cast<uint32_t>(value), 1}; }

// `own_kind` is the one direction between host and device that the call allows.
template <typename Body>
cudaError_t with_symbol(const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind,
                        cudaMemcpyKind own_kind, Body body) {
  return with_device([&] {
    const Variable* variable = find_variable(symbol);
    if (!variable) return cudaErrorInvalidSymbol;
    if (offset > variable->region.size || size > variable->region.size - offset)
      return cudaErrorInvalidValue;
    if (kind != own_kind && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault) {
      return cudaErrorInvalidMemcpyDirection;
    }
    return body(static_cast<char*>(variable->address()) + offset);
  });
}

}  // namespace

cudaError_t fill_with_words(void* start, Pattern pattern, size_t count, cudaStream_t stream,
                            bool is_asynchronous) {
  const size_t size = count * pattern.size;
  return fill_box({start, size, 1}, pattern, {size, 1, 1}, stream,
                  is_asynchronous ? Call::Asynchronous : Call::Synchronous);
}

EXPORTED cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return copy_bytes(to, from, size, kind, nullptr, Call::Synchronous);
}

EXPORTED cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                                     cudaStream_t stream) {
  return copy_bytes(to, from, size, kind, stream, Call::Asynchronous);
}

EXPORTED cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                  size_t width, size_t height, cudaMemcpyKind kind) {
  return copy_box({to, to_pitch, height}, {from, from_pitch, height}, {width, height, 1}, kind,
                  nullptr, Call::Synchronous);
}

EXPORTED cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from,
                                       size_t from_pitch, size_t width, size_t height,
                                       cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_box({to, to_pitch, height}, {from, from_pitch, height}, {width, height, 1}, kind,
                  stream, Call::Asynchronous);
}

EXPORTED cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return copy_in_3d(copy, nullptr, Call::Synchronous);
}

EXPORTED cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return copy_in_3d(copy, stream, Call::Asynchronous);
}

EXPORTED cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                                    size_t size) {
  if (to_device != 0 || from_device != 0) return remember(cudaErrorInvalidDevice);
  return copy_bytes(to, from, size, cudaMemcpyDeviceToDevice, nullptr, Call::Synchronous);
}

EXPORTED cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                         size_t size, cudaStream_t stream) {
  if (to_device != 0 || from_device != 0) return remember(cudaErrorInvalidDevice);
  return copy_bytes(to, from, size, cudaMemcpyDeviceToDevice, stream, Call::Asynchronous);
}

EXPORTED cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size,
                                        size_t offset, cudaMemcpyKind kind) {
  return with_symbol(symbol, size, offset, kind, cudaMemcpyHostToDevice, [&](char* to) {
    return copy_bytes(to, from, size, kind, nullptr, Call::Synchronous);
  });
}

EXPORTED cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size,
                                             size_t offset, cudaMemcpyKind kind,
                                             cudaStream_t stream) {
  return with_symbol(symbol, size, offset, kind, cudaMemcpyHostToDevice, [&](char* to) {
    return copy_bytes(to, from, size, kind, stream, Call::Asynchronous);
  });
}

EXPORTED cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                          cudaMemcpyKind kind) {
  return with_symbol(symbol, size, offset, kind, cudaMemcpyDeviceToHost, [&](const char* from) {
    return copy_bytes(to, from, size, kind, nullptr, Call::Synchronous);
  });
}

EXPORTED cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size,
                                               size_t offset, cudaMemcpyKind kind,
                                               cudaStream_t stream) {
  return with_symbol(symbol, size, offset, kind, cudaMemcpyDeviceToHost, [&](const char* from) {
    return copy_bytes(to, from, size, kind, stream, Call::Asynchronous);
  });
}

EXPORTED cudaError_t cudaMemset(void* start, int value, size_t size) {
  return fill_box({start, size, 1}, byte(value), {size, 1, 1}, nullptr, Call::Synchronous);
}

EXPORTED cudaError_t cudaMemsetAsync(void* start, int value, size_t size, cudaStream_t stream) {
  return fill_box({start, size, 1}, byte(value), {size, 1, 1}, stream, Call::Asynchronous);
}

EXPORTED cudaError_t cudaMemset2D(void* start, size_t pitch, int value, size_t width,
                                  size_t height) {
  return fill_box({start, pitch, height}, byte(value), {width, height, 1}, nullptr,
                  Call::Synchronous);
}

EXPORTED cudaError_t cudaMemset2DAsync(void* start, size_t pitch, int value, size_t width,
                                       size_t height, cudaStream_t stream) {
  return fill_box({start, pitch, height}, byte(value), {width, height, 1}, stream,
                  Call::Asynchronous);
}

EXPORTED cudaError_t cudaMemset3D(cudaPitchedPtr whole, int value, cudaExtent extent) {
  return fill_box({whole, {}}, byte(value), extent, nullptr, Call::Synchronous);
}

EXPORTED cudaError_t cudaMemset3DAsync(cudaPitchedPtr whole, int value, cudaExtent extent,
                                       cudaStream_t stream) {
  return fill_box({whole, {}}, byte(value), extent, stream, Call::Asynchronous);
}

EXPORTED cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  const Variable* variable = find_variable(symbol);
  return with_device(
      [&] { return variable ? give(address, variable->address()) : cudaErrorInvalidSymbol; });
}

EXPORTED cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  const Variable* variable = find_variable(symbol);
  return with_device(
      [&] { return variable ? give(size, variable->region.size) : cudaErrorInvalidSymbol; });
}

}  // namespace emulator
