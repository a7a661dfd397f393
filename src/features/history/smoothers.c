#include "features/history/smoothers.h"

#include "base/memory.h"

typedef enum period_kind { NO_SEASON, SEASON, LONG_SEASON, PERIOD_COUNT } period_kind;

/* It keeps an average of the values at each place in its period, and a *shift*, which is an average of how far values
 * have lately been from those. Its forecast is their sum. A rate of 1 keeps only the latest, and of 0 nothing. */
typedef struct smoother {
    const char *word;
    double rate, shift_rate;
    period_kind period;
    bool extends;   /* the shift is a trend, and so grows with each period ahead */
    bool in_ratios; /* it works on logarithms */
} smoother;

/* A run's features are made again when it predicts, so these may never change. The first is the last value. */
static const smoother smoother_table[] = {
    {.word = "last", .period = NO_SEASON, .rate = 1},
    {.word = "level_fast", .period = NO_SEASON, .rate = 0.4},
    {.word = "level", .period = NO_SEASON, .rate = 0.15},
    {.word = "level_slow", .period = NO_SEASON, .rate = 0.03},
    {.word = "drift", .period = NO_SEASON, .rate = 1, .shift_rate = 0.04, .extends = true},
    {.word = "drift_fast", .period = NO_SEASON, .rate = 1, .shift_rate = 0.2, .extends = true},
    {.word = "trend", .period = NO_SEASON, .rate = 0.3, .shift_rate = 0.04, .extends = true},
    {.word = "season", .period = SEASON, .rate = 1},
    {.word = "season_drift", .period = SEASON, .rate = 1, .shift_rate = 0.06, .extends = true},
    {.word = "season_shift", .period = SEASON, .rate = 1, .shift_rate = 0.7, .extends = true},
    {.word = "season_mean", .period = SEASON, .rate = 0.25},
    {.word = "season_slow", .period = SEASON, .rate = 0.1},
    {.word = "season_trend", .period = SEASON, .rate = 0.25, .shift_rate = 0.06, .extends = true},
    {.word = "season_level", .period = SEASON, .rate = 0.25, .shift_rate = 0.3, .extends = true},
    {.word = "season_walk", .period = SEASON, .rate = 0.25, .shift_rate = 1, .extends = true},
    {.word = "season_ratio", .period = SEASON, .rate = 0.25, .shift_rate = 0.25, .extends = true, .in_ratios = true},
    {.word = "long_season", .period = LONG_SEASON, .rate = 1},
    {.word = "long_season_drift", .period = LONG_SEASON, .rate = 1, .shift_rate = 0.04},
    {.word = "long_season_level", .period = LONG_SEASON, .rate = 0.45, .shift_rate = 0.04},
    {.word = "long_season_ratio", .period = LONG_SEASON, .rate = 0.45, .shift_rate = 0.3, .in_ratios = true},
};

/* Errors are averaged over about this many values, or seasons if that is more. A seasonal smoother has a weight once it
 * has a few errors. */
enum { ERROR_VALUES = 40, ERROR_SEASONS = 3, FEWEST_ERRORS = 4, ENTITY_CHUNKS = 64 };
/* A scale is at least this share of the last value's error, so that a perfect smoother leaves room for a surprise. */
static const double LEAST_SCALE = 1e-3;

static const uint32_t NO_INDEX = UINT32_MAX;

/* 0 if the recipe has no such period. */
static size_t period_of(const history_recipe *recipe, period_kind kind) {
    return kind == NO_SEASON ? 1 : kind == LONG_SEASON ? recipe->long_season : recipe->season > 1 ? recipe->season : 0;
}

size_t smoothers_list(const history_recipe *recipe, const char *words[MOST_SMOOTHERS]) {
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(smoother_table); i++)
        if (period_of(recipe, smoother_table[i].period))
            words[count++] = smoother_table[i].word;
    return count;
}

/* A smoother is judged one step ahead, and most of the horizon ahead. */
enum { NEAR, FAR, LEAD_COUNT };

/* One entity's work. Each array has a place for each of its values or rows, and one more. */
typedef struct smoothing {
    const history *history;
    const smoothed *out;
    size_t leads[LEAD_COUNT], period;
    range rows;
    past past;
    /* For the period: the latest value at the same place that each value's forecasts may see, and that each row may. */
    uint32_t *earlier[LEAD_COUNT], *row_earlier, *visits;
    double *logarithms;
    double *averages, *shifts;  /* of the smoother, once it has seen that value */
    double *errors[LEAD_COUNT]; /* its mean absolute errors by then; NaN if there are too few */
    double *far_shares;         /* [rows]: how far each row's step is from the near lead to the far one */
    double *weights, *least_errors;
} smoothing;

