#include "features/derived/pairs.h"

#include "base/memory.h"
#include "base/pool.h"

#include <stdlib.h>

/* The search is held to about a second: so many columns, and so many rows of one mean. */
enum { MOST_COLUMNS = 20, MOST_TRIED = MOST_COLUMNS * (MOST_COLUMNS - 1) / 2, MOST_ROWS = 1 << 16 };
enum { LANES = 8 }; /* trials at once, which bounds their memory */

/* Among the pairs tried, noise would reach this about once in a hundred fits. */
static const double LEAST_EVIDENCE = 4;

/* One column or pair, over the sampled rows. */
typedef struct trial {
    size_t first, second; /* the same, for one column */
    size_t cell_count;
    double evidence;
    float *outputs; /* [rows, 1 + width], out of fold */
} trial;

typedef struct pair_search {
    context *ctx;
    const pair_request *request;
    inner_folds sample;
    trial *singles; /* [column_count] */
    size_t single_count;
    trial pairs[MOST_TRIED]; /* whose `first` and `second` are places in `singles` */
    size_t pair_count;
} pair_search;

static size_t sampled_rows(size_t rows, size_t width) {
    return size_min(rows, MOST_ROWS / divide_up(size_max(1, width), 4));
}

static bool take_sample(context *ctx, pair_search *search) {
    const inner_folds *all = search->request->folds;
    inner_folds *sample = &search->sample;
    *sample = (inner_folds){.rows.count = sampled_rows(all->rows.count, search->request->target->width),
                            .count = all->count,
                            .split = all->split};
    TRY(resize(ctx, &sample->rows.rows, sample->rows.count, sizeof(uint32_t)));
    TRY(resize(ctx, &sample->fold_of, sample->rows.count, sizeof(uint8_t)));
    TRY(resize(ctx, &sample->known_in, sample->rows.count, sizeof(uint8_t)));
    for (size_t i = 0; i < sample->rows.count; i++) {
        const size_t place = i * all->rows.count / sample->rows.count;
        sample->rows.rows[i] = all->rows.rows[place];
        sample->fold_of[i] = all->fold_of[place];
        sample->known_in[i] = all->known_in[place];
    }
    return true;
}

static bool fit_trial(const pair_search *search, statistics_key key, trial *trial) {
    const statistics_request request = {
        .key = key, .target = search->request->target, .folds = &search->sample, .most_cells = SIZE_MAX};
    TRY(resize(search->ctx, &trial->outputs, search->sample.rows.count, (1 + request.target->width) * sizeof(float)));
    target_statistics statistics;
    const bool ok = target_statistics_fit(search->ctx, &request, trial->outputs, &statistics);
    trial->cell_count = statistics.cell_count;
    target_statistics_free(&statistics);
    return ok;
}

static void drop_outputs(trial *trial) {
    release(trial->outputs);
    trial->outputs = NULL;
}

enum { MOST_TERMS = 4 };

/* The weighted partial correlation of the `which`th target with the last trial's mean, given the other trials'. */
static double partial_correlation(const pair_search *search, const trial *const *trials, size_t count, size_t which) {
    const averaged_target *target = search->request->target;
    const row_set rows = search->sample.rows;
    double products[MOST_TERMS][MOST_TERMS] = {{0}}, terms[MOST_TERMS];
    for (size_t at = 0; at < rows.count; at++) {
        const double weight = averaged_weight(target, rows.rows[at]);
        for (size_t i = 0; i < count; i++)
            terms[i] = trials[i]->outputs[at * (1 + target->width) + 1 + which] - target->prior[which];
        terms[count] = averaged_value(target, rows.rows[at], which) - target->prior[which];
        for (size_t i = 0; i <= count; i++)
            for (size_t j = i; j <= count; j++)
                products[i][j] += weight * terms[i] * terms[j];
    }
    const double negligible = 1e-9 * products[count][count];
    for (size_t given = 0; given + 1 < count; given++)
        for (size_t i = given + 1; products[given][given] > negligible && i <= count; i++)
            for (size_t j = i; j <= count; j++)
                products[i][j] -= products[given][i] * products[given][j] / products[given][given];
    const double own = products[count - 1][count - 1], left = products[count][count];
    return own > negligible && left > 0 ? products[count - 1][count] / sqrt(own) / sqrt(left) : 0;
}

/* Stouffer's sum, over the means. */
static double weigh_evidence(const pair_search *search, const trial *const *trials, size_t count) {
    const size_t width = search->request->target->width;
    double sum = 0;
    for (size_t which = 0; which < width; which++)
        sum += partial_correlation(search, trials, count, which);
    return sum * sqrt((double)search->sample.rows.count / (double)width);
}

static statistics_key key_of_single(const pair_search *search, const trial *single) {
    return (statistics_key){.columns = {search->request->columns[single->first]}, .count = 1};
}

