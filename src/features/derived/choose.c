#include "features/derived/choose.h"

#include "base/memory.h"
#include "base/pool.h"
#include "features/derived/derivation.h"
#include "features/derived/free_text.h"
#include "features/derived/pairs.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_STATISTICS = 160,     /* features, unless columns that are left out need more */
    MOST_PAIR_CELLS = 1 << 17, /* counts and means, for one pair */
    LEAST_CATEGORIES = 8,      /* for a column to have statistics of its own */
    SCORE_FOLDS = 5,           /* of a text or an image */
};

typedef struct chooser {
    context *ctx;
    const candidates *candidates;
    row_set rows;
    feature *columns;
    size_t column_count;
    dictionary names;

    averaged_target target;
    inner_folds folds;
    coded_column *coded; /* [candidates->count] */
    size_t statistics;   /* features so far */
} chooser;

bool is_read_as_text(const candidates *candidates, const column *column) {
    const derive_request *request = &candidates->derive;
    if (column->type != COLUMN_CATEGORY)
        return false;
    if (names_include(&request->text, column->name))
        return true;
    if (!request->automatic || column->declared_category || names_include(&request->categorical, column->name))
        return false;
    return looks_like_free_text(column, candidates->data->rows);
}

/* ---- Names ---- */

static void write_image_name(const text_list *classes, const derivation *derivation, size_t which, buffer *out) {
    const size_t scores = derivation->width - IMAGE_COMPONENTS;
    if (which >= scores)
        buffer_format(out, "image component %zu of ", which - scores + 1);
    else if (scores > 1)
        buffer_format(out, "image score for %s of ", classes->items[which]);
    else
        buffer_add_text(out, "image score of ");
    buffer_add_text(out, derivation->image_column);
}

static void write_name(const chooser *chooser, const derivation *derivation, size_t which, buffer *out) {
    const target *target = chooser->candidates->derive.target;
    const text_list *classes = &target->classes;
    if (derivation->kind == DERIVE_IMAGE)
        write_image_name(classes, derivation, which, out);
    else if (derivation->kind == DERIVE_DATE_PART)
        buffer_format(out, "%s of ", date_part_name(derivation->part));
    else if (derivation->kind == DERIVE_TEXT && derivation->width > 1)
        buffer_format(out, "text score for %s of ", classes->items[which]);
    else if (derivation->kind == DERIVE_TEXT)
        buffer_add_text(out, "text score of ");
    else if (which == 0)
        buffer_add_text(out, "count of ");
    else if (classes->count > 2)
        buffer_format(out, "share of %s by ", classes->items[which - 1]);
    else
        buffer_format(out, "mean %s by ", target->name);
    for (size_t i = 0; i < derivation->source_count; i++)
        buffer_format(out, "%s%s", i ? " and " : "", chooser->columns[derivation->sources[i]].name);
}

/* A name that is taken gains a number. NULL on failure. */
static char *make_name(chooser *chooser, const derivation *derivation, size_t which) {
    buffer name = {.ctx = chooser->ctx};
    write_name(chooser, derivation, which, &name);
    const size_t length = name.length;
    for (size_t copy = 2; buffer_ok(&name) && dictionary_find(&chooser->names, buffer_slice(&name)) != NO_WORD;
         copy++) {
        name.length = length;
        buffer_format(&name, " (%zu)", copy);
    }
    const bool ok = buffer_ok(&name) && dictionary_add(chooser->ctx, &chooser->names, buffer_slice(&name)) != NO_WORD;
    char *text = ok ? copy_text(chooser->ctx, name.bytes) : NULL;
    buffer_free(&name);
    return text;
}

/* Appends the features of a derivation that is yet to be fitted. */
static bool add_derivation(chooser *chooser, derivation wanted) {
    TRY(reserve(chooser->ctx, &chooser->columns, chooser->column_count + wanted.width, sizeof(feature)));
    for (size_t i = 0; i < wanted.source_count; i++)
        chooser->columns[wanted.sources[i]].is_source = true;
    const size_t first = chooser->column_count;
    for (size_t which = 0; which < wanted.width; which++) {
        char *name = make_name(chooser, &wanted, which);
        TRY(name);
        chooser->columns[chooser->column_count++] =
            (feature){.name = name,
                      .type = COLUMN_NUMBER,
                      .missing = wanted.kind == DERIVE_DATE_PART ? chooser->columns[wanted.sources[0]].missing : 0,
                      .is_derived = true};
    }
    TRY(resize(chooser->ctx, &chooser->columns[first].derivation, 1, sizeof wanted));
    derivation *added = chooser->columns[first].derivation;
    *added = wanted;
    added->image_column = wanted.image_column ? copy_text(chooser->ctx, wanted.image_column) : NULL;
    return succeeded(chooser->ctx);
}

