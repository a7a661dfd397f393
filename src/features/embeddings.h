/* The images that some columns name, each as the vector that a frozen backbone makes of it. */
#ifndef SNUG_FEATURES_EMBEDDINGS_H
#define SNUG_FEATURES_EMBEDDINGS_H

#include "features/images.h"

/* Start with `columns` and `width`, and the `framing` of `images`. */
typedef struct embeddings {
    const text_list *columns; /* borrowed */
    size_t width;
    image_set images; /* of every column, so a file that several name is embedded once */
    size_t rows;      /* of all the tables added, in turn */
    int32_t *files;   /* [rows, columns], into `images.paths` */
    /* [files, width]; borrowed. While it is NULL, every image stands for the training rows' average one. */
    const float *vectors;
} embeddings;

/* Appends a table's rows, having read the headers of their images. See images_add. */
bool embeddings_add(context *ctx, embeddings *embeddings, size_t side, const table_source *source, const table *table);
/* Frees all but what is borrowed, and leaves it zeroed. */
void embeddings_free(embeddings *embeddings);

static inline size_t embeddings_bytes(const embeddings *embeddings) {
    return embeddings->images.paths.count * embeddings->width * sizeof(float);
}

/* The vector of a row's image in one of the columns. There must be `vectors`. */
static inline const float *embedding_at(const embeddings *embeddings, size_t row, size_t column) {
    const size_t file = (size_t)embeddings->files[row * embeddings->columns->count + column];
    return embeddings->vectors + file * embeddings->width;
}

#endif
