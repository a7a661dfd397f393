/* A test double for NVIDIA's driver, NVML and cuBLAS, in one library. It runs snug's PTX on the CPU, and ends the
 * process if a rule of the real driver is broken. What it does says nothing of any GPU's speed.
 *
 * - FAKE_CUDA_CARDS is NAME,CAPABILITY,TOTAL_MIB,FREE_MIB[,TRAITS];... The traits are letters: i for integrated, p for
 *   prohibited, m for a MIG slice, s for slow fp16, f for few processors, w for an H100's many, and g to grant
 *   more memory than there is.
 * - FAKE_CUDA_VERSION is what cuDriverGetVersion gives, and FAKE_CUDA_BLAS_VERSION what cublasGetVersion does.
 * - FAKE_CUDA_NO_ALGORITHM=1 has cuBLASLt's heuristic find nothing.
 * - FAKE_CUDA_FAIL is FUNCTION:FIRST:LAST:CODE, and fails those calls of it, counted from 1. * is any function outside
 *   the probe, and the code -1 crashes.
 * - FAKE_CUDA_POISON is FIRST:LAST, and puts a NaN in the gradient of those fp16 launches of `loss`.
 * - FAKE_CUDA_SKEW scales cuBLAS's products, as a faulty card might.
 * - FAKE_CUDA_COST is described in costing.h.
 * - FAKE_CUDA_LOG names a file for each function's count of calls, the images loaded of each target (sm_50), the peak
 *   of memory, and the most instructions that the threads of one launch ran. */
#ifndef SNUG_TESTS_FAKE_CUDA_DOUBLE_H
#define SNUG_TESTS_FAKE_CUDA_DOUBLE_H

#include "../ptx/ptx.h"
#include "device/gpu/driver.h"
#include "machine/cublas_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(name, ...) __attribute__((visibility("default"))) int name(__VA_ARGS__);
CUDA_FUNCTIONS(DECLARE)
CUBLAS_FUNCTIONS(DECLARE)
CUBLASLT_FUNCTIONS(DECLARE)
NVML_FUNCTIONS(DECLARE)

typedef struct fake_card {
    char name[64], traits[8];
    int capability, retained;
    size_t total_bytes, free_bytes, used_bytes;
} fake_card;

/* Of this thread's context; NULL without one. */
fake_card *current_card(void);

bool in_probe(void);

_Noreturn void break_rule(const char *rule);
#define REQUIRE(condition, rule) ((condition) ? (void)0 : break_rule(rule))

/* Calls take turns, since a job's workers each drive a card. This holds the turn until the function returns. */
int take_turn(void);
void end_turn(const int *turn);
#define TAKE_TURN() const int turn __attribute__((cleanup(end_turn), unused)) = take_turn()

/* Counts a call, and gives the code that it must fail with, or 0. */
int begin_call(const char *name, bool needs_context);
#define BEGIN(needs_context)                                                                                           \
    TAKE_TURN();                                                                                                       \
    do {                                                                                                               \
        int failure = begin_call(__func__, needs_context);                                                             \
        if (failure)                                                                                                   \
            return failure;                                                                                            \
    } while (0)

/* Zeroed. All must be given back by the end, unless a call was made to fail. */
void *resource_new(size_t bytes);
void resource_free(void *resource);
void note_memory(size_t used_bytes);
void note_image(int target);
void note_launch(uint64_t instructions);
long variable_field(const char *variable, size_t field, long otherwise);

/* Where the bytes at a device's address really are. They must lie inside one live allocation. */
char *host_view(cuda_address address, size_t bytes);
/* The live allocation of this card that holds the address; of no bytes, if none does. */
ptx_region find_allocation(uint64_t address);

/* Work waits in its stream until something needs it, so a missing wait gives a wrong answer. `argument` is copied. */
typedef void stream_work(const void *argument);
void enqueue(void *stream, stream_work *work, const void *argument, size_t bytes);
bool is_capturing(void);
void drain(void *stream);
void advance_clock(double milliseconds);

#endif
