/* A whole chain's implied volatilities, prices and Greeks. */
#ifndef SNUG_MARKETS_VALUATION_H
#define SNUG_MARKETS_VALUATION_H

#include "markets/surface.h"

/* About how many prices an option's Greeks take on a lattice, as does its implied volatility. */
enum { LATTICE_RUNS = 5 };

/* Where the volatility that a contract is priced at came from. */
typedef enum vol_source { VOL_NONE, VOL_GIVEN, VOL_IMPLIED, VOL_SMILE, VOL_VENDOR, VOL_SOURCES } vol_source;

/* Each array is [the chain's count]. */
typedef struct chain_valuation {
    const chain *chain;
    option_values values;
    double *vols; /* that each contract was priced at */
    double *implied_vols;
    unsigned char *statuses, *sources; /* each an option_status, and a vol_source */
    bool fits_smiles;                  /* may be set before it runs, if the chain is grouped */
    surface surface;
} chain_valuation;

/* Makes room for the chain's values. Free `out` even after a failure. */
bool chain_valuation_new(context *ctx, const chain *chain, chain_valuation *out);
void chain_valuation_free(chain_valuation *valuation);

/* Before it has run: estimates its work, in the units of options_work. */
double chain_valuation_work(const pricer *pricer, const chain_valuation *valuation);

/* Finds the implied volatilities, any smiles, and then the prices and Greeks. After a failure it may run again on
 * another device. */
bool chain_valuation_run(const pricer *pricer, chain_valuation *valuation);

/* Says why a contract cannot be priced, as the end of a sentence; NULL if its terms make sense. */
const char *chain_valuation_problem(const chain_valuation *valuation, size_t contract);

#endif
