/* What `snug market wheel` prints. */
#include "present/market/parts.h"

bool write_wheel(csv_writer *csv, const wheel_ranking *ranking, const chain_valuation *valuation) {
    const chain *chain = valuation->chain;
    double *const *fields = chain->fields;
    const option_list valued = chain_options(chain, valuation->implied_vols);
    csv_words(csv, "rank|contract|type|expiry|days|strike|spot|bid|ask|spread|open_interest|contracts|premium|"
                   "collateral|annual_yield|break_even|implied_vol|delta|assignment_chance");
    TRY(csv_end_row(csv));
    for (size_t rank = 0; rank < ranking->counts[WHEEL_KEPT]; rank++) {
        const wheel_pick *pick = &ranking->picks[rank];
        const size_t i = pick->contract;
        csv_number(csv, (double)rank + 1);
        csv_contract(csv, chain, i);
        csv_text(csv, slice_of(fields[SIDE][i] > 0 ? "call" : "put"));
        csv_expiry(csv, chain, i);
        const double amounts[] = {fields[YEARS][i] * 365,
                                  fields[STRIKE][i],
                                  fields[SPOT][i],
                                  fields[BID][i],
                                  fields[ASK][i],
                                  pick->spread,
                                  fields[OPEN_INTEREST][i],
                                  pick->contracts,
                                  pick->premium,
                                  pick->collateral,
                                  pick->annual_yield,
                                  pick->break_even,
                                  valuation->implied_vols[i],
                                  valuation->values.of[DELTA][i],
                                  option_itm_probability(&valued, i)};
        for (size_t cell = 0; cell < COUNT_OF(amounts); cell++)
            csv_amount(csv, amounts[cell]);
        TRY(csv_end_row(csv));
    }
    return true;
}

/* A yield is pay for the risk of assignment, so with no limit the ranking favours the riskiest. */
static void advise_on_delta(context *ctx, const chain_valuation *valuation, const wheel_ranking *ranking) {
    const double delta = ranking->counts[WHEEL_KEPT] ? valuation->values.of[DELTA][ranking->picks[0].contract] : 0;
    if (fabs(delta) > 0.35)
        notice(ctx,
               "the highest yields go with the highest risk: the first has a delta of %.2f; --max-delta 0.3 is a "
               "common limit",
               delta);
}

bool present_wheel(const market_presentation *out, const chain_valuation *valuation, const wheel_ranking *ranking,
                   const wheel_rules *rules) {
    static const char *const keys[WHEEL_VERDICTS] = {"ranked",    "other_side", "adjusted",      "crossed",
                                                     "no_quote",  "stale",      "in_the_money",  "days",
                                                     "too_large", "spread",     "open_interest", "delta"};
    static const char *const reasons[WHEEL_VERDICTS] = {[WHEEL_ADJUSTED] = "adjusted",
                                                        [WHEEL_CROSSED] = "crossed",
                                                        [WHEEL_UNQUOTED] = "with no quote",
                                                        [WHEEL_STALE] = "stale",
                                                        [WHEEL_IN_THE_MONEY] = "in the money",
                                                        [WHEEL_DAYS] = "outside the days",
                                                        [WHEEL_TOO_LARGE] = "too large to cover",
                                                        [WHEEL_SPREAD] = "with too wide a spread",
                                                        [WHEEL_OPEN_INTEREST] = "with too little open interest",
                                                        [WHEEL_DELTA] = "with too large a delta"};
    const chain *chain = valuation->chain;
    if (isinf(rules->max_delta))
        advise_on_delta(out->ctx, valuation, ranking);
    buffer text = {.ctx = out->ctx};
    buffer_format(&text, "%s of %s", format_count(ranking->counts[WHEEL_KEPT]).text,
                  format_counted(chain->count, "contract").text);
    for (size_t i = 0, shown = 0; i < WHEEL_VERDICTS; i++)
        if (ranking->counts[i] && reasons[i])
            buffer_format(&text, "%s %s %s", shown++ ? "," : "; left out", format_count(ranking->counts[i]).text,
                          reasons[i]);
    add_chain_facts(out, chain);
    add_counts(out, "counts", keys, ranking->counts, WHEEL_VERDICTS);
    add_conclusion(out, "ranked", buffer_text(&text));
    buffer_free(&text);
    return succeeded(out->ctx);
}
