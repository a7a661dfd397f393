/* Trains a net of its own design on windows: own_layers TABLE TARGET ENTITY TIME RUN */
#include "snug.h"

#include <stdio.h>

int main(int count, char **words) {
    static const char *const names[] = {"data", "target", "entity", "time", "out"};
    static const char *const layers[] = {"lstm 32", "skip",      "norm", "attention heads=2", "add", "mean",
                                         "join",    "linear 32", "relu"};
    if (count != 6) {
        fputs("usage: own_layers TABLE TARGET ENTITY TIME RUN\n", stderr);
        return 2;
    }
    snug_job *job = snug_job_new();
    snug_status status = snug_job_set(job, "model", "lstm"); /* which says that it reads windows */
    for (size_t i = 0; status == SNUG_OK && i < sizeof names / sizeof names[0]; i++)
        status = snug_job_set(job, names[i], words[1 + i]);
    for (size_t i = 0; status == SNUG_OK && i < sizeof layers / sizeof layers[0]; i++)
        status = snug_job_add_layer(job, layers[i]);
    if (status == SNUG_OK)
        status = snug_job_set(job, "epochs", "3");
    if (status == SNUG_OK)
        status = snug_train(job);
    if (status == SNUG_OK)
        fputs(snug_job_summary(job), stdout);
    else
        fprintf(stderr, "%s\n", snug_job_error(job));
    snug_job_free(job);
    return (int)status;
}
