#include "present/market/parts.h"

#include "base/float_text.h"
#include "present/summary.h"
#include "table/cell.h"

static phrase name_from_terms(const chain *chain, size_t contract) {
    const char *root = chain_root(chain, contract);
    const double day = chain->fields[EXPIRY][contract];
    const phrase expiry = isnan(day) ? format_phrase("%.4gy", chain->fields[YEARS][contract]) : date_format(day);
    return format_phrase("%s%s%s %s %s", root, *root ? " " : "", expiry.text,
                         format_exact(chain->fields[STRIKE][contract]).text,
                         chain->fields[SIDE][contract] > 0 ? "call" : "put");
}

void csv_contract(csv_writer *csv, const chain *chain, size_t contract) {
    phrase spare;
    const slice symbol =
        chain_has(chain, SYMBOL) ? chain_cell(chain, contract, chain->columns[SYMBOL], &spare) : slice_of("");
    const phrase name =
        symbol.length ? format_phrase("%.*s", (int)symbol.length, symbol.bytes) : name_from_terms(chain, contract);
    csv_text(csv, slice_of(name.text));
}

void csv_expiry(csv_writer *csv, const chain *chain, size_t contract) {
    const double day = chain->fields[EXPIRY][contract];
    csv_text(csv, slice_of(isnan(day) ? "" : date_format(day).text));
}

void csv_amount(csv_writer *csv, double amount) {
    csv_number(csv, fabs(amount) < 1e6 ? round(amount * 1e9) / 1e9 : round(amount * 1e4) / 1e4);
}

void add_chain_facts(const market_presentation *out, const chain *chain) {
    json_put(out->ctx, out->to.json, "contracts", json_from_size(chain->count));
    json_put(out->ctx, out->to.json, "assumptions", json_from_list(out->ctx, &chain->assumptions));
    json_put(out->ctx, out->to.json, "warnings", json_from_list(out->ctx, &chain->warnings));
}

const char *const quote_flag_names[QUOTE_FLAGS] = {"", "adjusted", "crossed", "stale"};

phrase add_flag_counts(const market_presentation *out, const char *key, const chain *chain) {
    size_t counts[QUOTE_FLAGS] = {0};
    for (size_t i = 0; i < chain->count; i++)
        counts[chain->flags[i]]++;
    add_counts(out, key, quote_flag_names + 1, counts + 1, QUOTE_FLAGS - 1);
    phrase text = {{0}};
    for (size_t flag = 1; flag < QUOTE_FLAGS; flag++)
        if (counts[flag])
            text = format_phrase("%s%s%s %s", text.text, text.text[0] ? ", " : "", format_count(counts[flag]).text,
                                 quote_flag_names[flag]);
    return text;
}

void add_counts(const market_presentation *out, const char *key, const char *const *names, const size_t *counts,
                size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_put(out->ctx, object, names[i], json_from_size(counts[i]));
    json_put(out->ctx, out->to.json, key, object);
}

bool add_conclusion(const market_presentation *out, const char *heading, const char *text) {
    if (out->csv_path && !text_equal(out->csv_path, "-"))
        summary_line(out->to.summary, heading, "%s; into %s", text, out->csv_path);
    else
        notice(out->ctx, "%s %s", heading, text);
    json_put(out->ctx, out->to.json, "out", json_from_text(out->csv_path));
    return succeeded(out->ctx);
}

bool present_pricing_plan(const market_presentation *out, const pricing_plan *plan) {
    const device_choice *device = &plan->device;
    const phrase id = device->on_gpu ? gpu_id(&device->card) : format_phrase("cpu");
    const phrase reason = format_phrase("device %.20s: %.220s", id.text, device->reason.text);
    if (plan->is_numerical)
        notice(out->ctx, "device: %s, in %s precision: %s", id.text, device->on_gpu ? "single" : "double",
               device->reason.text);
    return json_put(out->ctx, out->to.json, "plan",
                    json_pack("{ss ss ss sI sI s[o]}", "device", id.text, "precision", device->on_gpu ? "fp32" : "fp64",
                              "kernels", plan->kernels, "threads", (json_int_t)plan->threads, "gpu_bytes",
                              (json_int_t)plan->gpu_bytes, "reasons", json_from_text(reason.text)));
}
