#include "markets/quotes.h"

#include "markets/conventions.h"
#include "table/cell.h"

#include <string.h>

static const double SECOND = 1e6, DAY = 86400e6;

/* As plain_name gives them, the likeliest first. */
static const char *const column_names[QUOTE_COLUMNS] = {
    [QUOTE_TIME] = "time|timestamp|datetime|dt|timem|quotetime|siptimestamp|tsevent|ts|t",
    [QUOTE_VENUE] = "venue|exchange|ex|exch|exchangeid|market|source",
    [QUOTE_BID] = "bid|bidprice|bidpx|bp",
    [QUOTE_ASK] = "ask|askprice|askpx|offer|offerprice|ofr|ap",
    [QUOTE_BID_SIZE] = "bidsize|bidsiz|bidsz|bidqty|bidamount|bidvolume|bs",
    [QUOTE_ASK_SIZE] = "asksize|asksiz|asksz|askqty|askamount|askvolume|offersize|ofrsize|ofrsiz|as",
    [QUOTE_SYMBOL] = "symbol|ticker|sym|symroot|instrument|pair",
    [QUOTE_DATE] = "date|day"};

static size_t find_name(const text_list *names, const char *choices) {
    for (; *choices; choices += *choices == '|') {
        const slice wanted = {choices, strcspn(choices, "|")};
        choices += wanted.length;
        for (size_t i = 0; i < names->count; i++)
            if (slice_is(wanted, plain_name(names->items[i]).text))
                return i;
    }
    return SIZE_MAX;
}

bool names_suggest_chain(const text_list *names) {
    return find_name(names, "strike|strikeprice") != SIZE_MAX ||
           find_name(names, column_names[QUOTE_VENUE]) == SIZE_MAX;
}

bool quote_reader_start(context *ctx, const char *name, const text_list *names, cell_rules rules, quote_reader *out) {
    *out = (quote_reader){.ctx = ctx, .rules = rules, .word = {.ctx = ctx}};
    out->rules.decimal = decimal_mark(&rules);
    for (quote_column i = 0; i < QUOTE_COLUMNS; i++)
        out->columns[i] = find_name(names, column_names[i]);
    if (out->columns[QUOTE_TIME] == SIZE_MAX) {
        out->columns[QUOTE_TIME] = out->columns[QUOTE_DATE];
        out->columns[QUOTE_DATE] = SIZE_MAX;
    }
    for (quote_column i = 0; i <= QUOTE_ASK; i++)
        if (out->columns[i] == SIZE_MAX)
            return fail(
                ctx, SNUG_BAD_INPUT,
                "%s has no column \"%.*s\"; quotes need a time, a venue, a bid and an ask, and --columns can name them",
                name, (int)strcspn(column_names[i], "|"), column_names[i]);
    return true;
}

void quote_reader_free(quote_reader *reader) {
    dictionary_free(&reader->symbols);
    dictionary_free(&reader->venues);
    buffer_free(&reader->word);
}

static bool read_date(quote_reader *reader, slice text, double *time) {
    char *order = &reader->rules.date_order;
    double by_day = NAN, by_month = NAN;
    const bool day_first = *order != 'm' && date_read(text, 'd', &by_day),
               month_first = *order != 'd' && date_read(text, 'm', &by_month);
    if (day_first != month_first)
        *order = day_first ? 'd' : 'm';
    reader->ambiguous = reader->ambiguous || (day_first && month_first && by_day != by_month);
    const double days = month_first ? by_month : by_day;
    *time = floor(days) * DAY + round((days - floor(days)) * DAY);
    reader->dated = reader->dated || day_first || month_first;
    return day_first || month_first;
}

/* A date with a time; a time of day; or seconds since 1970, or their thousandths, millionths or billionths. */
static bool read_time_slowly(quote_reader *reader, slice text, double *time) {
    double number;
    const bool clock = memchr(text.bytes, ':', text.length) != NULL;
    if (clock && text.length < 30 &&
        date_read(slice_of(format_phrase("1970-01-01 %.*s", (int)text.length, text.bytes).text), 'm', time)) {
        *time = round(*time * DAY);
        return true;
    }
    if (clock || !number_read(text, reader->rules.decimal, &number))
        return read_date(reader, text, time);
    *time = round(number * (number < 1e11 ? SECOND : number < 1e14 ? 1e3 : number < 1e17 ? 1 : 1e-3));
    reader->dated = reader->dated || number >= 1e8;
    return number >= 0 && *time < 0x1p52;
}

