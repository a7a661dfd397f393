#include "table/numerals.h"

#include "base/memory.h"
#include "table/on_disk.h"
#include "table/sample.h"

#include <stdlib.h>
#include <string.h>

static bool is_integer(slice word) {
    const size_t sign = word.bytes[0] == '-' || word.bytes[0] == '+';
    return sign + strspn(word.bytes + sign, "0123456789") == word.length;
}

/* A currency's code stands for its sign. */
static slice usual_mark(slice mark) {
    static const char *const signs[][2] = {{"USD", "$"}, {"US$", "$"}, {"EUR", "\u20ac"}, {"GBP", "\u00a3"}};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (slice_is(mark, signs[i][0]))
            return slice_of(signs[i][1]);
    return mark;
}

/* The first word with a mark, and the first with none. Nought needs no unit. */
typedef struct mark_search {
    slice mark;
    int32_t marked, bare;
} mark_search;

static void look_for_clash(const number_cell *cell, int32_t code, mark_search *search, numerals *out) {
    if (out->clashing[0] != NO_WORD || cell->value == 0)
        return;
    const slice mark = usual_mark(cell->mark);
    if (mark.length == 0) {
        search->bare = search->bare == NO_WORD ? code : search->bare;
    } else if (search->marked == NO_WORD) {
        search->marked = code;
        search->mark = mark;
    } else if (!slices_equal(mark, search->mark)) {
        out->clashing[0] = search->marked;
        out->clashing[1] = code;
    }
    if (search->bare != NO_WORD && search->marked != NO_WORD && slice_is(search->mark, "%")) {
        out->clashing[0] = search->bare;
        out->clashing[1] = search->marked;
    }
}

static void count_number(slice word, const number_cell *cell, numerals *out) {
    out->numbers++;
    out->of_form[cell->form]++;
    if (cell->form == NUMBER_SUFFIXED && fabs(cell->value) < 1e12)
        out->abbreviations += cell->mark.length > 0 || strpbrk(word.bytes, ".,");
    if (cell->form == NUMBER_PLAIN || cell->form == NUMBER_FLAG)
        out->bits += cell->value == 0 || cell->value == 1;
    if (cell->form != NUMBER_PLAIN)
        return;
    out->zero_padded += word.length > 1 && word.bytes[0] == '0' && is_digit(word.bytes[1]);
    if (fabs(cell->value) >= 0x1p53 && is_integer(word)) {
        out->long_integers++;
        out->overlong_integers += isinf(cell->value) != 0;
    }
}

numerals numerals_count(const table *table, const column *column) {
    const cell_rules *rules = &table->rules;
    const bool comma_first = (rules->decimal ? rules->decimal : rules->usual_decimal) == ',';
    numerals found = {.clashing = {NO_WORD, NO_WORD}};
    mark_search search = {.marked = NO_WORD, .bare = NO_WORD};
    for (size_t code = 0; code < column->words.count; code++) {
        column_step(column, code, NULL, NULL);
        const slice word = slice_trim(dictionary_word(&column->words, code));
        number_cell cell;
        if (cell_is_missing(word, true, rules->missing_words)) {
            found.markers += !cell_is_listed_missing(word, rules->missing_words);
        } else if (number_parse(word, comma_first ? ',' : '.', &cell) ||
                   number_parse(word, comma_first ? '.' : ',', &cell)) {
            count_number(word, &cell, &found);
            look_for_clash(&cell, (int32_t)code, &search, &found);
        } else {
            found.others++;
        }
    }
    return found;
}

/* Only for strings and long integers does it matter how often numbers repeat. */
bool numerals_count_exactly(context *ctx, const table *table, column *column, numerals *out) {
    *out = numerals_count(table, column);
    const bool has_plain_strings =
        column->holds_strings && out->numbers > 0 && out->numbers == out->of_form[NUMBER_PLAIN];
    if (!column_repeats_words(column) || !(has_plain_strings || out->long_integers > 0))
        return true;
    TRY(column_merge_words(ctx, table, column));
    *out = numerals_count(table, column);
    return true;
}

bool numerals_are_flags(const numerals *numerals) {
    return numerals->of_form[NUMBER_FLAG] > 0 && numerals->bits == numerals->numbers && numerals->others == 0;
}

/* Days are how a frame's durations are written, and those are in seconds. */
time_unit numerals_unit(const numerals *numerals) {
    if (numerals->of_form[NUMBER_DAYS] > 0)
        return UNIT_SECONDS;
    return numerals->of_form[NUMBER_CLOCK] + numerals->of_form[NUMBER_ISO_DURATION] > 0 ? UNIT_MINUTES : UNIT_NONE;
}

bool numerals_share_values(context *ctx, const column *column) {
    double *values = allocate(ctx, column->words.count, sizeof *values);
    TRY(values);
    size_t count = 0;
    for (size_t code = 0; code < column->words.count; code++) {
        column_step(column, code, NULL, NULL);
        const slice word = slice_trim(dictionary_word(&column->words, code));
        count += number_scan_any(word.bytes, '.', &values[count]) == word.bytes + word.length;
    }
    qsort(values, count, sizeof *values, compare_numbers);
    bool found = false;
    for (size_t i = 1; i < count && !found; i++)
        found = values[i] == values[i - 1];
    release(values);
    return found;
}

static bool rarely_repeat(const table *table, const numerals *numerals) {
    return numerals->numbers > FEW_VALUES && numerals->numbers * 2 > table->rows;
}

/* Long integers that rarely repeat are quantities or times, or else ids that no model could learn from. */
bool numerals_are_long_ids(context *ctx, const table *table, const column *column, const numerals *numerals) {
    if (numerals->overlong_integers * 2 > numerals->numbers)
        return true;
    return numerals->long_integers > 0 && !rarely_repeat(table, numerals) && numerals_share_values(ctx, column);
}

/* As when SQLite has imported a text file. */
static bool has_only_strings(const table *table) {
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].holds_strings)
            return false;
    return true;
}

/* Strings are numbers only where their source could not have known: they have a form such as $1,200, or a marker such
 * as "?" stands among many of them, or it has no types at all. Numbers that rarely repeat make no categories either. */
bool numerals_stay_strings(context *ctx, const table *table, const column *column, const numerals *numerals) {
    const size_t plain = numerals->of_form[NUMBER_PLAIN];
    if (numerals->numbers == 0 || numerals_are_flags(numerals))
        return numerals->others == 0 && numerals->markers > 0;
    if (numerals->numbers > plain)
        return false;
    if (rarely_repeat(table, numerals))
        return numerals->zero_padded > 0;
    const bool is_untyped = has_only_strings(table) || (numerals->markers > 0 && plain > FEW_VALUES);
    return !is_untyped || numerals->zero_padded > 0 || numerals_share_values(ctx, column);
}
