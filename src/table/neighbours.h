/* Other processes on this host that are reading the same table, and so can split the work.
 *
 * Each reads as it would alone, and they meet at the same points. If ever they are at different points, or one has
 * stopped reading, they all learn so at that meeting, and each goes on alone. So none can be left waiting. */
#ifndef SNUG_TABLE_NEIGHBOURS_H
#define SNUG_TABLE_NEIGHBOURS_H

#include "base/context.h"

enum { MEETING_WORDS = 128, MOST_PARCELS = 128 };

/* Bytes that one of them has, and the others have room for. */
typedef struct parcel {
    size_t sender;
    void *bytes;
    size_t count;
} parcel;

typedef struct neighbours {
    size_t rank, count; /* among them, with this one; at most MEETING_WORDS */
    void *user;
    /* Whether they have not parted. */
    bool (*are_together)(const void *user);
    /* If all give the same `token`, replaces each of MEETING_WORDS by its sum over them. If not, they part. */
    bool (*meet)(void *user, uint64_t token, uint64_t *words);
    /* Straight after a meeting: gives all of them each of at most MOST_PARCELS. */
    bool (*deliver)(context *ctx, void *user, const parcel *parcels, size_t count);
} neighbours;

/* Accepts NULL. */
static inline bool has_neighbours(const neighbours *neighbours) {
    return neighbours && neighbours->are_together(neighbours->user);
}

/* A token that only processes with the very same file or folder at that path have. Anything else, such as a pipe, gives
 * each a token of its own. */
uint64_t neighbours_file_token(const neighbours *neighbours, const char *path);

/* Meets, and returns the least `value` that any has; or after parting, that of this one. */
size_t neighbours_least(const neighbours *neighbours, uint64_t token, size_t value);

/* Meets, and returns whether all are together and `ready`. If one is not, they part. */
bool neighbours_all_ready(const neighbours *neighbours, uint64_t token, bool ready);

#endif
