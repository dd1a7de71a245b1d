#include "common.cuh"

__global__ void sort_each_tile(int *keys) {
  using Sort = cub::BlockRadixSort<int, block, 4>;
  __shared__ Sort::TempStorage storage;
  int own[4], *tile = keys + blockIdx.x * block * 4;
  cub::LoadDirectBlocked(threadIdx.x, tile, own);
  Sort(storage).Sort(own);
  cub::StoreDirectBlocked(threadIdx.x, tile, own);
}

void sort_tiles(int *keys, int tiles) { sort_each_tile<<<tiles, block>>>(keys); }
