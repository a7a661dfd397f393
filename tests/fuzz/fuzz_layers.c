/* A list of layers. What is read must be written in a form that reads back the same. */
#include "support.h"

#include "nets/layers.h"

void try_input(context *ctx, slice input) {
    layer_list first = {0}, second = {0};
    buffer written = {.ctx = ctx}, rewritten = {.ctx = ctx};
    if (layers_read(ctx, input.bytes, &first) && first.count > 0) {
        layers_write(&first, &written);
        require(layers_read(ctx, buffer_text(&written), &second));
        layers_write(&second, &rewritten);
        require(text_equal(buffer_text(&written), buffer_text(&rewritten)));
    }
    release(first.items);
    release(second.items);
    buffer_free(&written);
    buffer_free(&rewritten);
}
