/* Whole jobs through snug.h, with the Nth allocation or write failing, for every N. The linker sends snug's own calls
 * here, and Jansson has a hook for its. */
#include "support.h"

#include <errno.h>

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

typedef enum fault_kind { NO_FAULT, ALLOCATION, WRITE } fault_kind;

enum { LARGE_BYTES = 400000 };

/* A wrapped system call has no argument to carry this. */
static struct {
    fault_kind kind;
    atomic_long calls_left;
    size_t large_refusals; /* how many more requests for over LARGE_BYTES to refuse */
} fault;

static bool strikes(fault_kind kind, int cause) {
    bool now = fault.kind == kind && atomic_fetch_sub(&fault.calls_left, 1) == 0;
    if (now)
        errno = cause;
    return now;
}

ssize_t real_write(int descriptor, const void *bytes, size_t count) LINKED_AS(__real_write);
ssize_t failing_write(int descriptor, const void *bytes, size_t count) LINKED_AS(__wrap_write);
int failing_fsync(int descriptor) LINKED_AS(__wrap_fsync);
int real_rename(const char *from, const char *to) LINKED_AS(__real_rename);
int failing_rename(const char *from, const char *to) LINKED_AS(__wrap_rename);

void *failing_calloc(size_t count, size_t bytes) {
    if (count * bytes > LARGE_BYTES && fault.large_refusals > 0) {
        fault.large_refusals--;
        return NULL;
    }
    return strikes(ALLOCATION, ENOMEM) ? NULL : real_calloc(count, bytes);
}

void *failing_realloc(void *block, size_t bytes) {
    return strikes(ALLOCATION, ENOMEM) ? NULL : real_realloc(block, bytes);
}

/* Also writes short, as a system may. */
ssize_t failing_write(int descriptor, const void *bytes, size_t count) {
    return strikes(WRITE, ENOSPC) ? -1 : real_write(descriptor, bytes, size_min(count, 2000));
}

/* Skips the real one, to keep thousands of runs quick. */
int failing_fsync(int descriptor) {
    (void)descriptor;
    return strikes(WRITE, ENOSPC) ? -1 : 0;
}

int failing_rename(const char *from, const char *to) {
    return strikes(WRITE, ENOSPC) ? -1 : real_rename(from, to);
}

static void *failing_malloc(size_t bytes) {
    return strikes(ALLOCATION, ENOMEM) ? NULL : malloc(bytes);
}

static file_path put_table(fixture *test) {
    buffer csv = {.ctx = &test->ctx};
    buffer_add_text(&csv, "Title\nsize,colour,day,kind\n");
    for (size_t row = 0; row < 40; row++)
        buffer_format(&csv, "$%zu,%s,2024-01-%02zu,%s\n", draw_below(test, 9), row % 3 ? "red" : "blue", 1 + row % 28,
                      row % 3 ? "a" : "b");
    file_path path = put_file(test, "data.csv", buffer_slice(&csv));
    buffer_free(&csv);
    return path;
}

static uint32_t checksum_of(fixture *test, const char *path) {
    buffer bytes = {.ctx = &test->ctx};
    expect_ok(test, read_file(&test->ctx, path, &bytes));
    uint32_t sum = checksum(0, bytes.bytes, bytes.length);
    buffer_free(&bytes);
    return sum;
}

/* `out` is the job's folder or file, and `product` the file that must be right whenever the job succeeds. */
static void fail_every_call(fixture *test, snug_status (*work)(snug_job *), snug_job *job, const char *out,
                            const char *product) {
    expect(work(job) == SNUG_OK, "%s", snug_job_error(job));
    uint32_t expected = checksum_of(test, product);
    for (fault_kind kind = ALLOCATION; kind <= WRITE; kind++) {
        size_t failures = 0;
        for (long nth = 0, struck = true; struck; nth++) {
            remove_tree(out);
            atomic_store(&fault.calls_left, nth);
            fault.kind = kind;
            snug_status status = work(job);
            fault.kind = NO_FAULT;
            struck = atomic_load(&fault.calls_left) < 0;
            failures += status != SNUG_OK;
            if (status == SNUG_OK) {
                expect(checksum_of(test, product) == expected, "call %ld failed unnoticed, and changed the result",
                       nth);
                continue;
            }
            expect(struck && status == (kind == WRITE ? SNUG_FAILED : SNUG_DOES_NOT_FIT), "call %ld: %s", nth,
                   snug_job_error(job));
            expect_text(snug_job_error(job), kind == WRITE ? "No space left" : "out of memory");
            if (path_exists(path_join(out, "checkpoint.snug").text) ||
                path_exists(path_join(out, "ledger.sqlite").text))
                expect(!path_exists(product) && work(job) == SNUG_OK && checksum_of(test, product) == expected,
                       "call %ld spoilt the checkpoint", nth);
            else
                expect(!path_exists(out), "call %ld left %s behind", nth, out);
        }
        assert_true(failures >= 3);
    }
    snug_job_free(job);
}

