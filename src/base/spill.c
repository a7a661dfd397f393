#include "base/spill.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The system caches a write as one unit, and maps all of that unit when any of it is touched. */
enum { WRITTEN_BYTES = 64 << 10, LEAST_SPILLED_BYTES = 64 << 10 };

/* Of shared memory: its addresses, as a multiple of the room in the budget, since arrays move as they grow; and how
 * much more than is expected of an array may be held, to fill a huge page. */
enum { SPAN_PER_ROOM = 8, WASTED_FRACTION = 16 };

static const char zeros[WRITTEN_BYTES];

bool spill_begin(context *ctx, spill_file *spill, size_t bytes) {
    if (!spill->memory.bytes)
        TRY(scratch_file_open(ctx, &spill->file, bytes));
    ctx->memory->spill = spill;
    return true;
}

bool spill_begin_in_memory(context *ctx, spill_file *spill) {
    size_t span;
    if (__builtin_mul_overflow(memory_room_bytes(ctx), SPAN_PER_ROOM, &span) ||
        !shared_memory_open(&spill->memory, span))
        return false;
    ctx->memory->spill = spill;
    return true;
}

bool spill_is_open(const spill_file *spill) {
    return spill->file.folder || spill->memory.bytes;
}

void spill_end(context *ctx, spill_file *spill) {
    if (ctx->memory->spill == spill)
        ctx->memory->spill = NULL;
    scratch_file_close(&spill->file);
    shared_memory_close(&spill->memory);
    spill->disk_bytes = 0;
}

/* Writing every byte, and zeros for NULL, finds a full disk now. Through a mapping, that would be a signal. */
static bool write_bytes(context *ctx, const scratch_file *file, size_t offset, const char *bytes, size_t count) {
    for (size_t done = 0, some; done < count; done += some) {
        some = size_min(count - done, WRITTEN_BYTES - (offset + done) % WRITTEN_BYTES);
        TRY(scratch_file_write(ctx, file, offset + done, bytes ? bytes + done : zeros, some));
    }
    ctx->memory->spill->disk_bytes += count;
    return true;
}

/* The block's header is at `offset`. */
static bool map_block(context *ctx, const scratch_file *file, size_t offset, size_t bytes, void **out) {
    void *pages = map_shared(file->descriptor, offset, BLOCK_HEADER_BYTES + bytes);
    if (!pages)
        return fail(ctx, SNUG_DOES_NOT_FIT, "cannot map %s more of a scratch file in %s: %s; %s",
                    format_bytes(bytes).text, file->folder, strerror(errno),
                    errno == ENOMEM ? "a table on disk still takes addresses, so lift ulimit -v, and give --memory"
                                    : "give another --spill-dir");
    *out = block_in_file(pages, bytes);
    block_rest(*out);
    return true;
}

static bool make_block(context *ctx, const void *contents, size_t bytes, void **out) {
    const scratch_file *shared = &ctx->memory->spill->file;
    scratch_file file = {.run_folder = shared->run_folder, .spill_folder = shared->spill_folder};
    bool ok = scratch_file_open(ctx, &file, 0);
    if (ok)
        ok = write_bytes(ctx, &file, BLOCK_HEADER_BYTES, contents, bytes);
    if (ok)
        ok = map_block(ctx, &file, 0, bytes, out);
    scratch_file_close(&file);
    return ok;
}

static bool is_worth_spilling(const context *ctx, size_t bytes) {
    return ctx->memory->spill && !ctx->memory->spill->memory.bytes && bytes >= LEAST_SPILLED_BYTES;
}

void *allocate_spilled(context *ctx, size_t count, size_t item_bytes) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || !is_worth_spilling(ctx, bytes))
        return allocate(ctx, count, item_bytes);
    void *block = NULL;
    make_block(ctx, NULL, bytes, &block);
    return block;
}

static void replace_block(void *slot, void *block) {
    release(block_in_slot(slot));
    memcpy(slot, &block, sizeof block);
}

bool block_spill(context *ctx, void *slot) {
    void *block = block_in_slot(slot);
    if (!block_is_in_file(block) && is_worth_spilling(ctx, block_size(block))) {
        TRY(make_block(ctx, block, block_size(block), &block));
        replace_block(slot, block);
    }
    block_rest(block);
    return true;
}

void block_rest(const void *block) {
    if (block_is_in_file(block))
        madvise((char *)block - BLOCK_HEADER_BYTES, BLOCK_HEADER_BYTES + block_size(block), MADV_DONTNEED);
}

static bool copy_bytes_within(context *ctx, const scratch_file *file, size_t from, size_t to, size_t count) {
    char *piece = allocate(ctx, WRITTEN_BYTES, 1);
    bool ok = piece != NULL;
    for (size_t done = 0, some; ok && done < count; done += some) {
        some = size_min(count - done, WRITTEN_BYTES);
        ok = scratch_file_read(ctx, file, &from, piece, some) && write_bytes(ctx, file, to + done, piece, some);
    }
    release(piece);
    return ok;
}

/* Has the array hold at least its first `bytes` of shared memory, which count its header. */
static bool hold_bytes(context *ctx, spill_array *array, size_t bytes) {
    const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE), held = array->held_bytes;
    const size_t wanted = divide_up(bytes, page_bytes) * page_bytes;
    if (wanted > held)
        TRY(shared_memory_hold(ctx, &ctx->memory->spill->memory, array->offset + held, wanted - held));
    array->held_bytes = size_max(held, wanted);
    return true;
}

static bool append_in_memory(context *ctx, spill_array *array, const void *bytes, size_t count) {
    const size_t end = BLOCK_HEADER_BYTES + array->bytes;
    TRY(hold_bytes(ctx, array, end + count));
    if (count > 0)
        memcpy(ctx->memory->spill->memory.bytes + array->offset + end, bytes, count);
    array->bytes += count;
    return true;
}

