#include "features/profile.h"

#include "base/memory.h"
#include "base/random.h"
#include "table/categories.h"
#include "table/on_disk.h"

#include <string.h>

/* A fixed stride could keep in step with the days of the week. */
size_t sampled_place(size_t index, size_t count, size_t total) {
    const size_t begin = total * index / count, end = total * (index + 1) / count;
    return begin + (size_t)(random_bits(0, index) % (end - begin));
}

static void count_number(double value, column_profile *profile) {
    size_t bin = 0;
    for (size_t i = 0; i < profile->bin_count; i++)
        bin += value > profile->quantiles[i];
    if (bin < profile->bin_count)
        profile->counts[bin]++;
}

static void measure_numbers(const double *sorted, size_t count, column_profile *out) {
    out->bin_count = count ? PROFILE_QUANTILES : 0;
    for (size_t i = 0; i < out->bin_count; i++)
        out->quantiles[i] = sorted[(2 * i + 1) * count / (2 * out->bin_count)];
    for (size_t i = 0; i < count; i++)
        count_number(sorted[i], out);
}

/* Equal counts go by name, since codes depend on how the table was read. */
static void offer_category(const char *name, size_t count, column_profile *out) {
    size_t at = out->bin_count;
    while (at > 0 &&
           (out->counts[at - 1] < count || (out->counts[at - 1] == count && strcmp(out->categories[at - 1], name) > 0)))
        at--;
    if (at == PROFILE_BINS)
        return;
    out->bin_count = size_min(out->bin_count + 1, PROFILE_BINS);
    for (size_t i = out->bin_count - 1; i > at; i--) {
        out->counts[i] = out->counts[i - 1];
        out->categories[i] = out->categories[i - 1];
    }
    out->counts[at] = count;
    out->categories[at] = name;
}

static void measure_categories(const column *column, const double *sorted, size_t count, column_profile *out) {
    const size_t least = size_max(2, out->rows / 100);
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && sorted[end] == sorted[begin])
            end++;
        if (end - begin >= least)
            offer_category(dictionary_word(&column->categories, (size_t)sorted[begin]).bytes, end - begin, out);
    }
}

bool column_profile_measure(context *ctx, const column *column, row_set rows, column_profile *out) {
    *out = (column_profile){.name = column->name,
                            .type = column->type,
                            .form = column_form_of(column),
                            .rows = size_min(rows.count, PROFILE_ROWS)};
    double *values = allocate(ctx, out->rows, sizeof *values);
    TRY(values);
    size_t count = 0;
    for (size_t i = 0; i < out->rows; i++) {
        values[count] = column_value(column, rows.rows[sampled_place(i, out->rows, rows.count)]);
        count += isfinite(values[count]) != 0;
    }
    out->missing = out->rows - count;
    const bool ok = sort_items(ctx, values, count, sizeof *values, compare_numbers);
    if (ok && column->type == COLUMN_CATEGORY)
        measure_categories(column, values, count, out);
    else if (ok)
        measure_numbers(values, count, out);
    release(values);
    column_rest(column);
    return ok;
}

/* Fills `out`, [categories], with each one's bin, or NO_WORD. They match as they match a model's, so 7.0 is 7. */
static bool find_category_bins(context *ctx, const column *column, const column_profile *like, int32_t *out) {
    dictionary known = {0};
    buffer key = {.ctx = ctx};
    for (size_t bin = 0; bin < like->bin_count; bin++) {
        column_key(column, slice_of(like->categories[bin]), &key);
        dictionary_add(ctx, &known, buffer_slice(&key));
    }
    category_matcher matcher = {.known = &known};
    for (size_t i = 0; i < column->categories.count && succeeded(ctx); i++)
        out[i] = category_match(ctx, &matcher, dictionary_word(&column->categories, i));
    category_matcher_free(&matcher);
    buffer_free(&key);
    dictionary_free(&known);
    return succeeded(ctx);
}

bool column_profile_count(context *ctx, const column *column, row_set rows, const column_profile *like,
                          column_profile *out) {
    const bool has_categories = like->type == COLUMN_CATEGORY;
    int32_t *bins = allocate(ctx, column->categories.count, sizeof *bins);
    const bool ok = bins && (!has_categories || find_category_bins(ctx, column, like, bins));
    *out = *like;
    out->rows = rows.count;
    out->missing = 0;
    memset(out->counts, 0, sizeof out->counts);
    for (size_t i = 0; ok && i < rows.count; i++) {
        const double value = column_value(column, rows.rows[i]);
        if (!isfinite(value))
            out->missing++;
        else if (!has_categories)
            count_number(value, out);
        else if (bins[(size_t)value] != NO_WORD)
            out->counts[bins[(size_t)value]]++;
    }
    release(bins);
    return ok;
}

size_t column_profile_rest(const column_profile *profile) {
    size_t rest = profile->rows - profile->missing;
    for (size_t bin = 0; bin < profile->bin_count; bin++)
        rest -= profile->counts[bin];
    return rest;
}

json_t *column_profile_to_json(context *ctx, const column_profile *profile) {
    const bool has_categories = profile->type == COLUMN_CATEGORY;
    json_t *bins = json_array(), *counts = json_array();
    for (size_t i = 0; i < profile->bin_count; i++) {
        json_push(ctx, bins,
                  has_categories ? json_from_text(profile->categories[i]) : json_real(profile->quantiles[i]));
        json_push(ctx, counts, json_from_size(profile->counts[i]));
    }
    json_t *object = json_pack("{ss ss sI sI}", "name", profile->name, "type", column_type_name(profile->type), "rows",
                               (json_int_t)profile->rows, "missing", (json_int_t)profile->missing);
    json_put(ctx, object, has_categories ? "categories" : "quantiles", bins);
    json_put(ctx, object, "counts", counts);
    if (profile->is_derived)
        json_put(ctx, object, "derived", json_true());
    column_form_put(ctx, object, (column_form){.unit = profile->form.unit, .verbatim = profile->form.verbatim});
    return json_finished(ctx, object);
}

bool column_profile_from_json(context *ctx, const json_t *object, column_profile *out) {
    const json_t *counts = json_object_get(object, "counts");
    *out = (column_profile){.name = json_text_at(object, "name"),
                            .type = column_type_named(json_text_at(object, "type")),
                            .form = column_form_from_json(object),
                            .is_derived = json_is_true(json_object_get(object, "derived")),
                            .rows = json_size_at(object, "rows"),
                            .missing = json_size_at(object, "missing"),
                            .bin_count = json_array_size(counts)};
    const bool has_categories = out->type == COLUMN_CATEGORY;
    const json_t *bins = json_object_get(object, has_categories ? "categories" : "quantiles");
    bool ok =
        out->type != COLUMN_UNTYPED && out->rows > 0 && out->missing <= out->rows &&
        (has_categories ? out->bin_count <= PROFILE_BINS : out->bin_count == 0 || out->bin_count == PROFILE_QUANTILES);
    for (size_t i = 0, left = out->rows - out->missing; ok && i < out->bin_count; left -= out->counts[i++]) {
        const json_t *bin = json_array_get(bins, i);
        out->counts[i] = (size_t)json_integer_value(json_array_get(counts, i));
        ok = out->counts[i] <= left && (has_categories ? json_is_string(bin) : json_is_number(bin));
        if (has_categories)
            out->categories[i] = json_string_value(bin);
        else
            out->quantiles[i] = json_number_value(bin);
    }
    return ok || fail(ctx, SNUG_BAD_INPUT, "the run's profile of \"%.60s\" is damaged", out->name);
}
