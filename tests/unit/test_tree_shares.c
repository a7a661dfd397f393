/* The built-in engine when a process does not hold all of the rows: in pages, and on ranks, which here are threads. */
#include "tree_data.h"

#include "trees/trees.h"

#include <pthread.h>

enum { MOST_RANKS = 4, ROUNDS = 3, SLACK_BYTES = 1 << 15 };

static const size_t NO_MORE_STEPS = SIZE_MAX;

typedef struct arrangement {
    size_t ranks, threads;
    size_t room_bytes[MOST_RANKS]; /* 0 for plenty */
} arrangement;

typedef struct experiment {
    settings settings;
    dataset train, valid;
    file_path folder;
} experiment;

typedef struct outcome {
    buffer model;
    measurement losses[2];
    learner_needs needs; /* of rank 0 */
} outcome;

typedef struct fake_rank {
    struct fake_team *team;
    memory_account memory;
    context ctx;
    step_peers peers;
    plan plan;
    void *model;
    pthread_t thread;
} fake_rank;

typedef struct fake_team {
    fake_rank ranks[MOST_RANKS];
    pthread_barrier_t barrier;
    size_t step;
    uint64_t *words[MOST_RANKS];
} fake_team;

static bool begin_step(context *ctx, void *user, size_t step) {
    (void)ctx;
    fake_team *team = ((fake_rank *)user)->team;
    team->step = step;
    pthread_barrier_wait(&team->barrier);
    pthread_barrier_wait(&team->barrier);
    return true;
}

static void end_step(void *user) {
    (void)user;
}

static bool sum_words(context *ctx, void *user, uint64_t *words, size_t count) {
    (void)ctx;
    const fake_rank *own = user;
    fake_team *team = own->team;
    team->words[own->peers.rank] = words;
    pthread_barrier_wait(&team->barrier);
    for (size_t rank = 1; own->peers.rank == 0 && rank < own->peers.count; rank++)
        for (size_t i = 0; i < count; i++)
            words[i] += team->words[rank][i];
    for (size_t rank = 1; own->peers.rank == 0 && rank < own->peers.count; rank++)
        memcpy(team->words[rank], words, count * sizeof *words);
    pthread_barrier_wait(&team->barrier);
    return true;
}

/* A failure would leave the others waiting, so it ends the program. */
static void *follow(void *argument) {
    fake_rank *own = argument;
    for (;;) {
        pthread_barrier_wait(&own->team->barrier);
        const size_t step = own->team->step;
        pthread_barrier_wait(&own->team->barrier);
        if (step == NO_MORE_STEPS)
            return NULL;
        if (!builtin_learner.assist(&own->ctx, own->model, step)) {
            print_error("rank %zu: %s\n", own->peers.rank, own->ctx.message);
            abort();
        }
    }
}

/* Each rank is held to the need that it states. */
static void start_rank(const experiment *experiment, arrangement how, size_t rank, fake_team *team) {
    fake_rank *own = &team->ranks[rank];
    own->team = team;
    own->ctx = (context){.memory = &own->memory};
    own->ctx.pool = pool_new(&own->ctx, how.threads);
    own->peers = (step_peers){
        .rank = rank, .count = how.ranks, .user = own, .begin = begin_step, .end = end_step, .sum_words = sum_words};
    own->plan = (plan){.kernels = "portable", .threads = how.threads, .workers = 1};
    const job_size size = {.shape = experiment->train.shape,
                           .valid_rows = experiment->valid.shape.rows,
                           .rounds = ROUNDS,
                           .threads = how.threads,
                           .ranks = how.ranks,
                           .room_bytes = how.room_bytes[rank]};
    learner_needs *needs = &own->plan.learner;
    expect(builtin_learner.needs(&own->ctx, &experiment->settings, &size, needs), "%s", own->ctx.message);
    const bool all_plan_alike = how.ranks == 1 || how.room_bytes[0] == how.room_bytes[1];
    own->memory.limit_reason = "the stated need";
    if (all_plan_alike)
        own->memory.limit_bytes = atomic_load(&own->memory.used_bytes) + needs->shared_bytes +
                                  how.threads * needs->thread_bytes + SLACK_BYTES;
    const fit_request request = {.settings = &experiment->settings,
                                 .plan = &own->plan,
                                 .train = &experiment->train,
                                 .valid = &experiment->valid,
                                 .planned_rounds = ROUNDS,
                                 .peers = how.ranks > 1 ? &own->peers : NULL};
    own->model = builtin_learner.start(&own->ctx, &request);
    expect(own->model, "rank %zu: %s", rank, own->ctx.message);
    if (rank > 0)
        pthread_create(&own->thread, NULL, follow, own);
}

