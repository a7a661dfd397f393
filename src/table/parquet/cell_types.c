#include "table/parquet/cell_types.h"

#include "base/float_text.h"
#include "table/calendar.h"
#include "table/cell.h"

#include <string.h>

enum { MOST_WIDE_DIGITS = 38, EXACT_DIGITS = 15, DATE_LETTERS = 10, NANO_DIGITS = 9 };

/* In the order that they are tried. The first stands for the declared type. */
static const declared_type tried_types[] = {{0},
                                            {.kind = DECLARED_BOOLEAN},
                                            {.kind = DECLARED_SIGNED, .bits = 64},
                                            {.kind = DECLARED_REAL, .bits = 32},
                                            {.kind = DECLARED_REAL, .bits = 64},
                                            {.kind = DECLARED_DATE},
                                            {.kind = DECLARED_TIMESTAMP, .scale = 6},
                                            {.kind = DECLARED_TIMESTAMP, .scale = 6, .is_instant = true},
                                            {.kind = DECLARED_TIMESTAMP, .scale = 9},
                                            {.kind = DECLARED_TIMESTAMP, .scale = 9, .is_instant = true}};
enum { TRIED_SINGLE = 3, TRIED_DOUBLE = 4 };

static size_t count_digits(const char *at, const char *end) {
    size_t count = 0;
    while (at + count < end && is_digit(at[count]))
        count++;
    return count;
}

/* A number as in -12.50, times 10 to the `scale`. A leading zero makes it a code. */
static bool scan_scaled(slice text, size_t scale, size_t most_digits, __int128_t *out) {
    const bool is_negative = text.bytes[0] == '-';
    const char *at = text.bytes + is_negative, *end = text.bytes + text.length;
    const size_t whole = count_digits(at, end), has_point = scale > 0 && at + whole < end && at[whole] == '.';
    const size_t places = count_digits(at + whole + has_point, end);
    if (whole == 0 || (whole > 1 && *at == '0') || at + whole + has_point + places != end || places > scale ||
        whole - (*at == '0') + scale > most_digits)
        return false;
    *out = 0;
    for (size_t i = 0; i < whole + scale; i++)
        *out = 10 * *out + (i < whole + places ? at[i + (i >= whole)] - '0' : 0);
    *out = is_negative ? -*out : *out;
    return true;
}

static bool store_integer(declared_type type, __int128_t value, char *out) {
    const int64_t wide = (int64_t)value;
    const int32_t narrow = (int32_t)value;
    const size_t bytes = stored_type_of(type).physical == PHYSICAL_INT64 ? sizeof wide : sizeof narrow;
    memcpy(out, bytes == sizeof wide ? (const void *)&wide : &narrow, bytes);
    const __int128_t count = (__int128_t)1 << (type.bits ? type.bits : 8 * bytes);
    return type.kind == DECLARED_UNSIGNED ? value >= 0 && value < count : value >= -count / 2 && value < count / 2;
}

/* Without a declared type, only digits that a double gives back count as a number. */
static bool scan_real(slice text, bool is_declared, double *out) {
    char copy[MAX_NUMBER_BYTES];
    if (text.length >= sizeof copy)
        return false;
    memcpy(copy, text.bytes, text.length);
    copy[text.length] = '\0';
    const char *start = copy + (copy[0] == '-');
    if (text_equal(start, "inf")) {
        *out = start > copy ? -INFINITY : INFINITY;
        return true;
    }
    if (*start == '+' || (start[0] == '0' && is_digit(start[1])) ||
        number_scan_any(copy, '.', out) != copy + text.length)
        return false;
    const bool is_short = strcspn(start, "eE") <= EXACT_DIGITS + (size_t)(strchr(start, '.') != NULL);
    const bool may_be_code = strpbrk(start, "eE") && !strpbrk(start, ".+-"); /* as 12E345 is */
    return is_declared || (isfinite(*out) && !may_be_code && (is_short || (strchr(start, '.') && fabs(*out) < 1e15)));
}

/* A date or a time in ISO 8601's form. The fraction of its second is read apart, as a double cannot hold it. */
static bool scan_time(slice text, parsed_date *date, __int128_t *nanos) {
    phrase whole = {{0}};
    if (text.length < DATE_LETTERS || text.length >= sizeof whole.text || text.bytes[4] != '-' || text.bytes[7] != '-')
        return false;
    const char *end = text.bytes + text.length, *point = memchr(text.bytes, '.', text.length);
    const size_t places = point ? count_digits(point + 1, end) : 0;
    const char *rest = point ? point + 1 + places : end;
    const size_t before = (size_t)((point ? point : end) - text.bytes);
    memcpy(whole.text, text.bytes, before);
    memcpy(whole.text + before, rest, (size_t)(end - rest));
    if (places > NANO_DIGITS || (point && before != DATE_LETTERS + strlen(" 00:00:00")) ||
        !date_parse(slice_of(whole.text), (date_rules){0}, date))
        return false;
    *nanos = llround(date->instant * DAY_SECONDS);
    for (size_t i = 0; i < NANO_DIGITS; i++)
        *nanos = 10 * *nanos + (i < places ? point[1 + i] - '0' : 0);
    return true;
}

static bool convert_time(declared_type type, slice text, char *out) {
    parsed_date date;
    __int128_t nanos;
    TRY(scan_time(text, &date, &nanos));
    const int64_t unit = llround(type.kind == DECLARED_DATE ? 1e9 * DAY_SECONDS : pow(10, NANO_DIGITS - type.scale));
    if (date.has_zone != type.is_instant || nanos % unit != 0 || (type.kind == DECLARED_DATE && date.has_time))
        return false;
    return store_integer(type, nanos / unit, out);
}

