#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#ifndef TESTS_FOLDER
#define TESTS_FOLDER "tests"
#endif

void broken(const char *file, int line, const char *claim) {
    fprintf(stderr, "%s:%d: it is not so that %s\n", file, line, claim);
    abort();
}

file_path test_file(const char *name) {
    return path_join(TESTS_FOLDER, name);
}

file_path scratch_path(const char *name) {
    const char *temporary = getenv("TMPDIR");
    return path_join(temporary ? temporary : "/tmp", format_phrase("snug-fuzz-%ld/%s", (long)getpid(), name).text);
}

file_path put_file(const char *name, slice bytes) {
    file_path path = scratch_path(name);
    require(make_folders(&(context){0}, path_parent(path.text).text));
    FILE *file = fopen(path.text, "wbe");
    require(file && fwrite(bytes.bytes, 1, bytes.length, file) == bytes.length && fclose(file) == 0);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void check_outcome(snug_status status, const char *message) {
    if (status == SNUG_FAILED)
        fprintf(stderr, "%s\n", message);
    require(status == SNUG_OK || status == SNUG_BAD_INPUT || status == SNUG_DOES_NOT_FIT);
    require((status == SNUG_OK) == !*message && !strchr(message, '\n') && utf8_valid(slice_of(message)));
}

void try_job(snug_status (*run)(snug_job *job), const char *const *flags) {
    snug_job *job = snug_job_new();
    require(job && snug_job_set(job, "threads", "1") == SNUG_OK && snug_job_set(job, "memory", "48M") == SNUG_OK);
    for (; *flags; flags += 2)
        require(snug_job_set(job, flags[0], flags[1]) == SNUG_OK);
    const snug_status status = run(job);
    check_outcome(status, snug_job_error(job));
    snug_job_free(job);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    memory_account memory = {.limit_bytes = 64 << 20, .limit_reason = "the fuzzer's limit"};
    context ctx = {.memory = &memory};
    char *input = copy_bytes(&ctx, (const char *)bytes, count);
    require(input);
    try_input(&ctx, (slice){input, count});
    release(input);
    check_outcome((snug_status)atomic_load(&ctx.status), ctx.message);
    require(atomic_load(&memory.used_bytes) == 0);
    nftw(scratch_path("").text, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return 0;
}
