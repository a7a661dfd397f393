/* A checkpoint of tests/saved_checkpoints, with its checksum mended, resumed to the end. */
#include "support.h"

void try_input(context *ctx, slice input) {
    const size_t length = input.length - size_min(input.length, sizeof(uint32_t));
    const uint32_t sum = checksum(0, input.bytes, length);
    buffer sealed = {.ctx = ctx};
    buffer_add(&sealed, input.bytes, length);
    buffer_add(&sealed, (const char *)&sum, sizeof sum);
    put_file("run/checkpoint.snug", buffer_slice(&sealed));
    buffer_free(&sealed);
    const file_path config =
        test_file(memmem(input.bytes, length, "mlp", 3) ? "saved_checkpoints/v1_mlp/config.yaml"
                                                        : "saved_checkpoints/v1_trees/config.yaml");
    try_job(snug_train, (const char *[]){"config", config.text, "data", test_file("saved_runs/rows.csv").text, "device",
                                         "cpu", "out", scratch_path("run").text, "resume", "true", NULL});
}
