#include "common.cuh"

__global__ void count_bytes(const unsigned char *bytes, unsigned *bins) {
  using Histogram = cub::BlockHistogram<unsigned char, block, 8, 256, cub::BLOCK_HISTO_ATOMIC>;
  __shared__ Histogram::TempStorage storage;
  __shared__ unsigned counts[256];
  unsigned char own[8];
  cub::LoadDirectStriped<block>(threadIdx.x, bytes + blockIdx.x * block * 8, own);
  Histogram(storage).Histogram(own, counts);
  __syncthreads();
  atomicAdd(bins + threadIdx.x, counts[threadIdx.x]);
}

void histogram(const unsigned char *bytes, unsigned *bins, int tiles) { count_bytes<<<tiles, block>>>(bytes, bins); }
