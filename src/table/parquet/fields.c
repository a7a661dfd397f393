#include "table/parquet/fields.h"

#include "base/base64.h"
#include "base/memory.h"
#include "table/parquet/arrow_hints.h"

#include <string.h>

enum { MOST_DECIMAL_DIGITS = 76, UUID_BYTES = 16 };

static declared_type plain_type(physical_type physical) {
    static const declared_type types[] = {[PHYSICAL_BOOLEAN] = {.kind = DECLARED_BOOLEAN},
                                          [PHYSICAL_INT32] = {.kind = DECLARED_SIGNED, .bits = 32},
                                          [PHYSICAL_INT64] = {.kind = DECLARED_SIGNED, .bits = 64},
                                          [PHYSICAL_INT96] = {.kind = DECLARED_TIMESTAMP, .scale = 9},
                                          [PHYSICAL_FLOAT] = {.kind = DECLARED_REAL, .bits = 32},
                                          [PHYSICAL_DOUBLE] = {.kind = DECLARED_REAL, .bits = 64},
                                          [PHYSICAL_BYTES] = {.kind = DECLARED_BINARY},
                                          [PHYSICAL_FIXED_BYTES] = {.kind = DECLARED_BINARY}};
    return types[physical];
}

static declared_type decimal_type(const logical_type *logical, declared_type plain) {
    const int32_t precision = logical->decimal.precision, scale = logical->decimal.scale;
    if ((plain.kind != DECLARED_SIGNED && plain.kind != DECLARED_BINARY) || precision < 1 ||
        precision > MOST_DECIMAL_DIGITS || scale < 0 || scale > precision)
        return (declared_type){0};
    return (declared_type){.kind = DECLARED_DECIMAL, .precision = (uint8_t)precision, .scale = (uint8_t)scale};
}

/* Of an annotated integer. */
static declared_type integer_type(const logical_type *logical, declared_type plain) {
    const uint8_t scale = (uint8_t)(3 + 3 * (logical->time.unit & 3));
    switch (logical->id) {
    case LOGICAL_DATE:
        return (declared_type){.kind = plain.bits == 32 ? DECLARED_DATE : DECLARED_UNKNOWN};
    case LOGICAL_TIME:
        return (declared_type){.kind = DECLARED_TIME, .scale = scale};
    case LOGICAL_TIMESTAMP:
        return (declared_type){.kind = DECLARED_TIMESTAMP, .scale = scale, .is_instant = logical->time.is_utc};
    default:
        plain.kind = logical->integer.is_signed ? DECLARED_SIGNED : DECLARED_UNSIGNED;
        if (plain.bits == 32 && (logical->integer.bits == 8 || logical->integer.bits == 16))
            plain.bits = (uint8_t)logical->integer.bits;
        return plain;
    }
}

/* DECLARED_UNKNOWN if the annotation does not suit the way that the values are stored. */
static declared_type annotated_type(const logical_type *logical, const parquet_field *field) {
    const declared_type plain = plain_type(field->physical), none = {0};
    const size_t fixed_bytes = field->physical == PHYSICAL_FIXED_BYTES ? field->value_bytes : 0;
    switch (logical ? logical->id : LOGICAL_UNKNOWN) {
    case LOGICAL_STRING:
    case LOGICAL_ENUM:
    case LOGICAL_JSON:
        return plain.kind == DECLARED_BINARY ? (declared_type){.kind = DECLARED_STRING} : none;
    case LOGICAL_DECIMAL:
        return decimal_type(logical, plain);
    case LOGICAL_DATE:
    case LOGICAL_TIME:
    case LOGICAL_TIMESTAMP:
    case LOGICAL_INTEGER:
        return plain.kind == DECLARED_SIGNED ? integer_type(logical, plain) : none;
    case LOGICAL_UUID:
        return fixed_bytes == UUID_BYTES ? (declared_type){.kind = DECLARED_UUID} : none;
    case LOGICAL_FLOAT16:
        return fixed_bytes == 2 ? (declared_type){.kind = DECLARED_REAL, .bits = 16} : none;
    default:
        return plain;
    }
}

