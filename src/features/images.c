#include "features/images.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/pool.h"
#include "base/random.h"
#include "table/image/image.h"

/* A crop moves the image by up to its side over this. */
enum { SHIFT_DIVISOR = 16 };

static const char *path_at(const image_set *images, size_t path) {
    return dictionary_word(&images->paths, path).bytes;
}

/* Past the edge, the edge repeats. */
static size_t shifted(size_t at, size_t draw, size_t reach, size_t side) {
    return size_min(side - 1, size_max(at + draw % (2 * reach + 1), reach) - reach);
}

static void augment(const uint16_t *pixels, size_t side, uint64_t variation, float *out) {
    const size_t reach = variation ? size_max(1, side / SHIFT_DIVISOR) : 0,
                 across = (variation >> 8 & 0xffff) % (2 * reach + 1);
    for (size_t y = 0; y < side; y++) {
        const uint16_t *line = pixels + shifted(y, variation >> 32, reach, side) * side * IMAGE_CHANNELS;
        for (size_t i = 0; !variation && i < side * IMAGE_CHANNELS; i++)
            *out++ = (float)line[i] * (1.0F / IMAGE_WHITE);
        for (size_t x = 0; variation && x < side; x++) {
            const size_t from =
                size_min(side - 1, size_max((variation & 1 ? side - 1 - x : x) + across, reach) - reach);
            for (size_t channel = 0; channel < IMAGE_CHANNELS; channel++)
                *out++ = (float)line[from * IMAGE_CHANNELS + channel] * (1.0F / IMAGE_WHITE);
        }
    }
}

static bool decode_image(context *ctx, const sample_source *source, size_t path, uint16_t *out) {
    const image_set *images = (const image_set *)source;
    return image_read(ctx, path_at(images, path), source->shape.side, images->framing, out, &(image_info){0});
}

static size_t read_sample(context *ctx, const sample_source *source, size_t index, uint64_t variation, float *out) {
    const image_set *images = (const image_set *)source;
    const size_t side = source->shape.side, cells = sample_cells(source->shape), path = (size_t)images->path_of[index];
    uint16_t *pixels = images->cache ? NULL : allocate(ctx, cells, sizeof *pixels);
    if (images->cache || (pixels && decode_image(ctx, source, path, pixels)))
        augment(pixels ? pixels : images->cache + path * cells, side, variation, out);
    release(pixels);
    return source->shape.positions;
}

static void locate_image(const sample_source *source, size_t index, sample_place *out) {
    *out = (sample_place){.first = (uint32_t)((const image_set *)source)->path_of[index], .count = 1};
}

sample_source images_source(size_t side, size_t image_count) {
    return (sample_source){
        .shape = {.positions = side * side, .channels = IMAGE_CHANNELS, .side = side, .entries = image_count},
        .read = read_sample,
        .locate = locate_image,
        .decode = decode_image};
}

/* One pass over some of the files. */
typedef struct image_pass {
    context *ctx;
    image_set *images;
    bool decoding;
    size_t end;
    atomic_size_t next, bad_count, first_bad, decoding_bytes;
    _Atomic uint64_t hash;
} image_pass;

static bool visit_image(context *ctx, image_pass *pass, size_t path) {
    const image_set *images = pass->images;
    const size_t cells = sample_cells(images->base.shape);
    uint16_t *own = pass->decoding && !images->cache ? allocate(ctx, cells, sizeof *own) : NULL;
    image_info info;
    bool ok = succeeded(ctx) && image_read(ctx, path_at(images, path), images->base.shape.side, images->framing,
                                           pass->decoding && images->cache ? images->cache + path * cells : own, &info);
    release(own);
    for (size_t largest = 0; ok && largest < info.decoding_bytes &&
                             !atomic_compare_exchange_weak(&pass->decoding_bytes, &largest, info.decoding_bytes);) {
    }
    atomic_fetch_add(&pass->hash, ok ? random_bits(info.checksum, path) : 0);
    return ok;
}

