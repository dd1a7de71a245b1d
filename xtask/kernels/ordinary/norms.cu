#include "common.cuh"

__global__ void softmax(float *rows, int width) {
  float *row = rows + blockIdx.x * width, largest = row[0], sum = 0;
  for (int i = 0; i < width; i++) largest = fmaxf(largest, row[i]);
  for (int i = threadIdx.x; i < width; i += blockDim.x) sum += expf(row[i] - largest);
  sum = block_sum(sum);
  for (int i = threadIdx.x; i < width; i += blockDim.x) row[i] = expf(row[i] - largest) / sum;
}

__global__ void layer_norm_gelu(float *rows, const float *gain, int width) {
  float *row = rows + blockIdx.x * width, mean = 0, variance = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) mean += row[i];
  mean = block_sum(mean) / width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) variance += (row[i] - mean) * (row[i] - mean);
  float scale = rsqrtf(block_sum(variance) / width + 1e-5f);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    float x = (row[i] - mean) * scale * gain[i];
    row[i] = 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
  }
}

bool run_norms(float *rows, const float *gain, int count, int width) {
  layer_norm_gelu<<<count, kBlock>>>(rows, gain, width);
  softmax<<<count, kBlock>>>(rows, width);
  return launched("norms");
}
