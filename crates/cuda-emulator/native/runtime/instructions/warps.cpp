// The instructions in which the threads of a warp meet. Its mask is the last input.
#include "../block.h"
#include "define.h"

namespace emulator {
namespace {

void meet_lanes(const Instruction& instruction, Operands& operands, WarpOperation operation) {
  const auto mask = static_cast<uint32_t>(operands.in[instruction.input_count - 1]);
  Block::running()->meet(instruction, operands, mask, operation);
}

void give_to_all(const Lanes& lanes, uint64_t result) {
  for (const unsigned lane : lanes.numbers()) lanes[lane].out[0] = result;
}

// Notes where a lane's undefined value has come from.
void trace_absence(const Instruction& instruction, const Lanes& lanes, unsigned lane,
                   unsigned giver) {
  const Thread& other = lanes.first[giver];
  lanes.first[lane].absent_place = lanes.has(giver) ? other.absent_place : instruction.place;
  lanes.first[lane].absent_lane = lanes.has(giver) ? other.absent_lane : giver;
}

// The third input has the mask of a segment's bits, and the bound within the segment.
void shuffle_lanes(const Instruction& instruction, const Lanes& lanes) {
  uint32_t defined = 0;
  for (const unsigned lane : lanes.numbers())
    defined |= uint32_t{!lanes[lane].is_undefined} << lane;
  for (const unsigned number : lanes.numbers()) {
    Operands& own = lanes[number];
    const int lane = static_cast<int>(number), operand = own.in[1] & 31,
              segment = own.in[2] >> 8 & 31;
    const int bound = (lane & segment) | (own.in[2] & 31 & ~segment);
    const int source = instruction.has(Modifier::up)     ? lane - operand
                       : instruction.has(Modifier::down) ? lane + operand
                       : instruction.has(Modifier::bfly) ? lane ^ operand
                                                         : (lane & segment) | (operand & ~segment);
    const bool is_within = instruction.has(Modifier::up) ? source >= bound : source <= bound;
    const unsigned giver = is_within ? source : lane;
    own.out[0] = lanes.has(giver) ? lanes[giver].in[0] : kFreshByte * 0x01010101;
    own.out[1] = is_within;
    own.is_undefined = (defined >> giver & 1) == 0;
    if (own.is_undefined) trace_absence(instruction, lanes, number, giver);
  }
}

void vote_among(const Instruction& instruction, const Lanes& lanes) {
  uint32_t ballot = 0;
  for (const unsigned lane : lanes.numbers()) ballot |= (lanes[lane].in[0] & 1) << lane;
  const bool is_all = ballot == lanes.mask;
  give_to_all(lanes, instruction.has(Modifier::all)   ? is_all
                     : instruction.has(Modifier::any) ? ballot != 0
                     : instruction.has(Modifier::uni) ? is_all || ballot == 0
                                                      : ballot);
}

void match_among(const Instruction& instruction, const Lanes& lanes) {
  const uint64_t value_bits = low_mask(bits_of(instruction.types[0]));
  for (const unsigned lane : lanes.numbers()) {
    uint32_t equal = 0;
    for (const unsigned other : lanes.numbers()) {
      if (((lanes[lane].in[0] ^ lanes[other].in[0]) & value_bits) == 0)
        equal |= uint32_t{1} << other;
    }
    lanes[lane].out[0] = instruction.has(Modifier::any) || equal == lanes.mask ? equal : 0;
    lanes[lane].out[1] = equal == lanes.mask;
  }
}

void reduce_among(const Instruction& instruction, const Lanes& lanes) {
  const Type type = instruction.types[0];
  Wide result = integer(lanes[*lanes.numbers()].in[0], type);
  for (const unsigned lane : SetBits{lanes.mask & (lanes.mask - 1)}) {
    const Wide value = integer(lanes[lane].in[0], type);
    result = instruction.has(Modifier::add)   ? result + value
             : instruction.has(Modifier::min) ? std::min(result, value)
             : instruction.has(Modifier::max) ? std::max(result, value)
                                              : combine_bits(instruction, result, value);
  }
  give_to_all(lanes, result);
}

void elect_first(const Instruction& /*instruction*/, const Lanes& lanes) {
  const unsigned leader = *lanes.numbers();
  give_to_all(lanes, leader);
  for (const unsigned lane : lanes.numbers()) lanes[lane].out[1] = lane == leader;
}

}  // namespace

void order_accesses(const Lanes& lanes) {
  if (BlockOrder* order = Block::running()->order())
    order->synchronize_warp(lanes.first->warp(), lanes.mask);
}

void cubuild_report_undefined(const char* place) {
  const Thread& thread = Block::running()->thread();
  report_mistake(thread.absent_place, format("a shuffle reads lane %u, which takes no part in it, "
                                             "and that undefined value is stored at %s",
                                             thread.absent_lane, place));
}

PTX(shuffle) { meet_lanes(instruction, operands, shuffle_lanes); }
PTX(vote) { meet_lanes(instruction, operands, vote_among); }
PTX(match) { meet_lanes(instruction, operands, match_among); }
PTX(warp_reduce) { meet_lanes(instruction, operands, reduce_among); }
PTX(elect) { meet_lanes(instruction, operands, elect_first); }
PTX(warp_barrier) {
  meet_lanes(instruction, operands,
             [](const Instruction&, const Lanes& lanes) { order_accesses(lanes); });
}
PTX(active_mask) { operands.out[0] = Block::running()->converge(instruction); }

}  // namespace emulator
