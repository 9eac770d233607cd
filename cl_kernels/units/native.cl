// The vendors' instructions. emulated.cl has a stand-in for each function here.
//
// Some compilers accept another vendor's instruction and then abort the process, so each is guarded by its own macros.

// Asks the compiler to move no instruction past this point.
#define KEEP_ORDER (void)0

#if UNIT_MODE == NATIVE

typedef struct {
    uint lane;
} Wave;
#define DECLARE_WAVE(name) Wave name = {(uint)local_index() % LANES}

#define WORDS_2(words) (uint2)((words)[0], (words)[1])
#define WORDS_4(words) (uint4)(WORDS_2(words), WORDS_2((words) + 2))
#define WORDS_8(words) (uint8)(WORDS_4(words), WORDS_4((words) + 4))

#if UNIT == MMA
#if !defined(__NV_CL_C_VERSION) && !defined(__NVPTX__)
#error "mma.sync needs NVIDIA's compiler"
#endif
#define UNIT_KERNEL KERNEL
#define SHARED_ADDRESS(pointer) "r"((uint)(size_t)(pointer))

#if UNIT_TYPE == F16
#define MMA_SHAPE "m16n8k16.row.col.f32.f16.f16.f32"
#elif UNIT_TYPE == BF16
#define MMA_SHAPE "m16n8k16.row.col.f32.bf16.bf16.f32"
#else
#define MMA_SHAPE "m16n8k8.row.col.f32.tf32.tf32.f32"
#endif

FUNCTION void instruction(Wave* wave, float* c, const uint* a, const uint* b) {
    __asm__ volatile("mma.sync.aligned." MMA_SHAPE " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                     : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// Lanes 8m to 8m + 7 give the rows of 8 x 8 matrix m. Word m of each lane is its part of that matrix, or of its transpose.
FUNCTION void load_matrices(Wave* wave, uint* words, const local uint4* row, const bool transposed) {
    if (transposed)
        __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                         : SHARED_ADDRESS(row) : "memory");
    else
        __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                         : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                         : SHARED_ADDRESS(row) : "memory");
}

// Copies 16 bytes, or zeros if they are not wanted, in the background and through no register.
FUNCTION void start_copy(Wave* wave, local uint4* to, const global void* from, const bool wanted) {
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     : : SHARED_ADDRESS(to), "l"(from), "r"(wanted ? 16 : 0) : "memory");
}

// Makes a batch of the copies started since the last one.
FUNCTION void end_batch(Wave* wave) { __asm__ volatile("cp.async.commit_group;" : : : "memory"); }

// Waits for this item's batches, but for the latest `pending`. A barrier must follow before others read them.
FUNCTION void await_batches(Wave* wave, const int pending) {
    if (pending == 0) __asm__ volatile("cp.async.wait_group 0;" : : : "memory");
    if (pending == 1) __asm__ volatile("cp.async.wait_group 1;" : : : "memory");
    if (pending >= 2) __asm__ volatile("cp.async.wait_group 2;" : : : "memory");
}

FUNCTION uint rounded_to_tf32(const uint bits) {
    uint rounded;
    __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(as_float(bits)));
    return rounded;
}

// The value of the lane whose number differs from this one's in the bits of `mask`.
FUNCTION uint exchanged(Wave* wave, const uint value, const uint mask) {
    uint theirs;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(theirs) : "r"(value), "r"(mask));
    return theirs;
}

FUNCTION float quick_exp2(const float x) {
    float power;
    __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

FUNCTION uint packed_pair(const float lower, const float upper) {
    uint word;
    if (UNIT_TYPE == F16) __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(upper), "f"(lower));
    else __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(upper), "f"(lower));
    return word;
}

#elif IS_INTEL
#define quick_exp2 native_exp2
#ifndef cl_intel_subgroups
#error "dpas needs Intel's compiler"
#endif
// Half as many threads have twice the registers, which wider tiles of sums need.
#define UNIT_KERNEL __attribute__((intel_reqd_sub_group_size(LANES), annotate("num-thread-per-eu 4"))) KERNEL

