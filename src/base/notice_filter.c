#include "base/notice_filter.h"

#include "base/files.h"

static void pass_new_notice(void *user, const char *text) {
    notice_filter *filter = user;
    const slice key = filter->key_of ? filter->key_of(text) : slice_of(text);
    const uint64_t hash = (uint64_t)key.length << 32 | checksum(0, key.bytes, key.length);
    for (size_t i = 0; i < filter->count; i++)
        if (filter->hashes[i] == hash)
            return;
    if (filter->count < REMEMBERED_NOTICES)
        filter->hashes[filter->count++] = hash;
    filter->on_notice(filter->user, text);
}

void notice_filter_attach(context *ctx, notice_filter *filter) {
    filter->on_notice = ctx->on_notice;
    filter->user = ctx->notice_user;
    ctx->on_notice = filter->on_notice ? pass_new_notice : NULL;
    ctx->notice_user = filter;
}

void notice_filter_detach(context *ctx, const notice_filter *filter) {
    ctx->on_notice = filter->on_notice;
    ctx->notice_user = filter->user;
}
