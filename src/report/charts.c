#include "report/charts.h"

#include "report/html.h"

#include <math.h>
#include <string.h>

enum {
    WIDTH = 520,
    HEIGHT = 320,
    LEFT = 66,
    RIGHT = 18,
    TOP = 26,
    BOTTOM = 44,
    BAR_HEIGHT = 22,
    LEGEND_HEIGHT = 17,
    NAME_WIDTH = 170,
    NAME_LETTERS = 24,
    MOST_SOLID_DOTS = 200 /* more are drawn smaller and fainter, so that their density shows */
};

typedef struct axis {
    double low, high, step;
    double first_pixel, last_pixel;
} axis;

/* Rounds the ends out to a step of 1, 2 or 5 times a power of ten. */
static axis make_axis(double low, double high, double first_pixel, double last_pixel) {
    if (!(low <= high))
        low = high = 0;
    double least_span = fmax(fabs(high) * 1e-6, 1e-30);
    if (high - low < least_span) {
        low -= fabs(low) / 2 + (low == 0);
        high += fabs(high) / 2 + (high == 0);
    }
    double rough = (high - low) / 6, power = pow(10, floor(log10(rough)));
    double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    return (axis){.low = floor(low / step) * step,
                  .high = ceil(high / step) * step,
                  .step = step,
                  .first_pixel = first_pixel,
                  .last_pixel = last_pixel};
}

static double pixel_of(const axis *axis, double value) {
    return axis->first_pixel + (value - axis->low) / (axis->high - axis->low) * (axis->last_pixel - axis->first_pixel);
}

static phrase tick_label(const axis *axis, double value) {
    double size = fmax(fabs(axis->low), fabs(axis->high));
    if (fabs(value) < axis->step / 2)
        return format_phrase("0");
    if (size >= 1e4 && size < 1e15) {
        const int thousands = (int)fmin(log10(size) / 3, 4);
        return format_phrase("%.7g%c", value / pow(1000, thousands), "kMBT"[thousands - 1]);
    }
    if (axis->step < 1e-4 && axis->step >= 1e-7 && size < 1)
        return format_phrase("%.*f", (int)-floor(log10(axis->step) + 0.01), value);
    return format_phrase("%.7g", value);
}

static void add_line(buffer *page, const char *class_name, point from, point to) {
    buffer_format(page, "<line class=\"%s\" x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"/>", class_name, from.x,
                  from.y, to.x, to.y);
}

static void add_label(buffer *page, point at, const char *anchor, const char *attributes, const char *text) {
    html_element(page,
                 format_phrase("text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\"%s", at.x, at.y, anchor, attributes).text,
                 text);
}

static void add_axes(buffer *page, const plot *plot, const axis *x, const axis *y) {
    for (long tick = 0; tick <= lround((y->high - y->low) / y->step); tick++) {
        double value = y->low + (double)tick * y->step, pixel = pixel_of(y, value);
        add_line(page, "grid", (point){LEFT, pixel}, (point){WIDTH - RIGHT, pixel});
        add_label(page, (point){LEFT - 8, pixel + 4}, "end", "", tick_label(y, value).text);
    }
    for (long tick = plot->spell_x != NULL; tick <= lround((x->high - x->low) / x->step) - (plot->spell_x != NULL);
         tick += plot->spell_x ? 2 : 1) {
        double value = x->low + (double)tick * x->step;
        add_label(page, (point){pixel_of(x, value), HEIGHT - BOTTOM + 18}, "middle", "",
                  (plot->spell_x ? plot->spell_x(value) : tick_label(x, value)).text);
    }
    add_label(page, (point){(LEFT + WIDTH - RIGHT) / 2.0, HEIGHT - 6}, "middle", "", plot->x_label);
    add_label(page, (point){(BOTTOM - TOP - HEIGHT) / 2.0, 12}, "middle", " transform=\"rotate(-90)\"", plot->y_label);
    if (plot->diagonal)
        add_line(page, "mark", (point){LEFT, HEIGHT - BOTTOM}, (point){WIDTH - RIGHT, TOP});
    if (isfinite(plot->mark.x))
        add_line(page, "mark", (point){pixel_of(x, plot->mark.x), TOP},
                 (point){pixel_of(x, plot->mark.x), HEIGHT - BOTTOM});
    if (plot->mark.y >= y->low && plot->mark.y <= y->high)
        add_line(page, "mark", (point){LEFT, pixel_of(y, plot->mark.y)},
                 (point){WIDTH - RIGHT, pixel_of(y, plot->mark.y)});
}

