#include "check.h"
#include "evens.h"
#include "squares.h"

int main() {
  if (!have_gpu("libraries")) return 0;
  bool right = expect("libraries: the sum of the squares below 100", sum_of_squares(100), 328350);
  right &= expect("libraries: the even numbers below 101", count_evens(101), 51);
  return right ? 0 : 1;
}
