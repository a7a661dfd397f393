#include "trees/builtin/pages.h"

#include "base/memory.h"

bool pages_new(context *ctx, const page_layout *layout, scratch_file file, pages *out) {
    *out = (pages){.ctx = ctx, .layout = *layout, .file = file};
    if (layout->disk_bytes > 0)
        TRY(scratch_file_open(ctx, &out->file, layout->disk_bytes));
    out->buffers = allocate(ctx, pool_size(ctx->pool), sizeof *out->buffers);
    TRY(out->buffers);
    out->threads = pool_size(ctx->pool);
    size_t file_bytes = 0;
    for (page_part part = PAGE_NODES; part < PAGE_PARTS; part++) {
        const size_t page_bytes = layout->parts[part].page_bytes, held = layout->parts[part].held_pages;
        const size_t spilled = layout->parts[part].pages - held;
        out->file_offsets[part] = file_bytes;
        file_bytes += spilled * page_bytes;
        out->held[part] = allocate(ctx, held * page_bytes + PAGE_SLACK_BYTES, 1);
        for (size_t worker = 0; spilled > 0 && worker < out->threads; worker++)
            out->buffers[worker][part] = allocate(ctx, page_bytes + PAGE_SLACK_BYTES, 1);
    }
    return succeeded(ctx);
}

void pages_free(pages *pages) {
    for (page_part part = PAGE_NODES; part < PAGE_PARTS; part++) {
        release(pages->held[part]);
        for (size_t worker = 0; worker < pages->threads; worker++)
            release(pages->buffers[worker][part]);
    }
    release(pages->buffers);
    scratch_file_close(&pages->file);
    *pages = (struct pages){0};
}

static bool is_held(const pages *pages, page_slice where) {
    return where.page < pages->layout.parts[where.part].held_pages;
}

/* Within its page. */
static range bytes_of(const pages *pages, page_slice where) {
    const size_t page_bytes = pages->layout.parts[where.part].page_bytes;
    const size_t row_bytes = page_bytes / pages->layout.page_rows;
    return (range){where.rows.begin * row_bytes, where.rows.end ? where.rows.end * row_bytes : page_bytes};
}

static size_t file_offset(const pages *pages, page_slice where) {
    const size_t earlier_pages = where.page - pages->layout.parts[where.part].held_pages;
    return pages->file_offsets[where.part] + earlier_pages * pages->layout.parts[where.part].page_bytes +
           bytes_of(pages, where).begin;
}

void *page_room(const pages *pages, page_slice where) {
    if (!is_held(pages, where))
        return pages->buffers[where.worker][where.part];
    return pages->held[where.part] + where.page * pages->layout.parts[where.part].page_bytes +
           bytes_of(pages, where).begin;
}

void *page_load(const pages *pages, page_slice where) {
    void *room = page_room(pages, where);
    if (!succeeded(pages->ctx))
        return NULL;
    if (is_held(pages, where))
        return room;
    const range bytes = bytes_of(pages, where);
    size_t offset = file_offset(pages, where);
    return scratch_file_read(pages->ctx, &pages->file, &offset, room, bytes.end - bytes.begin) ? room : NULL;
}

bool page_store(const pages *pages, page_slice where) {
    if (is_held(pages, where))
        return true;
    const range bytes = bytes_of(pages, where);
    return scratch_file_write(pages->ctx, &pages->file, file_offset(pages, where), page_room(pages, where),
                              bytes.end - bytes.begin);
}

page_span page_span_of(const page_layout *layout, size_t page) {
    const row_set_kind set = page < layout->pages[TRAINING_SET] ? TRAINING_SET : VALIDATION_SET;
    const size_t within_set = page - (set == TRAINING_SET ? 0 : layout->pages[TRAINING_SET]);
    const range rows = range_chunk(layout->rows[set], layout->page_rows, within_set);
    return (page_span){.set = set,
                       .first_stripe = rows.begin / STRIPE_ROWS,
                       .stripes = divide_up(rows.end - rows.begin, STRIPE_ROWS),
                       .rows = rows.end - rows.begin};
}

page_slice stripe_slice(const page_layout *layout, page_part part, row_set_kind set, size_t own, size_t worker) {
    const range rows = range_chunk(layout->rows[set], STRIPE_ROWS, own);
    const size_t first = rows.begin % layout->page_rows;
    return (page_slice){.part = part,
                        .page =
                            rows.begin / layout->page_rows + (set == TRAINING_SET ? 0 : layout->pages[TRAINING_SET]),
                        .worker = worker,
                        .rows = {first, first + rows.end - rows.begin}};
}

typedef struct filling {
    const pages *pages;
    const binning_request *request;
    const binned_data *bins;
} filling;

/* Another lane's category wraps or overshoots, and so lands in this lane's last slot. */
static void spread_stripe(const page_layout *layout, const binned_feature *binned, const void *stripe, size_t rows,
                          uint8_t *first_row) {
    const size_t row_bytes = layout->row_bytes;
    uint8_t *out = first_row + lane_offset(layout, binned->first_lane);
    for (size_t row = 0; binned->lane_count == 1 && row < rows; row++)
        out[row * row_bytes] = ((const uint8_t *)stripe)[row];
    for (size_t part = 0; binned->lane_count > 1 && part < binned->lane_count; part++) {
        out = first_row + lane_offset(layout, binned->first_lane + part);
        for (size_t row = 0; row < rows; row++)
            out[row * row_bytes] =
                (uint8_t)size_min(((const uint16_t *)stripe)[row] - part * LANE_CATEGORIES, LANE_CATEGORIES);
    }
}

static void fill_page(void *argument, size_t page, size_t worker) {
    const filling *work = argument;
    const page_layout *layout = &work->pages->layout;
    const page_span span = page_span_of(layout, page);
    const page_slice where = {.part = PAGE_BINS, .page = page, .worker = worker};
    uint8_t *bins = page_room(work->pages, where);
    if (!succeeded(work->pages->ctx))
        return;
    for (size_t i = 0; i < span.stripes; i++) {
        for (size_t feature = 0; feature < work->bins->feature_count; feature++) {
            uint16_t stripe[STRIPE_ROWS];
            const size_t rows =
                bins_read_stripe(work->request, work->bins, span.set, span.first_stripe + i, feature, stripe);
            spread_stripe(layout, &work->bins->features[feature], stripe, rows,
                          bins + i * STRIPE_ROWS * layout->row_bytes);
        }
    }
    page_store(work->pages, where);
}

bool pages_fill_bins(const pages *pages, const binning_request *request, const binned_data *bins) {
    filling work = {.pages = pages, .request = request, .bins = bins};
    pool_run(pages->ctx->pool, pages->layout.parts[PAGE_BINS].pages, fill_page, &work);
    return succeeded(pages->ctx);
}
