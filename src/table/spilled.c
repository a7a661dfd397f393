#include "table/spilled.h"

#include "base/memory.h"
#include "table/arrays.h"
#include "table/disk_failure.h"
#include "table/on_disk.h"
#include "table/piped.h"
#include "table/read.h"
#include "table/shared_columns.h"

#include <fts.h>
#include <math.h>
#include <sys/stat.h>

enum {
    /* The columns' dictionaries stay in memory while they take this share of it, or have few words. */
    DICTIONARY_SHARE = 8,
    MOST_DICTIONARY_BYTES = 4 << 20,
    FEW_WORDS = 1024,
    /* A block of fewer rows makes for short writes, so it may grow to this share of the memory. */
    FEW_ROWS = 2048,
    BLOCK_SHARE = 32,
    /* How many times its file a table's cells are likely to take at most. */
    MOST_GROWTH = 8,
    /* A pipe's text stays in memory while it takes this share of what its table may. */
    PIPE_SHARE = 4
};

typedef struct spilled_column {
    spill_array cells; /* its numbers, or its codes */
    size_t rows;
    dictionary known; /* its first words */
    /* Once `known` is full: those, and then each block's other words, whether or not an earlier block had them. */
    spill_array word_bytes, word_starts;
    size_t word_count;
} spilled_column;

typedef struct spiller {
    const table_source *source;
    table *data;
    dictionary names; /* of the columns, as a reader may add or remove one at the end */
    spilled_column *columns;
    spill_array lines;
    size_t *file_starts;
    size_t file_count;
    size_t dictionary_bytes; /* that each column may keep */
    double blocks;           /* about how many there will be */
    column_sharing sharing;
    bool lacks_column; /* which a neighbour was to write */
    bool has_begun;
    bool is_small; /* the reading was ended, as the table will fit in memory */
} spiller;

static bool close_dictionary(context *ctx, spilled_column *out) {
    const dictionary *known = &out->known;
    out->word_count = known->count;
    TRY(spill_array_append(ctx, &out->word_bytes, known->bytes, known->starts[known->count], 1));
    return spill_array_append(ctx, &out->word_starts, known->starts, (known->count + 1) * sizeof(size_t), 1);
}

/* Gives each of the block's words its code in the whole column, where `known` is full. Words that seldom
 * repeat within a block are not worth looking for. */
static bool add_later_words(context *ctx, const spiller *spiller, const dictionary *words, int32_t *codes,
                            spilled_column *out) {
    buffer bytes = {.ctx = ctx};
    size_t *ends = allocate(ctx, words->count, sizeof *ends), added = 0;
    const bool seldom_repeat = 10 * words->count > 9 * spiller->data->rows;
    for (size_t code = 0; ends && code < words->count; code++) {
        const slice word = dictionary_word(words, code);
        codes[code] = seldom_repeat ? NO_WORD : dictionary_find(&out->known, word);
        if (codes[code] != NO_WORD)
            continue;
        codes[code] = (int32_t)out->word_count++;
        buffer_add(&bytes, word.bytes, word.length + 1);
        ends[added++] = out->word_bytes.bytes + bytes.length;
    }
    bool ok = succeeded(ctx);
    if (ok)
        ok = spill_array_append(ctx, &out->word_bytes, bytes.bytes, bytes.length, spiller->blocks);
    if (ok)
        ok = spill_array_append(ctx, &out->word_starts, ends, added * sizeof *ends, spiller->blocks);
    buffer_free(&bytes);
    release(ends);
    return ok;
}

static bool add_words(context *ctx, const spiller *spiller, const dictionary *words, int32_t *codes,
                      spilled_column *out) {
    if (out->word_count == 0 && out->known.count > FEW_WORDS &&
        dictionary_bytes(&out->known) > spiller->dictionary_bytes)
        TRY(close_dictionary(ctx, out));
    if (out->word_count > 0)
        return add_later_words(ctx, spiller, words, codes, out);
    for (size_t code = 0; code < words->count; code++) {
        codes[code] = dictionary_add(ctx, &out->known, dictionary_word(words, code));
        TRY(codes[code] != NO_WORD);
    }
    return true;
}

