/* The part of carquet 0.7's C interface that snug calls. The library is loaded at run time, without its header. */
#ifndef SNUG_TABLE_PARQUET_CARQUET_ABI_H
#define SNUG_TABLE_PARQUET_CARQUET_ABI_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct carquet_reader carquet_reader;
typedef struct carquet_writer carquet_writer;
typedef struct carquet_schema carquet_schema;
typedef struct carquet_node carquet_node;
typedef struct carquet_chunk carquet_chunk; /* reads one column of one row group */

typedef enum carquet_status {
    CARQUET_OK = 0,
    CARQUET_OUT_OF_MEMORY = 2,
    CARQUET_NOT_IMPLEMENTED = 3,
    CARQUET_FILE_OPEN = 11,
    CARQUET_FILE_WRITE = 13,
    CARQUET_INVALID_MAGIC = 20,
    CARQUET_INVALID_PAGE = 24,
    CARQUET_UNSUPPORTED_CODEC = 52,
    CARQUET_INVALID_COMPRESSED_DATA = 53
} carquet_status;

typedef enum physical_type {
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTES,
    PHYSICAL_FIXED_BYTES
} physical_type;

typedef enum logical_id {
    LOGICAL_UNKNOWN = 0,
    LOGICAL_STRING = 1,
    LOGICAL_ENUM = 4,
    LOGICAL_DECIMAL = 5,
    LOGICAL_DATE = 6,
    LOGICAL_TIME = 7,
    LOGICAL_TIMESTAMP = 8,
    LOGICAL_INTEGER = 9,
    LOGICAL_NULL = 10,
    LOGICAL_JSON = 11,
    LOGICAL_BSON = 12,
    LOGICAL_UUID = 13,
    LOGICAL_FLOAT16 = 14,
    LOGICAL_GEOMETRY = 16,
    LOGICAL_GEOGRAPHY = 17,
    LOGICAL_INTERVAL = 18
} logical_id;

typedef enum carquet_codec_id { CODEC_SNAPPY = 1, CODEC_GZIP = 2, CODEC_HADOOP_LZ4 = 5 } carquet_codec_id;
typedef enum carquet_repetition { FIELD_REQUIRED, FIELD_OPTIONAL, FIELD_REPEATED } carquet_repetition;

typedef struct logical_type {
    logical_id id;
    union {
        struct {
            int32_t precision, scale;
        } decimal;
        struct {
            int8_t bits;
            bool is_signed;
        } integer;
        struct {
            int unit; /* 0, 1 or 2, for milli-, micro- or nanoseconds */
            bool is_utc;
        } time;
        char others[136];
    };
} logical_type;

/* A value of PHYSICAL_BYTES. One that was read lasts as long as its chunk is open. */
typedef struct carquet_bytes {
    const uint8_t *bytes;
    int32_t length;
} carquet_bytes;

typedef struct carquet_error {
    carquet_status code;
    char message[256];
    const char *file;
    int line;
    const char *function;
    int64_t offset;
    int32_t column, row_group;
} carquet_error;

typedef struct carquet_group_facts {
    int64_t rows, bytes, compressed_bytes;
} carquet_group_facts;

typedef struct carquet_allocator {
    void *(*allocate)(size_t bytes, void *user);
    void *(*resize)(void *block, size_t bytes, void *user);
    void (*release)(void *block, void *user);
    void *user;
} carquet_allocator;

typedef struct carquet_codec {
    carquet_status (*compress)(const uint8_t *from, size_t count, uint8_t *to, size_t room, size_t *made, int32_t level,
                               void *user);
    carquet_status (*decompress)(const uint8_t *from, size_t count, uint8_t *to, size_t room, size_t *made, void *user);
    size_t (*bound)(size_t count, void *user);
    void *user;
} carquet_codec;

