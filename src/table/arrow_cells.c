#include "table/arrow_cells.h"

#include "base/float_text.h"
#include "table/calendar.h"
#include "table/cell.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { VIEW_BYTES = 16, INLINE_BYTES = 12 };

/* "d:PRECISION,SCALE", with ",BITS" unless those are 128. */
static arrow_format decimal_format(const char *spelling) {
    char *rest = strchr(spelling, ',');
    const long scale = rest ? strtol(rest + 1, &rest, 10) : 0,
               bits = rest && *rest == ',' ? strtol(rest + 1, NULL, 10) : 128;
    return (arrow_format){.kind = bits == 32 || bits == 64 || bits == 128 ? ARROW_DECIMAL : ARROW_UNREADABLE,
                          .bytes = (size_t)bits / 8,
                          .unit = pow(10, (double)scale)};
}

/* A duration or a time of day becomes seconds. A timestamp is in UTC, whatever zone it is shown in. */
arrow_format arrow_format_of(const char *spelling) {
    static const struct {
        const char *start;
        arrow_format format;
    } known[] = {{"n", {ARROW_NULL}},
                 {"b", {ARROW_BOOLEAN}},
                 {"c", {ARROW_SIGNED, 1}},
                 {"s", {ARROW_SIGNED, 2}},
                 {"i", {ARROW_SIGNED, 4}},
                 {"l", {ARROW_SIGNED, 8}},
                 {"C", {ARROW_UNSIGNED, 1}},
                 {"S", {ARROW_UNSIGNED, 2}},
                 {"I", {ARROW_UNSIGNED, 4}},
                 {"L", {ARROW_UNSIGNED, 8}},
                 {"e", {ARROW_REAL, 2}},
                 {"f", {ARROW_REAL, 4}},
                 {"g", {ARROW_REAL, 8}},
                 {"u", {ARROW_STRING, 4}},
                 {"U", {ARROW_STRING, 8}},
                 {"vu", {ARROW_STRING_VIEW}},
                 {"tdD", {ARROW_TIMESTAMP, 4, 1}},
                 {"tdm", {ARROW_TIMESTAMP, 8, 1e3 * DAY_SECONDS}}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_equal(spelling, known[i].start))
            return known[i].format;
    const char *units = "smun", *unit = spelling[0] == 't' && spelling[1] && strchr("sDt", spelling[1]) && spelling[2]
                                            ? strchr(units, spelling[2])
                                            : NULL;
    if (!unit)
        return starts_with(spelling, "d:") ? decimal_format(spelling) : (arrow_format){.kind = ARROW_UNREADABLE};
    const double each_second = pow(1000, (double)(unit - units));
    return spelling[1] == 's' ? (arrow_format){.kind = ARROW_TIMESTAMP,
                                               .bytes = 8,
                                               .unit = each_second * DAY_SECONDS,
                                               .zone = spelling[3] ? spelling + 4 : NULL}
                              : (arrow_format){.kind = ARROW_DECIMAL,
                                               .bytes = spelling[1] == 't' && each_second < 1e6 ? 4 : 8,
                                               .unit = each_second,
                                               .is_seconds = true};
}

static bool bit_at(const arrow_array *array, size_t which, size_t row) {
    const size_t at = (size_t)array->offset + row;
    return ((const uint8_t *)array->buffers[which])[at / 8] >> at % 8 & 1;
}

bool arrow_is_present(const arrow_array *array, size_t row) {
    return array->null_count != array->length && (array->n_buffers == 0 || !array->buffers[0] || bit_at(array, 0, row));
}

static const char *value_at(const arrow_array *array, size_t row, size_t bytes) {
    return (const char *)array->buffers[1] + ((size_t)array->offset + row) * bytes;
}

static uint64_t unsigned_at(const char *value, size_t bytes) {
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes; i++)
        bits |= (uint64_t)(uint8_t)value[i] << 8 * i;
    return bits;
}

static int64_t signed_at(const char *value, size_t bytes) {
    const uint64_t sign = (uint64_t)1 << (8 * bytes - 1) % 64;
    return (int64_t)((unsigned_at(value, bytes) ^ sign) - sign);
}

