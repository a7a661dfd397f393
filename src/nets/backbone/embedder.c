#include "nets/backbone/embedder.h"

#include "base/assert.h"
#include "base/memory.h"
#include "nets/feed.h"

#include <math.h>

/* With fewer images at a time, the last stage spends long on its filters; with more, the first leaves the cache. */
enum { CPU_IMAGES = 6, GPU_IMAGES = 64 };

/* For what is not counted one by one: a session, its ops, and a piece of the weights as they are read. */
enum { SPARE_BYTES = 512 << 10 };

/* Free `out` even after a failure. */
static bool build_layers(context *ctx, const backbone *source, graph *out) {
    const size_t side = source->input.side;
    *out = (graph){0};
    const size_t image = graph_samples(ctx, out, side * side, IMAGE_CHANNELS, side);
    const size_t last = resnet_add(ctx, out, image, source->shape, RESNET_STAGES);
    graph_plain(ctx, out, (node){NODE_MEAN, .inputs = {last}});
    return succeeded(ctx);
}

bool embedder_new(context *ctx, const backbone *source, embedder *out) {
    *out = (embedder){.input = source->input, .width = backbone_width(source)};
    net *model = &out->model;
    model->shape.sample = images_source(source->input.side, 0).shape;
    TRY(build_layers(ctx, source, &model->layers));
    model->values[SLOT_CONSTANTS] = allocate(ctx, model->layers.floats[SLOT_CONSTANTS], sizeof(float));
    TRY(model->values[SLOT_CONSTANTS]);
    return backbone_load(ctx, source, &model->layers, model->values);
}

void embedder_free(embedder *embedder) {
    net_free(&embedder->model);
    *embedder = (struct embedder){0};
}

/* What a device takes to embed. */
typedef struct footprint {
    size_t fixed_bytes, image_bytes;
    size_t host_image_bytes; /* a GPU's stages */
    size_t most_images;      /* at a time, whatever the memory */
} footprint;

static bool find_footprint(context *ctx, const graph *layers, const gpu *card, footprint *out) {
    const sample_shape sample = images_source(graph_node(layers, 0).side, 0).shape;
    op_list list;
    size_t row_floats = 1;
    const bool ok =
        graph_lower(ctx, layers, &(lowering){.purpose = TO_EMBED, .micro_batch = 1, .card = card}, &list, &row_floats);
    *out = (footprint){.fixed_bytes = SPARE_BYTES,
                       .image_bytes = (row_floats + graph_node(layers, layers->node_count - 1).width) * sizeof(float),
                       .most_images = CPU_IMAGES};
    if (ok && card) {
        out->fixed_bytes = layers->floats[SLOT_CONSTANTS] * sizeof(float) + gpu_own_bytes(card, PRECISION_FP32, 0) +
                           gpu_feed_bytes(sample);
        out->most_images = size_min(GPU_IMAGES, GPU_MOST_CELLS / size_max(1, gpu_largest_arena_cells(&list)));
        if (card->buffer_bytes)
            out->most_images = size_min(out->most_images, card->buffer_bytes / out->image_bytes);
        out->host_image_bytes = gpu_staging_bytes(1, 0, sample);
        out->image_bytes += out->host_image_bytes;
    }
    release(list.ops);
    return ok;
}

bool embedder_measure(context *ctx, const backbone *source, const gpu *card, embedder_needs *out) {
    graph layers;
    footprint takes = {0};
    const bool ok = build_layers(ctx, source, &layers) && find_footprint(ctx, &layers, card, &takes);
    const size_t host_image_bytes = card ? takes.host_image_bytes : takes.image_bytes;
    *out = (embedder_needs){.weight_bytes = layers.floats[SLOT_CONSTANTS] * sizeof(float) + SPARE_BYTES,
                            .least_bytes = SPARE_BYTES + host_image_bytes,
                            .gpu_bytes = card ? takes.fixed_bytes + takes.image_bytes : 0};
    graph_free(&layers);
    return ok;
}

/* Each worker has a device of its own, and takes the next micro-batch until there is none. */
typedef struct embedding_job {
    context *ctx;
    const embedder *embedder;
    device_options options;
    size_t workers, micro_batch;
    sample_feed feed;
    float *out;
    atomic_size_t next;
} embedding_job;

/* Threads come first, as a second image at a time gains less than a second thread. */
static void share_cpu(embedding_job *job, const footprint *takes, size_t decoding_bytes) {
    const size_t room = memory_room_bytes(job->ctx), count = job->feed.rows;
    const size_t worker_bytes = takes->fixed_bytes + decoding_bytes;
    job->workers =
        size_min(size_min(pool_size(job->ctx->pool), count), size_max(1, room / (worker_bytes + takes->image_bytes)));
    ASSERT(job->workers > 0);
    const size_t share = room / job->workers, fitting = (share - size_min(share, worker_bytes)) / takes->image_bytes;
    const size_t most = size_max(1, size_min(takes->most_images, fitting));
    job->micro_batch = divide_up(count, job->workers * divide_up(count, job->workers * most));
}

