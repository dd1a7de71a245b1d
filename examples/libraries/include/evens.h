#pragma once

// How many numbers below n are even, counted on the GPU.
#ifdef _WIN32
__declspec(dllexport)
#endif
int count_evens(int n);
