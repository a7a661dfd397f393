/* A page with each expiry's volatility smile, drawn through its bids and asks. */
#include "base/assert.h"
#include "base/files.h"
#include "base/memory.h"
#include "present/market/market.h"
#include "report/charts.h"
#include "report/html.h"
#include "table/date.h"

enum { MOST_CHARTS = 200, CURVE_POINTS = 120 };

/* Each array has room for a series' contracts. */
typedef struct drawn_quotes {
    point *mids, *bids, *asks;
    size_t count;
} drawn_quotes;

/* A cap with no bid is left out, as the far wings would flatten the rest of the chart. */
static void gather_fitted(const chain_valuation *valuation, const expiry_smile *smile, drawn_quotes *out) {
    const size_t member = series_member(valuation->chain, smile->series);
    const double forward = chain_forward(valuation->chain, member);
    const double percent = 100 / sqrt(valuation->chain->fields[YEARS][member]);
    for (size_t i = smile->quotes.begin; i < smile->quotes.end; i++) {
        const smile_quote *quote = &valuation->surface.quotes[i];
        const double strike = forward * exp(quote->moneyness);
        if (isnan(quote->mid))
            continue;
        out->bids[out->count] = (point){strike, percent * quote->bid};
        out->asks[out->count] = (point){strike, percent * quote->ask};
        out->mids[out->count++] = (point){strike, percent * quote->mid};
    }
}

/* For an expiry with no smile. In the money a quote says little, so the other side is drawn there if there is one. */
static void gather_unfitted(const chain_valuation *valuation, const chain_series *series, drawn_quotes *out) {
    const chain *chain = valuation->chain;
    const bool has_both = series->puts.end > series->puts.begin && series->calls.end > series->calls.begin;
    for (size_t at = series->puts.begin; at < series->calls.end; at++) {
        const size_t i = chain->order[at];
        const double strike = chain->fields[STRIKE][i];
        if (valuation->statuses[i] == OK &&
            (!has_both || chain->fields[SIDE][i] * (strike - chain_forward(chain, i)) >= 0))
            out->mids[out->count++] = (point){strike, 100 * valuation->implied_vols[i]};
    }
}

static void trace_curve(const smile *smile, double forward, double years, point curve[CURVE_POINTS]) {
    for (size_t i = 0; i < CURVE_POINTS; i++) {
        const double moneyness =
            smile_moneyness_between(smile, smile->quoted_low, smile->quoted_high, (double)i / (CURVE_POINTS - 1));
        curve[i] = (point){forward * exp(moneyness), 100 * smile_at(smile, moneyness) / sqrt(years)};
    }
}

/* Returns whether the series had anything to draw. `smile` may be NULL. */
static bool add_chart(buffer *page, const chain_valuation *valuation, const chain_series *expiry,
                      const expiry_smile *smile, drawn_quotes quotes) {
    const chain *chain = valuation->chain;
    const size_t member = series_member(chain, expiry);
    const double years = chain->fields[YEARS][member], forward = chain_forward(chain, member);
    point curve[CURVE_POINTS];
    if (smile) {
        gather_fitted(valuation, smile, &quotes);
        trace_curve(&smile->curve, forward, years, curve);
    } else {
        gather_unfitted(valuation, expiry, &quotes);
    }
    if (quotes.count == 0)
        return false;
    const phrase fit =
        smile ? format_phrase("inside %zu of %s", smile->inside, format_counted(quotes.count, "spread").text)
              : format_phrase("%s, and no smile", format_counted(quotes.count, "contract").text);
    const phrase note = format_phrase("%.1f days; forward %.6g; %s", years * 365, forward, fit.text);
    const series drawn[] = {
        {.name = smile ? "bid, mid, ask" : NULL, .points = quotes.mids, .count = quotes.count, .dots = true},
        {.name = "smile", .points = curve, .count = CURVE_POINTS}};
    const band spreads = {.lows = quotes.bids, .highs = quotes.asks, .count = quotes.count, .whiskers = true};
    html_begin_section(page, chain_series_name(chain, expiry).text, note.text, false);
    chart_plot(page, &(plot){.x_label = "strike",
                             .y_label = "implied volatility, %",
                             .data = drawn,
                             .series_count = smile ? 2 : 1,
                             .bands = &spreads,
                             .band_count = smile != NULL,
                             .fine = smile && quotes.count > 30,
                             .mark = {forward, NAN}});
    html_end_section(page);
    return true;
}

