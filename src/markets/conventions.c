#include "markets/conventions.h"

#include "base/float_text.h"
#include "markets/trading_hours.h"
#include "table/calendar.h"
#include "table/cell.h"
#include "table/date_digits.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

slice cell_spelling(const column *cells, size_t row, phrase *spare) {
    if (cells->stored_as_text)
        return column_word(cells, row);
    *spare = format_exact(cells->numbers[row]);
    return slice_of(isnan(cells->numbers[row]) ? "" : spare->text);
}

char decimal_mark(const cell_rules *rules) {
    return (char)(rules->decimal ? rules->decimal : rules->usual_decimal ? rules->usual_decimal : '.');
}

phrase plain_name(const char *name) {
    phrase plain = {{0}};
    for (size_t length = 0; *name && length + 1 < sizeof plain.text; name++)
        if (isalnum((unsigned char)*name))
            plain.text[length++] = (char)tolower((unsigned char)*name);
    return plain;
}

static double digits_at(const char *text, size_t count) {
    double value = 0;
    for (size_t i = 0; i < count; i++)
        value = is_digit(text[i]) ? value * 10 + (text[i] - '0') : NAN;
    return value;
}

static double side_of_letter(char letter) {
    const int upper = toupper((unsigned char)letter);
    return upper == 'C' ? 1 : upper == 'P' ? -1 : NAN;
}

/* A root, YYMMDD, C or P, and the strike: in thousandths if it has eight digits, and otherwise as it is written. */
static bool read_occ_symbol(slice text, contract_symbol *out) {
    enum { DATE_DIGITS = 6, STRIKE_DIGITS = 8 };
    const char *end = text.bytes + text.length, *strike = end;
    while (strike > text.bytes && (is_digit(strike[-1]) || strike[-1] == '.'))
        strike--;
    if (strike == end || strike - text.bytes <= DATE_DIGITS + 1)
        return false;
    const char *date = strike - 1 - DATE_DIGITS;
    const char *root = text.bytes + (text.bytes[1] == ':' ? 2 : text.bytes[0] == '.' || text.bytes[0] == '-');
    *out = (contract_symbol){.root = slice_trim((slice){root, root < date ? (size_t)(date - root) : 0}),
                             .side = side_of_letter(strike[-1]),
                             .strike = end - strike == STRIKE_DIGITS ? digits_at(strike, STRIKE_DIGITS) / 1000 : NAN};
    if (isnan(out->strike) && number_scan(strike, '.', &out->strike) != end)
        return false;
    return date_from_digits(20000000 + digits_at(date, DATE_DIGITS), &out->expiry_day);
}

/* BTC-29MAR24-50000-C */
static bool read_crypto_symbol(slice text, contract_symbol *out) {
    const char *end = text.bytes + text.length, *date = memchr(text.bytes, '-', text.length);
    const char *strike = date ? memchr(date + 1, '-', (size_t)(end - date - 1)) : NULL;
    if (!strike || end - strike < 4 || end[-2] != '-' || strike - date < 7 || strike - date > 8)
        return false;
    *out = (contract_symbol){
        .root = {text.bytes, (size_t)(date - text.bytes)}, .side = side_of_letter(end[-1]), .is_crypto = true};
    const phrase day = format_phrase("%.*s %.3s 20%.2s", (int)(strike - date - 6), date + 1, strike - 5, strike - 2);
    return number_scan(strike + 1, '.', &out->strike) == end - 2 &&
           date_read(slice_of(day.text), 'd', &out->expiry_day);
}

bool symbol_read(slice text, contract_symbol *out) {
    text = slice_trim(text);
    if (!read_occ_symbol(text, out) && !read_crypto_symbol(text, out))
        return false;
    return out->root.length > 0 && !isnan(out->side) && out->strike > 0;
}