typedef struct carquet_writer_options {
    carquet_codec_id codec;
    int32_t level;
    int64_t row_group_bytes, page_bytes;
    bool writes_statistics, writes_checksums, writes_page_index, writes_bloom_filters;
    int dictionary_encoding;
    int64_t dictionary_bytes;
    const char *created_by;
    int64_t page_rows;
    bool writes_arrow_schema;
    int32_t page_version;
    bool coerces_timestamps;
    int timestamp_unit;
    bool truncates_timestamps;
    int64_t batch_rows;
    int32_t format_version;
    bool has_own_threads;
} carquet_writer_options;

typedef carquet_status carquet_decompressor(const uint8_t *from, size_t count, uint8_t *to, size_t room, size_t *made);

/* Each member is the library's function of that name, after "carquet_". */
typedef struct carquet_api {
    const char *(*version)(void);
    carquet_status (*init)(void);
    const char *(*status_string)(carquet_status status);
    void (*set_allocator)(const carquet_allocator *allocator);
    carquet_status (*register_codec)(carquet_codec_id id, const carquet_codec *codec);
    carquet_decompressor *lz4_decompress, *lz4_hadoop_decompress;
    carquet_status (*lz4_hadoop_compress)(const uint8_t *from, size_t count, uint8_t *to, size_t room, size_t *made);
    size_t (*lz4_hadoop_compress_bound)(size_t count);
    carquet_status (*gzip_compress)(const uint8_t *from, size_t count, uint8_t *to, size_t room, size_t *made,
                                    int level);
    size_t (*gzip_compress_bound)(size_t count);

    carquet_reader *(*reader_open)(const char *path, const void *options, carquet_error *error);
    void (*reader_close)(carquet_reader *reader);
    const carquet_schema *(*reader_schema)(const carquet_reader *reader);
    const char *(*reader_find_metadata)(const carquet_reader *reader, const char *key);
    int32_t (*reader_num_row_groups)(const carquet_reader *reader);
    carquet_status (*reader_row_group_metadata)(const carquet_reader *reader, int32_t group, carquet_group_facts *out);
    carquet_chunk *(*reader_get_column)(carquet_reader *reader, int32_t group, int32_t leaf, carquet_error *error);
    /* Gives `count` levels, and only the values that are present. With a count of 0, it loads the first page. */
    int64_t (*column_read_batch_ex)(carquet_chunk *chunk, void *values, int64_t count, int16_t *levels,
                                    int16_t *repetitions, carquet_error *error);
    int64_t (*column_skip)(carquet_chunk *chunk, int64_t count);
    int64_t (*column_remaining)(const carquet_chunk *chunk);
    void (*column_reader_free)(carquet_chunk *chunk);

    int32_t (*schema_num_columns)(const carquet_schema *schema);
    int32_t (*schema_num_elements)(const carquet_schema *schema);
    const carquet_node *(*schema_get_element)(const carquet_schema *schema, int32_t index);
    int32_t (*schema_column_path)(const carquet_schema *schema, int32_t leaf, const char **names, int32_t most);
    const char *(*schema_node_name)(const carquet_node *node);
    physical_type (*schema_node_physical_type)(const carquet_node *node);
    const logical_type *(*schema_node_logical_type)(const carquet_node *node);
    carquet_repetition (*schema_node_repetition)(const carquet_node *node);
    int32_t (*schema_node_type_length)(const carquet_node *node);

    carquet_schema *(*schema_create)(carquet_error *error);
    carquet_status (*schema_add_column)(carquet_schema *schema, const char *name, physical_type type,
                                        const logical_type *logical, carquet_repetition repetition, int32_t length,
                                        int32_t parent);
    void (*schema_free)(carquet_schema *schema);
    void (*writer_options_init)(carquet_writer_options *options);
    carquet_writer *(*writer_create_file)(FILE *file, const carquet_schema *schema,
                                          const carquet_writer_options *options, carquet_error *error);
    carquet_status (*writer_write_batch)(carquet_writer *writer, int32_t leaf, const void *values, int64_t count,
                                         const int16_t *levels, const int16_t *repetitions);
    carquet_status (*writer_new_row_group)(carquet_writer *writer);
    /* Each of these frees the writer. */
    carquet_status (*writer_close)(carquet_writer *writer);
    void (*writer_abort)(carquet_writer *writer);
} carquet_api;

#endif
