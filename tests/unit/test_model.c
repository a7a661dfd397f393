/* snug_model and the pipeline beneath it, on the saved runs. The linker sends snug's allocations here. */
#include "support.h"

#include "jobs/model.h"
#include "pipeline/predict.h"

#include <dirent.h>
#include <pthread.h>

enum { THREADS = 4, REPEATS = 10, MOST_TEST_COLUMNS = 16, MOST_VALUES = 4096, MOST_ROWS = 1024 };

/* The allocation that finds this at 0 fails. */
static atomic_long allocations_left = -1;

void *failing_calloc(size_t count, size_t bytes) {
    return atomic_fetch_sub(&allocations_left, 1) == 0 ? NULL : real_calloc(count, bytes);
}

void *failing_realloc(void *block, size_t bytes) {
    return atomic_fetch_sub(&allocations_left, 1) == 0 ? NULL : real_realloc(block, bytes);
}

/* A saved run's rows as columns of text, and what snug_predict makes of their file. */
typedef struct example {
    file_path run, data;
    buffer text;
    const char *cells[MOST_ROWS + 1][MOST_TEST_COLUMNS]; /* the header first */
    snug_column columns[MOST_TEST_COLUMNS];
    size_t column_count, rows, count;
    float expected[MOST_VALUES];
    snug_model *model;
} example;

static void split_cells(example *example) {
    char *rest = example->text.bytes;
    size_t lines = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line; lines++)
        for (example->column_count = 0; line; example->column_count++) {
            expect(lines <= MOST_ROWS && example->column_count < MOST_TEST_COLUMNS, "the table is too large");
            example->cells[lines][example->column_count] = strsep(&line, ",");
        }
    example->rows = lines - 1;
    for (size_t i = 0; i < example->column_count; i++)
        example->columns[i] = (snug_column){.name = example->cells[0][i],
                                            .type = SNUG_TEXT,
                                            .values = &example->cells[1][i],
                                            .stride = MOST_TEST_COLUMNS};
}

static void copy_run(fixture *test, const char *name) {
    const file_path folder = path_join(SAVED_RUNS, name);
    DIR *listing = opendir(folder.text);
    expect(listing, "%s is missing", folder.text);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] == '.')
            continue;
        buffer bytes = {.ctx = &test->ctx};
        expect_ok(test, read_file(&test->ctx, path_join(folder.text, entry->d_name).text, &bytes));
        put_file(test, path_join(name, entry->d_name).text, buffer_slice(&bytes));
        buffer_free(&bytes);
    }
    closedir(listing);
}

static snug_job *new_predicting_job(const example *example) {
    return new_job((const char *[]){"data", example->data.text, "device", "cpu", NULL});
}

/* Opens a copy of the saved run, which is in the test's folder. */
static example *example_new(fixture *test, const char *name) {
    example *example = allocate(&test->ctx, 1, sizeof *example);
    expect(example, "no memory");
    copy_run(test, name);
    example->run = path_join(test->folder.text, name);
    const bool timed = path_exists(path_join(example->run.text, "history.csv").text);
    example->data = path_join(SAVED_RUNS, timed ? "slate.csv" : "rows.csv");
    example->text.ctx = &test->ctx;
    expect_ok(test, read_file(&test->ctx, example->data.text, &example->text));
    split_cells(example);

    snug_job *job = new_predicting_job(example);
    snug_job_set(job, "run", example->run.text);
    expect(snug_predict(job) == SNUG_OK, "%s", snug_job_error(job));
    size_t rows, width;
    const float *values = snug_job_predictions(job, &rows, &width);
    example->count = rows * width;
    expect(rows == example->rows && example->count <= MOST_VALUES, "%zu rows were predicted", rows);
    memcpy(example->expected, values, example->count * sizeof(float));
    snug_job_free(job);
    expect(snug_model_open(example->run.text, &example->model) == SNUG_OK, "%s", snug_model_error());
    assert_int_equal(snug_model_width(example->model), width);
    return example;
}

static void example_free(example *example) {
    snug_model_free(example->model);
    buffer_free(&example->text);
    release(example);
}

static snug_status predict(const snug_model *model, const example *example, float *out) {
    return snug_model_predict(model, example->columns, example->column_count, example->rows, out, example->count, NULL,
                              NULL);
}

static bool is_expected(const example *example, const float *values) {
    for (size_t i = 0; i < example->count; i++)
        if (values[i] != example->expected[i])
            return false;
    return true;
}

