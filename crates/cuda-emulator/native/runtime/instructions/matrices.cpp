// The instructions of the tensor cores: wmma, mma, and the loads and stores of their tiles.
//
// A warp holds a matrix as a row of tiles, one register for each. A tile has eight lines, and four
// neighbouring lanes hold one line. PTX fixes that layout for `mma`, and wmma uses it here too.
// Products are summed in double precision, so a sum that is not exact may differ from a GPU's.
#include <cmath>
#include <cstring>

#include "../accesses.h"
#include "../block.h"
#include "formats.h"

namespace emulator {
namespace {

constexpr uint32_t kWholeWarp = ~uint32_t{0};
// No matrix of any shape has more elements.
constexpr unsigned kMostElements = 1024;

enum class Role { A, B, Accumulator };

// An element's place: for A its row and k, for B its column and k, and else its row and column.
struct Position {
  unsigned line;
  unsigned place;
};

// How one matrix is spread over the registers of a warp.
class Fragment {
 public:
  Fragment(const Instruction& instruction, Role role, Type type)
      : role_(role),
        type_(type),
        lines_(instruction.shape[role == Role::B ? 1 : 0]),
        places_(instruction.shape[role == Role::Accumulator ? 1 : 2]),
        in_register_(std::max(1u, 32 / bits_of(type))),
        in_tile_(role == Role::Accumulator ? 2 : in_register_) {}

  Type type() const { return type_; }
  unsigned lines() const { return lines_; }
  unsigned places() const { return places_; }
  unsigned in_register() const { return in_register_; }
  unsigned element_count() const { return lines_ * places_ / kWarpSize; }
  unsigned register_count() const { return element_count() / in_register_; }

  // Where a lane's element lies. After `element_count` elements, the same ones repeat.
  Position position(unsigned lane, unsigned element) const {
    const unsigned tile = element % element_count() / in_tile_;
    const unsigned down = lines_ / 8, across = places_ / (4 * in_tile_);
    const unsigned line_tile = role_ == Role::B ? tile / across : tile % down;
    const unsigned place_tile = role_ == Role::B ? tile % across : tile / down;
    return {line_tile * 8 + lane / 4, (place_tile * 4 + lane % 4) * in_tile_ + element % in_tile_};
  }

  uint64_t get(const uint64_t* registers, unsigned element) const {
    return registers[element / in_register_] >> (element % in_register_ * bits_of(type_));
  }

  // The elements of a register must be put in their order.
  void put(uint64_t* registers, unsigned element, uint64_t word) const {
    const unsigned shift = element % in_register_ * bits_of(type_);
    uint64_t& target = registers[element / in_register_];
    target = (target & low_mask(shift)) | word << shift;
  }

  // Gathers the whole matrix, line by line, from the inputs that start at `first`.
  void gather(const Lanes& lanes, unsigned first, double* matrix) const {
    for (unsigned lane = 0; lane < kWarpSize; lane++) {
      for (unsigned element = 0; element < element_count(); element++) {
        const auto [line, place] = position(lane, element);
        const uint64_t word = get(lanes[lane].in + first, element);
        matrix[line * places_ + place] =
            is_floating(type_) ? decode(word, type_) : static_cast<int64_t>(integer(word, type_));
      }
    }
  }

