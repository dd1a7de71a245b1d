#include <Python.h>

static __global__ void add_index(unsigned long long *total) { atomicAdd(total, blockIdx.x); }

static PyObject *gpu_count(PyObject *, PyObject *) {
  int count = 0;
  return PyLong_FromLong(cudaGetDeviceCount(&count) == cudaSuccess ? count : 0);
}

static PyObject *sum_below(PyObject *, PyObject *argument) {
  long n = PyLong_AsLong(argument);
  if (PyErr_Occurred()) return nullptr;
  unsigned long long *total = nullptr, result = 0;
  cudaError_t status = cudaMalloc(&total, sizeof result);
  if (!status) status = cudaMemset(total, 0, sizeof result);
  if (!status) add_index<<<n, 1>>>(total), status = cudaGetLastError();
  if (!status) status = cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost);
  cudaFree(total);
  return status ? PyErr_Format(PyExc_RuntimeError, "%s", cudaGetErrorString(status)) : PyLong_FromUnsignedLongLong(result);
}

static PyMethodDef methods[] = {
    {"gpu_count", gpu_count, METH_NOARGS, "The number of GPUs."},
    {"sum_below", sum_below, METH_O, "The sum of the numbers below n, computed on the GPU."},
    {},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gpusum", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_gpusum() { return PyModule_Create(&definition); }
