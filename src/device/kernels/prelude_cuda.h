/* What the kernels' macros mean to clang, compiling PTX with no toolkit and so no maths library. */
typedef unsigned word;
typedef unsigned long long word64;

#define ENTRY extern "C" __attribute__((global)) __attribute__((launch_bounds(GROUP_ITEMS)))
#define HELPER static inline __attribute__((device, always_inline))
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __attribute__((shared))
#define ITEM ((word)__nvvm_read_ptx_sreg_tid_x())
#define GROUP ((word)__nvvm_read_ptx_sreg_ctaid_x())
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()
#define UNROLL _Pragma("unroll")

HELPER float from_half(unsigned short bits) {
    float value;
    asm("{.reg .f16 h; mov.b16 h, %1; cvt.f32.f16 %0, h;}" : "=f"(value) : "h"(bits));
    return value;
}

HELPER unsigned short to_half(float value) {
    unsigned short bits;
    asm("{.reg .f16 h; cvt.rn.f16.f32 h, %1; mov.b16 %0, h;}" : "=h"(bits) : "f"(value));
    return bits;
}

#define LOAD_HALF(at, index) from_half(((const unsigned short *)(at))[index])
#define STORE_HALF(at, index, value) (((unsigned short *)(at))[index] = to_half(value))
#define BITS_OF(value) __builtin_bit_cast(word, value)
#define FLOAT_OF(bits) __builtin_bit_cast(float, bits)
#define EXP(x) __nvvm_ex2_approx_f((x)*1.44269504F)
#define LOG(x) (__nvvm_lg2_approx_f(x) * 0.693147181F)
#define SQRT(x) __nvvm_sqrt_rn_f(x)
