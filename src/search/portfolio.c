#include "search/portfolio.h"

#include "base/float_text.h"
#include "base/memory.h"
#include "problem/problem.h"
#include "trees/forest_compact.h"

#include <math.h>
#include <string.h>

typedef enum effort { EFFORT_QUICK, EFFORT_NORMAL, EFFORT_BEST } effort;

enum {
    MOST_ROUNDS = 3000,
    FEWEST_ROUNDS = 50,
    /* A model's limit on nodes follows its rows, and bounds its file, its time and the memory that is planned. */
    NODES_A_ROW = 500,
    LEAST_NODE_LIMIT = 1 << 18,
    GREATEST_NODE_LIMIT = 1 << 20,
    SMALL_TABLE_ROWS = 5000,
    FULL_EPOCH_ROWS = 12000,         /* beyond this, a net's epochs fall as the rows grow */
    FULL_EMBEDDED_EPOCH_ROWS = 1500, /* and with numeric embeddings, which need fewer, as their root grows */
    DOUBLING_WIDTH = 50,             /* so many columns double the work of such a net */
    FEWEST_EPOCHS = 10,
    FEWEST_EMBEDDED_EPOCHS = 5
};

typedef struct member_recipe {
    const char *name, *model;
    effort effort; /* the least that has it */
    bool is_plain, embeds_numbers;
    double learning_rate; /* of trees, on a small table */
    size_t depth;         /* likewise */
    size_t epochs;        /* of a net, on a small table */
    const char *settings; /* "name=value", separated by spaces; they override those from the shape */
} member_recipe;

/* Every portfolio starts with these. */
static const member_recipe first_recipes[] = {
    {.name = "trees",
     .model = "trees",
     .learning_rate = 0.04,
     .depth = 6,
     .settings = "subsample=0.7 colsample_bynode=0.4 extra_trees_share=0.3"},
    {.name = "linear", .model = "linear", .settings = ""},
};

/* The likeliest to be of use come first, as a time limit cuts the list short. Every effort has a net. They were chosen
 * on the design half of the tables in bench/auto_model.py. */
static const member_recipe table_recipes[] = {
    {.name = "mlp",
     .model = "mlp",
     .embeds_numbers = true,
     .epochs = 250,
     .settings = "hidden=128,128,128 learning_rate=0.006 weight_decay=0.3 dropout=0.1"},
    {.name = "brief mlp",
     .model = "mlp",
     .embeds_numbers = true,
     .epochs = 30,
     .settings = "hidden=128,128,128 activation=silu learning_rate=0.01 weight_decay=0.3 dropout=0.15"},
    {.name = "random cuts",
     .model = "trees",
     .learning_rate = 0.05,
     .depth = 9,
     .settings = "extra_trees=true colsample_bynode=0.6"},
    {.name = "one-hot linear", .model = "linear", .is_plain = true, .settings = ""},
    {.name = "shallow trees",
     .model = "trees",
     .effort = EFFORT_NORMAL,
     .learning_rate = 0.05,
     .depth = 3,
     .settings = "subsample=0.6 colsample_bynode=0.3"},
    {.name = "deep trees",
     .model = "trees",
     .effort = EFFORT_NORMAL,
     .learning_rate = 0.04,
     .depth = 9,
     .settings = "subsample=0.8 colsample_bynode=0.25"},
    {.name = "cautious trees",
     .model = "trees",
     .effort = EFFORT_NORMAL,
     .learning_rate = 0.08,
     .depth = 8,
     .settings = "extra_trees_share=0.7 subsample=0.8 colsample_bynode=0.15 reg_lambda=30"},
    {.name = "smooth mlp",
     .model = "mlp",
     .effort = EFFORT_BEST,
     .embeds_numbers = true,
     .epochs = 80,
     .settings = "hidden=128,128,128 activation=gelu learning_rate=0.006 weight_decay=0.3 dropout=0.15"},
    {.name = "shallow random",
     .model = "trees",
     .effort = EFFORT_BEST,
     .learning_rate = 0.04,
     .depth = 5,
     .settings = "extra_trees=true subsample=0.7 colsample_bynode=0.6"},
    {.name = "few columns",
     .model = "trees",
     .effort = EFFORT_BEST,
     .learning_rate = 0.03,
     .depth = 7,
     .settings = "subsample=0.8 colsample_bytree=0.6 colsample_bynode=0.7"},
    {.name = "wide mlp",
     .model = "mlp",
     .effort = EFFORT_BEST,
     .embeds_numbers = true,
     .epochs = 200,
     .settings = "hidden=256,256,256 learning_rate=0.004 weight_decay=0.3 dropout=0.15"},
};

