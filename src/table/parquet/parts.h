/* The files of a Parquet table, and the columns that their folders' names give, as in year=2024/team=BOS/0.parquet. */
#ifndef SNUG_TABLE_PARQUET_PARTS_H
#define SNUG_TABLE_PARQUET_PARTS_H

#include "base/buffer.h"

typedef struct parquet_parts {
    text_list paths;
    size_t *given_lengths; /* [paths.count]: how much of each path the user gave */
} parquet_parts;

/* Whether a file starts as Parquet does. */
bool parquet_has_signature(slice head);
/* Whether the path ends with .parquet, .parq or .pq. */
bool parquet_is_named(const char *path);
/* Whether there are Parquet files in the folder or below. */
bool parquet_folder_has_parts(const char *folder);
/* The same, but only if there is no CSV or TSV file in it. */
bool parquet_folder_suits(const char *folder);

/* Lists the given files, and those in and below the given folders, in the order of their names. Names that start with
 * a dot or an underscore are passed over. Free `out` even after a failure. */
bool parquet_parts_list(context *ctx, const text_list *given, parquet_parts *out);
/* Frees the list. */
void parquet_parts_free(parquet_parts *parts);

/* The keys and values that a path's folders have. The first `given_count` are in what the user gave. */
typedef struct partition_keys {
    text_list names, values; /* a value is empty where it is missing */
    size_t given_count;
} partition_keys;

/* Reads the keys of one of the files. Free `out` even after a failure. */
bool partition_keys_read(context *ctx, const parquet_parts *parts, size_t index, partition_keys *out);
/* Frees the lists. */
void partition_keys_free(partition_keys *keys);

#endif
