/* Reads dividends on set dates from a file. */
#ifndef SNUG_MARKETS_DIVIDENDS_H
#define SNUG_MARKETS_DIVIDENDS_H

#include "markets/option_types.h"
#include "table/table.h"

/* Reads a table of ex-dividend dates and amounts, in any order. A share goes ex-dividend at New York's open.
 * `date_order` is as in cell_rules. Release `out`'s arrays even after a failure. */
bool cash_dividends_read(context *ctx, const char *path, char date_order, cash_dividends *out);

#endif
