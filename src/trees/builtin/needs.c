#include "trees/builtin/needs.h"

#include "trees/builtin/class_growers.h"
#include "trees/builtin/options.h"
#include "trees/builtin/page_layout.h"
#include "trees/paged_forest.h"

/* A paged fit leaves this fraction of its room unplanned, for what the allocator wastes. */
enum { UNPLANNED_FRACTION = 32 };

typedef struct training_bytes {
    size_t shared, thread, disk;
} training_bytes;

/* The most that the finished trees take in memory, however many rounds there turn out to be. Bags hold a page of their
 * average too. */
static size_t held_tree_bytes(const settings *settings, const dataset_shape *shape, size_t trees) {
    const tree_settings options = read_tree_settings(settings, shape, false, false);
    const size_t nodes = most_nodes(shape->rows, &options);
    const forest largest = {
        .tree_count = 1, .node_count = nodes, .category_word_count = nodes / 2 * most_category_words(shape)};
    return paged_forest_bytes(&largest, trees) +
           (setting_size(settings, SET_BAGS) > 1 ? paged_forest_bytes(&largest, SIZE_MAX) : 0);
}

static size_t count_trees(const dataset_shape *shape, size_t rounds, bool stops_early) {
    return stops_early ? SIZE_MAX : rounds * output_width(shape);
}

/* Rank 0's, which is the largest. */
static share first_share(const job_size *size) {
    return (share){.other_ranks = size_max(1, size->ranks) - 1};
}

static size_t reading_bytes(const dataset_shape *shape) {
    return shape->is_deferred ? DATASET_READING_BYTES : 0;
}

/* A stripe of margins, on its way to a checkpoint. */
static size_t passing_bytes(const dataset_shape *shape, bool shared) {
    return shared ? STRIPE_ROWS * output_width(shape) * sizeof(float) : 0;
}

/* With the predictions, where those differ. */
static size_t margin_bytes(const dataset_shape *shape, size_t rows) {
    return (objective_of_shape(shape)->identity_link ? 1 : 2) * rows * output_width(shape) * sizeof(float);
}

static training_bytes bytes_to_hold(const settings *settings, const job_size *size) {
    const dataset_shape *shape = &size->shape;
    const share share = first_share(size);
    const tree_settings options = read_tree_settings(settings, shape, false, is_shared(&share));
    dataset_shape own = *shape;
    own.rows = share_rows(&share, shape->rows);
    const size_t own_valid_rows = share_rows(&share, size->valid_rows), own_rows = own.rows + own_valid_rows;
    const size_t shared_bytes = bins_bytes(&own, own_valid_rows) + gradients_bytes(shape, own.rows) +
                                grower_shared_bytes(shape, own_rows, &options) + margin_bytes(shape, own_rows) +
                                passing_bytes(shape, is_shared(&share));
    const size_t growing_bytes = grower_thread_bytes(shape, &options, size->threads);
    if (!is_shared(&share) && !shape->is_deferred)
        return (training_bytes){.shared = shared_bytes,
                                .thread = size_max(growing_bytes, bins_thread_bytes(shape, size->valid_rows))};
    return (training_bytes){.shared = size_max(shared_bytes, cutting_bytes(shape)),
                            .thread = size_max(growing_bytes, reading_bytes(shape))};
}

static training_bytes bytes_to_page(const settings *settings, const job_size *size, size_t room_bytes) {
    const dataset_shape *shape = &size->shape;
    const share share = first_share(size);
    const tree_settings options = read_tree_settings(settings, shape, true, is_shared(&share));
    const size_t threads = size_max(1, size->threads), passing = passing_bytes(shape, is_shared(&share));
    const size_t kept_bytes = room_bytes / UNPLANNED_FRACTION + threads * reading_bytes(shape) + passing;
    const page_layout layout =
        page_layout_for(&(paging_request){.shape = shape,
                                          .valid_rows = size->valid_rows,
                                          .share = &share,
                                          .options = &options,
                                          .threads = threads,
                                          .fewest_threads = 1,
                                          .room_bytes = room_bytes - size_min(room_bytes, kept_bytes)});
    const size_t cutting = cutting_bytes(shape) + shape->width * 2 * sizeof(binned_feature);
    return (training_bytes){
        .shared = size_max(layout.shared_bytes + passing, cutting - size_min(cutting, layout.thread_bytes)),
        .thread = layout.thread_bytes + reading_bytes(shape),
        .disk = layout.disk_bytes};
}

