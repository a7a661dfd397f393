/* What `snug market options` prints. */
#include "base/memory.h"
#include "present/market/parts.h"
#include "table/date.h"

static const char *const status_names[STATUS_COUNT] = {"ok", "below_bound", "above_bound", "undetermined", "no_quote"};
static const char result_names[] = "model_price|delta|gamma|vega|theta|rho|implied_vol|status";
/* These follow if the chain has prices. */
static const char quote_result_names[] = "smile_vol|vol_source|quote_flag";
static const char *const source_names[VOL_SOURCES] = {"", "given", "implied", "smile", "vendor"};

/* What each contract was valued from. One takes the place of a column with its name, or else follows the columns. */
static const struct {
    const char *name;
    int role;
} used_terms[] = {{"type", SIDE},         {"strike", STRIKE}, {"spot", SPOT}, {"years", YEARS}, {"rate", RATE},
                  {"dividend", DIVIDEND}, {"style", STYLE},   {"vol", GIVEN}, {"price", QUOTE}};

enum { USED_COUNT = COUNT_OF(used_terms) };

/* The cells before a row's results. Each is a column, or the number of columns plus a place in used_terms. */
typedef struct input_cells {
    size_t *items, count;
} input_cells;

static bool is_worth_adding(const chain *chain, int role) {
    if (role == GIVEN)
        return chain_has(chain, GIVEN) || chain_has(chain, VENDOR_VOL);
    for (size_t i = 0; i < chain->count; i++)
        if (role == STYLE      ? chain->american[i]
            : role == DIVIDEND ? chain->fields[role][i] != 0
                               : !isnan(chain->fields[role][i]))
            return true;
    return false;
}

static bool lay_out_cells(context *ctx, const chain *chain, input_cells *out) {
    const size_t columns = chain->data.column_count;
    bool placed[USED_COUNT] = {0};
    *out = (input_cells){.items = allocate(ctx, columns + USED_COUNT, sizeof(size_t))};
    TRY(out->items);
    for (size_t i = 0; i < columns; i++) {
        size_t term = 0;
        while (term < USED_COUNT && chain->columns[used_terms[term].role] != i)
            term++;
        const bool replaced =
            term < USED_COUNT && slice_is_folded(slice_of(chain_column_name(chain, i)), used_terms[term].name);
        if (replaced)
            placed[term] = true;
        if (chain->twins[i] != NO_COLUMN)
            out->items[out->count++] = replaced ? columns + term : i;
    }
    for (size_t term = 0; term < USED_COUNT; term++)
        if (!placed[term] && is_worth_adding(chain, used_terms[term].role))
            out->items[out->count++] = columns + term;
    return true;
}

