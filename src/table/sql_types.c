#include "table/sql_types.h"

#include "base/memory.h"
#include "table/date_column.h"
#include "table/numerals.h"
#include "table/sql.h"

#include <stdlib.h>
#include <string.h>

/* The type that a column had in the run's own table, or NULL. */
static const char *saved_type(const table_source *source, const char *name) {
    for (size_t i = 0; source->typed_names && i < size_min(source->typed_names->count, source->types->count); i++)
        if (slice_is_folded(slice_of(name), source->typed_names->items[i]) && *source->types->items[i])
            return source->types->items[i];
    return NULL;
}

static bool infer_saved_dates(context *ctx, const table *text, column *column, const char *saved) {
    const char *from = strstr(saved, " from ");
    const long first_year = from ? strtol(from + strlen(" from "), NULL, 10) : 0;
    const char order = (char)(strstr(saved, " dmy") ? 'd' : strstr(saved, " mdy") ? 'm' : '\0');
    column->dates.style.first_year = first_year >= 1000 && first_year <= 9900 ? (int)first_year : POSIX_FIRST_YEAR;
    TRY(column_infer(ctx, text, column, COLUMN_DATE, order));
    if (!strstr(saved, " zoned")) { /* that run's query saw UTC */
        release(column->dates.zone_minutes);
        column->dates.zone_minutes = NULL;
    }
    return true;
}

static bool infer_as_saved(context *ctx, const table *text, column *column, const char *saved) {
    if (starts_with(saved, "date"))
        return infer_saved_dates(ctx, text, column, saved);
    const char *detail = strchr(saved, ' ') ? strchr(saved, ' ') + 1 : "";
    column->verbatim = text_equal(detail, "verbatim");
    column->unit = time_unit_named(detail);
    return column_infer(ctx, text, column, starts_with(saved, "number") ? COLUMN_NUMBER : COLUMN_CATEGORY, 0);
}

/* Whether some word is all digits, with at least `min_digits`, and perhaps a leading zero. */
static bool has_digits(const column *column, size_t min_digits, bool leading_zero) {
    for (size_t code = 0; code < column->words.count; code++) {
        slice word = slice_trim(dictionary_word(&column->words, code));
        if (word.length >= min_digits && strspn(word.bytes, "0123456789") == word.length &&
            (!leading_zero || word.bytes[0] == '0'))
            return true;
    }
    return false;
}

/* Whether it may be joined to the dates of --time, which names either it or the column before. */
static bool may_join_time(const table_source *source, const table *text, const column *column) {
    const char *names = source->time_names;
    if (!names || text->rules.version_1)
        return false;
    return sql_mentions(names, column->name) || table_find(text, names) == column - (column > text->columns);
}

/* An id such as 007, or one too long for a double, stays text; a month such as 07 is a number. */
static bool stays_text(context *ctx, const table_source *source, const table *text, const column *column) {
    if (names_include(source->text_in_query, column->name) || has_digits(column, 3, true) ||
        has_digits(column, 16, false) ||
        (may_join_time(source, text, column) && column_holds_times_of_day(text, column)))
        return true;
    if (!column->verbatim)
        return false;
    const numerals found = numerals_count(text, column);
    if (column->holds_strings)
        return numerals_stay_strings(ctx, text, column, &found);
    if (found.numbers > found.of_form[NUMBER_PLAIN])
        return true;
    return found.numbers > 0 && (found.others + found.markers > 0 || numerals_share_values(ctx, column));
}

/* Has the query see a column in the unit, century and spellings of the run's own. Returns its order of day and month.
 */
static char follow_run(const table_source *source, column *column) {
    for (const named_form *known = source->forms; known && known < source->forms + source->form_count; known++) {
        if (!slice_is_folded(slice_of(column->name), known->name))
            continue;
        column->unit = known->form.unit;
        column->dates.style.first_year = known->form.dates.first_year;
        column->verbatim = column->verbatim || known->form.verbatim;
        return known->form.date_order;
    }
    return 0;
}

typedef struct cell_census {
    size_t present, numbers, by_day, by_month, ambiguous;
} cell_census;

