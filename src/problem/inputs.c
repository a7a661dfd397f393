/* Checks what a problem's model reads, and reads an earlier run's weights. */
#include "learners/learners.h"
#include "problem/image_inputs.h"
#include "problem/loading.h"
#include "runs/run_folder.h"

static bool read_model_file(context *ctx, const char *folder, const char *name, buffer *out) {
    json_t *description = run_read(ctx, folder);
    TRY(description);
    if (run_has_file(description, name))
        run_read_file(ctx, folder, description, name, out);
    else
        fail(ctx, SNUG_BAD_INPUT, "%s holds no single net to start from", folder);
    json_decref(description);
    return succeeded(ctx);
}

static bool read_earlier_model(context *ctx, const settings *settings, problem *problem) {
    const char *folder = setting_text(settings, SET_INIT_FROM);
    const model_family *family = family_of(settings);
    if (!family->can_warm_start)
        return fail(ctx, SNUG_BAD_INPUT, "--init-from gives a net its starting weights, and --model %s is not one",
                    setting_text(settings, SET_MODEL));
    problem->earlier_model = (buffer){.ctx = ctx};
    if (!read_model_file(ctx, folder, family->engines[0]->model_file, &problem->earlier_model))
        return fail_within(ctx, "--init-from");
    notice(ctx, "the net starts from %s, so its score is honest only on rows that that run never learnt from", folder);
    return true;
}

bool problem_check_inputs(context *ctx, const settings *settings, problem *problem) {
    if (setting_is(settings, SET_MODEL, "auto")) /* it loads its problem as for one of its members */
        return fail(ctx, SNUG_BAD_INPUT,
                    "--model auto is for `snug train`, and cannot be backtested, tuned or compared; name one model");
    const model_input input = input_of_model(settings);
    if (input == INPUT_WINDOWS && !problem->timed)
        return fail(ctx, SNUG_BAD_INPUT,
                    "--model %s reads windows of earlier rows, so it needs --time, and perhaps --entity",
                    setting_text(settings, SET_MODEL));
    if (input == INPUT_SERIES && !problem->timed)
        return fail(ctx, SNUG_BAD_INPUT, "--model %s forecasts a series, so it needs --time, and perhaps --entity",
                    setting_text(settings, SET_MODEL));
    if (input == INPUT_SERIES && (setting_given(settings, SET_KNOWN) || setting_given(settings, SET_FEATURES)))
        notice(ctx, "--model %s reads only the target's past, and no other column; --model auto reads both",
               setting_text(settings, SET_MODEL));
    TRY(problem_prepare_images(ctx, settings, problem));
    return !setting_given(settings, SET_INIT_FROM) || read_earlier_model(ctx, settings, problem);
}
