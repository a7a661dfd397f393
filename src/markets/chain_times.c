/* When a chain was quoted, and how long its contracts have left. The clock has no say, so a chain gives the same
 * answers on any day. */
#include "markets/chain.h"
#include "markets/conventions.h"
#include "markets/trading_hours.h"

/* Crypto exchanges settle at 08:00 UTC. */
static const double CRYPTO_SETTLEMENT_DAYS = 8.0 / 24;

typedef bool time_reader(slice text, char order, double *time);

static bool read_flag(context *ctx, const chain *chain, const char *flag, const char *text, time_reader *read,
                      double *time) {
    const char order = chain->data.rules.date_order;
    double other;
    if (read(slice_of(text), (char)(order ? order : 'm'), time) &&
        (order || !read(slice_of(text), 'd', &other) || other == *time))
        return true;
    return fail(ctx, SNUG_BAD_INPUT, "--%s must be a date such as 2026-01-30%s, not \"%s\"", flag,
                read == moment_read ? " or \"2026-01-30 15:45\"" : "", text);
}

static bool need_unambiguous(context *ctx, const chain *chain, int role) {
    if (!chain->ambiguities[role].text[0])
        return true;
    return fail(ctx, SNUG_BAD_INPUT,
                "%s is ambiguous: no row shows whether it starts with the day or the month; give --date-order dmy or "
                "--date-order mdy",
                chain->ambiguities[role].text);
}

static void set_as_of(chain *chain, double moment) {
    for (size_t i = 0; i < chain->count; i++)
        chain->fields[QUOTED_AT][i] = moment;
}

/* Only a contract's symbol shows that it is listed in America. */
static bool follows_new_york(const chain *chain) {
    return chain_has(chain, SYMBOL) && !chain->is_crypto;
}

static bool use_quote_dates(context *ctx, chain *chain) {
    TRY(need_unambiguous(ctx, chain, QUOTED_AT));
    double *moments = chain->fields[QUOTED_AT];
    size_t closed = 0;
    for (size_t i = 0; !chain->is_crypto && i < chain->count; i++) {
        if (!is_on_closed_day(moments[i]))
            continue;
        closed++;
        moments[i] = follows_new_york(chain) ? last_trading_moment(moments[i]) : moments[i];
    }
    chain_assume(ctx, chain, "as of: each row's \"%s\", in New York unless it has a zone%s",
                 chain_role_name(chain, QUOTED_AT),
                 closed && follows_new_york(chain) ? "; on a weekend or a holiday, the last close" : "");
    if (closed == chain->count && !follows_new_york(chain))
        chain_warn(ctx, chain, "New York was closed on \"%s\"; if the quotes are from the last close, give --as-of",
                   chain_role_name(chain, QUOTED_AT));
    return true;
}

static double latest_trade(const chain *chain) {
    double moment = NAN;
    for (size_t i = 0; !chain->has_undated_trades && i < chain->count; i++)
        moment = fmax(moment, chain->fields[TRADED_AT][i]);
    return moment;
}

/* A title says when the file was downloaded, and a timestamp may do so too. */
static bool resolve_as_of(context *ctx, const chain_request *request, chain *chain) {
    if (request->as_of) {
        chain_assume(ctx, chain, "as of: %s, as --as-of asks", moment_format(chain->fields[QUOTED_AT][0]).text);
        return true;
    }
    if (chain_has(chain, QUOTED_AT))
        return use_quote_dates(ctx, chain);
    double stated = request->title ? title_moment(request->title) : NAN, moment = last_trading_moment(stated);
    phrase source = format_phrase("from the title");
    if (isnan(stated) && chain_has(chain, TRADED_AT)) {
        TRY(need_unambiguous(ctx, chain, TRADED_AT));
        stated = latest_trade(chain);
        moment = follows_new_york(chain) && is_on_closed_day(stated) ? last_trading_moment(stated) : stated;
        source = format_phrase("the latest \"%.40s\"", chain_role_name(chain, TRADED_AT));
    }
    if (isnan(moment))
        return fail(ctx, SNUG_BAD_INPUT, "%s gives its contracts, but not when it was quoted; give --as-of DATE",
                    chain->data.name);
    set_as_of(chain, moment);
    if (moment == stated)
        chain_assume(ctx, chain, "as of: %s, %s", moment_format(moment).text, source.text);
    else
        chain_assume(ctx, chain, "as of: %s, the last close before %.16s (%s)", moment_format(moment).text,
                     moment_format(stated).text, source.text);
    return true;
}

