/* Small helpers for strings: slices, lists, UTF-8, near misses and numbers for people. */
#ifndef SNUG_BASE_TEXT_H
#define SNUG_BASE_TEXT_H

#include "base/context.h"

/* Borrowed bytes, not NUL-terminated. */
typedef struct slice {
    const char *bytes;
    size_t length;
} slice;

slice slice_of(const char *text);
slice slice_trim(slice text); /* drops ASCII white space and no-break spaces from both ends */
bool slice_is(slice text, const char *word);
bool slice_is_folded(slice text, const char *word); /* ignoring ASCII case */

bool text_equal(const char *a, const char *b);
bool starts_with(const char *text, const char *prefix);
bool ends_with_folded(const char *text, const char *suffix);
/* Whether `word` is one of the `|`-separated `choices`. */
bool is_one_of(const char *word, const char *choices);

static inline bool is_digit(char c) {
    return (unsigned)(c - '0') < 10;
}

bool utf8_valid(slice text);
void utf8_repair(char *text); /* replaces each invalid byte with '?' */
/* Messages quote users' cells and paths, yet must stay one line of valid UTF-8 with no terminal codes. */
void text_make_printable(char *text);

/* Owns its strings. A zeroed list is empty. */
typedef struct text_list {
    char **items;
    size_t count;
} text_list;

bool text_list_add(context *ctx, text_list *list, slice text);
bool text_list_extend(context *ctx, text_list *list, const text_list *more);
void text_list_free(text_list *list);

/* Text returned by value, for use within one expression. */
typedef struct phrase {
    char text[256];
} phrase;

PRINTF_LIKE(1) phrase format_phrase(const char *format, ...);
phrase format_bytes(size_t bytes);                     /* 1.5 GiB */
phrase format_count(size_t count);                     /* 20,640 */
phrase format_counted(size_t count, const char *noun); /* 1 row, 20,640 rows */
phrase format_score(double value);                     /* about four significant digits */
phrase format_exact(double value);                     /* the fewest digits that read back the same */
phrase format_float(float value);                      /* the same, for a float */

phrase format_shortened(const char *text, size_t most_letters);

/* Finds the candidate nearest to a mistyped name. Start with {.wanted = name}. */
typedef struct near_miss {
    const char *wanted;
    phrase best;
    size_t distance;
} near_miss;

void near_miss_offer(near_miss *miss, slice candidate);
void near_miss_offer_each(near_miss *miss, const char *choices); /* `|`-separated */
/* `; did you mean "PREFIXname"?`, or nothing when no candidate was close. */
phrase near_miss_hint(const near_miss *miss, const char *prefix);

#endif
