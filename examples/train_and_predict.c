/* Trains on a table through snug.h, and prints the run's predictions for that table.
 *
 *     cc examples/train_and_predict.c -Iinclude -Lbuild -lsnug -Wl,-rpath,"$PWD/build" -o train_and_predict
 *     ./train_and_predict homes.csv price runs/homes
 */
#include <snug.h>

#include <errno.h>
#include <locale.h>
#include <stdio.h>

static void show_notice(void *user, const char *message) {
    fprintf(user, "note: %s\n", message);
}

static int write_csv(void *user, const char *bytes, size_t count) {
    return fwrite(bytes, 1, count, user) == count ? 0 : errno;
}

/* `settings` is names and values in turn, and ends with NULL. */
static snug_status run(snug_status (*work)(snug_job *), const char *const *settings) {
    snug_job *job = snug_job_new();
    if (!job)
        return SNUG_DOES_NOT_FIT;
    snug_job_on_notice(job, show_notice, stderr);
    snug_job_on_output(job, write_csv, stdout);
    snug_status status = SNUG_OK;
    for (; status == SNUG_OK && *settings; settings += 2)
        status = snug_job_set(job, settings[0], settings[1]);
    if (status == SNUG_OK)
        status = work(job);
    if (status == SNUG_OK)
        fputs(snug_job_summary(job), stderr);
    else
        fprintf(stderr, "%s\n", snug_job_error(job));
    snug_job_free(job);
    return status;
}

int main(int count, char **words) {
    if (count != 4) {
        fputs("usage: train_and_predict DATA TARGET RUN\n", stderr);
        return SNUG_BAD_INPUT;
    }
    setlocale(LC_ALL, ""); /* snug gives the same numbers under any */
    const char *training[] = {"data", words[1], "target", words[2], "out", words[3], "set", "learning_rate=0.1", NULL};
    const char *predicting[] = {"run", words[3], "data", words[1], NULL};
    snug_status status = run(snug_train, training);
    return (int)(status == SNUG_OK ? run(snug_predict, predicting) : status);
}
