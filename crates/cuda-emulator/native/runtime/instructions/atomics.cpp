// `atom` and `red`. Each is sequentially consistent, which satisfies every order and scope.
#include "../accesses.h"
#include "../block.h"
#include "formats.h"

namespace emulator {
namespace {

template <typename Word, typename Update>
uint64_t update_word(void* address, Update update) {
  Word* word = static_cast<Word*>(address);
  Word old = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(word, &old, static_cast<Word>(update(old)), true,
                                      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    continue;
  }
  return old;
}

// Replaces the value at an address by what `update` makes of it, and returns the old one.
template <typename Update>
uint64_t update_atomically(void* address, Type type, Update update) {
  if (bits_of(type) == 16) return update_word<uint16_t>(address, update);
  return bits_of(type) == 32 ? update_word<uint32_t>(address, update)
                             : update_word<uint64_t>(address, update);
}

uint64_t updated_integer(const Instruction& instruction, uint64_t old_word, const uint64_t* in) {
  using enum Modifier;
  const Wide old = integer(old_word, instruction.types[0]),
             given = integer(in[1], instruction.types[0]);
  if (instruction.has(add)) return old + given;
  if (instruction.has(min)) return std::min(old, given);
  if (instruction.has(max)) return std::max(old, given);
  if (instruction.has(inc)) return old >= given ? 0 : old + 1;
  if (instruction.has(dec)) return old == 0 || old > given ? given : old - 1;
  if (instruction.has(exch)) return given;
  if (instruction.has(cas)) return old == given ? in[2] : old;
  return combine_bits(instruction, old, given);
}

char* bytes_to_update(const Instruction& instruction, uint64_t address, size_t size) {
  const bool releases = instruction.has(Modifier::release) || instruction.has(Modifier::acq_rel);
  return watched(instruction, address, size,
                 kWrites | kIsStrong | kUpdates | (instruction.has(Modifier::cas) ? kCompares : 0) |
                     (releases ? kReleases : 0) |
                     (instruction.has(Modifier::cta) ? kIsOfBlock : 0));
}

void poll_if_awaited(const Instruction& instruction, const void* address, uint64_t old) {
  if (instruction.has(Modifier::polls))
    Block::running()->poll(instruction.place, address, old, false);
}

}  // namespace

PTX(atomic) {
  const Type type = instruction.types[0];
  void* address = bytes_to_update(instruction, operands.in[0], bits_of(type) / 8);
  const uint64_t old = operands.out[0] = update_atomically(address, type, [&](uint64_t word) {
    return updated_integer(instruction, word, operands.in);
  });
  poll_if_awaited(instruction, address, old);
}

// The elements of a vector are each atomic by themselves.
PTX(float_atomic) {
  const Type type = instruction.types[0];
  const unsigned count = instruction.input_count - 1, size = bits_of(type) / 8;
  char* address = bytes_to_update(instruction, operands.in[0], size_t{count} * size);
  // Sums in single precision flush subnormal numbers, except in shared memory.
  const bool flushes = type == Type::f32 && !Block::running()->is_shared(address);
  const auto add = [&](Type element, uint64_t a, uint64_t b, uint64_t) {
    const double left = decode(a, element, flushes), right = decode(b, element, flushes);
    const uint64_t sum =
        encode(element == Type::f64 ? left + right : add_rounding_to_odd(left, right), element);
    return flushes ? encode(decode(sum, element, true), element) : sum;
  };
  for (unsigned index = 0; index < count; index++) {
    operands.out[index] =
        update_atomically(address + size_t{index} * size, type, [&](uint64_t old) {
          const uint64_t in[] = {old, operands.in[1 + index], 0};
          return for_each_element(type, in, add);
        });
  }
  poll_if_awaited(instruction, address, operands.out[0]);
}

}  // namespace emulator
