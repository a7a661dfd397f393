#include "jobs/pricing.h"

#include "markets/flags.h"

/* For a lattice node and for a path, on one thread with AVX2; and a GPU's operations for each. */
static const double NODE_SECONDS = 3e-10, PATH_SECONDS = 3e-9, NODE_FLOPS = 40, PATH_FLOPS = 60;
static const char CASH_ON_CPU[] = "dividends on set dates need the CPU's lattice";

pricer session_pricer(const session *session) {
    return pricer_from_settings(session->ctx, &session->settings, session->runtime.allowance.kernels);
}

market_presentation market_presentation_of(session *session) {
    return (market_presentation){.ctx = session->ctx,
                                 .to = presentation_of(session),
                                 .csv_path = setting_text(&session->settings, SET_OUT),
                                 .report_path = setting_text(&session->settings, SET_REPORT)};
}

bool session_refuse_gpu(const session *session, const char *why) {
    if (device_is_named(&session->settings))
        return fail(session->ctx, SNUG_DOES_NOT_FIT, "the device %s cannot be used: %s; use --device cpu or auto",
                    setting_text(&session->settings, SET_DEVICE), why);
    return true;
}

typedef struct pricing {
    pricer pricer;
    pricing_task *task;
    void *user;
} pricing;

static bool price_on(context *ctx, const device_options *options, void *user) {
    const pricing *pricing = user;
    pricer pricer = pricing->pricer;
    pricer.ctx = ctx;
    pricer.link = options->link;
    pricer.gpu_budget_bytes = options->budget_bytes;
    return pricing->task(&pricer, pricing->user);
}

bool session_price(session *session, double work, pricing_task *task, void *user) {
    const runtime *runtime = &session->runtime;
    pricing pricing = {.pricer = session_pricer(session), .task = task, .user = user};
    const bool paths = pricing.pricer.method == METHOD_MC;
    const bool has_cash = !paths && setting_given(&session->settings, SET_DIVIDEND_FILE);
    const job_work size = {.cpu_seconds =
                               work * (paths ? PATH_SECONDS : NODE_SECONDS) / (double)runtime->allowance.threads,
                           .flops = work * (paths ? PATH_FLOPS : NODE_FLOPS),
                           .usable = {true, true},
                           .cpu_reason = work == 0  ? "the formula and the boundary method need no GPU"
                                         : has_cash ? CASH_ON_CPU
                                                    : NULL,
                           .preferred_index = -1};
    if (work == 0)
        TRY(session_refuse_gpu(
            session, pricing.pricer.method == METHOD_BOUNDARY
                         ? "the boundary method runs on the CPU, and only --method lattice or mc runs on a GPU"
                         : "these options have a formula, and only --method lattice or mc runs on a GPU"));
    if (has_cash)
        TRY(session_refuse_gpu(session, CASH_ON_CPU));
    pricing_plan plan = {.kernels = runtime->allowance.kernels, .is_numerical = work > 0};
    TRY(session_compute(session, &size, price_on, &pricing, &plan.device));
    plan.threads = pool_size(session->ctx->pool);
    plan.gpu_bytes = plan.device.on_gpu ? gpu_peak_bytes(runtime->links[0]) : 0;
    const market_presentation out = market_presentation_of(session);
    return present_pricing_plan(&out, &plan);
}
