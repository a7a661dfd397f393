/* Finds a chain's columns, under any vendor's names, and reads them. An unreadable cell is a missing value. */
#include "base/memory.h"
#include "markets/chain.h"
#include "markets/conventions.h"
#include "table/cell.h"

#include <ctype.h>
#include <string.h>

enum { TRIED_CONTRACTS = 200 };

typedef enum cell_kind { A_NUMBER, A_DAY, A_MOMENT, A_SIDE, A_SYMBOL, A_WORD } cell_kind;

/* Names are as plain_name gives them, the likeliest first. */
static const struct {
    const char *names;
    cell_kind kind;
} roles[ROLE_COUNT] = {
    [SIDE] = {"type|optiontype|contracttype|putcall|callput|cp|cpflag|optiontyp|right|kind|side", A_SIDE},
    [SPOT] = {"spot|spotprice|underlyingprice|underlyinglast|underlyingvalue|stockprice|underlying|s"},
    [STRIKE] = {"strike|strikeprice|exerciseprice|k"},
    [YEARS] = {"years|maturity|timetomaturity|timetoexpiry|timetoexpiration|tte|t"},
    [RATE] = {"rate|riskfreerate|interestrate|r"},
    [DIVIDEND] = {"dividend|dividendyield|divyield|q"},
    [GIVEN] = {"volatility|sigma|vol"},
    [QUOTE] = {"price|optionprice"},
    [BID] = {"bid|bidprice|bestbid|latestquotebidprice|bp"},
    [ASK] = {"ask|askprice|offer|bestoffer|latestquoteaskprice|ap"},
    [LAST] = {"mid|midpoint|mark|markprice|marketprice|premium|lastprice|last|lastsale|ltp|close|closeprice"},
    [VENDOR_VOL] = {"impliedvolatility|impliedvol|iv|markiv"},
    [OPEN_INTEREST] = {"openinterest|openint|oi"},
    [DAYS] = {"days|dte|daystoexpiry|daystoexpiration"},
    [EXPIRY] = {"expiry|expiration|expirationdate|expirydate|expiredate|expdate|exdate|maturity", A_DAY},
    [QUOTED_AT] = {"asof|asofdate|quotedatetime|quotereadtime|quotedate|date", A_MOMENT},
    [TRADED_AT] = {"lasttradedate|lasttradedateedt|lasttradedateest|lasttradetime|latesttradetimestamp|"
                   "latestquotetimestamp|timestamp|updatedat|time|t",
                   A_MOMENT},
    [SYMBOL] = {"contractsymbol|optionsymbol|occsymbol|symbol|contractname|instrumentname|contract|option|ticker",
                A_SYMBOL},
    [ROOT] = {"root|rootsymbol|underlyingsymbol|underlying|ticker|symbol", A_WORD},
    [STYLE] = {"style|exercisestyle", A_WORD},
    [CONTRACT_SIZE] = {"contractsize", A_WORD}};

static const column *column_for(const chain *chain, size_t contract, size_t index) {
    return &chain->data.columns[contract % chain->sides ? chain->twins[index] : index];
}

slice chain_cell(const chain *chain, size_t contract, size_t index, phrase *spare) {
    return cell_spelling(column_for(chain, contract, index), contract / chain->sides, spare);
}

static bool read_text(const cell_rules *rules, slice text, cell_kind kind, char order, double *value) {
    contract_symbol symbol;
    if (kind == A_NUMBER)
        return number_read(text, decimal_mark(rules), value) && isfinite(*value);
    if (kind == A_MOMENT)
        return moment_read(text, order, value);
    if (kind == A_DAY)
        return day_read(text, order, value);
    const phrase word = plain_name(format_phrase("%.*s", (int)size_min(text.length, 20), text.bytes).text);
    *value = word.text[0] == 'c' ? 1 : -1;
    if (kind == A_SIDE)
        return is_one_of(word.text, "call|calls|c|ce|put|puts|p|pe");
    return kind == A_SYMBOL ? symbol_read(text, &symbol)
                            : isalpha((unsigned char)word.text[0]) && !symbol_read(text, &symbol);
}

