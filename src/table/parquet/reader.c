/* The reader of Parquet files, and of folders of them. It goes through each row group a stretch of rows at a time, with
 * the columns dealt out to lanes that run in parallel.
 *
 * An open column holds its dictionary and a page, which may be megabytes. So under a sink only as many stay open as an
 * allowance covers. The others are opened again for each stretch, and the blocks are then longer, to repay that. */
#include "table/reader.h"

#include "base/memory.h"
#include "table/blocks.h"
#include "table/parquet/columns.h"
#include "table/parquet/lane.h"
#include "table/parquet/pandas_hints.h"

enum { LANE_CELLS = 1 << 16, MOST_STREAMING_LANES = 4, WORD_BYTES = 40 };
/* Shares of the memory that is left at the start, and the most that they come to under a sink. */
enum { PAGES_SHARE = 8, FOOTERS_SHARE = 32, LONG_BLOCK_SHARE = 6 };
enum { MOST_PAGE_BYTES = 12 << 20, MOST_FOOTER_BYTES = 4 << 20, LONG_BLOCK_ROWS = 48 << 10 };

typedef struct table_reading {
    context *ctx;
    const carquet_api *api;
    const table_source *source;
    table *table;
    parquet_parts parts;
    size_t total_rows, room_bytes;
    block_offers offers;
    dictionary noticed;
} table_reading;

/* One column's place in the file, and the lane that reads it. */
typedef struct column_task {
    parquet_cursor cursor;
    size_t lane;
} column_task;

typedef struct file_reading {
    table_reading *whole;
    parquet_columns columns;
    parquet_lane *lanes; /* [lane_count] */
    size_t lane_count;
    column_task *tasks; /* [task_count], one for each of the table's columns */
    size_t task_count;
    parquet_stretch stretch;
    atomic_size_t next_turn;
    atomic_bool reopens; /* some column had to close before the end of its row group */
} file_reading;

/* This also finds a file that is cut short before any work is done. */
static bool measure_parts(context *ctx, const carquet_api *api, const parquet_parts *parts, parquet_size *total) {
    for (size_t i = 0; i < parts->paths.count; i++) {
        TRY(keep_going(ctx));
        parquet_lane lane;
        const bool ok =
            parquet_lane_open(ctx, api, parts->paths.items[i], &lane) && parquet_lane_add_groups(&lane, total);
        parquet_lane_close(&lane);
        TRY(ok);
    }
    return true;
}

static size_t most_cell_bytes(const context *ctx, const table_source *source) {
    context trial = context_trial(ctx);
    const carquet_api *api = carquet_load(&trial);
    parquet_parts parts = {0};
    parquet_size total = {0};
    const bool ok =
        api && parquet_parts_list(&trial, source->paths, &parts) && measure_parts(&trial, api, &parts, &total);
    parquet_parts_free(&parts);
    return ok ? (size_t)fmin(total.cell_bytes, 0x1p62) : 0;
}

static bool open_lanes(file_reading *file, size_t rows) {
    const table_reading *whole = file->whole;
    const bool streams = whole->source->sink != NULL;
    const size_t footer_room = size_min(whole->room_bytes / FOOTERS_SHARE, streams ? MOST_FOOTER_BYTES : SIZE_MAX);
    size_t wanted = size_min(pool_size(whole->ctx->pool), streams ? MOST_STREAMING_LANES : SIZE_MAX);
    wanted = size_min(wanted, size_min(file->task_count, rows * file->task_count / LANE_CELLS));
    wanted = size_min(wanted, 1 + footer_room / size_max(1, file->lanes[0].footer_bytes));
    wanted = size_min(wanted, whole->room_bytes / PAGES_SHARE / MOST_FOOTER_BYTES);
    while (file->lane_count < wanted)
        TRY(parquet_lane_open(whole->ctx, whole->api, file->columns.path, &file->lanes[file->lane_count++]));
    return true;
}

/* Each column goes to the lane that has least to do. Text goes first, as it takes far longer. */
static bool deal_columns(file_reading *file) {
    enum { TEXT_COST = 8 };
    const table *table = file->whole->table;
    size_t *loads = allocate(file->whole->ctx, file->lane_count, sizeof *loads);
    TRY(loads);
    for (size_t turn = 0; turn < 2 * file->task_count; turn++) {
        const size_t index = turn < file->task_count ? turn : turn - file->task_count;
        const bool is_text = table->columns[index].stored_as_text;
        if (is_text != (turn < file->task_count))
            continue;
        size_t lane = 0;
        for (size_t other = 1; other < file->lane_count; other++)
            lane = loads[other] < loads[lane] ? other : lane;
        loads[lane] += is_text ? TEXT_COST : 1;
        file->tasks[index] = (column_task){.cursor = {.field = file->columns.origins[index].field}, .lane = lane};
    }
    release(loads);
    return true;
}