/* Of a derivation's features, once it has its out-of-fold values for that many rows. */
static void count_missing(feature *features, size_t rows) {
    const derivation *derivation = features->derivation;
    for (size_t cell = 0; cell < rows * derivation->width; cell++)
        features[cell % derivation->width].missing += isnan(derivation->out_of_fold[cell]) != 0;
}

static folded_rows rows_in_folds(const derive_request *derive, const inner_folds *folds) {
    return (folded_rows){.rows = folds->rows.rows,
                         .count = folds->rows.count,
                         .labels = derive->outcomes->labels,
                         .weights = derive->outcomes->weights,
                         .class_count = derive->target->classes.count,
                         .fold_of = folds->fold_of,
                         .folds = folds->count,
                         .known_in = folds->split == INNER_TIMES ? folds->known_in : NULL};
}

/* ---- Dates ---- */

static bool part_varies(const column *dates, row_set rows, date_part part) {
    float first = NAN;
    for (size_t i = 0; i < rows.count; i++) {
        const float value = date_part_of(dates, rows.rows[i], part);
        if (isnan(first))
            first = value;
        else if (!isnan(value) && value != first)
            return true;
    }
    return false;
}

static bool add_date_parts(chooser *chooser, size_t place) {
    const column *dates = chooser->candidates->columns[place];
    for (date_part part = 0; part < DATE_PART_COUNT; part++)
        if (chooser->candidates->keep_numbers || part_varies(dates, chooser->rows, part))
            TRY(add_derivation(
                chooser,
                (derivation){
                    .kind = DERIVE_DATE_PART, .sources = {place}, .source_count = 1, .width = 1, .part = part}));
    return true;
}

/* ---- Text ---- */

static bool fit_text(const chooser *chooser, const inner_folds *folds, feature *features) {
    const derive_request *derive = &chooser->candidates->derive;
    derivation *derivation = features->derivation;
    const column *cells = chooser->candidates->columns[derivation->sources[0]];
    const folded_rows rows = rows_in_folds(derive, folds);
    TRY(resize(chooser->ctx, &derivation->out_of_fold, rows.count, derivation->width * sizeof(float)));
    derivation->text = text_model_fit(chooser->ctx, cells, &rows, derivation->out_of_fold);
    TRY(derivation->text);
    count_missing(features, rows.count);
    return true;
}

static bool add_text(chooser *chooser, size_t place) {
    const derive_request *derive = &chooser->candidates->derive;
    const size_t first = chooser->column_count;
    const size_t width = output_width(&(dataset_shape){.class_count = derive->target->classes.count});
    TRY(add_derivation(chooser,
                       (derivation){.kind = DERIVE_TEXT, .sources = {place}, .source_count = 1, .width = width}));
    if (derive->only_to_measure)
        return text_size_measure(chooser->ctx, chooser->candidates->columns[place], chooser->rows.rows,
                                 chooser->rows.count, &chooser->columns[first].derivation->text_size);
    inner_folds folds;
    const bool ok = inner_folds_deal(chooser->ctx, derive, chooser->rows, SCORE_FOLDS, &folds) &&
                    fit_text(chooser, &folds, &chooser->columns[first]);
    inner_folds_free(&folds);
    return ok;
}

/* ---- Images ---- */

static bool fit_image(const chooser *chooser, const inner_folds *folds, size_t column, feature *features) {
    const derive_request *derive = &chooser->candidates->derive;
    derivation *derivation = features->derivation;
    const folded_rows rows = rows_in_folds(derive, folds);
    derivation->out_of_fold = allocate(chooser->ctx, rows.count, derivation->width * sizeof(float));
    TRY(derivation->out_of_fold);
    TRY(image_model_fit(chooser->ctx, derive->embeddings, column, &rows, derivation->out_of_fold, &derivation->image));
    count_missing(features, rows.count);
    return true;
}

