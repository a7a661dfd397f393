/* embed_images BACKBONE DEVICE THREADS BUDGET_MIB OUT IMAGE...: writes the images' embeddings to OUT as float32, and
 * prints what that took as JSON. DEVICE is the CPU's kernels, or cuda or opencl. With a DEVICE of "pixels" it writes
 * the 16-bit squares that the backbone would see, and with "copy" the backbone itself, as a run keeps it. */
#include "base/clock.h"
#include "base/files.h"
#include "base/memory.h"
#include "nets/backbone/embedder.h"
#include "table/image/image.h"

#include <stdlib.h>

enum { WORD_BACKBONE = 1, WORD_DEVICE, WORD_THREADS, WORD_BUDGET, WORD_OUT, WORD_IMAGES, MIB = 1 << 20 };

static bool list_images(context *ctx, const backbone_input *input, char **paths, image_set *out) {
    for (; *paths; paths++) {
        image_info info;
        TRY(image_read(ctx, *paths, input->side, input->framing, NULL, &info));
        TRY(dictionary_add(ctx, &out->paths, slice_of(*paths)) != NO_WORD);
        out->decoding_bytes = size_max(out->decoding_bytes, info.decoding_bytes);
    }
    out->base = images_source(input->side, out->paths.count);
    out->framing = input->framing;
    return true;
}

static bool write_pixels(context *ctx, image_set *images, const char *path) {
    TRY(images_decode(ctx, images, 1, true));
    return write_file(ctx, path, (slice){(const char *)images->cache, images_cache_bytes(images)});
}

static bool copy_backbone(context *ctx, const backbone *source, const char *path) {
    uint32_t sum;
    TRY(backbone_check(ctx, source, &sum));
    printf("{\"name\": \"%s\", \"checksum\": %u}\n", backbone_name(source).text, sum);
    return backbone_save(ctx, source, path);
}

static bool write_embeddings(context *ctx, const backbone *source, const device_options *where, const image_set *images,
                             const char *path) {
    const size_t count = images->paths.count, row_bytes = backbone_width(source) * sizeof(float);
    float *embeddings = allocate(ctx, count, row_bytes);
    embedder_needs needs = {0};
    embedder frozen = {0};
    bool ok = embeddings && embedder_measure(ctx, source, gpu_card(where->link), &needs) &&
              embedder_new(ctx, source, &frozen);
    const double loaded = clock_seconds();
    ok = ok && embedder_run(ctx, &frozen, where, images, (range){0, count}, embeddings);
    if (ok)
        printf("{\"seconds\": %g, \"least_bytes\": %zu, \"peak_bytes\": %zu, \"gpu_bytes\": %zu}\n",
               clock_seconds() - loaded,
               needs.weight_bytes + needs.least_bytes + images->decoding_bytes + count * row_bytes,
               atomic_load(&ctx->memory->peak_bytes), needs.gpu_bytes);
    ok = ok && write_file(ctx, path, (slice){(const char *)embeddings, count * row_bytes});
    embedder_free(&frozen);
    release(embeddings);
    return ok;
}

/* On a GPU the budget is the GPU's. */
static bool embed_on(context *ctx, const backbone *source, const image_set *images, char **words) {
    const char *name = words[WORD_DEVICE];
    const size_t budget_bytes = (size_t)(strtod(words[WORD_BUDGET], NULL) * MIB);
    device_options where = {.kernels = name, .budget_bytes = budget_bytes, .staging_threads = pool_size(ctx->pool)};
    gpu_list cards = {0};
    if (!is_one_of(name, "cuda|opencl"))
        ctx->memory->limit_bytes = budget_bytes;
    else if (gpu_probe(ctx, text_equal(name, "cuda") ? API_CUDA : API_OPENCL, &cards) &&
             (cards.count > 0 || fail(ctx, SNUG_BAD_INPUT, "there is no such GPU")))
        where.link = gpu_connect(ctx, cards.items);
    const bool ok = succeeded(ctx) && write_embeddings(ctx, source, &where, images, words[WORD_OUT]);
    gpu_disconnect(where.link);
    gpu_list_free(&cards);
    return ok;
}

static bool do_as_told(context *ctx, char **words, backbone *source, image_set *images) {
    TRY(backbone_open(ctx, words[WORD_BACKBONE], source));
    if (text_equal(words[WORD_DEVICE], "copy"))
        return copy_backbone(ctx, source, words[WORD_OUT]);
    TRY(list_images(ctx, &source->input, words + WORD_IMAGES, images));
    if (text_equal(words[WORD_DEVICE], "pixels"))
        return write_pixels(ctx, images, words[WORD_OUT]);
    return embed_on(ctx, source, images, words);
}

int main(int count, char **words) {
    if (count < WORD_IMAGES)
        return SNUG_BAD_INPUT;
    memory_account memory = {.limit_reason = "the budget"};
    context ctx = {.memory = &memory};
    backbone source = {0};
    image_set images = {0};
    ctx.pool = pool_new(&ctx, strtoul(words[WORD_THREADS], NULL, 10));
    if (!do_as_told(&ctx, words, &source, &images))
        fprintf(stderr, "%s\n", ctx.message);
    images_free(&images);
    backbone_close(&source);
    pool_free(ctx.pool);
    return atomic_load(&ctx.status);
}