static void stop_team(arrangement how, fake_team *team) {
    begin_step(NULL, team->ranks, NO_MORE_STEPS);
    for (fake_rank *each = team->ranks; each < team->ranks + how.ranks; each++) {
        if (each > team->ranks)
            pthread_join(each->thread, NULL);
        builtin_learner.free(each->model);
        pool_free(each->ctx.pool);
        assert_int_equal(atomic_load(&each->memory.used_bytes), 0);
    }
    pthread_barrier_destroy(&team->barrier);
}

static bool transfer_state(context *ctx, const experiment *experiment, void *model, bool writing) {
    state_stream stream;
    const bool ok = state_stream_open(ctx, path_join(experiment->folder.text, "state").text, writing, &stream) &&
                    builtin_learner.transfer(ctx, model, &stream);
    return state_stream_close(&stream) && ok;
}

/* Goes on from the checkpoint unless those rounds are the first, and saves one unless they are the last. */
static bool lead(context *ctx, const experiment *experiment, void *model, range rounds, outcome *out) {
    if (rounds.begin > 0)
        TRY(transfer_state(ctx, experiment, model, false));
    for (size_t round = rounds.begin; round < rounds.end; round++)
        TRY(builtin_learner.advance(ctx, model, &(double){0}));
    if (rounds.end < ROUNDS)
        return transfer_state(ctx, experiment, model, true);
    TRY(builtin_learner.measure(ctx, model, false, &out->losses[0]));
    TRY(builtin_learner.measure(ctx, model, true, &out->losses[1]));
    TRY(builtin_learner.finish(ctx, model, ROUNDS));
    return builtin_learner.save(ctx, model, &out->model);
}

static outcome fit(fixture *test, const experiment *experiment, arrangement how, range rounds) {
    fake_team *team = allocate(&test->ctx, 1, sizeof *team);
    expect_ok(test, team);
    pthread_barrier_init(&team->barrier, NULL, (unsigned)how.ranks);
    for (size_t rank = how.ranks; rank-- > 0;)
        start_rank(experiment, how, rank, team);
    fake_rank *first = team->ranks;
    outcome result = {.model.ctx = &test->ctx, .needs = first->plan.learner};
    expect(lead(&first->ctx, experiment, first->model, rounds, &result), "%s", first->ctx.message);
    stop_team(how, team);
    release(team);
    return result;
}

/* The validation rows are the last fifth, and have missing values even where the training rows have none. */
static void begin_experiment(fixture *test, dataset_shape shape, const char *choices, made_data *data,
                             experiment *out) {
    make_data(test, shape, 100000, data);
    *out = (experiment){.train = data->rows, .valid = data->rows, .folder = test->folder};
    out->settings = settings_from(test, format_phrase("%s out=%s", choices, test->folder.text).text);
    const size_t rows = out->train.shape.rows = shape.rows - shape.rows / 5;
    out->valid.shape.rows = shape.rows - rows;
    out->valid.features += rows * shape.width;
    out->valid.labels += rows;
    out->valid.weights = shape.weighted ? out->valid.weights + rows : NULL;
    for (size_t cell = 0; cell < out->valid.shape.rows * shape.width; cell += 7)
        out->valid.features[cell] = NAN;
}

static void expect_same(const outcome *wanted, outcome found, size_t trial, const char *way) {
    expect(text_equal(wanted->model.bytes, found.model.bytes), "trial %zu has another model %s", trial, way);
    for (size_t set = 0; set < 2; set++)
        expect(wanted->losses[set].value == found.losses[set].value, "trial %zu has another loss %s", trial, way);
    buffer_free(&found.model);
}

