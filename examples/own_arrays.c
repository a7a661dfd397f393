/* Trains a net on a program's own arrays, with its own loss and optimiser. It watches the progress, cancels part of
 * the way through, resumes, and predicts.
 *
 *     cc examples/own_arrays.c -Iinclude -Lbuild -lsnug -lm -Wl,-rpath,"$PWD/build" -o own_arrays
 *     ./own_arrays runs/own
 */
#include <snug.h>

#include <math.h>
#include <stdio.h>

enum { ROWS = 2000 };

/* log(cosh(error)): like squared error near zero, and like absolute error far from it. */
static void log_cosh(void *user, size_t rows, size_t width, const float *outputs, const float *labels, float *losses,
                     float *gradients) {
    (void)user, (void)width;
    for (size_t row = 0; row < rows; row++) {
        losses[row] = logf(coshf(outputs[row] - labels[row]));
        gradients[row] = tanhf(outputs[row] - labels[row]);
    }
}

/* AdaGrad, whose one number for each weight is the sum of its squared gradients. */
static void adagrad(void *user, const snug_optimizer_step *step) {
    (void)user;
    for (size_t i = 0; i < step->count; i++) {
        step->state[i] += step->gradients[i] * step->gradients[i];
        step->weights[i] -= step->learning_rate * step->gradients[i] / (sqrtf(step->state[i]) + 1e-8F);
    }
}

static void cancel_after_ten_epochs(void *job, const snug_progress *progress) {
    if (progress->done == 10) {
        printf("cancelling after %s %zu of %zu\n", progress->unit, progress->done, progress->total);
        snug_job_stop(job);
    }
}

static snug_status describe(snug_job *job, float (*points)[2], const double *heights, const char *run) {
    const char *settings[][2] = {{"target", "height"},
                                 {"model", "mlp"},
                                 {"epochs", "40"},
                                 {"set", "hidden=64,64"},
                                 {"set", "loss=log_cosh"},
                                 {"set", "optimizer=adagrad"},
                                 {"set", "learning_rate=0.05"},
                                 {"out", run},
                                 {"resume", "true"}};
    snug_status status = snug_job_add_loss(job, "log_cosh", log_cosh, NULL);
    if (status == SNUG_OK)
        status = snug_job_add_optimizer(job, "adagrad", 1, adagrad, NULL);
    for (size_t i = 0; status == SNUG_OK && i < 2; i++)
        status = snug_job_add_column(job, i ? "north" : "east", SNUG_FLOAT, &points[0][i], ROWS, 2);
    for (size_t i = 0; status == SNUG_OK && i < sizeof settings / sizeof settings[0]; i++)
        status = snug_job_set(job, settings[i][0], settings[i][1]);
    return status == SNUG_OK ? snug_job_add_column(job, "height", SNUG_DOUBLE, heights, ROWS, 1) : status;
}

static snug_status train(snug_job *job, const char *run) {
    static float points[ROWS][2];
    static double heights[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        points[row][0] = (float)(row % 50) / 10;
        points[row][1] = (float)(row % 41) / 10;
        heights[row] = 100 * sinf(points[row][0]) + 30 * points[row][1];
    }
    snug_status status = describe(job, points, heights, run);
    snug_job_on_progress(job, cancel_after_ten_epochs, job);
    if (status == SNUG_OK)
        status = snug_train(job);
    snug_job_on_progress(job, NULL, NULL);
    if (status == SNUG_STOPPED)
        status = snug_train(job); /* from its checkpoint, since "resume" is set */
    fputs(snug_job_summary(job), stdout);
    return status;
}

static snug_status predict(snug_job *job, const char *run) {
    const double east = 1.5, north = 2;
    snug_status status = snug_job_set(job, "run", run);
    if (status == SNUG_OK)
        status = snug_job_add_column(job, "east", SNUG_DOUBLE, &east, 1, 1);
    if (status == SNUG_OK)
        status = snug_job_add_column(job, "north", SNUG_DOUBLE, &north, 1, 1);
    if (status == SNUG_OK)
        status = snug_predict(job);
    if (status == SNUG_OK)
        printf("predicted %.1f where the formula gives %.1f\n", *snug_job_predictions(job, NULL, NULL),
               100 * sin(east) + 30 * north);
    return status;
}

static snug_status with_job(snug_status (*work)(snug_job *, const char *), const char *run) {
    snug_job *job = snug_job_new();
    snug_status status = work(job, run);
    if (status != SNUG_OK)
        fprintf(stderr, "%s\n", snug_job_error(job));
    snug_job_free(job);
    return status;
}

int main(int count, char **words) {
    if (count != 2) {
        fputs("usage: own_arrays RUN\n", stderr);
        return SNUG_BAD_INPUT;
    }
    snug_status status = with_job(train, words[1]);
    return (int)(status == SNUG_OK ? with_job(predict, words[1]) : status);
}
