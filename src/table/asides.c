#include "table/asides.h"

#include "table/sample.h"

#include <string.h>

enum { JOINED_LINES_TRIED = 8, MOST_SCATTERED_NOTES = 16, QUOTED_LETTERS = 40 };

/* How a record sits in the table's columns. */
typedef struct record_fit {
    const char *end;
    size_t lines, cells, filled, filled_width;
    size_t numbers;       /* or dates */
    size_t fits, misfits; /* in the table's columns of those: numbers, and words */
    slice first;
    cell_look first_look;
    bool repeats_a_cell; /* in the next column */
    bool unclosed_quote;
} record_fit;

static void add_cell(const layout *layout, slice cell, record_fit *fit) {
    const size_t position = fit->cells++;
    const cell_look look = cell_look_of(cell, layout->missing_words);
    const bool numeric = position < layout->names.count && layout->numeric[position];
    if (position == 0) {
        fit->first = cell;
        fit->first_look = look;
    }
    fit->filled += cell.length > 0;
    fit->filled_width = cell.length > 0 ? fit->cells : fit->filled_width;
    fit->numbers += look == LOOKS_NUMERIC;
    fit->fits += numeric && look == LOOKS_NUMERIC;
    fit->misfits += numeric && look == LOOKS_TEXTUAL;
}

/* With `loose_quotes`, a quote that does not close is text. */
static record_fit fit_record(const layout *layout, const char *at, const char *end, bool loose_quotes) {
    record_fit fit = {.lines = 1};
    slice previous = slice_of("");
    for (field cell = {0}; !cell.last;) {
        const char *next = field_scan(at, end, layout->form, &cell);
        if (cell.unclosed_quote && loose_quotes) {
            at = (const char *)memchr(at, '"', (size_t)(end - at)) + 1;
            cell.last = false;
            continue;
        }
        const slice text = slice_trim(cell.text);
        add_cell(layout, text, &fit);
        fit.repeats_a_cell = fit.repeats_a_cell || (text.length > 0 && slices_equal(text, previous));
        fit.unclosed_quote = fit.unclosed_quote || cell.unclosed_quote;
        fit.lines += cell.inner_lines;
        previous = text;
        at = next;
    }
    fit.end = at;
    return fit;
}

static bool is_complete(const layout *layout, const record_fit *fit) {
    return fit->cells >= layout->names.count && fit->filled_width <= layout->names.count;
}

static bool starts_with_prose(const layout *layout, const record_fit *fit) {
    return fit->first_look == LOOKS_TEXTUAL && wordiness_of(fit->first) > layout->first_column_wordiness;
}

/* Whether the first column could not hold the first cell. A number or a date that was cut short is still a row's. */
static bool starts_unlike_rows(const layout *layout, const record_fit *fit) {
    if (!layout->numeric[0])
        return layout->names.count > 1 && starts_with_prose(layout, fit);
    return fit->first_look == LOOKS_TEXTUAL && (!is_digit(fit->first.bytes[0]) || starts_with_prose(layout, fit));
}

/* Whether the record is a note or a title, and could not be a row. That takes less if it is `set_apart` from them. */
static bool is_note(const layout *layout, const record_fit *fit, bool set_apart) {
    if (layout->numeric[0] && fit->first_look == LOOKS_NUMERIC)
        return false;
    const bool unlike = starts_unlike_rows(layout, fit), words_only = fit->fits == 0 && fit->misfits > 0;
    const bool narrow = fit->filled == 1 || fit->filled * 2 <= layout->names.count;
    if (is_complete(layout, fit)) {
        const bool is_labelled_value = layout->numeric[0] && fit->filled == 2 && layout->names.count > 2;
        if (set_apart)
            return unlike && (narrow || is_labelled_value || (words_only && starts_with_prose(layout, fit)));
        return narrow && words_only && layout->numeric[0] && starts_with_prose(layout, fit);
    }
    if (set_apart)
        return words_only || (unlike && (fit->fits == 0 || fit->filled <= 2)) ||
               (fit->filled == 1 && !layout->pad_rows);
    return unlike && fit->fits == 0 && (layout->numeric[0] || fit->filled == 1 || !layout->pad_rows);
}