bool root_is_adjusted(slice root) {
    return root.length > 1 && is_digit(root.bytes[root.length - 1]) &&
           isalpha((unsigned char)root.bytes[root.length - 2]);
}

root_rules rules_of_root(const char *root) {
    static const char *const indices[][2] = {
        {"SPX", "SPX|SPXW|SPXQ|SPXPM"}, {"NDX", "NDX|NDXP"}, {"RUT", "RUT|RUTW"}, {"VIX", "VIX|VIXW"}};
    root_rules rules = {.underlying = root,
                        .european = is_one_of(root, "XSP|XND|NQX|MRUT|DJX|XEO|MXEA|MXEF"),
                        .settles_at_open = is_one_of(root, "SPX|NDX|RUT|DJX|VIX|VIXW")};
    for (size_t i = 0; i < COUNT_OF(indices); i++) {
        if (is_one_of(root, indices[i][1])) {
            rules.underlying = indices[i][0];
            rules.european = true;
        }
    }
    return rules;
}

/* A spreadsheet's count of days, from 1954 to 2118; or seconds to nanoseconds since 1970, from 1989 to 2096. */
static bool read_counted_time(slice text, double *time, bool *is_utc) {
    double count;
    if (text.length == 0 || number_scan_any(text.bytes, '.', &count) != text.bytes + text.length)
        return false;
    *is_utc = count >= 80000;
    *time = count - SERIAL_OF_1970;
    if (!*is_utc)
        return count >= 20000;
    for (int unit = 0; unit < 3 && count >= 4e9; unit++)
        count /= 1000;
    *time = count / DAY_SECONDS;
    return count >= 6e8 && count < 4e9;
}

bool day_read(slice text, char order, double *day) {
    parsed_date date;
    bool is_utc;
    if (date_parse(text, (date_rules){.order = order}, &date))
        *day = time_shift(date.instant, date.zone_minutes);
    else if (!read_counted_time(text, day, &is_utc))
        return false;
    *day = floor(*day);
    return true;
}

bool moment_read(slice text, char order, double *moment) {
    static const char *const spare_words[] = {" at ", " EST", " EDT", " ET"};
    phrase copy = format_phrase("%.*s", (int)size_min(text.length, 100), text.bytes);
    for (size_t i = 0; i < COUNT_OF(spare_words); i++) {
        char *word = strstr(copy.text, spare_words[i]);
        if (word)
            memset(word, ' ', strlen(spare_words[i]));
    }
    const char *hours = strchr(copy.text, ':');
    bool has_zone = hours && strpbrk(hours, "+-ZzUG");
    if (!date_read(slice_of(copy.text), order, moment) && !read_counted_time(slice_of(copy.text), moment, &has_zone))
        return false;
    if (!has_zone) /* pandas writes a date alone as its midnight */
        *moment = *moment == floor(*moment) ? settlement_moment(*moment, false) : moment_of_local(*moment);
    return true;
}

double title_spot(const char *title) {
    const char *label = strstr(title, "Last:");
    if (!label)
        return NAN;
    const char *begin = label + strlen("Last:") + strspn(label + strlen("Last:"), " ");
    double spot;
    for (size_t length = strspn(begin, "0123456789.,"); length > 0; length--)
        if (is_digit(begin[length - 1]) && !is_digit(begin[length]) && number_read((slice){begin, length}, '.', &spot))
            return spot;
    return NAN;
}

double title_moment(const char *title) {
    const char *label = strstr(title, "Date:"), *begin = label ? label + strlen("Date:") : "";
    double moment;
    for (size_t length = strcspn(begin, "\"\r\n"); length > 0; length--)
        if (strchr("\"\r\n,;\t", begin[length]) && moment_read((slice){begin, length}, 'm', &moment))
            return moment;
    return NAN;
}

bool title_has_puts_first(const char *title) {
    const char *calls = strcasestr(title, "calls"), *puts = strcasestr(title, "puts");
    return calls && puts && puts < calls;
}
