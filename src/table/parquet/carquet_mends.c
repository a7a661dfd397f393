#include "table/parquet/carquet_mends.h"

#include <zlib.h>

enum { GZIP_OR_ZLIB_WINDOW = 15 + 32 };

/* The starts of the library's private parquet_column_metadata and carquet_column_reader, in the one version that
 * carquet_load accepts. Only the two members about the dictionary are written, and each lane has its own. */
typedef struct chunk_facts {
    int type;
    void *encodings;
    int32_t encoding_count;
    void *path;
    int32_t path_length;
    int codec;
    int64_t values, bytes, compressed_bytes;
    void *keys;
    int32_t key_count;
    int64_t data_offset;
    bool has_index;
    int64_t index_offset;
    bool has_dictionary;
    int64_t dictionary_offset;
} chunk_facts;

struct carquet_chunk {
    carquet_reader *reader;
    int32_t group, leaf;
    const void *place;
    chunk_facts *facts;
};

/* Older Java writers, as in Spark before 3.2, give a dictionary's offset as that of the data, and others give an offset
 * of 0 for no dictionary. */
void carquet_start_chunk(const carquet_api *api, carquet_chunk *chunk, carquet_error *error) {
    chunk_facts *facts = chunk->facts;
    facts->has_dictionary = facts->has_dictionary && facts->dictionary_offset > 0;
    char no_values;
    api->column_read_batch_ex(chunk, &no_values, 0, NULL, NULL, error);
    if (error->code != CARQUET_INVALID_PAGE || facts->has_dictionary)
        return;
    facts->has_dictionary = true;
    facts->dictionary_offset = facts->data_offset;
    carquet_error second;
    api->column_read_batch_ex(chunk, &no_values, 0, NULL, NULL, &second);
    if (second.code != CARQUET_INVALID_PAGE)
        *error = second;
}

/* A page is at most 256 MiB. */
static carquet_status inflate_members(const uint8_t *from, size_t count, uint8_t *to, size_t room, size_t *made,
                                      void *user) {
    (void)user;
    z_stream stream = {.next_in = (Bytef *)from, .avail_in = (uInt)count, .avail_out = (uInt)room};
    stream.next_out = to;
    if (inflateInit2(&stream, GZIP_OR_ZLIB_WINDOW) != Z_OK)
        return CARQUET_OUT_OF_MEMORY;
    int status = Z_STREAM_END;
    while (status == Z_STREAM_END && stream.avail_in > 0 && stream.avail_out > 0) {
        inflateReset(&stream);
        status = inflate(&stream, Z_FINISH);
    }
    *made = room - stream.avail_out;
    inflateEnd(&stream);
    return status == Z_STREAM_END ? CARQUET_OK : CARQUET_INVALID_COMPRESSED_DATA;
}

static carquet_status compress_gzip(const uint8_t *from, size_t count, uint8_t *to, size_t room, size_t *made,
                                    int32_t level, void *api) {
    return ((const carquet_api *)api)->gzip_compress(from, count, to, room, made, level);
}

static size_t bound_gzip(size_t count, void *api) {
    return ((const carquet_api *)api)->gzip_compress_bound(count);
}

static carquet_status decompress_lz4(const uint8_t *from, size_t count, uint8_t *to, size_t room, size_t *made,
                                     void *user) {
    const carquet_api *api = user;
    const carquet_status framed = api->lz4_hadoop_decompress(from, count, to, room, made);
    return framed == CARQUET_OK ? framed : api->lz4_decompress(from, count, to, room, made);
}

static carquet_status compress_lz4(const uint8_t *from, size_t count, uint8_t *to, size_t room, size_t *made,
                                   int32_t level, void *api) {
    (void)level;
    return ((const carquet_api *)api)->lz4_hadoop_compress(from, count, to, room, made);
}

static size_t bound_lz4(size_t count, void *api) {
    return ((const carquet_api *)api)->lz4_hadoop_compress_bound(count);
}

/* A codec replaces the library's own for the whole process, so it has to compress too. */
void carquet_mend_codecs(carquet_api *api) {
    api->register_codec(
        CODEC_GZIP,
        &(carquet_codec){.compress = compress_gzip, .decompress = inflate_members, .bound = bound_gzip, .user = api});
    api->register_codec(
        CODEC_HADOOP_LZ4,
        &(carquet_codec){.compress = compress_lz4, .decompress = decompress_lz4, .bound = bound_lz4, .user = api});
}
