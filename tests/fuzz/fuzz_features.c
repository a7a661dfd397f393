/* A --feature-config file. */
#include "support.h"

void try_input(context *ctx, slice input) {
    (void)ctx;
    try_job(snug_plan, (const char *[]){"feature-config", put_file("features.yaml", input).text, "device", "cpu",
                                        "data", test_file("saved_runs/games.csv").text, "target", "y", "time", "day",
                                        "entity", "who", NULL});
}