static void visit_images(void *argument, size_t part, size_t worker) {
    (void)part, (void)worker;
    image_pass *pass = argument;
    for (size_t path; (path = atomic_fetch_add(&pass->next, 1)) < pass->end && keep_going(pass->ctx);) {
        context trial = context_trial(pass->ctx);
        if (visit_image(&trial, pass, path))
            continue;
        atomic_fetch_add(&pass->bad_count, 1);
        for (size_t smallest = SIZE_MAX;
             path < smallest && !atomic_compare_exchange_weak(&pass->first_bad, &smallest, path);) {
        }
    }
}

/* The first bad file is read again for its message, so that this does not depend on the threads. */
static bool run_pass(image_pass *pass, size_t threads) {
    context *ctx = pass->ctx;
    atomic_store(&pass->first_bad, SIZE_MAX);
    pool_run(ctx->pool, size_max(1, threads), visit_images, pass);
    const size_t bad_count = atomic_load(&pass->bad_count);
    if (!succeeded(ctx) || bad_count == 0)
        return succeeded(ctx);
    if (visit_image(ctx, pass, atomic_load(&pass->first_bad)))
        return fail_memory(ctx);
    if (bad_count > 1)
        fail_within(ctx, format_phrase("%s cannot be read; the first", format_counted(bad_count, "image").text).text);
    return false;
}

static file_path folder_of(const char *path) {
    return path_is_folder(path) ? path_join(path, ".") : path_parent(path);
}

static bool add_path(context *ctx, image_set *images, const table_source *source, const table *table,
                     const column *column, size_t row) {
    const slice word = slice_trim(column_word(column, row));
    const char *file = table_file(table, row);
    const text_list *paths = source->paths;
    for (size_t i = 1; !file && word.bytes[0] != '/' && i < paths->count; i++)
        if (!path_same_file(folder_of(paths->items[0]).text, folder_of(paths->items[i]).text))
            return fail(ctx, SNUG_BAD_INPUT,
                        "the tables lie in several folders, so after --query their images need absolute paths");
    file_path name = {{0}}, folder = file           ? path_parent(file)
                                     : paths->count ? folder_of(paths->items[0])
                                                    : path_parent("");
    if (word.length == 0 || word.length >= sizeof name.text)
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s, column \"%s\": the image's path is %s; fill it in, or leave the row out with --query",
                    table_place(table, row).text, column->name, word.length ? "too long" : "missing");
    for (size_t i = 0; i < word.length; i++)
        name.text[i] = word.bytes[i];
    images->path_of[images->count] = dictionary_add(
        ctx, &images->paths, slice_of(name.text[0] == '/' ? name.text : path_join(folder.text, name.text).text));
    return images->path_of[images->count++] != NO_WORD;
}

bool images_add(context *ctx, image_set *images, size_t side, const table_source *source, const table *table,
                const char *column_name) {
    const column *column = table_need(ctx, table, column_name, "for --image");
    const size_t first = images->paths.count;
    bool ok = column && resize(ctx, &images->path_of, images->count + table->rows, sizeof(int32_t));
    if (ok && !column->stored_as_text)
        ok = fail(ctx, SNUG_BAD_INPUT, "the column \"%s\" holds numbers, and --image needs paths", column->name);
    for (size_t row = 0; ok && row < table->rows; row++) {
        ok = add_path(ctx, images, source, table, column, row);
        images->hash = ok ? random_bits(images->hash, (uint64_t)images->path_of[images->count - 1]) : 0;
    }
    images->base = images_source(side, images->paths.count);
    image_pass pass = {.ctx = ctx, .images = images, .decoding = false, .end = images->paths.count, .next = first};
    ok = ok && run_pass(&pass, pool_size(ctx->pool));
    images->hash += atomic_load(&pass.hash);
    images->decoding_bytes = size_max(images->decoding_bytes, atomic_load(&pass.decoding_bytes));
    return ok;
}

size_t images_cache_bytes(const image_set *images) {
    return images->paths.count * sample_cells(images->base.shape) * sizeof(uint16_t);
}

bool images_decode(context *ctx, image_set *images, size_t threads, bool caching) {
    if (caching && !resize(ctx, &images->cache, images_cache_bytes(images), 1))
        return false;
    images->base.entries = images->cache;
    return run_pass(&(image_pass){.ctx = ctx, .images = images, .decoding = true, .end = images->paths.count}, threads);
}

void images_free(image_set *images) {
    dictionary_free(&images->paths);
    release(images->path_of);
    release(images->cache);
    *images = (image_set){0};
}
