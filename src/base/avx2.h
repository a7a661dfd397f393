/* Compiling single functions for AVX2. Off x86-64 they are ordinary functions, which nothing chooses. */
#ifndef SNUG_BASE_AVX2_H
#define SNUG_BASE_AVX2_H

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2")))
#define cpu_has_avx2() __builtin_cpu_supports("avx2")
#else
#define AVX2
#define cpu_has_avx2() 0
#endif

#endif