static void rate_single(pair_search *search, size_t index) {
    trial *single = &search->singles[index];
    *single = (trial){.first = index, .second = index};
    if (fit_trial(search, key_of_single(search, single), single))
        single->evidence = weigh_evidence(search, (const trial *[]){single}, 1);
    drop_outputs(single);
}

static void refit_single(pair_search *search, size_t index) {
    fit_trial(search, key_of_single(search, &search->singles[index]), &search->singles[index]);
}

static void rate_pair(pair_search *search, size_t index) {
    trial *pair = &search->pairs[index];
    const trial *first = &search->singles[pair->first], *second = &search->singles[pair->second];
    const coded_column *const *columns = search->request->columns;
    const statistics_key key = {.columns = {columns[first->first], columns[second->first]}, .count = 2};
    if (fit_trial(search, key, pair))
        pair->evidence = weigh_evidence(search, (const trial *[]){first, second, pair}, 3);
    drop_outputs(pair);
}

typedef struct trial_run {
    pair_search *search;
    size_t count;
    void (*run)(pair_search *search, size_t index);
} trial_run;

static void run_lane(void *argument, size_t lane, size_t worker) {
    (void)worker;
    const trial_run *trials = argument;
    for (size_t index = lane; index < trials->count && succeeded(trials->search->ctx); index += LANES)
        trials->run(trials->search, index);
}

static bool run_trials(pair_search *search, size_t count, void (*run)(pair_search *search, size_t index)) {
    pool_run(search->ctx->pool, LANES, run_lane, &(trial_run){.search = search, .count = count, .run = run});
    return succeeded(search->ctx) && keep_going(search->ctx);
}

static int compare_evidence(const void *left, const void *right) {
    const trial *a = left, *b = right;
    if (a->evidence != b->evidence)
        return a->evidence < b->evidence ? 1 : -1;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return (a->second > b->second) - (a->second < b->second);
}

/* A column that only renames an earlier one would repeat each of its pairs. */
static void discount_synonyms(pair_search *search) {
    bool is_synonym[MOST_COLUMNS] = {0};
    for (const trial *pair = search->pairs; pair < search->pairs + search->pair_count; pair++)
        is_synonym[pair->second] |= pair->cell_count == search->singles[pair->first].cell_count &&
                                    pair->cell_count == search->singles[pair->second].cell_count;
    for (trial *pair = search->pairs; pair < search->pairs + search->pair_count; pair++)
        if (is_synonym[pair->first] || is_synonym[pair->second])
            pair->evidence = 0;
}

static bool rate_pairs(context *ctx, pair_search *search) {
    TRY(take_sample(ctx, search));
    TRY(run_trials(search, search->request->column_count, rate_single));
    qsort(search->singles, search->request->column_count, sizeof(trial), compare_evidence);
    search->single_count = size_min(search->request->column_count, MOST_COLUMNS);
    TRY(run_trials(search, search->single_count, refit_single));
    for (size_t first = 0; first < search->single_count; first++)
        for (size_t second = first + 1; second < search->single_count; second++)
            search->pairs[search->pair_count++] = (trial){.first = first, .second = second};
    TRY(run_trials(search, search->pair_count, rate_pair));
    discount_synonyms(search);
    qsort(search->pairs, search->pair_count, sizeof(trial), compare_evidence);
    return true;
}

bool pairs_choose(context *ctx, const pair_request *request, column_pair *out, size_t *count) {
    *count = 0;
    if (request->column_count < 2 || request->most_pairs == 0 || request->target->width == 0)
        return true;
    pair_search search = {
        .ctx = ctx, .request = request, .singles = allocate(ctx, request->column_count, sizeof(trial))};
    const bool ok = search.singles && rate_pairs(ctx, &search);
    for (size_t i = 0; ok && i < size_min(search.pair_count, request->most_pairs); i++) {
        const trial *pair = &search.pairs[i];
        const size_t a = search.singles[pair->first].first, b = search.singles[pair->second].first;
        if (pair->evidence >= LEAST_EVIDENCE)
            out[(*count)++] =
                (column_pair){.first = size_min(a, b), .second = size_max(a, b), .evidence = pair->evidence};
    }
    for (size_t i = 0; i < search.single_count; i++)
        drop_outputs(&search.singles[i]);
    release(search.singles);
    release(search.sample.rows.rows);
    inner_folds_free(&search.sample);
    return ok;
}

size_t pairs_choosing_bytes(size_t rows, size_t column_count, size_t width) {
    const size_t singles = size_min(column_count, MOST_COLUMNS);
    const size_t lanes = size_min(LANES, size_max(singles, singles * (singles - 1) / 2));
    const size_t output_bytes = (1 + width) * sizeof(float);
    const size_t trial_bytes = 2 * output_bytes + sizeof(uint64_t) + 2 * sizeof(uint32_t);
    return sampled_rows(rows, width) * (singles * output_bytes + lanes * trial_bytes + sizeof(uint64_t));
}
