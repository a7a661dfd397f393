/* Chooses how a problem is validated: on a file, a fraction of its rows, K folds, or folds in time. */
#include "base/memory.h"
#include "features/folds.h"
#include "learners/learners.h"
#include "problem/horizon.h"
#include "problem/image_inputs.h"
#include "problem/loading.h"
#include "problem/split.h"
#include "table/on_disk.h"
#include "table/spilled.h"

typedef struct valid_file_lists {
    text_list paths, spelt, expected;
} valid_file_lists;

/* It is read as the training table was, with that table's categories kept as they are spelt. */
static bool read_valid_table(context *ctx, const settings *settings, table_source source, valid_file_lists *lists,
                             problem *problem) {
    TRY(text_list_add(ctx, &lists->paths, slice_of(setting_text(settings, SET_VALID))));
    TRY(text_list_extend(ctx, &lists->spelt, source.text_columns));
    TRY(text_list_extend(ctx, &lists->expected, source.expected));
    for (size_t i = 0; i < problem->candidates.count; i++) {
        const column *column = problem->candidates.columns[i];
        TRY(text_list_add(ctx, &lists->expected, slice_of(column->name)));
        if (column->type == COLUMN_CATEGORY)
            TRY(text_list_add(ctx, &lists->spelt, slice_of(column->name)));
    }
    source.paths = &lists->paths;
    source.arrays = NULL;
    source.typed_names = &problem->data.source_columns;
    source.types = &problem->data.source_types;
    source.text_columns = &lists->spelt;
    source.expected = &lists->expected;
    source.rules.usual_decimal = problem->data.rules.usual_decimal;
    source.spill = problem_is_on_disk(problem) ? source.spill : NULL;
    source.most_held_bytes = 0;
    TRY(table_read_or_spill(ctx, &source, &problem->valid_data));
    table_follow(&problem->valid_data, &problem->data);
    TRY(outcomes_read(ctx, &problem->valid_data, &problem->target, setting_text(settings, SET_WEIGHT),
                      &problem->valid_outcomes));
    return problem_add_images(ctx, settings, &source, &problem->valid_data, problem);
}

static bool read_valid_file(context *ctx, const settings *settings, const table_source *source, problem *problem) {
    valid_file_lists lists = {0};
    const bool ok = read_valid_table(ctx, settings, *source, &lists, problem);
    text_list_free(&lists.paths);
    text_list_free(&lists.spelt);
    text_list_free(&lists.expected);
    return ok;
}

static bool check_time_fold(context *ctx, const problem *problem, size_t fold) {
    row_split split;
    if (split_fold(ctx, problem, fold, &split) && (split.train.count < 2 || split.valid.count == 0))
        fail(ctx, SNUG_BAD_INPUT,
             "a cut at %s leaves %s to learn from and %s to score; the table needs more different times, or another "
             "validation",
             format_time(&problem->history.timeline, problem->cut_times[fold]).text,
             format_counted(split.train.count, "row").text, format_count(split.valid.count).text);
    row_split_free(&split);
    return succeeded(ctx);
}

/* An expanding window: the rows are cut into one more block than there are folds, and each fold trains on the blocks
 * before its own. */
static bool cut_by_time(context *ctx, const settings *settings, problem *problem, double fraction) {
    const size_t folds = problem->fold_count;
    double shares[NO_FOLD];
    for (size_t fold = 0; fold < folds; fold++)
        shares[fold] = folds > 1 ? (double)(fold + 1) / (double)(folds + 1) : 1 - fraction;
    TRY(resize(ctx, &problem->cut_times, folds + 1, sizeof(double)));
    problem->cut_times[folds] = INFINITY;
    TRY(timeline_quantiles(ctx, &problem->history.timeline, problem->outcomes.usable, shares, folds,
                           problem->cut_times));
    if (problem->history.recipe.horizon)
        TRY(problem_cut_at_horizons(ctx, settings, problem));
    TRY(problem_derive(ctx, settings, problem, problem->cut_times[0]));
    for (size_t fold = 0; fold < folds; fold++)
        TRY(check_time_fold(ctx, problem, fold));
    return true;
}

