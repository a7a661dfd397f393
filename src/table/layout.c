#include "table/layout.h"

#include "base/memory.h"
#include "table/cell.h"
#include "table/formats.h"
#include "table/header.h"

#include <math.h>
#include <string.h>

enum { MAX_TOP_LINES = 8, MIN_PROSE_WORDS = 3, MANY_FRACTIONS = 10 };

/* Names the columns by position, from --columns or from the run. */
static bool take_given_names(context *ctx, const table_source *source, const char *path, size_t width,
                             text_list *names) {
    const text_list *given = source->names;
    bool all = !given || given->count == width;
    bool ok = true;
    for (size_t i = 0; ok && i < (given ? given->count : width); i++)
        if (all || !names_include(source->optional, given->items[i]))
            ok = text_list_add(ctx, names, slice_of(given ? given->items[i] : ""));
    if (!ok || all || names->count == width)
        return ok;
    if (source->optional)
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s has %s and no header that names them, but the run's table had %zu; add a "
                    "header, or name them with --columns",
                    path, format_counted(width, "column").text, given->count);
    return fail(ctx, SNUG_BAD_INPUT, "%s has %s, but --columns names %zu", path, format_counted(width, "column").text,
                given->count);
}

/* A cell such as 1,5 or 1.5 reads under one mark only. */
static char find_decimal(const table_source *source, const sample *sample, size_t first_row) {
    if (source->rules.decimal)
        return source->rules.decimal;
    long point_votes = 0;
    for (size_t record = first_row; record < sample->count; record++) {
        for (size_t position = 0; position < sample->records[record].count; position++) {
            slice text = sample_cell(sample, record, position);
            double value;
            point_votes += number_read(text, '.', &value) - number_read(text, ',', &value);
        }
    }
    if (point_votes != 0)
        return point_votes > 0 ? '.' : ',';
    return (char)(sample->form.delimiter == ',' ? '.' : source->rules.usual_decimal);
}

/* A run that never met a decimal comma says little about a file with semicolons. */
static phrase find_doubtful_number(const sample *sample, size_t first_row) {
    phrase found = {{0}};
    for (size_t record = first_row; record < sample->count; record++) {
        for (size_t position = 0; position < sample->records[record].count; position++) {
            const slice text = sample_cell(sample, record, position);
            double with_point, with_comma;
            if (!number_read(text, '.', &with_point))
                continue;
            if (!number_read(text, ',', &with_comma))
                return (phrase){{0}};
            if (!found.text[0] && with_point != with_comma)
                found = format_phrase("%.*s", (int)size_min(text.length, 40), text.bytes);
        }
    }
    return found;
}

/* A few could be in a footer, and any below a gap could be in another table. */
static bool has_many_fractions(const sample *sample, size_t first_row, size_t position, const layout *layout) {
    size_t count = 0;
    for (size_t record = first_row; record < sample->count && count < MANY_FRACTIONS; record++) {
        if (sample->records[record].count != layout->names.count ||
            (record > first_row && sample_follows_gap(sample, record)))
            break;
        double value;
        const slice text = sample_cell(sample, record, position);
        count += number_scan(text.bytes, layout->decimal == ',' ? ',' : '.', &value) && value != floor(value);
    }
    return count == MANY_FRACTIONS;
}

static void survey_column(const sample *sample, size_t first_row, size_t position, layout *out) {
    bool plain = true;
    for (size_t record = first_row; plain && record < sample->count; record++) {
        slice text = sample_cell(sample, record, position);
        double value;
        plain = cell_is_missing(text, true, out->missing_words) ||
                number_scan(text.bytes, out->decimal == ',' ? ',' : '.', &value) == text.bytes + text.length;
        plain = plain && !(out->ambiguous_points && memchr(text.bytes, '.', text.length));
    }
    out->looks_plain[position] = plain;
    out->has_fractions[position] = plain && has_many_fractions(sample, first_row, position, out);

    size_t looks[3] = {0};
    for (size_t record = first_row; record < sample->count; record++) {
        if (looks[LOOKS_NUMERIC] > 0 && (plain || sample_follows_gap(sample, record)))
            break;
        looks[cell_look_of(sample_cell(sample, record, position), out->missing_words)]++;
    }
    out->numeric[position] = looks[LOOKS_NUMERIC] > 0 && looks[LOOKS_NUMERIC] >= looks[LOOKS_TEXTUAL];
}

