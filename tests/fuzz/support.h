/* What the fuzzers share. Beyond the sanitisers' checks, a trial must free all that it allocates, and a refusal must be
 * one line of UTF-8 that blames the input or its size. */
#ifndef SNUG_TESTS_FUZZ_SUPPORT_H
#define SNUG_TESTS_FUZZ_SUPPORT_H

#include "base/files.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

/* Each fuzzer defines this. A NUL follows the input. */
void try_input(context *ctx, slice input);

_Noreturn void broken(const char *file, int line, const char *claim);
#define require(claim) ((claim) ? (void)0 : broken(__FILE__, __LINE__, #claim))

/* Within tests/. */
file_path test_file(const char *name);
/* In a folder of this process's own, which is emptied after each trial. */
file_path scratch_path(const char *name);
file_path put_file(const char *name, slice bytes);

/* Runs a job on one thread, in little memory. `flags` holds names and values in turn, and ends with NULL. */
void try_job(snug_status (*run)(snug_job *job), const char *const *flags);

#endif