/* A vendor's own Delta stays, under a name that a case-insensitive reader can tell from snug's. */
static bool clashes(const input_cells *cells, size_t columns, const char *name) {
    phrase lower = format_phrase("%s", name);
    for (char *at = lower.text; *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
    for (size_t i = 0; i < cells->count; i++)
        if (cells->items[i] >= columns && text_equal(lower.text, used_terms[cells->items[i] - columns].name))
            return true;
    return is_one_of(lower.text, result_names) || is_one_of(lower.text, quote_result_names) ||
           text_equal(lower.text, "std_error");
}

static void write_header(csv_writer *csv, const chain *chain, const input_cells *cells, bool with_errors) {
    const size_t columns = chain->data.column_count;
    for (const size_t *cell = cells->items; cell < cells->items + cells->count; cell++) {
        const char *name = *cell < columns ? chain_column_name(chain, *cell) : used_terms[*cell - columns].name;
        const phrase renamed = format_phrase("file_%s", name);
        name = *cell < columns && clashes(cells, columns, name) ? renamed.text : name;
        if (*cell < columns && chain->sides == 1) /* a twin may be of another type */
            csv_column_name(csv, name, &chain->data.columns[*cell]);
        else
            csv_text(csv, slice_of(name));
    }
    csv_words(csv, result_names);
    if (with_errors)
        csv_words(csv, "std_error");
    if (chain_has_prices(chain))
        csv_words(csv, quote_result_names);
}

static void write_inputs(csv_writer *csv, const chain_valuation *valuation, const input_cells *cells, size_t i) {
    const chain *chain = valuation->chain;
    const size_t columns = chain->data.column_count;
    phrase spare;
    for (const size_t *cell = cells->items; cell < cells->items + cells->count; cell++) {
        const int role = *cell < columns ? ROLE_COUNT : used_terms[*cell - columns].role;
        if (role == ROLE_COUNT)
            csv_text(csv, chain_cell(chain, i, *cell, &spare));
        else if (role == STYLE)
            csv_text(csv, slice_of(chain->american[i] ? "american" : "european"));
        else if (role == SIDE)
            csv_text(csv, slice_of(isnan(chain->fields[SIDE][i]) ? "" : chain->fields[SIDE][i] > 0 ? "call" : "put"));
        else if (role == GIVEN)
            csv_number(csv, valuation->sources[i] == VOL_NONE ? NAN : valuation->vols[i]);
        else
            csv_number(csv, chain->fields[role][i]);
    }
}

bool write_valuation(context *ctx, csv_writer *csv, const chain_valuation *valuation, bool with_errors) {
    input_cells cells;
    TRY(lay_out_cells(ctx, valuation->chain, &cells));
    write_header(csv, valuation->chain, &cells, with_errors);
    for (size_t i = 0; csv_end_row(csv) && i < valuation->chain->count; i++) {
        write_inputs(csv, valuation, &cells, i);
        for (size_t value = 0; value < VALUE_COUNT; value++)
            csv_number(csv, valuation->values.of[value][i]);
        csv_number(csv, valuation->implied_vols[i]);
        csv_text(csv, slice_of(status_names[valuation->statuses[i]]));
        if (with_errors)
            csv_number(csv, valuation->values.errors[i]);
        if (!valuation->fits_smiles)
            continue;
        csv_number(csv, valuation->surface.vols[i]);
        csv_text(csv, slice_of(source_names[valuation->sources[i]]));
        csv_text(csv, slice_of(quote_flag_names[valuation->chain->flags[i]]));
    }
    release(cells.items);
    return succeeded(ctx);
}

static void notice_unpriced(context *ctx, const chain_valuation *valuation) {
    const chain *chain = valuation->chain;
    size_t count = 0, first = 0;
    for (size_t i = 0; i < chain->count; i++)
        if (chain_valuation_problem(valuation, i) && count++ == 0)
            first = i;
    if (count)
        notice(ctx, "%s cannot be priced; the first, at %s, %s", format_counted(count, "contract").text,
               table_place(&chain->data, first / chain->sides).text, chain_valuation_problem(valuation, first));
}

static void warn_of_smiles(context *ctx, chain *chain, const surface *surface, bool of_calendar) {
    size_t count = 0;
    phrase first = {{0}};
    for (const expiry_smile *smile = surface->smiles; smile < surface->smiles + surface->count; smile++)
        if (!(of_calendar ? smile->is_calendar_free : smile->is_butterfly_free) && count++ == 0)
            first = chain_series_name(chain, smile->series);
    if (count)
        chain_warn(ctx, chain, "%s arbitrage in the smile of %s%s: %s", of_calendar ? "calendar" : "butterfly",
                   first.text, count > 1 ? format_phrase(" and %zu more", count - 1).text : "",
                   of_calendar ? "its total variance is below the earlier expiry's" : "it implies a negative density");
}

static void state_smiles(context *ctx, chain *chain, const surface *surface) {
    size_t quoted = 0, inside = 0, sound = 0;
    for (const expiry_smile *smile = surface->smiles; smile < surface->smiles + surface->count; smile++) {
        quoted += smile->quoted;
        inside += smile->inside;
        sound += smile->is_butterfly_free && smile->is_calendar_free;
    }
    chain_assume(ctx, chain, "smiles: %zu, which pass through %s of their %s; %s free of arbitrage", surface->count,
                 format_count(inside).text, format_counted(quoted, "quote").text,
                 sound == surface->count ? "each is" : format_phrase("%zu %s", sound, sound == 1 ? "is" : "are").text);
    warn_of_smiles(ctx, chain, surface, false);
    warn_of_smiles(ctx, chain, surface, true);
}

static void count_sources(const chain_valuation *valuation, size_t counts[VOL_SOURCES]) {
    for (size_t i = 0; i < valuation->chain->count; i++)
        counts[valuation->sources[i]]++;
}

void state_vol_sources(context *ctx, chain *chain, const chain_valuation *valuation) {
    size_t counts[VOL_SOURCES] = {0};
    count_sources(valuation, counts);
    if (valuation->surface.count)
        state_smiles(ctx, chain, &valuation->surface);
    const int roles[VOL_SOURCES] = {[VOL_GIVEN] = GIVEN, [VOL_VENDOR] = VENDOR_VOL};
    phrase text = {{0}};
    for (vol_source source = VOL_GIVEN; source < VOL_SOURCES; source++) {
        if (counts[source] == 0)
            continue;
        const phrase name = source == VOL_IMPLIED ? format_phrase("implied_vol")
                            : source == VOL_SMILE ? format_phrase("smile_vol")
                                                  : format_phrase("\"%.40s\"", chain_role_name(chain, roles[source]));
        text = text.text[0] ? format_phrase("%s, or without that at %s (%s)", text.text, name.text,
                                            format_counted(counts[source], "contract").text)
                            : name;
    }
    if (text.text[0])
        chain_assume(ctx, chain, "model_price and Greeks: at %s", text.text);
}

static json_t *smile_json(const chain *chain, const expiry_smile *smile) {
    const size_t member = series_member(chain, smile->series);
    const double day = chain->fields[EXPIRY][member], years = chain->fields[YEARS][member];
    return json_pack("{so so so so so so so so so sb sb}", "root", json_from_text(chain_root(chain, member)), "expiry",
                     json_from_text(isnan(day) ? NULL : date_format(day).text), "years", json_from_number(years),
                     "forward", json_from_number(chain_forward(chain, member)), "rate",
                     json_from_number(chain->fields[RATE][member]), "dividend",
                     json_from_number(chain->fields[DIVIDEND][member]), "atm_vol",
                     json_from_number(smile_at(&smile->curve, 0) / sqrt(years)), "quotes",
                     json_from_size(smile->quoted), "inside_spread", json_from_size(smile->inside), "butterfly_free",
                     smile->is_butterfly_free, "calendar_free", smile->is_calendar_free);
}

static void add_smiles(const market_presentation *out, const chain_valuation *valuation) {
    json_t *smiles = json_array();
    for (size_t i = 0; i < valuation->surface.count; i++)
        json_push(out->ctx, smiles, smile_json(valuation->chain, &valuation->surface.smiles[i]));
    json_put(out->ctx, out->to.json, "smiles", smiles);
    size_t counts[VOL_SOURCES] = {0};
    count_sources(valuation, counts);
    add_counts(out, "vol_sources", source_names + 1, counts + 1, VOL_SOURCES - 1);
}

bool present_valuation(const market_presentation *out, const chain_valuation *valuation) {
    const chain *chain = valuation->chain;
    size_t counts[STATUS_COUNT] = {0};
    for (size_t i = 0; i < chain->count; i++)
        counts[valuation->statuses[i]]++;
    phrase text = format_counted(chain->count, "contract");
    for (size_t i = 0, shown = 0; i < STATUS_COUNT; i++)
        if (counts[i])
            text = format_phrase("%s%s %s %s", text.text, shown++ ? "," : ":", format_count(counts[i]).text,
                                 status_names[i]);
    notice_unpriced(out->ctx, valuation);
    add_chain_facts(out, chain);
    add_counts(out, "statuses", status_names, counts, STATUS_COUNT);
    add_smiles(out, valuation);
    const phrase flagged = add_flag_counts(out, "quote_flags", chain);
    if (flagged.text[0])
        text = format_phrase("%s; flagged %s", text.text, flagged.text);
    json_put(out->ctx, out->to.json, "report", json_from_text(out->report_path));
    return add_conclusion(out, "valued", text.text);
}