static void describe_field(const carquet_api *api, const carquet_node *node, parquet_field *field) {
    static const size_t value_bytes[] = {1, 4, 8, 12, 4, 8, sizeof(carquet_bytes), 0};
    const logical_type *logical = api->schema_node_logical_type(node);
    const logical_id id = logical ? logical->id : LOGICAL_UNKNOWN;
    field->physical = api->schema_node_physical_type(node);
    field->is_optional = api->schema_node_repetition(node) == FIELD_OPTIONAL;
    field->is_category = id == LOGICAL_ENUM;
    if ((size_t)field->physical < COUNT_OF(value_bytes))
        field->value_bytes = field->physical == PHYSICAL_FIXED_BYTES ? (size_t)api->schema_node_type_length(node)
                                                                     : value_bytes[field->physical];
    if (field->value_bytes > 0 && field->value_bytes <= MOST_VALUE_BYTES)
        field->type = annotated_type(logical, field);
    field->left_out = id == LOGICAL_BSON                                  ? "nested values"
                      : id == LOGICAL_GEOMETRY || id == LOGICAL_GEOGRAPHY ? "shapes"
                      : id == LOGICAL_INTERVAL                            ? "intervals of months and days"
                      : field->type.kind == DECLARED_UNKNOWN              ? "values of no valid type"
                                                                          : NULL;
}

/* The library gives a name as the same pointer wherever it comes, so that tells which node a leaf lies under. */
static bool list_fields(context *ctx, const carquet_api *api, const carquet_schema *schema, const char *path,
                        parquet_fields *out) {
    const int32_t leaves = api->schema_num_columns(schema), elements = api->schema_num_elements(schema);
    TRY(resize(ctx, &out->items, (size_t)leaves, sizeof(parquet_field)));
    for (int32_t leaf = 0, element = 1; leaf < leaves && elements > 1; leaf++) {
        const char *names[2] = {NULL};
        const int32_t depth = api->schema_column_path(schema, leaf, names, COUNT_OF(names));
        if (out->count > 0 && names[0] == out->items[out->count - 1].name)
            continue;
        while (element < elements && api->schema_node_name(api->schema_get_element(schema, element)) != names[0])
            element++;
        if (element == elements)
            return fail(ctx, SNUG_BAD_INPUT, "%s is damaged: its list of columns makes no sense", path);
        const carquet_node *node = api->schema_get_element(schema, element);
        parquet_field *field = &out->items[out->count++];
        *field = (parquet_field){.name = names[0], .leaf = leaf, .left_out = "nested values"};
        if (depth == 1 && api->schema_node_repetition(node) != FIELD_REPEATED)
            describe_field(api, node, field);
    }
    return true;
}

static bool follow_hint(context *ctx, const arrow_hint *hint, parquet_field *field) {
    declared_type *type = &field->type;
    /* As in pyarrow, only a dictionary of strings comes back as one. */
    field->is_category = field->is_category || (hint->is_dictionary && type->kind == DECLARED_STRING);
    if (hint->is_duration && type->kind == DECLARED_SIGNED)
        *type = (declared_type){.kind = DECLARED_DURATION, .scale = hint->duration_scale};
    if (type->kind != DECLARED_TIMESTAMP || hint->zone.length == 0)
        return true;
    type->is_instant = true;
    field->zone_name = copy_bytes(ctx, hint->zone.bytes, hint->zone.length);
    return field->zone_name != NULL;
}

/* Hints that do not match the columns, as when a tool has copied them from another file, are passed over. */
static bool follow_hints(context *ctx, const char *encoded, parquet_fields *fields) {
    buffer schema = {.ctx = ctx};
    bool ok = encoded && base64_decode(&schema, slice_of(encoded));
    arrow_hint hint;
    for (size_t i = 0; ok && i < fields->count && arrow_hint_read(buffer_slice(&schema), i, &hint); i++)
        if (!fields->items[i].left_out && slice_is(hint.name, fields->items[i].name))
            ok = follow_hint(ctx, &hint, &fields->items[i]);
    buffer_free(&schema);
    return succeeded(ctx);
}

bool parquet_fields_read(context *ctx, const carquet_api *api, const carquet_reader *reader, const char *path,
                         parquet_fields *out) {
    *out = (parquet_fields){0};
    TRY(list_fields(ctx, api, api->reader_schema(reader), path, out));
    return follow_hints(ctx, api->reader_find_metadata(reader, "ARROW:schema"), out);
}

void parquet_fields_free(parquet_fields *fields) {
    for (size_t i = 0; i < fields->count; i++) {
        release(fields->items[i].zone_name);
        time_zone_free(&fields->items[i].zone);
    }
    release(fields->items);
    release(fields->range_name);
    *fields = (parquet_fields){0};
}
