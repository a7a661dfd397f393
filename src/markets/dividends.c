#include "markets/dividends.h"

#include "base/memory.h"
#include "markets/conventions.h"
#include "markets/trading_hours.h"
#include "table/date_column.h"

/* The best name first, since a vendor's table may also have the dates of declaration and payment. */
static const char *const DATE_NAMES[] = {"exdate|exdividenddate|exdivdate|exeffdate|exdividend", "date", NULL};
static const char *const AMOUNT_NAMES[] = {"amount|cashamount", "dividend|dividends|dividendamount|cash", NULL};

static column *need_column(context *ctx, const table *table, const char *const *names, const char *usual_name,
                           column_type type) {
    column *found = NULL;
    for (; *names && !found; names++)
        for (size_t i = 0; i < table->column_count && !found; i++)
            if (is_one_of(plain_name(table->columns[i].name).text, *names))
                found = &table->columns[i];
    if (!found)
        found = table_need(ctx, table, usual_name, "for --dividend-file, which is date,amount");
    return found && column_infer(ctx, table, found, type, 0) ? found : NULL;
}

static void insert_in_order(cash_dividends *dividends, double ex_moment, double amount) {
    size_t at = dividends->count++;
    for (; at > 0 && dividends->ex_moments[at - 1] > ex_moment; at--) {
        dividends->ex_moments[at] = dividends->ex_moments[at - 1];
        dividends->amounts[at] = dividends->amounts[at - 1];
    }
    dividends->ex_moments[at] = ex_moment;
    dividends->amounts[at] = amount;
}

static bool take_dividends(context *ctx, const table *table, cash_dividends *out) {
    const column *dates = need_column(ctx, table, DATE_NAMES, "date", COLUMN_DATE);
    TRY(dates);
    const column *amounts = need_column(ctx, table, AMOUNT_NAMES, "amount", COLUMN_NUMBER);
    TRY(amounts);
    TRY(resize(ctx, &out->ex_moments, table->rows, sizeof(double)));
    TRY(resize(ctx, &out->amounts, table->rows, sizeof(double)));
    for (size_t row = 0; row < table->rows; row++) {
        const double amount = amounts->numbers[row];
        if (!(amount >= 0 && isfinite(amount)))
            return fail(ctx, SNUG_BAD_INPUT, "%s: a dividend needs an amount of 0 or more in \"%s\"",
                        table_place(table, row).text, amounts->name);
        if (isnan(dates->numbers[row]))
            return fail(ctx, SNUG_BAD_INPUT, "%s: a dividend needs a date in \"%s\"", table_place(table, row).text,
                        dates->name);
        if (amount > 0)
            insert_in_order(out, settlement_moment(floor(column_local_time(dates, row)), true), amount);
    }
    return true;
}

bool cash_dividends_read(context *ctx, const char *path, char date_order, cash_dividends *out) {
    text_list paths = {0};
    table table = {0};
    *out = (cash_dividends){0};
    const bool ok = text_list_add(ctx, &paths, slice_of(path)) &&
                    table_read(ctx, &(table_source){.paths = &paths, .rules.date_order = date_order}, &table) &&
                    take_dividends(ctx, &table, out);
    table_free(&table);
    text_list_free(&paths);
    return ok;
}