static bool smoothing_new(context *ctx, smoothing *work) {
    const size_t room = work->history->timeline.most_rows + 1;
    TRY(past_new(ctx, &work->history->timeline, &work->past));
    uint32_t **const indices[] = {&work->earlier[NEAR], &work->earlier[FAR], &work->row_earlier, &work->visits};
    double **const numbers[] = {&work->logarithms,  &work->averages,   &work->shifts,  &work->errors[NEAR],
                                &work->errors[FAR], &work->far_shares, &work->weights, &work->least_errors};
    TRY(resize(ctx, indices[0], COUNT_OF(indices) * room, sizeof(uint32_t)));
    TRY(resize(ctx, numbers[0], COUNT_OF(numbers) * room, sizeof(double)));
    for (size_t i = 1; i < COUNT_OF(indices); i++)
        *indices[i] = *indices[0] + i * room;
    for (size_t i = 1; i < COUNT_OF(numbers); i++)
        *numbers[i] = *numbers[0] + i * room;
    return true;
}

static void smoothing_free(smoothing *work) {
    past_free(&work->past);
    release(work->earlier[NEAR]);
    release(work->logarithms);
}

/* The values that a forecast of value `index`, made `lead` steps before it, has seen. */
static size_t seen_before(size_t index, size_t lead) {
    return index >= lead ? index + 1 - lead : index > 0;
}

static uint32_t find_earlier(const smoothing *work, size_t seen, size_t position) {
    if (work->period == 1)
        return seen ? (uint32_t)seen - 1 : NO_INDEX;
    const size_t index = past_find_season(&work->past, seen, position, work->period);
    return index == SIZE_MAX ? NO_INDEX : (uint32_t)index;
}

static void link_period(smoothing *work, size_t period) {
    const past *past = &work->past;
    work->period = period;
    for (size_t i = 0; i < past->count; i++) {
        for (size_t lead = 0; lead < LEAD_COUNT; lead++)
            work->earlier[lead][i] = find_earlier(work, seen_before(i, work->leads[lead]), past->positions[i]);
        work->visits[i] = work->earlier[NEAR][i] == NO_INDEX ? 1 : work->visits[work->earlier[NEAR][i]] + 1;
    }
    const uint32_t *positions = work->history->timeline.positions + work->rows.begin;
    for (size_t i = 0; i < work->rows.end - work->rows.begin; i++)
        work->row_earlier[i] = find_earlier(work, past->seen[i], positions[i]);
}

/* Until an average has enough values for its rate, it is their plain mean. */
static double gain(double rate, double count) {
    return rate * count < 1 ? 1 / count : rate;
}

/* A value with no logarithm starts its place in the period afresh. */
static void smooth(smoothing *work, const smoother *smoother) {
    const double *values = smoother->in_ratios ? work->logarithms : work->past.values;
    double shift = 0, count = 0;
    for (size_t i = 0; i < work->past.count; i++) {
        const uint32_t earlier = work->earlier[NEAR][i];
        const double innovation = earlier == NO_INDEX ? NAN : values[i] - work->averages[earlier];
        work->averages[i] = values[i];
        if (!isnan(innovation) && smoother->rate < 1)
            work->averages[i] -= innovation * (1 - gain(smoother->rate, work->visits[i]));
        if (!isnan(innovation) && smoother->shift_rate > 0)
            shift += (innovation - shift) * gain(smoother->shift_rate, ++count);
        work->shifts[i] = shift;
    }
}

static double forecast(const smoothing *work, const smoother *smoother, size_t seen, uint32_t earlier,
                       uint32_t position) {
    if (earlier == NO_INDEX)
        return NAN;
    double shift = work->shifts[seen - 1];
    if (smoother->extends) {
        const double periods = (double)(position - work->past.positions[earlier]) / (double)work->period;
        shift *= 1 + smoother->rate * (periods - 1);
    }
    const double value = work->averages[earlier] + shift;
    return smoother->in_ratios ? exp(value) : value;
}

static void track_errors(smoothing *work, const smoother *smoother, size_t lead) {
    const past *past = &work->past;
    const double rate = 1 / (double)size_max(ERROR_VALUES, ERROR_SEASONS * work->history->recipe.season);
    const size_t fewest = work->period == 1 ? 1 : size_max(FEWEST_ERRORS, work->history->recipe.season / 2);
    double mean = 0;
    for (size_t i = 0, count = 0; i < past->count; i++) {
        const double error = fabs(past->values[i] - forecast(work, smoother, seen_before(i, work->leads[lead]),
                                                             work->earlier[lead][i], past->positions[i]));
        if (isfinite(error))
            mean += (error - mean) * gain(rate, (double)++count);
        work->errors[lead][i] = count >= fewest ? mean : NAN;
    }
}