#if UNIT == DPAS8
#define DpasRows int8
#define DPAS_ROWS(words) as_int8(WORDS_8(words))
#else
#define DpasRows short8
#define DPAS_ROWS(words) as_short8(WORDS_4(words))
#endif
#if UNIT_TYPE == F16
#define dpas intel_sub_group_f16_f16_matrix_mad_k16
#else
#define dpas intel_sub_group_bf16_bf16_matrix_mad_k16
#endif
// Older compilers have these functions, but do not declare them.
#ifndef cl_intel_subgroup_matrix_multiply_accumulate
float8 __attribute__((overloadable)) dpas(DpasRows, int8, float8);
#endif
#ifndef cl_intel_subgroup_local_block_io
uint8 __attribute__((overloadable)) intel_sub_group_block_read8(const local uint*);
ushort8 __attribute__((overloadable)) intel_sub_group_block_read_us8(const local ushort*);
#endif

// Sums that are only ever taken one by one would be copied to and from neighbouring registers at every turn of a loop.
typedef float8 __attribute__((aligned(4))) EightSums;

FUNCTION void instruction(Wave* wave, float* c, const uint* a, const uint* b) {
    *(EightSums*)c = dpas(DPAS_ROWS(a), as_int8(WORDS_8(b)), *(EightSums*)c);
}

// The first operand of one instruction, from 8 rows of 8 words that follow one another, in one read for the whole wave.
FUNCTION void load_rows(Wave* wave, uint* words, const local uint4* rows) {
#if UNIT == DPAS8
    const uint8 read = intel_sub_group_block_read8((const local uint*)rows);
    words[4] = read.s4, words[5] = read.s5, words[6] = read.s6, words[7] = read.s7;
#else
    const uint4 read = as_uint4(intel_sub_group_block_read_us8((const local ushort*)rows));
#endif
    words[0] = read.s0, words[1] = read.s1, words[2] = read.s2, words[3] = read.s3;
}

FUNCTION uint exchanged(Wave* wave, const uint value, const uint mask) { return intel_sub_group_shuffle_xor(value, mask); }

#else
#if !(UNIT == WMMA11 && defined(__GFX11__) || UNIT == WMMA12 && defined(__GFX12__) || \
      UNIT == MFMA && (defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)))
#error "this is not AMD's compiler for the architecture that has the instruction"
#elif defined(__AMDGCN_WAVEFRONT_SIZE__) && __AMDGCN_WAVEFRONT_SIZE__ != LANES
#error "the instruction needs waves of another size"
#endif
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define quick_exp2 native_exp2
#define UNIT_KERNEL KERNEL
// The compiler would otherwise start so many reads early that their results spill.
#undef KEEP_ORDER
#define KEEP_ORDER __builtin_amdgcn_sched_barrier(0)

FUNCTION void instruction(Wave* wave, float* c, const uint* a, const uint* b) {
#if UNIT == MFMA
    float4 d = (float4)(c[0], c[1], c[2], c[3]);
#else
    float8 d = (float8)(c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7]);
#endif
#if UNIT == MFMA && UNIT_TYPE == F16
    d = __builtin_amdgcn_mfma_f32_16x16x16f16(as_half4(WORDS_2(a)), as_half4(WORDS_2(b)), d, 0, 0, 0);
#elif UNIT == MFMA
    d = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(as_short4(WORDS_2(a)), as_short4(WORDS_2(b)), d, 0, 0, 0);
#elif UNIT == WMMA11 && UNIT_TYPE == F16
    d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(WORDS_8(a)), as_half16(WORDS_8(b)), d);
#elif UNIT == WMMA11
    d = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(as_short16(WORDS_8(a)), as_short16(WORDS_8(b)), d);
#elif UNIT_TYPE == F16
    d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(as_half8(WORDS_4(a)), as_half8(WORDS_4(b)), d);
#else
    d = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(as_short8(WORDS_4(a)), as_short8(WORDS_4(b)), d);
#endif
    c[0] = d.s0, c[1] = d.s1, c[2] = d.s2, c[3] = d.s3;
#if UNIT != MFMA
    c[4] = d.s4, c[5] = d.s5, c[6] = d.s6, c[7] = d.s7;
#endif
}

FUNCTION uint exchanged(Wave* wave, const uint value, const uint mask) {
    return __builtin_amdgcn_ds_bpermute(4 * (wave->lane ^ mask), value);
}
#endif

#endif