static bool read_time(quote_reader *reader, slice text, double *time) {
    const size_t shared = reader->minute_length;
    const char *end = text.bytes + text.length - (text.length > 0 && text.bytes[text.length - 1] == 'Z');
    double seconds;
    if (shared && text.length > shared && memcmp(text.bytes, reader->minute, shared) == 0 &&
        is_digit(text.bytes[shared]) && number_scan(text.bytes + shared, '.', &seconds) == end && seconds < 61) {
        *time = reader->minute_start + rint(seconds * SECOND);
        return true;
    }
    if (!read_time_slowly(reader, text, time) || fabs(*time) >= 0x1p52)
        return false;
    const char *first = memchr(text.bytes, ':', text.length), *last = memrchr(text.bytes, ':', text.length);
    if (first && last == first + 3 && text.length < sizeof reader->minute &&
        number_scan(last + 1, '.', &seconds) == end) {
        reader->minute_length = (size_t)(last + 1 - text.bytes);
        reader->minute_start = *time - rint(seconds * SECOND);
        memcpy(reader->minute, text.bytes, reader->minute_length);
    }
    return true;
}

static slice cell_of(const quote_reader *reader, const slice *cells, quote_column which) {
    return reader->columns[which] == SIZE_MAX ? (slice){"", 0} : cells[reader->columns[which]];
}

/* Case is kept, as BACpA and BACPA are different shares. */
static int32_t code_of(quote_reader *reader, dictionary *words, slice text) {
    const int32_t known = dictionary_find(words, text);
    if (known != NO_WORD)
        return known;
    buffer_clear(&reader->word);
    text_normalise(&reader->word, text);
    return dictionary_add(reader->ctx, words, buffer_slice(&reader->word));
}

quote_column quote_read(quote_reader *reader, const slice *cells, quote *out) {
    double *const numbers[] = {[QUOTE_BID] = &out->bid, &out->ask, &out->bid_size, &out->ask_size};
    for (quote_column i = QUOTE_BID; i <= QUOTE_ASK_SIZE; i++) {
        const slice text = cell_of(reader, cells, i);
        if (cell_is_missing(text, true, reader->rules.missing_words))
            *numbers[i] = NAN;
        else if (number_scan(text.bytes, reader->rules.decimal, numbers[i]) != text.bytes + text.length &&
                 (!number_read(text, reader->rules.decimal, numbers[i]) || isinf(*numbers[i])))
            return i;
    }
    double day = 0;
    if (!read_time(reader, cell_of(reader, cells, QUOTE_TIME), &out->time))
        return QUOTE_TIME;
    if (reader->columns[QUOTE_DATE] != SIZE_MAX && out->time < DAY &&
        (!read_date(reader, cell_of(reader, cells, QUOTE_DATE), &day) || fabs(day) >= 0x1p52))
        return QUOTE_DATE;
    out->time += day;
    if (cell_of(reader, cells, QUOTE_VENUE).length == 0)
        return QUOTE_VENUE;
    out->venue = code_of(reader, &reader->venues, cell_of(reader, cells, QUOTE_VENUE));
    out->symbol = code_of(reader, &reader->symbols, cell_of(reader, cells, QUOTE_SYMBOL));
    return QUOTE_COLUMNS;
}

phrase quote_time_format(const quote_reader *reader, double time) {
    const double day = reader->dated ? floor(time / DAY) : 0;
    const long rest = (long)(time - day * DAY), seconds = rest / 1000000;
    return format_phrase("%s%s%02ld:%02ld:%02ld.%06ld", reader->dated ? date_format(day).text : "",
                         reader->dated ? " " : "", seconds / 3600, seconds / 60 % 60, seconds % 60, rest % 1000000);
}
