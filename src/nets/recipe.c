#include "nets/recipe.h"

#include "nets/designs.h"

#include <math.h>

/* A backbone is tuned for few steps, in which a new head must learn all that it can. */
static const double TUNING_RATE = 0.004;

static const struct {
    const char *name;
    bool for_classes;
    setting_id parameter;
} losses[LOSS_HOST] = {[LOSS_MSE] = {"mse", false, SETTING_COUNT},
                       [LOSS_MAE] = {"mae", false, SETTING_COUNT},
                       [LOSS_HUBER] = {"huber", false, SET_HUBER_DELTA},
                       [LOSS_QUANTILE] = {"quantile", false, SET_QUANTILE},
                       [LOSS_CROSS_ENTROPY] = {"cross_entropy", true, SET_LABEL_SMOOTHING},
                       [LOSS_FOCAL] = {"focal", true, SET_FOCAL_GAMMA}};

static const struct {
    const char *name;
    size_t moments;
    double learning_rate;
    float second_beta;
    double weight_decay;
} optimisers[OPTIMISER_NONE + 1] = {[OPTIMISER_SGD] = {"sgd", 1, 0.02, 0, 0},
                                    [OPTIMISER_ADAM] = {"adam", 2, 0.001, 0.999F, 0},
                                    [OPTIMISER_ADAMW] = {"adamw", 2, 0.001, 0.999F, 0.01},
                                    [OPTIMISER_RMSPROP] = {"rmsprop", 1, 0.001, 0.99F, 0},
                                    [OPTIMISER_LION] = {"lion", 1, 0.0003, 0.99F, 0.1},
                                    [OPTIMISER_NONE] = {NULL, 0, 0.001, 0, 0}};

static bool refuse_name(context *ctx, setting_id id, const char *name) {
    near_miss miss = {.wanted = name};
    near_miss_offer_each(&miss, setting_table[id].value);
    return fail(ctx, SNUG_BAD_INPUT, "%s must be one of %s, not \"%s\"%s", setting_table[id].name,
                setting_table[id].value, name, near_miss_hint(&miss, "").text);
}

static const char *name_loss(const settings *settings, bool classes) {
    return setting_given(settings, SET_LOSS) ? setting_text(settings, SET_LOSS)
                                             : losses[classes ? LOSS_CROSS_ENTROPY : LOSS_MSE].name;
}

static bool read_loss(context *ctx, const settings *settings, bool classes, recipe *out) {
    out->loss_name = name_loss(settings, classes);
    const plugin *own = plugin_find(settings->plugins, out->loss_name, true);
    loss_kind kind = own ? LOSS_HOST : LOSS_MSE;
    while (kind < LOSS_HOST && !text_equal(losses[kind].name, out->loss_name))
        kind++;
    out->loss = (op){.loss = kind, .host_loss = own ? own->loss : NULL, .host_user = own ? own->user : NULL};
    if (kind == LOSS_HOST)
        return own || refuse_name(ctx, SET_LOSS, out->loss_name);
    if (losses[kind].for_classes != classes)
        return fail(ctx, SNUG_BAD_INPUT, "loss=%s is for %s, and the target is not; change it or leave it out",
                    out->loss_name, classes ? "regression" : "classification");
    if (losses[kind].parameter != SETTING_COUNT)
        out->loss.rate = (float)setting_number(settings, losses[kind].parameter);
    return true;
}

/* OPTIMISER_NONE for a program's own, and for a name that is unknown. */
static optimiser_kind find_optimiser(const settings *settings) {
    const char *name = setting_text(settings, SET_OPTIMIZER);
    optimiser_kind kind = plugin_find(settings->plugins, name, false) ? OPTIMISER_NONE : OPTIMISER_SGD;
    while (kind < OPTIMISER_NONE && !text_equal(optimisers[kind].name, name))
        kind++;
    return kind;
}

static bool has_momentum(optimiser_kind kind) {
    return kind != OPTIMISER_RMSPROP && kind != OPTIMISER_NONE;
}

static double number_or(const settings *settings, setting_id id, double otherwise) {
    return setting_given(settings, id) ? setting_number(settings, id) : otherwise;
}

static double learning_rate_of(const settings *settings, optimiser_kind kind) {
    const bool is_hurried = design_fine_tunes(settings) && (kind == OPTIMISER_ADAM || kind == OPTIMISER_ADAMW);
    return number_or(settings, SET_NET_LEARNING_RATE, is_hurried ? TUNING_RATE : optimisers[kind].learning_rate);
}

