/* Where a net in training finds its rows' features. If they do not fit in memory, it has a window of them at a time.
 *
 * Each epoch is then an external shuffle. One pass over the table deals every row to its window's part of a scratch
 * file, and the parts are read in turn. That is the very order that rows in memory are taken in, so neither the budget
 * nor the window's size changes the model. */
#ifndef SNUG_NETS_ROW_WINDOW_H
#define SNUG_NETS_ROW_WINDOW_H

#include "base/scratch_file.h"
#include "model/learner.h"

typedef struct row_window {
    const dataset *train, *valid;
    float *features[2]; /* of each of those. With a window, both are the window */
    size_t rows;        /* of the window, as in device_options; 0 if every row is in memory */

    float *memory; /* what `features` point into, for rows that are deferred */
    scratch_file file;
    size_t *dealt, *tallies; /* [windows]: rows in the file so far, and in the block being dealt */
    float *piece;            /* some records of the file */
    size_t loaded;           /* which of the epoch's windows it holds; or SIZE_MAX */
} row_window;

/* Adds what deferred rows take to a net's other needs, and decides whether they are held whole. */
void row_window_add_needs(const job_size *size, learner_needs *needs);
/* How many rows of the validation set are measured at a time. A window holds a whole number of those. */
size_t measured_rows(const dataset_shape *shape, size_t batch_size);

/* Reads any deferred rows that the plan holds whole. Free `out` even after a failure. */
bool row_window_open(context *ctx, const fit_request *request, row_window *out);
/* Releases the memory and the file. */
void row_window_free(row_window *window);

/* Fills `order`, [training rows], as random_order does, and readies the rows to be taken in that order. */
bool row_window_shuffle(context *ctx, row_window *window, uint64_t stream, uint32_t *order);
/* Makes sure that the batch at that place in the order is in memory. */
bool row_window_seek_train(context *ctx, row_window *window, size_t place);
/* The same, for a chunk of measured_rows of the validation set. */
void row_window_seek_valid(context *ctx, row_window *window, range rows);

#endif
