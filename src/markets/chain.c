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

enum { MOST_ROOTS_NAMED = 6, WILD_VOL = 4 };

__attribute__((format(printf, 4, 0))) static void add_line(context *ctx, text_list *lines, const char *label,
                                                           const char *format, va_list arguments) {
    char text[MESSAGE_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    text_list_add(ctx, lines, slice_of(text));
    notice(ctx, "%s%s", label, text);
}

void chain_assume(context *ctx, chain *chain, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_line(ctx, &chain->assumptions, "", format, arguments);
    va_end(arguments);
}

void chain_warn(context *ctx, chain *chain, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_line(ctx, &chain->warnings, "warning: ", format, arguments);
    va_end(arguments);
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
                     chain_role_name(chain, BID), chain_role_name(chain, ASK));
    else if (chain_has(chain, QUOTE) || chain_has(chain, LAST))
        chain_assume(ctx, chain, "price: the column \"%s\"",
                     chain_role_name(chain, chain_has(chain, QUOTE) ? QUOTE : LAST));
}

static bool resolve_styles(context *ctx, const chain_request *request, chain *chain) {
    TRY(resize(ctx, &chain->american, chain->count, sizeof(bool)));
    for (size_t i = 0; i < chain->count; i++) {
        phrase spare;
        const slice cell =
            chain_has(chain, STYLE) ? slice_trim(chain_cell(chain, i, chain->columns[STYLE], &spare)) : slice_of("");
        const int style = request->style ? request->style : cell.length ? cell.bytes[0] | 0x20 : 0;
        const bool by_root = chain->root_codes[i] && !chain->is_crypto && !rules_of_root(chain_root(chain, i)).european;
        chain->american[i] = style == 'a' || (style != 'e' && by_root);
    }
    if (request->style)
        chain_assume(ctx, chain, "style: %s, as --style asks", request->style == 'a' ? "American" : "European");
    else if (chain_has(chain, STYLE))
        chain_assume(ctx, chain, "style: the column \"%s\"", chain_role_name(chain, STYLE));
    else if (chain->roots.count == 1)
        chain_assume(ctx, chain, "style: European, as no symbol says; options on US shares need --style american");
    for (size_t code = 1;
         !request->style && !chain_has(chain, STYLE) && code < size_min(chain->roots.count, MOST_ROOTS_NAMED + 1);
         code++) {
        const char *root = dictionary_word(&chain->roots, code).bytes;
        chain_assume(ctx, chain, "style: %s is %s, by its symbol%s", root,
                     chain->is_crypto || rules_of_root(root).european ? "European" : "American",
                     code == MOST_ROOTS_NAMED && code + 1 < chain->roots.count ? "; the other roots follow theirs"
                                                                               : "");
    }
    return true;
}

/* Beside prices, a vendor's volatilities that are mostly above 400% are in percent. */
static void rescale_vendor_vols(chain *chain) {
    double *vols = chain->fields[VENDOR_VOL];
    long lead = 0;
    for (size_t i = 0; i < chain->count; i++)
        lead += vols[i] > WILD_VOL ? 1 : vols[i] > 0 ? -1 : 0;
    for (size_t i = 0; lead > 0 && chain_has_prices(chain) && i < chain->count; i++)
        vols[i] /= 100;
}

static bool resolve_cash_dividends(context *ctx, const chain_request *request, chain *chain) {
    if (!request->dividend_file)
        return true;
    TRY(cash_dividends_read(ctx, request->dividend_file, chain->data.rules.date_order, &chain->dividends));
    const option_list list = chain_options(chain, chain->fields[GIVEN]);
    chain_assume(ctx, chain,
                 "dividends on set dates: %zu of the %zu in %s fall before the last expiry; their present value is "
                 "taken from the spot (the escrowed model)",
                 cash_dividends_most(&list), chain->dividends.count, request->dividend_file);
    return true;
}

