/* How vendors spell things, and the rules of America's option exchanges. A moment is in days since 1970, UTC. */
#ifndef SNUG_MARKETS_CONVENTIONS_H
#define SNUG_MARKETS_CONVENTIONS_H

#include "table/table.h"

/* A cell's text, which `spare` holds if its column was read as numbers. */
slice cell_spelling(const column *cells, size_t row, phrase *spare);

/* The decimal mark that was asked for, or else the table's usual one. */
char decimal_mark(const cell_rules *rules);
/* Just its letters and digits, in lower case: "Open Interest" and "openInterest" are one name. */
phrase plain_name(const char *name);

typedef struct contract_symbol {
    slice root;
    double expiry_day, side, strike;
    bool is_crypto;
} contract_symbol;

/* Reads OCC's AAPL240621C00190000, also with its root padded, or after "O:"; brokers' .AAPL240621C190; and crypto
 * exchanges' BTC-29MAR24-50000-C. Some byte that is no digit must follow the text. */
bool symbol_read(slice text, contract_symbol *out);

/* Whether OCC has given the root a digit, as it does when a split or a merger changes what a contract delivers. */
bool root_is_adjusted(slice root);

typedef struct root_rules {
    const char *underlying; /* SPX for SPXW */
    bool european, settles_at_open;
} root_rules;

/* `root` must outlive the result. */
root_rules rules_of_root(const char *root);

/* Both also read a spreadsheet's serial number, and a Unix time. `order` is as for date_read. */
bool day_read(slice text, char order, double *day);
/* A time with no zone is New York's, and a date alone is its close. */
bool moment_read(slice text, char order, double *moment);

/* From a title such as Cboe's. NaN for what it does not say. */
double title_spot(const char *title);
double title_moment(const char *title);
/* Whether it labels the puts to the left of the calls. */
bool title_has_puts_first(const char *title);

#endif
