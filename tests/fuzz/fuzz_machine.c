/* A --machine file, and a net's plan for it. */
#include "support.h"

void try_input(context *ctx, slice input) {
    (void)ctx;
    try_job(snug_plan, (const char *[]){"machine", put_file("machine.json", input).text, "model", "mlp", "device",
                                        input.length % 2 ? "gpu" : "auto", "data",
                                        test_file("saved_runs/rows.csv").text, "target", "amount", NULL});
}
