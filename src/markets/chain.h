/* An option chain: a table's rows as contracts, with whatever the table leaves out filled in and stated. */
#ifndef SNUG_MARKETS_CHAIN_H
#define SNUG_MARKETS_CHAIN_H

#include "markets/options.h"
#include "table/table.h"

/* These follow the option_terms, whose GIVEN is the volatility to price at. */
typedef enum chain_field {
    QUOTE = TERM_COUNT, /* the price to find a volatility for */
    BID,
    ASK,
    LAST, /* for a table with no bid and ask */
    VENDOR_VOL,
    OPEN_INTEREST,
    DAYS,
    EXPIRY, /* a day, since 1970 */
    QUOTED_AT,
    TRADED_AT,
    FIELD_COUNT,
    /* And these columns hold words. */
    SYMBOL = FIELD_COUNT,
    ROOT,
    STYLE,
    CONTRACT_SIZE,
    ROLE_COUNT
} chain_field;

/* Why a contract's quote is not to be traded on or fitted to. */
typedef enum quote_flag { QUOTE_SOUND, QUOTE_ADJUSTED, QUOTE_CROSSED, QUOTE_STALE, QUOTE_FLAGS } quote_flag;

/* The contracts with one root, style and expiry: ranges of the chain's `order`, each by rising strike. */
typedef struct chain_series {
    range puts, calls;
    /* If its forward came from parity, the line that its own pairs fit: call - put = asset - discount * strike. */
    bool has_own_line;
    double own_asset, own_discount;
} chain_series;

typedef struct chain {
    table data;
    /* With calls and puts side by side, row r is contracts 2r and 2r + 1, and the second reads each column's twin. */
    size_t sides;
    bool puts_lead;
    size_t *twins;   /* [columns]: itself if it is shared; NO_COLUMN for one that is a twin */
    text_list names; /* [columns]: each without the word that marks it as the calls' */
    size_t columns[ROLE_COUNT];
    phrase ambiguities[FIELD_COUNT]; /* a cell that may start with the day or the month, if that left a field unread */
    bool has_undated_trades;         /* TRADED_AT has times of day alone */
    bool is_crypto;                  /* by its symbols */

    size_t count;
    double *fields[FIELD_COUNT]; /* each [count], with NaN for a missing value */
    bool *american;
    int32_t *root_codes; /* into `roots`, whose first word is empty */
    dictionary roots;
    cash_dividends dividends;
    unsigned char *flags; /* each a quote_flag */
    text_list assumptions, warnings;

    /* After chain_group, of the contracts whose terms make sense. */
    size_t *order;
    chain_series *series;
    size_t series_count;
} chain;

static const size_t NO_COLUMN = SIZE_MAX;

/* What the user said, which beats the table. NaN, NULL or 0 where they did not. */
typedef struct chain_request {
    double spot, rate, dividend;
    double max_quote_age; /* in days */
    bool max_quote_age_given;
    const char *as_of, *expiry, *dividend_file;
    char style; /* 'e' or 'a' */
    const char *title;
    const char *kernels; /* for pricing American pairs */
} chain_request;

/* With `data` set: pairs the calls' columns with the puts', if they stand side by side, and counts the contracts. */
bool chain_find_sides(context *ctx, const char *title, chain *chain);
/* Then finds its columns, under any vendor's names, and reads them. */
bool chain_read_cells(context *ctx, const chain_request *request, chain *chain);
/* Then fills in the terms that the table leaves out, and states each assumption. */
bool chain_complete(context *ctx, const chain_request *request, chain *chain);
void chain_free(chain *chain);

/* Sorts the contracts into series. Does nothing a second time. */
bool chain_group(context *ctx, chain *chain);

/* Adds a line to the assumptions, and gives notice of it. */
PRINTF_LIKE(3) void chain_assume(context *ctx, chain *chain, const char *format, ...);

/* The same for a warning. */
PRINTF_LIKE(3) void chain_warn(context *ctx, chain *chain, const char *format, ...);

/* States by what method the chain was priced, at `vols`. */
void chain_state_method(chain *chain, const pricer *pricer, const double *vols);

/* Fails unless it has bids and asks. */
bool chain_need_quotes(context *ctx, const chain *chain);

/* A cell as it is spelt. `spare` may hold it. */
slice chain_cell(const chain *chain, size_t contract, size_t index, phrase *spare);

static inline bool chain_has(const chain *chain, int role) {
    return chain->columns[role] != NO_COLUMN;
}

static inline const char *chain_column_name(const chain *chain, size_t index) {
    return chain->names.items[index];
}

/* The name of a column that it has. */
static inline const char *chain_role_name(const chain *chain, int role) {
    return chain_column_name(chain, chain->columns[role]);
}

static inline bool chain_has_prices(const chain *chain) {
    return chain_has(chain, QUOTE) || chain_has(chain, LAST) || (chain_has(chain, BID) && chain_has(chain, ASK));
}

static inline const char *chain_root(const chain *chain, size_t contract) {
    return dictionary_word(&chain->roots, (size_t)chain->root_codes[contract]).bytes;
}

/* Any one contract of the series. */
static inline size_t series_member(const chain *chain, const chain_series *series) {
    return chain->order[series->puts.begin];
}

/* Two-sided, and not crossed. */
static inline bool chain_is_quoted(const chain *chain, size_t contract) {
    return chain->fields[BID][contract] > 0 && chain->fields[ASK][contract] >= chain->fields[BID][contract];
}

/* With `given` for its last term. */
static inline option_list chain_options(const chain *chain, const double *given) {
    double *const *fields = chain->fields;
    return (option_list){
        .count = chain->count,
        .terms = {fields[SIDE], fields[SPOT], fields[STRIKE], fields[YEARS], fields[RATE], fields[DIVIDEND], given},
        .american = chain->american,
        .dividends = chain->dividends,
        .quoted_at = fields[QUOTED_AT]};
}

/* The present value of the dividends on set dates that fall before its expiry. */
double chain_cash_dividends(const chain *chain, size_t contract);
/* What the underlying, delivered at the contract's expiry, costs then. */
double chain_forward(const chain *chain, size_t contract);
/* The spot that would give it that forward. */
double chain_spot_for(const chain *chain, size_t contract, double forward);
/* A series' root and expiry, for messages. */
phrase chain_series_name(const chain *chain, const chain_series *series);

/* The steps of chain_complete. */

/* Fills in each contract's years, and for that its expiry and the as-of time. */
bool chain_resolve_years(context *ctx, const chain_request *request, chain *chain);
/* Flags the crossed and the stale quotes. */
void chain_flag_quotes(context *ctx, const chain_request *request, chain *chain);
/* Turns premiums that are quoted in units of the underlying, as some crypto exchanges' are, into money. */
void chain_convert_coin_premiums(context *ctx, chain *chain);
/* Fills in the spot, the rate or both by put-call parity, and then perhaps each expiry's dividend yield. */
bool chain_apply_parity(context *ctx, chain *chain, const char *kernels, bool find_spot, bool find_rate,
                        bool find_dividend);

#endif
