#include "markets/input.h"

#include "markets/conventions.h"
#include "markets/trading_hours.h"

#include <sys/stat.h>

static bool titles_agree(const char *a, const char *b) {
    const double spots[] = {title_spot(a), title_spot(b)};
    const double moments[] = {last_trading_moment(title_moment(a)), last_trading_moment(title_moment(b))};
    return compare_numbers(&spots[0], &spots[1]) == 0 && compare_numbers(&moments[0], &moments[1]) == 0;
}

/* The text above the rows of files that are read whole. It is left empty if they differ on the spot or the time. */
static bool read_shared_title(context *ctx, const table_source *source, buffer *title) {
    bool agree = true;
    for (size_t i = 0; agree && !source->arrays && i < source->paths->count; i++) {
        table_source one = *source;
        one.paths = &(text_list){.items = &source->paths->items[i], .count = 1};
        one.query = NULL;
        struct stat status;
        if (stat(one.paths->items[0], &status) != 0 || !S_ISREG(status.st_mode) || !feed_suits(&one))
            break;
        record_feed feed;
        if (feed_open(&one, ctx, &feed) && i == 0)
            buffer_add_text(title, buffer_text(&feed.title));
        agree = succeeded(ctx) && titles_agree(buffer_text(title), buffer_text(&feed.title));
        feed_close(&feed);
    }
    if (!agree && succeeded(ctx)) {
        notice(ctx, "the files' titles differ on the spot or the time, so none is used");
        buffer_clear(title);
    }
    return succeeded(ctx);
}

bool market_input_open(context *ctx, const table_source *source, market_input *out) {
    *out = (market_input){.streams = feed_suits(source), .title = {.ctx = ctx}};
    if (out->streams)
        return feed_open(source, ctx, &out->feed);
    table_source lenient = *source;
    lenient.pad_rows = lenient.spares_bad_rows = true;
    TRY(table_read(ctx, &lenient, &out->data));
    TRY(read_shared_title(ctx, source, &out->title));
    for (size_t i = 0; i < out->data.column_count; i++)
        TRY(text_list_add(ctx, &out->names, slice_of(out->data.columns[i].name)));
    return true;
}

void market_input_close(market_input *input) {
    feed_close(&input->feed);
    table_free(&input->data);
    text_list_free(&input->names);
    buffer_free(&input->title);
    *input = (market_input){0};
}

const text_list *market_input_names(const market_input *input) {
    return input->streams ? &input->feed.layout.names : &input->names;
}

static bool read_chain(context *ctx, market_input *input, const chain_request *request, chain *out) {
    if (input->streams)
        TRY(feed_to_table(&input->feed, &out->data));
    TRY(chain_find_sides(ctx, request->title, out));
    TRY(chain_read_cells(ctx, request, out));
    return chain_complete(ctx, request, out);
}

bool market_input_read_chain(context *ctx, market_input *input, chain_request request, chain *out) {
    request.title = buffer_text(input->streams ? &input->feed.title : &input->title);
    *out = (chain){.data = input->data};
    input->data = (table){0};
    const bool ok = read_chain(ctx, input, &request, out);
    market_input_close(input);
    return ok;
}