 private:
  Role role_;
  Type type_;
  unsigned lines_, places_, in_register_, in_tile_;
};

void require_whole_warp(const Instruction& instruction, const Lanes& lanes) {
  if (lanes.mask == kWholeWarp) return;
  stop(instruction.place,
       format("a matrix instruction needs all 32 lanes, but only %#010x take part", lanes.mask));
}

uint64_t encode_sum(const Instruction& instruction, double sum, Type type) {
  if (is_floating(type)) return encode(sum, type);
  const auto whole = static_cast<int64_t>(sum);
  return instruction.has(Modifier::satfinite) ? saturated(whole, 32, true) : whole;
}

// The inputs are the registers of A, B and C. wmma gives A and B eight each for half precision.
void multiply_matrices(const Instruction& instruction, const Lanes& lanes, bool is_padded) {
  require_whole_warp(instruction, lanes);
  const Type* types = instruction.types;
  const Fragment a(instruction, Role::A, is_padded ? Type::f16 : types[1]);
  const Fragment b(instruction, Role::B, is_padded ? Type::f16 : types[2]);
  const Fragment c(instruction, Role::Accumulator, types[is_padded ? 1 : 3]);
  const Fragment d(instruction, Role::Accumulator, types[0]);
  const unsigned b_first = is_padded ? 8 : a.register_count();
  const unsigned c_first = is_padded ? 16 : b_first + b.register_count();
  if (a.register_count() == 0 || b.register_count() == 0 ||
      c_first + c.register_count() != instruction.input_count ||
      d.register_count() != instruction.output_count) {
    stop(instruction.place,
         "the registers of this matrix instruction do not fit its shape and types");
  }
  double left[kMostElements], right[kMostElements], addend[kMostElements];
  a.gather(lanes, 0, left);
  b.gather(lanes, b_first, right);
  c.gather(lanes, c_first, addend);
  const unsigned depth = a.places();
  for (unsigned lane = 0; lane < kWarpSize; lane++) {
    for (unsigned element = 0; element < d.element_count(); element++) {
      const auto [row, column] = d.position(lane, element);
      double sum = addend[row * c.places() + column];
      for (unsigned k = 0; k < depth; k++) {
        const double factor = left[row * depth + k], other = right[column * depth + k];
        sum = d.type() == Type::f64 ? std::fma(factor, other, sum) : sum + factor * other;
      }
      d.put(lanes[lane].out, element, encode_sum(instruction, sum, d.type()));
    }
  }
}

// Where an element of a wmma fragment lies in memory, in bits from the matrix's start.
uint64_t bit_offset(const Instruction& instruction, const Fragment& fragment, Position position,
                    std::optional<uint32_t> stride) {
  const bool is_by_lines = instruction.has(Modifier::col) == instruction.has(Modifier::b_);
  const uint64_t outer = is_by_lines ? position.line : position.place;
  const uint64_t inner = is_by_lines ? position.place : position.line;
  const uint32_t packed = is_by_lines ? fragment.places() : fragment.lines();
  return (outer * stride.value_or(packed) + inner) * bits_of(fragment.type());
}

// A fragment is loaded or stored when all lanes have come, and none goes on before that is done.
void wait_for_whole_warp(const Instruction& instruction, Operands& operands) {
  Block::running()->meet(instruction, operands, kWholeWarp,
                         [](const Instruction& own, const Lanes& lanes) {
                           require_whole_warp(own, lanes);
                           order_accesses(lanes);
                         });
}

// The place in shared memory of a lane's half of a register, for `ldmatrix` and `stmatrix`. Each
// eight lanes name the rows of one tile.
uint16_t& tile_element(const Instruction& instruction, const Lanes& lanes, unsigned tile,
                       unsigned lane, unsigned half) {
  unsigned row = lane / 4, column = lane % 4 * 2 + half;
  if (instruction.has(Modifier::trans)) std::swap(row, column);
  return reinterpret_cast<uint16_t*>(lanes[tile * 8 + row].in[0])[column];
}

unsigned tile_count(const Instruction& instruction) {
  return instruction.has(Modifier::x4) ? 4 : instruction.has(Modifier::x2) ? 2 : 1;
}

void move_tiles(const Instruction& instruction, const Lanes& lanes) {
  require_whole_warp(instruction, lanes);
  for (unsigned lane = 0; lane < kWarpSize; lane++) {
    for (unsigned tile = 0; tile < tile_count(instruction); tile++) {
      uint16_t& low = tile_element(instruction, lanes, tile, lane, 0);
      uint16_t& high = tile_element(instruction, lanes, tile, lane, 1);
      if (instruction.output_count != 0) {
        lanes[lane].out[tile] = uint64_t{high} << 16 | low;
      } else {
        low = lanes[lane].in[1 + tile];
        high = lanes[lane].in[1 + tile] >> 16;
      }
    }
  }
}

void check_and_move_tiles(const Instruction& instruction, Operands& operands) {
  Block& block = *Block::running();
  if (block.thread().lane() < 8 * tile_count(instruction)) {
    const uint8_t flags = instruction.output_count == 0 ? kWrites : 0;
    operands.in[0] = reinterpret_cast<uintptr_t>(
        watched(instruction, operands.in[0], 8 * sizeof(uint16_t), flags));
  }
  block.meet(instruction, operands, kWholeWarp, move_tiles);
}

void transpose_among(const Instruction& instruction, const Lanes& lanes) {
  require_whole_warp(instruction, lanes);
  for (unsigned lane = 0; lane < kWarpSize; lane++) {
    const unsigned row = lane / 4, first_column = lane % 4 * 2;
    const auto source = [&](unsigned column) {
      return lanes[column * 4 + row / 2].in[0] >> (row % 2 * 16) & 0xffff;
    };
    lanes[lane].out[0] = source(first_column + 1) << 16 | source(first_column);
  }
}

}  // namespace

PTX(load_fragment) {
  const Role role = instruction.has(Modifier::a_)   ? Role::A
                    : instruction.has(Modifier::b_) ? Role::B
                                                    : Role::Accumulator;
  const Fragment fragment(instruction, role, instruction.types[0]);
  const unsigned lane = Block::running()->thread().lane(),
                 size = (bits_of(fragment.type()) + 7) / 8;
  const auto stride =
      instruction.input_count == 2 ? std::optional<uint32_t>(operands.in[1]) : std::nullopt;
  wait_for_whole_warp(instruction, operands);
  for (unsigned element = 0; element < instruction.output_count * fragment.in_register();
       element++) {
    const uint64_t offset =
        bit_offset(instruction, fragment, fragment.position(lane, element), stride);
    uint64_t word = 0;
    std::memcpy(&word, watched(instruction, operands.in[0] + offset / 8, size, 0), size);
    fragment.put(operands.out, element, word >> (offset % 8));
  }
  wait_for_whole_warp(instruction, operands);
}

PTX(store_fragment) {
  const Fragment fragment(instruction, Role::Accumulator, instruction.types[0]);
  const unsigned lane = Block::running()->thread().lane(), size = bits_of(fragment.type()) / 8;
  const unsigned after = 1 + fragment.register_count();
  const auto stride =
      instruction.input_count > after ? std::optional<uint32_t>(operands.in[after]) : std::nullopt;
  wait_for_whole_warp(instruction, operands);
  for (unsigned element = 0; element < fragment.element_count(); element++) {
    const uint64_t offset =
        bit_offset(instruction, fragment, fragment.position(lane, element), stride);
    const uint64_t word = fragment.get(operands.in + 1, element);
    std::memcpy(watched(instruction, operands.in[0] + offset / 8, size, kWrites), &word, size);
  }
  wait_for_whole_warp(instruction, operands);
}

PTX(multiply_fragments) {
  Block::running()->meet(instruction, operands, kWholeWarp,
                         [](const Instruction& own, const Lanes& lanes) {
                           multiply_matrices(own, lanes, own.types[2] == Type::none);
                         });
}

PTX(multiply_tiles) {
  Block::running()->meet(
      instruction, operands, kWholeWarp,
      [](const Instruction& own, const Lanes& lanes) { multiply_matrices(own, lanes, false); });
}

PTX(load_tiles) { check_and_move_tiles(instruction, operands); }
PTX(store_tiles) { check_and_move_tiles(instruction, operands); }
PTX(transpose_tile) { Block::running()->meet(instruction, operands, kWholeWarp, transpose_among); }

}  // namespace emulator