/* The deep trees have more nodes in a level than a pass counts, and the last table has two groups of lanes. */
static void any_ranks_and_any_room_give_the_same_model(void **state) {
    static const struct {
        const char *settings;
        dataset_shape shape;
    } trials[] = {{"max_depth=6", {.rows = 42000, .width = 10}},
                  {"max_depth=4 subsample=0.7 colsample_bytree=0.8 colsample_bynode=0.7 scale_pos_weight=3",
                   {.rows = 23000, .width = 10, .class_count = 2}},
                  {"max_depth=10 min_child_weight=0.1 eval_metric=mae", {.rows = 24000, .width = 9, .weighted = true}},
                  {"max_depth=3 extra_trees_share=0.5 cat_smooth=2", {.rows = 12000, .width = 9, .class_count = 3}},
                  {"max_depth=1", {.rows = 16000, .width = 4}},
                  {"max_depth=4 colsample_bylevel=0.5", {.rows = 6000, .width = 66}}};
    fixture *test = *state;
    size_t partly_held_count = 0;
    for (size_t trial = 0; trial < COUNT_OF(trials); trial++) {
        made_data data;
        experiment experiment;
        begin_experiment(test, trials[trial].shape, trials[trial].settings, &data, &experiment);
        const range all = {0, ROUNDS};
        outcome whole = fit(test, &experiment, (arrangement){.ranks = 1, .threads = 1}, all);
        const size_t nearly = whole.needs.shared_bytes + whole.needs.thread_bytes - 1;
        const outcome spilled = fit(test, &experiment, (arrangement){1, 1 + trial % 3, {1}}, all);
        const outcome partly = fit(test, &experiment, (arrangement){1, 1, {nearly}}, all);
        expect(spilled.needs.disk_bytes > 0, "trial %zu did not spill", trial);
        partly_held_count += partly.needs.pages_rows && partly.needs.disk_bytes < spilled.needs.disk_bytes;
        expect_same(&whole, spilled, trial, "on disk");
        expect_same(&whole, partly, trial, "with nearly enough room");
        expect_same(&whole, fit(test, &experiment, (arrangement){2 + trial % 3, 1 + trial % 2}, all), trial,
                    "on ranks");
        buffer_free(&whole.model);
        settings_free(&experiment.settings);
        dataset_free(&data.rows);
    }
    assert_true(partly_held_count >= 3);
}

static void a_checkpoint_goes_on_under_any_other_arrangement(void **state) {
    static const arrangement arrangements[] = {{1, 1}, {3, 1}, {1, 2, {1}}, {2, 1, {0, 1}}, {2, 1, {1, 1}}};
    fixture *test = *state;
    made_data data;
    experiment experiment;
    begin_experiment(test, (dataset_shape){.rows = 27003, .width = 3, .class_count = 3}, "max_depth=3 subsample=0.5",
                     &data, &experiment);
    outcome whole = fit(test, &experiment, arrangements[0], (range){0, ROUNDS});
    for (size_t i = 0; i < COUNT_OF(arrangements); i++) {
        fit(test, &experiment, arrangements[i], (range){0, 1});
        const arrangement next = arrangements[(i + 1) % COUNT_OF(arrangements)];
        expect_same(&whole, fit(test, &experiment, next, (range){1, ROUNDS}), i, "after resuming");
    }
    buffer_free(&whole.model);
    settings_free(&experiment.settings);
    dataset_free(&data.rows);
}

/* But for one feature's values, which are read whole to choose its cuts. */
static void a_spilled_fit_needs_no_memory_for_a_row(void **state) {
    fixture *test = *state;
    static const uint32_t numbers[50];
    settings given = settings_from(test, "max_depth=6");
    const job_size size = {.shape = {.rows = 1600000, .width = 50, .category_counts = numbers, .class_count = 6},
                           .valid_rows = 400000,
                           .rounds = 50,
                           .threads = 1,
                           .room_bytes = 1};
    learner_needs needs;
    expect_ok(test, builtin_learner.needs(&test->ctx, &given, &size, &needs));
    assert_true(needs.shared_bytes + needs.thread_bytes < 8 << 20);
    assert_in_range(needs.disk_bytes, 2000000 * (50 + 2 * 6 * 4), 2000000 * (50 + 2 * 6 * 4 + 20));
    settings_free(&given);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(any_ranks_and_any_room_give_the_same_model),
        UNIT_TEST(a_checkpoint_goes_on_under_any_other_arrangement),
        UNIT_TEST(a_spilled_fit_needs_no_memory_for_a_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