/* One wild volatility may be real, so most of them must be. */
static void check_units(context *ctx, chain *chain) {
    static const struct {
        int field;
        bool most;
        double limit;
        const char *name;
    } checks[] = {{.field = RATE, .limit = 0.5, .name = "rate"},
                  {.field = DIVIDEND, .limit = 0.5, .name = "dividend yield"},
                  {.field = GIVEN, .most = true, .limit = WILD_VOL, .name = "volatility"},
                  {.field = VENDOR_VOL, .most = true, .limit = WILD_VOL, .name = "volatility"},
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
            chain_warn(ctx, chain, "check the units: a %s of %g means %g%% a year; write %g for %g%%", checks[c].name,
                       first, 100 * first, first / 100, first);
        else
            chain_warn(ctx, chain, "check the units: an option is given %g years; for days, call the column \"days\"",
                       first);
    }
}

/* False if neither a flag, a column nor the title gives it. */
static bool resolve_term(context *ctx, chain *chain, int field, const char *flag, double asked, double titled) {
    if (isnan(asked) && chain_has(chain, field)) {
        chain_assume(ctx, chain, "%s: the column \"%s\"", flag, chain_role_name(chain, field));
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
    const bool dividend =
        resolve_term(ctx, chain, DIVIDEND, "dividend", request->dividend, NAN) || request->dividend_file;
    for (size_t i = 0; i < chain->count; i++)
        chain->fields[DIVIDEND][i] = isnan(chain->fields[DIVIDEND][i]) ? 0 : chain->fields[DIVIDEND][i];
    for (size_t code = 2; spot && (!isnan(request->spot) || !chain_has(chain, SPOT)) && code < chain->roots.count;
         code++) {
        const char *first = dictionary_word(&chain->roots, 1).bytes,
                   *other = dictionary_word(&chain->roots, code).bytes;
        if (!text_equal(rules_of_root(first).underlying, rules_of_root(other).underlying) &&
            !root_is_adjusted(slice_of(first)) && !root_is_adjusted(slice_of(other))) {
            chain_warn(ctx, chain, "%s and %s are given the same spot; a column \"spot\" would give each its own",
                       first, other);
            break;
        }
    }
    check_units(ctx, chain);
    chain_convert_coin_premiums(ctx, chain);
    if (spot && rate && dividend)
        return true;
    return chain_apply_parity(ctx, chain, request->kernels, !spot, !rate, !dividend);
}

bool chain_complete(context *ctx, const chain_request *request, chain *chain) {
    ASSERT(chain->root_codes);
    resolve_quotes(ctx, chain);
    TRY(resolve_styles(ctx, request, chain));
    TRY(chain_resolve_years(ctx, request, chain));
    TRY(resolve_cash_dividends(ctx, request, chain));
    chain_flag_quotes(ctx, request, chain);
    rescale_vendor_vols(chain);
    TRY(resolve_market(ctx, request, chain));
    return succeeded(ctx);
}

void chain_state_method(chain *chain, const pricer *pricer, const double *vols) {
    context *ctx = pricer->ctx;
    const option_list priced = chain_options(chain, vols);
    chain_assume(ctx, chain, "method: %s", options_describe_method(pricer, &priced).text);
}

static double growth_to_expiry(const chain *chain, size_t contract) {
    double *const *fields = chain->fields;
    return exp((fields[RATE][contract] - fields[DIVIDEND][contract]) * fields[YEARS][contract]);
}

double chain_cash_dividends(const chain *chain, size_t contract) {
    const option_list list = chain_options(chain, chain->fields[GIVEN]);
    return chain->dividends.count ? cash_dividends_value(&list, contract) : 0;
}

double chain_forward(const chain *chain, size_t contract) {
    return (chain->fields[SPOT][contract] - chain_cash_dividends(chain, contract)) * growth_to_expiry(chain, contract);
}

double chain_spot_for(const chain *chain, size_t contract, double forward) {
    return forward / growth_to_expiry(chain, contract) + chain_cash_dividends(chain, contract);
}

phrase chain_series_name(const chain *chain, const chain_series *series) {
    const size_t member = series_member(chain, series);
    const char *root = chain_root(chain, member);
    const double day = chain->fields[EXPIRY][member];
    const phrase when = isnan(day) ? format_phrase("%.4g years", chain->fields[YEARS][member]) : date_format(day);
    return format_phrase("%s%s%s", root, *root ? " " : "", when.text);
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
    release(chain->flags);
    text_list_free(&chain->names);
    text_list_free(&chain->assumptions);
    text_list_free(&chain->warnings);
    release(chain->order);
    release(chain->series);
}