/* Returns its argument if all was right. Each thread's errors are its own. */
static void *predict_repeatedly(void *argument) {
    const example *example = argument;
    float values[MOST_VALUES];
    for (size_t i = 0; i < REPEATS; i++) {
        if (predict(example->model, example, values) != SNUG_OK || *snug_model_error() || !is_expected(example, values))
            return NULL;
        if (predict(NULL, example, values) != SNUG_BAD_INPUT || !strstr(snug_model_error(), "needs a model"))
            return NULL;
    }
    return argument;
}

static void check_run(fixture *test, const char *name) {
    example *example = example_new(test, name);
    remove_tree(example->run.text);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, predict_repeatedly, example), 0);
    size_t right = 0;
    for (size_t i = 0; i < THREADS; i++) {
        void *outcome;
        pthread_join(threads[i], &outcome);
        right += outcome != NULL;
    }
    expect(right == THREADS, "%s predicts otherwise from threads", name);

    size_t count;
    const void *bytes = snug_model_bytes(example->model, &count);
    snug_model *copy;
    expect(snug_model_open_bytes(bytes, count, &copy) == SNUG_OK, "%s", snug_model_error());
    snug_model_free(example->model);
    example->model = copy;
    snug_job *job = new_predicting_job(example);
    snug_job_use_model(job, copy);
    expect(snug_predict(job) == SNUG_OK, "%s", snug_job_error(job));
    expect(is_expected(example, snug_job_predictions(job, NULL, NULL)), "%s predicts otherwise from its bytes", name);
    snug_job_free(job);
    example_free(example);
}

