#include "inspection/drift.h"

#include "base/memory.h"
#include "inspection/reservoir.h"

#include <string.h>

static const double LEAST_PSI = 0.1;
static const double NORMAL_QUANTILE = 3.29; /* one column in 2,000 passes it by chance */

/* The profile's own bins come first, then its other values, and last the missing ones. */
static size_t rows_in(const column_profile *profile, size_t bin) {
    return bin < profile->bin_count    ? profile->counts[bin]
           : bin == profile->bin_count ? column_profile_rest(profile)
                                       : profile->missing;
}

static double share_in(const column_profile *profile, size_t bin) {
    return (double)rows_in(profile, bin) / (double)profile->rows;
}

/* Each side gains one row, spread as both sides' rows are, so that an empty bin has a logarithm. */
static double smoothed_share(const column_profile *profile, size_t bin, double pooled) {
    return ((double)rows_in(profile, bin) + pooled) / ((double)profile->rows + 1);
}

/* Wilson and Hilferty's approximation. */
static double chi_squared_limit(double freedom) {
    const double variance = 2 / (9 * freedom), root = 1 - variance + NORMAL_QUANTILE * sqrt(variance);
    return freedom * root * root * root;
}

static void compare_bins(const column_profile *then, const column_profile *now, column_drift *out) {
    const double old_rows = (double)then->rows, new_rows = (double)now->rows;
    double chi_squared = 0, freedom = -1;
    for (size_t bin = 0; bin < then->bin_count + 2; bin++) {
        const double pooled = (double)(rows_in(then, bin) + rows_in(now, bin)) / (old_rows + new_rows);
        if (pooled == 0)
            continue;
        const double before = smoothed_share(then, bin, pooled), after = smoothed_share(now, bin, pooled);
        const double gap = share_in(now, bin) - share_in(then, bin);
        out->psi += (after - before) * log(after / before);
        chi_squared += gap * gap / pooled * old_rows * new_rows / (old_rows + new_rows);
        freedom++;
    }
    out->has_drifted = out->psi >= LEAST_PSI && freedom > 0 && chi_squared > chi_squared_limit(freedom);
}

/* Among many categories, some are a profile's commonest by luck, and will be rarer in any new rows. So one that was
 * close to being left out may hand two standard deviations of its count to the other values, if it fell and they rose.
 */
static column_profile discount_luck(const column_profile *then, const column_profile *now) {
    column_profile fair = *then;
    if (then->type != COLUMN_CATEGORY || column_profile_rest(then) == 0)
        return fair;
    for (size_t bin = then->bin_count; bin-- > 0;) {
        const double rows = (double)then->rows, count = (double)then->counts[bin], luck = 2 * sqrt(count);
        const double fall = count - share_in(now, bin) * rows;
        const double rise = (share_in(now, then->bin_count) - share_in(&fair, then->bin_count)) * rows;
        if (count - luck <= (double)then->counts[then->bin_count - 1])
            fair.counts[bin] -= (size_t)fmax(0, fmin(luck, fmin(fall, rise)));
    }
    return fair;
}

static size_t most_changed_bin(const column_profile *then, const column_profile *now) {
    size_t most = 0;
    for (size_t bin = 1; bin < then->bin_count + 2; bin++)
        if (fabs(share_in(now, bin) - share_in(then, bin)) > fabs(share_in(now, most) - share_in(then, most)))
            most = bin;
    return most;
}

static phrase spell_value(const column_profile *profile, double value) {
    if (profile->type == COLUMN_DATE)
        return date_format(value);
    return value == round(value) && fabs(value) < 1000 ? format_phrase("%g", value) : format_score(value);
}

static phrase describe_range(const column_profile *profile) {
    return format_phrase("%s to %s", spell_value(profile, profile->quantiles[0]).text,
                         spell_value(profile, profile->quantiles[PROFILE_QUANTILES - 1]).text);
}

