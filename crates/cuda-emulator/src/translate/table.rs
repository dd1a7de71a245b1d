//! Every PTX instruction that the emulator runs. One that no row matches is reported by its name.
//!
//! A row has the instruction's words. The first group of them is the opcode, and a group in brackets may be
//! missing. Modifiers may stand in any order, and types must stand in this one. The first row that matches counts.

use std::ops::RangeInclusive;

/// How an instruction is translated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// As this expression of C++.
    ///
    /// `$a`, `$b` and `$c` are the inputs, as values of the instruction's last type, and `$B` and `$C` are their
    /// bits. `$T` is that type, `$N` its width, `$W` the one that is twice as wide, and `$R` the first type.
    Inline(&'static str),
    /// As a call of the runtime's function `cubuild_ptx_` with this name.
    Called(&'static str),
    Move,
    Load,
    Store,
    ConvertAddress,
    Fence,
    Jump,
    Call,
    Return,
    /// It changes no result.
    Hint,
}

#[derive(Debug)]
pub(super) struct Row {
    pub(super) kind: Kind,
    pub(super) words: &'static str,
    /// Whether its first operand is a result.
    pub(super) has_result: bool,
    /// How many registers and numbers its other operands may have.
    inputs: RangeInclusive<usize>,
}

/// The runtime's `kMostOutputs`.
const MOST_OUTPUTS: usize = 8;

impl Row {
    /// An expression has one output, and must use each input.
    pub(super) fn takes(&self, outputs: usize, inputs: usize) -> bool {
        let Kind::Inline(expression) = self.kind else {
            return outputs <= MOST_OUTPUTS && self.inputs.contains(&inputs);
        };
        let is_used = |names: &&[&str; 2]| names.iter().any(|name| expression.contains(name));
        let used = [["$a", "$A"], ["$b", "$B"], ["$c", "$C"]].iter().filter(is_used).count();
        outputs == 1 && inputs == used
    }
}

const fn own(
    kind: Kind,
    words: &'static str,
    has_result: bool,
    inputs: RangeInclusive<usize>,
) -> Row {
    Row { kind, words, has_result, inputs }
}

const fn inline(words: &'static str, expression: &'static str) -> Row {
    own(Kind::Inline(expression), words, true, 1..=3)
}

const fn called(name: &'static str, words: &'static str, inputs: RangeInclusive<usize>) -> Row {
    own(Kind::Called(name), words, true, inputs)
}

const fn called_for_effect(
    name: &'static str,
    words: &'static str,
    inputs: RangeInclusive<usize>,
) -> Row {
    own(Kind::Called(name), words, false, inputs)
}

/// What the capital words in a row stand for. One may use those below it.
#[rustfmt::skip]
pub(super) const ABBREVIATIONS: &[(&str, &str)] = &[
    ("ATOMIC", "[relaxed|acquire|release|acq_rel] SCOPE [global|SHARED]"),
    ("MBARRIER", "[relaxed|release|acquire] [cta|cluster] [SHARED] b64"),
    ("PLAIN", "INTEGER|BITS"),
    ("SPACE", "[global|local|const|param|param::entry|param::func|SHARED]"),
    ("BITS", "b16|b32|b64"),
    ("CACHING", "[L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate] [L2::64B|L2::128B|L2::256B]"),
    ("COMPARISON", "eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan [and|or|xor] [ftz]"),
    ("CONVERTIBLE", "u8|u16|u32|u64|s8|s16|s32|s64|f16|bf16|f32|f64"),
    ("FLOAT", "f32|f64"),
    ("FRAGMENT", "f16|bf16|tf32|f32|f64|s4|u4|s8|u8|s32"),
    ("HALF", "f16|f16x2|bf16|bf16x2"),
    ("INTEGER", "u16|u32|u64|s16|s32|s64"),
    ("PACKED", "[sat|add] u32|s32 u32|s32 u32|s32"),
    ("REGISTER", "b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64"),
    ("ROUNDING", "rn|rz|rm|rp"),
    ("SCALAR", "b8|b16|b32|b64|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64"),
    ("SCOPE", "[cta|cluster|gpu|sys]"),
    ("SHARED", "shared|shared::cta"),
    ("UPDATE", "and|or|xor|exch|add|inc|dec|min|max b32|b64|u32|u64|s32|s64"),
    ("WHOLE", "u8|u16|u32|u64|s8|s16|s32|s64"),
    ("WMMA", "sync [aligned] m16n16k16|m32n8k16|m8n32k16|m16n16k8|m8n8k4|m8n8k32 row|col"),
];

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    // Integers and bits.
    inline("add INTEGER", "$a + $b"),
    inline("sub INTEGER", "$a - $b"),
    inline("mul lo INTEGER", "$a * $b"),
    inline("mad lo INTEGER", "$a * $b + $c"),
    inline("mul hi INTEGER", "($W)$a * $b >> $N"),
    inline("mul wide u16|u32|s16|s32", "($W)$a * $b"),
    inline("mad wide u16|u32|s16|s32", "($W)$a * $b + $C"),
    inline("div INTEGER", "quotient<$T>($a, $b)"),
    inline("rem INTEGER", "remainder<$T>($a, $b)"),
    inline("abs s16|s32|s64", "$a < 0 ? -$a : $a"),
    inline("neg s16|s32|s64", "-$a"),
    inline("min INTEGER", "$a < $b ? $a : $b"),
    inline("max INTEGER", "$a > $b ? $a : $b"),
    inline("and BITS|pred", "$a & $b"),
    inline("or BITS|pred", "$a | $b"),
    inline("xor BITS|pred", "$a ^ $b"),
    inline("not BITS", "~$a"),
    inline("not pred", "!$a"),
    inline("cnot BITS", "!$a"),
    inline("shl BITS", "(u32)$B < $N ? $a << (u32)$B : 0"),
    inline("shr s16|s32|s64", "$a >> ((u32)$B < $N ? (u32)$B : $N - 1)"),
    inline("shr u16|u32|u64|BITS", "(u32)$B < $N ? $a >> (u32)$B : 0"),
    inline("popc b32|b64", "__builtin_popcountll($a)"),
    inline("clz b32|b64", "$a ? __builtin_clzll($a) - (64 - $N) : $N"),
    inline("selp REGISTER", "$C ? $a : $b"),

    // Comparisons.
    inline("setp eq [ftz] PLAIN|FLOAT", "$a == $b"),
    inline("setp ne|neu [ftz] PLAIN", "$a != $b"),
    inline("setp neu [ftz] FLOAT", "$a != $b"),
    inline("setp lt|lo [ftz] INTEGER|FLOAT", "$a < $b"),
    inline("setp le|ls [ftz] INTEGER|FLOAT", "$a <= $b"),
    inline("setp gt|hi [ftz] INTEGER|FLOAT", "$a > $b"),
    inline("setp ge|hs [ftz] INTEGER|FLOAT", "$a >= $b"),
    inline("setp ltu [ftz] FLOAT", "!($a >= $b)"),
    inline("setp leu [ftz] FLOAT", "!($a > $b)"),
    inline("setp gtu [ftz] FLOAT", "!($a <= $b)"),
    inline("setp geu [ftz] FLOAT", "!($a < $b)"),

    // Floating point, rounded to nearest.
    inline("add [rn] [ftz] FLOAT", "$a + $b"),
    inline("sub [rn] [ftz] FLOAT", "$a - $b"),
    inline("mul [rn] [ftz] FLOAT", "$a * $b"),
    inline("fma|mad rn [ftz] f32", "__builtin_fmaf($a, $b, $c)"),
    inline("fma|mad rn f64", "__builtin_fma($a, $b, $c)"),
    inline("div rn|full [ftz] FLOAT", "$a / $b"),
    inline("rcp rn|approx [ftz] f32", "1 / $a"),
    inline("sqrt rn|approx [ftz] f32", "__builtin_sqrtf($a)"),
    inline("sqrt rn f64", "__builtin_sqrt($a)"),
    inline("ex2 approx [ftz] f32", "__builtin_exp2((f64)$a)"),
    inline("neg [ftz] FLOAT", "-$a"),
    inline("abs [ftz] f32", "__builtin_fabsf($a)"),
    inline("abs f64", "__builtin_fabs($a)"),
    inline("min [ftz] FLOAT", "least<$T>($a, $b)"),
    inline("max [ftz] FLOAT", "-least<$T>(-$a, -$b)"),

    // Conversions.
    inline("cvt WHOLE WHOLE", "($R)$a"),
    inline("cvt rn FLOAT WHOLE", "$a"),
    inline("cvt [ftz] f64 f32", "$a"),
    inline("cvt rn [ftz] f32 f64", "$a"),
    inline("cvt sat [ftz] f32 f32", "$a > 0 ? ($a < 1 ? $a : 1) : 0"),
    inline("cvt f32 f16", "from_half($a)"),
    inline("cvt rn f16 f32", "to_half($a)"),
    inline("cvt f32 bf16", "FLOAT(f32, u32, (u32)$a << 16)"),
    inline("cvt rzi [ftz] s32 f32", "truncated($a)"),

    // Moves, memory and control flow.
    own(Kind::Move, "mov b16|b32|b64|b128|u16|u32|u64|s16|s32|s64|f32|f64|pred", true, 1..=4),
    own(Kind::Load, "ld|ldu [weak|volatile|relaxed|acquire] [mmio] [ca|cg|cs|lu|cv] [nc] [v2|v4|v8] SCOPE SPACE CACHING SCALAR|b128", true, 1..=1),
    own(Kind::Store, "st [weak|volatile|relaxed|release] [mmio] [wb|cg|cs|wt] [v2|v4|v8] SCOPE SPACE CACHING SCALAR|b128", false, 2..=9),
    own(Kind::ConvertAddress, "cvta [to] global|local|const|param|SHARED u32|u64", true, 1..=1),
    own(Kind::Fence, "fence [sc|acq_rel|acquire|release] cta|cluster|gpu|sys", false, 0..=0),
    own(Kind::Fence, "membar cta|gl|sys", false, 0..=0),
    own(Kind::Jump, "bra [uni]", false, 1..=1),
    own(Kind::Jump, "brx idx [uni]", false, 2..=2),
    own(Kind::Call, "call [uni]", false, 1..=usize::MAX),
    own(Kind::Return, "ret [uni]", false, 0..=0),
    own(Kind::Hint, "branchtargets", false, 1..=usize::MAX),
    own(Kind::Hint, "prefetch|prefetchu [global|local] L1|L2|L2::evict_last|L2::evict_normal", false, 1..=1),
    own(Kind::Hint, "pmevent [mask]", false, 1..=1),
    own(Kind::Hint, "createpolicy fractional L2::evict_last|L2::evict_normal|L2::evict_first|L2::evict_unchanged [L2::evict_first|L2::evict_unchanged] b64", true, 0..=1),
    // A launch has ended before the next one starts, and a bulk copy is done at once.
    own(Kind::Hint, "griddepcontrol launch_dependents|wait", false, 0..=0),
    own(Kind::Hint, "fence proxy async [global|SHARED|shared::cluster]", false, 0..=0),
    own(Kind::Hint, "fence mbarrier_init release cluster", false, 0..=0),
    own(Kind::Hint, "cp async bulk commit_group|wait_group [read]", false, 0..=1),
    called("is_in_space", "isspacep global|local|const|SHARED", 1..=1),
    called_for_effect("exit", "exit", 0..=0),
    called_for_effect("trap", "trap|brkpt", 0..=0),
    called_for_effect("sleep", "nanosleep u32", 1..=1),

    // Integers.
    called("add", "add|sub u16x2|s16x2", 2..=2),
    called("add", "add|sub sat s32", 2..=2),
    called("add", "add|sub|addc|subc [cc] u32|u64|s32|s64", 2..=2),
    called("multiply", "mad|madc lo|hi [cc] INTEGER", 3..=3),
    called("multiply", "mad hi sat s32", 3..=3),
    called("multiply24", "mul24 lo|hi u32|s32", 2..=2),
    called("multiply24", "mad24 lo|hi [sat] u32|s32", 3..=3),
    called("sum_of_differences", "sad INTEGER", 3..=3),
    called("extreme", "min|max [relu] INTEGER|u16x2|s16x2", 2..=2),
    called("dot_product", "dp4a u32|s32 u32|s32", 3..=3),
    called("dot_product", "dp2a lo|hi u32|s32 u32|s32", 3..=3),

    // Bits.
    called("truth_table", "lop3 b32", 4..=4),
    called("funnel_shift", "shf l|r clamp|wrap b32", 3..=3),
    called("find_highest", "bfind [shiftamt] u32|u64|s32|s64", 1..=1),
    called("find_nth", "fns b32", 3..=3),
    called("reverse", "brev b32|b64", 1..=1),
    called("extract", "bfe u32|u64|s32|s64", 3..=3),
    called("insert", "bfi b32|b64", 4..=4),
    called("bit_mask", "bmsk clamp|wrap b32", 2..=2),
    called("extend", "szext clamp|wrap u32|s32", 2..=2),
    called("permute", "prmt [f4e|b4e|rc8|ecl|ecr|rc16] b32", 3..=3),

    // Two or four integers in one register.
    called("packed_add2", "vadd2 PACKED", 3..=3),
    called("packed_add4", "vadd4 PACKED", 3..=3),
    called("packed_subtract2", "vsub2 PACKED", 3..=3),
    called("packed_subtract4", "vsub4 PACKED", 3..=3),
    called("packed_average2", "vavrg2 PACKED", 3..=3),
    called("packed_average4", "vavrg4 PACKED", 3..=3),
    called("packed_distance2", "vabsdiff2 PACKED", 3..=3),
    called("packed_distance4", "vabsdiff4 PACKED", 3..=3),
    called("packed_minimum2", "vmin2 PACKED", 3..=3),
    called("packed_minimum4", "vmin4 PACKED", 3..=3),
    called("packed_maximum2", "vmax2 PACKED", 3..=3),
    called("packed_maximum4", "vmax4 PACKED", 3..=3),
    called("packed_compare2", "vset2 eq|ne|lt|le|gt|ge [add] u32|s32 u32|s32", 3..=3),
    called("packed_compare4", "vset4 eq|ne|lt|le|gt|ge [add] u32|s32 u32|s32", 3..=3),

    // The same on whole registers. With `add`, a third input joins the result. The forms with `sat`,
    // `min` and `max` are left out, since a GPU does not keep the 34 bits that PTX promises for them.
    called("video_add", "vadd [add] u32|s32 u32|s32 u32|s32", 2..=3),
    called("video_subtract", "vsub [add] u32|s32 u32|s32 u32|s32", 2..=3),
    called("video_distance", "vabsdiff [add] u32|s32 u32|s32 u32|s32", 2..=3),
    called("video_minimum", "vmin [add] u32|s32 u32|s32 u32|s32", 2..=3),
    called("video_maximum", "vmax [add] u32|s32 u32|s32 u32|s32", 2..=3),
    called("video_shift_left", "vshl clamp|wrap [add] u32|s32 u32|s32 u32|s32", 2..=3),
    called("video_shift_right", "vshr clamp|wrap [add] u32|s32 u32|s32 u32|s32", 2..=3),

    // Floating point.
    called("arithmetic", "add|sub|mul [ROUNDING] [ftz] [sat] f32|f64", 2..=2),
    called("arithmetic", "fma|mad ROUNDING [ftz] [sat] f32|f64", 3..=3),
    called("arithmetic", "div ROUNDING|full|approx [ftz] f32|f64", 2..=2),
    called("arithmetic", "rcp|sqrt ROUNDING|approx [ftz] f32|f64", 1..=1),
    called("half_arithmetic", "add|sub|mul [rn] [ftz] [sat] HALF", 2..=2),
    called("half_arithmetic", "fma rn [ftz] [sat|relu] HALF", 3..=3),
    called("approximate", "rsqrt approx [ftz] f32|f64", 1..=1),
    called("approximate", "sin|cos|lg2 approx [ftz] f32", 1..=1),
    called("approximate", "ex2|tanh approx [ftz] HALF|f32", 1..=1),
    called("float_change_sign", "abs|neg [ftz] HALF|f32|f64", 1..=1),
    called("float_extreme", "min|max [ftz] [NaN] [xorsign] [abs] HALF|f32|f64", 2..=2),
    called("copy_sign", "copysign f32|f64", 2..=2),
    called("classify", "testp finite|infinite|number|notanumber|normal|subnormal f32|f64", 1..=1),

    // Comparisons.
    called("set_predicate", "setp COMPARISON REGISTER|f16|f16x2|bf16|bf16x2", 2..=3),
    called("set_value", "set COMPARISON HALF|u16|s16|u32|s32|f32 REGISTER|f16|f16x2|bf16|bf16x2", 2..=3),
    called("select_by_sign", "slct [ftz] REGISTER s32|f32", 3..=3),

    // Conversions.
    called("convert", "cvt [ROUNDING|rni|rzi|rmi|rpi] [ftz] [sat] [relu] [satfinite] CONVERTIBLE CONVERTIBLE", 1..=1),
    called("convert", "cvt rna|rn|rz [relu] [satfinite] tf32 f32", 1..=1),
    called("convert", "cvt rn|rz [relu] [satfinite] f16x2|bf16x2 f32", 2..=2),
    called("convert", "cvt rn [relu] satfinite e4m3x2|e5m2x2 f32", 2..=2),
    called("convert", "cvt rn [relu] satfinite e4m3x2|e5m2x2 f16x2", 1..=1),
    called("convert", "cvt rn [relu] f16x2 e4m3x2|e5m2x2", 1..=1),
    called("convert_and_pack", "cvt pack sat u16|s16 s32", 2..=2),
    called("convert_and_pack", "cvt pack sat u4|s4|u8|s8 s32 b32", 3..=3),

    // Atomics.
    called("atomic", "atom ATOMIC UPDATE", 2..=2),
    called_for_effect("atomic", "red ATOMIC UPDATE", 2..=2),
    called("atomic", "atom ATOMIC cas BITS", 3..=3),
    called("float_atomic", "atom ATOMIC add [noftz] [v2|v4] HALF|f32|f64", 2..=5),
    called_for_effect("float_atomic", "red ATOMIC add [noftz] [v2|v4] HALF|f32|f64", 2..=5),

    // Warps and blocks.
    called("shuffle", "shfl sync up|down|bfly|idx b32", 4..=4),
    called("vote", "vote sync all|any|uni pred", 2..=2),
    called("vote", "vote sync ballot b32", 2..=2),
    called("match", "match any|all sync b32|b64", 2..=2),
    called("warp_reduce", "redux sync add|min|max u32|s32", 2..=2),
    called("warp_reduce", "redux sync and|or|xor b32", 2..=2),
    called("elect", "elect sync", 1..=1),
    called("active_mask", "activemask b32", 0..=0),
    called_for_effect("warp_barrier", "bar warp sync", 1..=1),
    called_for_effect("barrier", "bar|barrier [cta] sync [aligned]", 1..=2),
    called_for_effect("barrier", "bar|barrier [cta] arrive [aligned]", 2..=2),
    called("barrier", "bar|barrier [cta] red popc [aligned] u32", 2..=3),
    called("barrier", "bar|barrier [cta] red and|or [aligned] pred", 2..=3),

    // Asynchronous copies, and barriers in shared memory.
    called_for_effect("copy_async", "cp async ca|cg SHARED global [L2::64B|L2::128B|L2::256B]", 3..=4),
    called_for_effect("copy_in_bulk", "cp async bulk SHARED|shared::cluster global mbarrier::complete_tx::bytes", 4..=4),
    called_for_effect("copy_in_bulk", "cp async bulk global shared::cta bulk_group", 3..=3),
    called_for_effect("commit_copies", "cp async commit_group", 0..=0),
    called_for_effect("wait_for_copies", "cp async wait_group", 1..=1),
    called_for_effect("wait_for_copies", "cp async wait_all", 0..=0),
    called_for_effect("arrive_after_copies", "cp async mbarrier arrive [noinc] [SHARED] b64", 1..=1),
    called_for_effect("mbarrier_init", "mbarrier init MBARRIER", 2..=2),
    called_for_effect("mbarrier_invalidate", "mbarrier inval MBARRIER", 1..=1),
    called("mbarrier_arrive", "mbarrier arrive|arrive_drop [noComplete] [expect_tx] MBARRIER", 1..=2),
    called_for_effect("mbarrier_expect", "mbarrier expect_tx MBARRIER", 2..=2),
    called("mbarrier_test", "mbarrier test_wait|try_wait [parity] MBARRIER", 2..=3),
    called("mbarrier_pending", "mbarrier pending_count b64", 1..=1),

    // Matrices.
    called("load_fragment", "wmma load a|b|c WMMA [global|SHARED] FRAGMENT", 1..=2),
    called_for_effect("store_fragment", "wmma store d WMMA [global|SHARED] f16|f32|f64|s32", 3..=10),
    called("multiply_fragments", "wmma mma WMMA second_row|second_col f16|f32 f16|f32", 20..=24),
    called("multiply_fragments", "wmma mma WMMA second_row|second_col [rn] [satfinite] f32|f64|s32 FRAGMENT FRAGMENT f32|f64|s32", 4..=24),
    called("multiply_tiles", "mma sync aligned m16n8k4|m16n8k8|m16n8k16|m16n8k32|m16n8k64|m8n8k16|m8n8k32 row second_col [rn] [satfinite] f16|f32|f64|s32 FRAGMENT|e4m3|e5m2 FRAGMENT|e4m3|e5m2 f16|f32|f64|s32", 4..=16),
    called("multiply_tiles", "mma sync aligned m8n8k4 row second_col [rn] f64 f64 f64 f64", 4..=4),
    called("load_tiles", "ldmatrix sync aligned m8n8 x1|x2|x4 [trans] [SHARED] b16", 1..=1),
    called_for_effect("store_tiles", "stmatrix sync aligned m8n8 x1|x2|x4 [trans] [SHARED] b16", 2..=5),
    called("transpose_tile", "movmatrix sync aligned m8n8 trans b16", 1..=1),
];