static bool fill_column(context *ctx, const table *table, size_t count, const char *word, column *column) {
    if (!column->stored_as_text && *word) {
        TRY(column_store_as_text(ctx, table, column));
        TRY(reserve(ctx, &column->codes, table->rows + count, sizeof *column->codes));
    }
    const int32_t code = column->stored_as_text ? dictionary_add(ctx, &column->words, slice_of(word)) : 0;
    TRY(code != NO_WORD);
    for (size_t row = table->rows; row < table->rows + count; row++)
        if (column->stored_as_text)
            column->codes[row] = code;
        else
            column->numbers[row] = NAN;
    return true;
}

static void read_column(file_reading *file, parquet_lane *lane, size_t index) {
    const table_reading *whole = file->whole;
    const table *table = whole->table;
    const range rows = file->stretch.rows;
    parquet_cursor *cursor = &file->tasks[index].cursor;
    if (!succeeded(whole->ctx))
        return;
    if (!cursor->field) {
        fill_column(whole->ctx, table, rows.end - rows.begin, file->columns.origins[index].word,
                    &table->columns[index]);
        return;
    }
    parquet_cursor_read(lane, cursor, &file->stretch, table, &table->columns[index]);
    const size_t allowance = size_min(whole->room_bytes / PAGES_SHARE, MOST_PAGE_BYTES) / file->lane_count;
    const bool is_done = rows.end == file->stretch.group_rows;
    if (!is_done && lane->meter.bytes <= lane->footer_bytes + allowance)
        return;
    parquet_cursor_close(lane, cursor);
    if (!is_done)
        atomic_store(&file->reopens, true);
}

/* A column that is read in pieces stays with its lane. Otherwise a lane takes whichever is next, from the last, where
 * the target tends to be, and tends to be slow. */
static void read_lane(void *argument, size_t index, size_t worker) {
    (void)worker;
    file_reading *file = argument;
    const range rows = file->stretch.rows;
    const bool is_whole = rows.end - rows.begin == file->stretch.group_rows;
    for (size_t turn; is_whole && (turn = atomic_fetch_add(&file->next_turn, 1)) < file->task_count;)
        read_column(file, &file->lanes[index], file->task_count - 1 - turn);
    for (size_t i = 0; !is_whole && i < file->task_count; i++)
        if (file->tasks[i].lane == index)
            read_column(file, &file->lanes[index], i);
}

static size_t row_bytes(const table *table) {
    size_t bytes = sizeof *table->lines;
    for (const column *column = table->columns; column < table->columns + table->column_count; column++)
        bytes += column->stored_as_text ? sizeof *column->codes : sizeof *column->numbers;
    return bytes;
}

static bool make_room(const table_reading *whole, size_t count) {
    context *ctx = whole->ctx;
    table *table = whole->table;
    const size_t rows = whole->source->sink ? table->rows + count : whole->total_rows;
    bool ok = reserve(ctx, &table->lines, rows, sizeof *table->lines);
    for (column *column = table->columns; ok && column < table->columns + table->column_count; column++)
        ok = column->stored_as_text ? reserve(ctx, &column->codes, rows, sizeof *column->codes)
                                    : reserve(ctx, &column->numbers, rows, sizeof *column->numbers);
    if (ok || table->taken_rows > 0)
        return ok;
    return fail_within(ctx, format_phrase("%.90s is too large to load: its %s would take at least %s", table->name,
                                          format_counted(whole->total_rows, "row").text,
                                          format_bytes(whole->total_rows * row_bytes(table)).text)
                                .text);
}

static bool offer_rows(file_reading *file) {
    table_reading *whole = file->whole;
    const table *table = whole->table;
    const double scale = (double)whole->total_rows / (double)size_max(1, table->taken_rows + table->rows);
    if (atomic_load(&file->reopens))
        whole->offers.least_bytes = size_min(whole->room_bytes / LONG_BLOCK_SHARE, LONG_BLOCK_ROWS * row_bytes(table));
    return block_offers_make(whole->ctx, &whole->offers, whole->table, scale);
}

/* What a row's new words take is known only from the rows before it. */
static size_t choose_stretch_rows(table_reading *whole, size_t word_bytes) {
    const size_t room = block_offers_room(whole->ctx, &whole->offers, whole->table);
    return room == SIZE_MAX ? SIZE_MAX : (room + room / 16) / (row_bytes(whole->table) + word_bytes) + 1;
}

static size_t measure_word_bytes(const table *table) {
    size_t bytes = 0;
    for (const column *column = table->columns; column < table->columns + table->column_count; column++)
        bytes += table->rows > 0 ? dictionary_bytes(&column->words) / table->rows : 0;
    return bytes;
}

static bool read_group(file_reading *file) {
    table_reading *whole = file->whole;
    table *table = whole->table;
    parquet_stretch *stretch = &file->stretch;
    for (stretch->rows.end = 0; stretch->rows.end < stretch->group_rows;) {
        const bool is_first = whole->source->sink && table->taken_rows + table->rows == 0;
        const size_t word_bytes = measure_word_bytes(table);
        TRY(offer_rows(file));
        const size_t count = size_min(stretch->group_rows - stretch->rows.end,
                                      is_first ? FIRST_ROWS : choose_stretch_rows(whole, word_bytes));
        stretch->rows = (range){stretch->rows.end, stretch->rows.end + count};
        TRY(make_room(whole, count));
        atomic_store(&file->next_turn, 0);
        pool_run(whole->ctx->pool, file->lane_count, read_lane, file);
        TRY(succeeded(whole->ctx));
        for (size_t row = stretch->rows.begin; row < stretch->rows.end; row++)
            table->lines[table->rows++] = (uint32_t)(stretch->first_in_file + row + 1);
    }
    stretch->first_in_file += stretch->group_rows;
    return true;
}

