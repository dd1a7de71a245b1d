// The instructions that came after sm_80. This topic is compiled for sm_90.
#include "ptx.cuh"

__global__ void packed_integers(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  SIGNS(BINARY, TO_B32, "r", "add", "16x2")
  SIGNS(BINARY, TO_B32, "r", "min", "16x2")
  SIGNS(BINARY, TO_B32, "r", "max", "16x2")
  BINARY(TO_B32, "r", "min.relu.s16x2")
  BINARY(TO_B32, "r", "max.relu.s32")
}

__global__ void packed_halves(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  BINARY(TO_BF16X2, "r", "add.bf16x2")
  BINARY(TO_BF16X2, "r", "sub.rn.bf16x2")
  BINARY(TO_BF16X2, "r", "mul.bf16x2")
  BINARY(TO_F16X2, "r", "min.xorsign.abs.f16x2")
  BINARY(TO_BF16X2, "r", "max.NaN.xorsign.abs.bf16x2")
  BINARY(TO_B32, "r", "set.leu.u32.bf16x2")
  UNARY(TO_B16, "r", "cvt.rn.satfinite.e4m3x2.f16x2")
  UNARY(TO_B16, "r", "cvt.rn.satfinite.relu.e5m2x2.f16x2")
  TO_F16X2("cvt.rn.f16x2.e4m3x2 %0, %1;", "h"(u16(a)))
  TO_F16X2("cvt.rn.relu.f16x2.e5m2x2 %0, %1;", "h"(u16(a >> 16)))
  TO_F16("cvt.rn.f16.bf16 %0, %1;", "h"(u16(a)))
  TO_B32("cvt.rzi.s32.bf16 %0, %1;", "h"(u16(a)))
  TO_BF16("cvt.rn.bf16.s32 %0, %1;", "r"(a))
}

__global__ void singles(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<float>();
  BINARY(TO_F32, "f", "min.xorsign.abs.f32")
  BINARY(TO_F32, "f", "max.ftz.xorsign.abs.f32")
}

__global__ void from_single(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<float>();
  BINARY(TO_B16, "f", "cvt.rn.satfinite.e4m3x2.f32")
  BINARY(TO_B16, "f", "cvt.rn.satfinite.e5m2x2.f32")
  ASM(unsigned, "=r", format_of(a), {}, "cvt.rn.tf32.f32 %0, %1;", "f"(a))
  ASM(unsigned, "=r", format_of(a), {}, "cvt.rz.relu.tf32.f32 %0, %1;", "f"(a))
}

__device__ float4 global_cells[32];

__global__ void vector_atomics(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<float>();
  float4* cell = global_cells + threadIdx.x;
  *cell = make_float4(a, b, c, 1);
  CASE(atomicAdd(cell, make_float4(b, c, a, a)).z);
  CASE(atomicAdd(reinterpret_cast<float2*>(cell), make_float2(c, 0.5f)).y);
  CASE(__ldcv(&cell->x));
  CASE(__ldcv(&cell->w));
}

/// Each lane gives the address of one row, which is %0. Lists a sum over the lane's own row.
#define STMATRIX(name, registers)                                                  \
  if (sheet.wants("stmatrix." name)) {                                             \
    rows[threadIdx.x] = {};                                                        \
    __syncwarp();                                                                  \
    asm volatile("stmatrix.sync.aligned." name ".shared.b16 [%0], " registers ";"  \
                 ::"r"(row), "r"(a), "r"(b), "r"(c), "r"(~a) : "memory");          \
    __syncwarp();                                                                  \
    const uint4 own = rows[threadIdx.x];                                           \
    sheet.put("stmatrix." name, own.x + 3 * own.y + 5 * own.z + 7 * own.w);        \
  }

/// Multiplies numbers of 8 bits, whose bits are masked so that every sum is exact.
#define MMA_OF_BYTES(types, mask)                                                        \
  TO_F32("{.reg .f32 d<3>; mma.sync.aligned.m16n8k32.row.col.f32." types ".f32 "         \
         "{d0, d1, %0, d2}, {%1, %2, %3, %1}, {%2, %3}, {%4, %4, %4, %4};}",             \
         "r"((a & mask) | 0x40404040), "r"((b & mask) | 0x40404040),                     \
         "r"((c & mask) | 0x40404040), "f"(1.0f))

__global__ void warp(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  __shared__ uint4 rows[32];
  const unsigned row = __cvta_generic_to_shared(rows + threadIdx.x * 5 % 32);
  STMATRIX("m8n8.x1", "{%1}")
  STMATRIX("m8n8.x2.trans", "{%1, %2}")
  STMATRIX("m8n8.x4", "{%1, %2, %3, %4}")
  MMA_OF_BYTES("e4m3.e4m3", 0x8c8c8c8c)
  MMA_OF_BYTES("e5m2.e4m3", 0x84848484)
  TO_F64("{.reg .f64 d<3>; mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
         "{d0, d1, %0, d2}, {%1, %2}, {%3}, {%1, %2, %3, %1};}",
         "d"(double(a % 99)), "d"(double(b % 99)), "d"(double(c % 99)))
  BLOCK("elect.sync t|p, -1; selp.u32 %0, 100, t, p;")
  BLOCK("griddepcontrol.launch_dependents; griddepcontrol.wait; mov.u32 %0, %1;")
}

__global__ void phases(Sheet sheet) {
  __shared__ u64 barrier;
  const unsigned address = __cvta_generic_to_shared(&barrier);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 128;" ::"r"(address));
  for (unsigned phase = 0; phase < 3; ++phase) {
    __syncthreads();
    TO_B32("{.reg .pred p; mbarrier.arrive.shared::cta.b64 _, [%1], 2; "
           "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; @!p bra AGAIN; "
           "mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %3; selp.u32 %0, 1, 2, p;}",
           "r"(address), "r"(phase % 2), "r"(1 - phase % 2))
  }
}

/// Rows go from global to shared memory, and back to the other half of the array.
__global__ void bulk_copies(Sheet sheet, unsigned* rows) {
  __shared__ __align__(16) unsigned tile[64];
  __shared__ u64 barrier;
  const unsigned address = __cvta_generic_to_shared(&barrier),
                 target = __cvta_generic_to_shared(tile);
  rows[threadIdx.x] = 3 * threadIdx.x;
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(address));
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) {
    asm volatile(
        "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], 64;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], 256, [%0];"
        "mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 _, [%0], 192;" ::"r"(address),
        "r"(target), "l"(rows)
        : "memory");
  }
  asm volatile(
      "{.reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], 0; @!p bra "
      "AGAIN;}" ::"r"(address)
      : "memory");
  CASE(tile[63 - threadIdx.x]);
  if (threadIdx.x == 0) {
    asm volatile(
        "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;" ::"l"(rows +
                                                                                           64),
        "r"(target)
        : "memory");
  }
  __syncthreads();
  CASE(rows[64 + threadIdx.x]);
}

void run_topic() {
  const Rows halves =
      pairs_of<unsigned>({0x80000000, 0x3c00bc00, 0x00018001, 0x7bff3c01, 0x7c007fff, 0x7f7fff80}, 28);
  run("packed integers", packed_integers, halves);
  run("packed halves", packed_halves, halves);
  run("single", singles, real_pairs<float>());
  run("from single", from_single, reals<float>());
  run("vector atomics", vector_atomics, random_rows<float>(32));
  run("warp", warp, random_rows(32));
  run("phases", phases, random_rows(64));
  unsigned* rows = nullptr;
  MUST(cudaMalloc(&rows, 512));
  run("bulk copies", bulk_copies, random_rows(64), rows);
}
