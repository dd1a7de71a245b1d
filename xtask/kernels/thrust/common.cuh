#pragma once

#include <cub/cub.cuh>
#include <thrust/device_ptr.h>
#include <thrust/execution_policy.h>
#include <thrust/transform.h>

constexpr int block = 256;

inline int blocks_for(int count) { return (count + block - 1) / block; }