static void fail_every_prediction(fixture *test, const char *run, const char *data) {
    const file_path csv = path_join(test->folder.text, "out.csv");
    snug_job *job = new_job((const char *[]){"run", run, "data", data, "threads", "1", "out", csv.text, NULL});
    fail_every_call(test, snug_predict, job, csv.text, csv.text);
}

static void no_failure_leaves_a_damaged_result(void **state) {
    fixture *test = *state;
    file_path data = put_table(test), run = path_join(test->folder.text, "run"),
              csv = path_join(test->folder.text, "out.csv");
    file_path config = put_text(test, "config.yaml", "model: {params: {n_estimators: 2}}\nfolds: 2\ndrop: []\n");
    json_set_alloc_funcs(failing_malloc, free);
    fail_every_call(test, snug_train,
                    new_job((const char *[]){"data", data.text, "target", "kind", "config", config.text, "threads", "1",
                                             "query", "SELECT * FROM data", "out", run.text, NULL}),
                    run.text, path_join(run.text, "model.json").text);
    /* Jansson's parser overruns its buffer if growing it fails, so only its building of values is tried. */
    json_set_alloc_funcs(malloc, free);
    fail_every_call(test, snug_predict,
                    new_job((const char *[]){"run", run.text, "data", data.text, "keep", "size", "threads", "1", "out",
                                             csv.text, NULL}),
                    csv.text, csv.text);
}

/* With a checkpoint after every round, which holds the finished bag's trees. */
static void no_failure_damages_an_average_of_bags(void **state) {
    fixture *test = *state;
    file_path data = put_table(test), run = path_join(test->folder.text, "run");
    fail_every_call(
        test, snug_train,
        new_job((const char *[]){"data", data.text, "target", "kind", "bags", "2", "set", "n_estimators=1", "set",
                                 "checkpoint_seconds=0", "resume", "true", "threads", "1", "out", run.text, NULL}),
        run.text, path_join(run.text, "model.json").text);
}

static void no_failure_leaves_part_of_an_export(void **state) {
    fixture *test = *state;
    file_path data = put_table(test), run = path_join(test->folder.text, "run");
    snug_job *training = new_job((const char *[]){"data", data.text, "target", "size", "task", "regression", "set",
                                                  "n_estimators=2", "threads", "1", "out", run.text, NULL});
    expect(snug_train(training) == SNUG_OK, "%s", snug_job_error(training));
    snug_job_free(training);
    const file_path outs[] = {path_join(test->folder.text, "out.onnx"), path_join(test->folder.text, "out.json")};
    for (size_t i = 0; i < COUNT_OF(outs); i++)
        fail_every_call(test, snug_export, new_job((const char *[]){"run", run.text, "out", outs[i].text, NULL}),
                        outs[i].text, outs[i].text);
}

/* The target follows the pair of "left" and "right". */
static void no_failure_damages_derived_features(void **state) {
    fixture *test = *state;
    buffer rows = {.ctx = &test->ctx};
    buffer_add_text(&rows, "left,right,day,y\n");
    for (size_t row = 0; row < 64; row++)
        buffer_format(&rows, "l%zu,r%zu,2024-01-%02zu,%zu\n", row % 8, row / 8 % 2, 1 + row % 28, (row + row / 8) % 2);
    file_path data = put_file(test, "data.csv", buffer_slice(&rows)), run = path_join(test->folder.text, "run");
    buffer_free(&rows);
    json_set_alloc_funcs(failing_malloc, free);
    fail_every_call(test, snug_train,
                    new_job((const char *[]){"data", data.text, "target", "y", "derive", "all", "set", "n_estimators=2",
                                             "threads", "1", "out", run.text, NULL}),
                    run.text, path_join(run.text, "model.json").text);
    json_set_alloc_funcs(malloc, free);
    fail_every_prediction(test, run.text, data.text);
}

/* With a checkpoint after every epoch. One row a batch leaves the plan nothing to shrink, which would change the bytes.
 */
static void no_failure_damages_a_net_or_its_checkpoint(void **state) {
    fixture *test = *state;
    file_path data = put_table(test), run = path_join(test->folder.text, "run");
    fail_every_call(
        test, snug_train,
        new_job((const char *[]){
            "data",       data.text, "target",  "kind",     "model", "mlp",        "epochs", "2",
            "batch-size", "1",       "set",     "hidden=4", "set",   "patience=1", "set",    "checkpoint_seconds=0",
            "resume",     "true",    "threads", "1",        "out",   run.text,     NULL}),
        run.text, path_join(run.text, "model.safetensors").text);
    fail_every_prediction(test, run.text, data.text);
}

/* SQLite's own allocations and writes are not among these; the command's tests give it a full disk. */
static void no_failure_damages_a_backtest_or_its_ledger(void **state) {
    fixture *test = *state;
    file_path data = put_table(test), run = path_join(test->folder.text, "run");
    file_path config = put_text(test, "config.yaml",
                                "target: size\ntime: day\nentity: colour\nknown: kind\nper_entity: true\n"
                                "task: regression\nfallback: pooled\nmin_history: 20\nsave_models: "
                                "true\nsave_features: true\nresume: true\nthreads: 1\nn_estimators: 1\n");
    file_path features =
        put_text(test, "features.yaml", "{lags: 1, means: [], ewms: [], spreads: [], recent: [], count: no}");
    fail_every_call(test, snug_backtest,
                    new_job((const char *[]){"data", data.text, "config", config.text, "feature-config", features.text,
                                             "recalibrate-days", "0", "out", run.text, NULL}),
                    run.text, path_join(run.text, "predictions.csv").text);
    fail_every_prediction(test, run.text, data.text);
}