static bool is_number(const table *text, slice word) {
    double value;
    const char decimal = (char)(text->rules.decimal ? text->rules.decimal : text->rules.usual_decimal);
    return (decimal != ',' && number_read(word, '.', &value) && isfinite(value)) ||
           (decimal != '.' && number_read(word, ',', &value) && isfinite(value));
}

static cell_census take_census(const table *text, const column *column) {
    cell_census found = {0};
    for (size_t row = 0; row < text->rows; row++) {
        const slice word = slice_trim(column_word(column, row));
        if (cell_is_missing(word, true, text->rules.missing_words))
            continue;
        found.present++;
        if (is_number(text, word) && !memchr(word.bytes, ':', word.length)) {
            found.numbers++;
            continue;
        }
        double by_day = NAN, by_month = NAN;
        found.by_day += text->rules.date_order != 'm' && date_read(word, 'd', &by_day);
        found.by_month += text->rules.date_order != 'd' && date_read(word, 'm', &by_month);
        found.ambiguous += islessgreater(by_day, by_month) != 0;
    }
    return found;
}

static bool empty_stray_words(context *ctx, const table *text, column *column) {
    const int32_t blank = dictionary_add(ctx, &column->words, slice_of(""));
    TRY(blank != NO_WORD);
    size_t count = 0;
    phrase first = {{0}};
    for (size_t row = 0; row < text->rows; row++) {
        const slice word = slice_trim(column_word(column, row));
        if (cell_is_missing(word, true, text->rules.missing_words) || is_number(text, word))
            continue;
        if (count++ == 0)
            first = format_phrase("%.150s, column \"%.40s\": \"%.*s\"", table_place(text, row).text, column->name,
                                  (int)size_min(word.length, 40), word.bytes);
        column->codes[row] = blank;
    }
    if (count)
        notice(ctx, "%s is not a number%s, and is read as missing", first.text,
               count > 1 ? format_phrase(", like %s more", format_count(count - 1).text).text : "");
    return true;
}

/* So that no cell can fail the query: stray words amid numbers are emptied, and any column that is not wholly numbers
 * or plain dates stays text. */
static bool choose_lenient_type(context *ctx, const table *text, column *column, column_type *type) {
    const cell_census found = take_census(text, column);
    if (found.numbers * 2 > found.present)
        return found.numbers == found.present || empty_stray_words(ctx, text, column);
    if (size_max(found.by_day, found.by_month) < found.present || (found.ambiguous && found.by_day == found.by_month))
        *type = COLUMN_CATEGORY;
    return true;
}

/* A date such as 20240303 is a number, since that is how a query would write one. */
bool sql_infer_column(context *ctx, const table_source *source, const table *text, column *column) {
    const char *saved = saved_type(source, column->name);
    if (saved ? text_equal(saved, "text") : may_join_time(source, text, column))
        TRY(column_spell_times_of_day(ctx, text, column));
    if (saved)
        return infer_as_saved(ctx, text, column, saved);
    const char usual_order = follow_run(source, column);
    column_type type = stays_text(ctx, source, text, column) ? COLUMN_CATEGORY : COLUMN_UNTYPED;
    if (source->spares_bad_rows && type == COLUMN_UNTYPED && column->stored_as_text)
        TRY(choose_lenient_type(ctx, text, column, &type));
    TRY(column_infer(ctx, text, column, type, usual_order));
    if (column->type != COLUMN_DATE || !has_digits(column, 8, false))
        return true;
    return column_infer(ctx, text, column, COLUMN_NUMBER, 0);
}

phrase sql_type_name(const column *column) {
    if (column->type == COLUMN_NUMBER)
        return format_phrase("number%s%s", column->unit ? " " : "", time_unit_name(column->unit));
    if (column->type != COLUMN_DATE)
        return format_phrase("%s", column->type == COLUMN_UNTYPED ? "" : column->verbatim ? "text verbatim" : "text");
    const char *order = column->date_order == 'd' ? " dmy" : column->date_order == 'm' ? " mdy" : "";
    const int first_year = column->dates.style.first_year;
    return format_phrase("date%s%s%s", order, column->dates.zone_minutes ? " zoned" : "",
                         first_year ? format_phrase(" from %d", first_year).text : "");
}
