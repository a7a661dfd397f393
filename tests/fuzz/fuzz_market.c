/* Option chains and quotes, through one of the market jobs. */
#include "support.h"

void try_input(context *ctx, slice input) {
    (void)ctx;
    const file_path path = put_file("market.csv", input), out = scratch_path("out.csv"),
                    page = scratch_path("smiles.html");
    const char *flags[] = {"data", path.text, "out", out.text, "report", page.text, "steps",
                           "8",    "cash",    "1e6", "shares", "100",    NULL};
    snug_status (*const jobs[])(snug_job *) = {snug_market_options, snug_market_wheel, snug_market_arbitrage};
    try_job(jobs[input.length % COUNT_OF(jobs)], flags);
}
