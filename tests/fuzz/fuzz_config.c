/* A --config file, and through it every setting's value and a net's list of layers, as far as the plan. */
#include "support.h"

void try_input(context *ctx, slice input) {
    (void)ctx;
    try_job(snug_plan, (const char *[]){"config", put_file("config.yaml", input).text, "device", "cpu", "data",
                                        test_file("saved_runs/games.csv").text, "target", "y", NULL});
}