/* Leaves the block's own codes renumbered. */
static bool append_text(context *ctx, const spiller *spiller, column *column, spilled_column *out) {
    const size_t rows = spiller->data->rows;
    int32_t *codes = allocate(ctx, column->words.count, sizeof *codes);
    const bool ok = codes && add_words(ctx, spiller, &column->words, codes, out);
    for (size_t row = 0; ok && row < rows; row++)
        column->codes[row] = codes[column->codes[row]];
    release(codes);
    return ok && spill_array_append(ctx, &out->cells, column->codes, rows * sizeof *codes, spiller->blocks);
}

static bool find_column(context *ctx, spiller *spiller, const column *column, spilled_column **out) {
    const size_t count = spiller->names.count;
    TRY(reserve(ctx, &spiller->columns, count + 1, sizeof *spiller->columns));
    spiller->columns[count] = (spilled_column){0};
    const int32_t index = dictionary_add(ctx, &spiller->names, slice_of(column->name));
    TRY(index != NO_WORD);
    *out = &spiller->columns[index];
    return true;
}

static bool append_column(context *ctx, spiller *spiller, column *column) {
    const table *data = spiller->data;
    spilled_column *out;
    TRY(find_column(ctx, spiller, column, &out));
    if (out->rows != data->taken_rows)
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s has the column \"%s\" in only some of its files; a table on disk needs the same in all",
                    data->name, column->name);
    out->rows += data->rows;
    if (column->stored_as_text)
        return append_text(ctx, spiller, column, out);
    column->is_borrowed = column_is_borrowed(&spiller->sharing, column, (size_t)(out - spiller->columns));
    if (column->is_borrowed)
        return true;
    if (spiller->sharing.neighbours) /* so that inference finds nothing to change in the copy that they share */
        column_clear_missing_numbers(data, column);
    return spill_array_append(ctx, &out->cells, column->numbers, data->rows * sizeof(double), spiller->blocks);
}

static bool append_block(context *ctx, spiller *spiller) {
    table *data = spiller->data;
    if (data->rows + data->taken_rows > INT32_MAX)
        return fail(ctx, SNUG_DOES_NOT_FIT, "%s has more than 2,147,483,647 rows", data->name);
    for (size_t i = 0; i < data->column_count; i++)
        TRY(append_column(ctx, spiller, &data->columns[i]));
    TRY(reserve(ctx, &spiller->file_starts, data->files.count, sizeof(size_t)));
    for (; spiller->file_count < data->files.count; spiller->file_count++)
        spiller->file_starts[spiller->file_count] = data->taken_rows + data->file_starts[spiller->file_count];
    return !data->lines ||
           spill_array_append(ctx, &spiller->lines, data->lines, data->rows * sizeof *data->lines, spiller->blocks);
}

static bool has_respelt_column(const table *table) {
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].is_respelt)
            return true;
    return false;
}

/* What this process would write of the rows so far. */
static size_t written_bytes(const spiller *spiller) {
    const table *data = spiller->data;
    size_t bytes = table_cell_bytes(data);
    for (size_t i = 0; i < data->column_count; i++)
        bytes -= column_is_borrowed(&spiller->sharing, &data->columns[i], i) ? data->rows * sizeof(double) : 0;
    return bytes;
}

/* The whole table is about `scale` times the rows so far. */
static bool begin_spilling(context *ctx, spiller *spiller, double scale) {
    const table *data = spiller->data;
    size_t text_columns = 0;
    for (size_t i = 0; i < data->column_count; i++)
        text_columns += data->columns[i].stored_as_text;
    spiller->dictionary_bytes =
        size_min(MOST_DICTIONARY_BYTES, memory_room_bytes(ctx) / DICTIONARY_SHARE / size_max(1, text_columns));
    spiller->blocks = scale;
    spiller->has_begun = true;
    const bool may_be_in_memory = !ctx->memory->spill && has_neighbours(spiller->sharing.neighbours) &&
                                  scale * (double)written_bytes(spiller) < (double)spiller->source->most_shared_bytes;
    if (may_be_in_memory && spill_begin_in_memory(ctx, spiller->source->spill))
        return true;
    return spill_begin(ctx, spiller->source->spill, (size_t)(scale * (double)table_cell_bytes(data)));
}

