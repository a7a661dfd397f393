#include "features/embeddings.h"

#include "base/memory.h"

bool embeddings_add(context *ctx, embeddings *embeddings, size_t side, const table_source *source, const table *table) {
    const size_t columns = embeddings->columns->count, first = embeddings->rows;
    image_set *images = &embeddings->images;
    TRY(resize(ctx, &embeddings->files, (first + table->rows) * columns, sizeof(int32_t)));
    for (size_t column = 0; column < columns; column++) {
        TRY(images_add(ctx, images, side, source, table, embeddings->columns->items[column]));
        const int32_t *added = images->path_of + images->count - table->rows;
        for (size_t row = 0; row < table->rows; row++)
            embeddings->files[(first + row) * columns + column] = added[row];
    }
    embeddings->rows += table->rows;
    return true;
}

void embeddings_free(embeddings *embeddings) {
    images_free(&embeddings->images);
    release(embeddings->files);
    *embeddings = (struct embeddings){0};
}
