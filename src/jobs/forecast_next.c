/* The rows that `snug predict --next` forecasts. */
#include "base/memory.h"
#include "features/history/merge.h"
#include "jobs/forecast.h"
#include "table/cell.h"

/* Day 0 was a Thursday. */
static bool is_weekend(double days) {
    const double weekday = floor(days) - 7 * floor(days / 7);
    return weekday == 2 || weekday == 3;
}

static bool skips_weekends(const history *story, double gap) {
    bool any = false;
    for (size_t row = 0; row < story->data->rows; row++)
        any = any || is_weekend(story->line.times[row]);
    return story->recipe.time.type == COLUMN_DATE && gap == 1 && !any;
}

static bool add_words(context *ctx, table *out, const char *name) {
    column *added = table_add_column(ctx, out, slice_of(name));
    if (added)
        added->held_as_words = true;
    return added && dictionary_add(ctx, &added->words, slice_of("")) == 0 &&
           (added->codes = allocate(ctx, out->rows, sizeof(int32_t)));
}

static bool set_word(context *ctx, const table *out, const char *name, size_t row, slice word) {
    column *cells = table_find(out, name);
    return (cells->codes[row] = dictionary_add(ctx, &cells->words, word)) != NO_WORD;
}

static bool make_rows(context *ctx, const history *story, double gap, table *out) {
    const history_recipe *recipe = &story->recipe;
    const timeline *line = &story->line;
    const bool weekdays = skips_weekends(story, gap);
    *out = (table){copy_text(ctx, "--next"), line->entity_count, .rules.decimal = '.'};
    bool ok = out->name != NULL;
    for (size_t i = 0; ok && i < recipe->column_count + 2; i++) {
        const char *name = history_recipe_column(recipe, i)->name;
        ok = !name || history_is_outcome(recipe, i) || table_find(out, name) || add_words(ctx, out, name);
    }
    for (size_t entity = 0; ok && entity < line->entity_count; entity++) {
        double time = line->times[line->starts[entity + 1] - 1] + gap;
        while (weekdays && is_weekend(time))
            time++;
        ok = set_word(ctx, out, recipe->time.name, entity,
                      slice_of((recipe->time.type == COLUMN_DATE ? date_format(time) : format_exact(time)).text)) &&
             (!line->entity || set_word(ctx, out, recipe->entity.name, entity, entity_name(line, entity)));
    }
    if (ok)
        notice(ctx, "each next row is taken to come %s after the entity's last%s",
               recipe->time.type == COLUMN_DATE
                   ? format_phrase("%s day%s", format_score(gap).text, gap == 1 ? "" : "s").text
                   : format_score(gap).text,
               weekdays ? ", on a weekday" : "");
    return ok;
}

/* A run keeps its dates as numbers of days. */
static bool settle_kept(context *ctx, const history_recipe *recipe, table *kept) {
    bool ok = true;
    for (size_t i = 0; ok && i < recipe->column_count + 2; i++) {
        const recipe_column *each = history_recipe_column(recipe, i);
        column *cells = each->name ? table_need(ctx, kept, each->name, "in the run's history") : NULL;
        ok = !each->name ||
             (cells && column_settle(ctx, kept, cells, each->type == COLUMN_DATE ? COLUMN_NUMBER : each->type, 0));
    }
    return ok;
}

bool forecast_next_rows(context *ctx, const saved_run *run, table *kept, table *rows) {
    const double gap = json_number_at(json_object_get(run->description, "forecast"), "usual_gap");
    history story = {0};
    table merged = {0};
    bool ok = rows->rows ? history_merge(ctx, &run->recipe, kept, rows, &merged) : settle_kept(ctx, &run->recipe, kept);
    if (ok && rows->rows) {
        table_free(kept);
        *kept = merged;
        kept->origin = NULL;
        release(kept->origin_rows);
        kept->origin_rows = NULL;
    } else {
        table_free(&merged);
    }
    table_free(rows);
    ok = ok && history_recipe_read(ctx, json_incref(run->recipe.description), &story.recipe) &&
         history_order(ctx, kept, &story) && make_rows(ctx, &story, gap > 0 ? gap : 1, rows);
    history_free(&story);
    return ok;
}
