#include "table/parquet/writer.h"

#include "base/assert.h"
#include "base/float_text.h"
#include "base/memory.h"
#include "base/openmp.h"
#include "base/scratch_file.h"
#include "table/cell.h"
#include "table/parquet/carquet.h"
#include "table/parquet/cell_types.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A row group's cells take at most this share of the memory that is left. */
enum { GROUP_SHARE = 64, LEAST_GROUP_BYTES = 32 << 10, MOST_GROUP_BYTES = 2 << 20 };

/* A waiting cell is one of these, and then its number, or its text after a length of four bytes. */
typedef enum cell_tag { CELL_TEXT, CELL_FLOAT, CELL_DOUBLE } cell_tag;

typedef struct output_column {
    type_survey survey;
    buffer cells; /* those of the current row group */
} output_column;

struct parquet_writer {
    context *ctx;
    const carquet_api *api;
    table names;            /* has only its columns' names */
    output_column *columns; /* [names.column_count] */
    bool has_header;
    size_t next_column;
    size_t group_rows, group_bytes, most_group_bytes;
    file_path folder;
    scratch_file earlier; /* for each earlier group: its rows, and then each column's length and cells */
};

parquet_writer *parquet_writer_new(context *ctx, const char *path) {
    const carquet_api *api = carquet_load(ctx);
    parquet_writer *writer = api ? allocate(ctx, 1, sizeof *writer) : NULL;
    if (!writer)
        return NULL;
    const size_t share = memory_room_bytes(ctx) / GROUP_SHARE;
    *writer = (parquet_writer){.ctx = ctx,
                               .api = api,
                               .most_group_bytes = size_max(LEAST_GROUP_BYTES, size_min(MOST_GROUP_BYTES, share)),
                               .folder = path_parent(path)};
    writer->earlier.run_folder = writer->folder.text;
    return writer;
}

void parquet_writer_free(parquet_writer *writer) {
    if (!writer)
        return;
    for (size_t i = 0; i < writer->names.column_count; i++)
        buffer_free(&writer->columns[i].cells);
    release(writer->columns);
    table_free(&writer->names);
    scratch_file_close(&writer->earlier);
    release(writer);
}

/* Most readers refuse a file that has a name twice. */
static void add_column(parquet_writer *writer, slice name) {
    context *ctx = writer->ctx;
    const size_t index = writer->names.column_count;
    if (!reserve(ctx, &writer->columns, index + 1, sizeof(output_column)))
        return;
    writer->columns[index] = (output_column){.cells = {.ctx = ctx}};
    const column *added = table_add_column(ctx, &writer->names, name);
    if (added && !slice_is(slice_trim(name), added->name))
        notice(ctx, "the output's column %zu is named \"%s\", as Parquet needs a name of its own for each", index + 1,
               added->name);
}

/* NULL after a failure. */
static output_column *start_cell(parquet_writer *writer, cell_tag tag, size_t bytes) {
    if (!succeeded(writer->ctx))
        return NULL;
    ASSERT(writer->has_header && writer->next_column < writer->names.column_count);
    output_column *column = &writer->columns[writer->next_column++];
    buffer_add(&column->cells, &(char){(char)tag}, 1);
    writer->group_bytes += 1 + bytes;
    return column;
}

void parquet_add_text(parquet_writer *writer, slice text) {
    if (!writer->has_header) {
        add_column(writer, text);
        return;
    }
    const uint32_t length = (uint32_t)text.length;
    output_column *column = start_cell(writer, CELL_TEXT, sizeof length + length);
    if (!column)
        return;
    buffer_add(&column->cells, (const char *)&length, sizeof length);
    buffer_add(&column->cells, text.bytes, length);
    type_survey_add_text(&column->survey, text);
}

void parquet_add_number(parquet_writer *writer, double value, bool is_single) {
    const float single = is_single ? (float)value : 0;
    const size_t bytes = is_single ? sizeof single : sizeof value;
    output_column *column = start_cell(writer, is_single ? CELL_FLOAT : CELL_DOUBLE, bytes);
    if (!column)
        return;
    buffer_add(&column->cells, is_single ? (const char *)&single : (const char *)&value, bytes);
    type_survey_add_number(&column->survey, is_single);
}

void parquet_declare(parquet_writer *writer, declared_type type) {
    if (succeeded(writer->ctx))
        writer->columns[writer->names.column_count - 1].survey.declared = type;
}

