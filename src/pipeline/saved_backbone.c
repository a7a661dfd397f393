#include "pipeline/saved_backbone.h"

#include "base/memory.h"
#include "nets/backbone/embedder.h"

bool saved_backbone_write(context *ctx, const problem *problem, run_writer *run, json_t *description) {
    const backbone_input *input = &problem->backbone->input;
    const bool is_frozen = problem_embeds_images(problem);
    if (is_frozen) {
        TRY(backbone_save(ctx, problem->backbone, path_join(run->folder.text, BACKBONE_FILE).text));
        TRY(run_note_file(ctx, run, BACKBONE_FILE));
    }
    return json_put(ctx, description, "backbone",
                    json_pack("{ss so sb sI sf sb sb}", "architecture", backbone_name(problem->backbone).text,
                              "columns", json_from_list(ctx, &problem->image_columns), "frozen", is_frozen, "size",
                              (json_int_t)input->side, "crop", input->framing.crop, "bicubic", input->framing.bicubic,
                              "squashed", input->framing.squashed));
}

static bool open_weights(context *ctx, slice bytes, const pipeline *pipeline, backbone *out) {
    const file_path path = path_join(pipeline->name, BACKBONE_FILE);
    if (bytes.bytes)
        return backbone_open_bytes(ctx, path.text, bytes, out);
    TRY(run_check_file(ctx, pipeline->name, pipeline->description, BACKBONE_FILE));
    return backbone_open(ctx, path.text, out);
}

bool saved_backbone_load(context *ctx, slice bytes, pipeline *pipeline) {
    pipeline->embedder = allocate(ctx, 1, sizeof(embedder));
    TRY(pipeline->embedder);
    backbone source = {0};
    const bool ok = open_weights(ctx, bytes, pipeline, &source) && embedder_new(ctx, &source, pipeline->embedder);
    backbone_close(&source);
    return ok;
}

void saved_backbone_free(embedder *embedder) {
    if (embedder)
        embedder_free(embedder);
    release(embedder);
}
