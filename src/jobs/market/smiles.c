/* A page with each expiry's smile. */
#include "base/memory.h"
#include "jobs/market/market.h"
#include "report/charts.h"
#include "report/html.h"
#include "table/cell.h"

enum { MOST_CHARTS = 200 };

/* In the money, a quote says little of the volatility, so the other side is drawn there if the chain has one. */
static series gather(const chain *all, const chain_values *found, range own, range other, point *points) {
    double *const *of = all->of;
    series drawn = {own.end > own.begin && of[SIDE][all->order[own.begin]] > 0 ? "calls" : "puts", points, 0};
    for (size_t at = own.begin; at < own.end; at++) {
        const size_t i = all->order[at];
        const double forward = of[SPOT][i] * exp((of[RATE][i] - of[DIVIDEND][i]) * of[YEARS][i]);
        if (found->statuses[i] == OK && (other.end == other.begin || of[SIDE][i] * (of[STRIKE][i] - forward) >= 0))
            points[drawn.count++] = (point){of[STRIKE][i], 100 * found->implied_vols[i]};
    }
    drawn.name = drawn.count ? drawn.name : NULL;
    return drawn;
}

static bool add_smile(buffer *page, const chain *all, const chain_values *found, const chain_series *of,
                      point *points) {
    const series sides[] = {gather(all, found, of->puts, of->calls, points),
                            gather(all, found, of->calls, of->puts, points + (of->puts.end - of->puts.begin))};
    const size_t member = series_member(all, of), count = sides[0].count + sides[1].count;
    if (count == 0)
        return false;
    const double expiry = all->of[EXPIRY][member], days = all->of[YEARS][member] * 365;
    const char *root = chain_root(all, member);
    html_begin_section(
        page,
        format_phrase("%s%s%s", root, *root ? " " : "",
                      (isnan(expiry) ? format_phrase("%.4g years", days / 365) : date_format(expiry)).text)
            .text,
        format_phrase("%.1f days; %s; the line is the spot", days, format_counted(count, "contract").text).text, false);
    chart_plot(page,
               &(plot){"strike", "implied volatility, %", sides, COUNT_OF(sides), true, {all->of[SPOT][member], NAN}});
    html_end_section(page);
    return true;
}

bool write_smiles(context *ctx, chain *all, const chain_values *found, const char *path) {
    buffer page = {.ctx = ctx};
    point *points = allocate(ctx, all->count, sizeof *points);
    bool ok = points && chain_group(ctx, all);
    html_begin(&page, "Implied volatility", all->data.name);
    html_begin_section(&page, "Assumptions", NULL, true);
    for (size_t i = 0; i < all->assumptions.count; i++)
        html_element(&page, "div", all->assumptions.items[i]);
    html_end_section(&page);
    size_t next = 0;
    for (size_t drawn = 0; ok && next < all->series_count && drawn < MOST_CHARTS; next++)
        drawn += add_smile(&page, all, found, &all->series[next], points);
    html_end(&page);
    if (ok && next < all->series_count)
        notice(ctx, "%s draws only the first %d expiries", path, MOST_CHARTS);
    ok = ok && buffer_ok(&page) && make_folders(ctx, path_parent(path).text) &&
         write_file(ctx, path, buffer_slice(&page));
    release(points);
    buffer_free(&page);
    return ok;
}
