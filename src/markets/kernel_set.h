/* The CPU's option kernels. They are written once, in kernels/, and built for each instruction set. Each lane of a
 * vector is another option, and nothing is fused, so every set gives the same bits. */
#ifndef SNUG_MARKETS_KERNEL_SET_H
#define SNUG_MARKETS_KERNEL_SET_H

#include "device/puts.h"
#include "markets/boundary_rule.h"
#include "markets/option_types.h"

enum { WIDEST_LANES = 8 };

typedef struct market_kernels {
    /* Both take every option to be European. */
    void (*formula)(const option_list *list, range rows, const option_values *out);
    void (*implied)(const option_list *list, range rows, double *vols, unsigned char *statuses);
    /* `scratch` holds lattice_scratch_doubles. */
    void (*lattice)(unit_put *puts, size_t count, size_t steps, double *scratch);
    void (*paths)(unit_put *puts, size_t count);
    void (*boundary)(const boundary_rule *rule, boundary_put *puts, size_t count, bool with_greeks);
} market_kernels;

/* The last two exist only on x86-64. */
extern const market_kernels market_portable, market_avx2, market_avx512;

/* Returns the set of that name; the portable one for any other. */
const market_kernels *market_kernels_named(const char *name);

/* Values and spots for every node, and room to align them. */
static inline size_t lattice_scratch_doubles(size_t steps) {
    return (2 * (2 * lattice_reach(steps) + 3) + 1) * WIDEST_LANES;
}

#endif
