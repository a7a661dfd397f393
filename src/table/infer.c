/* Infers a column's type, and parses its cells. */
#include "base/memory.h"
#include "table/arrays.h"
#include "table/categories.h"
#include "table/date_column.h"
#include "table/numerals.h"
#include "table/on_disk.h"
#include "table/sample.h"

#include <math.h>
#include <string.h>

enum { FEW_STRAY_WORDS = 3 };

typedef struct survey {
    context *ctx;
    const table *data;
    column *cells;
    uint32_t *counts; /* [words]: cells that hold it, or 0 if it marks a missing value among numbers */
    size_t present_cells;
    numerals numerals;
    bool allows[NUMBER_FORM_COUNT];
    time_unit unit;
    date_reader *read_date;
} survey;

static double unit_seconds(time_unit unit) {
    return unit == UNIT_MINUTES ? 60 : 1;
}

static bool read_number(const survey *survey, slice text, char decimal, double *value) {
    number_cell cell;
    if (!number_parse(text, decimal, &cell) || !survey->allows[cell.form])
        return false;
    *value = is_duration(cell.form) ? cell.value / unit_seconds(survey->unit) : cell.value;
    return true;
}

static bool read_date(const survey *survey, slice text, char order, double *days) {
    return survey->read_date(text, order, days);
}

typedef bool cell_reader(const survey *survey, slice text, char convention, double *value);

/* Numbers and dates each have two conventions, which some cells tell apart and others do not. */
typedef struct cell_kind {
    column_type type;
    cell_reader *read;
    char conventions[2];
    const char *noun, *ambiguity, *flag;
} cell_kind;

static const cell_kind number_kind = {.type = COLUMN_NUMBER,
                                      .read = read_number,
                                      .conventions = ".,",
                                      .noun = "number",
                                      .ambiguity = "has a decimal mark or a thousands separator",
                                      .flag = "--decimal point or --decimal comma"};
static const cell_kind date_kind = {.type = COLUMN_DATE,
                                    .read = read_date,
                                    .conventions = "dm",
                                    .noun = "date",
                                    .ambiguity = "starts with the day or the month",
                                    .flag = "--date-order dmy or --date-order mdy"};

/* A column's words read as one kind under one convention. */
typedef struct reading {
    const cell_kind *kind;
    char convention;
    double *values; /* [words]; NaN if it is missing or does not parse */
    size_t parsed_cells, parsed_words, unparsed_cells, unparsed_words;
    int32_t stray_words[FEW_STRAY_WORDS]; /* the first of those */
    /* Codes, or NO_WORD. A word is ambiguous if the other convention gives it another value. */
    int32_t first_unparsed, first_ambiguous;
    bool convention_is_certain;
} reading;

static size_t first_row_with(const survey *survey, int32_t code) {
    size_t row = 0;
    while (survey->cells->codes[row] != code)
        row++;
    return row;
}

/* `homes.csv line 7, column "price": "call us"` */
static const char *describe_cell(const survey *survey, int32_t code, buffer *out) {
    buffer_format(out, "%s, column \"%s\": \"%.60s\"", table_place(survey->data, first_row_with(survey, code)).text,
                  survey->cells->name, dictionary_word(&survey->cells->words, (size_t)code).bytes);
    return buffer_text(out);
}

static bool count_words(survey *survey) {
    const dictionary *words = &survey->cells->words;
    survey->counts = allocate_spilled(survey->ctx, words->count, sizeof *survey->counts);
    if (!survey->counts)
        return false;
    for (size_t row = 0; row < survey->data->rows; row++) {
        column_step(survey->cells, row, survey->counts, NULL);
        survey->counts[survey->cells->codes[row]]++;
    }
    for (size_t code = 0; code < words->count; code++) {
        column_step(survey->cells, code, survey->counts, NULL);
        if (cell_is_missing(slice_trim(dictionary_word(words, code)), true, survey->data->rules.missing_words))
            survey->counts[code] = 0;
        survey->present_cells += survey->counts[code];
    }
    return true;
}

