#include "inspection/references.h"

#include "base/memory.h"
#include "base/random.h"
#include "features/embeddings.h"

typedef struct reference_maker {
    context *ctx;
    const run_profile *profile;
    const own_columns *columns;
    uint32_t *slots; /* [rows]: each row's place in the current column's distribution */
    table rows;
} reference_maker;

/* How far through the column's present values a row is, from 0 to 1. The missing ones come last, and give NaN. */
static double position_of(const reference_maker *maker, const column_profile *profile, size_t row) {
    if (!profile || profile->missing == profile->rows)
        return NAN;
    const double present = (double)(profile->rows - profile->missing) / (double)profile->rows;
    const double position = (maker->slots[row] + 0.5) / (double)maker->rows.rows / present;
    return position < 1 ? position : NAN;
}

/* Past the profile's common categories, it takes one of the schema's at random. */
static slice category_at(const column_profile *profile, const feature *feature, double position, size_t row) {
    if (!profile || isnan(position))
        return slice_of("");
    double left = position * (double)(profile->rows - profile->missing);
    for (size_t bin = 0; bin < profile->bin_count; bin++) {
        left -= (double)profile->counts[bin];
        if (left < 0)
            return slice_of(profile->categories[bin]);
    }
    const dictionary *known = &feature->categories;
    return known->count ? dictionary_word(known, random_bits(0, row) % known->count) : slice_of("");
}

static bool fill_categories(reference_maker *maker, const column_profile *profile, const feature *feature,
                            column *out) {
    TRY(resize(maker->ctx, &out->codes, maker->rows.rows, sizeof(int32_t)));
    out->stored_as_text = true;
    for (size_t row = 0; row < maker->rows.rows; row++) {
        const slice word = category_at(profile, feature, position_of(maker, profile, row), row);
        out->codes[row] = dictionary_add(maker->ctx, &out->words, word);
    }
    return succeeded(maker->ctx);
}

static bool fill_numbers(reference_maker *maker, const column_profile *profile, const feature *feature, column *out) {
    TRY(resize(maker->ctx, &out->numbers, maker->rows.rows, sizeof(double)));
    out->type = feature->type;
    for (size_t row = 0; row < maker->rows.rows; row++) {
        const double position = position_of(maker, profile, row);
        out->numbers[row] = isnan(position) ? NAN : profile->quantiles[(size_t)(position * PROFILE_QUANTILES)];
    }
    return true;
}

/* The features from one column's history share an order, so that they rise and fall together. */
static bool add_column(reference_maker *maker, const feature *feature) {
    const column_profile *profile = run_profile_find(maker->profile, feature->name, true);
    profile = profile ? profile : run_profile_find(maker->profile, feature->name, false);
    profile = profile && profile->type == feature->type ? profile : NULL;
    random_order(random_bits(0, (uint32_t)own_column_of(maker->columns, feature->name)), maker->slots,
                 maker->rows.rows);
    column *added = table_add_column(maker->ctx, &maker->rows, slice_of(feature->name));
    TRY(added);
    return (feature->type == COLUMN_CATEGORY ? fill_categories : fill_numbers)(maker, profile, feature, added);
}

bool references_make(context *ctx, const run_profile *profile, const own_columns *columns, const schema *schema,
                     size_t count, dataset *out) {
    reference_maker maker = {.ctx = ctx,
                             .profile = profile,
                             .columns = columns,
                             .slots = allocate(ctx, count, sizeof(uint32_t)),
                             .rows = {.name = copy_text(ctx, "the run's profile"), .rows = count}};
    *out = (dataset){0};
    bool ok = maker.slots && maker.rows.name;
    for (size_t i = 0; ok && i < schema->column_count; i++)
        ok = !feature_needs_column(&schema->columns[i]) || add_column(&maker, &schema->columns[i]);
    const embeddings average_images = {0};
    ok = ok &&
         schema_encode(ctx, &(encoding){.schema = schema, .data = &maker.rows, .embeddings = &average_images}, out);
    table_free(&maker.rows);
    release(maker.slots);
    return ok;
}
