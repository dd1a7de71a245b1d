#include "common.cuh"

template <class T> __device__ T normal_cdf(T x) { return T(0.5) * erfc(-x * T(0.7071067811865476)); }

template <class T> __global__ void black_scholes(const T *price, const T *strike, const T *years, T *call, T *put, int n) {
  const T rate = 0.02, volatility = 0.3;
  int i = global_thread();
  if (i >= n) return;
  T spread = volatility * sqrt(years[i]), discounted = strike[i] * exp(-rate * years[i]);
  T d = (log(price[i] / strike[i]) + (rate + volatility * volatility / 2) * years[i]) / spread;
  call[i] = price[i] * normal_cdf(d) - discounted * normal_cdf(d - spread);
  put[i] = call[i] - price[i] + discounted;
}

template <class T> bool run_options(const T *price, const T *strike, const T *years, T *call, T *put, int n) {
  black_scholes<<<blocks_for(n), kBlock>>>(price, strike, years, call, put, n);
  return launched("options");
}

template bool run_options(const float *, const float *, const float *, float *, float *, int);
template bool run_options(const double *, const double *, const double *, double *, double *, int);