/* Whether the record and the next have the shape of another table's header and first row. */
static bool heads_table(const layout *layout, const record_fit *fit, const record_fit *next, bool has_title) {
    if (fit->filled < 2 || fit->repeats_a_cell || next->filled < 2 || next->filled_width > fit->filled_width + 1)
        return false;
    if (fit->first_look == LOOKS_NUMERIC)
        return false;
    if (!is_complete(layout, fit))
        return next->cells == fit->cells && (fit->numbers == 0 || has_title);
    if (fit->filled_width < layout->names.count && next->filled_width == fit->filled_width && fit->misfits > 0)
        return fit->numbers == 0;
    return fit->numbers == 0 && fit->misfits >= (has_title ? 1 : 2);
}

static slice line_at(const layout *layout, const char *at, const char *end) {
    slice line = {at, (size_t)((const char *)memchr(at, layout->form.line_end, (size_t)(end - at)) - at)};
    while (line.length > 0 &&
           (line.bytes[line.length - 1] == layout->form.delimiter || line.bytes[line.length - 1] == '\r'))
        line.length--;
    return slice_trim(line);
}

/* The way through the records that follow the last row. */
typedef struct lookahead {
    const layout *layout;
    const char *end;
    bool ends_file, passed_gap;
    size_t notes;
} lookahead;

/* What a record that is not blank shows. SEQUEL_NOTES leaves it open. */
static sequel_kind judge_record(const lookahead *ahead, const char *at, const record_fit *fit) {
    const layout *layout = ahead->layout;
    const bool set_apart = ahead->passed_gap || ahead->notes > 0;
    if (fit->unclosed_quote)
        return ahead->ends_file ? SEQUEL_ROWS : SEQUEL_UNKNOWN;
    if (top_lines_skip(&layout->top_lines, at) && (ahead->notes == 0 || fit->filled > 1))
        return ahead->notes > 0 && ahead->passed_gap ? SEQUEL_TABLE : SEQUEL_ROWS;
    const bool starts_as_row = layout->numeric[0] && fit->first_look == LOOKS_NUMERIC && is_complete(layout, fit);
    if (starts_as_row || (!set_apart && !is_note(layout, fit, false)))
        return SEQUEL_ROWS;
    if (fit->end == ahead->end && !ahead->ends_file)
        return SEQUEL_UNKNOWN;
    const record_fit next = fit->end < ahead->end ? fit_record(layout, fit->end, ahead->end, false) : (record_fit){0};
    const bool note = is_note(layout, fit, true);
    if (heads_table(layout, fit, &next, ahead->notes > 0) && (ahead->notes > 0 || next.numbers > 0 || note))
        return SEQUEL_TABLE;
    /* Under a title, lines such as "mean,3,4" sum up the rows. */
    const bool sums_up = ahead->notes > 0 && ahead->passed_gap && layout->numeric[0] && starts_unlike_rows(layout, fit);
    return note || sums_up ? SEQUEL_NOTES : SEQUEL_ROWS;
}

/* Whether the rest of the file is remarks strewn over a spreadsheet's columns: a few narrow records without a number,
 * of which some start further in, and some put a word in a column of numbers. */
static bool are_scattered_notes(const layout *layout, slice rest) {
    const char *const end = rest.bytes + rest.length;
    size_t notes = 0, misfits = 0, indented = 0;
    for (const char *at = rest.bytes; at < end;) {
        const record_fit fit = fit_record(layout, at, end, false);
        notes += fit.filled > 0;
        if (notes == 0 || notes > MOST_SCATTERED_NOTES || fit.unclosed_quote || fit.numbers > 0 ||
            fit.filled * 2 >= layout->names.count)
            return false;
        misfits += fit.misfits;
        indented += fit.filled > 0 && fit.first.length == 0;
        at = fit.end;
    }
    return notes > 1 && misfits > 0 && indented > 0;
}

sequel sequel_find(const layout *layout, slice text, bool ends_file) {
    if (ends_file && are_scattered_notes(layout, text))
        return (sequel){.kind = SEQUEL_NOTES, .first_line = line_at(layout, text.bytes, text.bytes + text.length)};
    lookahead ahead = {.layout = layout, .end = text.bytes + text.length, .ends_file = ends_file};
    sequel found = {.kind = SEQUEL_ROWS};
    size_t lines = 0, blanks = 0;
    for (const char *at = text.bytes; at < ahead.end;) {
        const record_fit fit = fit_record(layout, at, ahead.end, false);
        found.rows_until = at;
        if (fit.filled == 0 && !fit.unclosed_quote) {
            ahead.passed_gap = ahead.passed_gap || ++blanks > layout->blank_lines_between_rows;
        } else {
            if (ahead.notes == 0) {
                found.first_line = line_at(layout, at, ahead.end);
                found.lines_before = lines;
            }
            found.lines_before_header = lines;
            found.kind = judge_record(&ahead, at, &fit);
            if (found.kind != SEQUEL_NOTES)
                return found;
            ahead.notes++;
        }
        lines += fit.lines;
        at = fit.end;
    }
    /* Of a long run of blank records, only the last has to wait for more text. */
    if (!ends_file && (ahead.notes > 0 || found.rows_until == text.bytes))
        found.kind = SEQUEL_UNKNOWN;
    return found;
}