static bool deal_folds(context *ctx, const settings *settings, problem *problem, double fraction) {
    if (problem->timed)
        return cut_by_time(ctx, settings, problem, fraction);
    const char *group_name = setting_text(settings, SET_GROUP);
    column *group = group_name ? table_find(&problem->data, group_name) : NULL;
    if (group)
        TRY(column_infer(ctx, &problem->data, group, COLUMN_CATEGORY, 0));
    const bool is_stratified = !group || !problem->data.rules.version_1;
    const fold_request request = {.outcomes = &problem->outcomes,
                                  .class_count = is_stratified ? problem->target.classes.count : 0,
                                  .data = &problem->data,
                                  .group = group,
                                  .folds = problem->fold_count,
                                  .fraction = fraction,
                                  .seed = setting_size(settings, SET_SEED)};
    void *claim = table_claim_visit(ctx, &problem->data, 0);
    problem->fold_of = claim ? folds_assign(ctx, &request) : NULL;
    if (group)
        column_rest(group);
    release(claim);
    TRY(problem->fold_of);
    return !request.class_count || folds_mention_scarce(ctx, &request, &problem->target.classes, problem->fold_of);
}

static bool choose_holdout(context *ctx, const settings *settings, problem *problem) {
    const size_t rows = problem->labelled_rows;
    const bool stops_early = schedule_for(settings, rows, true).patience > 0;
    double fraction = setting_number(settings, SET_VALID_FRACTION);
    const bool too_few = rows < FEWEST_ROWS_TO_SPLIT && (fraction == 0 || !setting_given(settings, SET_VALID_FRACTION));
    if (too_few || (fraction == 0 && !stops_early)) {
        problem->method = VALIDATE_NONE;
        problem->refit = false;
        if (fraction > 0 || stops_early)
            notice(ctx, "%s are too few for a validation set, so the score is on the training rows",
                   format_counted(rows, "row").text);
        return !problem->timed || problem_derive(ctx, settings, problem, INFINITY);
    }
    if (fraction == 0) {
        const model_family *family = family_of(settings);
        notice(
            ctx,
            "early stopping needs a validation set, so a fifth choose the number of %ss, and then all rows train the "
            "saved model; giving %s alone skips validation",
            family->round_noun, setting_table[family->rounds_setting].name);
        fraction = STOPPING_FRACTION;
        problem->refit = true;
    }
    problem->method = VALIDATE_FRACTION;
    return deal_folds(ctx, settings, problem, fraction);
}

static bool choose_bags(context *ctx, const settings *settings, problem *problem) {
    const size_t bags = setting_size(settings, SET_BAGS);
    if (!family_of(settings)->engines[0]->averager)
        return fail(ctx, SNUG_BAD_INPUT,
                    is_one_of(setting_text(settings, SET_MODEL), "mlp|linear")
                        ? "a trial's bags must join in one model, so --bags with --model %s is only for `snug train` "
                          "and `snug backtest`"
                        : "--bags is for trees, xgboost, lightgbm, mlp and linear, and not for --model %s",
                    setting_text(settings, SET_MODEL));
    if (asks_for_derived(settings))
        return fail(ctx, SNUG_BAD_INPUT,
                    "each fit derives features of its own, so --bags cannot join them in one model; `snug train` keeps "
                    "them apart, for --model trees, mlp or linear");
    if (problem->outcomes.usable.count < bags)
        return fail(ctx, SNUG_BAD_INPUT, "%s cannot fill the folds of %zu bags; lower --bags",
                    format_counted(problem->outcomes.usable.count, "row").text, bags);
    problem->method = VALIDATE_FOLDS;
    problem->fold_count = bags;
    problem->bagged = true;
    return deal_folds(ctx, settings, problem, 0);
}

bool problem_choose_validation(context *ctx, const settings *settings, const table_source *source, problem *problem) {
    if (problem->timed && (setting_given(settings, SET_VALID) || setting_given(settings, SET_GROUP)))
        return fail(ctx, SNUG_BAD_INPUT,
                    "under --time the latest rows are the validation set, so --valid and --group do not apply; give "
                    "all the rows "
                    "as DATA, with --valid-fraction, or to `snug backtest` with --test-start");
    if (problem->labelled_rows < 2)
        return fail(ctx, SNUG_BAD_INPUT, "%s has only one row to learn from, and training needs more",
                    problem->data.name);
    problem->fold_count = size_max(1, setting_size(settings, SET_FOLDS));
    const bool refit_asked = setting_given(settings, SET_REFIT) ? setting_on(settings, SET_REFIT) : problem->timed;
    problem->refit = refit_asked || problem->fold_count > 1;
    if (setting_size(settings, SET_BAGS) > 1) {
        problem->refit = refit_asked;
        return choose_bags(ctx, settings, problem);
    }
    if (setting_given(settings, SET_VALID)) {
        problem->method = VALIDATE_FILE;
        return read_valid_file(ctx, settings, source, problem);
    }
    if (problem->fold_count > 1) {
        problem->method = VALIDATE_FOLDS;
        return deal_folds(ctx, settings, problem, 0);
    }
    return choose_holdout(ctx, settings, problem);
}