/* A column on disk may list a word again, which must not make a few look like many. */
static void count_unparsed_word(const dictionary *words, size_t code, reading *out) {
    for (size_t i = 0; out->unparsed_words <= FEW_STRAY_WORDS && i < out->unparsed_words; i++)
        if (slices_equal(dictionary_word(words, (size_t)out->stray_words[i]), dictionary_word(words, code)))
            return;
    if (out->unparsed_words < FEW_STRAY_WORDS)
        out->stray_words[out->unparsed_words] = (int32_t)code;
    out->unparsed_words++;
}

static bool parse_words(const survey *survey, const cell_kind *kind, char convention, reading *out) {
    const dictionary *words = &survey->cells->words;
    *out = (reading){.kind = kind,
                     .convention = convention,
                     .values = allocate_spilled(survey->ctx, words->count, sizeof(double)),
                     .first_unparsed = NO_WORD,
                     .first_ambiguous = NO_WORD};
    for (size_t code = 0; out->values && code < words->count; code++) {
        column_step(survey->cells, code, survey->counts, out->values);
        if (survey->counts[code] && kind->read(survey, dictionary_word(words, code), convention, &out->values[code])) {
            out->parsed_cells += survey->counts[code];
            out->parsed_words++;
            continue;
        }
        out->values[code] = NAN;
        out->unparsed_cells += survey->counts[code];
        if (survey->counts[code])
            count_unparsed_word(words, code, out);
        if (survey->counts[code] && out->first_unparsed == NO_WORD)
            out->first_unparsed = (int32_t)code;
    }
    return out->values != NULL;
}

/* The convention that reads more cells wins; in a tie, `usual` does, and without one the reading is ambiguous. */
static bool read_best(const survey *survey, const cell_kind *kind, char forced, char usual, reading *best) {
    char first = (char)(forced ? forced : usual ? usual : kind->conventions[0]);
    reading other = {0};
    bool ok = parse_words(survey, kind, first, best);
    if (!ok || forced || (usual && kind->type == COLUMN_NUMBER && best->unparsed_cells == 0))
        return ok;
    ok = parse_words(survey, kind, kind->conventions[first == kind->conventions[0]], &other);
    if (ok && other.parsed_cells > best->parsed_cells) {
        reading worse = *best;
        *best = other;
        other = worse;
    }
    best->convention_is_certain = other.parsed_cells != best->parsed_cells;
    for (size_t code = survey->cells->words.count; ok && !usual && !best->convention_is_certain && code-- > 0;) {
        column_step(survey->cells, code, best->values, other.values);
        /* Unless something hints at decimal commas, 1.234 is just that. */
        bool plain = kind->type == COLUMN_NUMBER && !survey->data->rules.ambiguous_points &&
                     !strchr(dictionary_word(&survey->cells->words, code).bytes, ',');
        if (!plain && islessgreater(best->values[code], other.values[code]))
            best->first_ambiguous = (int32_t)code;
    }
    release(other.values);
    return ok;
}

/* A form that a code could have too, as 12B and P1D have, counts only where the rest of the column vouches for it. */
static void choose_forms(survey *survey, column_type wanted) {
    const numerals *found = &survey->numerals;
    const bool is_number = wanted == COLUMN_NUMBER;
    const bool is_likely = !survey->data->rules.version_1 && (found->others == 0 || found->numbers > FEW_VALUES);
    const bool has_scales = found->abbreviations > 0 || (found->others == 0 && found->numbers > FEW_VALUES);
    survey->allows[NUMBER_PLAIN] = survey->allows[NUMBER_FORMATTED] = survey->allows[NUMBER_CLOCK] = true;
    survey->allows[NUMBER_SUFFIXED] = is_number || (is_likely && has_scales);
    survey->allows[NUMBER_ISO_DURATION] = survey->allows[NUMBER_DAYS] = is_number || is_likely;
    survey->allows[NUMBER_FLAG] = is_number;
    survey->unit = survey->cells->unit ? survey->cells->unit : numerals_unit(found);
}

static bool start_survey(survey *survey, column_type wanted) {
    TRY(numerals_count_exactly(survey->ctx, survey->data, survey->cells, &survey->numerals));
    choose_forms(survey, wanted);
    return count_words(survey);
}

typedef enum verdict { IS_OF_KIND, IS_TEXT, HAS_MANY_CODES, HAS_FEW_VALUES } verdict;

