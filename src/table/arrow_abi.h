/* The three structs of Arrow's C data and stream interfaces, whose layout is frozen. */
#ifndef SNUG_TABLE_ARROW_ABI_H
#define SNUG_TABLE_ARROW_ABI_H

#include <stdint.h>

typedef struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *self);
    void *private_data;
} arrow_type;

typedef struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *self); /* NULL at a stream's end */
    void *private_data;
} arrow_array;

typedef struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *self, arrow_type *out);
    int (*get_next)(struct ArrowArrayStream *self, arrow_array *out);
    const char *(*get_last_error)(struct ArrowArrayStream *self);
    void (*release)(struct ArrowArrayStream *self);
    void *private_data;
} arrow_stream;

#endif
