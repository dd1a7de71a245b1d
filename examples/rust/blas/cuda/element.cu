__device__ float element(int i) { return i % 2 ? 3.0f : 4.0f; }