static bool is_drawable(point p) {
    return isfinite(p.x) && isfinite(p.y);
}

/* Two short names fit above the chart. */
static bool has_tall_legend(const plot *plot) {
    bool tall = false;
    for (size_t i = 0; i < plot->series_count; i++)
        tall = tall || (plot->data[i].name && (i >= 2 || strlen(plot->data[i].name) > 15));
    return tall;
}

static void add_series(buffer *page, const plot *plot, size_t index, const axis *x, const axis *y) {
    const series *series = &plot->data[index];
    bool dots = plot->dots || series->dots || series->count == 1;
    const bool crowded = series->count > MOST_SOLID_DOTS && !plot->fine;
    buffer_format(page, "<g class=\"s%zu\">", index);
    if (dots)
        buffer_format(page, "<g class=\"%s\">", crowded ? "crowded" : "dots");
    else
        buffer_format(page, "<polyline %spoints=\"", plot->fine ? "style=\"stroke-width:1.2\" " : "");
    for (const point *p = series->points; p < series->points + series->count; p++) {
        if (!is_drawable(*p))
            continue;
        const point at = {pixel_of(x, p->x), pixel_of(y, p->y)};
        if (dots)
            buffer_format(page, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%s\"/>", at.x, at.y,
                          plot->fine ? "1.3"
                          : crowded  ? "2.2"
                                     : "3.2");
        else
            buffer_format(page, "%.1f,%.1f ", at.x, at.y);
    }
    buffer_add_text(page, dots ? "</g>" : "\"/>");
    if (series->name) {
        const point at = has_tall_legend(plot)
                             ? (point){LEFT, (double)(HEIGHT + 8 + LEGEND_HEIGHT * index)}
                             : (point){WIDTH - RIGHT - 120.0 * (double)(plot->series_count - index), 8};
        buffer_format(page, "<rect x=\"%.1f\" y=\"%.1f\" width=\"16\" height=\"3\"/>", at.x, at.y);
        add_label(page, (point){at.x + 22, at.y + 6}, "start", "", format_shortened(series->name, 70).text);
    }
    buffer_add_text(page, "</g>\n");
}

static void add_whiskers(buffer *page, const band *band, const axis *x, const axis *y) {
    buffer_add_text(page, "<path fill=\"none\" stroke=\"var(--soft)\" stroke-width=\".7\" d=\"");
    for (size_t i = 0; i < band->count; i++)
        buffer_format(page, "M%.1f %.1fh3m-1.5 0V%.1fm-1.5 0h3", pixel_of(x, band->lows[i].x) - 1.5,
                      pixel_of(y, band->lows[i].y), pixel_of(y, band->highs[i].y));
    buffer_add_text(page, "\"/>\n");
}

static void add_band(buffer *page, const band *band, const axis *x, const axis *y) {
    buffer_add_text(page, "<polygon class=\"s0\" fill=\"currentColor\" fill-opacity=\".2\" points=\"");
    for (size_t i = 0; i < 2 * band->count; i++) {
        const point p = i < band->count ? band->lows[i] : band->highs[2 * band->count - 1 - i];
        buffer_format(page, "%.1f,%.1f ", pixel_of(x, p.x), pixel_of(y, p.y));
    }
    buffer_add_text(page, "\"/>\n");
}

static void take_in(const point *points, size_t count, point *low, point *high) {
    for (const point *p = points; p < points + count; p++) {
        if (!is_drawable(*p))
            continue;
        *low = (point){fmin(low->x, p->x), fmin(low->y, p->y)};
        *high = (point){fmax(high->x, p->x), fmax(high->y, p->y)};
    }
}

void chart_plot(buffer *page, const plot *plot) {
    point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    if (plot->covers_unit_square) {
        low = (point){0, 0};
        high = (point){1, 1};
    }
    for (const series *series = plot->data; series < plot->data + plot->series_count; series++)
        take_in(series->points, series->count, &low, &high);
    for (size_t i = 0; i < plot->band_count; i++) {
        take_in(plot->bands[i].lows, plot->bands[i].count, &low, &high);
        take_in(plot->bands[i].highs, plot->bands[i].count, &low, &high);
    }
    if (plot->diagonal) {
        low.x = low.y = fmin(low.x, low.y);
        high.x = high.y = fmax(high.x, high.y);
    }
    axis x = make_axis(low.x, high.x, LEFT, WIDTH - RIGHT), y = make_axis(low.y, high.y, HEIGHT - BOTTOM, TOP);
    buffer_format(page, "<svg role=\"img\" viewBox=\"0 0 %d %zu\">", WIDTH,
                  HEIGHT + (has_tall_legend(plot) ? LEGEND_HEIGHT * plot->series_count + 4 : 0));
    add_axes(page, plot, &x, &y);
    for (size_t i = 0; i < plot->band_count; i++)
        (plot->bands[i].whiskers ? add_whiskers : add_band)(page, &plot->bands[i], &x, &y);
    for (size_t i = 0; i < plot->series_count; i++)
        add_series(page, plot, i, &x, &y);
    buffer_add_text(page, "</svg>\n");
}