/* Once a column has proved to be text, the rest is read only to find any others. */
static bool take_block(context *ctx, void *user, double scale, bool *is_taken) {
    spiller *spiller = user;
    const table *data = spiller->data;
    const size_t bytes = table_cell_bytes(data);
    if (data->rows < FEW_ROWS && bytes < memory_room_bytes(ctx) / BLOCK_SHARE)
        return true;
    spiller->is_small = !spiller->has_begun && scale * (double)bytes <= (double)spiller->source->most_held_bytes;
    if (spiller->is_small)
        return fail(ctx, SNUG_STOPPED, "the table will fit in memory");
    if (!spiller->has_begun)
        TRY(begin_spilling(ctx, spiller, scale));
    *is_taken = true;
    return has_respelt_column(data) || append_block(ctx, spiller);
}

static bool finish_column(context *ctx, spiller *spiller, column *column) {
    spilled_column *from;
    TRY(find_column(ctx, spiller, column, &from));
    column->spill = spiller->source->spill;
    const size_t index = (size_t)(from - spiller->columns);
    spiller->lacks_column = !column_share(ctx, &spiller->sharing, from->rows, index, &from->cells, column);
    if (column->is_borrowed)
        return !spiller->lacks_column;
    if (!column->stored_as_text)
        return spill_array_finish(ctx, &from->cells, &column->numbers);
    TRY(spill_array_finish(ctx, &from->cells, &column->codes));
    dictionary_free(&column->words);
    if (from->word_count == 0) {
        column->words = from->known;
        from->known = (dictionary){0};
        return column_spill(ctx, column);
    }
    TRY(spill_array_finish(ctx, &from->word_bytes, &column->words.bytes));
    TRY(spill_array_finish(ctx, &from->word_starts, &column->words.starts));
    column->words.count = from->word_count;
    return true;
}

/* Adds the last rows, and gives the table all of them. */
static bool finish_table(context *ctx, spiller *spiller) {
    table *data = spiller->data;
    if (!spiller->has_begun)
        TRY(begin_spilling(ctx, spiller, 1));
    TRY(append_block(ctx, spiller));
    for (size_t i = 0; i < data->column_count; i++)
        TRY(finish_column(ctx, spiller, &data->columns[i]));
    column_sharing_end(&spiller->sharing);
    if (data->lines)
        TRY(spill_array_finish(ctx, &spiller->lines, &data->lines));
    for (size_t file = 0; file < data->files.count; file++)
        data->file_starts[file] = spiller->file_starts[file];
    data->rows += data->taken_rows;
    data->taken_rows = 0;
    return true;
}

static void spiller_free(spiller *spiller) {
    for (size_t i = 0; i < spiller->names.count; i++)
        dictionary_free(&spiller->columns[i].known);
    release(spiller->columns);
    dictionary_free(&spiller->names);
    release(spiller->file_starts);
}

/* One pass over the source. The table is left unfinished if a column is respelt, and empty if it `is_small`. */
static bool read_blocks(context *ctx, const table_source *source, table *out, bool *is_small) {
    spiller spiller = {.source = source, .data = out, .sharing = column_sharing_of(source)};
    const bool is_first_spilled = !ctx->memory->spill;
    table_source in_blocks = *source;
    in_blocks.sink = &(block_sink){.offer = take_block, .user = &spiller};
    bool ok = table_read(ctx, &in_blocks, out);
    if (ok && !has_respelt_column(out) && (spiller.has_begun || table_cell_bytes(out) > source->most_held_bytes))
        ok = finish_table(ctx, &spiller);
    spiller_free(&spiller);
    if (spiller.lacks_column && succeeded(ctx)) {
        notice(ctx, "the ranks of this host could not share one copy of %s, so it is read again", out->name);
        in_blocks = *source;
        in_blocks.neighbours = NULL;
        table_free(out);
        if (is_first_spilled)
            spill_end(ctx, source->spill);
        return read_blocks(ctx, &in_blocks, out, is_small);
    }
    *is_small = spiller.is_small;
    if (!spiller.is_small)
        return ok;
    forget_failure(ctx);
    table_free(out);
    return true;
}

static bool list_text_columns(context *ctx, const table_source *source, const table *table, text_list *out) {
    if (source->text_columns)
        TRY(text_list_extend(ctx, out, source->text_columns));
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].is_respelt)
            TRY(text_list_add(ctx, out, slice_of(table->columns[i].name)));
    return true;
}

