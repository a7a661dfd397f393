/* The formula does every row; then those that need more go to their method, a block at a time. */
#include "base/memory.h"
#include "markets/numerical.h"

enum { TASK_ROWS = 4096 };

typedef struct valuation {
    const pricer *with;
    const option_list *list;
    const option_values *values; /* NULL when finding volatilities */
    double *vols;
    unsigned char *statuses;
} valuation;

/* Exercising a put early earns interest on the strike and forgoes the dividends; a call is the other way round. */
static bool may_exercise_early(const option *of) {
    const double earned = of->side > 0 ? of->dividend : of->rate, forgone = of->side > 0 ? of->rate : of->dividend;
    return of->american && (earned > 0 || forgone < earned);
}

static pricing_method method_of(const valuation *work, const option *of) {
    const pricing_method asked = work->with->method;
    if (may_exercise_early(of))
        return METHOD_LATTICE;
    return asked == METHOD_AUTO || (asked == METHOD_MC && !work->values) ? METHOD_ANALYTIC : asked;
}

static bool formula_suffices(const pricer *with, const option_list *list) {
    return with->method <= METHOD_ANALYTIC && !list->american && !list->all_american;
}

static void apply_formula(void *argument, size_t index, size_t worker) {
    (void)worker;
    const valuation *work = argument;
    const market_kernels *kernels = market_kernels_named(work->with->kernels);
    const range rows = range_chunk(work->list->count, TASK_ROWS, index);
    if (!work->values) {
        kernels->implied(work->list, rows, work->vols, work->statuses);
        return;
    }
    kernels->formula(work->list, rows, work->values);
    for (size_t row = rows.begin; work->values->errors && row < rows.end; row++)
        work->values->errors[row] = 0 * work->values->of[PRICE][row];
}

static bool is_usable(const valuation *work, option of) {
    if (work->values)
        return !isnan(work->values->of[PRICE][of.row]);
    double values[VALUE_COUNT];
    of.given *= 0;
    value_european(&of, values);
    return !isnan(values[PRICE]);
}

static bool apply_method(const valuation *work, const option *block, size_t count) {
    if (!work->values)
        return lattice_imply(work->with, block, count, work->vols, work->statuses);
    return (work->with->method == METHOD_MC ? sample_price : lattice_price)(work->with, block, count, work->values);
}

static bool value_all(valuation *work) {
    const pricer *with = work->with;
    context *ctx = with->ctx;
    pool_run(ctx->pool, divide_up(work->list->count, TASK_ROWS), apply_formula, work);
    if (formula_suffices(with, work->list))
        return keep_going(ctx);
    option *block = allocate(ctx, size_min(BLOCK_ROWS, work->list->count), sizeof *block);
    bool ok = block != NULL;
    for (size_t row = 0, count = 0; ok && row < work->list->count; row++) {
        const option of = option_at(work->list, row);
        const pricing_method method = method_of(work, &of);
        if (method != METHOD_ANALYTIC && is_usable(work, of)) {
            block[count++] = of;
            ok = with->method == METHOD_AUTO || method == with->method ||
                 fail(ctx, SNUG_BAD_INPUT,
                      "--method %s cannot price American options, which may be exercised early; use --method lattice, "
                      "or --style european",
                      with->method == METHOD_MC ? "mc" : "analytic");
        }
        if (ok && count > 0 && (count == BLOCK_ROWS || row + 1 == work->list->count)) {
            ok = apply_method(work, block, count);
            count = 0;
        }
    }
    release(block);
    return ok;
}

bool options_price(const pricer *with, const option_list *list, const option_values *out) {
    return value_all(&(valuation){with, list, out});
}

bool options_imply(const pricer *with, const option_list *list, double *vols, unsigned char *statuses) {
    return value_all(&(valuation){with, list, NULL, vols, statuses});
}

double options_work(const pricer *with, const option_list *list) {
    const valuation work = {with, list, &(option_values){.errors = NULL}};
    size_t rows = 0;
    for (size_t row = 0; !formula_suffices(with, list) && row < list->count; row++) {
        const option of = option_at(list, row);
        rows += !isnan(of.given) && method_of(&work, &of) != METHOD_ANALYTIC;
    }
    const size_t nodes = with->steps * lattice_reach(with->steps) + with->steps / 2 * lattice_reach(with->steps / 2);
    return (double)rows * (double)(with->method == METHOD_MC ? options_paths(with) : nodes);
}

double option_chance(const option_list *list, size_t row) {
    const option of = option_at(list, row);
    const double spread = of.given * sqrt(of.years);
    const double d2 = (log(of.spot / of.strike) + (of.rate - of.dividend) * of.years) / spread - spread / 2;
    return erfc(-of.side * d2 / M_SQRT2) / 2;
}
