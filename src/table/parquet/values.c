#include "table/parquet/values.h"

#include "base/float_text.h"
#include "table/arrow_cells.h"
#include "table/calendar.h"
#include "table/cell.h"

#include <stdlib.h>
#include <string.h>

enum { DECIMAL_LIMBS = 8, DECIMAL_TEXT_BYTES = 96, EXACT_POWERS = 22, JULIAN_1970 = 2440588 };
enum { CYCLE_YEARS = 400, CYCLE_DAYS = 146097 }; /* after which the calendar repeats */

static const double powers_of_ten[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

bool declared_is_numeric(declared_type type) {
    return (type.kind >= DECLARED_SIGNED && type.kind <= DECLARED_DECIMAL) || type.kind == DECLARED_TIME ||
           type.kind == DECLARED_DURATION;
}

/* Of 4 or 8 bytes. An unsigned one of 8 keeps its bits. */
static int64_t integer_at(const parquet_field *field, const void *value) {
    int32_t narrow;
    int64_t wide;
    if (field->physical != PHYSICAL_INT32)
        return *(int64_t *)memcpy(&wide, value, sizeof wide);
    memcpy(&narrow, value, sizeof narrow);
    return field->type.kind == DECLARED_UNSIGNED ? (int64_t)(uint32_t)narrow : narrow;
}

static slice bytes_at(const parquet_field *field, const void *value) {
    const carquet_bytes *held = value;
    if (field->physical != PHYSICAL_BYTES)
        return (slice){value, field->value_bytes};
    return held->length > 0 ? (slice){(const char *)held->bytes, (size_t)held->length} : slice_of("");
}

static double real_at(const parquet_field *field, const void *value) {
    return arrow_real(value, field->value_bytes) + 0.0;
}

/* A decimal's digits, without its point. */
typedef struct decimal {
    uint32_t limbs[DECIMAL_LIMBS]; /* its size, from the least significant */
    bool is_negative, is_too_long;
} decimal;

static decimal decimal_at(const parquet_field *field, const void *value) {
    const bool is_integer = field->physical == PHYSICAL_INT32 || field->physical == PHYSICAL_INT64;
    const slice stored = bytes_at(field, value);
    const uint8_t *bytes = (const uint8_t *)stored.bytes;
    decimal result = {.is_negative = stored.length > 0 && bytes[is_integer ? stored.length - 1 : 0] >= 0x80};
    unsigned carry = result.is_negative;
    for (size_t i = 0; i < stored.length; i++, carry >>= 8) {
        carry += bytes[is_integer ? i : stored.length - 1 - i] ^ (result.is_negative ? 0xffU : 0);
        if (i < sizeof result.limbs)
            result.limbs[i / 4] |= (carry & 0xff) << 8 * (i % 4);
        else
            result.is_too_long = result.is_too_long || (carry & 0xff);
    }
    return result;
}

static size_t count_limbs(const decimal *number) {
    size_t count = DECIMAL_LIMBS;
    while (count > 0 && number->limbs[count - 1] == 0)
        count--;
    return count;
}

/* Writes it so that it ends at the end of `text`, and returns where it starts. */
static const char *spell_decimal(decimal number, int scale, char text[DECIMAL_TEXT_BYTES]) {
    if (number.is_too_long)
        return number.is_negative ? "-inf" : "inf";
    char *at = text + DECIMAL_TEXT_BYTES - 1;
    *at = '\0';
    size_t limbs = count_limbs(&number);
    for (int place = 0; limbs > 0 || place <= scale; place++) {
        uint64_t rest = 0;
        for (size_t i = limbs; i-- > 0; rest %= 10) {
            rest = rest << 32 | number.limbs[i];
            number.limbs[i] = (uint32_t)(rest / 10);
        }
        limbs -= limbs > 0 && number.limbs[limbs - 1] == 0;
        if (place == scale && scale > 0)
            *--at = '.';
        *--at = (char)('0' + rest);
    }
    if (number.is_negative)
        *--at = '-';
    return at;
}

/* Correctly rounded, as its text would be. Infinite for an integer that a double cannot hold. */
static double decimal_number(const parquet_field *field, const void *value) {
    const decimal number = decimal_at(field, value);
    const double size = ldexp(number.limbs[1], 32) + number.limbs[0];
    if (!number.is_too_long && count_limbs(&number) <= 2 && size < 0x1p53 && field->type.scale <= EXACT_POWERS)
        return (number.is_negative ? -size : size) / powers_of_ten[field->type.scale];
    char text[DECIMAL_TEXT_BYTES];
    double scanned;
    return number_scan(spell_decimal(number, field->type.scale, text), '.', &scanned) ? scanned : INFINITY;
}

static double number_at(const parquet_field *field, const void *value) {
    if (field->type.kind == DECLARED_REAL)
        return real_at(field, value);
    if (field->type.kind == DECLARED_DECIMAL)
        return decimal_number(field, value);
    return (double)integer_at(field, value) / powers_of_ten[field->type.scale];
}

static void convert_integers(const parquet_field *field, const void *values, size_t count, double *out) {
    const int32_t *narrow = values;
    const int64_t *wide = values;
    const bool is_signed = field->type.kind == DECLARED_SIGNED;
    if (field->physical == PHYSICAL_INT32)
        for (size_t i = 0; i < count; i++)
            out[i] = is_signed ? (double)narrow[i] : (double)(uint32_t)narrow[i];
    else
        for (size_t i = 0; i < count; i++)
            out[i] = is_signed ? (double)wide[i] : (double)(uint64_t)wide[i];
}

/* Its sign is set if the value's size is over `largest`. Unlike a comparison, this can be gathered in vectors. */
static uint64_t excess_bits(double value, double largest) {
    const double room = largest - fabs(isnan(value) ? 0 : value);
    uint64_t bits;
    memcpy(&bits, &room, sizeof bits);
    return bits;
}

bool parquet_numbers(const parquet_field *field, const void *values, size_t count, double *restrict out) {
    const bool is_integer = field->type.kind == DECLARED_SIGNED || field->type.kind == DECLARED_UNSIGNED;
    const double largest = is_integer ? 0x1p53 - 1 : LARGEST_NUMBER;
    uint64_t excess = 0;
    if (field->physical == PHYSICAL_DOUBLE) {
        for (size_t i = 0; i < count; i++) {
            out[i] = ((const double *)values)[i] + 0.0;
            excess |= excess_bits(out[i], largest);
        }
        return excess >> 63 == 0;
    }
    if (is_integer)
        convert_integers(field, values, count, out);
    else if (field->physical == PHYSICAL_FLOAT)
        for (size_t i = 0; i < count; i++)
            out[i] = ((const float *)values)[i] + 0.0;
    else
        for (size_t i = 0; i < count; i++)
            out[i] = number_at(field, (const char *)values + i * field->value_bytes);
    for (size_t i = 0; i < count; i++)
        excess |= excess_bits(out[i], largest);
    return excess >> 63 == 0;
}

double float_as_written(float value) {
    const double size = fabsf(value);
    if (!isfinite(size) || size == floor(size))
        return value;
    if (size < 1e-12)
        return strtod(format_float(value).text, NULL);
    int places = 0;
    while (size * powers_of_ten[places] < 1e5)
        places++;
    for (;; places++) {
        const double rounded = nearbyint(value * powers_of_ten[places]) / powers_of_ten[places];
        if ((float)rounded == value || places == EXACT_POWERS)
            return rounded;
    }
}

static void add_digits(buffer *out, uint64_t value, size_t least_digits) {
    char text[24], *const end = text + sizeof text, *at = end;
    for (; value > 0 || (size_t)(end - at) < least_digits; value /= 10)
        *--at = (char)('0' + value % 10);
    buffer_add(out, at, (size_t)(end - at));
}

static void add_part(buffer *out, char separator, int64_t value, size_t digits) {
    buffer_add(out, &separator, 1);
    add_digits(out, (uint64_t)value, digits);
}

static void add_number(buffer *out, double value) {
    if (fabs(value) < 1e15 && value == floor(value))
        buffer_add_integer(out, (long)value);
    else if (!isnan(value))
        buffer_add_text(out, format_exact(value).text);
}

static int64_t floor_divide(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

static void add_date(buffer *out, int64_t days) {
    const civil_date date = civil_of((double)floor_mod(days, CYCLE_DAYS));
    const int64_t year = date.year + CYCLE_YEARS * floor_divide(days, CYCLE_DAYS);
    buffer_add(out, "-", year < 0);
    add_digits(out, (uint64_t)llabs(year), 4);
    add_part(out, '-', date.month, 2);
    add_part(out, '-', date.day, 2);
}

/* An INT96 is the nanoseconds of a day, and then its Julian number. Spark wraps a far date's microseconds. */
static int64_t timestamp_seconds(const parquet_field *field, const void *value, int64_t *nanos) {
    const int64_t stored = integer_at(field, value), unit = (int64_t)powers_of_ten[field->type.scale];
    if (field->physical != PHYSICAL_INT96) {
        *nanos = floor_mod(stored, unit) * (1000000000 / unit);
        return floor_divide(stored, unit);
    }
    int32_t day;
    memcpy(&day, (const char *)value + sizeof stored, sizeof day);
    const int64_t micros =
        (int64_t)(((uint64_t)day - JULIAN_1970) * (uint64_t)DAY_MICROS + (uint64_t)floor_divide(stored, 1000));
    *nanos = floor_mod(micros, 1000000) * 1000 + floor_mod(stored, 1000);
    return floor_divide(micros, 1000000);
}

/* As date_format and date_format_zoned write a time, but to the nanosecond. */
static void add_timestamp(buffer *out, const parquet_field *field, const void *value) {
    int64_t nanos;
    const int64_t instant = timestamp_seconds(field, value, &nanos);
    const int64_t zone_minutes = lround(time_zone_offset(&field->zone, instant) / 60.0);
    const int64_t local = instant + 60 * zone_minutes, seconds = floor_mod(local, DAY_SECONDS);
    add_date(out, floor_divide(local, DAY_SECONDS));
    if (seconds == 0 && nanos == 0 && !field->type.is_instant)
        return;
    add_part(out, ' ', seconds / 3600, 2);
    add_part(out, ':', seconds / 60 % 60, 2);
    add_part(out, ':', seconds % 60, 2);
    if (nanos > 0)
        add_part(out, '.', nanos % 1000 ? nanos : nanos / 1000, nanos % 1000 ? 9 : 6);
    if (!field->type.is_instant)
        return;
    add_part(out, zone_minutes < 0 ? '-' : '+', llabs(zone_minutes) / 60, 2);
    add_part(out, ':', llabs(zone_minutes) % 60, 2);
}

static bool is_control(char byte) {
    return ((uint8_t)byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r') || byte == '\x7f';
}

/* Some writers do not mark their strings. Other bytes are escaped, so that no two values become one word. */
static void add_binary(buffer *out, slice bytes) {
    bool is_text = utf8_valid(bytes) && (bytes.length == 0 || slice_trim(bytes).length > 0);
    for (size_t i = 0; is_text && i < bytes.length; i++)
        is_text = !is_control(bytes.bytes[i]);
    if (is_text)
        buffer_add(out, bytes.bytes, bytes.length);
    for (size_t i = 0; !is_text && i < bytes.length; i++)
        buffer_format(out, "\\x%02X", (uint8_t)bytes.bytes[i]);
}

static void add_uuid(buffer *out, const uint8_t *bytes) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < 16; i++) {
        buffer_add(out, "-", i == 4 || i == 6 || i == 8 || i == 10);
        buffer_add(out, (const char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2);
    }
}

void parquet_spell(const parquet_field *field, const void *value, buffer *out) {
    char digits[DECIMAL_TEXT_BYTES];
    switch (field->type.kind) {
    case DECLARED_BOOLEAN:
        buffer_add_text(out, *(const uint8_t *)value ? "true" : "false");
        break;
    case DECLARED_SIGNED:
    case DECLARED_DECIMAL:
        buffer_add_text(out, spell_decimal(decimal_at(field, value), field->type.scale, digits));
        break;
    case DECLARED_UNSIGNED:
        add_digits(out, (uint64_t)integer_at(field, value), 1);
        break;
    case DECLARED_REAL:
        add_number(out,
                   field->type.bits == 32 ? float_as_written((float)real_at(field, value)) : real_at(field, value));
        break;
    case DECLARED_DATE:
        add_date(out, integer_at(field, value));
        break;
    case DECLARED_TIMESTAMP:
        add_timestamp(out, field, value);
        break;
    case DECLARED_TIME:
    case DECLARED_DURATION:
        add_number(out, number_at(field, value));
        break;
    case DECLARED_STRING:
        text_decode(out, bytes_at(field, value));
        break;
    case DECLARED_UUID:
        add_uuid(out, value);
        break;
    default:
        add_binary(out, bytes_at(field, value));
    }
}
