/* Sorts a chain into series. SPX and SPXW share strikes and dates, and are kept apart by their roots. */
#include "base/memory.h"
#include "markets/chain.h"
#include "markets/conventions.h"

#include <stdlib.h>
#include <string.h>

enum { SERIES_KEYS = 4, ALL_KEYS = 7 };

typedef struct sorted_contract {
    const char *underlying;
    double keys[ALL_KEYS]; /* the last is its number */
} sorted_contract;

static int compare_keys(const sorted_contract *a, const sorted_contract *b, size_t count) {
    int order = strcmp(a->underlying, b->underlying);
    for (size_t i = 0; order == 0 && i < count; i++)
        order = compare_numbers(&a->keys[i], &b->keys[i]);
    return order;
}

static int compare_contracts(const void *left, const void *right) {
    return compare_keys(left, right, ALL_KEYS);
}

bool chain_group(context *ctx, chain *all) {
    double *const *of = all->of;
    if (all->order)
        return true;
    sorted_contract *sorted = allocate(ctx, all->count, sizeof *sorted);
    bool ok = sorted && resize(ctx, &all->order, all->count, sizeof(size_t));
    size_t count = 0;
    for (size_t i = 0; ok && i < all->count; i++)
        if (!isnan(of[SIDE][i]) && of[STRIKE][i] > 0 && of[YEARS][i] >= 0)
            sorted[count++] = (sorted_contract){rules_of_root(chain_root(all, i)).underlying,
                                                {of[YEARS][i], of[EXPIRY][i], all->root_codes[i], all->american[i],
                                                 of[SIDE][i], of[STRIKE][i], (double)i}};
    if (ok)
        qsort(sorted, count, sizeof *sorted, compare_contracts);
    for (size_t at = 0; ok && at < count; at++) {
        if (at == 0 || compare_keys(&sorted[at - 1], &sorted[at], SERIES_KEYS) != 0) {
            ok = reserve(ctx, &all->series, all->series_count + 1, sizeof(chain_series));
            if (!ok)
                break;
            all->series[all->series_count++] = (chain_series){{at, at}, {at, at}};
        }
        chain_series *series = &all->series[all->series_count - 1];
        all->order[at] = (size_t)sorted[at].keys[ALL_KEYS - 1];
        series->calls.end = at + 1;
        if (of[SIDE][all->order[at]] < 0)
            series->puts.end = series->calls.begin = at + 1;
    }
    release(sorted);
    return ok;
}
