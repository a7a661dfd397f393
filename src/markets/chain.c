/* Fills in what a chain's table leaves out, and says how. */
#include "markets/chain.h"

#include "base/assert.h"
#include "base/float_text.h"
#include "base/memory.h"
#include "markets/conventions.h"
#include "markets/dividends.h"
#include "table/cell.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_ROOTS_NAMED = 6 };

void chain_assume(context *ctx, chain *chain, const char *format, ...) {
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_list_add(ctx, &chain->assumptions, slice_of(text));
    notice(ctx, "%s", text);
}

static const char *name_of(const chain *chain, int role) {
    return chain_column_name(chain, chain->columns[role]);
}

static void fill(chain *chain, int field, double value) {
    for (size_t contract = 0; contract < chain->count; contract++)
        chain->fields[field][contract] = value;
}

static void resolve_quotes(context *ctx, chain *chain) {
    double *const *fields = chain->fields;
    const bool two_sided = chain_has(chain, BID) && chain_has(chain, ASK);
    for (size_t i = 0; !chain_has(chain, QUOTE) && i < chain->count; i++)
        fields[QUOTE][i] = !two_sided                  ? fields[LAST][i]
                           : chain_is_quoted(chain, i) ? (fields[BID][i] + fields[ASK][i]) / 2
                                                       : NAN;
    if (!chain_has(chain, QUOTE) && two_sided)
        chain_assume(ctx, chain, "price: the midpoint of \"%s\" and \"%s\"; a zero bid or a crossed quote gives none",
                     name_of(chain, BID), name_of(chain, ASK));
    else if (chain_has(chain, QUOTE) || chain_has(chain, LAST))
        chain_assume(ctx, chain, "price: the column \"%s\"", name_of(chain, chain_has(chain, QUOTE) ? QUOTE : LAST));
}

static bool resolve_styles(context *ctx, const chain_request *request, chain *chain) {
    TRY(resize(ctx, &chain->american, chain->count, sizeof(bool)));
    for (size_t i = 0; i < chain->count; i++) {
        phrase spare;
        const slice cell =
            chain_has(chain, STYLE) ? slice_trim(chain_cell(chain, i, chain->columns[STYLE], &spare)) : slice_of("");
        const int style = request->style ? request->style : cell.length ? cell.bytes[0] | 0x20 : 0;
        chain->american[i] =
            style == 'a' || (style != 'e' && chain->root_codes[i] && !rules_of_root(chain_root(chain, i)).european);
    }
    if (request->style)
        chain_assume(ctx, chain, "style: %s, as --style asks", request->style == 'a' ? "American" : "European");
    else if (chain_has(chain, STYLE))
        chain_assume(ctx, chain, "style: the column \"%s\"", name_of(chain, STYLE));
    else if (chain->roots.count == 1)
        chain_assume(ctx, chain, "style: European, as no symbol says; options on US shares need --style american");
    for (size_t code = 1;
         !request->style && !chain_has(chain, STYLE) && code < size_min(chain->roots.count, MOST_ROOTS_NAMED + 1);
         code++) {
        const char *root = dictionary_word(&chain->roots, code).bytes;
        chain_assume(ctx, chain, "style: %s is %s, by its symbol%s", root,
                     rules_of_root(root).european ? "European" : "American",
                     code == MOST_ROOTS_NAMED && code + 1 < chain->roots.count ? "; the other roots follow theirs"
                                                                               : "");
    }
    return true;
}

/* Leaves it in QUOTED_AT. The clock has no say, so a chain gives the same answers on any day. */
static bool resolve_as_of(context *ctx, const chain_request *request, chain *chain) {
    double moment = request->title ? title_moment(request->title) : NAN, other;
    phrase source = format_phrase("from the title");
    if (request->as_of) {
        const char order = chain->data.rules.date_order;
        if (!moment_read(slice_of(request->as_of), (char)(order ? order : 'm'), &moment) ||
            (!order && moment_read(slice_of(request->as_of), 'd', &other) && other != moment))
            return fail(ctx, SNUG_BAD_INPUT,
                        "--as-of must be a date such as 2026-01-30 or \"2026-01-30 15:45\", not \"%s\"",
                        request->as_of);
        source = format_phrase("as --as-of asks");
    } else if (chain_has(chain, QUOTED_AT)) {
        chain_assume(ctx, chain, "as of: each row's \"%s\", in New York unless it has a zone",
                     name_of(chain, QUOTED_AT));
        return true;
    } else if (isnan(moment) && chain_has(chain, TRADED_AT)) {
        for (size_t i = 0; i < chain->count; i++)
            moment = fmax(moment, chain->fields[TRADED_AT][i]);
        source = format_phrase("the latest \"%.40s\"", name_of(chain, TRADED_AT));
    }
    if (isnan(moment))
        return fail(ctx, SNUG_BAD_INPUT, "%s gives expiry dates, but not when it was quoted; give --as-of DATE",
                    chain->data.name);
    fill(chain, QUOTED_AT, moment);
    chain_assume(ctx, chain, "as of: %s, %s", moment_format(moment).text, source.text);
    return true;
}