/* Mostly numbers, or many different ones, with a few cells that do not parse is a numeric column with mistakes in it.
 * With many different such cells, as in ticket numbers, it is a column of codes. So is one with few values, each of
 * which recurs, as in 21, 26 and 50plus. */
static verdict judge(const survey *survey, const reading *reading) {
    const bool varied = reading->parsed_words >= 10 && reading->parsed_cells * 10 >= survey->present_cells;
    if (reading->parsed_cells == 0 || (reading->parsed_cells < reading->unparsed_cells && !varied))
        return survey->present_cells == 0 ? IS_OF_KIND : IS_TEXT;
    if (reading->unparsed_words > FEW_STRAY_WORDS && reading->unparsed_cells * 10 > survey->present_cells)
        return HAS_MANY_CODES;
    const size_t values = reading->parsed_words + reading->unparsed_words;
    const bool recur = survey->present_cells >= 2 * values && reading->unparsed_cells >= 2 * reading->unparsed_words;
    const bool is_scale = reading->kind->type == COLUMN_NUMBER && values <= FEW_VALUES && recur;
    return is_scale && reading->unparsed_words > 0 ? HAS_FEW_VALUES : IS_OF_KIND;
}

static bool add_unparsed_words(const survey *survey, const reading *reading, dictionary *out) {
    for (size_t code = 0; code < survey->cells->words.count; code++) {
        column_step(survey->cells, code, survey->counts, reading->values);
        if (survey->counts[code] && isnan(reading->values[code]))
            TRY(dictionary_add(survey->ctx, out, slice_trim(dictionary_word(&survey->cells->words, code))) != NO_WORD);
    }
    return true;
}

/* Adds the words for which a column that has no type yet would be refused as numbers. */
static bool add_stray_words(context *ctx, const table *table, column *column, dictionary *out) {
    survey survey = {.ctx = ctx, .data = table, .cells = column};
    reading numbers = {0};
    if (start_survey(&survey, COLUMN_UNTYPED) &&
        read_best(&survey, &number_kind, table->rules.decimal, table->rules.usual_decimal, &numbers) &&
        numbers.parsed_cells > numbers.unparsed_cells && judge(&survey, &numbers) == IS_OF_KIND)
        add_unparsed_words(&survey, &numbers, out);
    release(numbers.values);
    release(survey.counts);
    column_rest(column);
    return succeeded(ctx);
}

/* Names the other such words, in this column and the rest, so that one correction is enough. */
static const char *describe_other_words(const survey *survey, const reading *reading, buffer *out) {
    enum { MOST_NAMED = 12 };
    const table *table = survey->data;
    dictionary words = {0};
    bool ok = add_unparsed_words(survey, reading, &words);
    for (column *other = table->columns; ok && other < table->columns + table->column_count; other++)
        if (reading->kind->type == COLUMN_NUMBER && other->stored_as_text && other->type == COLUMN_UNTYPED)
            ok = add_stray_words(survey->ctx, table, other, &words);
    for (size_t code = 1; code < size_min(words.count, MOST_NAMED + 1); code++)
        buffer_format(out, "%s\"%s\"", code > 1 ? ", " : "; the same goes for ",
                      format_shortened(dictionary_word(&words, code).bytes, 30).text);
    if (words.count > MOST_NAMED + 1)
        buffer_format(out, " and %s more", format_count(words.count - MOST_NAMED - 1).text);
    dictionary_free(&words);
    return buffer_text(out);
}