/* NaN for a missing value, and infinity for a cell that is not of that kind. */
static double read_cell(const chain *chain, size_t contract, size_t index, cell_kind kind, char order) {
    const column *cells = column_for(chain, contract, index);
    if (!cells->stored_as_text && kind == A_NUMBER)
        return cells->numbers[contract / chain->sides];
    phrase spare;
    const slice text = slice_trim(chain_cell(chain, contract, index, &spare));
    double value;
    if (cell_is_missing(text, true, chain->data.rules.missing_words))
        return NAN;
    return read_text(&chain->data.rules, text, kind, order, &value) ? value : INFINITY;
}

static bool reads_as(const chain *chain, size_t contract, size_t index, cell_kind kind) {
    return isfinite(read_cell(chain, contract, index, kind, 'd')) ||
           isfinite(read_cell(chain, contract, index, kind, 'm'));
}

/* "maturity" may be years or a date, and "underlying" a price or a name; so the cells have a say. */
static bool holds(const chain *chain, size_t index, int role) {
    const size_t stride = (chain->count / TRIED_CONTRACTS) | 1;
    for (size_t contract = 0; contract < chain->count; contract += stride)
        if (reads_as(chain, contract, index, roles[role].kind) &&
            !(role == YEARS && reads_as(chain, contract, index, A_DAY)))
            return true;
    return false;
}

static size_t find_column(const chain *chain, int role) {
    for (const char *names = roles[role].names; *names; names += *names == '|') {
        const slice wanted = {names, strcspn(names, "|")};
        names += wanted.length;
        for (size_t i = 0; i < chain->data.column_count; i++)
            if (chain->twins[i] != NO_COLUMN && slice_is(wanted, plain_name(chain_column_name(chain, i)).text) &&
                holds(chain, i, role))
                return i;
    }
    return NO_COLUMN;
}

/* Beside prices, a "vol" of whole numbers counts contracts. */
static bool vol_is_volume(const chain *chain) {
    if (!chain_has(chain, GIVEN) || !chain_has_prices(chain) ||
        !text_equal(plain_name(chain_role_name(chain, GIVEN)).text, "vol"))
        return false;
    bool is_likely = !chain_has(chain, QUOTE);
    for (size_t contract = 0; contract < chain->count; contract++) {
        const double value = read_cell(chain, contract, chain->columns[GIVEN], A_NUMBER, 0);
        if (isfinite(value) && value != floor(value))
            return false;
        is_likely = is_likely || (isfinite(value) && value > 1);
    }
    return is_likely;
}

/* Leaves out the columns that others make needless, so that their cells are never judged. */
static void find_columns(context *ctx, chain *chain) {
    for (int role = 0; role < ROLE_COUNT; role++)
        chain->columns[role] = find_column(chain, role);
    if (chain_has(chain, QUOTE) || (chain_has(chain, BID) && chain_has(chain, ASK)))
        chain->columns[LAST] = NO_COLUMN;
    if (chain_has(chain, YEARS))
        chain->columns[DAYS] = NO_COLUMN;
    if (vol_is_volume(chain)) {
        chain_assume(ctx, chain, "volume: \"%s\" holds whole numbers, so it is not taken for a volatility",
                     chain_role_name(chain, GIVEN));
        chain->columns[GIVEN] = NO_COLUMN;
    }
}

static phrase describe_cell(const chain *chain, size_t contract, size_t index) {
    phrase spare;
    const slice text = chain_cell(chain, contract, index, &spare);
    return format_phrase("%.150s, column \"%.40s\": \"%.*s\"", table_place(&chain->data, contract / chain->sides).text,
                         column_for(chain, contract, index)->name, (int)size_min(text.length, 40), text.bytes);
}

/* The order that reads more of the cells; or 0 in a tie, with the first contract that it matters to, if any. */
static char vote_on_date_order(const chain *chain, int role, size_t *first_ambiguous) {
    long lead_of_day = 0;
    *first_ambiguous = chain->count;
    for (size_t contract = 0; contract < chain->count; contract++) {
        const double by_day = read_cell(chain, contract, chain->columns[role], roles[role].kind, 'd'),
                     by_month = read_cell(chain, contract, chain->columns[role], roles[role].kind, 'm');
        lead_of_day += (isfinite(by_day) != 0) - (isfinite(by_month) != 0);
        *first_ambiguous = islessgreater(by_day, by_month) ? size_min(*first_ambiguous, contract) : *first_ambiguous;
    }
    return (char)(lead_of_day > 0 ? 'd' : lead_of_day < 0 ? 'm' : '\0');
}

