#include "problem/source.h"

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
static char initial_of(const settings *settings, setting_id id) {
    return (char)(setting_is(settings, id, "auto") ? '\0' : setting_text(settings, id)[0]);
}

bool source_from_settings(context *ctx, const settings *settings, const array_list *arrays, table_source *out) {
    setting_source data = settings->values[SET_DATA].source, database = settings->values[SET_DB_PATH].source;
    bool has_path = data != FROM_DEFAULT || database != FROM_DEFAULT;
    if (!has_path && !arrays)
        return fail(ctx, SNUG_BAD_INPUT, "no table was given; name a file, a folder, or - for standard input");
    if (arrays && has_path)
        return fail(ctx, SNUG_BAD_INPUT, "the job has both columns of its own and \"data\"; give one of them");
    if ((has_path && data == database) || setting_list(settings, SET_DB_PATH)->count > 1)
        return fail(ctx, SNUG_BAD_INPUT, "give either DATA or one --db-path");
    char decimal = initial_of(settings, SET_DECIMAL);
    *out = (table_source){.paths = setting_list(settings, data > database ? SET_DATA : SET_DB_PATH),
                          .arrays = arrays,
                          .sql_table = setting_text(settings, SET_TABLE),
                          .sheet = setting_text(settings, SET_SHEET),
                          .query = setting_text(settings, SET_QUERY),
                          .header = initial_of(settings, SET_HEADER),
                          .skip_given = setting_given(settings, SET_SKIP_LINES),
                          .skip_lines = setting_size(settings, SET_SKIP_LINES),
                          .pad_rows = setting_on(settings, SET_PAD_ROWS),
                          .encoding =
                              setting_is(settings, SET_ENCODING, "auto") ? NULL : setting_text(settings, SET_ENCODING),
                          .rules = {.decimal = (char)(decimal == 'p'   ? '.'
                                                      : decimal == 'c' ? ','
                                                                       : '\0'),
                                    .date_order = initial_of(settings, SET_DATE_ORDER),
                                    .missing_words = setting_list(settings, SET_NA)},
                          .names = setting_given(settings, SET_COLUMNS) ? setting_list(settings, SET_COLUMNS) : NULL,
                          .rename = setting_given(settings, SET_COLUMNS)};
    return read_delimiter(ctx, setting_text(settings, SET_DELIMITER), &out->delimiter);
}
