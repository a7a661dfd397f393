/* Finds the quotes that are not what they seem. */
#include "markets/chain.h"

void chain_flag_quotes(context *ctx, const chain_request *request, chain *chain) {
    double *const *fields = chain->fields;
    for (size_t i = 0; i < chain->count; i++) {
        if (chain->flags[i] != QUOTE_SOUND)
            continue;
        if (fields[BID][i] > fields[ASK][i] && fields[ASK][i] >= 0)
            chain->flags[i] = QUOTE_CROSSED;
        else if (fields[QUOTED_AT][i] - fields[TRADED_AT][i] > request->max_quote_age + 1e-9)
            chain->flags[i] = QUOTE_STALE;
    }
    if (chain->ambiguities[TRADED_AT].text[0])
        chain_warn(ctx, chain,
                   "no quote is taken for stale, as %s may start with the day or the month; give --date-order",
                   chain->ambiguities[TRADED_AT].text);
    else if (chain_has(chain, TRADED_AT) && chain_has_prices(chain))
        chain_assume(ctx, chain, "stale: a contract whose \"%s\" is over %g day%s old (--max-quote-age)",
                     chain_role_name(chain, TRADED_AT), request->max_quote_age, request->max_quote_age == 1 ? "" : "s");
    else if (request->max_quote_age_given)
        chain_warn(ctx, chain, "--max-quote-age is not used, as no column says when each contract last traded");
}

/* In the money, such a premium is far below the intrinsic value, and the spot times it is not. With no contract in the
 * money, only a crypto exchange's symbols and prices too small for the spot show it. */
static bool premiums_are_in_coin(const chain *chain) {
    double *const *fields = chain->fields;
    size_t priced = 0, tiny = 0, deep = 0, fitting = 0;
    for (size_t i = 0; i < chain->count; i++) {
        const double spot = fields[SPOT][i], price = fields[QUOTE][i];
        const double intrinsic = fields[SIDE][i] * (spot - fields[STRIKE][i]);
        if (!(price > 0 && spot > 10))
            continue;
        priced++;
        tiny += price < 1 && spot > 1000;
        if (!(intrinsic > 0.03 * spot))
            continue;
        deep++;
        fitting += price < intrinsic / 4 && price * spot > intrinsic / 2 && price * spot < intrinsic + spot;
    }
    if (deep < 2)
        return chain->is_crypto && priced > 0 && tiny == priced;
    return fitting * 10 >= deep * 9;
}

void chain_convert_coin_premiums(context *ctx, chain *chain) {
    static const int prices[] = {QUOTE, BID, ASK};
    if (!premiums_are_in_coin(chain))
        return;
    for (size_t i = 0; i < chain->count; i++)
        for (size_t price = 0; price < COUNT_OF(prices); price++)
            chain->fields[prices[price]][i] *= chain->fields[SPOT][i];
    chain_warn(
        ctx, chain,
        "the premiums make sense only in units of the underlying, as in coin, so each is multiplied by the spot");
}
