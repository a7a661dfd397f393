/* The settings that say where a table is and how it is spelt. */
#include "jobs/session.h"

#include <string.h>

static bool read_delimiter(context *ctx, const char *text, char *delimiter) {
    if (is_one_of(text, "tab|\\t"))
        *delimiter = '\t';
    else if (text_equal(text, "space"))
        *delimiter = ' ';
    else if (strlen(text) == 1 && !strchr("\"\r\n.+-", *text) && !is_digit(*text) && (*text | 0x20) != 'e')
        *delimiter = *text;
    else if (!text_equal(text, "auto"))
        return fail(ctx, SNUG_BAD_INPUT,
                    "--delimiter must be \"tab\", \"space\" or one character that is no part of a "
                    "number, not \"%s\"",
                    text);
    return true;
}

/* The choice's first letter, or 0 for "auto". */
static char initial_of(const settings *given, setting_id id) {
    return (char)(setting_is(given, id, "auto") ? '\0' : setting_text(given, id)[0]);
}

bool source_from_settings(const session *now, table_source *out) {
    context *ctx = now->ctx;
    const settings *given = &now->given;
    setting_source data = given->values[SET_DATA].source, database = given->values[SET_DB_PATH].source;
    bool has_path = data != FROM_DEFAULT || database != FROM_DEFAULT;
    if (!has_path && !now->arrays)
        return fail(ctx, SNUG_BAD_INPUT, "no table was given; name a file, a folder, or - for standard input");
    if (now->arrays && has_path)
        return fail(ctx, SNUG_BAD_INPUT, "the job has both columns of its own and \"data\"; give one of them");
    if ((has_path && data == database) || setting_list(given, SET_DB_PATH)->count > 1)
        return fail(ctx, SNUG_BAD_INPUT, "give either DATA or one --db-path");
    char decimal = initial_of(given, SET_DECIMAL);
    *out =
        (table_source){.paths = setting_list(given, data > database ? SET_DATA : SET_DB_PATH),
                       .arrays = now->arrays,
                       .sql_table = setting_text(given, SET_TABLE),
                       .query = setting_text(given, SET_QUERY),
                       .header = initial_of(given, SET_HEADER),
                       .skip_given = setting_given(given, SET_SKIP_LINES),
                       .skip_lines = setting_size(given, SET_SKIP_LINES),
                       .encoding = setting_is(given, SET_ENCODING, "auto") ? NULL : setting_text(given, SET_ENCODING),
                       .rules = {.decimal = (char)(decimal == 'p'   ? '.'
                                                   : decimal == 'c' ? ','
                                                                    : '\0'),
                                 .date_order = initial_of(given, SET_DATE_ORDER),
                                 .missing_words = setting_list(given, SET_NA)},
                       .names = setting_given(given, SET_COLUMNS) ? setting_list(given, SET_COLUMNS) : NULL,
                       .rename = setting_given(given, SET_COLUMNS)};
    return read_delimiter(ctx, setting_text(given, SET_DELIMITER), &out->delimiter);
}