size_t count_lines(const layout *layout, slice text, size_t *lines) {
    size_t last_line = 0;
    for (const char *at = text.bytes; at < text.bytes + text.length; at++) {
        *lines += *at == layout->form.line_end;
        if ((unsigned char)*at > ' ' && *at != layout->form.delimiter)
            last_line = *lines + 1;
    }
    return last_line;
}

static phrase describe_lines(size_t first, size_t last) {
    return last > first ? format_phrase("lines %zu to %zu", first, last) : format_phrase("line %zu", first);
}

void sequel_announce(context *ctx, const char *path, const sequel *sequel, size_t lines_before, size_t last_line) {
    const phrase lines = describe_lines(lines_before + sequel->lines_before + 1, last_line);
    const phrase start = format_phrase("%.*s", (int)size_min(sequel->first_line.length, 200), sequel->first_line.bytes);
    const phrase quoted = format_shortened(start.text, QUOTED_LETTERS);
    if (sequel->kind == SEQUEL_TABLE)
        notice(ctx, "%s: skipped %s, a second table that starts \"%s\" (--skip-lines %zu reads that one)", path,
               lines.text, quoted.text, lines_before + sequel->lines_before_header);
    else
        notice(ctx, "%s: skipped %s below the table (\"%s\")", path, lines.text, quoted.text);
}

bool joins_rows(const layout *layout, slice record) {
    const char *at = record.bytes, *end = at + record.length;
    size_t rows = 0, others = 0;
    while (at < end && rows + others < JOINED_LINES_TRIED && others < 2) {
        const char *next = (const char *)memchr(at, layout->form.line_end, (size_t)(end - at)) + 1;
        const record_fit fit = fit_record(layout, at, next, true);
        const bool is_row = is_complete(layout, &fit) && fit.misfits <= fit.fits && layout->names.count > 1;
        rows += is_row;
        others += !is_row && fit.filled > 0;
        at = next;
    }
    return rows >= 2 && rows > 3 * others;
}

static void line_tally_merge(line_tally *all, const line_tally *part, size_t lines_before) {
    if (all->count == 0) {
        all->first_line = lines_before + part->first_line;
        all->last_line = lines_before + part->last_line;
    }
    all->count += part->count;
}

void aside_tallies_merge(aside_tallies *all, const aside_tallies *part, size_t lines_before) {
    line_tally_merge(&all->repeated, &part->repeated, lines_before);
    line_tally_merge(&all->padded, &part->padded, lines_before);
    line_tally_merge(&all->emptied, &part->emptied, lines_before);
    line_tally_merge(&all->joined, &part->joined, lines_before);
}

static phrase describe_tally(const line_tally *tally) {
    const phrase lines = describe_lines(tally->first_line, tally->last_line);
    return tally->count > 1 ? format_phrase("%s and %s more", lines.text, format_count(tally->count - 1).text) : lines;
}

void aside_tallies_announce(context *ctx, const char *path, const aside_tallies *tallies) {
    const line_tally *joined = &tallies->joined;
    if (tallies->repeated.count > 0)
        notice(ctx, "%s: skipped a repeated header (%s)", path, describe_tally(&tallies->repeated).text);
    if (tallies->padded.count > 0)
        notice(ctx, "%s: padded %s with missing values (%s)", path,
               format_counted(tallies->padded.count, "short row").text, describe_tally(&tallies->padded).text);
    if (tallies->emptied.count > 0)
        notice(ctx, "%s: left empty %s with more cells than the header, or an open quote (%s)", path,
               format_counted(tallies->emptied.count, "row").text, describe_tally(&tallies->emptied).text);
    if (joined->count == 0)
        return;
    const phrase others = format_phrase(" (and so on in %s)", format_counted(joined->count - 1, "more place").text);
    notice(ctx,
           "%s: lines %zu to %zu look like rows, but quotes on the first and the last join them into one%s; if those "
           "quotes are text, remove them, or write such a cell as \"12\"\" pipe\"",
           path, joined->first_line, joined->last_line, joined->count > 1 ? others.text : "");
}