static bool add_image(chooser *chooser, size_t column) {
    const derive_request *derive = &chooser->candidates->derive;
    const size_t first = chooser->column_count;
    TRY(add_derivation(chooser, (derivation){.kind = DERIVE_IMAGE,
                                             .image_column = derive->embeddings->columns->items[column],
                                             .width = glm_outputs(derive->target->classes.count) + IMAGE_COMPONENTS}));
    if (derive->only_to_measure)
        return true;
    inner_folds folds;
    const bool ok = inner_folds_deal(chooser->ctx, derive, chooser->rows, SCORE_FOLDS, &folds) &&
                    fit_image(chooser, &folds, column, &chooser->columns[first]);
    inner_folds_free(&folds);
    return ok;
}

/* ---- Target statistics ---- */

static bool add_statistics(chooser *chooser, size_t first, size_t second) {
    const size_t width = 1 + chooser->target.width;
    chooser->statistics += width;
    return add_derivation(chooser, (derivation){.kind = DERIVE_STATISTICS,
                                                .sources = {first, second},
                                                .source_count = first == second ? 1 : 2,
                                                .width = width});
}

/* How many more columns or pairs there is room for. */
static size_t statistics_room(const chooser *chooser) {
    return (MOST_STATISTICS - size_min(chooser->statistics, MOST_STATISTICS)) / (1 + chooser->target.width);
}

typedef struct ranked_column {
    size_t place, categories;
} ranked_column;

static int compare_ranked(const void *left, const void *right) {
    const ranked_column *a = left, *b = right;
    if (a->categories != b->categories)
        return a->categories < b->categories ? 1 : -1;
    return (a->place > b->place) - (a->place < b->place);
}

/* Lists the columns that can have statistics, those with the most categories first. Returns how many. */
static size_t rank_categories(const chooser *chooser, ranked_column *out) {
    const candidates *candidates = chooser->candidates;
    size_t count = 0;
    for (size_t place = 0; place < candidates->count; place++) {
        const column *column = candidates->columns[place];
        const bool has_categories = candidates->keep_numbers
                                        ? column->type == COLUMN_CATEGORY && !is_read_as_text(candidates, column)
                                        : chooser->columns[place].categories.count > 0;
        if (has_categories)
            out[count++] = (ranked_column){.place = place, .categories = column->categories.count};
    }
    qsort(out, count, sizeof *out, compare_ranked);
    return count;
}

/* A column with many categories may be left out in favour of its statistics, so it gets them whatever the room. */
static bool add_singles(chooser *chooser, const ranked_column *ranked, size_t count) {
    for (size_t i = 0; i < count && ranked[i].categories >= LEAST_CATEGORIES; i++) {
        const size_t place = ranked[i].place;
        const bool is_needed = chooser->candidates->keep_numbers ? ranked[i].categories > MOST_DIRECT_CATEGORIES
                                                                 : chooser->columns[place].left_out != NULL;
        if (is_needed || statistics_room(chooser) > 0)
            TRY(add_statistics(chooser, place, place));
    }
    return true;
}

/* The pairs with the most cells stand in for those that a fit would choose. */
static bool add_largest_pairs(chooser *chooser, const ranked_column *ranked, size_t count, size_t most) {
    for (size_t second = 1; second < count; second++)
        for (size_t first = 0; first < second && most > 0; first++, most--)
            TRY(add_statistics(chooser, ranked[first].place, ranked[second].place));
    return true;
}

static bool add_pairs(chooser *chooser, const ranked_column *ranked, size_t count) {
    const size_t most = size_min(MOST_PAIRS, statistics_room(chooser));
    if (chooser->candidates->derive.only_to_measure)
        return add_largest_pairs(chooser, ranked, count, most);
    const coded_column **columns = allocate(chooser->ctx, count, sizeof(coded_column *));
    TRY(columns);
    for (size_t i = 0; i < count; i++)
        columns[i] = &chooser->coded[ranked[i].place];
    const pair_request request = {.columns = columns,
                                  .column_count = count,
                                  .target = &chooser->target,
                                  .folds = &chooser->folds,
                                  .most_pairs = most};
    column_pair pairs[MOST_PAIRS];
    size_t pair_count;
    bool ok = pairs_choose(chooser->ctx, &request, pairs, &pair_count);
    release(columns);
    for (size_t i = 0; ok && i < pair_count; i++) {
        const size_t a = ranked[pairs[i].first].place, b = ranked[pairs[i].second].place;
        ok = add_statistics(chooser, size_min(a, b), size_max(a, b));
    }
    return ok;
}

