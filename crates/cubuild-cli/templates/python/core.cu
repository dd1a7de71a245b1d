#include <Python.h>

#include <vector>

static __global__ void square_kernel(double *values, size_t count) {
  size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= values[i];
}

static cudaError_t square_on_gpu(std::vector<double> &values) {
  if (values.empty()) return cudaSuccess;
  const size_t bytes = values.size() * sizeof(double);
  double *device = nullptr;
  cudaError_t status = cudaMalloc(&device, bytes);
  if (status == cudaSuccess) status = cudaMemcpy(device, values.data(), bytes, cudaMemcpyHostToDevice);
  if (status == cudaSuccess) {
    square_kernel<<<(values.size() + 255) / 256, 256>>>(device, values.size());
    status = cudaGetLastError();
  }
  if (status == cudaSuccess) status = cudaMemcpy(values.data(), device, bytes, cudaMemcpyDeviceToHost);
  cudaFree(device);
  return status;
}

static PyObject *square(PyObject *, PyObject *sequence) {
  // The numbers of this copy are replaced by their squares.
  PyObject *list = PySequence_List(sequence);
  if (!list) return nullptr;
  std::vector<double> values(PyList_Size(list));
  for (size_t i = 0; i < values.size() && !PyErr_Occurred(); i++) values[i] = PyFloat_AsDouble(PyList_GetItem(list, i));
  if (!PyErr_Occurred()) {
    cudaError_t status = square_on_gpu(values);
    if (status != cudaSuccess) PyErr_Format(PyExc_RuntimeError, "CUDA failed: %s", cudaGetErrorString(status));
  }
  for (size_t i = 0; i < values.size() && !PyErr_Occurred(); i++) PyList_SetItem(list, i, PyFloat_FromDouble(values[i]));
  if (PyErr_Occurred()) Py_CLEAR(list);
  return list;
}

static PyObject *gpu_count(PyObject *, PyObject *) {
  int count = 0;
  return PyLong_FromLong(cudaGetDeviceCount(&count) == cudaSuccess ? count : 0);
}

static PyMethodDef methods[] = {
    {"gpu_count", gpu_count, METH_NOARGS, "Return the number of GPUs."},
    {"square", square, METH_O, "Return the squares of some numbers, computed on the GPU."},
    {},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "my_package._core", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__core() { return PyModule_Create(&definition); }
