/* A table's rows in order of entity and then time, and what each row may see of the others. */
#ifndef SNUG_FEATURES_HISTORY_TIMELINE_H
#define SNUG_FEATURES_HISTORY_TIMELINE_H

#include "base/pool.h"
#include "features/dataset.h"
#include "table/table.h"

typedef struct timeline {
    const column *time, *entity; /* without an entity column, all rows are of one entity */
    const double *times;         /* [rows] */
    double *label_times; /* [rows]: when the target becomes an outcome; infinite if that is after the table ends */
    size_t *starts;      /* [entity_count + 1] */
    size_t entity_count, most_rows;
} timeline;

typedef struct timeline_request {
    table *data;
    const column *time, *entity; /* settled */
    const column *const
        *columns; /* settled; their values order an entity's rows at one time, so the file's order never does */
    size_t column_count, label_delay;
} timeline_request;

/* Reorders the table. Free `out` even after a failure. */
bool timeline_make(context *ctx, const timeline_request *request, timeline *out);
void timeline_free(timeline *line);

static inline range entity_rows(const timeline *line, size_t entity) {
    return (range){line->starts[entity], line->starts[entity + 1]};
}

/* As it is first spelt; "" without an entity column. */
slice entity_name(const timeline *line, size_t entity);
/* The spelling under which it matches another table's. */
slice entity_key(const timeline *line, size_t entity);
phrase format_time(const timeline *line, double time);

/* An entity's past values of one column. This is the only way that a feature reads an outcome. */
typedef struct past {
    double *values; /* [count]: those that are present, oldest first */
    size_t count;
    uint32_t *seen; /* [the entity's rows]: how many of them were known strictly before that row's time */
} past;

/* Room for any entity. Free `out` even after a failure. */
bool past_new(context *ctx, const timeline *line, past *out);
void past_free(past *earlier);
void past_collect(const timeline *line, size_t entity, const column *cells, bool is_target, past *out);

/* The median time from one of an entity's rows to its next; 0 if no entity has two times. */
double timeline_usual_gap(context *ctx, const timeline *line);

/* The times that part `rows` into `shares[0]` of them, then `shares[1]`, and so on: each is the first of the later
 * side. */
bool timeline_quantiles(context *ctx, const timeline *line, row_set rows, const double *shares, size_t count,
                        double *out);

/* Of `rows`, those whose target was known before `start`, and those from `start` until before `end`. */
bool timeline_split(context *ctx, const timeline *line, row_set rows, double start, double end, row_set *before,
                    row_set *during);

#endif