static size_t most_cells_of(const derivation *derivation) {
    return derivation->source_count > 1 ? MOST_PAIR_CELLS / derivation->width : MOST_KNOWN_CATEGORIES + 1;
}

static void fit_statistics(void *argument, size_t place, size_t worker) {
    (void)worker;
    const chooser *chooser = argument;
    derivation *derivation = chooser->columns[place].derivation;
    if (!derivation || derivation->kind != DERIVE_STATISTICS)
        return;
    const statistics_request request = {
        .key = {.columns = {&chooser->coded[derivation->sources[0]], &chooser->coded[derivation->sources[1]]},
                .count = derivation->source_count},
        .target = &chooser->target,
        .folds = &chooser->folds,
        .most_cells = most_cells_of(derivation)};
    if (resize(chooser->ctx, &derivation->out_of_fold, chooser->rows.count, derivation->width * sizeof(float)))
        target_statistics_fit(chooser->ctx, &request, derivation->out_of_fold, &derivation->statistics);
}

static bool prepare_statistics(chooser *chooser, const ranked_column *ranked, size_t count) {
    const candidates *candidates = chooser->candidates;
    TRY(inner_folds_deal(chooser->ctx, &candidates->derive, chooser->rows, STATISTICS_FOLDS, &chooser->folds));
    chooser->coded = allocate(chooser->ctx, candidates->count, sizeof(coded_column));
    TRY(chooser->coded);
    for (size_t i = 0; i < count; i++) {
        const size_t place = ranked[i].place;
        TRY(coded_column_make(chooser->ctx, candidates->columns[place], &chooser->columns[place].categories,
                              &chooser->coded[place]));
    }
    return true;
}

/* Pairs are chosen by each fit, so there are none where all fits must have the same features. */
static bool derive_statistics(chooser *chooser, ranked_column *ranked) {
    const derive_request *derive = &chooser->candidates->derive;
    const size_t count = rank_categories(chooser, ranked);
    if (count == 0)
        return true;
    averaged_target_measure(derive->outcomes, derive->target->classes.count, chooser->rows, &chooser->target);
    if (!derive->only_to_measure)
        TRY(prepare_statistics(chooser, ranked, count));
    TRY(add_singles(chooser, ranked, count));
    if (!chooser->candidates->keep_numbers)
        TRY(add_pairs(chooser, ranked, count));
    if (!derive->only_to_measure)
        pool_run(chooser->ctx->pool, chooser->column_count, fit_statistics, chooser);
    return succeeded(chooser->ctx);
}

static bool derive_all(chooser *chooser) {
    const candidates *candidates = chooser->candidates;
    for (size_t place = 0; place < candidates->count; place++)
        TRY(dictionary_add(chooser->ctx, &chooser->names, slice_of(chooser->columns[place].name)) != NO_WORD);
    for (size_t place = 0; place < candidates->count; place++) {
        const column *column = candidates->columns[place];
        if (is_read_as_text(candidates, column))
            TRY(add_text(chooser, place));
        else if (candidates->derive.automatic && column->type == COLUMN_DATE)
            TRY(add_date_parts(chooser, place));
    }
    const embeddings *embeddings = candidates->derive.embeddings;
    for (size_t column = 0; embeddings && column < embeddings->columns->count; column++)
        TRY(add_image(chooser, column));
    if (!candidates->derive.automatic)
        return true;
    ranked_column *ranked = allocate(chooser->ctx, candidates->count, sizeof *ranked);
    const bool ok = ranked && derive_statistics(chooser, ranked);
    release(ranked);
    return ok;
}

bool derivations_fit(context *ctx, const candidates *candidates, row_set rows, feature **columns,
                     size_t *column_count) {
    chooser chooser = {
        .ctx = ctx, .candidates = candidates, .rows = rows, .columns = *columns, .column_count = *column_count};
    const bool ok = derive_all(&chooser);
    *columns = chooser.columns;
    *column_count = chooser.column_count;
    for (size_t i = 0; chooser.coded && i < candidates->count; i++)
        release(chooser.coded[i].code_of_word);
    release(chooser.coded);
    inner_folds_free(&chooser.folds);
    dictionary_free(&chooser.names);
    return ok;
}