void parquet_expect(parquet_writer *writer, slice text) {
    if (!succeeded(writer->ctx))
        return;
    type_survey *survey = &writer->columns[writer->names.column_count - 1].survey;
    type_survey_add_text(survey, text);
    if (cell_is_missing(text, false, NULL)) /* and yet it is a value */
        survey->declared.kind = DECLARED_STRING;
}

static bool set_group_aside(parquet_writer *writer) {
    context *ctx = writer->ctx;
    TRY(keep_going(ctx));
    TRY(scratch_file_append(ctx, &writer->earlier, &writer->group_rows, sizeof(size_t)));
    for (size_t i = 0; i < writer->names.column_count; i++) {
        buffer *cells = &writer->columns[i].cells;
        TRY(scratch_file_append(ctx, &writer->earlier, &cells->length, sizeof(size_t)));
        TRY(scratch_file_append(ctx, &writer->earlier, cells->bytes, cells->length));
        buffer_clear(cells);
    }
    writer->group_rows = writer->group_bytes = 0;
    return true;
}

bool parquet_end_row(parquet_writer *writer) {
    TRY(succeeded(writer->ctx));
    ASSERT(!writer->has_header || writer->next_column == writer->names.column_count);
    writer->group_rows += writer->has_header;
    writer->has_header = true;
    writer->next_column = 0;
    return writer->group_bytes < writer->most_group_bytes || set_group_aside(writer);
}

/* The library's writer, and one column of a row group in the form that it takes. */
typedef struct encoder {
    parquet_writer *source;
    const char *path;
    carquet_writer *writer;
    buffer cells;
    buffer spelt; /* the numbers among a column's strings */
    char *values;
    int16_t *levels;
} encoder;

static bool check(const encoder *encoder, carquet_status status) {
    context *ctx = encoder->source->ctx;
    if (status == CARQUET_OK)
        return succeeded(ctx);
    if (status == CARQUET_OUT_OF_MEMORY)
        return fail_memory(ctx);
    return fail(ctx, SNUG_FAILED, "cannot write %s: %s", encoder->path,
                status == CARQUET_FILE_WRITE ? strerror(errno) : encoder->source->api->status_string(status));
}

/* Returns the next cell's place. A text has the number NaN, and a number no text. */
static const char *take_cell(const char *at, slice *text, double *number) {
    const cell_tag tag = (cell_tag)*at++;
    uint32_t length;
    float single;
    *text = (slice){at, 0};
    if (tag == CELL_DOUBLE) {
        memcpy(number, at, sizeof *number);
        return at + sizeof *number;
    }
    *number = tag == CELL_FLOAT ? *(float *)memcpy(&single, at, sizeof single) : NAN;
    if (tag == CELL_FLOAT)
        return at + sizeof single;
    memcpy(&length, at, sizeof length);
    *text = (slice){at + sizeof length, length};
    return text->bytes + length;
}

/* False for a null. */
static bool convert_value(encoder *encoder, declared_type type, slice text, double number, char *out) {
    if (type.kind == DECLARED_STRING && !isnan(number)) {
        const size_t start = encoder->spelt.length;
        buffer_add_text(&encoder->spelt, format_exact(number).text);
        text = (slice){encoder->spelt.bytes + start, encoder->spelt.length - start};
    }
    if (type.kind == DECLARED_STRING) {
        memcpy(out, &(carquet_bytes){.bytes = (const uint8_t *)text.bytes, .length = (int32_t)text.length},
               sizeof(carquet_bytes));
        return text.length > 0;
    }
    if (isnan(number))
        return cell_convert(type, text, out);
    memcpy(out, type.bits == 64 ? (const void *)&number : &(float){(float)number}, type.bits / 8);
    return true;
}

static bool encode_column(encoder *encoder, size_t index, const char *cells, size_t rows) {
    enum { NUMBER_LETTERS = 32 };
    const parquet_writer *source = encoder->source;
    const declared_type type = type_survey_choice(&source->columns[index].survey);
    const size_t value_bytes = stored_type_of(type).value_bytes;
    TRY(reserve(source->ctx, &encoder->values, rows * value_bytes + MOST_STORED_BYTES, 1));
    TRY(reserve(source->ctx, &encoder->levels, rows, sizeof *encoder->levels));
    buffer_clear(&encoder->spelt);
    if (type.kind == DECLARED_STRING && source->columns[index].survey.has_numbers)
        TRY(buffer_room(&encoder->spelt, rows * NUMBER_LETTERS)); /* so that it does not move */
    char *value = encoder->values;
    for (size_t row = 0; row < rows; row++) {
        slice text;
        double number;
        cells = take_cell(cells, &text, &number);
        encoder->levels[row] = convert_value(encoder, type, text, number, value);
        value += encoder->levels[row] ? value_bytes : 0;
    }
    return check(encoder, source->api->writer_write_batch(encoder->writer, (int32_t)index, encoder->values,
                                                          (int64_t)rows, encoder->levels, NULL));
}

