/* The offsets of a time zone, from the system's database. The C library gives them only for the process's own zone. */
#ifndef SNUG_TABLE_TIME_ZONE_H
#define SNUG_TABLE_TIME_ZONE_H

#include "base/buffer.h"

/* A yearly change of the clocks: on that weekday (0 for Sunday) in that week (5 for the last) of the month. */
typedef struct clock_change {
    int month, week, weekday;
    int32_t local_seconds;
} clock_change;

/* Zeroed, it is UTC. Offsets are in seconds ahead of UTC. */
typedef struct time_zone {
    int64_t *changes; /* [change_count]: seconds since 1970, in order */
    int32_t *offsets; /* [change_count + 1]: before each change, and after the last */
    size_t change_count;
    /* What holds after the last change, if `has_rule`. Without a summer time, the months are 0. */
    bool has_rule;
    int32_t standard_offset, summer_offset;
    clock_change summer_start, summer_end;
} time_zone;

/* Finds UTC, an offset such as +09:00, or a name such as America/New_York. False, with no failure, if it is unknown.
 * Free `out` in any case. */
bool time_zone_find(context *ctx, const char *name, time_zone *out);
/* The same, from the bytes of a TZif file (RFC 8536). */
bool time_zone_parse(context *ctx, slice file, time_zone *out);
/* The offset at an instant, which is in seconds since 1970. */
int32_t time_zone_offset(const time_zone *zone, int64_t instant);
/* Frees the zone, and leaves it UTC. */
void time_zone_free(time_zone *zone);

#endif