/* Learns what the rows are like, so that other lines can be told from them. */
static void survey_rows(const sample *sample, size_t first_row, layout *out) {
    size_t gaps = 0;
    out->first_column_wordiness = MIN_PROSE_WORDS - 1;
    for (size_t record = first_row; record < sample->count; record++) {
        gaps += sample_follows_gap(sample, record);
        const sample_record *row = &sample->records[record];
        const bool is_full = row->count >= out->names.count && row->filled > 1 && row->filled * 2 > out->names.count;
        const size_t wordiness = is_full ? wordiness_of(sample_cell(sample, record, 0)) : 0;
        if (wordiness > out->first_column_wordiness && (gaps == 0 || sample_has_number(sample, record)))
            out->first_column_wordiness = wordiness;
    }
    out->blank_lines_between_rows = gaps > 1 && gaps * 2 > sample->count - first_row;
    for (size_t position = 0; position < out->names.count; position++)
        survey_column(sample, first_row, position, out);
}

/* A row could be a copy of a header that is all numbers, or of the one name over a column of words. */
static bool keep_top_lines(context *ctx, const sample *sample, size_t first_row, layout *out) {
    bool has_words = false;
    for (size_t position = 0; position < sample->records[first_row - 1].count; position++)
        has_words = has_words || sample_look(sample, first_row - 1, position) == LOOKS_TEXTUAL;
    if (!has_words || (sample->width == 1 && !sample->numeric[0]))
        return true;
    for (size_t record = first_row - size_min(first_row, MAX_TOP_LINES); record < first_row; record++) {
        const sample_record *line = &sample->records[record];
        if (line->lines_through == line->lines_before + 1)
            TRY(top_lines_add(ctx, &out->top_lines, (slice){line->begin, (size_t)(line->end - line->begin)}));
    }
    return true;
}

static void drop_repeated_lines(sample *sample, size_t first_row, const layout *layout) {
    size_t kept = first_row;
    for (size_t record = first_row; record < sample->count; record++) {
        if (!top_lines_skip(&layout->top_lines, sample->records[record].begin))
            sample->records[kept++] = sample->records[record];
        else
            sample->records[kept - 1].lines_through = sample->records[record].lines_through;
    }
    sample->count = kept;
}

char layout_line_end(slice head) {
    size_t returns = 0, feeds = 0;
    for (size_t i = 0; i < size_min(head.length, 1 << 16); i++) {
        returns += head.bytes[i] == '\r' && (i + 1 == head.length || head.bytes[i + 1] != '\n');
        feeds += head.bytes[i] == '\n';
    }
    return returns > feeds ? '\r' : '\n';
}

/* Steps over the lines that the user named, and Excel's "sep=;" line. */
static slice skip_preamble(const table_source *source, slice text, layout *out) {
    bool names_delimiter = !source->skip_given && text.length > 5 && starts_with(text.bytes, "sep=") &&
                           (text.bytes[5] == '\r' || text.bytes[5] == '\n');
    if (names_delimiter && !out->form.delimiter)
        out->form.delimiter = text.bytes[4];
    for (; text.length > 0 && out->body_lines_before < source->skip_lines + names_delimiter; out->body_lines_before++) {
        size_t length = (size_t)((const char *)memchr(text.bytes, out->form.line_end, text.length) - text.bytes) + 1;
        text = (slice){text.bytes + length, text.length - length};
    }
    return text;
}

static void place_table(const sample *sample, const header *header, slice head, layout *out) {
    const size_t skipped = out->body_lines_before;
    const sample_record *top = &sample->records[header->first];
    out->title_lines = header->first > 0 ? skipped + top->lines_before : 0;
    out->header_rows = header->rows;
    out->naming_line = header->joined ? 0 : skipped + sample->records[header->naming_row].lines_before + 1;
    out->has_row_names = header->has_row_names;
    out->body_offset = (size_t)((header->rows > 0 ? top[header->rows - 1].end : top->begin) - head.bytes);
    out->body_lines_before += header->rows > 0 ? top[header->rows - 1].lines_through : top->lines_before;
}