/* A regression under --time also has these, which forecast each series alone. The last needs a season. */
static const member_recipe local_recipes[] = {{.name = "ets", .model = "ets", .settings = ""},
                                              {.name = "theta", .model = "theta", .settings = ""},
                                              {.name = "seasonal naive", .model = "seasonal_naive", .settings = ""}};

/* In place of the list for tables, for series with few other columns. */
static const member_recipe series_recipes[] = {
    {.name = "small mlp",
     .model = "mlp",
     .effort = EFFORT_NORMAL,
     .epochs = 25,
     .settings = "hidden=64,64 learning_rate=0.01 warmup=0.05 weight_decay=0.3 dropout=0.05"},
    {.name = "cautious trees",
     .model = "trees",
     .effort = EFFORT_BEST,
     .learning_rate = 0.04,
     .depth = 7,
     .settings = "extra_trees=true subsample=0.7 colsample_bynode=0.3 min_child_weight=30 reg_lambda=30"},
};

_Static_assert(COUNT_OF(first_recipes) + COUNT_OF(table_recipes) + COUNT_OF(local_recipes) <= MOST_MEMBERS,
               "a portfolio has room for every recipe");

static effort effort_of(const settings *settings) {
    return setting_is(settings, SET_EFFORT, "quick")  ? EFFORT_QUICK
           : setting_is(settings, SET_EFFORT, "best") ? EFFORT_BEST
                                                      : EFFORT_NORMAL;
}

static bool refuse_given(context *ctx, const settings *settings, setting_id id, const char *reason) {
    if (!setting_given(settings, id))
        return true;
    return fail(ctx, SNUG_BAD_INPUT, "%s%s %s", setting_table[id].models ? "" : "--", setting_table[id].name, reason);
}

bool has_separate_bags(const settings *settings) {
    const bool derives = asks_for_derived(settings);
    return setting_size(settings, SET_BAGS) > 1 && (is_one_of(setting_text(settings, SET_MODEL), "mlp|linear") ||
                                                    (derives && setting_is(settings, SET_MODEL, "trees")));
}

bool portfolio_check_settings(context *ctx, const settings *settings) {
    static const char own_settings[] = "does not apply to --model auto, whose members have fixed settings; leave it "
                                       "out, or name one model";
    static const char own_folds[] =
        "does not apply to --model auto, which is scored out of fold; --bags sets its folds";
    if (!is_auto(settings)) {
        for (setting_id id = 0; id < SETTING_COUNT; id++)
            if ((id == SET_EFFORT || id == SET_TIME_LIMIT) && settings->values[id].source == FROM_FLAG)
                TRY(refuse_given(ctx, settings, id, "is for --model auto; give that too, or leave it out"));
        if (!has_separate_bags(settings))
            return true;
        TRY(refuse_given(ctx, settings, SET_INIT_FROM, "starts one fit, and not several bags; leave out one of them"));
        return refuse_given(ctx, settings, SET_CHECKPOINT_SECONDS,
                            "does not apply to these bags, which are each saved as they end; leave it out");
    }
    if (settings->other_count > 0)
        return fail(ctx, SNUG_BAD_INPUT, "%s %s", settings->others[0]->origin, own_settings);
    TRY(refuse_given(ctx, settings, SET_EPOCHS, own_settings));
    TRY(refuse_given(ctx, settings, SET_BATCH_SIZE, own_settings));
    TRY(refuse_given(ctx, settings, SET_INIT_FROM, own_settings));
    TRY(refuse_given(ctx, settings, SET_VALID, own_folds));
    TRY(refuse_given(ctx, settings, SET_VALID_FRACTION, own_folds));
    TRY(refuse_given(ctx, settings, SET_CHECKPOINT_SECONDS,
                     "does not apply to --model auto, which saves each fit as it ends; leave it out"));
    if (setting_given(settings, SET_BAGS) && setting_given(settings, SET_FOLDS) &&
        setting_size(settings, SET_BAGS) != setting_size(settings, SET_FOLDS))
        return fail(ctx, SNUG_BAD_INPUT,
                    "under --model auto, --bags and --folds both count its folds; give one of them");
    if (setting_size(settings, SET_BAGS) == 1)
        return fail(ctx, SNUG_BAD_INPUT, "--model auto blends out-of-fold predictions, so --bags must be at least 2");
    if (setting_given(settings, SET_TIME) && setting_given(settings, SET_REFIT) && !setting_on(settings, SET_REFIT))
        return fail(ctx, SNUG_BAD_INPUT,
                    "under --time no fold learns from the latest rows, so --model auto always refits; leave out "
                    "--refit=false");
    return true;
}

