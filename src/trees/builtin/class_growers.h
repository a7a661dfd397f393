/* Grows several classes' trees at once, one on each thread. A small table's trees are too brief for threads to share.
 */
#ifndef SNUG_TREES_BUILTIN_CLASS_GROWERS_H
#define SNUG_TREES_BUILTIN_CLASS_GROWERS_H

#include "model/learner.h"
#include "trees/builtin/grower.h"

typedef struct class_growers {
    size_t count; /* 0 if the threads share each tree instead */
    grower *growers;
    gradients *gradients;
    const float **row_values; /* of each one's latest tree */
} class_growers;

/* What a plan must give them for each thread but the first, beyond what a single grower takes. */
size_t class_growers_thread_bytes(const job_size *size, const tree_settings *options);

/* Makes as many as are worth having on the context's pool; or none, if those would take more than `room_bytes`. Free
 * `out` even after a failure. */
bool class_growers_new(context *ctx, const dataset_shape *shape, const binned_data *bins, const tree_settings *options,
                       size_t room_bytes, class_growers *out);
/* Releases them, and zeroes `team`. */
void class_growers_free(class_growers *team);

typedef struct class_round {
    gradient_request request; /* whose output is ignored */
    size_t first_tree;        /* the first class's */
    float *margins;           /* [training then validation rows, classes] */
} class_round;

/* Grows the trees of at most `count` classes, and adds them to the margins. The growers then hold them, in order. */
bool class_growers_grow(context *ctx, class_growers *team, const class_round *round, range classes);

#endif