/* `now` has the bins of `then`, and `own` has its own. */
static phrase describe_change(const column_profile *then, const column_profile *now, const column_profile *own) {
    const size_t missing_bin = then->bin_count + 1;
    size_t bin = most_changed_bin(then, now);
    if (2 * fabs(share_in(now, missing_bin) - share_in(then, missing_bin)) >
        fabs(share_in(now, bin) - share_in(then, bin)))
        bin = missing_bin;
    const bool has_ranges = then->type != COLUMN_CATEGORY && then->bin_count > 0 && own->bin_count > 0;
    if (bin != missing_bin && has_ranges && !text_equal(describe_range(own).text, describe_range(then).text))
        return format_phrase("mostly %s; was %s", describe_range(own).text, describe_range(then).text);
    phrase what = format_phrase(bin == missing_bin ? "missing" : "a rare or new value");
    if (bin < then->bin_count && then->type == COLUMN_CATEGORY)
        what = format_phrase("\"%s\"", format_shortened(then->categories[bin], 30).text);
    double before = share_in(then, bin), after = share_in(now, bin);
    if (bin != missing_bin && has_ranges) {
        const size_t last = size_min(bin, then->bin_count - 1);
        what = format_phrase("at most %s", spell_value(then, then->quantiles[last]).text);
        before = after = 0;
        for (size_t i = 0; i <= last; i++) {
            before += share_in(then, i);
            after += share_in(now, i);
        }
    }
    return format_phrase("%s in %.0f%% of the rows; was %.0f%%", what.text, 100 * after, 100 * before);
}

static bool add_to_sample(context *ctx, drift_tally *tally, const column *column, row_set rows) {
    const size_t before = tally->counted.rows;
    if (before < PROFILE_ROWS)
        TRY(resize(ctx, &tally->sample, size_min(before + rows.count, PROFILE_ROWS), sizeof(double)));
    for (size_t i = 0; i < rows.count; i++) {
        const size_t slot = reservoir_slot(before + i, PROFILE_ROWS);
        if (slot < PROFILE_ROWS)
            tally->sample[slot] = column->numbers[rows.rows[i]];
    }
    return true;
}

bool drift_tally_add(context *ctx, drift_tally *tally, const column *column, row_set rows) {
    const column_profile before = tally->counted;
    if (column->type != COLUMN_CATEGORY)
        TRY(add_to_sample(ctx, tally, column, rows));
    TRY(column_profile_count(ctx, column, rows, tally->trained, &tally->counted));
    tally->counted.rows += before.rows;
    tally->counted.missing += before.missing;
    for (size_t bin = 0; bin < before.bin_count; bin++)
        tally->counted.counts[bin] += before.counts[bin];
    return true;
}

static bool profile_sample(context *ctx, const drift_tally *tally, column_profile *out) {
    uint32_t all[PROFILE_ROWS];
    const row_set rows = {.rows = all, .count = size_min(tally->counted.rows, PROFILE_ROWS)};
    for (uint32_t i = 0; i < rows.count; i++)
        all[i] = i;
    return column_profile_measure(ctx, &(column){.type = tally->trained->type, .numbers = tally->sample}, rows, out);
}

bool drift_tally_measure(context *ctx, const drift_tally *tally, column_drift *out) {
    const column_profile *trained = tally->trained, *now = &tally->counted;
    column_profile own = {0};
    if (tally->sample)
        TRY(profile_sample(ctx, tally, &own));
    *out = (column_drift){.name = trained->name, .change = describe_change(trained, now, &own)};
    const column_profile fair = discount_luck(trained, now);
    compare_bins(&fair, now, out);
    return true;
}

void drift_tally_free(drift_tally *tally) {
    release(tally->sample);
}

int compare_drifts(const void *left, const void *right) {
    const column_drift *a = left, *b = right;
    if (a->has_drifted != b->has_drifted)
        return b->has_drifted - a->has_drifted;
    return a->psi != b->psi ? compare_numbers(&b->psi, &a->psi) : strcmp(a->name, b->name);
}
