/* What the unit tests share. Each test gets a fresh context and an empty folder, and must free all that it allocates.
 */
#ifndef SNUG_TESTS_SUPPORT_H
#define SNUG_TESTS_SUPPORT_H

#include "base/files.h"
#include "base/memory.h"
#include "base/pool.h"
#include "base/random.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail
#pragma pop_macro("fail")

static const size_t MIB = (size_t)1 << 20, GIB = (size_t)1 << 30;

typedef struct fixture {
    memory_account memory;
    context ctx;
    file_path folder;
    char notices[4096]; /* a line each */
    uint64_t draws;
} fixture;

int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define UNIT_TEST(function) cmocka_unit_test_setup_teardown(function, fixture_set_up, fixture_tear_down)

void use_threads(fixture *test, size_t threads);

/* Writes a file in the test's folder, making its parents, and returns its path. */
file_path put_file(fixture *test, const char *name, slice bytes);
file_path put_text(fixture *test, const char *name, const char *text);

void remove_tree(const char *path);

/* A job with these settings, which are names and values in turn, and then NULL. */
snug_job *new_job(const char *const *settings);

/* Seeded: every run of a test sees the same draws. */
uint64_t draw_bits(fixture *test);
size_t draw_below(fixture *test, size_t limit);
double draw_unit(fixture *test);

/* Ends the test with a message. cmocka's own asserts do not tell static analysis that they never return. */
_Noreturn PRINTF_LIKE(3) void give_up_at(const char *file, int line, const char *format, ...);
#define expect(condition, ...) ((condition) ? (void)0 : give_up_at(__FILE__, __LINE__, __VA_ARGS__))
#define expect_ok(test, call) expect(call, "%s failed: %s", #call, (test)->ctx.message)
#define expect_text(text, part) expect(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

/* Checks the recorded failure, and clears it. */
void expect_failure(fixture *test, snug_status status, const char *part);

/* The folder of real data. Where there is none, skips the test. */
const char *real_data(void);
/* For when XGBoost or LightGBM cannot be loaded: skips the test, or fails it under SNUG_REQUIRE_ENGINES. */
_Noreturn void skip_without_engine(fixture *test);

/* Oclgrind exits with 0 whatever it finds, so its log, if there is one, must be empty. */
void expect_no_oclgrind_complaints(void);

/* For a test that is linked with --wrap. It defines the failing ones, and snug's calls go to those. */
#define LINKED_AS(name) __asm__(#name)
void *real_calloc(size_t count, size_t bytes) LINKED_AS(__real_calloc);
void *failing_calloc(size_t count, size_t bytes) LINKED_AS(__wrap_calloc);
void *real_realloc(void *block, size_t bytes) LINKED_AS(__real_realloc);
void *failing_realloc(void *block, size_t bytes) LINKED_AS(__wrap_realloc);

#endif