/* Without a header, rows that are to be padded are as wide as the widest. */
static size_t width_of_rows(const table_source *source, const sample *sample, size_t first_row) {
    size_t width = sample->width;
    for (size_t record = first_row; source->pad_rows && record < sample->count; record++)
        width = size_max(width, sample->records[record].count);
    return source->pad_rows && source->rename ? size_max(width, source->names->count) : width;
}

static bool lay_out(context *ctx, const table_source *source, const char *path, slice head, sample *sample,
                    layout *out) {
    TRY(sample_take(ctx, skip_preamble(source, head, out), out->form, sample));
    if (sample->count == 0)
        return fail(ctx, SNUG_BAD_INPUT, "%s is empty", path);
    out->form = sample->form;
    sample->missing_words = out->missing_words;

    header header;
    const bool ok = header_find(ctx, source, path, sample, &header);
    out->names = header.names;
    TRY(ok);
    const size_t first_row = header.first + header.rows;
    place_table(sample, &header, head, out);
    if (out->names.count == 0)
        TRY(take_given_names(ctx, source, path, width_of_rows(source, sample, first_row), &out->names));
    if (header.rows > 0) {
        TRY(keep_top_lines(ctx, sample, first_row, out));
        drop_repeated_lines(sample, first_row, out);
    }

    out->decimal = find_decimal(source, sample, first_row);
    out->ambiguous_points = !out->decimal && out->form.delimiter == ';';
    if (!source->rules.decimal && out->decimal == '.' && out->form.delimiter == ';')
        out->doubtful_number = find_doubtful_number(sample, first_row);
    TRY(resize(ctx, &out->looks_plain, out->names.count, sizeof(bool)));
    TRY(resize(ctx, &out->has_fractions, out->names.count, sizeof(bool)));
    TRY(resize(ctx, &out->numeric, out->names.count, sizeof(bool)));
    survey_rows(sample, first_row, out);
    return true;
}

bool layout_find(context *ctx, const table_source *source, const char *path, slice head, layout *out) {
    *out = (layout){.form = {source->delimiter, head.bytes[head.length - 1]},
                    .missing_words = source->rules.missing_words,
                    .pad_rows = source->pad_rows,
                    .spares_bad_rows = source->spares_bad_rows};
    if (!source->skip_given && !source->delimiter)
        TRY(formats_refuse_by_lines(ctx, path, head, out->form.line_end));
    sample sample = {0};
    const bool ok = lay_out(ctx, source, path, head, &sample, out);
    sample_free(&sample);
    return ok;
}

void layout_announce(context *ctx, const char *path, const layout *layout) {
    if (layout->title_lines > 0)
        notice(ctx, "%s: skipped %s above the table (--skip-lines says how many to skip)", path,
               format_counted(layout->title_lines, "line").text);
    if (layout->header_rows > 1) {
        const phrase naming =
            layout->naming_line > 0
                ? format_phrase("line %zu names the columns, and the rest is skipped", layout->naming_line)
                : format_phrase("their labels are joined into names such as \"%.60s\"",
                                layout->names.items[layout->names.count - 1]);
        notice(ctx, "%s: lines %zu to %zu are a header; %s (--header yes takes just one line)", path,
               layout->body_lines_before - layout->header_rows + 1, layout->body_lines_before, naming.text);
    }
    if (layout->doubtful_number.text[0])
        notice(ctx,
               "%s: %s is read as a decimal, as in the run's table; if its point marks thousands, give --decimal comma",
               path, layout->doubtful_number.text);
    if (layout->has_row_names)
        notice(ctx,
               "%s: the header is one name short, so each row's first cell is taken for its name, as the column "
               "\"c1\" (--columns names every column)",
               path);
}

void layout_free(layout *layout) {
    text_list_free(&layout->names);
    text_list_free(&layout->top_lines.lines);
    release(layout->looks_plain);
    release(layout->has_fractions);
    release(layout->numeric);
}
