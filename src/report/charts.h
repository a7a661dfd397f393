/* Charts for a page, as inline SVG. */
#ifndef SNUG_REPORT_CHARTS_H
#define SNUG_REPORT_CHARTS_H

#include "base/buffer.h"

typedef struct point {
    double x, y;
} point;

typedef struct series {
    const char *name;    /* NULL for no legend */
    const point *points; /* those that are not finite are skipped */
    size_t count;
    bool dots; /* whatever the plot says */
} series;

/* A shaded area, from `lows` up to `highs`. */
typedef struct band {
    const point *lows, *highs; /* finite, and in order of x */
    size_t count;
    bool whiskers; /* in place of the area, a line from each low up to its high */
} band;

enum { MOST_SERIES = 8 };

typedef struct plot {
    const char *x_label, *y_label;
    const series *data; /* at most MOST_SERIES */
    size_t series_count;
    const band *bands; /* under the series, in the first one's colour */
    size_t band_count;
    bool dots;                   /* rather than lines */
    bool fine;                   /* small dots and thin lines, which hide no whiskers */
    point mark;                  /* dashed lines through it; NaN for none in that direction */
    bool diagonal;               /* both axes alike, with a dashed line where they are equal */
    bool covers_unit_square;     /* both axes reach from 0 to 1 */
    phrase (*spell_x)(double x); /* for the ticks, in place of numbers; may be NULL */
} plot;

/* Appends a line or scatter plot, whose axes cover all its points. */
void chart_plot(buffer *page, const plot *plot);

typedef struct bar {
    const char *name;
    double share; /* 0 to 1 */
} bar;

/* Appends a horizontal bar for each, labelled with its percentage. */
void chart_bars(buffer *page, const bar *bars, size_t count);

typedef struct amount {
    phrase name;
    double value;
} amount;

/* Appends a horizontal bar for each, labelled with its value. Those below zero go left, in another colour. */
void chart_amounts(buffer *page, const amount *amounts, size_t count, bool shows_plus);

/* Appends a confusion matrix. `counts` is [names, names], with a row for each true class; cells are shaded by their
 * share of the row. */
void chart_confusion(buffer *page, const char *const *names, const size_t *counts, size_t name_count);

#endif