static bool convert_cell(declared_type type, slice text, bool is_declared, char *out) {
    __int128_t scaled;
    double real;
    switch (type.kind) {
    case DECLARED_BOOLEAN:
        *out = (char)slice_is_folded(text, "true");
        return *out || slice_is_folded(text, "false");
    case DECLARED_SIGNED:
    case DECLARED_UNSIGNED:
        return scan_scaled(text, 0, MOST_WIDE_DIGITS, &scaled) && store_integer(type, scaled, out);
    case DECLARED_DECIMAL:
        TRY(type.precision <= MOST_WIDE_DIGITS && scan_scaled(text, type.scale, type.precision, &scaled));
        for (size_t i = 0; i < MOST_STORED_BYTES; i++)
            out[i] = (char)((__uint128_t)scaled >> 8 * (MOST_STORED_BYTES - 1 - i));
        return true;
    case DECLARED_REAL:
        TRY(scan_real(text, is_declared, &real));
        memcpy(out, type.bits == 64 ? (const void *)&real : &(float){(float)real}, type.bits == 64 ? 8 : 4);
        return true;
    case DECLARED_TIME:
        TRY(scan_real(text, true, &real) && real >= 0 && real <= DAY_SECONDS);
        return store_integer(type, llround(real * pow(10, type.scale)), out);
    case DECLARED_DURATION:
        return convert_cell(tried_types[TRIED_DOUBLE], text, true, out);
    case DECLARED_DATE:
    case DECLARED_TIMESTAMP:
        return convert_time(type, text, out);
    default:
        return false;
    }
}

bool cell_convert(declared_type type, slice text, char out[MOST_STORED_BYTES]) {
    return text.length > 0 && convert_cell(type, text, true, out);
}

void type_survey_add_text(type_survey *survey, slice text) {
    if (survey->declared.kind >= DECLARED_STRING || cell_is_missing(text, false, NULL))
        return;
    char value[MOST_STORED_BYTES];
    survey->has_values = true;
    survey->ruled_out |= 1U << TRIED_SINGLE;
    for (size_t i = 0; i < COUNT_OF(tried_types); i++)
        if (!(survey->ruled_out >> i & 1) && !convert_cell(i ? tried_types[i] : survey->declared, text, i == 0, value))
            survey->ruled_out |= 1U << i;
}

void type_survey_add_number(type_survey *survey, bool is_single) {
    survey->has_values = survey->has_numbers = true;
    survey->ruled_out |= ~(1U << TRIED_DOUBLE | (unsigned)is_single << TRIED_SINGLE);
}

declared_type type_survey_choice(const type_survey *survey) {
    const declared_type strings = {.kind = DECLARED_STRING}, declared = survey->declared;
    if (declared.kind >= DECLARED_STRING)
        return strings;
    if (!survey->has_values)
        return declared.kind == DECLARED_UNKNOWN || declared.precision > MOST_WIDE_DIGITS ? strings : declared;
    for (size_t i = 0; i < COUNT_OF(tried_types); i++)
        if (!(survey->ruled_out >> i & 1))
            return i ? tried_types[i] : declared;
    return strings;
}

static stored_type stored_integer(bool is_wide, logical_type logical) {
    return (stored_type){
        .physical = is_wide ? PHYSICAL_INT64 : PHYSICAL_INT32, .logical = logical, .value_bytes = is_wide ? 8 : 4};
}

stored_type stored_type_of(declared_type type) {
    logical_type logical = {.time = {.unit = type.scale / 3 - 1, .is_utc = type.is_instant}};
    switch (type.kind) {
    case DECLARED_BOOLEAN:
        return (stored_type){.physical = PHYSICAL_BOOLEAN, .value_bytes = 1};
    case DECLARED_SIGNED:
    case DECLARED_UNSIGNED:
        logical = (logical_type){.id = LOGICAL_INTEGER,
                                 .integer = {.bits = (int8_t)type.bits, .is_signed = type.kind == DECLARED_SIGNED}};
        return stored_integer(type.bits == 64, logical);
    case DECLARED_REAL:
    case DECLARED_DURATION:
        return type.kind == DECLARED_REAL && type.bits < 64
                   ? (stored_type){.physical = PHYSICAL_FLOAT, .value_bytes = sizeof(float)}
                   : (stored_type){.physical = PHYSICAL_DOUBLE, .value_bytes = sizeof(double)};
    case DECLARED_DECIMAL:
        logical = (logical_type){.id = LOGICAL_DECIMAL, .decimal = {.precision = type.precision, .scale = type.scale}};
        return (stored_type){.physical = PHYSICAL_FIXED_BYTES, .logical = logical, .value_bytes = MOST_STORED_BYTES};
    case DECLARED_DATE:
        return stored_integer(false, (logical_type){.id = LOGICAL_DATE});
    case DECLARED_TIME:
    case DECLARED_TIMESTAMP:
        logical.id = type.kind == DECLARED_TIME ? LOGICAL_TIME : LOGICAL_TIMESTAMP;
        return stored_integer(type.kind == DECLARED_TIMESTAMP || type.scale > 3, logical);
    default:
        return (stored_type){
            .physical = PHYSICAL_BYTES, .logical = {.id = LOGICAL_STRING}, .value_bytes = sizeof(carquet_bytes)};
    }
}
