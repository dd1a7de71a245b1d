// A source that nvcc never sees launches a kernel of another.

#include "check.h"

void launch_from_cxx(const void* kernel, int* result) {
    void* arguments[] = {&result};
    CHECK(cudaLaunchKernel(kernel, 1, 1, arguments, 0, nullptr));
}