static bool read_optimiser(context *ctx, const settings *settings, recipe *out) {
    const char *name = setting_text(settings, SET_OPTIMIZER);
    const plugin *own = plugin_find(settings->plugins, name, false);
    const optimiser_kind kind = find_optimiser(settings);
    if (kind == OPTIMISER_NONE && !own)
        return refuse_name(ctx, SET_OPTIMIZER, name);
    const float decay = (float)number_or(settings, SET_WEIGHT_DECAY, optimisers[kind].weight_decay);
    out->update = (op){.count = own ? own->state_count : optimisers[kind].moments,
                       .update = {kind,
                                  {(float)setting_number(settings, SET_MOMENTUM),
                                   (float)number_or(settings, SET_BETA2, optimisers[kind].second_beta)},
                                  1e-8F,
                                  decay,
                                  (float)setting_number(settings, SET_CLIP_NORM)},
                       .host_update = own ? own->optimizer : NULL,
                       .host_user = own ? own->user : NULL};
    out->learning_rate = learning_rate_of(settings, kind);
    return true;
}

bool recipe_read(context *ctx, const settings *settings, const dataset_shape *shape, recipe *out) {
    *out = (recipe){.warmup = setting_number(settings, SET_WARMUP),
                    .cosine = setting_is(settings, SET_SCHEDULE, "cosine"),
                    .augments = shape->sample.side && setting_on(settings, SET_AUGMENT),
                    .freezes = setting_on(settings, SET_FREEZE),
                    .seed = setting_size(settings, SET_RANDOM_STATE)};
    if (out->freezes && !setting_given(settings, SET_INIT_FROM))
        return fail(ctx, SNUG_BAD_INPUT, "freeze keeps an earlier run's weights, so it needs --init-from");
    if (settings->other_count == 0)
        return read_loss(ctx, settings, task_is_classification(task_of_shape(shape)), out) &&
               read_optimiser(ctx, settings, out);
    near_miss miss = {.wanted = settings->others[0]->name};
    setting_offer_names(&miss, setting_text(settings, SET_MODEL));
    near_miss_offer_each(&miss, "epochs|batch_size|seed");
    return fail(ctx, SNUG_BAD_INPUT, "%s is not a setting of --model %s%s", settings->others[0]->origin,
                setting_text(settings, SET_MODEL), near_miss_hint(&miss, "").text);
}

bool recipe_add_defaults(context *ctx, const settings *settings, task_spec task, json_t *values) {
    const optimiser_kind kind = find_optimiser(settings);
    const double rate = learning_rate_of(settings, kind);
    const double decay = number_or(settings, SET_WEIGHT_DECAY, optimisers[kind].weight_decay);
    TRY(json_put(ctx, values, "learning_rate", json_real(rate)));
    TRY(json_put(ctx, values, "weight_decay", json_real(decay)));
    if (!has_momentum(kind))
        TRY(json_put(ctx, values, "momentum", json_string("unused")));
    return json_put(ctx, values, "loss", json_from_text(name_loss(settings, task_is_classification(task))));
}

double recipe_learning_rate(const recipe *recipe, size_t step, size_t steps) {
    size_t rising = (size_t)(recipe->warmup * (double)steps);
    if (step < rising)
        return recipe->learning_rate * (double)(step + 1) / (double)(rising + 1);
    return recipe->learning_rate *
           (recipe->cosine ? (1 + cos(M_PI * (double)(step - rising) / (double)(steps - rising))) / 2 : 1);
}

void recipe_mention_unused(context *ctx, const settings *settings, const recipe *recipe) {
    for (loss_kind kind = LOSS_MSE; kind < LOSS_HOST; kind++)
        if (kind != recipe->loss.loss && losses[kind].parameter != SETTING_COUNT &&
            setting_given(settings, losses[kind].parameter))
            notice(ctx, "%s has no effect, as it is for loss=%s and the loss is %s",
                   setting_table[losses[kind].parameter].name, losses[kind].name, recipe->loss_name);
    optimiser_kind kind = recipe->update.update.kind;
    if (setting_given(settings, SET_MOMENTUM) && !has_momentum(kind))
        notice(ctx, "momentum has no effect on optimizer=%s", setting_text(settings, SET_OPTIMIZER));
    if (setting_given(settings, SET_BETA2) && optimisers[kind].second_beta == 0)
        notice(ctx, "beta2 has no effect on optimizer=%s", setting_text(settings, SET_OPTIMIZER));
}
