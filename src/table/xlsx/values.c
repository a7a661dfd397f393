#include "table/xlsx/values.h"

#include "base/float_text.h"
#include "table/calendar.h"
#include "table/date_digits.h"
#include "table/table.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* Serial numbers of days. Excel counts a 29 February 1900, which never was. */
enum { SERIAL_OF_1904 = 1462, FALSE_LEAP_DAY = 60, SERIAL_OF_10000 = 2958466 };
enum { DAY_MILLIS = DAY_SECONDS * 1000 };

/* 27 to 36 and 50 to 58 are East Asia's dates. */
number_format builtin_number_format(size_t id) {
    if (id == 46)
        return SHOWS_DURATION;
    const bool is_date =
        (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 45 && id <= 47) || (id >= 50 && id <= 58);
    return is_date ? SHOWS_DATE : SHOWS_NUMBER;
}

/* Quotes, brackets and the character after \, _ or * are literal, but for [h], [m] and [s], which count past a day. */
number_format custom_number_format(const char *code) {
    number_format found = SHOWS_NUMBER;
    for (const char *at = code; *at && *at != ';'; at++) {
        const size_t units = *at == '[' ? strspn(at + 1, "hHmMsS") : 0;
        if (units > 0 && at[1 + units] == ']')
            return SHOWS_DURATION;
        if (*at == '"' || *at == '[')
            at = strchr(at + 1, *at == '"' ? '"' : ']');
        else if (strchr("\\_*", *at))
            at = at[1] ? at + 1 : NULL;
        else if (strchr("dDmMyYhHsS", *at))
            found = SHOWS_DATE;
        if (!at)
            break;
    }
    return found;
}

static phrase spell_clock(long long millis) {
    const long long size = llabs(millis), seconds = size / 1000;
    const phrase clock =
        format_phrase("%s%02lld:%02lld:%02lld", millis < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60, seconds % 60);
    return size % 1000 ? format_phrase("%s.%03lld", clock.text, size % 1000) : clock;
}

phrase spell_sheet_number(double value, number_format format, bool from_1904) {
    const double serial = value + (from_1904 ? SERIAL_OF_1904 : value > 0 && value < FALSE_LEAP_DAY);
    if (format == SHOWS_NUMBER || !(fabs(serial) < SERIAL_OF_10000) || (format == SHOWS_DATE && serial < 0))
        return format_exact(value);
    const long long millis = llround(value * DAY_MILLIS);
    if (format == SHOWS_DURATION || (millis >= 0 && millis < DAY_MILLIS))
        return spell_clock(millis);
    const long long days_to_add = llround(serial - value) - SERIAL_OF_1970;
    return date_format(time_from_micros((millis + days_to_add * DAY_MILLIS) * 1000));
}

void rich_text_element(rich_text *rich, const char *name, bool starts) {
    if (text_equal(name, "rPh"))
        rich->in_phonetic = starts;
    else if (text_equal(name, "t"))
        rich->in_text = starts && !rich->in_phonetic;
}

void rich_text_add(rich_text *rich, slice text) {
    if (rich->in_text)
        buffer_add(&rich->text, text.bytes, text.length);
}

/* The character that an escape at the start of `text` stands for, or 0. */
static int32_t escaped_character(slice text) {
    if (text.length < strlen("_x0000_") || text.bytes[1] != 'x' || text.bytes[6] != '_' ||
        strspn(text.bytes + 2, "0123456789abcdefABCDEF") != 4)
        return 0;
    const int32_t character = (int32_t)strtol(text.bytes + 2, NULL, 16);
    return utf8proc_codepoint_valid(character) ? character : 0;
}

void add_unescaped(buffer *out, slice text) {
    const char *const end = text.bytes + text.length, *copied = text.bytes;
    for (const char *at = text.bytes; at < end; at++) {
        const int32_t character = *at == '_' ? escaped_character((slice){at, (size_t)(end - at)}) : 0;
        if (character == 0)
            continue;
        utf8proc_uint8_t bytes[4];
        buffer_add(out, copied, (size_t)(at - copied));
        buffer_add(out, (const char *)bytes, (size_t)utf8proc_encode_char(character, bytes));
        copied = at + strlen("_x0000_");
        at = copied - 1;
    }
    buffer_add(out, copied, (size_t)(end - copied));
}
