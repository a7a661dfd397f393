#include "table/time_zone.h"

#include "base/files.h"
#include "base/memory.h"
#include "table/arrow_zone.h"
#include "table/calendar.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { HEADER_BYTES = 44, TYPE_BYTES = 6, MOST_FILE_BYTES = 1 << 20, HOUR_SECONDS = 3600 };

static int64_t big_endian(const char *bytes, size_t count) {
    uint64_t bits = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++)
        bits = bits << 8 | (uint8_t)bytes[i];
    return (int64_t)bits;
}

/* A file has a section with times of 4 bytes, and then one with times of 8. */
typedef struct section {
    size_t changes, types, bytes;
} section;

static bool measure_section(slice file, size_t time_bytes, section *out) {
    if (file.length < HEADER_BYTES || memcmp(file.bytes, "TZif", 4) != 0)
        return false;
    const size_t item_bytes[] = {1, 1, time_bytes + 4, time_bytes + 1, TYPE_BYTES, 1};
    size_t counts[COUNT_OF(item_bytes)], bytes = HEADER_BYTES;
    for (size_t i = 0; i < COUNT_OF(item_bytes); i++) {
        counts[i] = (uint32_t)big_endian(file.bytes + 20 + 4 * i, 4);
        bytes += counts[i] * item_bytes[i];
    }
    *out = (section){.changes = counts[3], .types = counts[4], .bytes = bytes};
    return bytes <= file.length && out->types > 0;
}

static bool take(const char **at, char wanted) {
    const bool is_there = **at == wanted;
    *at += is_there;
    return is_there;
}

static int take_number(const char **at) {
    int value = 0;
    for (int digits = 0; digits < 3 && is_digit(**at); digits++)
        value = 10 * value + *(*at)++ - '0';
    return value;
}

static int32_t take_time(const char **at) {
    const int sign = !take(at, '+') && take(at, '-') ? -1 : 1;
    int32_t seconds = take_number(at) * HOUR_SECONDS;
    for (int unit = 60; unit > 0 && take(at, ':'); unit /= 60)
        seconds += take_number(at) * unit;
    return sign * seconds;
}

static bool take_name(const char **at) {
    const char *start = *at, *end = **at == '<' ? strchr(*at, '>') : NULL;
    *at = end ? end + 1 : *at;
    while (!end && isalpha((unsigned char)**at))
        ++*at;
    return *at > start;
}

static bool take_change(const char **at, clock_change *out) {
    TRY(take(at, ',') && take(at, 'M'));
    out->month = take_number(at);
    TRY(take(at, '.'));
    out->week = take_number(at);
    TRY(take(at, '.'));
    out->weekday = take_number(at);
    out->local_seconds = take(at, '/') ? take_time(at) : 2 * HOUR_SECONDS;
    return out->month >= 1 && out->month <= YEAR_MONTHS && out->week >= 1 && out->week <= 5 && out->weekday < WEEK_DAYS;
}

/* POSIX's form, as in EST5EDT,M3.2.0,M11.1.0, whose offsets are behind UTC. */
static bool read_rule(const char *at, time_zone *zone) {
    TRY(take(&at, '\n') && take_name(&at));
    zone->standard_offset = -take_time(&at);
    if (take_name(&at)) {
        zone->summer_offset = *at == ',' ? zone->standard_offset + HOUR_SECONDS : -take_time(&at);
        TRY(take_change(&at, &zone->summer_start) && take_change(&at, &zone->summer_end));
    }
    return abs(zone->standard_offset) < DAY_SECONDS && abs(zone->summer_offset) < DAY_SECONDS;
}

bool time_zone_parse(context *ctx, slice file, time_zone *out) {
    *out = (time_zone){0};
    section narrow, wide;
    TRY(measure_section(file, 4, &narrow));
    file = (slice){file.bytes + narrow.bytes, file.length - narrow.bytes};
    TRY(measure_section(file, 8, &wide));
    TRY(resize(ctx, &out->changes, wide.changes, sizeof *out->changes));
    TRY(resize(ctx, &out->offsets, wide.changes + 1, sizeof *out->offsets));
    const char *times = file.bytes + HEADER_BYTES, *choices = times + 8 * wide.changes, *types = choices + wide.changes;
    for (size_t i = 0; i <= wide.changes; i++) {
        const size_t type = i > 0 ? (uint8_t)choices[i - 1] : 0;
        TRY(type < wide.types);
        out->offsets[i] = (int32_t)big_endian(types + TYPE_BYTES * type, 4);
        TRY(out->offsets[i] > -DAY_SECONDS && out->offsets[i] < DAY_SECONDS);
        if (i < wide.changes)
            out->changes[i] = big_endian(times + 8 * i, 8);
    }
    out->change_count = wide.changes;
    const int rule_length = (int)size_min(file.length - wide.bytes, sizeof(phrase));
    out->has_rule = read_rule(format_phrase("%.*s", rule_length, file.bytes + wide.bytes).text, out);
    return true;
}

bool time_zone_find(context *ctx, const char *name, time_zone *out) {
    const arrow_zone plain = arrow_zone_of(name, (zone_source){0});
    *out = (time_zone){.has_rule = true, .standard_offset = (int32_t)plain.offsets[0]};
    if (plain.is_fixed)
        return true;
    const char *folder = getenv("TZDIR");
    const file_path path = path_join(folder && *folder ? folder : "/usr/share/zoneinfo", name);
    struct stat status;
    if (strchr(name, '.') || stat(path.text, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    buffer file = {.ctx = ctx};
    const bool ok =
        read_file_within(ctx, path.text, MOST_FILE_BYTES, &file) && time_zone_parse(ctx, buffer_slice(&file), out);
    buffer_free(&file);
    if (!ok)
        time_zone_free(out);
    return ok;
}

/* As a local time, in seconds since 1970. */
static int64_t time_of_change(clock_change change, int year) {
    const double first = civil_to_time((civil_date){.year = year, .month = change.month, .day = 1});
    int day = (int)floor_mod(change.weekday - 1 - (int)weekday_of(first), WEEK_DAYS) + WEEK_DAYS * (change.week - 1);
    day -= day >= month_length(year, change.month) ? WEEK_DAYS : 0;
    return ((int64_t)first + day) * DAY_SECONDS + change.local_seconds;
}

static int32_t offset_by_rule(const time_zone *zone, int64_t instant) {
    if (zone->summer_start.month == 0)
        return zone->standard_offset;
    const int year = civil_of(((double)instant + zone->standard_offset) / DAY_SECONDS).year;
    const int64_t start = time_of_change(zone->summer_start, year) - zone->standard_offset;
    const int64_t end = time_of_change(zone->summer_end, year) - zone->summer_offset;
    const bool is_summer = start < end ? instant >= start && instant < end : instant >= start || instant < end;
    return is_summer ? zone->summer_offset : zone->standard_offset;
}

int32_t time_zone_offset(const time_zone *zone, int64_t instant) {
    size_t passed = 0;
    for (size_t end = zone->change_count; passed < end;) {
        const size_t middle = (passed + end) / 2;
        if (zone->changes[middle] <= instant)
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed == zone->change_count && zone->has_rule)
        return offset_by_rule(zone, instant);
    return zone->offsets ? zone->offsets[passed] : 0;
}

void time_zone_free(time_zone *zone) {
    release(zone->changes);
    release(zone->offsets);
    *zone = (time_zone){0};
}