double arrow_real(const char *value, size_t bytes) {
    float single;
    double wide;
    if (bytes == sizeof wide)
        return *(double *)memcpy(&wide, value, sizeof wide);
    if (bytes == sizeof single)
        return *(float *)memcpy(&single, value, sizeof single);
    const int half = (int)unsigned_at(value, bytes), exponent = half >> 10 & 31, fraction = half & 1023;
    wide = exponent == 31 ? (fraction ? NAN : INFINITY)
           : exponent     ? ldexp(1024 + fraction, exponent - 25)
                          : ldexp(fraction, -24);
    return half >> 15 ? -wide : wide;
}

double arrow_number(arrow_format format, const arrow_array *array, size_t row) {
    if (format.kind == ARROW_NULL)
        return NAN;
    const char *value = value_at(array, row, format.bytes);
    if (format.kind == ARROW_REAL)
        return arrow_real(value, format.bytes);
    if (format.kind == ARROW_UNSIGNED)
        return (double)unsigned_at(value, format.bytes);
    const int64_t low = signed_at(value, size_min(format.bytes, 8));
    const double whole = (double)low + (format.bytes > 8 ? ldexp((double)signed_at(value + 8, 8) + (low < 0), 64) : 0);
    return format.unit > 0 ? whole / format.unit : whole;
}

/* A view is a length, and then either the bytes, or four of them with the number of a buffer and a place in it. */
static slice string_at(arrow_format format, const arrow_array *array, size_t row) {
    if (format.kind == ARROW_STRING) {
        const char *offsets = value_at(array, row, format.bytes);
        const size_t start = unsigned_at(offsets, format.bytes),
                     end = unsigned_at(offsets + format.bytes, format.bytes);
        return start == end ? slice_of("") : (slice){(const char *)array->buffers[2] + start, end - start};
    }
    const char *view = value_at(array, row, VIEW_BYTES);
    const size_t length = unsigned_at(view, 4);
    return (slice){length <= INLINE_BYTES
                       ? view + 4
                       : (const char *)array->buffers[2 + unsigned_at(view + 8, 4)] + unsigned_at(view + 12, 4),
                   length};
}

bool arrow_is_integer(arrow_format format) {
    return format.kind == ARROW_SIGNED || format.kind == ARROW_UNSIGNED ||
           (format.kind == ARROW_DECIMAL && format.unit == 1 && !format.is_seconds);
}

/* printf takes no 128-bit integer, so this writes one as two runs of digits. */
static void append_wide_integer(const char *value, buffer *out) {
    const uint64_t low_part = 10000000000000000000U;
    const bool negative = signed_at(value + 8, 8) < 0;
    const __uint128_t bits = (__uint128_t)unsigned_at(value + 8, 8) << 64 | unsigned_at(value, 8),
                      size = negative ? -bits : bits;
    const uintmax_t high = (uintmax_t)(size / low_part), low = (uintmax_t)(size % low_part);
    buffer_add_text(out, negative ? "-" : "");
    if (high > 0)
        buffer_format(out, "%ju", high);
    buffer_format(out, "%0*ju", high > 0 ? 19 : 1, low);
}

void arrow_append_text(arrow_format format, const arrow_array *array, size_t row, buffer *out) {
    if (format.kind == ARROW_STRING || format.kind == ARROW_STRING_VIEW) {
        text_decode(out, string_at(format, array, row));
    } else if (format.kind == ARROW_BOOLEAN) {
        buffer_add_text(out, bit_at(array, 1, row) ? "true" : "false");
    } else if (format.kind == ARROW_UNSIGNED) {
        buffer_format(out, "%ju", (uintmax_t)unsigned_at(value_at(array, row, format.bytes), format.bytes));
    } else if (arrow_is_integer(format) && format.bytes > sizeof(intmax_t)) {
        append_wide_integer(value_at(array, row, format.bytes), out);
    } else if (arrow_is_integer(format)) {
        buffer_format(out, "%jd", (intmax_t)signed_at(value_at(array, row, format.bytes), format.bytes));
    } else if (!isnan(arrow_number(format, array, row))) {
        buffer_add_text(
            out, (format.kind == ARROW_TIMESTAMP ? date_format : format_exact)(arrow_number(format, array, row)).text);
    }
}
