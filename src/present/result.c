#include "present/result.h"

#include "base/memory.h"
#include "features/derived/derivation.h"

#include <stdlib.h>
#include <string.h>

bool data_summary_set_columns(context *ctx, data_summary *data, const schema *schema) {
    data->columns = allocate(ctx, schema->column_count, sizeof *data->columns);
    TRY(data->columns);
    data->column_count = schema->column_count;
    for (size_t i = 0; i < schema->column_count; i++) {
        const feature *feature = &schema->columns[i];
        data->columns[i] = (column_summary){.name = copy_text(ctx, feature->name),
                                            .type = feature->type,
                                            .left_out = feature->left_out,
                                            .is_derived = feature->is_derived,
                                            .missing = feature->missing,
                                            .categories = feature->categories.count,
                                            .date_order = feature->form.date_order,
                                            .unit = feature->form.unit,
                                            .offset = feature->offset};
    }
    return succeeded(ctx);
}

static int compare_shares(const void *left, const void *right) {
    const bar *a = left, *b = right;
    return a->share != b->share ? (a->share < b->share) - (a->share > b->share) : strcmp(a->name, b->name);
}

/* The columns of a pair take half each. */
static bool credit_columns(context *ctx, const schema *schema, const double *gains, double total,
                           feature_importance *out) {
    out->column_shares = allocate(ctx, schema->column_count, sizeof(bar));
    TRY(out->column_shares);
    const derivation *latest = NULL;
    for (size_t i = 0; i < schema->column_count; i++) {
        const feature *feature = &schema->columns[i];
        const double share = total > 0 ? gains[i] / total : 0;
        latest = feature->derivation ? feature->derivation : latest;
        if (!latest)
            out->column_shares[out->column_count++] = (bar){.name = feature->name, .share = share};
        if (feature->derivation && latest->kind == DERIVE_IMAGE)
            out->column_shares[out->column_count++] = (bar){.name = latest->image_column};
        if (latest && latest->kind == DERIVE_IMAGE)
            out->column_shares[out->column_count - 1].share += share;
        for (size_t source = 0; latest && source < latest->source_count; source++)
            out->column_shares[latest->sources[source]].share += share / (double)latest->source_count;
    }
    return true;
}

bool feature_importance_compute(context *ctx, const schema *schema, const double *gains, feature_importance *out) {
    *out = (feature_importance){.shares = allocate(ctx, schema->column_count, sizeof(bar))};
    TRY(out->shares);
    double total = 0;
    for (size_t i = 0; i < schema->column_count; i++) {
        total += gains[i];
        if (!schema->columns[i].left_out || gains[i] > 0)
            out->shares[out->count++] = (bar){.name = schema->columns[i].name, .share = gains[i]};
    }
    qsort(out->shares, out->count, sizeof(bar), compare_shares);
    for (size_t i = 0; i < out->count; i++)
        out->shares[i].share = total > 0 ? out->shares[i].share / total : 0;
    if (schema->column_count > 0 && schema->columns[schema->column_count - 1].is_derived)
        TRY(credit_columns(ctx, schema, gains, total, out));
    if (total == 0)
        notice(ctx, "no tree found a split, so every prediction is the same; the rows, or their weights, may add up to "
                    "too little for min_child_weight, or the target's values may be too small (under about 0.001) to "
                    "pass the minimum gain");
    return true;
}

void job_result_free(job_result *result) {
    for (size_t i = 0; i < result->data.column_count; i++)
        release(result->data.columns[i].name);
    release(result->data.columns);
    release(result->data.image_column);
    release(result->validation.group);
    release(result->backtest.folds);
    release(result->model.importance.shares);
    release(result->model.importance.column_shares);
    permutation_importance_free(&result->model.permutation);
    json_decref(result->model.coefficients);
    entity_score_list_free(&result->model.entities);
    release(result->model.steps.items);
    release(result->model.dates.items);
    ranking_free(&result->ranking);
    *result = (job_result){0};
}