static bool start_file(file_reading *file, size_t index, size_t rows) {
    const table_reading *whole = file->whole;
    context *ctx = whole->ctx;
    parquet_columns *columns = &file->columns;
    table *table = whole->table;
    const carquet_reader *reader = file->lanes[0].reader;
    TRY(parquet_fields_read(ctx, whole->api, reader, columns->path, &columns->fields));
    TRY(pandas_hints_follow(ctx, whole->api->reader_find_metadata(reader, "pandas"), rows, &columns->fields));
    TRY(partition_keys_read(ctx, &whole->parts, index, &columns->keys));
    TRY(parquet_columns_match(ctx, columns, table));
    table->file_starts[table->files.count] = table->rows;
    TRY(text_list_add(ctx, &table->files, slice_of(columns->path)));
    file->tasks = allocate(ctx, table->column_count, sizeof(column_task));
    TRY(file->tasks);
    file->task_count = table->column_count;
    TRY(open_lanes(file, rows));
    return deal_columns(file);
}

/* A file without rows is passed over, as its writer may have had no types or columns to give it. */
static bool read_file_rows(file_reading *file, size_t index) {
    const table_reading *whole = file->whole;
    const parquet_lane *first = &file->lanes[file->lane_count++];
    TRY(parquet_lane_open(whole->ctx, whole->api, file->columns.path, &file->lanes[0]));
    parquet_size size = {0};
    TRY(parquet_lane_add_groups(first, &size));
    if (size.rows > whole->total_rows - whole->table->taken_rows - whole->table->rows)
        return fail(whole->ctx, SNUG_FAILED, "%s changed while it was being read", whole->table->name);
    if (size.rows == 0)
        return true;
    TRY(start_file(file, index, size.rows));
    for (parquet_stretch *stretch = &file->stretch; stretch->group < whole->api->reader_num_row_groups(first->reader);
         stretch->group++) {
        parquet_size group = {0};
        TRY(parquet_lane_add_group(first, stretch->group, &group));
        stretch->group_rows = group.rows;
        TRY(read_group(file));
    }
    return true;
}

static bool read_part(table_reading *whole, size_t index) {
    file_reading file = {
        .whole = whole,
        .columns = {.source = whole->source, .path = whole->parts.paths.items[index], .noticed = &whole->noticed},
        .lanes = allocate(whole->ctx, pool_size(whole->ctx->pool), sizeof(parquet_lane))};
    const bool ok = file.lanes && read_file_rows(&file, index);
    for (size_t i = 0; i < file.task_count; i++)
        parquet_cursor_close(&file.lanes[file.tasks[i].lane], &file.tasks[i].cursor);
    for (size_t i = 0; i < file.lane_count; i++)
        parquet_lane_close(&file.lanes[i]);
    release(file.lanes);
    release(file.tasks);
    parquet_columns_free(&file.columns);
    return ok;
}

static bool read_parts(table_reading *whole) {
    context *ctx = whole->ctx;
    table *table = whole->table;
    TRY(parquet_parts_list(ctx, whole->source->paths, &whole->parts));
    parquet_size total = {0};
    TRY(measure_parts(ctx, whole->api, &whole->parts, &total));
    whole->total_rows = total.rows;
    if (total.rows > INT32_MAX)
        return fail(ctx, SNUG_DOES_NOT_FIT, "%s has more than 2,147,483,647 rows", table->name);
    TRY(resize(ctx, &table->file_starts, whole->parts.paths.count, sizeof(size_t)));
    table->lacks_query_input = allocate(ctx, whole->parts.paths.count, sizeof(bool));
    TRY(table->lacks_query_input);
    for (size_t i = 0; i < whole->parts.paths.count; i++)
        TRY(read_part(whole, i));
    return true;
}

static bool read_parquet(context *ctx, const table_source *source, table *out) {
    table_reading whole = {.ctx = ctx,
                           .api = carquet_load(ctx),
                           .source = source,
                           .table = out,
                           .room_bytes = memory_room_bytes(ctx),
                           .offers = {.sink = source->sink}};
    if (!whole.api)
        return fail_within(ctx, out->name);
    if (source->sheet)
        notice(ctx, "%s is not a workbook, so --sheet is not used for it", out->name);
    out->has_typed_files = true;
    out->rules.decimal = '\0';
    out->rules.usual_decimal = '.';
    const bool ok = read_parts(&whole);
    parquet_parts_free(&whole.parts);
    dictionary_free(&whole.noticed);
    return ok;
}

const table_reader parquet_reader = {.format = "Parquet",
                                     .accepts = parquet_has_signature,
                                     .accepts_folder = parquet_folder_suits,
                                     .read = read_parquet,
                                     .most_cell_bytes = most_cell_bytes,
                                     .reads_several = true};
