/* The formula does every row; then those that need more go to their method, a block at a time. */
#include "markets/options.h"

#include "base/memory.h"
#include "markets/numerical.h"

enum { TASK_ROWS = 4096 };

typedef struct valuation {
    const pricer *pricer;
    const option_list *list;
    option_list escrowed;        /* the list as the formula takes it, with any dividends out of the spots */
    const option_values *values; /* NULL when finding volatilities */
    double *vols;
    unsigned char *statuses;
} valuation;

/* Exercising a put early earns interest on the strike and forgoes the dividends; a call is the other way round. */
static bool may_exercise_early(const option *option) {
    const double earned = option->side > 0 ? option->dividend : option->rate,
                 forgone = option->side > 0 ? option->rate : option->dividend;
    return option->american && (earned > 0 || forgone < earned || (option->side > 0 && option->escrow > 0));
}

static pricing_method method_of(const valuation *valuation, const option *option) {
    const pricing_method asked = valuation->pricer->method;
    if (!may_exercise_early(option))
        return asked == METHOD_LATTICE || (asked == METHOD_MC && valuation->values) ? asked : METHOD_ANALYTIC;
    if (asked == METHOD_LATTICE || (asked == METHOD_AUTO && valuation->pricer->prefers_lattice))
        return METHOD_LATTICE;
    return boundary_obstacle(option, valuation->values != NULL) ? METHOD_LATTICE : METHOD_BOUNDARY;
}

static bool formula_suffices(const pricer *pricer, const option_list *list) {
    return pricer->method != METHOD_LATTICE && pricer->method != METHOD_MC && !list->american && !list->all_american;
}

static void apply_formula(void *argument, size_t index, size_t worker) {
    (void)worker;
    const valuation *valuation = argument;
    const market_kernels *kernels = market_kernels_named(valuation->pricer->kernels);
    const range rows = range_chunk(valuation->list->count, TASK_ROWS, index);
    if (!valuation->values) {
        kernels->implied(&valuation->escrowed, rows, valuation->vols, valuation->statuses);
        return;
    }
    kernels->formula(&valuation->escrowed, rows, valuation->values);
    for (size_t row = rows.begin; valuation->list->dividends.count > 0 && row < rows.end; row++) {
        const option option = option_at(valuation->list, row);
        double values[VALUE_COUNT];
        value_european(&option, values);
        store_values(&option, values, valuation->values);
    }
    for (size_t row = rows.begin; valuation->values->errors && row < rows.end; row++)
        valuation->values->errors[row] = 0 * valuation->values->of[PRICE][row];
}

static bool is_usable(const valuation *valuation, option option) {
    if (valuation->values)
        return !isnan(valuation->values->of[PRICE][option.row]);
    double values[VALUE_COUNT];
    option.given *= 0;
    value_european(&option, values);
    return !isnan(values[PRICE]);
}

static bool apply_to_block(const valuation *valuation, pricing_method method, const option *block, size_t count) {
    static block_pricer *const pricers[] = {
        [METHOD_LATTICE] = lattice_price, [METHOD_MC] = monte_carlo_price, [METHOD_BOUNDARY] = boundary_price};
    pricer pricer = *valuation->pricer;
    if (method == METHOD_BOUNDARY)
        pricer.link = NULL;
    if (valuation->values)
        return pricers[method](&pricer, block, count, valuation->values);
    return search_vols(&pricer, pricers[method], block, count, valuation->vols, valuation->statuses);
}

/* To the rows that take it. `block` has room for BLOCK_ROWS options, or for all of them. */
static bool apply_method(const valuation *valuation, pricing_method method, option *block) {
    const pricer *pricer = valuation->pricer;
    size_t count = 0;
    for (size_t row = 0; row < valuation->list->count; row++) {
        const option option = option_at(valuation->list, row);
        if (method_of(valuation, &option) != method || !is_usable(valuation, option))
            continue;
        if (method != pricer->method && (pricer->method == METHOD_ANALYTIC || pricer->method == METHOD_MC))
            return fail(pricer->ctx, SNUG_BAD_INPUT,
                        "--method %s cannot price American options, which may be exercised early; use --method "
                        "boundary or lattice, or --style european",
                        pricer->method == METHOD_MC ? "mc" : "analytic");
        block[count++] = option;
        if (count == BLOCK_ROWS) {
            TRY(apply_to_block(valuation, method, block, count));
            count = 0;
        }
    }
    return count == 0 || apply_to_block(valuation, method, block, count);
}