static bool resolve_years(context *ctx, const chain_request *request, chain *chain) {
    double *const *fields = chain->fields;
    const bool dated = chain_has(chain, EXPIRY) || chain_has(chain, SYMBOL);
    if ((chain_has(chain, YEARS) || chain_has(chain, DAYS)) && !(dated && request->as_of)) {
        for (size_t i = 0; !chain_has(chain, YEARS) && i < chain->count; i++)
            fields[YEARS][i] = fields[DAYS][i] / 365;
        chain_assume(ctx, chain, "years: the column \"%s\"%s%s", name_of(chain, chain_has(chain, YEARS) ? YEARS : DAYS),
                     chain_has(chain, YEARS) ? "" : ", over 365",
                     request->as_of && !request->dividend_file ? ", so --as-of is not used" : "");
        return true;
    }
    TRY(resolve_as_of(ctx, request, chain));
    phrase early = {{0}};
    for (size_t code = 1; code < chain->roots.count; code++)
        if (rules_of_root(dictionary_word(&chain->roots, code).bytes).settles_at_open)
            early = format_phrase("%s%s%s", early.text, early.text[0] ? " and " : ", or 09:30 for ",
                                  dictionary_word(&chain->roots, code).bytes);
    for (size_t i = 0; i < chain->count; i++)
        if (!isnan(fields[EXPIRY][i]))
            fields[YEARS][i] =
                (settlement_moment(fields[EXPIRY][i], rules_of_root(chain_root(chain, i)).settles_at_open) -
                 fields[QUOTED_AT][i]) /
                365;
    chain_assume(ctx, chain, "years: calendar days over 365, until 16:00 in New York on the day of expiry%s",
                 early.text);
    return true;
}

static bool resolve_cash_dividends(context *ctx, const chain_request *request, chain *chain) {
    if (!request->dividend_file)
        return true;
    if (isnan(chain->fields[QUOTED_AT][0]))
        TRY(resolve_as_of(ctx, request, chain));
    TRY(cash_dividends_read(ctx, request->dividend_file, chain->data.rules.date_order, &chain->dividends));
    const option_list list = chain_options(chain, chain->fields[GIVEN]);
    chain_assume(ctx, chain,
                 "dividends on set dates: %zu of the %zu in %s fall before the last expiry; their present value is "
                 "taken from the spot (the escrowed model)",
                 cash_dividends_most(&list), chain->dividends.count, request->dividend_file);
    return true;
}

/* One wild volatility may be real, so most of them must be. */
static void check_units(context *ctx, const chain *chain) {
    static const struct {
        int field;
        bool most;
        double limit;
        const char *name;
    } checks[] = {{.field = RATE, .limit = 0.5, .name = "rate"},
                  {.field = DIVIDEND, .limit = 0.5, .name = "dividend yield"},
                  {.field = GIVEN, .most = true, .limit = 4, .name = "volatility"},
                  {.field = VENDOR_VOL, .most = true, .limit = 4, .name = "volatility"},
                  {.field = YEARS, .limit = 25}};
    for (size_t c = 0; c < COUNT_OF(checks); c++) {
        size_t count = 0;
        double first = 0;
        for (size_t i = chain->count; i-- > 0;) {
            const double value = chain->fields[checks[c].field][i];
            count += fabs(value) > checks[c].limit;
            first = fabs(value) > checks[c].limit ? value : first;
        }
        if (count <= (checks[c].most ? chain->count / 2 : 0))
            continue;
        if (checks[c].name)
            notice(ctx, "warning: check the units: a %s of %g means %g%% a year; write %g for %g%%", checks[c].name,
                   first, 100 * first, first / 100, first);
        else
            notice(ctx, "warning: check the units: an option is given %g years; for days, call the column \"days\"",
                   first);
    }
}

