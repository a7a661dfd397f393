#include "table/date_column.h"

#include "base/float_text.h"
#include "base/memory.h"
#include "table/calendar.h"
#include "table/cell.h"
#include "table/date_digits.h"
#include "table/on_disk.h"

#include <string.h>

enum { CENTURY = 100 };

/* table->rows if there is none. */
static size_t find_other_number(const table *table, const column *column, date_form form) {
    size_t row = 0;
    double time;
    while (row < table->rows && (isnan(column->numbers[row]) || number_to_time(form, column->numbers[row], &time)))
        row++;
    return row;
}

/* Numbers on disk are not changed where they lie, as another rank may be reading the same copy. */
static bool own_numbers(context *ctx, const table *table, column *column) {
    if (!block_is_in_file(column->numbers))
        return true;
    double *copy = allocate_spilled(ctx, table->rows, sizeof *copy);
    TRY(copy);
    for (size_t row = 0; row < table->rows; row++) {
        column_step(column, row, copy, NULL);
        copy[row] = column->numbers[row];
    }
    release(column->numbers);
    column->numbers = copy;
    return true;
}

bool column_dates_from_form(context *ctx, const table *table, column *column, date_form form) {
    const size_t other = find_other_number(table, column, form);
    if (other < table->rows)
        return fail(ctx, SNUG_BAD_INPUT, "%s, column \"%s\": %s is not a date; write it as 2024-03-31",
                    table_place(table, other).text, column->name, format_exact(column->numbers[other]).text);
    TRY(own_numbers(ctx, table, column));
    for (size_t row = 0; row < table->rows; row++)
        if (!isnan(column->numbers[row]))
            number_to_time(form, column->numbers[row], &column->numbers[row]);
    column->type = COLUMN_DATE;
    column->dates.style.form = form;
    return true;
}

bool column_dates_from_numbers(context *ctx, const table *table, column *column, bool required) {
    size_t first_present = 0;
    while (first_present < table->rows && isnan(column->numbers[first_present]))
        first_present++;
    if (!required && (first_present == table->rows || find_other_number(table, column, FORM_DAY) < table->rows))
        return true;
    return column_dates_from_form(ctx, table, column, FORM_DAY);
}

static bool is_missing(const table *table, slice word) {
    return cell_is_missing(slice_trim(word), true, table->rules.missing_words);
}

static bool date_or_period_read(slice text, char order, double *days) {
    parsed_date date;
    if (!date_parse(text, (date_rules){.order = order, .periods = true}, &date))
        return false;
    *days = date.instant;
    return true;
}

/* 2011-12 is a month, and also a season that runs into 2012. */
static bool may_be_season(slice word, const parsed_date *period) {
    const civil_date start = civil_of(period->instant);
    word = slice_trim(word);
    return word.length == strlen("2011-12") && is_digit(word.bytes[0]) && is_digit(word.bytes[5]) &&
           period->form == FORM_MONTH && start.month == (start.year + 1) % CENTURY;
}

/* A tenth of the words may be mistakes, which are then reported as such. */
static bool holds_periods(const table *table, const column *column) {
    size_t periods = 0, seasons = 0, others = 0;
    for (size_t code = 0; code < column->words.count && others * 10 <= column->words.count; code++) {
        column_step(column, code, NULL, NULL);
        const slice word = dictionary_word(&column->words, code);
        parsed_date date;
        if (is_missing(table, word))
            continue;
        const bool is_period = !date_read(word, 'd', &date.instant) &&
                               date_parse(word, (date_rules){.order = 'd', .periods = true}, &date);
        periods += is_period;
        seasons += is_period && may_be_season(word, &date);
        others += !is_period;
    }
    return periods > seasons && others * 10 <= periods + others;
}

date_reader *date_reader_for(const table *table, const column *column, bool required) {
    return required || (!table->rules.version_1 && holds_periods(table, column)) ? date_or_period_read : date_read;
}