size_t portfolio_folds(const settings *settings, size_t rows) {
    if (setting_given(settings, SET_BAGS))
        return setting_size(settings, SET_BAGS);
    if (setting_given(settings, SET_FOLDS))
        return setting_size(settings, SET_FOLDS);
    if (setting_given(settings, SET_TIME))
        return effort_of(settings) == EFFORT_BEST ? 5 : 3;
    if (effort_of(settings) == EFFORT_QUICK)
        return 4;
    return effort_of(settings) == EFFORT_BEST || rows < SMALL_TABLE_ROWS ? 8 : 5;
}

/* How many times faster than on a small table trees learn. It follows the work of a round, and the effort. Two
 * classes take far fewer rounds than a regression, and so can afford small steps for longer. */
static double choose_pace(effort effort, const dataset_shape *shape) {
    const double cells = (double)shape->rows * (double)(shape->width + 10) * (double)output_width(shape);
    const double few_cells = task_is_binary(task_of_shape(shape)) ? 2e6 : 250e3;
    const double pace = cells < few_cells ? 1 : cells < 5e6 ? 2 : 4;
    return effort == EFFORT_QUICK ? 2 * pace : effort == EFFORT_BEST ? fmax(1, pace / 2) : pace;
}

static bool put_number(context *ctx, json_t *changes, const char *name, double value) {
    return json_put(ctx, changes, name, json_string(format_exact(value).text));
}

static bool put_settings(context *ctx, json_t *changes, const char *text) {
    for (; *text; text += strspn(text, " ")) {
        const size_t name_length = strcspn(text, "="), length = strcspn(text, " ");
        TRY(json_put(ctx, changes, format_phrase("%.*s", (int)name_length, text).text,
                     json_stringn(text + name_length + 1, length - name_length - 1)));
        text += length;
    }
    return true;
}

static size_t most_nodes_a_tree(size_t depth, const dataset_shape *shape) {
    return size_min((size_t)2 << depth, 2 * shape->rows);
}

/* A full tree has a few rows for each leaf. With many classes a round has many trees, which are made shallower until
 * enough rounds fit. */
static bool size_trees(context *ctx, const member_recipe *recipe, const dataset_shape *shape, double pace,
                       portfolio_member *out) {
    const double rate = recipe->learning_rate * pace;
    const size_t outputs = output_width(shape), enough_rounds = (size_t)(15 / rate);
    const size_t node_limit = size_max(LEAST_NODE_LIMIT, size_min(GREATEST_NODE_LIMIT, NODES_A_ROW * shape->rows));
    size_t depth = recipe->depth;
    while (depth > 3 &&
           ((size_t)4 << depth > shape->rows || enough_rounds * outputs * most_nodes_a_tree(depth, shape) > node_limit))
        depth--;
    const size_t nodes = most_nodes_a_tree(depth, shape);
    const size_t rounds = size_max(FEWEST_ROUNDS, size_min(MOST_ROUNDS, node_limit / (outputs * nodes)));
    out->tree_bytes = rounds * outputs * compact_tree_bytes(shape, nodes);
    const bool is_regression = task_is_regression(task_of_shape(shape));
    TRY(put_settings(ctx, out->changes,
                     is_regression ? "reg_lambda=2 cat_smooth=10" : "reg_lambda=3 min_child_weight=0.1 cat_smooth=2"));
    TRY(put_number(ctx, out->changes, "max_cat_threshold", 16));
    TRY(put_number(ctx, out->changes, "learning_rate", rate));
    TRY(put_number(ctx, out->changes, "max_depth", (double)depth));
    TRY(put_number(ctx, out->changes, "n_estimators", (double)rounds));
    return put_number(ctx, out->changes, "early_stopping_rounds", fmax(20, round(2 / rate)));
}

static double count_epochs(const member_recipe *recipe, const dataset_shape *shape, effort effort) {
    const double rows = (double)shape->rows / (effort == EFFORT_BEST ? 2 : 1);
    const double work = rows * (1 + (double)shape->width / DOUBLING_WIDTH);
    const double share = recipe->embeds_numbers ? sqrt(FULL_EMBEDDED_EPOCH_ROWS / work) : FULL_EPOCH_ROWS / rows;
    const double epochs = (double)recipe->epochs * fmin(1, share) / (effort == EFFORT_QUICK ? 2 : 1);
    return fmax(recipe->embeds_numbers ? FEWEST_EMBEDDED_EPOCHS : FEWEST_EPOCHS, ceil(epochs));
}

