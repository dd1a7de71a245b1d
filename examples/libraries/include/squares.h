#pragma once

// The sum of the squares below n, computed on the GPU.
int sum_of_squares(int n);
