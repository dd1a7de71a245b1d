// Kernels that would go wrong in modules of their own, after one that would not.

#include "check.h"

void use_managed(int* result);

__constant__ int factor;
static const __device__ int table[] = {1, 2};

static __device__ int& hidden() {
    static int value;
    return value;
}

struct Shape {
    __device__ virtual int corners() const { return 4; }
};

__global__ void alone(int* result) { *result = 1; }
__global__ void scale(int* result) { *result *= factor; }

template <int N>
__global__ void store() { hidden() = N; }
__global__ void load(int* result) { *result = hidden(); }

__global__ void make(Shape** shape) { *shape = new Shape; }
__global__ void ask(Shape** shape, int* result) { *result = (*shape)->corners(); }

__global__ void point(const int** pointer) { *pointer = table; }
__global__ void compare(const int** pointer, int* result) { *result = *pointer == table; }

// Only the first of these parts can show that it needs the whole file, so the argument chooses that.
int main(int count, char** arguments) {
    int *result, seven = 7;
    void* pointer;
    CHECK(cudaMalloc(&result, sizeof(int)));
    CHECK(cudaMalloc(&pointer, sizeof(void*)));
    alone<<<1, 1>>>(result);
    expect(result, 1);
    const int first = count > 1 ? std::atoi(arguments[1]) : 0;
    for (int part = first; part < first + 4; part++) {
        if (part % 4 == 0) {
            store<5><<<1, 1>>>();
            load<<<1, 1>>>(result);
            expect(result, 5);
        } else if (part % 4 == 1) {
            CHECK(cudaMemcpyToSymbol(factor, &seven, sizeof seven));
            alone<<<1, 1>>>(result);
            scale<<<1, 1>>>(result);
            expect(result, 7);
        } else if (part % 4 == 2) {
            make<<<1, 1>>>(static_cast<Shape**>(pointer));
            ask<<<1, 1>>>(static_cast<Shape**>(pointer), result);
            expect(result, 4);
        } else {
            point<<<1, 1>>>(static_cast<const int**>(pointer));
            compare<<<1, 1>>>(static_cast<const int**>(pointer), result);
            expect(result, 1);
        }
    }
    if (!std::getenv("STAND_IN")) use_managed(result);
}