/* A column that looked numeric and was not costs a second pass, as it does in memory. */
static bool read_again_as_text(context *ctx, const table_source *source, bool is_first_spilled, table *out) {
    text_list names = {0};
    table_source again = *source;
    again.text_columns = &names;
    again.most_held_bytes = 0;
    const column *amounts = source->amounts ? table_find(out, source->amounts) : NULL;
    again.amounts = amounts && amounts->is_respelt ? NULL : source->amounts;
    bool ok = list_text_columns(ctx, source, out, &names), is_small;
    table_free(out);
    if (is_first_spilled)
        spill_end(ctx, source->spill);
    if (ok)
        ok = read_blocks(ctx, &again, out, &is_small);
    text_list_free(&names);
    if (ok && has_respelt_column(out))
        return fail(ctx, SNUG_FAILED, "%s changed while it was being read", out->name);
    return ok;
}

/* Of a file, or of all that are in a folder. */
static size_t stored_bytes(char *path) {
    size_t bytes = 0;
    FTS *files = fts_open((char *[]){path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; files && (entry = fts_read(files));)
        bytes += entry->fts_info == FTS_F ? (size_t)entry->fts_statp->st_size : 0;
    if (files)
        fts_close(files);
    return bytes;
}

static bool may_be_large(const context *ctx, const table_source *source) {
    const array_list *arrays = source->arrays;
    const table_reader *reader = arrays ? &arrays_reader : reader_of_file(source->paths->items[0]);
    if (reader->most_cell_bytes)
        return reader->most_cell_bytes(ctx, source) >= source->most_held_bytes;
    size_t bytes = arrays ? arrays->count * arrays->items[0].rows * sizeof(double) : 0;
    for (size_t i = 0; !arrays && i < source->paths->count; i++)
        bytes += source->piped ? source->piped->length : stored_bytes(source->paths->items[i]);
    return bytes >= source->most_held_bytes / MOST_GROWTH;
}

bool source_has_pipe(const table_source *source) {
    for (size_t i = 0; !source->arrays && i < source->paths->count; i++)
        if (path_is_pipe(source->paths->items[i]))
            return true;
    return false;
}

const char *source_spill_obstacle(const table_source *source) {
    if (source->rebuilt)
        return "a refit on a run's history";
    if (source_has_pipe(source) && source->paths->count > 1)
        return "reading a pipe together with other files";
    if (source->query && (source->arrays || !reader_of_file(source->paths->items[0])->runs_query))
        return "--query, unless it is of a database,";
    return NULL;
}

static bool read_if_large(context *ctx, const table_source *source, table *out) {
    if (!may_be_large(ctx, source))
        return table_read(ctx, source, out);
    const bool is_first_spilled = !ctx->memory->spill;
    bool is_small;
    TRY(read_blocks(ctx, source, out, &is_small));
    if (is_small || (has_respelt_column(out) && out->taken_rows == 0)) {
        table_free(out);
        return table_read(ctx, source, out);
    }
    return !has_respelt_column(out) || read_again_as_text(ctx, source, is_first_spilled, out);
}

/* Its caller cannot read a pipe again, so a want of disk is dealt with here. */
static bool read_kept_text(context *ctx, const table_source *source, table *out) {
    if (read_if_large(ctx, source, out))
        return true;
    TRY(survive_disk_failure(ctx));
    table_free(out);
    spill_end(ctx, source->spill);
    return table_read(ctx, source, out);
}

/* If its text has to go to disk, so does its table. */
static bool read_piped(context *ctx, table_source source, table *out) {
    buffer text;
    const size_t most_bytes = size_min(source.most_held_bytes, memory_room_bytes(ctx)) / PIPE_SHARE;
    bool ok = pipe_read(ctx, source.paths->items[0], most_bytes, source.spill, &text);
    source.piped = &text;
    source.most_held_bytes = ctx->memory->spill ? 0 : source.most_held_bytes;
    ok = ok && read_kept_text(ctx, &source, out);
    buffer_free(&text);
    return ok;
}

bool table_read_or_spill(context *ctx, const table_source *source, table *out) {
    *out = (table){0};
    if (!source->spill || source_spill_obstacle(source))
        return table_read(ctx, source, out);
    return source_has_pipe(source) ? read_piped(ctx, *source, out) : read_if_large(ctx, source, out);
}
