/* Passes on each of a context's notices only once, for work that is repeated. */
#ifndef SNUG_BASE_NOTICE_FILTER_H
#define SNUG_BASE_NOTICE_FILTER_H

#include "base/context.h"
#include "base/slice.h"

enum { REMEMBERED_NOTICES = 2048 }; /* any others may be given again */

/* It starts zeroed but for `key_of`, and allocates nothing. */
typedef struct notice_filter {
    slice (*key_of)(const char *text); /* the part that a notice is known by; or NULL for all of it */
    snug_notice_callback *on_notice;
    void *user;
    uint64_t hashes[REMEMBERED_NOTICES];
    size_t count;
} notice_filter;

/* Sends the context's notices through the filter, until notice_filter_detach. */
void notice_filter_attach(context *ctx, notice_filter *filter);
/* Sends them where they went before. The filter remembers what it has passed on, and may be attached again. */
void notice_filter_detach(context *ctx, const notice_filter *filter);

#endif
