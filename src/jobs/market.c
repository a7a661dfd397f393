/* `snug market options`, `wheel` and `arbitrage`. Each seals its result before it writes its table, so that nothing can
 * fail once a file has appeared. */
#include "base/memory.h"
#include "jobs/csv_output.h"
#include "jobs/overwriting.h"
#include "jobs/pricing.h"
#include "markets/flags.h"

/* What any of the three may hold. */
typedef struct market_job {
    session *session;
    market_presentation out;
    market_input input;
    chain chain;
    chain_valuation valuation;
    wheel_ranking ranking;
    violation_list violations;
    quote_scan scan;
    csv_writer csv;
} market_job;

static bool refuse_overwriting(const session *session, const table_source *source, setting_id id) {
    const char *path = setting_text(&session->settings, id);
    const char *dividends = setting_text(&session->settings, SET_DIVIDEND_FILE);
    if (path && dividends && path_same_file(path, dividends))
        return fail(session->ctx, SNUG_BAD_INPUT, "--%s %s would overwrite the --dividend-file; name another file",
                    setting_table[id].name, path);
    return refuse_overwriting_inputs(session, id, source->paths);
}

static bool open_input(market_job *job) {
    session *session = job->session;
    table_source source;
    TRY(source_from_settings(session->ctx, &session->settings, session->arrays, &source));
    TRY(refuse_overwriting(session, &source, SET_OUT));
    TRY(refuse_overwriting(session, &source, SET_REPORT));
    if (!feed_suits(&source))
        TRY(session_use_threads(session));
    return market_input_open(session->ctx, &source, &job->input);
}

static bool read_chain(market_job *job) {
    chain_request request = chain_request_from_settings(&job->session->settings);
    request.kernels = job->session->runtime.allowance.kernels;
    return market_input_read_chain(job->session->ctx, &job->input, request, &job->chain);
}

static bool run_valuation(const pricer *pricer, void *valuation) {
    return chain_valuation_run(pricer, valuation);
}

static bool value_chain(market_job *job, bool fits_smiles) {
    const pricer pricer = session_pricer(job->session);
    TRY(chain_valuation_new(job->session->ctx, &job->chain, &job->valuation));
    job->valuation.fits_smiles = fits_smiles;
    if (fits_smiles)
        TRY(chain_group(job->session->ctx, &job->chain));
    return session_price(job->session, chain_valuation_work(&pricer, &job->valuation), run_valuation, &job->valuation);
}

static bool value_options(market_job *job) {
    session *session = job->session;
    const pricer pricer = session_pricer(session);
    TRY(open_input(job));
    TRY(read_chain(job));
    TRY(value_chain(job, chain_has_prices(&job->chain)));
    state_vol_sources(session->ctx, &job->chain, &job->valuation);
    chain_state_method(&job->chain, &pricer, job->valuation.vols);
    TRY(present_valuation(&job->out, &job->valuation));
    TRY(session_seal(session));
    if (job->out.report_path) {
        TRY(chain_group(session->ctx, &job->chain));
        TRY(write_smiles(session->ctx, &job->valuation, job->out.report_path));
    }
    if (!session->on_output && !setting_given(&session->settings, SET_OUT))
        return true;
    TRY(csv_open(session, &job->csv));
    write_valuation(session->ctx, &job->csv, &job->valuation, pricer.method == METHOD_MC);
    return csv_close(&job->csv);
}

static bool screen_wheel(market_job *job) {
    session *session = job->session;
    wheel_rules rules;
    TRY(wheel_rules_from_settings(session->ctx, &session->settings, &rules));
    TRY(open_input(job));
    TRY(read_chain(job));
    TRY(wheel_rank(session->ctx, &job->chain, &rules, &job->ranking));
    wheel_quote_only_picks(&job->chain, &job->ranking);
    TRY(value_chain(job, false));
    wheel_limit_delta(&rules, job->valuation.values.of[DELTA], &job->ranking);
    TRY(present_wheel(&job->out, &job->valuation, &job->ranking, &rules));
    TRY(session_seal(session));
    TRY(csv_open(session, &job->csv));
    write_wheel(&job->csv, &job->ranking, &job->valuation);
    return csv_close(&job->csv);
}

static bool scan_chain(market_job *job) {
    session *session = job->session;
    const contract_costs costs = contract_costs_from_settings(&session->settings);
    if (!read_chain(job)) {
        if (job->chain.twins && !chain_has(&job->chain, STRIKE) && !chain_has(&job->chain, SYMBOL))
            fail_within(session->ctx, "with no column \"venue\" or \"exchange\", this must be an option chain");
        return false;
    }
    TRY(violations_find(session->ctx, &job->chain, costs, &job->violations));
    TRY(present_violations(&job->out, &job->chain, &job->violations));
    TRY(session_seal(session));
    TRY(csv_open(session, &job->csv));
    write_violations(&job->csv, &job->chain, &job->violations, costs);
    return csv_close(&job->csv);
}

static void add_trade(void *csv, const crossing_trade *trade) {
    write_crossing(csv, trade);
}

/* A callback gets the rows at once. A file is published only at the end. */
static bool send_trades(void *user) {
    csv_writer *csv = user;
    return csv->to_file || csv->pending.length == 0 || csv_flush(csv);
}

static bool write_trades(market_job *job) {
    TRY(write_crossing_header(&job->csv));
    TRY(quote_scan_run(&job->scan, (trade_sink){.add = add_trade, .flush = send_trades, .user = &job->csv}));
    TRY(present_quote_scan(&job->out, &job->scan.totals, job->scan.rules));
    return session_seal(job->session);
}

static bool find_arbitrage(market_job *job) {
    session *session = job->session;
    TRY(session_refuse_gpu(session, "a scan runs on the CPU"));
    TRY(open_input(job));
    if (names_suggest_chain(market_input_names(&job->input)))
        return scan_chain(job);
    TRY(quote_scan_start(session->ctx, &job->input, quote_rules_from_settings(&session->settings), &job->scan));
    TRY(csv_open(session, &job->csv));
    write_trades(job);
    return csv_close(&job->csv);
}

typedef bool market_steps(market_job *job);

static bool run_market_job(session *session) {
    market_steps *const *steps = session->argument;
    market_job job = {.session = session, .out = market_presentation_of(session)};
    const bool ok = (*steps)(&job);
    quote_scan_free(&job.scan);
    release(job.violations.items);
    release(job.ranking.picks);
    chain_valuation_free(&job.valuation);
    chain_free(&job.chain);
    market_input_close(&job.input);
    return ok;
}

snug_status snug_market_options(snug_job *job) {
    return job_run_with(job, "market options", run_market_job, &(market_steps *){value_options});
}

snug_status snug_market_wheel(snug_job *job) {
    return job_run_with(job, "market wheel", run_market_job, &(market_steps *){screen_wheel});
}

snug_status snug_market_arbitrage(snug_job *job) {
    return job_run_with(job, "market arbitrage", run_market_job, &(market_steps *){find_arbitrage});
}
