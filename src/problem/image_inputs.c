#include "problem/image_inputs.h"

#include "base/memory.h"
#include "learners/learners.h"
#include "nets/backbone/backbone.h"
#include "nets/backbone/hub.h"

#include <string.h>

static bool open_backbone(context *ctx, const settings *settings, problem *problem) {
    file_path path;
    TRY(backbone_locate(ctx, setting_text(settings, SET_BACKBONE), &path));
    problem->backbone = allocate(ctx, 1, sizeof(backbone));
    TRY(problem->backbone);
    TRY(backbone_open(ctx, path.text, problem->backbone));
    if (!problem->backbone->input.configured)
        notice(ctx, "no config.json says how to prepare images for %s, so they are prepared in ImageNet's usual way",
               setting_text(settings, SET_BACKBONE));
    if (setting_is(settings, SET_MODEL, "cnn") && setting_given(settings, SET_IMAGE_SIZE))
        problem->backbone->input.side = setting_size(settings, SET_IMAGE_SIZE);
    return backbone_check(ctx, problem->backbone, &problem->backbone_sum);
}

static bool check_without_backbone(context *ctx, const settings *settings) {
    const bool reads_images = input_of_model(settings) == INPUT_IMAGES;
    if (reads_images && !setting_given(settings, SET_IMAGE))
        return fail(ctx, SNUG_BAD_INPUT, "--model cnn needs --image, the column of each row's image path");
    if (!reads_images && setting_given(settings, SET_IMAGE))
        return fail(ctx, SNUG_BAD_INPUT,
                    "--image needs --model cnn or --backbone; or leave that column out with --drop");
    if (reads_images && setting_given(settings, SET_FINE_TUNE))
        return fail(ctx, SNUG_BAD_INPUT,
                    "fine_tune trains the last stages of a pretrained net, so it needs --backbone");
    return true;
}

bool problem_prepare_images(context *ctx, const settings *settings, problem *problem) {
    if (!setting_given(settings, SET_BACKBONE))
        return check_without_backbone(ctx, settings);
    if (!setting_given(settings, SET_IMAGE))
        return fail(ctx, SNUG_BAD_INPUT, "--backbone needs --image, the column of each row's image path");
    if (input_of_model(settings) == INPUT_SERIES)
        return fail(ctx, SNUG_BAD_INPUT, "--model %s reads only the target's past, so it cannot use --backbone",
                    setting_text(settings, SET_MODEL));
    if (!open_backbone(ctx, settings, problem))
        return fail_within(ctx, "--backbone");
    if (input_of_model(settings) != INPUT_IMAGES)
        problem->embeddings = (embeddings){.columns = &problem->image_columns,
                                           .width = backbone_width(problem->backbone),
                                           .images.framing = problem->backbone->input.framing};
    return true;
}

static bool add_parts(context *ctx, const char *text, text_list *names) {
    for (const char *part = text; *part; part += *part == ',') {
        const slice name = {part, strcspn(part, ",")};
        TRY(text_list_add(ctx, names, slice_trim(name)));
        part += name.length;
    }
    return true;
}

bool list_image_names(context *ctx, const settings *settings, text_list *names) {
    const char *text = setting_text(settings, SET_IMAGE);
    if (!text)
        return true;
    TRY(text_list_add(ctx, names, slice_of(text)));
    return !strchr(text, ',') || add_parts(ctx, text, names);
}

static bool add_image_column(context *ctx, const char *name, problem *problem) {
    const column *column = table_need(ctx, &problem->data, name, "for --image");
    TRY(column);
    if (names_include(&problem->image_columns, column->name))
        return fail(ctx, SNUG_BAD_INPUT, "--image names \"%s\" twice", column->name);
    return text_list_add(ctx, &problem->image_columns, slice_of(column->name));
}

bool problem_find_image_columns(context *ctx, const settings *settings, problem *problem) {
    const char *text = setting_text(settings, SET_IMAGE);
    if (!text)
        return true;
    if (!strchr(text, ',') || table_find(&problem->data, text))
        return add_image_column(ctx, text, problem);
    text_list names = {0};
    bool ok = add_parts(ctx, text, &names);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = add_image_column(ctx, names.items[i], problem);
    text_list_free(&names);
    if (ok && problem->image_columns.count > 1 && input_of_model(settings) == INPUT_IMAGES)
        return fail(ctx, SNUG_BAD_INPUT,
                    "a CNN is trained on one column of images; for several, give --backbone with another --model, or "
                    "with fine_tune=0");
    return ok;
}

bool problem_add_images(context *ctx, const settings *settings, const table_source *source, const table *data,
                        problem *problem) {
    if (problem->image_columns.count == 0)
        return true;
    const backbone *backbone = problem->backbone;
    if (problem_embeds_images(problem))
        return embeddings_add(ctx, &problem->embeddings, backbone->input.side, source, data);
    const size_t side = backbone ? backbone->input.side : setting_size(settings, SET_IMAGE_SIZE);
    problem->candidates.samples = &problem->images.base;
    problem->images.framing = backbone ? backbone->input.framing : (image_framing){0};
    return images_add(ctx, &problem->images, side, source, data, problem->image_columns.items[0]);
}