/* False if neither a flag, a column nor the title gives it. */
static bool resolve_term(context *ctx, chain *chain, int field, const char *flag, double asked, double titled) {
    if (isnan(asked) && chain_has(chain, field)) {
        chain_assume(ctx, chain, "%s: the column \"%s\"", flag, name_of(chain, field));
        return true;
    }
    if (isnan(asked) && isnan(titled))
        return false;
    fill(chain, field, isnan(asked) ? titled : asked);
    chain_assume(ctx, chain, "%s: %s, %s", flag, format_exact(chain->fields[field][0]).text,
                 isnan(asked) ? "from the title" : format_phrase("as --%s asks", flag).text);
    return true;
}

static bool resolve_market(context *ctx, const chain_request *request, chain *chain) {
    const bool spot =
        resolve_term(ctx, chain, SPOT, "spot", request->spot, request->title ? title_spot(request->title) : NAN);
    const bool rate = resolve_term(ctx, chain, RATE, "rate", request->rate, NAN);
    const bool dividend = resolve_term(ctx, chain, DIVIDEND, "dividend", request->dividend, NAN);
    for (size_t i = 0; i < chain->count; i++)
        chain->fields[DIVIDEND][i] = isnan(chain->fields[DIVIDEND][i]) ? 0 : chain->fields[DIVIDEND][i];
    for (size_t code = 2; spot && (!isnan(request->spot) || !chain_has(chain, SPOT)) && code < chain->roots.count;
         code++) {
        const char *first = dictionary_word(&chain->roots, 1).bytes,
                   *other = dictionary_word(&chain->roots, code).bytes;
        if (!text_equal(rules_of_root(first).underlying, rules_of_root(other).underlying)) {
            notice(ctx, "warning: %s and %s are given the same spot; a column \"spot\" would give each its own", first,
                   other);
            break;
        }
    }
    check_units(ctx, chain);
    if (!spot || !rate)
        return chain_apply_parity(ctx, chain, !spot, !rate, !dividend);
    if (!dividend && !request->dividend_file)
        chain_assume(ctx, chain, "dividend: none; --dividend gives a yield");
    return true;
}

bool chain_complete(context *ctx, const chain_request *request, chain *chain) {
    ASSERT(chain->root_codes);
    resolve_quotes(ctx, chain);
    TRY(resolve_styles(ctx, request, chain));
    TRY(resolve_years(ctx, request, chain));
    TRY(resolve_cash_dividends(ctx, request, chain));
    TRY(resolve_market(ctx, request, chain));
    return succeeded(ctx);
}

void chain_state_method(chain *chain, const pricer *pricer, const double *vols) {
    context *ctx = pricer->ctx;
    const option_list priced = chain_options(chain, vols);
    if (chain_has(chain, GIVEN))
        chain_assume(ctx, chain, "model_price and Greeks: at \"%s\", or without that at implied_vol",
                     name_of(chain, GIVEN));
    else if (chain_has(chain, VENDOR_VOL))
        chain_assume(ctx, chain, "model_price and Greeks: at implied_vol, or without that at \"%s\"",
                     name_of(chain, VENDOR_VOL));
    chain_assume(ctx, chain, "method: %s", options_describe_method(pricer, &priced).text);
}

bool chain_need_quotes(context *ctx, const chain *chain) {
    if (chain_has(chain, BID) && chain_has(chain, ASK))
        return true;
    return fail(ctx, SNUG_BAD_INPUT,
                "%s has no column \"%s\" with prices in it; this job trades at the bid and the ask", chain->data.name,
                chain_has(chain, BID) ? "ask" : "bid");
}

void chain_free(chain *chain) {
    table_free(&chain->data);
    release(chain->twins);
    for (size_t field = 0; field < FIELD_COUNT; field++)
        release(chain->fields[field]);
    release(chain->american);
    release(chain->dividends.ex_moments);
    release(chain->dividends.amounts);
    release(chain->root_codes);
    dictionary_free(&chain->roots);
    text_list_free(&chain->assumptions);
    release(chain->order);
    release(chain->series);
}