/* Half of the host's room is for the threads that decode, and half for the stages that they fill. */
static void share_gpu(embedding_job *job, const footprint *takes, size_t decoding_bytes) {
    device_options *options = &job->options;
    const size_t half = memory_room_bytes(job->ctx) / 2;
    ASSERT(takes->host_image_bytes > 0);
    const size_t room = options->budget_bytes - size_min(options->budget_bytes, takes->fixed_bytes);
    const size_t fitting = size_min(room / takes->image_bytes, half / takes->host_image_bytes);
    job->workers = 1;
    job->micro_batch = size_max(1, size_min(size_min(takes->most_images, job->feed.rows), fitting));
    options->staged_rows = job->micro_batch;
    options->staging_threads = size_max(1, size_min(options->staging_threads, half / size_max(1, decoding_bytes)));
    options->sample = job->embedder->model.shape.sample;
}

static bool embed_batches(context *ctx, embedding_job *job, net_session *session, const device_program *program) {
    const size_t width = job->embedder->width, count = job->feed.rows;
    for (size_t first; (first = atomic_fetch_add(&job->next, job->micro_batch)) < count && succeeded(job->ctx);) {
        const range rows = {first, size_min(count, first + job->micro_batch)};
        TRY(keep_going(ctx));
        TRY(session->backend->run(session->on, program, NULL, &session->buffers, rows, NULL));
        TRY(session->backend->download(session->on, job->out + first * width, session->buffers.at[SLOT_PREDICTIONS], 0,
                                       (rows.end - first) * width * sizeof(float)));
    }
    return true;
}

static void embed_share(context *ctx, embedding_job *job) {
    const net *model = &job->embedder->model;
    const lowering how = {.purpose = TO_EMBED, .micro_batch = job->micro_batch, .card = gpu_card(job->options.link)};
    const size_t batch_bytes = job->micro_batch * sizeof(float);
    size_t row_floats = 0;
    net_session session;
    net_session_open(ctx, model, &job->options, &session);
    device_program *program = net_session_compile(&session, model, &how, &row_floats);
    net_session_mirror(&session, &session.buffers, SLOT_SAMPLES, &job->feed, 0);
    if (succeeded(ctx)) {
        session.buffers.at[SLOT_ARENA] = session.backend->buffer_new(session.on, row_floats * batch_bytes, false);
        session.buffers.at[SLOT_PREDICTIONS] =
            session.backend->buffer_new(session.on, job->embedder->width * batch_bytes, false);
    }
    if (succeeded(ctx))
        embed_batches(ctx, job, &session, program);
    session.backend->program_free(program);
    net_session_close(&session);
}

static void embed_on_one_thread(void *argument, size_t index, size_t worker) {
    (void)index, (void)worker;
    embedding_job *job = argument;
    context own = context_trial(job->ctx);
    own.pool = NULL;
    embed_share(&own, job);
    if (!succeeded(&own))
        record_failure(job->ctx, (snug_status)atomic_load(&own.status), "%s", own.message);
}

static bool run_job(embedding_job *job, size_t decoding_bytes) {
    footprint takes;
    TRY(find_footprint(job->ctx, &job->embedder->model.layers, gpu_card(job->options.link), &takes));
    (job->options.link ? share_gpu : share_cpu)(job, &takes, decoding_bytes);
    if (job->workers == 1)
        embed_share(job->ctx, job);
    else
        pool_run(job->ctx->pool, job->workers, embed_on_one_thread, job);
    return succeeded(job->ctx);
}

/* A model would take NaN for a missing value, and say nothing. */
static bool check_finite(context *ctx, const image_set *images, range some, size_t width, const float *embeddings) {
    for (size_t i = 0; i < (some.end - some.begin) * width; i++)
        if (!isfinite(embeddings[i]))
            return fail(ctx, SNUG_BAD_INPUT, "the backbone's features of %s are not finite, so its weights are damaged",
                        dictionary_word(&images->paths, some.begin + i / width).bytes);
    return true;
}

bool embedder_run(context *ctx, const embedder *embedder, const device_options *where, const image_set *images,
                  range some, float *out) {
    ASSERT(images->base.shape.side == embedder->input.side);
    const size_t count = some.end - some.begin;
    image_set files = *images; /* with a row for each of those files */
    files.path_of = allocate(ctx, count, sizeof *files.path_of);
    files.framing = embedder->input.framing;
    const dataset rows = {.samples = &files.base, .sample_indices = allocate(ctx, count, sizeof *rows.sample_indices)};
    bool ok = files.path_of && rows.sample_indices;
    for (size_t i = 0; ok && i < count; i++) {
        files.path_of[i] = (int32_t)(some.begin + i);
        rows.sample_indices[i] = (uint32_t)i;
    }
    const float *scaling = embedder->model.values[SLOT_CONSTANTS] + embedder->model.layers.sample_table.offset;
    if (ok && count > 0)
        ok = run_job(&(embedding_job){.ctx = ctx,
                                      .embedder = embedder,
                                      .options = {.kernels = where->kernels,
                                                  .lanes = 1,
                                                  .link = where->link,
                                                  .arithmetic = PRECISION_FP32,
                                                  .budget_bytes = where->budget_bytes,
                                                  .staging_threads = where->staging_threads},
                                      .feed = feed_of(&rows, (range){0, count}, scaling),
                                      .out = out},
                     images->decoding_bytes);
    release(files.path_of);
    release(rows.sample_indices);
    return ok && check_finite(ctx, images, some, embedder->width, out);
}