static phrase explain_engine(const job_size *size, bool pages_rows, size_t disk_bytes) {
    const char *how = "with the same model at any thread count";
    if (pages_rows)
        how = disk_bytes ? "in passes over bins that are spilled to disk, for the same model"
                         : "in passes over one copy of the bins, for the same model in less memory";
    else if (size->ranks > 1)
        how = "with the same model at any count of threads or ranks";
    else if (is_small_table(&size->shape))
        how = "on sorted features, as the rows are few";
    return format_phrase("XGBoost's hist algorithm, %s", how);
}

/* A fit bins its rows, then grows trees, and then predicts and is saved. Each step frees the last one's memory, but
 * for the bins and the trees. */
bool builtin_needs(context *ctx, const settings *settings, const job_size *size, learner_needs *out) {
    (void)ctx;
    const dataset_shape *shape = &size->shape;
    const size_t tree_bytes = held_tree_bytes(settings, shape, count_trees(shape, size->rounds, size->stops_early));
    const size_t room_bytes = size->room_bytes ? size->room_bytes - size_min(size->room_bytes, tree_bytes) : SIZE_MAX;
    training_bytes training = bytes_to_hold(settings, size);
    const size_t least_held_bytes = training.shared + training.thread;
    bool pages_rows = false;
    if (least_held_bytes > room_bytes) {
        const training_bytes paged = bytes_to_page(settings, size, room_bytes);
        pages_rows = paged.shared + paged.thread < least_held_bytes;
        training = pages_rows ? paged : training;
    }
    const size_t finished_bytes = tree_bytes + 2 * (size_t)TEXT_PIECE_BYTES;
    const size_t freed_bytes =
        (training.shared - size_min(training.shared, finished_bytes)) / size_max(1, size->threads);
    const size_t predicting_bytes = forest_predict_thread_bytes(shape);
    const size_t thread_bytes = size_max(training.thread, predicting_bytes - size_min(predicting_bytes, freed_bytes));
    const tree_settings options = read_tree_settings(settings, shape, pages_rows, size->ranks > 1);
    const size_t class_bytes = class_growers_thread_bytes(size, &options); /* the first thread has the shared grower */
    *out = (learner_needs){.engine = BUILTIN_ENGINE,
                           .engine_reason = explain_engine(size, pages_rows, training.disk),
                           .widest_kernels = "avx2",
                           .shares_threads = !is_small_table(shape),
                           .yields_threads = !is_small_table(shape),
                           .shared_bytes = tree_bytes + size_max(training.shared, finished_bytes) - class_bytes,
                           .thread_bytes = thread_bytes + class_bytes,
                           .disk_bytes = training.disk,
                           .pages_rows = pages_rows};
    return true;
}

size_t builtin_room_bytes(const fit_request *request) {
    const plan *plan = request->plan;
    const dataset_shape *shape = &request->train->shape;
    const size_t threads = size_max(1, plan->threads / size_max(1, plan->workers));
    const size_t planned_bytes = plan->learner.shared_bytes + threads * plan->learner.thread_bytes;
    const size_t kept_bytes =
        held_tree_bytes(request->settings, shape, count_trees(shape, request->planned_rounds, request->stops_early)) +
        threads * reading_bytes(shape) + passing_bytes(shape, request->peers != NULL);
    return planned_bytes - size_min(planned_bytes, kept_bytes);
}

size_t builtin_growing_room_bytes(const fit_request *request) {
    const dataset_shape *shape = &request->train->shape;
    const size_t valid_rows = rows_of_set(request->valid), room_bytes = builtin_room_bytes(request);
    const size_t row_bytes = bins_bytes(shape, valid_rows) + margin_bytes(shape, shape->rows + valid_rows);
    return room_bytes - size_min(room_bytes, row_bytes);
}