/* Trades cannot follow the as-of time, and a chain is quoted before its expiry. */
static bool moments_are_possible(const chain_request *request, const chain *chain, int role, char order) {
    double as_of = NAN, expiry = NAN;
    if (request->as_of)
        moment_read(slice_of(request->as_of), order, &as_of);
    if (request->expiry)
        day_read(slice_of(request->expiry), order, &expiry);
    for (size_t contract = 0; contract < chain->count; contract++) {
        const double moment = read_cell(chain, contract, chain->columns[role], A_MOMENT, order);
        const double own_expiry = chain->fields[EXPIRY][contract];
        if (isfinite(moment) && (moment > as_of + 1 || moment >= (isnan(own_expiry) ? expiry : own_expiry)))
            return false;
    }
    return true;
}

/* False if the dates stay ambiguous, which is an error only for a job that turns out to need them. */
static bool find_date_order(context *ctx, const chain_request *request, chain *chain, int role, char *order) {
    size_t first = chain->count;
    if (!*order)
        *order = vote_on_date_order(chain, role, &first);
    if (*order || first == chain->count)
        return true;
    const bool by_day = role != EXPIRY && moments_are_possible(request, chain, role, 'd');
    const bool by_month = role != EXPIRY && moments_are_possible(request, chain, role, 'm');
    if (by_day == by_month) {
        chain->ambiguities[role] = describe_cell(chain, first, chain->columns[role]);
        return false;
    }
    *order = by_day ? 'd' : 'm';
    chain_assume(ctx, chain, "dates: \"%s\" starts with the %s, as it would otherwise be too late",
                 chain_role_name(chain, role), by_day ? "day" : "month");
    return true;
}

/* Some vendors give today's trades as "15:59 ET", and only older ones with a date. */
static bool is_time_of_day(const chain *chain, size_t contract, size_t index) {
    phrase spare;
    const slice text = slice_trim(chain_cell(chain, contract, index, &spare));
    return text.length >= 4 && is_digit(text.bytes[0]) && memchr(text.bytes, ':', 3);
}

static bool read_field(context *ctx, const chain_request *request, chain *chain, int role, char *order) {
    const cell_kind kind = roles[role].kind;
    const size_t index = chain->columns[role];
    TRY(resize(ctx, &chain->fields[role], chain->count, sizeof(double)));
    bool is_read = index != NO_COLUMN;
    if (is_read && (kind == A_DAY || kind == A_MOMENT))
        is_read = find_date_order(ctx, request, chain, role, order);
    size_t unreadable = 0, first = 0;
    for (size_t contract = chain->count; contract-- > 0;) {
        const double value = is_read ? read_cell(chain, contract, index, kind, *order) : NAN;
        chain->fields[role][contract] = isinf(value) ? NAN : value;
        if (isinf(value) && role == TRADED_AT && is_time_of_day(chain, contract, index)) {
            chain->has_undated_trades = true;
        } else if (isinf(value)) {
            unreadable++;
            first = contract;
        }
    }
    if (unreadable)
        notice(ctx, "%s is not %s%s, and is read as missing", describe_cell(chain, first, index).text,
               kind == A_NUMBER ? "a number"
               : kind == A_SIDE ? "call or put"
                                : "a date",
               unreadable > 1 ? format_phrase(", like %s more", format_count(unreadable - 1).text).text : "");
    return true;
}

/* Yahoo calls the usual contract REGULAR. */
static bool has_odd_size(const chain *chain, size_t contract) {
    phrase spare;
    if (!chain_has(chain, CONTRACT_SIZE))
        return false;
    const slice size = slice_trim(chain_cell(chain, contract, chain->columns[CONTRACT_SIZE], &spare));
    return size.length > 0 && isalpha((unsigned char)size.bytes[0]) && !slice_is_folded(size, "regular") &&
           !slice_is_folded(size, "standard") && !cell_is_missing(size, true, chain->data.rules.missing_words);
}

