// The process that reads PTX and compiles kernels. `src/server` is its side of this exchange.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "work.h"

namespace emulator {

enum class Question : uint64_t {
  LoadModule,
  DescribeKernel,
  TranslateQuickly,
  TranslateForGood,
  ListLines
};

// One question and its answer. The translator is started for the first.
class Exchange {
 public:
  explicit Exchange(Question question);

  Exchange& put(uint64_t number);
  Exchange& put(std::string_view bytes);

  // Sends the question. If it is refused, this is the reason and no answer follows.
  std::string refusal();

  uint64_t number();
  std::string text();

 private:
  void start();
  void receive(void* bytes, size_t size);

  const Interlude interlude_;
  const std::lock_guard<std::mutex> lock_;
  std::string request_;
};

}  // namespace emulator