static void no_failure_changes_a_search(void **state) {
    fixture *test = *state;
    file_path data = put_table(test), run = path_join(test->folder.text, "run");
    fail_every_call(test, snug_tune,
                    new_job((const char *[]){"data", data.text, "target", "kind", "n-trials", "2", "wave", "1", "set",
                                             "n_estimators=2", "space", "{\"eta\": [\"0.1\", \"0.2\"]}", "resume",
                                             "true", "threads", "1", "out", run.text, NULL}),
                    run.text, path_join(run.text, "trials.csv").text);
}

static void no_failure_damages_a_market_jobs_output(void **state) {
    fixture *test = *state;
    const file_path csv = path_join(test->folder.text, "out.csv"),
                    chain = put_text(test, "chain.csv",
                                     "type,strike,spot,years,rate,bid,ask\nput,90,100,1,0.05,2,3\nput,95,100,1,0.05,1,"
                                     "1.5\ncall,110,100,1,0.05,4,5\n"),
                    quotes = put_text(test, "quotes.csv", "time,venue,bid,ask\n1,A,10,11\n2,B,12,13\n3,B,10,11\n");
    snug_status (*const jobs[])(snug_job *) = {snug_market_options, snug_market_wheel, snug_market_arbitrage,
                                               snug_market_arbitrage};
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        fail_every_call(test, jobs[i],
                        new_job((const char *[]){"data", i + 1 < COUNT_OF(jobs) ? chain.text : quotes.text, "cash",
                                                 "1e6", "threads", "1", "out", csv.text, NULL}),
                        csv.text, csv.text);
}

static void an_arena_refused_three_times_gives_three_smaller_plans(void **state) {
    fixture *test = *state;
    enum { ROWS = 4096 };
    static double x[ROWS];
    for (size_t row = 0; row < ROWS; row++)
        x[row] = draw_unit(test);
    snug_job *job = new_job((const char *[]){"target", "y", "model", "mlp", "epochs", "1", "batch-size", "4096", "set",
                                             "micro_batch=4096", "set", "hidden=64", "valid-fraction", "0", "threads",
                                             "1", "out", test->folder.text, NULL});
    snug_job_add_column(job, "x", SNUG_DOUBLE, x, ROWS, 1);
    snug_job_add_column(job, "y", SNUG_DOUBLE, x, ROWS, 1);
    snug_job_on_notice(job, test->ctx.on_notice, test);
    fault.large_refusals = 3;
    expect(snug_train(job) == SNUG_OK, "%s", snug_job_error(job));
    expect_text(test->notices, "micro-batches of 2048\n");
    expect_text(test->notices, "micro-batches of 1024\n");
    expect_text(snug_job_json(job), "\"batch_size\": 4096, \"micro_batch\": 512");
    snug_job_free(job);
}

static void stop_at_third_round(void *job, const snug_progress *progress) {
    assert_in_range(progress->done, 1, 3);
    if (progress->done == 3)
        snug_job_stop(job);
}

static void a_stopped_job_can_be_resumed(void **state) {
    fixture *test = *state;
    file_path data = put_table(test), run = path_join(test->folder.text, "run");
    snug_job *job = new_job((const char *[]){"data", data.text, "target", "kind", "out", run.text, NULL});
    snug_job_on_progress(job, stop_at_third_round, job);
    assert_int_equal(snug_train(job), SNUG_STOPPED);
    assert_string_equal(snug_job_json(job), "{}");
    assert_int_equal(snug_job_set(job, "resume", "true"), SNUG_OK);
    snug_job_on_progress(job, NULL, NULL);
    assert_int_equal(snug_train(job), SNUG_OK);
    assert_string_equal(snug_job_error(job), "");
    assert_int_equal(snug_job_set(job, "target", NULL), SNUG_BAD_INPUT);
    assert_int_equal(snug_train(NULL), SNUG_BAD_INPUT);
    snug_job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(no_failure_leaves_a_damaged_result),
                                       UNIT_TEST(no_failure_damages_derived_features),
                                       UNIT_TEST(no_failure_leaves_part_of_an_export),
                                       UNIT_TEST(no_failure_damages_an_average_of_bags),
                                       UNIT_TEST(no_failure_damages_a_net_or_its_checkpoint),
                                       UNIT_TEST(no_failure_damages_a_backtest_or_its_ledger),
                                       UNIT_TEST(no_failure_changes_a_search),
                                       UNIT_TEST(no_failure_damages_a_market_jobs_output),
                                       UNIT_TEST(an_arena_refused_three_times_gives_three_smaller_plans),
                                       UNIT_TEST(a_stopped_job_can_be_resumed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
