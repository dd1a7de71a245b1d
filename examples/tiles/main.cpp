#include <check.h>
#include <config.h>
#if HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

#include "sum.h"

int main() {
  if (!have_gpu("tiles")) return 0;
#if HAVE_NVTX
  nvtxMarkA("the sums begin");
#endif
  bool right = expect("tiles: 64 floats", sum_of_tile<float, 64>(), 2016);
  right &= expect("tiles: 256 floats", sum_of_tile<float, 256>(), 32640);
  right &= expect("tiles: 64 doubles", sum_of_tile<double, 64>(), 2016);
  return right ? 0 : 1;
}
