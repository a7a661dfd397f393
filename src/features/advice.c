/* Warns of columns that are likely to mislead a model. */
#include "base/memory.h"
#include "features/derived/free_text.h"
#include "features/identifiers.h"
#include "features/schema.h"
#include "table/on_disk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* Enough rows to see a leak, however large the table. */
enum { ROWS_CHECKED = 4096, MIN_ROWS = 10 };

typedef struct leak_check {
    const column *cells;
    const float *labels;
    row_set rows;
    size_t step;
} leak_check;

static bool tracks_target(const leak_check *check) {
    double count = 0, equal = 0, mean_x = 0, mean_y = 0, xx = 0, yy = 0, xy = 0;
    for (size_t i = 0; i < check->rows.count; i += check->step) {
        double x = check->cells->numbers[check->rows.rows[i]], y = check->labels[check->rows.rows[i]];
        if (isnan(x))
            continue;
        double dx = x - mean_x, dy = y - mean_y;
        mean_x += dx / ++count;
        mean_y += dy / count;
        xx += dx * (x - mean_x);
        yy += dy * (y - mean_y);
        xy += dx * (y - mean_y);
        equal += (float)x == y;
    }
    /* Nearly always equal is not enough alone: two columns of rare events are nearly always both 0. */
    double explained = xx > 0 && yy > 0 ? xy / xx * xy / yy : 0;
    return count >= MIN_ROWS && (explained > 0.998 || (equal >= 0.98 * count && explained > 0.8));
}

/* The Boyer-Moore majority vote, whose leader is the majority if there is one. */
typedef struct vote {
    float leader;
    size_t lead;
} vote;

static void cast_vote(vote *ballot, float label) {
    if (ballot->lead == 0)
        ballot->leader = label;
    ballot->lead = ballot->leader == label ? ballot->lead + 1 : ballot->lead - 1;
}

/* Whether guessing each category's usual label removes nearly all the errors of guessing one label for every row. */
static bool determines_target(context *ctx, const leak_check *check) {
    size_t categories = check->cells->categories.count, checked = 0, errors = 0, plain_errors = 0;
    vote overall = {0}, *votes = allocate(ctx, categories + 1, sizeof *votes);
    for (size_t i = 0; votes && i < check->rows.count; i += check->step) {
        cast_vote(&votes[column_category(check->cells, check->rows.rows[i]) + 1], check->labels[check->rows.rows[i]]);
        cast_vote(&overall, check->labels[check->rows.rows[i]]);
    }
    for (size_t i = 0; votes && i < check->rows.count; i += check->step, checked++) {
        float label = check->labels[check->rows.rows[i]];
        errors += votes[column_category(check->cells, check->rows.rows[i]) + 1].leader != label;
        plain_errors += overall.leader != label;
    }
    release(votes);
    return checked >= MIN_ROWS && checked > 3 * categories && errors * 20 < plain_errors;
}

/* "Male" beside "male" or "Male." is more often a typo than two categories. */
static void warn_of_near_duplicates(context *ctx, const feature *feature) {
    dictionary folded = {0};
    for (size_t code = 0; code < feature->categories.count && succeeded(ctx); code++) {
        slice word = dictionary_word(&feature->categories, code);
        char *key = (char *)utf8proc_NFKC_Casefold((const uint8_t *)word.bytes);
        size_t length = key ? strlen(key) : 0;
        int32_t first =
            key ? dictionary_add(ctx, &folded, (slice){key, length - (length > 0 && key[length - 1] == '.')}) : NO_WORD;
        free(key);
        if (!key)
            fail_memory(ctx);
        if (first != NO_WORD && (size_t)first != code) {
            notice(ctx, "\"%s\" has both \"%s\" and \"%s\", which count as different categories", feature->name,
                   dictionary_word(&feature->categories, (size_t)first).bytes, word.bytes);
            break;
        }
    }
    dictionary_free(&folded);
}

static void advise_on(context *ctx, const feature *feature, const candidates *candidates, const leak_check *check) {
    const column *column = check->cells;
    bool is_category = feature->type == COLUMN_CATEGORY;
    if (is_category ? determines_target(ctx, check) : tracks_target(check))
        notice(ctx, "\"%s\" all but equals the target; if it will not be known when predicting, --drop it",
               feature->name);
    if (is_category) {
        warn_of_near_duplicates(ctx, feature);
        if (feature->categories.count == MAX_CATEGORIES && column->categories.count > MAX_CATEGORIES)
            notice(ctx, "\"%s\" has %s categories; all but the most frequent %s are read as missing", feature->name,
                   format_count(column->categories.count).text, format_count(MAX_CATEGORIES).text);
    } else if (feature->type == COLUMN_NUMBER && !names_include(candidates->required, feature->name)) {
        if (counts_rows(candidates->data, column))
            notice(ctx, "\"%s\" goes up by one each row; if it is only a row number, --drop it", feature->name);
        else if (is_named_like_id(feature->name) && holds_whole_numbers(column, check->rows))
            notice(ctx, "\"%s\" looks like an id but is read as a number; consider --categorical or --drop",
                   feature->name);
    }
}

static void mention_left_out(context *ctx, const feature *candidate, const column *cells, size_t table_rows) {
    const bool is_text = cells->type == COLUMN_CATEGORY && looks_like_free_text(cells, table_rows);
    notice(ctx, "left out \"%s\": %s%s", candidate->name, candidate->left_out,
           is_text ? "; it looks like free text, which --text can learn from" : "");
}

bool schema_advise(context *ctx, const schema *schema, const candidates *candidates, const outcomes *outcomes,
                   row_set rows) {
    for (size_t i = 0; i < schema->column_count && !schema->columns[i].is_derived; i++) {
        const feature *candidate = &schema->columns[i];
        leak_check check = {.cells = candidates->columns[i],
                            .labels = outcomes->labels,
                            .rows = rows,
                            .step = divide_up(rows.count, ROWS_CHECKED)};
        if (!feature_needs_column(candidate))
            mention_left_out(ctx, candidate, candidates->columns[i], candidates->data->rows);
        else if (!candidate->left_out || candidate->categories.count > 0)
            advise_on(ctx, candidate, candidates, &check);
        column_rest(candidates->columns[i]);
    }
    return succeeded(ctx);
}
