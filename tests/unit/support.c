#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

static void keep_notice(void *user, const char *message) {
    fixture *test = user;
    size_t length = strlen(test->notices);
    snprintf(test->notices + length, sizeof test->notices - length, "%s\n", message);
}

int fixture_set_up(void **state) {
    fixture *test = calloc(1, sizeof *test);
    *state = test;
    if (!test)
        return -1;
    test->ctx = (context){.memory = &test->memory, .on_notice = keep_notice, .notice_user = test};
    const char *temporary = getenv("TMPDIR");
    test->folder = path_join(temporary ? temporary : "/tmp", "snug-test-XXXXXX");
    return mkdtemp(test->folder.text) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int fixture_tear_down(void **state) {
    fixture *test = *state;
    pool_free(test->ctx.pool);
    size_t leaked_bytes = atomic_load(&test->memory.used_bytes);
    if (leaked_bytes)
        print_error("%zu bytes were never released\n", leaked_bytes);
    remove_tree(test->folder.text);
    free(test);
    return leaked_bytes ? -1 : 0;
}

void use_threads(fixture *test, size_t threads) {
    pool_free(test->ctx.pool);
    test->ctx.pool = pool_new(&test->ctx, threads);
    assert_int_equal(pool_size(test->ctx.pool), threads);
}

file_path put_file(fixture *test, const char *name, slice bytes) {
    file_path path = path_join(test->folder.text, name);
    expect_ok(test, make_folders(&test->ctx, path_parent(path.text).text));
    FILE *file = fopen(path.text, "wb");
    expect(file && fwrite(bytes.bytes, 1, bytes.length, file) == bytes.length && fclose(file) == 0, "cannot write %s",
           path.text);
    return path;
}

file_path put_text(fixture *test, const char *name, const char *text) {
    return put_file(test, name, slice_of(text));
}

snug_job *new_job(const char *const *settings) {
    snug_job *job = snug_job_new();
    expect(job, "no job");
    for (; *settings; settings += 2)
        expect(snug_job_set(job, settings[0], settings[1]) == SNUG_OK, "%s", snug_job_error(job));
    return job;
}

uint64_t draw_bits(fixture *test) {
    return random_bits(2024, test->draws++);
}

size_t draw_below(fixture *test, size_t limit) {
    return draw_bits(test) % limit;
}

double draw_unit(fixture *test) {
    return random_unit(2024, test->draws++);
}

void give_up_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void expect_failure(fixture *test, snug_status status, const char *part) {
    expect_text(test->ctx.message, part);
    assert_int_equal(atomic_exchange(&test->ctx.status, SNUG_OK), status);
    test->ctx.message[0] = '\0';
}

const char *real_data(void) {
    const char *named = getenv("SNUG_DATA"), *folder = named ? named : DEFAULT_REAL_DATA;
    if (!path_is_folder(folder)) {
        print_message("skipped: there is no real data in %s\n", folder);
        skip();
    }
    return folder;
}

void skip_without_engine(fixture *test) {
    expect(!getenv("SNUG_REQUIRE_ENGINES"), "%s", test->ctx.message);
    print_message("skipped: %s\n", test->ctx.message);
    skip();
    abort();
}

void expect_no_oclgrind_complaints(void) {
    const char *log = getenv("OCLGRIND_LOG");
    struct stat facts;
    expect(!log || (stat(log, &facts) == 0 && facts.st_size == 0), "Oclgrind has complaints in %s", log);
}