/* As 2024-03-04 and 2024-03-04 10:30:00 are, which have nothing more to show. */
static bool is_plain_iso(slice word) {
    if (word.length < strlen("2024-03-04") || word.bytes[4] != '-' || word.bytes[7] != '-' || !is_digit(word.bytes[2]))
        return word.length == 0;
    return word.length == 10 || strspn(word.bytes + 11, "0123456789:.") == word.length - 11;
}

typedef struct date_survey {
    parsed_date *dates; /* [words] */
    bool short_years[CENTURY];
    bool has_short_year, has_zone;
    date_form form;
} date_survey;

/* A column of several forms is one of days. */
static void survey_dates(const table *table, const column *column, char order, date_survey *survey) {
    const date_rules rules = {.order = order, .first_year = column->dates.style.first_year, .periods = true};
    size_t count = 0;
    for (size_t code = 0; code < column->words.count; code++) {
        column_step(column, code, survey->dates, NULL);
        const slice word = dictionary_word(&column->words, code);
        parsed_date *date = &survey->dates[code];
        if (is_missing(table, word) || !date_parse(word, rules, date)) {
            *date = (parsed_date){.instant = NAN};
            continue;
        }
        if (date->has_short_year)
            survey->short_years[civil_of(time_shift(date->instant, date->zone_minutes)).year % CENTURY] = true;
        survey->has_short_year = survey->has_short_year || date->has_short_year;
        survey->has_zone = survey->has_zone || date->has_zone;
        survey->form = count++ == 0 || date->form == survey->form ? date->form : FORM_DAY;
    }
}

/* The years from the one before `year` that the column has, round the century. */
static int gap_before(const bool *years, int year) {
    int gap = 1;
    while (!years[(year + CENTURY - gap) % CENTURY])
        gap++;
    return gap;
}

typedef struct year_span {
    int first, last;
} year_span;

/* The years start after the widest gap among them, if that is clearly wider than the one where POSIX would start. They
 * are this century's only if they start in its first three decades, and lie mostly in its first half. */
static year_span keep_years_together(const bool *years) {
    int usual = POSIX_FIRST_YEAR % CENTURY;
    while (!years[usual])
        usual = (usual + 1) % CENTURY;
    int widest = usual;
    for (int year = 0; year < CENTURY; year++)
        if (years[year] && gap_before(years, year) > gap_before(years, widest))
            widest = year;
    const int first = gap_before(years, widest) >= 2 * gap_before(years, usual) ? widest : usual;
    const int length = CENTURY - gap_before(years, first);
    const int century = first < 30 && first + length / 2 < CENTURY / 2 ? 2000 : 1900;
    return (year_span){.first = century + first, .last = century + first + length};
}

/* The century is centred on the years, which leaves most room for those of later tables. */
static int choose_first_year(context *ctx, const column *column, const bool *years) {
    const year_span span = keep_years_together(years);
    const phrase last = span.last > span.first ? format_phrase(" to %d", span.last) : (phrase){{0}};
    if (span.first < POSIX_FIRST_YEAR || span.last >= 2040)
        notice(ctx, "\"%s\" has two-digit years, which are read as %d%s; if that is wrong, write all four digits",
               column->name, span.first, last.text);
    return span.first - (CENTURY - 1 - (span.last - span.first)) / 2;
}

static bool adopt_dates(context *ctx, const table *table, column *column, const date_survey *survey) {
    column->dates.style.form = survey->form;
    if (survey->has_zone)
        TRY(resize(ctx, &column->dates.zone_minutes, table->rows, sizeof(int16_t)));
    for (size_t row = 0; row < table->rows; row++) {
        column_step(column, row, survey->dates, NULL);
        const parsed_date *date = &survey->dates[column->codes[row]];
        if (survey->has_zone)
            column->dates.zone_minutes[row] = (int16_t)date->zone_minutes;
        if (isnan(column->numbers[row]))
            continue;
        if (isnan(date->instant)) /* 29 February, in a year 00 that has none */
            return fail(ctx, SNUG_BAD_INPUT, "%s, column \"%s\": \"%.60s\" is not a date in the years from %d",
                        table_place(table, row).text, column->name, column_word(column, row).bytes,
                        column->dates.style.first_year);
        column->numbers[row] = date->instant;
    }
    return true;
}