void chart_bars(buffer *page, const bar *bars, size_t count) {
    double largest = 1e-9;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, bars[i].share);
    buffer_format(page, "<svg role=\"img\" class=\"s0\" viewBox=\"0 0 %d %zu\">", WIDTH, count * BAR_HEIGHT + 4);
    for (size_t i = 0; i < count; i++) {
        double top = (double)(i * BAR_HEIGHT) + 4, length = bars[i].share / largest * (WIDTH - NAME_WIDTH - 56);
        add_label(page, (point){NAME_WIDTH - 8, top + 12}, "end", " class=\"name\"",
                  format_shortened(bars[i].name, NAME_LETTERS).text);
        buffer_format(page, "<rect x=\"%d\" y=\"%.1f\" width=\"%.1f\" height=\"15\" rx=\"2\"/>", NAME_WIDTH, top,
                      length);
        add_label(page, (point){NAME_WIDTH + length + 6, top + 12}, "start", "",
                  format_phrase("%.1f%%", 100 * bars[i].share).text);
    }
    buffer_add_text(page, "</svg>\n");
}

void chart_amounts(buffer *page, const amount *amounts, size_t count, bool shows_plus) {
    enum { LABEL_LETTERS = 30, LABEL_WIDTH = 200, FIGURE_WIDTH = 76 };
    double low = 0, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, amounts[i].value);
        high = fmax(high, amounts[i].value);
    }
    const axis x = {
        .low = low, .high = high > low ? high : 1, .first_pixel = LABEL_WIDTH, .last_pixel = WIDTH - FIGURE_WIDTH};
    const double zero = pixel_of(&x, 0);
    buffer_format(page, "<svg role=\"img\" viewBox=\"0 0 %d %zu\">", WIDTH, count * BAR_HEIGHT + 4);
    add_line(page, "grid", (point){zero, 0}, (point){zero, (double)(count * BAR_HEIGHT) + 2});
    for (size_t i = 0; i < count; i++) {
        const double value = amounts[i].value, top = (double)(i * BAR_HEIGHT) + 4;
        const double end = isfinite(value) ? pixel_of(&x, value) : zero;
        add_label(page, (point){LABEL_WIDTH - 8, top + 12}, "end", " class=\"name\"",
                  format_shortened(amounts[i].name.text, LABEL_LETTERS).text);
        buffer_format(page, "<rect class=\"s%d\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"15\" rx=\"2\"/>",
                      value < 0, fmin(zero, end), top, fabs(end - zero));
        add_label(page, (point){fmax(zero, end) + 6, top + 12}, "start", "",
                  format_phrase("%s%s", shows_plus && value > 0 ? "+" : "", format_score(value).text).text);
    }
    buffer_add_text(page, "</svg>\n");
}

void chart_confusion(buffer *page, const char *const *names, const size_t *counts, size_t name_count) {
    buffer_add_text(page, "<table class=\"matrix\"><tr><th>actual \u2193 predicted \u2192</th>");
    for (size_t i = 0; i < name_count; i++)
        html_element(page, "th scope=\"col\"", format_shortened(names[i], NAME_LETTERS).text);
    for (size_t actual = 0; actual < name_count; actual++) {
        const size_t *row = counts + actual * name_count;
        size_t total = 0;
        for (size_t i = 0; i < name_count; i++)
            total += row[i];
        buffer_add_text(page, "</tr>\n<tr>");
        html_element(page, "th scope=\"row\"", format_shortened(names[actual], NAME_LETTERS).text);
        for (size_t i = 0; i < name_count; i++)
            html_element(page,
                         format_phrase("td style=\"background:rgba(%s,%.2f)\"",
                                       i == actual ? "60,130,220" : "230,130,30",
                                       0.55 * (double)row[i] / (double)size_max(1, total))
                             .text,
                         format_count(row[i]).text);
    }
    buffer_add_text(page, "</tr></table>\n");
}
