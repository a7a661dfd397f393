/* How vendors spell things, and the rules of America's option exchanges. A moment is in days since 1970, UTC. */
#ifndef SNUG_MARKETS_CONVENTIONS_H
#define SNUG_MARKETS_CONVENTIONS_H

#include "table/table.h"

/* A cell's text, which `spare` holds if its column was read as numbers. */
slice cell_spelling(const column *cells, size_t row, phrase *spare);

/* Just its letters and digits, in lower case: "Open Interest" and "openInterest" are one name. */
phrase plain_name(const char *name);

typedef struct occ_symbol {
    slice root;
    double expiry_day, side, strike;
} occ_symbol;

/* AAPL240621C00190000, also with its root padded, or after "O:" or a point. */
bool occ_read(slice text, occ_symbol *out);

typedef struct root_rules {
    const char *underlying; /* SPX for SPXW */
    bool european, settles_at_open;
} root_rules;

/* `root` must outlive the result. */
root_rules rules_of_root(const char *root);

/* When an option that expires on that day is settled: at New York's open, or its close. */
double settlement_moment(double day, bool at_open);

/* A time with no zone is New York's, and a date alone is its close. `order` is as for date_read. */
bool moment_read(slice text, char order, double *moment);
phrase moment_format(double moment); /* in New York's time */

/* From a title such as Cboe's. NaN for what it does not say. */
double title_spot(const char *title);
double title_moment(const char *title);

#endif
