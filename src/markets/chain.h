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
    ROLE_COUNT
} chain_field;

/* The contracts with one root, style and expiry: ranges of the chain's `order`, each by rising strike. */
typedef struct chain_series {
    range puts, calls;
} chain_series;

typedef struct chain {
    table data;
    /* With calls and puts side by side, row r is contracts 2r and 2r + 1, and the second reads each column's twin. */
    size_t sides;
    bool puts_lead;
    size_t *twins; /* [columns]: itself if it is shared; NO_COLUMN for one that is a twin */
    size_t columns[ROLE_COUNT];

    size_t count;
    double *of[FIELD_COUNT]; /* each [count], with NaN for a gap */
    bool *american;
    int32_t *root_codes; /* into `roots`, whose first word is empty */
    dictionary roots;
    text_list assumptions;

    /* After chain_group, of the contracts whose terms make sense. */
    size_t *order;
    chain_series *series;
    size_t series_count;
} chain;

static const size_t NO_COLUMN = SIZE_MAX;

/* What the user said, which beats the table. NaN, NULL or 0 where they did not. */
typedef struct chain_request {
    double spot, rate, dividend;
    const char *as_of;
    char style; /* 'e' or 'a' */
    const char *title;
} chain_request;

/* In turn, once `data` is there. */
bool chain_read_cells(context *ctx, chain *all);
bool chain_complete(context *ctx, const chain_request *request, chain *all);
void chain_free(chain *all);

/* Does nothing a second time. */
bool chain_group(context *ctx, chain *all);

/* Fills in the spot, the rate or both, from the gap between calls and puts; then also each expiry's dividend yield. */
bool chain_apply_parity(context *ctx, chain *all, bool find_spot, bool find_rate, bool find_dividend);

PRINTF_LIKE(3) void chain_assume(context *ctx, chain *all, const char *format, ...);

/* A column's name, without the word that marks it as the calls'. */
const char *chain_column_name(const chain *all, size_t index);
/* A cell as it is spelt. `spare` may hold it. */
slice chain_cell(const chain *all, size_t contract, size_t index, phrase *spare);

static inline bool chain_has(const chain *all, int role) {
    return all->columns[role] != NO_COLUMN;
}

static inline const char *chain_root(const chain *all, size_t contract) {
    return dictionary_word(&all->roots, (size_t)all->root_codes[contract]).bytes;
}

/* Any one contract of the series. */
static inline size_t series_member(const chain *all, const chain_series *series) {
    return all->order[series->puts.begin];
}

/* Two-sided, and not crossed. */
static inline bool chain_is_quoted(const chain *all, size_t contract) {
    return all->of[BID][contract] > 0 && all->of[ASK][contract] >= all->of[BID][contract];
}

/* With `given` for its last term. */
static inline option_list chain_options(const chain *all, const double *given) {
    double *const *of = all->of;
    return (option_list){
        all->count, {of[SIDE], of[SPOT], of[STRIKE], of[YEARS], of[RATE], of[DIVIDEND], given}, all->american};
}

#endif