bool column_dates_finish(context *ctx, const table *table, column *column, char order) {
    size_t plain = 0;
    while (plain < column->words.count && is_plain_iso(dictionary_word(&column->words, plain)))
        column_step(column, ++plain, NULL, NULL);
    column->dates.style.form = FORM_DAY;
    if (plain == column->words.count || table->rules.version_1)
        return true;
    date_survey survey = {.dates = allocate_spilled(ctx, column->words.count, sizeof(parsed_date))};
    TRY(survey.dates);
    survey_dates(table, column, order, &survey);
    if (survey.has_short_year && !column->dates.style.first_year) {
        column->dates.style.first_year = choose_first_year(ctx, column, survey.short_years);
        survey_dates(table, column, order, &survey);
    }
    const bool ok = adopt_dates(ctx, table, column, &survey);
    release(survey.dates);
    return ok;
}

bool column_holds_times_of_day(const table *table, const column *column) {
    size_t times = 0;
    for (size_t code = 0; column->stored_as_text && code < column->words.count; code++) {
        const slice word = dictionary_word(&column->words, code);
        parsed_date time;
        if (is_missing(table, word))
            continue;
        if (!time_of_day_parse(word, &time))
            return false;
        times++;
    }
    return times > 0;
}

static bool holds_seconds_of_day(const column *column) {
    for (size_t code = 0; code < column->words.count; code++) {
        const slice word = dictionary_word(&column->words, code);
        double seconds;
        if (word.length > 0 && !(number_read(word, '.', &seconds) && seconds >= 0 && seconds < DAY_SECONDS))
            return false;
    }
    return true;
}

bool column_spell_times_of_day(context *ctx, const table *table, column *column) {
    if (!column->stored_as_text || column->source_unit != UNIT_SECONDS || !holds_seconds_of_day(column))
        return true;
    dictionary spelt = {0};
    for (size_t row = 0; row < table->rows && succeeded(ctx); row++) {
        double seconds;
        const bool is_present = number_read(column_word(column, row), '.', &seconds);
        const phrase moment = date_format_full(is_present ? seconds / DAY_SECONDS : 0);
        column->codes[row] = dictionary_add(ctx, &spelt, slice_of(is_present ? strchr(moment.text, ' ') + 1 : ""));
    }
    dictionary_free(&column->words);
    column->words = spelt;
    column->source_unit = UNIT_NONE;
    return succeeded(ctx);
}

double column_local_time(const column *column, size_t row) {
    return time_shift(column->numbers[row], column_zone(column, row));
}

bool column_has_times_of_day(const column *column, size_t rows) {
    for (size_t row = 0; row < rows; row++) {
        const double local_time = column_local_time(column, row);
        if (local_time > floor(local_time))
            return true;
    }
    return false;
}

phrase column_date_text(const column *column, size_t row) {
    const date_form form = column->dates.style.form;
    if (form != FORM_DAY && column->stored_as_text) {
        const slice word = slice_trim(column_word(column, row));
        return format_phrase("%.*s", (int)word.length, word.bytes);
    }
    if (column->dates.zone_minutes)
        return date_format_zoned(column->numbers[row], column_zone(column, row));
    return date_format(column->numbers[row]);
}

bool date_style_to_json(context *ctx, date_style style, json_t *object) {
    if (style.form != FORM_DAY)
        TRY(json_put(ctx, object, "date_form", json_string(date_form_name(style.form))));
    if (style.first_year)
        TRY(json_put(ctx, object, "first_year", json_integer(style.first_year)));
    return true;
}

date_style date_style_from_json(const json_t *object) {
    const size_t first_year = json_size_at(object, "first_year");
    return (date_style){.form = date_form_named(json_text_at(object, "date_form")),
                        .first_year = first_year >= 1000 && first_year <= 9900 ? (int)first_year : POSIX_FIRST_YEAR};
}
