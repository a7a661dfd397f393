#include "features/derived/derivation.h"

#include "base/memory.h"

static const char *const kind_names[DERIVATION_KINDS] = {
    [DERIVE_STATISTICS] = "statistics", [DERIVE_DATE_PART] = "date", [DERIVE_TEXT] = "text", [DERIVE_IMAGE] = "image"};

void derivation_free(derivation *derivation) {
    if (!derivation)
        return;
    target_statistics_free(&derivation->statistics);
    text_model_free(derivation->text);
    release(derivation->image_column);
    release(derivation->image.values);
    release(derivation->out_of_fold);
    release(derivation);
}

json_t *derivation_to_json(context *ctx, const derivation *derivation) {
    json_t *object = json_pack("{ss sI}", "kind", kind_names[derivation->kind], "width", (json_int_t)derivation->width);
    json_t *sources = json_array();
    for (size_t i = 0; i < derivation->source_count; i++)
        json_push(ctx, sources, json_from_size(derivation->sources[i]));
    json_put(ctx, object, "from", sources);
    if (derivation->kind == DERIVE_IMAGE)
        json_put(ctx, object, "column", json_from_text(derivation->image_column));
    if (derivation->kind == DERIVE_STATISTICS)
        json_put(ctx, object, "model", target_statistics_to_json(ctx, &derivation->statistics));
    else if (derivation->kind == DERIVE_TEXT)
        json_put(ctx, object, "model", text_model_to_json(ctx, derivation->text));
    else if (derivation->kind == DERIVE_IMAGE)
        json_put(ctx, object, "model", image_model_to_json(ctx, &derivation->image));
    else
        json_put(ctx, object, "part", json_string(date_part_name(derivation->part)));
    return json_finished(ctx, object);
}

static bool read_sources(const json_t *stored, feature *columns, size_t place, derivation *out) {
    const size_t count = json_array_size(stored);
    if (out->kind == DERIVE_IMAGE)
        return count == 0;
    if (count == 0 || count > (out->kind == DERIVE_STATISTICS ? MOST_KEY_COLUMNS : 1))
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_int_t source = json_integer_value(json_array_get(stored, i));
        if (!json_is_integer(json_array_get(stored, i)) || source < 0 || (uint64_t)source >= place)
            return false;
        if (columns[source].type != (out->kind == DERIVE_DATE_PART ? COLUMN_DATE : COLUMN_CATEGORY))
            return false;
        columns[source].is_source = true;
        out->sources[out->source_count++] = (size_t)source;
    }
    return true;
}

/* False without a recorded failure, if the model does not suit the derivation. */
static bool read_model(context *ctx, const json_t *stored, derivation *out) {
    if (out->kind == DERIVE_DATE_PART) {
        out->part = date_part_named(json_text_at(stored, "part"));
        return out->part != DATE_PART_COUNT && out->width == 1;
    }
    if (out->kind == DERIVE_TEXT) {
        out->text = text_model_from_json(ctx, json_object_get(stored, "model"), out->width);
        return out->text != NULL;
    }
    if (out->kind == DERIVE_IMAGE) {
        out->image_column = copy_text(ctx, json_text_at(stored, "column"));
        TRY(out->image_column);
        return image_model_from_json(ctx, json_object_get(stored, "model"), out->width, &out->image);
    }
    TRY(target_statistics_from_json(ctx, json_object_get(stored, "model"), &out->statistics));
    return out->width == 1 + out->statistics.width;
}

bool derivation_from_json(context *ctx, const json_t *stored, feature *columns, size_t place) {
    derivation *out = allocate(ctx, 1, sizeof *out);
    TRY(out);
    columns[place].derivation = out;
    while (out->kind < DERIVATION_KINDS && !text_equal(json_text_at(stored, "kind"), kind_names[out->kind]))
        out->kind++;
    out->width = json_size_at(stored, "width");
    const bool is_known = out->kind < DERIVATION_KINDS && out->width > 0 && out->width <= MAX_COLUMNS;
    if (is_known && read_sources(json_object_get(stored, "from"), columns, place, out) && read_model(ctx, stored, out))
        return true;
    return fail(ctx, SNUG_BAD_INPUT, "the feature \"%s\" has no valid derivation", columns[place].name);
}
