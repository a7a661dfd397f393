/* Defines KERNEL_SET, for vectors of LANES doubles. */
#include "markets/kernels/boundary.h"
#include "markets/kernels/formula.h"
#include "markets/kernels/implied.h"
#include "markets/kernels/puts.h"

const market_kernels KERNEL_SET = {formula_rows, implied_rows, lattice_puts, sample_puts, boundary_puts};
