#include "export/obstacles.h"

#include "features/derived/derivation.h"

enum { MOST_NAMED = 4, LONGEST_NAME = 40 };

/* Adds the columns that only snug can derive features from, by the kind of derivation. */
static bool list_sources(context *ctx, const schema *schema, dictionary *sources) {
    for (const feature *each = schema->columns; each < schema->columns + schema->column_count; each++) {
        const derivation *derivation = each->derivation;
        if (derivation && derivation->kind != DERIVE_STATISTICS)
            TRY(dictionary_add(ctx, &sources[derivation->kind],
                               slice_of(derivation_source_name(derivation, schema->columns, false))) != NO_WORD);
    }
    return true;
}

static void name_sources(buffer *out, const char *what, const dictionary *names) {
    if (names->count == 0)
        return;
    buffer_format(out, "%s%s", out->length ? ", and " : "", what);
    for (size_t i = 0; i < size_min(names->count, MOST_NAMED); i++)
        buffer_format(out, "%s \"%s\"", i ? "," : "",
                      format_shortened(dictionary_word(names, i).bytes, LONGEST_NAME).text);
    if (names->count > MOST_NAMED)
        buffer_format(out, " and %zu more", names->count - MOST_NAMED);
}

/* Names them all at once, so that one more training is enough. */
static bool check_derivations(context *ctx, const pipeline *pipeline) {
    static const char *const kinds[DERIVATION_KINDS] = {
        [DERIVE_DATE_PART] = "parts of the date", [DERIVE_TEXT] = "the free text of"};
    dictionary sources[DERIVATION_KINDS] = {{0}};
    buffer named = {.ctx = ctx};
    for (size_t i = 0; i < pipeline->member_count && succeeded(ctx); i++)
        list_sources(ctx, &pipeline->members[i].schema, sources);
    for (size_t kind = 0; kind < DERIVATION_KINDS; kind++) {
        name_sources(&named, kinds[kind] ? kinds[kind] : "features derived from", &sources[kind]);
        dictionary_free(&sources[kind]);
    }
    if (named.length > 0)
        fail(ctx, SNUG_BAD_INPUT,
             "it reads %s, which only snug derives; train again with --derive none and no --text, or with such columns "
             "in --drop and what you need of them in columns of their own",
             buffer_text(&named));
    buffer_free(&named);
    return succeeded(ctx);
}

bool export_check(context *ctx, const pipeline *pipeline) {
    if (pipeline->input.framing.crop > 0)
        return fail(ctx, SNUG_BAD_INPUT,
                    "it reads the images of \"%s\" through a --backbone, which is not exported; serve the run through "
                    "snug's C or Python API",
                    pipeline->input.image_column);
    if (pipeline->input.image_column)
        return fail(ctx, SNUG_BAD_INPUT,
                    "it reads the images of \"%s\"; load its model.safetensors with examples/load_in_pytorch.py and "
                    "export that, or serve the run through snug's C or Python API",
                    pipeline->input.image_column);
    if (pipeline->timed)
        return fail(ctx, SNUG_BAD_INPUT,
                    "it reads the history along \"%s\" (--time), which only snug keeps; serve the run through snug's C "
                    "or Python API, or train without --time on the features.csv of `snug backtest --save-features`",
                    pipeline->history.recipe.time.name);
    return check_derivations(ctx, pipeline);
}

void export_advise(context *ctx, const pipeline *pipeline) {
    if (*json_text_at(json_object_get(pipeline->description, "settings"), "query"))
        notice(ctx, "the run's --query is not exported, so the inputs are the columns of its result");
    if (pipeline->bands.levels.count > 0)
        notice(ctx, "the exported model gives the point forecast alone; its quantiles need `snug predict`");
}