/* A symbol gives the root, and whatever the other columns lack. */
static bool read_symbol(context *ctx, chain *chain, size_t contract) {
    phrase spare;
    contract_symbol symbol = {.root = slice_of(""), .expiry_day = NAN, .side = NAN, .strike = NAN}, spelt;
    if (chain_has(chain, SYMBOL) && symbol_read(chain_cell(chain, contract, chain->columns[SYMBOL], &spare), &spelt))
        symbol = spelt;
    else if (chain_has(chain, ROOT))
        symbol.root = slice_trim(chain_cell(chain, contract, chain->columns[ROOT], &spare));
    if (chain->sides == 2 && isnan(symbol.side))
        symbol.side = contract % 2 != chain->puts_lead ? -1 : 1;
    const double known[FIELD_COUNT] = {[SIDE] = symbol.side, [STRIKE] = symbol.strike, [EXPIRY] = symbol.expiry_day};
    const int fields[] = {SIDE, STRIKE, EXPIRY};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (isnan(chain->fields[fields[i]][contract]))
            chain->fields[fields[i]][contract] = known[fields[i]];
    chain->is_crypto = chain->is_crypto || symbol.is_crypto;
    if ((symbol.strike > 0 && !symbol.is_crypto && root_is_adjusted(symbol.root)) || has_odd_size(chain, contract))
        chain->flags[contract] = QUOTE_ADJUSTED;
    phrase root = plain_name(format_phrase("%.*s", (int)size_min(symbol.root.length, 40), symbol.root.bytes).text);
    for (char *at = root.text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    chain->root_codes[contract] = dictionary_add(ctx, &chain->roots, slice_of(root.text));
    return succeeded(ctx);
}

/* Outside a symbol, a digit may be a future's year; so the root without it must be there too. */
static void flag_adjusted_roots(chain *chain) {
    for (size_t contract = 0; contract < chain->count; contract++) {
        const slice root = slice_of(chain_root(chain, contract));
        if (root_is_adjusted(root) && dictionary_find(&chain->roots, (slice){root.bytes, root.length - 1}) != NO_WORD)
            chain->flags[contract] = QUOTE_ADJUSTED;
    }
}

static bool need(context *ctx, const chain *chain, bool present, const char *name, const char *otherwise) {
    const column *useless = present ? NULL : table_find(&chain->data, name);
    if (useless)
        return fail(ctx, SNUG_BAD_INPUT, "%s cannot be the contract's %s, nor can the cells below it",
                    describe_cell(chain, 0, (size_t)(useless - chain->data.columns)).text, name);
    return present || table_need(ctx, &chain->data, name, otherwise);
}

static bool need_columns(context *ctx, const chain_request *request, const chain *chain) {
    const bool has_symbols = chain_has(chain, SYMBOL);
    const bool has_expiries = chain_has(chain, YEARS) || chain_has(chain, DAYS) || chain_has(chain, EXPIRY);
    const bool has_vols = chain_has(chain, GIVEN) || chain_has(chain, VENDOR_VOL);
    TRY(need(ctx, chain, has_symbols || chain_has(chain, STRIKE), "strike", "and no OCC symbols"));
    TRY(need(ctx, chain, has_symbols || chain_has(chain, SIDE) || chain->sides == 2, "type", "to say call or put"));
    TRY(need(ctx, chain, has_symbols || has_expiries || request->expiry, "years",
             "or \"expiry\", and no --expiry DATE was given"));
    return need(ctx, chain, has_vols || chain_has_prices(chain), "price", "or \"vol\", or \"bid\" and \"ask\"");
}

bool chain_read_cells(context *ctx, const chain_request *request, chain *chain) {
    char order = chain->data.rules.date_order;
    find_columns(ctx, chain);
    TRY(need_columns(ctx, request, chain));
    TRY(resize(ctx, &chain->root_codes, chain->count, sizeof(int32_t)));
    chain->flags = allocate(ctx, chain->count, sizeof *chain->flags);
    TRY(chain->flags);
    TRY(dictionary_add(ctx, &chain->roots, slice_of("")) == 0);
    for (int role = 0; role <= EXPIRY; role++)
        TRY(read_field(ctx, request, chain, role, &order));
    for (size_t contract = 0; contract < chain->count; contract++)
        TRY(read_symbol(ctx, chain, contract));
    flag_adjusted_roots(chain);
    TRY(read_field(ctx, request, chain, QUOTED_AT, &order));
    return read_field(ctx, request, chain, TRADED_AT, &order);
}
