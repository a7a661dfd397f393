/* What snug parses itself around the Parquet library: Arrow's and pandas' hints, a time zone, a column's values, and a
 * cell that is to be written. The same bytes go to each. */
#include "support.h"

#include "base/memory.h"
#include "table/parquet/arrow_hints.h"
#include "table/parquet/cell_types.h"
#include "table/parquet/pandas_hints.h"
#include "table/parquet/values.h"

static bool lies_within(slice part, slice whole) {
    return part.length == 0 || (part.bytes >= whole.bytes && part.bytes + part.length <= whole.bytes + whole.length);
}

static void try_hints(slice input) {
    arrow_hint hint;
    for (size_t i = 0; i < 64 && arrow_hint_read(input, i, &hint); i++)
        require(lies_within(hint.name, input) && lies_within(hint.zone, input) && hint.duration_scale <= 9);
}

static void try_pandas_hints(context *ctx, slice input) {
    char *text = copy_bytes(ctx, input.bytes, input.length);
    parquet_fields fields = {.items = allocate(ctx, 1, sizeof(parquet_field))};
    if (fields.items) {
        fields.items[fields.count++] =
            (parquet_field){.name = "a", .physical = PHYSICAL_INT64, .type = {.kind = DECLARED_SIGNED, .bits = 64}};
        if (pandas_hints_follow(ctx, text, 3, &fields))
            require(fields.count == 1 + (size_t)(fields.range_name != NULL));
    }
    parquet_fields_free(&fields);
    release(text);
}

/* A value that the writer can hold as it was declared must come back to the same text. */
static void try_value(context *ctx, const parquet_field *field, const void *value) {
    buffer text = {.ctx = ctx}, again = {.ctx = ctx};
    parquet_spell(field, value, &text);
    require(utf8_valid(buffer_slice(&text)));
    double number;
    if (declared_is_numeric(field->type))
        parquet_numbers(field, value, 1, &number);
    char stored[MOST_STORED_BYTES];
    if (buffer_ok(&text) && cell_convert(field->type, buffer_slice(&text), stored)) {
        parquet_field written = *field;
        written.physical = stored_type_of(field->type).physical;
        written.value_bytes = stored_type_of(field->type).value_bytes;
        parquet_spell(&written, stored, &again);
        require(!buffer_ok(&again) || text_equal(buffer_text(&text), buffer_text(&again)));
    }
    buffer_free(&text);
    buffer_free(&again);
}

static void try_values(context *ctx, slice input) {
    static const parquet_field fields[] = {
        {.physical = PHYSICAL_INT64, .value_bytes = 8, .type = {.kind = DECLARED_SIGNED, .bits = 64}},
        {.physical = PHYSICAL_FLOAT, .value_bytes = 4, .type = {.kind = DECLARED_REAL, .bits = 32}},
        {.physical = PHYSICAL_INT32, .value_bytes = 4, .type = {.kind = DECLARED_DATE}},
        {.physical = PHYSICAL_INT64, .value_bytes = 8, .type = {DECLARED_TIMESTAMP, .scale = 9, .is_instant = true}},
        {.physical = PHYSICAL_INT64, .value_bytes = 8, .type = {DECLARED_TIMESTAMP, .scale = 3, .is_instant = true}},
        {.physical = PHYSICAL_INT96, .value_bytes = 12, .type = {.kind = DECLARED_TIMESTAMP, .scale = 9}},
        {.physical = PHYSICAL_BYTES, .type = {.kind = DECLARED_DECIMAL, .precision = 38, .scale = 7}},
        {.physical = PHYSICAL_BYTES, .type = {.kind = DECLARED_DECIMAL, .precision = 76, .scale = 76}},
        {.physical = PHYSICAL_BYTES, .type = {.kind = DECLARED_BINARY}}};
    time_zone zone;
    if (!time_zone_parse(ctx, input, &zone))
        time_zone_free(&zone);
    const carquet_bytes bytes = {(const uint8_t *)input.bytes, (int32_t)size_min(input.length, 40)};
    int64_t last[2] = {0};
    memcpy(last, input.bytes + input.length - size_min(input.length, sizeof last), size_min(input.length, sizeof last));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        parquet_field field = fields[i];
        field.zone = field.type.is_instant ? zone : field.zone;
        try_value(ctx, &field, field.physical == PHYSICAL_BYTES ? (const void *)&bytes : last);
    }
    time_zone_free(&zone);
}

void try_input(context *ctx, slice input) {
    try_hints(input);
    try_pandas_hints(ctx, input);
    try_values(ctx, input);
    type_survey survey = {0};
    type_survey_add_text(&survey, input);
    const declared_type type = type_survey_choice(&survey);
    char stored[MOST_STORED_BYTES];
    require(type.kind == DECLARED_STRING || cell_convert(type, input, stored));
}
