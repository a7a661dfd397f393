/* Options from a program's own arrays, which are used where they lie. */
#include "jobs/pricing.h"

typedef struct array_call {
    option_list list;
    bool implies;
    double *answers;         /* prices, or implied volatilities */
    double *greeks, *errors; /* either may be NULL */
    unsigned char *statuses; /* if it implies */
} array_call;

static bool compute_arrays(const pricer *pricer, void *user) {
    const array_call *call = user;
    if (call->implies)
        return options_imply(pricer, &call->list, call->answers, call->statuses);
    option_values out = {.of[PRICE] = call->answers, .errors = call->errors};
    for (size_t i = DELTA; call->greeks && i < VALUE_COUNT; i++)
        out.of[i] = call->greeks + (i - DELTA) * call->list.count;
    return options_price(pricer, &call->list, &out);
}

static bool check_arrays(context *ctx, const array_call *call) {
    const void *const results[] = {call->answers, call->statuses};
    for (size_t i = 0; i <= (size_t)TERM_COUNT + call->implies; i++)
        if (!(i < TERM_COUNT ? call->list.terms[i] : results[i - TERM_COUNT]))
            return fail(ctx, SNUG_BAD_INPUT,
                        "array %zu of this call is NULL, and only the Greeks and the errors may be", i + 1);
    return true;
}

static bool arrays_job(session *session) {
    array_call call = *(const array_call *)session->argument;
    TRY(check_arrays(session->ctx, &call));
    call.list.all_american = setting_is(&session->settings, SET_STYLE, "american");
    if (setting_given(&session->settings, SET_DIVIDEND_FILE))
        return fail(session->ctx, SNUG_BAD_INPUT,
                    "--dividend-file needs a chain with dates, and these arrays have only years to expiry");
    const pricer pricer = session_pricer(session);
    if (!call.implies && pricer.method != METHOD_LATTICE && options_tally(&pricer, &call.list, false).obstacle)
        notice(session->ctx, "method: %s", options_describe_method(&pricer, &call.list).text);
    const double runs = pricer.method == METHOD_MC ? !call.implies : call.implies || call.greeks ? LATTICE_RUNS : 1;
    return session_price(session, runs * options_work(&pricer, &call.list, call.implies), compute_arrays, &call);
}

snug_status snug_option_prices(snug_job *job, size_t count, const double *side, const double *spot,
                               const double *strike, const double *years, const double *rate, const double *dividend,
                               const double *vol, double *prices, double *greeks, double *errors) {
    array_call call = {.list = {.count = count, .terms = {side, spot, strike, years, rate, dividend, vol}}};
    call.answers = prices;
    call.greeks = greeks;
    call.errors = errors;
    return job_run_with(job, "market options", arrays_job, &call);
}

snug_status snug_option_vols(snug_job *job, size_t count, const double *side, const double *spot, const double *strike,
                             const double *years, const double *rate, const double *dividend, const double *price,
                             double *vols, unsigned char *statuses) {
    array_call call = {.list = {.count = count, .terms = {side, spot, strike, years, rate, dividend, price}},
                       .implies = true};
    call.answers = vols;
    call.statuses = statuses;
    return job_run_with(job, "market options", arrays_job, &call);
}