static bool apply_formula_to_all(valuation *valuation) {
    context *ctx = valuation->pricer->ctx;
    const option_list *list = valuation->list;
    double *spots = NULL;
    valuation->escrowed = *list;
    if (list->dividends.count > 0) {
        TRY(resize(ctx, &spots, list->count, sizeof *spots));
        for (size_t row = 0; row < list->count; row++)
            spots[row] = option_at(list, row).spot;
        valuation->escrowed.terms[SPOT] = spots;
    }
    pool_run(ctx->pool, divide_up(list->count, TASK_ROWS), apply_formula, valuation);
    release(spots);
    return keep_going(ctx);
}

static bool value_all(valuation *valuation) {
    TRY(apply_formula_to_all(valuation));
    if (formula_suffices(valuation->pricer, valuation->list))
        return true;
    option *block = allocate(valuation->pricer->ctx, size_min(BLOCK_ROWS, valuation->list->count), sizeof *block);
    bool ok = block != NULL;
    for (pricing_method method = METHOD_LATTICE; ok && method <= METHOD_BOUNDARY; method++)
        ok = apply_method(valuation, method, block);
    release(block);
    return ok;
}

bool options_price(const pricer *pricer, const option_list *list, const option_values *out) {
    return value_all(&(valuation){.pricer = pricer, .list = list, .values = out});
}

bool options_imply(const pricer *pricer, const option_list *list, double *vols, unsigned char *statuses) {
    valuation valuation = {.pricer = pricer, .list = list};
    valuation.vols = vols;
    valuation.statuses = statuses;
    return value_all(&valuation);
}

method_tally options_tally(const pricer *pricer, const option_list *list, bool implies) {
    const valuation valuation = {
        .pricer = pricer, .list = list, .values = implies ? NULL : &(option_values){.errors = NULL}};
    method_tally tally = {0};
    for (size_t row = 0; !formula_suffices(pricer, list) && row < list->count; row++) {
        const option option = option_at(list, row);
        const pricing_method method = isnan(option.given) ? METHOD_ANALYTIC : method_of(&valuation, &option);
        tally.lattice += method == METHOD_LATTICE;
        tally.paths += method == METHOD_MC;
        tally.boundary += method == METHOD_BOUNDARY;
        if (method == METHOD_LATTICE && !tally.obstacle && may_exercise_early(&option))
            tally.obstacle = boundary_obstacle(&option, !implies);
    }
    return tally;
}

double options_work(const pricer *pricer, const option_list *list, bool implies) {
    const method_tally tally = options_tally(pricer, list, implies);
    const size_t nodes =
        pricer->steps * lattice_reach(pricer->steps) + pricer->steps / 2 * lattice_reach(pricer->steps / 2);
    return (double)tally.lattice * (double)nodes + (double)tally.paths * (double)options_paths(pricer);
}

phrase options_describe_method(const pricer *pricer, const option_list *list) {
    const method_tally tally = options_tally(pricer, list, false);
    const char *elsewhere = " where early exercise may pay, and otherwise the formula";
    const phrase lattice = format_phrase("a lattice of %zu steps", pricer->steps);
    if (pricer->method == METHOD_MC)
        return format_phrase("Monte Carlo, with %s and the seed %zu; Greeks and implied_vol by the formula",
                             format_counted(options_paths(pricer), "path").text, (size_t)pricer->seed);
    if (tally.lattice + tally.boundary == 0)
        return format_phrase("the formula");
    if (pricer->method == METHOD_LATTICE || (pricer->method == METHOD_AUTO && pricer->prefers_lattice))
        return format_phrase("%s%s", lattice.text, pricer->method == METHOD_AUTO ? elsewhere : "");
    if (tally.lattice == 0)
        return format_phrase("the exercise boundary%s", elsewhere);
    return format_phrase("%s for %s that the boundary method cannot price (%s); %s%s", lattice.text,
                         format_counted(tally.lattice, "option").text, tally.obstacle,
                         tally.boundary > 0 ? "for the rest, the exercise boundary" : "the formula for any other",
                         tally.boundary > 0 ? elsewhere : "");
}

double cash_dividends_value(const option_list *list, size_t row) {
    return option_at(list, row).escrow;
}

size_t cash_dividends_most(const option_list *list) {
    size_t most = 0;
    for (size_t row = 0; row < list->count; row++)
        most = size_max(most, option_at(list, row).dividends.count);
    return most;
}

double option_itm_probability(const option_list *list, size_t row) {
    const option option = option_at(list, row);
    const double spread = option.given * sqrt(option.years);
    const double d2 =
        (log(option.spot / option.strike) + (option.rate - option.dividend) * option.years) / spread - spread / 2;
    return erfc(-option.side * d2 / M_SQRT2) / 2;
}