static void add_expiry_row(buffer *page, const chain *chain, const expiry_smile *smile) {
    static const char *const verdicts[2][2] = {{"butterfly, calendar", "butterfly"}, {"calendar", "none"}};
    const size_t member = series_member(chain, smile->series);
    const double day = chain->fields[EXPIRY][member], years = chain->fields[YEARS][member];
    const phrase cells[] = {format_phrase("%s", isnan(day) ? "" : date_format(day).text),
                            format_phrase("%s", chain_root(chain, member)),
                            format_phrase("%.1f", years * 365),
                            format_phrase("%.6g", chain_forward(chain, member)),
                            format_phrase("%.2f%%", 100 * chain->fields[RATE][member]),
                            format_phrase("%.2f%%", 100 * chain->fields[DIVIDEND][member]),
                            format_phrase("%.2f%%", 100 * smile_at(&smile->curve, 0) / sqrt(years)),
                            format_phrase("%zu of %zu", smile->inside, smile->quoted),
                            format_phrase("%s", verdicts[smile->is_butterfly_free][smile->is_calendar_free])};
    const char *texts[COUNT_OF(cells)];
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        texts[i] = cells[i].text;
    html_row(page, texts, COUNT_OF(texts));
}

static void add_expiries(buffer *page, const chain_valuation *valuation) {
    static const char *const headings[] = {"expiry",   "root",           "days",         "forward",
                                           "rate",     "dividend yield", "at the money", "inside the spread",
                                           "arbitrage"};
    if (valuation->surface.count == 0)
        return;
    html_begin_section(page, "Expiries", NULL, true);
    html_begin_table(page, headings, COUNT_OF(headings));
    for (size_t i = 0; i < valuation->surface.count; i++)
        add_expiry_row(page, valuation->chain, &valuation->surface.smiles[i]);
    html_end_table(page);
    html_end_section(page);
}

static void add_lines(buffer *page, const char *title, const text_list *lines) {
    if (lines->count == 0)
        return;
    html_begin_section(page, title, NULL, true);
    for (size_t i = 0; i < lines->count; i++)
        html_element(page, "div", lines->items[i]);
    html_end_section(page);
}

/* Returns whether it reached the last series. */
static bool add_charts(buffer *page, const chain_valuation *valuation, point *points) {
    const chain *chain = valuation->chain;
    const surface *surface = &valuation->surface;
    const drawn_quotes room = {.mids = points, .bids = points + chain->count, .asks = points + 2 * chain->count};
    size_t next = 0;
    for (size_t drawn = 0, fitted = 0; next < chain->series_count && drawn < MOST_CHARTS; next++) {
        const bool has_smile = fitted < surface->count && surface->smiles[fitted].series == &chain->series[next];
        drawn += add_chart(page, valuation, &chain->series[next], has_smile ? &surface->smiles[fitted++] : NULL, room);
    }
    return next == chain->series_count;
}

bool write_smiles(context *ctx, const chain_valuation *valuation, const char *path) {
    const chain *chain = valuation->chain;
    ASSERT(chain->order);
    point *points = allocate(ctx, 3 * chain->count, sizeof *points);
    TRY(points);
    buffer page = {.ctx = ctx};
    html_begin(&page, "Implied volatility", chain->data.name);
    add_lines(&page, "Warnings", &chain->warnings);
    add_lines(&page, "Assumptions", &chain->assumptions);
    add_expiries(&page, valuation);
    if (!add_charts(&page, valuation, points))
        notice(ctx, "%s draws only the first %d expiries", path, MOST_CHARTS);
    html_end(&page);
    if (buffer_ok(&page) && make_folders(ctx, path_parent(path).text))
        write_file(ctx, path, buffer_slice(&page));
    release(points);
    buffer_free(&page);
    return succeeded(ctx);
}