/* An empty array at the end of the file. What it does not fill there stays a hole, which takes no disk or memory. */
static spill_array place_array(spill_file *spill, size_t capacity, size_t least_unit) {
    const size_t unit = size_max(least_unit, (size_t)sysconf(_SC_PAGESIZE));
    const size_t offset = divide_up(spill->file.bytes, unit) * unit;
    const size_t span = divide_up(BLOCK_HEADER_BYTES + capacity, unit) * unit;
    spill->file.bytes = offset + span;
    return (spill_array){.offset = offset, .capacity = span - BLOCK_HEADER_BYTES};
}

static bool move_on_disk(context *ctx, spill_array *array, size_t capacity) {
    spill_file *spill = ctx->memory->spill;
    spill_array moved = place_array(spill, capacity, WRITTEN_BYTES);
    moved.bytes = array->bytes;
    TRY(write_bytes(ctx, &spill->file, moved.offset, NULL, BLOCK_HEADER_BYTES));
    if (array->bytes > 0)
        TRY(copy_bytes_within(ctx, &spill->file, array->offset + BLOCK_HEADER_BYTES, moved.offset + BLOCK_HEADER_BYTES,
                              array->bytes));
    *array = moved;
    return true;
}

/* The huge pages that it is likely to fill are taken at once. */
static bool move_in_memory(context *ctx, spill_array *array, size_t capacity, size_t likely_bytes) {
    spill_file *spill = ctx->memory->spill;
    const size_t huge_pages = (likely_bytes + likely_bytes / WASTED_FRACTION) / HUGE_PAGE_BYTES;
    const spill_array old = *array;
    spill_array moved = place_array(spill, capacity, huge_pages ? HUGE_PAGE_BYTES : 0);
    TRY(hold_bytes(ctx, &moved, huge_pages * HUGE_PAGE_BYTES));
    TRY(append_in_memory(ctx, &moved, spill->memory.bytes + old.offset + BLOCK_HEADER_BYTES, old.bytes));
    *array = moved;
    return old.held_bytes == 0 || shared_memory_drop(ctx, &spill->memory, old.offset, old.held_bytes);
}

static bool make_room(context *ctx, spill_array *array, size_t needed_bytes, size_t expected_bytes) {
    const size_t capacity = size_max(2 * needed_bytes, expected_bytes + expected_bytes / 4);
    if (ctx->memory->spill->memory.bytes)
        return move_in_memory(ctx, array, capacity, array->bytes > 0 ? needed_bytes : expected_bytes);
    return move_on_disk(ctx, array, capacity);
}

bool spill_array_append(context *ctx, spill_array *array, const void *bytes, size_t count, double repeats) {
    const spill_file *spill = ctx->memory->spill;
    const size_t total = array->bytes + count;
    if (total > array->capacity)
        TRY(make_room(ctx, array, total, (size_t)(repeats * (double)count)));
    if (spill->memory.bytes)
        return count == 0 || append_in_memory(ctx, array, bytes, count);
    TRY(write_bytes(ctx, &spill->file, array->offset + BLOCK_HEADER_BYTES + array->bytes, bytes, count));
    array->bytes = total;
    return true;
}

/* Borrowed. */
static scratch_file file_of_arrays(const context *ctx) {
    const spill_file *spill = ctx->memory->spill;
    return spill->memory.bytes ? (scratch_file){.folder = "shared memory", .descriptor = spill->memory.descriptor}
                               : spill->file;
}

bool spill_array_finish(context *ctx, spill_array *array, void *slot) {
    void *block;
    if (array->capacity == 0)
        TRY(make_room(ctx, array, 0, 0));
    const size_t kept = divide_up(BLOCK_HEADER_BYTES + array->bytes, HUGE_PAGE_BYTES) * HUGE_PAGE_BYTES;
    if (array->held_bytes > kept)
        TRY(shared_memory_drop(ctx, &ctx->memory->spill->memory, array->offset + kept, array->held_bytes - kept));
    const scratch_file file = file_of_arrays(ctx);
    TRY(map_block(ctx, &file, array->offset, array->bytes, &block));
    replace_block(slot, block);
    *array = (spill_array){0};
    return true;
}

spill_loan spill_array_lend(const context *ctx, const spill_array *array) {
    const int descriptor = file_of_arrays(ctx).descriptor;
    struct stat status = {0};
    fstat(descriptor, &status);
    return (spill_loan){.process = (uint64_t)getpid(),
                        .descriptor = (uint64_t)descriptor,
                        .device = (uint64_t)status.st_dev,
                        .inode = status.st_ino,
                        .offset = array->offset,
                        .bytes = array->bytes};
}

/* The file has no name but that of the lender's descriptor. In another container, that may be some other file's. */
bool spill_array_borrow(context *ctx, const spill_loan *loan, void *slot) {
    const phrase path = format_phrase("/proc/%ju/fd/%ju", (uintmax_t)loan->process, (uintmax_t)loan->descriptor);
    struct stat status;
    if (stat(path.text, &status) != 0 || (uint64_t)status.st_dev != loan->device || status.st_ino != loan->inode)
        return false;
    scratch_file file = {.folder = file_of_arrays(ctx).folder, .descriptor = open(path.text, O_RDWR | O_CLOEXEC)};
    if (file.descriptor < 0)
        return false;
    void *block;
    const bool ok = map_block(ctx, &file, loan->offset, loan->bytes, &block);
    scratch_file_close(&file);
    if (ok)
        replace_block(slot, block);
    return ok;
}
