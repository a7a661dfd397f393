/* Memory that other processes of this host can map, through its descriptor. It has no name, so it goes with the last of
 * them. What is in use is charged to the account of the process that made it, and stays resident there. */
#ifndef SNUG_BASE_SHARED_MEMORY_H
#define SNUG_BASE_SHARED_MEMORY_H

#include "base/context.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* Zeroed, it is closed. */
typedef struct shared_memory {
    int descriptor;
    char *bytes; /* [span], of which only what is held may be touched */
    size_t span, held_bytes;
    void *claim;
} shared_memory;

/* Takes `span` addresses, and as yet no memory. False if the system has no such memory, or limits addresses or files.
 */
bool shared_memory_open(shared_memory *memory, size_t span);
/* Makes `count` more bytes usable, in whole pages. Those that make up whole huge pages are asked to be such. */
bool shared_memory_hold(context *ctx, shared_memory *memory, size_t offset, size_t count);
/* Gives back bytes that were held, and that no other process will read. */
bool shared_memory_drop(context *ctx, shared_memory *memory, size_t offset, size_t count);
/* Other mappings of it keep their contents. */
void shared_memory_close(shared_memory *memory);

/* A shared mapping of a file, placed so that its huge pages can be mapped whole; or NULL, with the cause in errno. */
void *map_shared(int descriptor, size_t offset, size_t count);

#endif
