/* Option chains and quotes, through each market job. */
#include "support.h"

void try_input(context *ctx, slice input) {
    (void)ctx;
    const file_path path = put_file("market.csv", input), out = scratch_path("out.csv"),
                    page = scratch_path("smiles.html");
    const char *flags[] = {"data", path.text, "out", out.text, "report", page.text, "steps",
                           "8",    "cash",    "1e6", "shares", "100",    NULL};
    try_job(snug_market_options, flags);
    try_job(snug_market_wheel, flags);
    try_job(snug_market_arbitrage, flags);
}
