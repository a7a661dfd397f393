#include "table/parquet/carquet.h"

#include "base/library.h"
#include "base/memory.h"
#include "table/parquet/carquet_mends.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#if defined(__APPLE__)
#include <malloc/malloc.h>
#define malloc_usable_size malloc_size
#else
#include <malloc.h>
#endif

enum { CLAIM_STEP_BYTES = 64 << 10, LEAST_SPARE_BYTES = 64 << 10, MOST_SPARE_BYTES = 2 << 20 };

/* The mends know this version's private structs. */
static const char known_version[] = "0.7.2";

#define SYMBOL(name)                                                                                                   \
    { "carquet_" #name, offsetof(carquet_api, name) }

static const library_symbol symbols[] = {SYMBOL(version),
                                         SYMBOL(init),
                                         SYMBOL(status_string),
                                         SYMBOL(set_allocator),
                                         SYMBOL(register_codec),
                                         SYMBOL(lz4_decompress),
                                         SYMBOL(lz4_hadoop_decompress),
                                         SYMBOL(lz4_hadoop_compress),
                                         SYMBOL(lz4_hadoop_compress_bound),
                                         SYMBOL(gzip_compress),
                                         SYMBOL(gzip_compress_bound),
                                         SYMBOL(reader_open),
                                         SYMBOL(reader_close),
                                         SYMBOL(reader_schema),
                                         SYMBOL(reader_find_metadata),
                                         SYMBOL(reader_num_row_groups),
                                         SYMBOL(reader_row_group_metadata),
                                         SYMBOL(reader_get_column),
                                         SYMBOL(column_read_batch_ex),
                                         SYMBOL(column_skip),
                                         SYMBOL(column_remaining),
                                         SYMBOL(column_reader_free),
                                         SYMBOL(schema_num_columns),
                                         SYMBOL(schema_num_elements),
                                         SYMBOL(schema_get_element),
                                         SYMBOL(schema_column_path),
                                         SYMBOL(schema_node_name),
                                         SYMBOL(schema_node_physical_type),
                                         SYMBOL(schema_node_logical_type),
                                         SYMBOL(schema_node_repetition),
                                         SYMBOL(schema_node_type_length),
                                         SYMBOL(schema_create),
                                         SYMBOL(schema_add_column),
                                         SYMBOL(schema_free),
                                         SYMBOL(writer_options_init),
                                         SYMBOL(writer_create_file),
                                         SYMBOL(writer_write_batch),
                                         SYMBOL(writer_new_row_group),
                                         SYMBOL(writer_close),
                                         SYMBOL(writer_abort)};

static const library_search search = {.title = "Parquet's library, carquet,",
                                      .variable = "SNUG_CARQUET_LIBRARY",
                                      .wheel_path = "carquet/libcarquet" LIBRARY_ENDING,
                                      .system_name = "libcarquet" LIBRARY_ENDING,
                                      .extra = "parquet",
                                      .symbols = symbols,
                                      .symbol_count = COUNT_OF(symbols)};

/* The library has one allocator for the process, which a program's own use of it shares. So blocks come from malloc
 * just as they would have, and are only counted here. */
static _Thread_local carquet_meter *current_meter;

static bool meter_cover(carquet_meter *meter, size_t bytes) {
    if (bytes <= meter->claimed_bytes && meter->claimed_bytes - bytes < 2 * (size_t)CLAIM_STEP_BYTES)
        return true;
    release(meter->claim);
    const size_t wanted = divide_up(size_min(bytes, SIZE_MAX / 4), CLAIM_STEP_BYTES) * CLAIM_STEP_BYTES;
    meter->claim = memory_claim(meter->ctx, wanted);
    meter->claimed_bytes = meter->claim ? wanted : 0;
    return meter->claim != NULL;
}

/* Memory that is new from the system costs more than decoding a page into it. */
static void *take_spare(carquet_meter *meter, size_t bytes) {
    for (size_t i = 0; i < MOST_SPARE_BLOCKS; i++) {
        void *spare = meter->spares[i];
        if (spare && malloc_usable_size(spare) >= bytes && malloc_usable_size(spare) - bytes < bytes / 2) {
            meter->spares[i] = NULL;
            return spare;
        }
    }
    return NULL;
}

/* Returns the block to free in its place, which is the oldest spare, or NULL. */
static void *keep_spare(carquet_meter *meter, void *block) {
    for (size_t i = 0; block && i < MOST_SPARE_BLOCKS; i++) {
        void *older = meter->spares[i];
        meter->spares[i] = block;
        block = older;
    }
    return block;
}

static void *resize_block(void *block, size_t bytes, void *user) {
    (void)user;
    carquet_meter *meter = current_meter;
    bytes = size_max(bytes, 1);
    if (!meter)
        return realloc(block, bytes);
    void *spare = block || bytes < LEAST_SPARE_BYTES ? NULL : take_spare(meter, bytes);
    if (spare)
        return spare;
    const size_t others = meter->bytes - size_min(meter->bytes, block ? malloc_usable_size(block) : 0);
    if (!meter_cover(meter, others + size_min(bytes, SIZE_MAX / 4)) && meter->reads_pages)
        return NULL;
    void *moved = realloc(block, bytes);
    meter->bytes = moved ? others + malloc_usable_size(moved) : meter->bytes;
    return moved;
}

static void *allocate_block(size_t bytes, void *user) {
    return resize_block(NULL, bytes, user);
}

static void release_block(void *block, void *user) {
    (void)user;
    carquet_meter *meter = current_meter;
    const size_t bytes = malloc_usable_size(block);
    if (meter && meter->reads_pages && bytes >= LEAST_SPARE_BYTES && bytes <= MOST_SPARE_BYTES)
        block = keep_spare(meter, block);
    if (meter && block)
        meter->bytes -= size_min(meter->bytes, malloc_usable_size(block));
    free(block);
    if (meter && meter->bytes < meter->claimed_bytes)
        meter_cover(meter, meter->bytes);
}

void carquet_meter_use(carquet_meter *meter) {
    current_meter = meter;
}

void carquet_meter_free(carquet_meter *meter) {
    for (size_t i = 0; i < MOST_SPARE_BLOCKS; i++)
        free(meter->spares[i]);
    release(meter->claim);
    *meter = (carquet_meter){.ctx = meter->ctx};
}

static bool start_library(context *ctx, carquet_api *api) {
    TRY(library_load(ctx, &search, api));
    if (!text_equal(api->version(), known_version))
        return fail(ctx, SNUG_DOES_NOT_FIT,
                    "Parquet needs carquet %s, and the library found is %.20s; get it with `make engines` in snug's "
                    "source folder, or with `pip install carquet==%s`",
                    known_version, api->version(), known_version);
    api->init();
    api->set_allocator(
        &(carquet_allocator){.allocate = allocate_block, .resize = resize_block, .release = release_block});
    carquet_mend_codecs(api);
    return true;
}

const carquet_api *carquet_load(context *ctx) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static carquet_api api;
    static atomic_bool is_loaded;
    if (atomic_load(&is_loaded))
        return &api;
    pthread_mutex_lock(&lock);
    const bool ok = atomic_load(&is_loaded) || start_library(ctx, &api);
    atomic_store(&is_loaded, ok);
    pthread_mutex_unlock(&lock);
    return ok ? &api : NULL;
}
