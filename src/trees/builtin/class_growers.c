#include "trees/builtin/class_growers.h"

#include "base/memory.h"

enum { MOST_ROWS = 1 << 17 };

/* Sharing a tree among threads costs about as much as this many cells of the table. */
static const double SHARING_CELLS = 1 << 17;
/* Trees that grow at once wait for the slowest. */
static const double WAITING_FACTOR = 1.08;

static bool is_quicker(const dataset_shape *shape, size_t threads) {
    const size_t classes = output_width(shape);
    const double shared = 1 / (double)threads + SHARING_CELLS / (double)(shape->rows * shape->width);
    return WAITING_FACTOR * (double)divide_up(classes, threads) < shared * (double)classes;
}

static bool could_grow_at_once(const dataset_shape *shape, size_t all_rows, const tree_settings *options) {
    return output_width(shape) > 1 && !options->screened && all_rows <= MOST_ROWS;
}

/* But for its thread's. */
static size_t one_grower_bytes(const dataset_shape *shape, size_t all_rows, const tree_settings *options) {
    return gradients_bytes(shape, shape->rows) + grower_shared_bytes(shape, all_rows, options);
}

size_t class_growers_thread_bytes(const job_size *size, const tree_settings *options) {
    const dataset_shape *shape = &size->shape;
    const size_t all_rows = shape->rows + size->valid_rows;
    if (size->threads < 2 || size->ranks > 1 || shape->is_deferred || !could_grow_at_once(shape, all_rows, options))
        return 0;
    const size_t bytes = one_grower_bytes(shape, all_rows, options);
    if (size->many_fits)
        return bytes; /* it is not known yet how the fits will share the threads */
    const size_t count = is_quicker(shape, size->threads) ? size_min(size->threads, output_width(shape)) : 1;
    return divide_up((count - 1) * bytes, size->threads - 1);
}

static size_t count_growers(const context *ctx, const dataset_shape *shape, const binned_data *bins,
                            const tree_settings *options, size_t room_bytes) {
    const size_t count = size_min(pool_size(ctx->pool), output_width(shape)), rows = bins->rows + bins->valid_rows;
    if (count < 2 || is_shared(&bins->share) || !could_grow_at_once(shape, rows, options))
        return 0;
    const size_t each_bytes = one_grower_bytes(shape, rows, options) + grower_thread_bytes(shape, options, 1);
    return count * each_bytes <= room_bytes && is_quicker(shape, pool_size(ctx->pool)) ? count : 0;
}

bool class_growers_new(context *ctx, const dataset_shape *shape, const binned_data *bins, const tree_settings *options,
                       size_t room_bytes, class_growers *out) {
    const size_t count = count_growers(ctx, shape, bins, options, room_bytes);
    *out = (class_growers){0};
    if (count == 0)
        return true;
    TRY(resize(ctx, &out->growers, count, sizeof *out->growers));
    TRY(resize(ctx, &out->gradients, count, sizeof *out->gradients));
    TRY(resize(ctx, &out->row_values, count, sizeof *out->row_values));
    tree_settings alone = *options;
    alone.one_thread = true;
    while (out->count < count) {
        const size_t at = out->count++;
        out->growers[at] = (grower){0};
        TRY(gradients_new(ctx, shape, &bins->share, &out->gradients[at]));
        TRY(grower_new(ctx, shape, bins, &alone, &out->growers[at]));
    }
    return true;
}

void class_growers_free(class_growers *team) {
    for (size_t i = 0; i < team->count; i++) {
        grower_free(&team->growers[i]);
        gradients_free(&team->gradients[i]);
    }
    release(team->growers);
    release(team->gradients);
    release(team->row_values);
    *team = (class_growers){0};
}

typedef struct class_work {
    context *ctx;
    class_growers *team;
    const class_round *round;
    range classes;
} class_work;

static void grow_class(void *argument, size_t index, size_t worker) {
    (void)worker;
    const class_work *work = argument;
    grower *own = &work->team->growers[index];
    gradient_request request = work->round->request;
    request.output = work->classes.begin + index;
    if (!gradients_update(work->ctx, NULL, &work->team->gradients[index], &request))
        return;
    grower_grow(own, NULL, &work->team->gradients[index], work->round->first_tree + request.output);
    work->team->row_values[index] = grower_row_values(own, (range){0, own->bins->rows + own->bins->valid_rows});
}

/* Threads take rows here and not classes, whose margins share cache lines. */
static void add_to_margins(void *argument, size_t index, size_t worker) {
    (void)worker;
    const class_work *work = argument;
    const binned_data *bins = work->team->growers->bins;
    const range rows = range_part(bins->rows + bins->valid_rows, work->team->count, index);
    const size_t stride = output_width(&work->round->request.train->shape);
    for (size_t row = rows.begin; row < rows.end; row++)
        for (size_t output = work->classes.begin; output < work->classes.end; output++)
            work->round->margins[row * stride + output] += work->team->row_values[output - work->classes.begin][row];
}

bool class_growers_grow(context *ctx, class_growers *team, const class_round *round, range classes) {
    class_work work = {.ctx = ctx, .team = team, .round = round, .classes = classes};
    pool_run(ctx->pool, classes.end - classes.begin, grow_class, &work);
    TRY(succeeded(ctx));
    pool_run(ctx->pool, team->count, add_to_margins, &work);
    return true;
}
