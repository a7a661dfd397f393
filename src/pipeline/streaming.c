/* Only a whole column shows whether its dates start with the day or the month. So blocks gather until that is known,
 * unless the run remembers an order, and later blocks keep to what earlier ones were read as. */
#include "pipeline/streaming.h"

#include "base/memory.h"
#include "base/notice_filter.h"
#include "table/blocks.h"

#include <string.h>

typedef struct streamer {
    const pipeline *pipeline;
    table *rows;
    block_task *task;
    void *user;
    size_t expected_rows;
    char *date_orders; /* [MAX_COLUMNS]: what each column has been read as, or 0; NULL before the first offer */
    notice_filter notices;
} streamer;

/* A notice about a cell is known by its column, and any other by its text. */
static slice key_of_notice(const char *text) {
    const char *name = strstr(text, ", column \""), *end = name ? strstr(name, "\": ") : NULL;
    return end ? (slice){name, (size_t)(end - name)} : slice_of(text);
}

static bool run_task(context *ctx, streamer *streamer) {
    notice_filter_attach(ctx, &streamer->notices);
    const bool ok = streamer->task(ctx, streamer->user, streamer->expected_rows);
    notice_filter_detach(ctx, &streamer->notices);
    return ok;
}

/* Whether the column's dates are sound, but for the order that nothing shows yet. Others may be left typed. */
static bool lacks_order(context *ctx, const table *rows, column *column, column_form form) {
    context first = context_trial(ctx), second = context_trial(ctx);
    if (form.date_order || column_read_as(&first, rows, column, COLUMN_DATE, form))
        return false;
    form.date_order = 'd';
    const bool is_sound = column_read_as(&second, rows, column, COLUMN_DATE, form);
    column_forget_type(column);
    return is_sound;
}

static bool read_dates(context *ctx, const streamer *streamer, const feature *feature, bool *must_wait) {
    const table *rows = streamer->rows;
    column *column = table_find(rows, feature->name);
    if (!column || !column->stored_as_text || column->type != COLUMN_UNTYPED)
        return true;
    char *order = &streamer->date_orders[column - rows->columns];
    column_form form = feature->form;
    form.date_order = (char)(*order ? *order : form.date_order);
    if (must_wait && lacks_order(ctx, rows, column, form))
        return *must_wait = true;
    TRY(column_read_as(ctx, rows, column, COLUMN_DATE, form));
    if (*order && column->date_order && column->date_order != *order)
        return fail(ctx, SNUG_BAD_INPUT,
                    "the dates of \"%s\" were read with the %s first, but some from %s on start with the %s; correct "
                    "them, or give --date-order %s",
                    column->name, *order == 'd' ? "day" : "month", table_place(rows, 0).text,
                    *order == 'd' ? "month" : "day", *order == 'd' ? "mdy" : "dmy");
    *order = (char)(column->date_order ? column->date_order : form.date_order);
    return true;
}

/* With `must_wait`, which may be NULL, more rows can be had. */
static bool settle_dates(context *ctx, const streamer *streamer, bool *must_wait) {
    const pipeline *pipeline = streamer->pipeline;
    for (const member *member = pipeline->members; member < pipeline->members + pipeline->member_count; member++) {
        const schema *schema = &member->schema;
        for (size_t i = 0; !member->borrows_schema && i < schema->column_count; i++)
            if (schema->columns[i].type == COLUMN_DATE && feature_needs_column(&schema->columns[i]))
                TRY(read_dates(ctx, streamer, &schema->columns[i], must_wait));
    }
    return true;
}

static bool offer_block(context *ctx, void *user, double scale, bool *is_taken) {
    streamer *streamer = user;
    if (!streamer->date_orders) {
        streamer->expected_rows = (size_t)(scale * (double)streamer->rows->rows);
        streamer->date_orders = allocate(ctx, MAX_COLUMNS, 1);
        TRY(streamer->date_orders);
    }
    bool must_wait = false;
    TRY(settle_dates(ctx, streamer, &must_wait));
    *is_taken = !must_wait;
    return must_wait || run_task(ctx, streamer);
}

static bool stream_blocks(context *ctx, streamer *streamer, const table_source *source, prediction_input *input) {
    table_source streamed = *source;
    streamed.sink = &(block_sink){.offer = offer_block, .user = streamer};
    TRY(prediction_input_read(ctx, streamer->pipeline, &streamed, input));
    if (!streamer->date_orders || input->rows.taken_rows == 0)
        return streamer->task(ctx, streamer->user, input->rows.rows);
    if (input->rows.rows == 0)
        return true;
    TRY(settle_dates(ctx, streamer, NULL));
    return run_task(ctx, streamer);
}

bool prediction_input_stream(context *ctx, const pipeline *pipeline, const table_source *source, block_task *task,
                             void *user, prediction_input *input) {
    streamer streamer = {
        .pipeline = pipeline, .rows = &input->rows, .task = task, .user = user, .notices.key_of = key_of_notice};
    const bool ok = stream_blocks(ctx, &streamer, source, input);
    release(streamer.date_orders);
    return ok;
}