static bool encode_earlier_group(encoder *encoder, size_t *offset) {
    const parquet_writer *source = encoder->source;
    context *ctx = source->ctx;
    size_t rows, length;
    TRY(keep_going(ctx));
    TRY(scratch_file_read(ctx, &source->earlier, offset, &rows, sizeof rows));
    for (size_t i = 0; i < source->names.column_count; i++) {
        TRY(scratch_file_read(ctx, &source->earlier, offset, &length, sizeof length));
        char *cells = buffer_room(&encoder->cells, length);
        TRY(cells && scratch_file_read(ctx, &source->earlier, offset, cells, length));
        TRY(encode_column(encoder, i, cells, rows));
    }
    return check(encoder, source->api->writer_new_row_group(encoder->writer));
}

static bool add_fields(const encoder *encoder, carquet_schema *schema) {
    const parquet_writer *source = encoder->source;
    for (size_t i = 0; i < source->names.column_count; i++) {
        const stored_type stored = stored_type_of(type_survey_choice(&source->columns[i].survey));
        const int32_t length = stored.physical == PHYSICAL_FIXED_BYTES ? (int32_t)stored.value_bytes : 0;
        TRY(check(encoder, source->api->schema_add_column(schema, source->names.columns[i].name, stored.physical,
                                                          stored.logical.id ? &stored.logical : NULL, FIELD_OPTIONAL,
                                                          length, 0)));
    }
    return true;
}

static bool encode_groups(encoder *encoder, carquet_schema *schema, FILE *stream) {
    const parquet_writer *source = encoder->source;
    const carquet_api *api = source->api;
    carquet_writer_options options;
    api->writer_options_init(&options);
    options.codec = CODEC_SNAPPY;
    options.has_own_threads = false;
    carquet_error error = {.code = CARQUET_OUT_OF_MEMORY};
    TRY(add_fields(encoder, schema));
    encoder->writer = api->writer_create_file(stream, schema, &options, &error);
    TRY(encoder->writer || check(encoder, error.code));
    for (size_t offset = 0; offset < source->earlier.bytes;)
        TRY(encode_earlier_group(encoder, &offset));
    for (size_t i = 0; source->group_rows > 0 && i < source->names.column_count; i++)
        TRY(encode_column(encoder, i, source->columns[i].cells.bytes, source->group_rows));
    carquet_writer *finished = encoder->writer;
    encoder->writer = NULL;
    return check(encoder, api->writer_close(finished));
}

static void encode_file(encoder *encoder, FILE *stream) {
    const carquet_api *api = encoder->source->api;
    carquet_meter meter = {.ctx = encoder->source->ctx};
    const void *code;
    memcpy(&code, &api->version, sizeof code);
    const openmp_limit limit = openmp_use_one_thread(code);
    carquet_meter_use(&meter);
    carquet_schema *schema = api->schema_create(NULL);
    if (schema || check(encoder, CARQUET_OUT_OF_MEMORY))
        encode_groups(encoder, schema, stream);
    if (encoder->writer)
        api->writer_abort(encoder->writer);
    if (schema)
        api->schema_free(schema);
    carquet_meter_use(NULL);
    carquet_meter_free(&meter);
    openmp_restore_threads(limit);
}

bool parquet_writer_finish(parquet_writer *writer, const atomic_file *file) {
    context *ctx = writer->ctx;
    encoder encoder = {.source = writer, .path = file->path.text, .cells = {.ctx = ctx}, .spelt = {.ctx = ctx}};
    const int descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    FILE *stream = descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
    if (!stream) {
        check(&encoder, CARQUET_FILE_WRITE);
        if (descriptor >= 0)
            close(descriptor);
        return false;
    }
    encode_file(&encoder, stream);
    if (fclose(stream) != 0)
        check(&encoder, CARQUET_FILE_WRITE);
    buffer_free(&encoder.cells);
    buffer_free(&encoder.spelt);
    release(encoder.values);
    release(encoder.levels);
    return succeeded(ctx);
}