static bool check_reading(const survey *survey, const reading *reading, bool inferred) {
    buffer cell = {.ctx = survey->ctx};
    if (reading->first_unparsed != NO_WORD) {
        buffer words = {.ctx = survey->ctx};
        phrase others = reading->unparsed_cells > 1
                            ? format_phrase(", nor are %s more", format_count(reading->unparsed_cells - 1).text)
                            : (phrase){{0}};
        phrase otherwise = inferred ? format_phrase(", or use --categorical or --drop for the column") : (phrase){{0}};
        fail(survey->ctx, SNUG_BAD_INPUT, "%s is not a %s%s; correct it, or list it in --na to read it as missing%s%s",
             describe_cell(survey, reading->first_unparsed, &cell), reading->kind->noun, others.text, otherwise.text,
             describe_other_words(survey, reading, &words));
        buffer_free(&words);
    } else if (reading->first_ambiguous != NO_WORD) {
        fail(survey->ctx, SNUG_BAD_INPUT, "%s is ambiguous: no row shows whether it %s; give %s",
             describe_cell(survey, reading->first_ambiguous, &cell), reading->kind->ambiguity, reading->kind->flag);
    }
    for (size_t code = 0; succeeded(survey->ctx) && code < survey->cells->words.count; code++) {
        column_step(survey->cells, code, reading->values, NULL);
        if (isinf(reading->values[code]))
            fail(survey->ctx, SNUG_BAD_INPUT,
                 "%s is infinite or too large to train on; correct it, or list it in --na to read it as missing",
                 describe_cell(survey, (int32_t)code, &cell));
    }
    buffer_free(&cell);
    return succeeded(survey->ctx);
}

static bool adopt_reading(const survey *survey, const reading *reading) {
    column *column = survey->cells;
    if (!column->numbers)
        column->numbers = allocate_spilled(survey->ctx, survey->data->rows, sizeof(double));
    TRY(column->numbers);
    for (size_t row = 0; row < survey->data->rows; row++) {
        column_step(column, row, reading->values, NULL);
        column->numbers[row] = reading->values[column->codes[row]];
    }
    column->type = reading->kind->type;
    column->unit = column->type == COLUMN_NUMBER ? survey->unit : UNIT_NONE;
    if (column->type == COLUMN_DATE && (reading->convention_is_certain || survey->data->rules.date_order))
        column->date_order = reading->convention;
    return column->type != COLUMN_DATE || column_dates_finish(survey->ctx, survey->data, column, reading->convention);
}

static void mention_categories(const survey *survey, const reading *reading, verdict verdict) {
    if (verdict == IS_TEXT)
        return;
    buffer cell = {.ctx = survey->ctx};
    notice(survey->ctx, "%s is not a %s, nor are %s more, so the column is read as categories%s",
           describe_cell(survey, reading->first_unparsed, &cell), reading->kind->noun,
           format_count(reading->unparsed_cells - 1).text,
           verdict == HAS_FEW_VALUES ? "; list any word that means a missing value in --na" : "");
    buffer_free(&cell);
}

static void mention_units(const survey *survey) {
    const int32_t *codes = survey->numerals.clashing;
    if (codes[0] == NO_WORD)
        return;
    const slice other = slice_trim(dictionary_word(&survey->cells->words, (size_t)codes[0]));
    const bool is_percent =
        strchr(other.bytes, '%') || strchr(dictionary_word(&survey->cells->words, (size_t)codes[1]).bytes, '%');
    buffer cell = {.ctx = survey->ctx};
    notice(survey->ctx, "%s is in another unit than \"%.60s\"; %s", describe_cell(survey, codes[1], &cell), other.bytes,
           is_percent ? "a percentage is read as hundredths, and any other number as it stands"
                      : "amounts are read as they stand, with no conversion");
    buffer_free(&cell);
}

static bool adopt_best(const survey *survey, const reading *best, column_type wanted) {
    const verdict verdict = wanted == COLUMN_UNTYPED ? judge(survey, best) : IS_OF_KIND;
    if (verdict != IS_OF_KIND) {
        mention_categories(survey, best, verdict);
        return column_make_categories(survey->ctx, survey->data, survey->cells);
    }
    TRY(check_reading(survey, best, wanted == COLUMN_UNTYPED));
    if (best->kind->type == COLUMN_NUMBER)
        mention_units(survey);
    return adopt_reading(survey, best);
}

static bool read_words(survey *survey, column_type wanted, char usual_order) {
    const cell_rules *rules = &survey->data->rules;
    reading numbers = {0}, dates = {0};
    bool ok = true;
    if (wanted != COLUMN_DATE)
        ok = read_best(survey, &number_kind, rules->decimal, rules->usual_decimal, &numbers);
    if (ok && (wanted == COLUMN_DATE || (wanted == COLUMN_UNTYPED && numbers.unparsed_cells > 0))) {
        survey->read_date = date_reader_for(survey->data, survey->cells, wanted == COLUMN_DATE);
        ok = read_best(survey, &date_kind, rules->date_order, usual_order, &dates);
    }
    const reading *best = !numbers.values || dates.parsed_cells > numbers.parsed_cells ? &dates : &numbers;
    ok = ok && adopt_best(survey, best, wanted);
    release(numbers.values);
    release(dates.values);
    return ok;
}