/* ---- Memory ---- */

/* A row's places in a sort, and among the training rows; or its time, twice, to sort. */
enum { SORTED_ROW_BYTES = 2 * sizeof(uint32_t), DEALT_ROW_BYTES = 2 * sizeof(double) + 2 };
/* Of a stored model: packed, as base64, in Jansson, and as text on its way out. */
enum { LISTING_COPIES = 5 };

/* A fitted model says little of another fit's size, so that is guessed. */
static text_size text_size_of(const candidates *candidates, const derivation *derivation, size_t rows) {
    if (!derivation->text)
        return derivation->text_size;
    const column *cells = candidates->columns[derivation->sources[0]];
    const size_t table_rows = candidates->data->rows;
    double bytes = 0;
    for (size_t row = 0; row < table_rows; row++)
        bytes += (double)column_word(cells, row).length;
    return text_size_guess((size_t)(bytes * fmin(1, (double)rows / (double)table_rows)));
}

static size_t statistics_bytes(const candidates *candidates, const derivation *derivation, size_t rows) {
    size_t cells = 1;
    for (size_t i = 0; i < derivation->source_count; i++)
        cells *= size_min(candidates->columns[derivation->sources[i]]->categories.count, MOST_KNOWN_CATEGORIES) + 1;
    cells = size_min(size_min(cells, rows), most_cells_of(derivation));
    return cells * (sizeof(uint64_t) + derivation->width * sizeof(int32_t));
}

derived_needs derivations_measure(const candidates *candidates, const feature *columns, size_t column_count,
                                  size_t rows) {
    derived_needs needs = {0};
    if (!derives_features(&candidates->derive))
        return needs;
    size_t statistics = 0, category_columns = 0;
    for (const feature *feature = columns; feature < columns + column_count; feature++) {
        const derivation *derivation = feature->derivation;
        if (!feature->is_derived && feature->type == COLUMN_CATEGORY) {
            needs.encoding_bytes += candidates->columns[feature - columns]->words.count * sizeof(uint32_t);
            needs.kept_bytes += dictionary_bytes(&feature->categories);
            category_columns++;
        }
        if (!derivation || derivation->kind == DERIVE_DATE_PART)
            continue;
        size_t model_bytes;
        if (derivation->kind == DERIVE_TEXT) {
            const text_size size = text_size_of(candidates, derivation, rows);
            model_bytes = text_model_kept_bytes(size, derivation->width);
            const size_t fitting_bytes = text_model_fit_bytes(rows, size, derivation->width) - model_bytes;
            needs.fitting_bytes = size_max(needs.fitting_bytes, fitting_bytes);
            needs.encoding_bytes += rows * (1 + derivation->width) * sizeof(float);
        } else if (derivation->kind == DERIVE_IMAGE) {
            const size_t width = candidates->derive.embeddings->width, outputs = derivation->width - IMAGE_COMPONENTS;
            model_bytes = image_model_kept_bytes(width, outputs);
            needs.fitting_bytes =
                size_max(needs.fitting_bytes, image_model_fit_bytes(width, outputs, rows, SCORE_FOLDS));
        } else {
            model_bytes = statistics_bytes(candidates, derivation, rows);
            statistics++;
        }
        needs.kept_bytes += model_bytes + rows * derivation->width * sizeof(float);
        needs.listing_bytes = size_max(needs.listing_bytes, LISTING_COPIES * model_bytes);
    }
    if (statistics > 0) {
        const size_t width = count_target_means(candidates->derive.target->classes.count);
        const size_t sorting_bytes = statistics * rows * SORTED_ROW_BYTES;
        const size_t pairing_bytes = candidates->keep_numbers ? 0 : pairs_choosing_bytes(rows, category_columns, width);
        needs.fitting_bytes = size_max(needs.fitting_bytes, size_max(sorting_bytes, pairing_bytes));
    }
    needs.kept_bytes += rows * sizeof(uint32_t);
    needs.encoding_bytes += rows * sizeof(uint32_t);
    needs.fitting_bytes += rows * DEALT_ROW_BYTES;
    return needs;
}
