#include "nets/mlp.h"

#include <stdlib.h>
#include <string.h>

bool mlp_read_widths(context *ctx, const char *text, mlp_design *design) {
    static const char separators[] = "[](), ";
    design->layers = 0;
    for (const char *at = text_equal(text, "none") ? "" : text; *(at += strspn(at, separators));) {
        char *end;
        long width = strtol(at, &end, 10);
        if (width < 1 || width > WIDEST_LAYER || design->layers == MOST_LAYERS || !strchr(separators, *end))
            return fail(ctx, SNUG_BAD_INPUT,
                        "hidden must be \"none\" or up to %d widths from 1 to %d, such as 256,128, not \"%s\"",
                        MOST_LAYERS, WIDEST_LAYER, text);
        design->widths[design->layers++] = (size_t)width;
        at = end;
    }
    return true;
}

bool mlp_build(context *ctx, const mlp_design *design, const dataset_shape *shape, graph *out) {
    *out = (graph){0};
    size_t last = graph_input(ctx, out, shape->category_counts, shape->width, design->flag_count);
    for (size_t i = 0; i < design->layers; i++) {
        size_t input = last;
        last =
            graph_linear(ctx, out, input, design->widths[i], !design->layer_norm, format_phrase("layers.%zu", i).text);
        if (design->layer_norm)
            last = graph_norm(ctx, out, last, true, format_phrase("norms.%zu", i).text);
        if (design->dropout > 0)
            last = graph_dropout(ctx, out, last, design->dropout);
        if (design->residual && i > 0 && design->widths[i] == design->widths[i - 1])
            last = graph_add(ctx, out, last, input);
    }
    graph_linear(ctx, out, last, size_max(1, shape->class_count), false, "head");
    return succeeded(ctx);
}