static void an_open_model_needs_no_folder_and_serves_many_threads(void **state) {
    static const char *const names[] = {"v1_trees",      "v1_trees_classes", "v1_mlp",        "v1_timed",
                                        "v1_per_entity", "v1_lstm",          "v1_transformer"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_run(*state, names[i]);
}

/* False once `nth` is past the last allocation. */
static bool fail_allocation(const example *example, long nth, bool while_opening) {
    float values[MOST_VALUES];
    snug_model *opened = NULL;
    atomic_store(&allocations_left, nth);
    const snug_status status =
        while_opening ? snug_model_open(example->run.text, &opened) : predict(example->model, example, values);
    const bool struck = atomic_exchange(&allocations_left, -1) < 0;
    if (status != SNUG_OK) {
        expect(struck && status == SNUG_DOES_NOT_FIT && !opened, "allocation %ld: %s", nth, snug_model_error());
        expect_text(snug_model_error(), "out of memory");
        return true;
    }
    if (opened)
        assert_int_equal(predict(opened, example, values), SNUG_OK);
    expect(is_expected(example, values), "allocation %ld failed unnoticed, and changed the result", nth);
    snug_model_free(opened);
    return struck;
}

static void any_allocation_may_fail(void **state) {
    static const char *const names[] = {"v1_trees_classes", "v1_mlp", "v1_per_entity"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        example *example = example_new(*state, names[i]);
        for (int opening = 0; opening < 2; opening++) {
            long nth = 0;
            while (fail_allocation(example, nth, opening))
                nth++;
            assert_true(nth > 10);
        }
        example_free(example);
    }
}

static long count_allocations(const example *example, size_t rows) {
    enum { MANY = 1 << 30 };
    float values[MOST_VALUES];
    atomic_store(&allocations_left, MANY);
    const snug_status status = snug_model_predict(example->model, example->columns, example->column_count, rows, values,
                                                  MOST_VALUES, NULL, NULL);
    const long count = MANY - atomic_exchange(&allocations_left, -1);
    expect(status == SNUG_OK, "%s", snug_model_error());
    assert_memory_equal(values, example->expected, rows * snug_model_width(example->model) * sizeof(float));
    return count;
}

static void one_record_allocates_nothing(void **state) {
    example *example = example_new(*state, "v1_trees");
    assert_int_equal(count_allocations(example, 1), 0);
    example_free(example);
}

static void an_entitys_model_is_loaded_when_it_is_first_needed(void **state) {
    example *example = example_new(*state, "v1_per_entity");
    const long first = count_allocations(example, 1), again = count_allocations(example, 1);
    assert_true(again < first);
    const long others = count_allocations(example, example->rows);
    assert_true(count_allocations(example, example->rows) < others);
    example_free(example);
}

static void expect_refusal(snug_status status, const char *part) {
    expect_text(snug_model_error(), part);
    assert_int_equal(status, SNUG_BAD_INPUT);
}

static void bad_rows_and_buffers_are_named(void **state) {
    example *example = example_new(*state, "v1_trees");
    const snug_model *model = example->model;
    const size_t columns = example->column_count;
    float values[2];
    expect_refusal(snug_model_predict(model, example->columns, columns, 3, values, 2, NULL, NULL), "room for 3 floats");
    expect_refusal(snug_model_predict(model, example->columns, columns, 1, NULL, 2, NULL, NULL), "the buffer has 0");
    expect_refusal(snug_model_predict(model, NULL, 0, 1, values, 2, NULL, NULL), "no columns");
    assert_int_equal(snug_model_predict(model, NULL, 0, 0, NULL, 0, NULL, NULL), SNUG_OK);
    snug_column other = {.name = "something else", .type = SNUG_DOUBLE, .values = &(double){1}};
    expect_refusal(snug_model_predict(model, &other, 1, 1, values, 2, NULL, NULL), snug_model_column(model, 0));
    other.values = NULL;
    expect_refusal(snug_model_predict(model, &other, 1, 1, values, 2, NULL, NULL), "needs values");
    other.name = NULL;
    expect_refusal(snug_model_predict(model, &other, 1, 1, values, 2, NULL, NULL), "columns[0] needs a name");
    assert_null(snug_model_class(model, 0));
    example_free(example);
}

static void damaged_bytes_and_folders_are_refused(void **state) {
    fixture *test = *state;
    example *example = example_new(test, "v1_per_entity");
    size_t count;
    const char *original = snug_model_bytes(example->model, &count);
    char *bytes = copy_bytes(&test->ctx, original, count);
    snug_model *model;
    expect_refusal(snug_model_open_bytes(bytes, 0, &model), "is not a snug model");
    expect_refusal(snug_model_open_bytes(bytes, count - 1, &model), "cut short");
    bytes[count / 2] ^= 1;
    expect_refusal(snug_model_open_bytes(bytes, count, &model), "checksum");
    /* Cut short behind a right checksum, it is refused unless it ends between two entities. */
    for (size_t length = 13; length < count - 8; length += 1 + count / 50) {
        memcpy(bytes, original, length);
        const uint32_t sum = checksum(0, bytes, length);
        memcpy(bytes + length, &sum, sizeof sum);
        if (snug_model_open_bytes(bytes, length + sizeof sum, &model) == SNUG_OK)
            expect(original[length - 1] == '\0', "%zu bytes were accepted", length);
        snug_model_free(model);
    }
    memcpy(bytes, original, count);
    static const char key[] = "\"forecast\":{\"recipe";
    char *recipe = memmem(bytes, count, key, strlen(key));
    expect(recipe, "the run has no recipe to lose");
    recipe[strlen(key) - 1] = 'E';
    const uint32_t mended = checksum(0, bytes, count - sizeof mended);
    memcpy(bytes + count - sizeof mended, &mended, sizeof mended);
    expect_refusal(snug_model_open_bytes(bytes, count, &model), "no recipe");
    bytes[strlen("snug model ")] = '2';
    expect_refusal(snug_model_open_bytes(bytes, count, &model), "newer snug");
    release(bytes);
    put_text(test, "v1_per_entity/models.sqlite", "overwritten");
    expect_refusal(snug_model_open(example->run.text, &model), "models.sqlite");
    expect_refusal(snug_model_open(path_join(test->folder.text, "absent").text, &model), "no such folder");
    expect_refusal(snug_model_open(NULL, &model), "not NULL");
    assert_null(model);
    example_free(example);
}

static void members_are_averaged_by_their_weights(void **state) {
    fixture *test = *state;
    example *trees = example_new(test, "v1_trees"), *net = example_new(test, "v1_mlp");
    assert_int_equal(trees->count, net->count);
    member members[] = {trees->model->pipeline.members[0], net->model->pipeline.members[0]};
    members[0].weight = 0.25;
    members[1].weight = 0.75;
    pipeline blend = trees->model->pipeline;
    blend.members = members;
    blend.member_count = COUNT_OF(members);
    const table_source file = {.paths = &(text_list){.items = (char *[]){trees->data.text}, .count = 1}};
    input_source source;
    prediction_input input;
    prediction_notes notes;
    float values[MOST_VALUES];
    expect_ok(test, input_source_make(&test->ctx, &blend.input, &file, NULL, &source));
    expect_ok(test, prediction_input_read(&test->ctx, &blend, &source.source, &input));
    expect_ok(test, pipeline_predict(&test->ctx, &blend, &input, &net->model->device, values, &notes));
    for (size_t i = 0; i < trees->count; i++)
        assert_true(values[i] == (float)(0.25 * trees->expected[i] + 0.75 * net->expected[i]));
    prediction_notes_free(&notes);
    prediction_input_free(&input);
    input_source_free(&source);
    example_free(trees);
    example_free(net);
}

static void a_results_numbers_are_found_by_their_paths(void **state) {
    fixture *test = *state;
    double x[40];
    for (size_t row = 0; row < COUNT_OF(x); row++)
        x[row] = (double)(row % 7);
    snug_job *job = new_job((const char *[]){"target", "y", "task", "regression", "set", "n_estimators=3", "device",
                                             "cpu", "out", test->folder.text, NULL});
    assert_true(isnan(snug_job_number(job, "metrics.rmse")));
    snug_job_add_column(job, "x.1", SNUG_DOUBLE, x, COUNT_OF(x), 1);
    snug_job_add_column(job, "y", SNUG_DOUBLE, x, COUNT_OF(x), 1);
    expect(snug_train(job) == SNUG_OK, "%s", snug_job_error(job));
    json_t *result = json_parse(&test->ctx, "the result", slice_of(snug_job_json(job)));
    assert_true(snug_job_number(job, "metrics.rmse") == json_number_at(json_object_get(result, "metrics"), "rmse"));
    assert_true(snug_job_number(job, "importance.x.1") == 1);
    static const char *const no_numbers[] = {"",       "metrics", "metrics.", "metrics.rmse.0", "target.name",
                                             "absent", NULL};
    for (size_t i = 0; i < COUNT_OF(no_numbers); i++)
        assert_true(isnan(snug_job_number(job, no_numbers[i])));
    json_decref(result);
    snug_job_free(job);
}

static void count_notice(void *count, const char *text) {
    *(size_t *)count += strstr(text, "snug_model_predict_double") != NULL;
}

static void a_far_target_is_predicted_in_doubles(void **state) {
    enum { ROWS = 100 };
    const fixture *test = *state;
    const file_path run = path_join(test->folder.text, "far");
    double x[ROWS], y[ROWS], from_job[ROWS], from_model[ROWS];
    float rounded[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        x[row] = (double)(row % 4);
        y[row] = 1.7e9 + 10.5 * x[row];
    }
    snug_job *trainer = new_job((const char *[]){"target", "y", "device", "cpu", "out", run.text, NULL});
    snug_job_add_column(trainer, "x", SNUG_DOUBLE, x, ROWS, 1);
    snug_job_add_column(trainer, "y", SNUG_DOUBLE, y, ROWS, 1);
    expect(snug_train(trainer) == SNUG_OK, "%s", snug_job_error(trainer));
    assert_int_equal(snug_job_predictions_double(trainer, from_job, ROWS), 0);
    snug_job *job = new_job((const char *[]){"run", run.text, NULL});
    snug_job_add_column(job, "x", SNUG_DOUBLE, x, ROWS, 1);
    expect(snug_predict(job) == SNUG_OK, "%s", snug_job_error(job));
    assert_int_equal(snug_job_predictions_double(job, NULL, 0), ROWS);
    assert_int_equal(snug_job_predictions_double(job, from_job, ROWS), ROWS);

    snug_model *model;
    const snug_column column = {.name = "x", .type = SNUG_DOUBLE, .values = x};
    size_t notices = 0;
    assert_int_equal(snug_model_open(run.text, &model), SNUG_OK);
    assert_int_equal(snug_model_predict_double(model, &column, 1, ROWS, from_model, ROWS, count_notice, &notices),
                     SNUG_OK);
    assert_int_equal(notices, 0);
    assert_int_equal(snug_model_predict(model, &column, 1, ROWS, rounded, ROWS, count_notice, &notices), SNUG_OK);
    assert_int_equal(notices, 1);
    for (size_t row = 0; row < ROWS; row++) {
        assert_true(fabs(from_model[row] - y[row]) < 0.1 && from_job[row] == from_model[row]);
        assert_true(rounded[row] == (float)from_model[row] &&
                    snug_job_predictions(job, NULL, NULL)[row] == rounded[row]);
    }
    expect_refusal(snug_model_predict_double(model, &column, 1, ROWS, from_model, 2, NULL, NULL), "100 doubles");
    snug_model_free(model);
    snug_job_free(trainer);
    snug_job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(an_open_model_needs_no_folder_and_serves_many_threads),
                                       UNIT_TEST(any_allocation_may_fail),
                                       UNIT_TEST(one_record_allocates_nothing),
                                       UNIT_TEST(an_entitys_model_is_loaded_when_it_is_first_needed),
                                       UNIT_TEST(bad_rows_and_buffers_are_named),
                                       UNIT_TEST(a_far_target_is_predicted_in_doubles),
                                       UNIT_TEST(damaged_bytes_and_folders_are_refused),
                                       UNIT_TEST(members_are_averaged_by_their_weights),
                                       UNIT_TEST(a_results_numbers_are_found_by_their_paths)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