/* A weight falls with the fourth power of the error. They are kept relative to the least error so far. */
static double weigh(double least, double error) {
    const double ratio = error > least ? least / error : 1;
    return ratio * ratio * ratio * ratio;
}

static void add_to_average(const smoothing *work, size_t i, double value, double error) {
    const size_t row = work->rows.begin + i;
    const double least = fmin(work->least_errors[i], error);
    const double kept = work->weights[i] * weigh(least, work->least_errors[i]), weight = weigh(least, error);
    const double share = weight / (kept + weight);
    work->out->centres[row] = kept > 0 ? work->out->centres[row] + (value - work->out->centres[row]) * share : value;
    work->out->scales[row] += (error - work->out->scales[row]) * share;
    work->weights[i] = kept + weight;
    work->least_errors[i] = least;
}

static void forecast_rows(const smoothing *work, const smoother *smoother, double *forecasts) {
    for (size_t row = work->rows.begin, i = 0; row < work->rows.end; row++, i++) {
        const size_t seen = work->past.seen[i];
        forecasts[row] = forecast(work, smoother, seen, work->row_earlier[i], work->history->timeline.positions[row]);
        if (!isfinite(forecasts[row]))
            continue;
        const double near = work->errors[NEAR][seen - 1], far = work->errors[FAR][seen - 1];
        const double error = near + (far - near) * work->far_shares[i];
        if (smoother == smoother_table)
            work->out->last_errors[row] = error;
        if (isfinite(error))
            add_to_average(work, i, forecasts[row], error);
    }
}

/* Until a smoother has an error, the centre is the last value, with a scale of 0. */
static void start_rows(smoothing *work) {
    const past *past = &work->past;
    size_t first_negative = past->count;
    for (size_t i = past->count; i-- > 0;) {
        work->logarithms[i] = past->values[i] > 0 ? log(past->values[i]) : NAN;
        first_negative = past->values[i] < 0 ? i : first_negative;
    }
    for (size_t row = work->rows.begin, i = 0; row < work->rows.end; row++, i++) {
        const size_t seen = past->seen[i];
        const double lead = seen ? work->history->timeline.positions[row] - past->positions[seen - 1] : 1;
        work->far_shares[i] = lead > 1 ? sqrt(fmin(1, (lead - 1) / fmax(1, (double)work->leads[FAR] - 1))) : 0;
        work->weights[i] = 0;
        work->least_errors[i] = INFINITY;
        work->out->centres[row] = seen ? past->values[seen - 1] : NAN;
        work->out->scales[row] = 0;
        work->out->last_errors[row] = NAN;
        work->out->never_negative[row] = seen <= first_negative;
    }
}

static void smooth_entity(smoothing *work, size_t entity) {
    const history *history = work->history;
    work->rows = entity_rows(&history->timeline, entity);
    work->period = 0;
    past_collect(&history->timeline, entity, history->sources[0], true, &work->past);
    start_rows(work);
    double *const *forecasts = work->out->forecasts;
    for (const smoother *smoother = smoother_table; smoother < smoother_table + COUNT_OF(smoother_table); smoother++) {
        const size_t period = period_of(&history->recipe, smoother->period);
        if (!period)
            continue;
        if (period != work->period)
            link_period(work, period);
        smooth(work, smoother);
        for (size_t lead = 0; lead < LEAD_COUNT; lead++)
            track_errors(work, smoother, lead);
        forecast_rows(work, smoother, *forecasts++);
    }
    for (size_t row = work->rows.begin; row < work->rows.end; row++)
        work->out->scales[row] = fmax(work->out->scales[row], LEAST_SCALE * work->out->last_errors[row]);
}

typedef struct smoothing_job {
    context *ctx;
    smoothing blank;
} smoothing_job;

static void smooth_chunk(void *argument, size_t chunk, size_t worker) {
    (void)worker;
    const smoothing_job *job = argument;
    smoothing work = job->blank;
    const size_t count = work.history->timeline.entity_count;
    range entities = range_chunk(count, divide_up(count, ENTITY_CHUNKS), chunk);
    for (bool ok = smoothing_new(job->ctx, &work); ok && entities.begin < entities.end; entities.begin++)
        smooth_entity(&work, entities.begin);
    smoothing_free(&work);
}

bool smoothers_run(context *ctx, const history *history, const smoothed *out) {
    const history_recipe *recipe = &history->recipe;
    const size_t count = history->timeline.entity_count;
    const size_t far = size_max(1, divide_up(3 * recipe->horizon, 4));
    smoothing_job job = {
        .ctx = ctx,
        .blank = {.history = history, .out = out, .leads = {[NEAR] = 1, [FAR] = far + recipe->label_delay}}};
    if (count > 0)
        pool_run(ctx->pool, divide_up(count, divide_up(count, ENTITY_CHUNKS)), smooth_chunk, &job);
    return succeeded(ctx);
}