static bool infer_from_text(survey *survey, column_type wanted, char usual_order) {
    context *ctx = survey->ctx;
    TRY(start_survey(survey, wanted));
    const bool is_free = wanted == COLUMN_UNTYPED && !survey->data->rules.version_1;
    if (!is_free || !numerals_are_long_ids(ctx, survey->data, survey->cells, &survey->numerals))
        return succeeded(ctx) && read_words(survey, wanted, usual_order);
    notice(ctx, "\"%s\" holds integers too long to tell apart as numbers, so it is read as categories",
           survey->cells->name);
    return column_make_categories(ctx, survey->data, survey->cells);
}

/* Converts the plain numbers of a source that has a unit of its own. */
static void convert_unit(const table *table, column *column) {
    if (!column->source_unit)
        return;
    column->unit = column->unit ? column->unit : column->source_unit;
    for (size_t row = 0; column->unit != column->source_unit && row < table->rows; row++)
        column->numbers[row] = column->numbers[row] * unit_seconds(column->source_unit) / unit_seconds(column->unit);
}

void column_clear_missing_numbers(const table *table, column *column) {
    const text_list *words = table->rules.missing_words;
    for (size_t i = 0; words && i < words->count; i++) {
        double marker;
        if (!number_read(slice_of(words->items[i]), '.', &marker))
            continue;
        for (size_t row = 0; row < table->rows; row++)
            if (column->numbers[row] == marker)
                column->numbers[row] = NAN;
    }
}

static bool infer_values(context *ctx, const table *table, column *column, column_type wanted, char usual_order) {
    if (column->stored_as_text) {
        survey survey = {.ctx = ctx, .data = table, .cells = column};
        const bool ok = infer_from_text(&survey, wanted, usual_order);
        release(survey.counts);
        TRY(ok);
    } else {
        TRY(column_copy_lent(ctx, table->rows, column));
        column->type = COLUMN_NUMBER;
    }
    if (column->type != COLUMN_NUMBER)
        return true;
    column_clear_missing_numbers(table, column);
    convert_unit(table, column);
    if (wanted == COLUMN_NUMBER || (wanted == COLUMN_UNTYPED && column->unit))
        return true;
    return column_dates_from_numbers(ctx, table, column, wanted == COLUMN_DATE);
}

bool column_infer(context *ctx, const table *table, column *column, column_type wanted, char usual_order) {
    if (column->type != COLUMN_UNTYPED && (wanted == COLUMN_UNTYPED || wanted == column->type))
        return true;
    if (wanted == COLUMN_CATEGORY)
        return column_make_categories(ctx, table, column);
    TRY(infer_values(ctx, table, column, wanted, usual_order));
    return column_spill(ctx, column);
}

bool column_infer_feature(context *ctx, const table *table, column *column) {
    if (column->type != COLUMN_UNTYPED || !column->stored_as_text || table->rules.version_1)
        return column_infer(ctx, table, column, COLUMN_UNTYPED, 0);
    numerals found;
    TRY(numerals_count_exactly(ctx, table, column, &found));
    if (column->holds_strings && numerals_stay_strings(ctx, table, column, &found)) {
        if (found.numbers > found.others)
            notice(ctx,
                   "\"%s\" holds strings, so its numbers are read as categories; convert it if they are quantities",
                   column->name);
        return column_make_categories(ctx, table, column);
    }
    TRY(column_infer(ctx, table, column, numerals_are_flags(&found) ? COLUMN_NUMBER : COLUMN_UNTYPED, 0));
    if (column->holds_strings && column->type == COLUMN_NUMBER && found.of_form[NUMBER_PLAIN] == found.numbers &&
        found.numbers > 0)
        notice(ctx, "\"%s\" holds strings that are read as numbers; --categorical keeps them as they are",
               column->name);
    return true;
}
