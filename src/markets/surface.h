/* A smile for each of a chain's expiries that has enough usable quotes. */
#ifndef SNUG_MARKETS_SURFACE_H
#define SNUG_MARKETS_SURFACE_H

#include "markets/chain.h"
#include "markets/smile.h"

typedef struct expiry_smile {
    const chain_series *series;
    smile curve;
    range quotes;          /* of the surface's */
    size_t quoted, inside; /* those that have a mid, and those of them that the curve passes through */
    bool is_butterfly_free, is_calendar_free;
} expiry_smile;

typedef struct surface {
    expiry_smile *smiles; /* in the order of the chain's series */
    size_t count;
    smile_quote *quotes; /* that the smiles were fitted to */
    double *vols;        /* [the chain's count]: each contract's volatility on its smile, or NaN */
} surface;

/* Fits the smiles of a grouped chain, on the CPU. `implied_vols` has NaN for a contract whose price gives none. Free
 * `out` even after a failure. */
bool surface_fit(const pricer *pricer, const chain *chain, const double *implied_vols, surface *out);
/* Frees it, and leaves it zeroed. */
void surface_free(surface *surface);

#endif
