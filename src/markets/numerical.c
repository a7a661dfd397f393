#include "markets/numerical.h"

#include "base/memory.h"

typedef struct put_work {
    context *ctx;
    const market_kernels *kernels;
    unit_put *puts;
    size_t count, steps;
    double *scratch; /* [workers, lattice_scratch_doubles] */
} put_work;

static void value_some(void *argument, size_t index, size_t worker) {
    const put_work *work = argument;
    const range some = range_chunk(work->count, WIDEST_LANES, index);
    if (!keep_going(work->ctx))
        return;
    if (work->steps)
        work->kernels->lattice(work->puts + some.begin, some.end - some.begin, work->steps,
                               work->scratch + worker * lattice_scratch_doubles(work->steps));
    else
        work->kernels->paths(work->puts + some.begin, some.end - some.begin);
}

bool value_puts(const pricer *with, unit_put *puts, size_t count, size_t steps) {
    context *ctx = with->ctx;
    if (with->link)
        return gpu_value_puts(ctx, with->link, with->gpu_budget_bytes, puts, count, steps);
    put_work work = {ctx, market_kernels_named(with->kernels), puts, count, steps};
    if (resize(ctx, &work.scratch, pool_size(ctx->pool) * lattice_scratch_doubles(steps), sizeof(double)))
        pool_run(ctx->pool, divide_up(count, WIDEST_LANES), value_some, &work);
    release(work.scratch);
    return succeeded(ctx);
}

void value_european(const option *of, double values[VALUE_COUNT]) {
    const option_list one = {1, {&of->side, &of->spot, &of->strike, &of->years, &of->rate, &of->dividend, &of->given}};
    option_values out = {0};
    for (size_t i = 0; i < VALUE_COUNT; i++)
        out.of[i] = &values[i];
    market_portable.formula(&one, (range){0, 1}, &out);
}

/* The best time to exercise is now, at expiry, or when the interest on the strike equals the dividends. */
void value_certain(const option *of, double values[VALUE_COUNT]) {
    const double balanced = log(of->rate * of->strike / (of->dividend * of->spot)) / (of->rate - of->dividend);
    const double earlier[] = {0, balanced};
    option certain = *of;
    certain.given = 0;
    value_european(&certain, values);
    for (size_t i = 0; of->american && i < COUNT_OF(earlier); i++) {
        double sooner[VALUE_COUNT];
        certain.years = earlier[i];
        value_european(&certain, sooner);
        sooner[THETA] = 0;
        for (size_t each = VALUE_COUNT; earlier[i] < of->years && sooner[PRICE] > values[PRICE] && each-- > 0;)
            values[each] = sooner[each];
    }
}
