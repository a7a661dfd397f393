/* The safetensors format: the length of a JSON header, the header, and then each tensor's bytes. A failure's message
 * calls the file "it", for the caller to name. */
#ifndef SNUG_NETS_TENSOR_FILE_H
#define SNUG_NETS_TENSOR_FILE_H

#include "base/json.h"
#include "base/text.h"

#include <stdio.h>

/* Its data is read only when it is asked for. Threads may share it. */
typedef struct tensor_file {
    json_t *header;
    const char *bytes; /* the whole file, borrowed; or NULL, and there is a stream */
    FILE *stream;
    size_t data_offset, data_bytes;
} tensor_file;

/* These two read the header. Close `out` even after a failure. */
bool tensor_file_open(context *ctx, const char *path, tensor_file *out);
bool tensor_file_of_bytes(context *ctx, slice bytes, tensor_file *out);
/* Leaves it zeroed, and accepts a zeroed one. */
void tensor_file_close(tensor_file *file);

/* The header's key for what is not a tensor. */
#define TENSOR_METADATA "__metadata__"

/* "" if it is absent. */
const char *tensor_file_metadata(const tensor_file *file, const char *key);
/* That the tensors fill the data exactly, with no gap or overlap. */
bool tensor_file_check_layout(context *ctx, const tensor_file *file);
/* Copies some of the data, which must lie within it. */
bool tensor_file_copy(context *ctx, const tensor_file *file, size_t offset, size_t count, void *out);
/* Appends the start of a file. */
bool tensor_file_write_header(const json_t *header, buffer *out);

typedef struct tensor_shape {
    size_t rank, sizes[4];
} tensor_shape;

/* One of a file's tensors. */
typedef struct stored_tensor {
    phrase name;
    enum { STORED_F32, STORED_F16, STORED_BF16 } type;
    size_t offset; /* in the data */
} stored_tensor;

/* Refuses a tensor that is missing, has another shape, is not of floats, or lies outside the data. */
bool tensor_file_find(context *ctx, const tensor_file *file, const char *name, tensor_shape shape, stored_tensor *out);
/* Reads `count` of its values from `first` on, as float32, and refuses one that is not finite. */
bool tensor_file_read(context *ctx, const tensor_file *file, const stored_tensor *from, size_t first, size_t count,
                      float *out);

#endif