/* The flag never replaces a contract's own expiry. */
static bool fill_expiries(context *ctx, const chain_request *request, chain *chain) {
    double day;
    if (!request->expiry)
        return true;
    TRY(read_flag(ctx, chain, "expiry", request->expiry, day_read, &day));
    size_t filled = 0;
    const bool is_counted = chain_has(chain, YEARS) || chain_has(chain, DAYS);
    for (size_t i = 0; !is_counted && !chain->ambiguities[EXPIRY].text[0] && i < chain->count; i++) {
        if (!isnan(chain->fields[EXPIRY][i]))
            continue;
        chain->fields[EXPIRY][i] = day;
        filled++;
    }
    if (filled)
        chain_assume(ctx, chain, "expiry: %s, as --expiry asks%s", date_format(day).text,
                     filled < chain->count ? ", where a contract has none" : "");
    else
        chain_warn(ctx, chain, "--expiry is not used, as the contracts have their own; --query can choose among them");
    return true;
}

static void count_years(context *ctx, chain *chain) {
    double *const *fields = chain->fields;
    for (size_t i = 0; i < chain->count; i++) {
        const double day = fields[EXPIRY][i];
        if (isnan(day))
            continue;
        const double end = chain->is_crypto
                               ? day + CRYPTO_SETTLEMENT_DAYS
                               : settlement_moment(day, rules_of_root(chain_root(chain, i)).settles_at_open);
        fields[YEARS][i] = (end - fields[QUOTED_AT][i]) / 365;
    }
    phrase early = {{0}};
    for (size_t code = 1; code < chain->roots.count; code++)
        if (rules_of_root(dictionary_word(&chain->roots, code).bytes).settles_at_open)
            early = format_phrase("%s%s%s", early.text, early.text[0] ? " and " : ", or 09:30 for ",
                                  dictionary_word(&chain->roots, code).bytes);
    chain_assume(ctx, chain, "years: calendar days over 365, until %s on the day of expiry%s",
                 chain->is_crypto ? "08:00 UTC" : "16:00 in New York", early.text);
}

bool chain_resolve_years(context *ctx, const chain_request *request, chain *chain) {
    double *const *fields = chain->fields, asked;
    TRY(fill_expiries(ctx, request, chain));
    if (request->as_of) {
        TRY(read_flag(ctx, chain, "as-of", request->as_of, moment_read, &asked));
        set_as_of(chain, asked);
    }
    const bool dated = chain_has(chain, EXPIRY) || chain_has(chain, SYMBOL);
    if ((chain_has(chain, YEARS) || chain_has(chain, DAYS)) && !(dated && request->as_of)) {
        for (size_t i = 0; !chain_has(chain, YEARS) && i < chain->count; i++)
            fields[YEARS][i] = fields[DAYS][i] / 365;
        chain_assume(ctx, chain, "years: the column \"%s\"%s%s",
                     chain_role_name(chain, chain_has(chain, YEARS) ? YEARS : DAYS),
                     chain_has(chain, YEARS) ? "" : ", over 365",
                     request->as_of && !request->dividend_file ? ", so --as-of is not used" : "");
        if (request->dividend_file)
            return resolve_as_of(ctx, request, chain);
        if (!request->as_of && !chain_has(chain, QUOTED_AT))
            set_as_of(chain, latest_trade(chain));
        return true;
    }
    TRY(need_unambiguous(ctx, chain, EXPIRY));
    TRY(resolve_as_of(ctx, request, chain));
    count_years(ctx, chain);
    return true;
}
