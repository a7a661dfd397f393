#include "table/parquet/pandas_hints.h"

#include "base/json.h"
#include "base/memory.h"
#include "table/calendar.h"

#include <string.h>

enum { DAY_MILLIS = DAY_SECONDS * 1000, CYCLE_MONTHS = 4800, CYCLE_DAYS = 146097 };

static parquet_field *find_field(const parquet_fields *fields, const char *name) {
    for (size_t i = 0; i < fields->count; i++)
        if (text_equal(fields->items[i].name, name))
            return &fields->items[i];
    return NULL;
}

/* The place of the three letters that start `text` among those of `names`, or -1. */
static int find_anchor(const char *names, const char *text) {
    for (int i = 0; names[3 * (size_t)i]; i++)
        if (strncmp(names + 3 * (size_t)i, text, 3) == 0)
            return i;
    return -1;
}

/* Of a type such as period[Q-DEC], whose anchor is where a period ends. A multiple, as in 2M, does not change the
 * numbering. Zeroed for any other type. */
static pandas_period period_of(const char *type) {
    static const struct {
        const char *name;
        pandas_period period;
    } plain[] = {{"M]", {.months = 1}},       {"D]", {.millis = DAY_MILLIS}}, {"h]", {.millis = 3600000}},
                 {"H]", {.millis = 3600000}}, {"min]", {.millis = 60000}},    {"T]", {.millis = 60000}},
                 {"s]", {.millis = 1000}},    {"S]", {.millis = 1000}}};
    if (!starts_with(type, "period["))
        return (pandas_period){0};
    const char *unit = type + strlen("period[");
    unit += strspn(unit, "0123456789");
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (text_equal(unit, plain[i].name))
            return plain[i].period;
    if (strlen(unit) != strlen("Q-DEC]") || unit[1] != '-')
        return (pandas_period){0};
    const int month = find_anchor("JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC", unit + 2);
    const int day = find_anchor("SUNMONTUEWEDTHUFRISAT", unit + 2);
    if (month >= 0 && strchr("QYA", *unit))
        return (pandas_period){.months = *unit == 'Q' ? 3 : YEAR_MONTHS, .origin = month + 1 - YEAR_MONTHS};
    if (day >= 0 && *unit == 'W')
        return (pandas_period){.millis = WEEK_DAYS * DAY_MILLIS, .origin = (day - 10) * DAY_MILLIS};
    return (pandas_period){0};
}

/* The sums wrap, as only a damaged file could make them. */
int64_t period_start_millis(pandas_period period, int64_t ordinal) {
    const uint64_t length = (uint64_t)(period.months ? period.months : period.millis);
    const int64_t start = (int64_t)((uint64_t)ordinal * length + (uint64_t)period.origin);
    if (!period.months)
        return start;
    const civil_date date = civil_add_months((civil_date){1970, 1, 1}, (int)(start % CYCLE_MONTHS));
    const uint64_t days = (uint64_t)(start / CYCLE_MONTHS) * CYCLE_DAYS + (uint64_t)(int64_t)civil_to_time(date);
    return (int64_t)(days * DAY_MILLIS);
}

static void describe_periods(const json_t *columns, parquet_fields *fields) {
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        const pandas_period period = period_of(json_text_at(column, "numpy_type"));
        parquet_field *field =
            period.months || period.millis ? find_field(fields, json_text_at(column, "field_name")) : NULL;
        if (!field || field->left_out || field->physical != PHYSICAL_INT64 || field->type.kind != DECLARED_SIGNED)
            continue;
        field->period = period;
        field->type = (declared_type){.kind = DECLARED_TIMESTAMP, .scale = 3};
    }
}

/* A part of a frame keeps the whole frame's range, which then says nothing of its rows. */
static bool add_range(context *ctx, const json_t *range, size_t rows, parquet_fields *fields) {
    const char *name = json_text_at(range, "name");
    const double start = json_number_at(range, "start"), stop = json_number_at(range, "stop");
    const double step = json_number_at(range, "step");
    const bool is_exact = fabs(start) < 0x1p52 && fabs(stop) < 0x1p52 && fabs(step) >= 1 && fabs(step) < 0x1p52;
    if (!*name || fields->range_name || find_field(fields, name) || !is_exact ||
        ceil((stop - start) / step) != (double)rows)
        return true;
    fields->range_name = copy_text(ctx, name);
    TRY(fields->range_name);
    TRY(resize(ctx, &fields->items, fields->count + 1, sizeof(parquet_field)));
    fields->items[fields->count++] = (parquet_field){.name = fields->range_name,
                                                     .physical = PHYSICAL_INT64,
                                                     .value_bytes = sizeof(int64_t),
                                                     .type = {.kind = DECLARED_SIGNED, .bits = 64},
                                                     .range_start = (int64_t)start,
                                                     .range_step = (int64_t)step};
    return true;
}

static void move_to_front(parquet_fields *fields, parquet_field *field) {
    const parquet_field moved = *field;
    memmove(fields->items + 1, fields->items, (size_t)(field - fields->items) * sizeof moved);
    fields->items[0] = moved;
}

static bool describe_index(context *ctx, const json_t *levels, size_t rows, parquet_fields *fields) {
    for (size_t i = json_array_size(levels); i-- > 0;) {
        const json_t *level = json_array_get(levels, i);
        TRY(add_range(ctx, level, rows, fields));
        const char *name = json_is_string(level) ? json_string_value(level) : fields->range_name;
        parquet_field *field = name ? find_field(fields, name) : NULL;
        if (field && starts_with(name, "__index_level_"))
            field->is_unnamed_index = true;
        else if (field)
            move_to_front(fields, field);
    }
    return true;
}

bool pandas_hints_follow(context *ctx, const char *text, size_t rows, parquet_fields *fields) {
    if (!text)
        return true;
    context trial = context_trial(ctx);
    json_t *hints = json_parse(&trial, "pandas' metadata", slice_of(text));
    const snug_status status = (snug_status)atomic_load(&trial.status);
    if (!hints)
        return status == SNUG_BAD_INPUT || fail(ctx, status, "%s", trial.message);
    describe_periods(json_object_get(hints, "columns"), fields);
    const bool ok = describe_index(ctx, json_object_get(hints, "index_columns"), rows, fields);
    json_decref(hints);
    return ok;
}