/* A net's loss jumps from epoch to epoch, so on a small fold its best is mostly luck, which the blend would reward.
 * There it runs all of its epochs, and the blend chooses between short and long ones. But with numeric embeddings a
 * classifier grows overconfident within a few epochs, and stopping gains more than luck costs. */
static bool size_net(context *ctx, const member_recipe *recipe, const dataset_shape *shape, effort effort,
                     json_t *changes) {
    const double epochs = count_epochs(recipe, shape, effort);
    if (recipe->embeds_numbers)
        TRY(put_settings(ctx, changes, "numeric_embeddings=true beta2=0.95 warmup=0.05"));
    TRY(put_number(ctx, changes, "batch-size", shape->rows < 500 ? 32 : shape->rows < 50000 ? 128 : 512));
    TRY(put_number(ctx, changes, "epochs", epochs));
    const bool stops_early =
        shape->rows >= SMALL_TABLE_ROWS || (recipe->embeds_numbers && task_is_classification(task_of_shape(shape)));
    return put_number(ctx, changes, "patience", stops_early ? fmax(FEWEST_EPOCHS, ceil(epochs / 3)) : 0);
}

static bool make_member(context *ctx, const member_recipe *recipe, const dataset_shape *shape, effort effort,
                        portfolio_member *out) {
    *out = (portfolio_member){.name = recipe->name,
                              .changes = json_pack("{ss}", "model", recipe->model),
                              .is_net = recipe->epochs > 0,
                              .is_plain = recipe->is_plain};
    if (out->is_net)
        TRY(size_net(ctx, recipe, shape, effort, out->changes));
    if (recipe->depth > 0)
        TRY(size_trees(ctx, recipe, shape, choose_pace(effort, shape), out));
    return put_settings(ctx, out->changes, recipe->settings);
}

/* Where there is little but the target's past to learn from, the differences among pooled models hardly matter. */
static bool is_mostly_series(const history_recipe *series) {
    enum { MOST_COLUMNS = 10 };
    return series &&
           (series->horizon || series->smoothers ? series->column_count <= MOST_COLUMNS : series->column_count == 1);
}

static bool add_local_members(context *ctx, const history_recipe *series, const dataset_shape *shape, portfolio *out) {
    for (size_t i = 0; i < COUNT_OF(local_recipes) - (series->season == 1); i++)
        TRY(make_member(ctx, &local_recipes[i], shape, EFFORT_QUICK, &out->members[out->count++]));
    return true;
}

bool portfolio_choose(context *ctx, const settings *settings, const dataset_shape *shape, bool hides_categories,
                      const history_recipe *series, portfolio *out) {
    const effort effort = effort_of(settings);
    *out = (portfolio){.is_for_series = is_mostly_series(series)};
    const member_recipe *list = out->is_for_series ? series_recipes : table_recipes;
    const size_t count = out->is_for_series ? COUNT_OF(series_recipes) : COUNT_OF(table_recipes);
    for (size_t i = 0; i < COUNT_OF(first_recipes); i++) {
        TRY(make_member(ctx, &first_recipes[i], shape, effort, &out->members[out->count++]));
        if (series && i == 0) /* they are quick, so a time limit should not cut them */
            TRY(add_local_members(ctx, series, shape, out));
    }
    for (const member_recipe *recipe = list; recipe < list + count; recipe++)
        if (recipe->effort <= effort && (hides_categories || !recipe->is_plain))
            TRY(make_member(ctx, recipe, shape, effort, &out->members[out->count++]));
    return true;
}

bool portfolio_of_one(context *ctx, const settings *settings, const dataset_shape *shape, size_t rounds,
                      portfolio *out) {
    enum { DEEPEST_COUNTED = 30 };
    const char *model = setting_text(settings, SET_MODEL);
    *out = (portfolio){.members = {{.name = model, .changes = json_object(), .is_net = text_equal(model, "mlp")}},
                       .count = 1};
    if (text_equal(model, "trees")) {
        const size_t depth = setting_size(settings, SET_MAX_DEPTH);
        const size_t nodes = most_nodes_a_tree(depth ? size_min(depth, DEEPEST_COUNTED) : DEEPEST_COUNTED, shape);
        out->members[0].tree_bytes = rounds * output_width(shape) * compact_tree_bytes(shape, nodes);
    }
    return out->members[0].changes || fail_memory(ctx);
}

void portfolio_free(portfolio *portfolio) {
    for (size_t i = 0; i < portfolio->count; i++)
        json_decref(portfolio->members[i].changes);
    portfolio->count = 0;
}
