/* The message is a FlatBuffer. A table starts with the distance back to its list of fields' offsets, and a reference is
 * a distance forward. Here a place of 0 is one that is absent, or outside the message. */
#include "table/parquet/arrow_hints.h"

enum { MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1 };
enum { FIELD_NAME = 0, FIELD_KIND = 2, FIELD_TYPE = 3, FIELD_DICTIONARY = 4 };
enum { KIND_TIMESTAMP = 10, KIND_DURATION = 18, TIMESTAMP_ZONE = 1, DURATION_UNIT = 0, MILLISECONDS = 1 };

static uint32_t number_at(slice message, size_t place, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; place > 0 && place + bytes <= message.length && i < bytes; i++)
        value |= (uint32_t)(uint8_t)message.bytes[place + i] << 8 * i;
    return value;
}

static size_t follow(slice message, size_t place) {
    const size_t distance = number_at(message, place, 4);
    return distance > 0 && distance < message.length - place ? place + distance : 0;
}

static size_t member_of(slice message, size_t table, size_t member) {
    const int64_t list = (int64_t)table - (int32_t)number_at(message, table, 4);
    const size_t entry = 4 + 2 * member;
    if (table == 0 || list <= 0 || entry + 2 > number_at(message, (size_t)list, 2))
        return 0;
    const size_t offset = number_at(message, (size_t)list + entry, 2);
    return offset ? table + offset : 0;
}

static size_t child_of(slice message, size_t table, size_t member) {
    return follow(message, member_of(message, table, member));
}

static slice string_at(slice message, size_t place) {
    const size_t length = number_at(message, place, 4);
    return length > 0 && length <= message.length - place - 4 ? (slice){message.bytes + place + 4, length}
                                                              : slice_of("");
}

bool arrow_hint_read(slice schema, size_t index, arrow_hint *out) {
    /* The message's length comes first, and since Arrow 0.15 a mark before that. */
    const size_t root = schema.length > 4 && schema.bytes[3] == '\xff' ? 8 : 4;
    const size_t header = child_of(schema, follow(schema, root), MESSAGE_HEADER);
    const size_t fields = child_of(schema, header, SCHEMA_FIELDS);
    const size_t field = index < number_at(schema, fields, 4) ? follow(schema, fields + 4 + 4 * index) : 0;
    if (!field)
        return false;
    const uint32_t kind = number_at(schema, member_of(schema, field, FIELD_KIND), 1);
    const size_t type = child_of(schema, field, FIELD_TYPE), unit_place = member_of(schema, type, DURATION_UNIT);
    const uint32_t unit = unit_place ? number_at(schema, unit_place, 2) : MILLISECONDS;
    *out = (arrow_hint){.name = string_at(schema, child_of(schema, field, FIELD_NAME)),
                        .zone = string_at(schema, kind == KIND_TIMESTAMP ? child_of(schema, type, TIMESTAMP_ZONE) : 0),
                        .is_dictionary = child_of(schema, field, FIELD_DICTIONARY) != 0,
                        .is_duration = kind == KIND_DURATION && unit <= 3,
                        .duration_scale = (uint8_t)(unit <= 3 ? 3 * unit : 0)};
    return true;
}
