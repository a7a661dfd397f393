#include "table/categories.h"

#include "base/assert.h"
#include "base/memory.h"
#include "table/cell.h"
#include "table/on_disk.h"
#include "table/sample.h"

void column_key(const column *column, slice word, buffer *out) {
    if (column->verbatim) {
        buffer_clear(out);
        text_normalise(out, word);
    } else {
        category_key(out, word);
    }
}

static bool is_missing(const table *table, const column *column, slice word) {
    if (column->verbatim)
        return cell_is_listed_missing(word, table->rules.missing_words);
    return cell_is_missing(word, false, table->rules.missing_words);
}

/* Yields false. */
static bool fail_too_many_values(context *ctx, const column *column) {
    if (atomic_load(&ctx->status) != SNUG_DOES_NOT_FIT)
        return false;
    return fail_within(ctx, format_phrase("the table is on disk, but the different values of \"%.60s\", over %s, must "
                                          "fit in memory for a while, unless --drop leaves it out",
                                          column->name, format_count(column->categories.count).text)
                                .text);
}

bool column_make_categories(context *ctx, const table *table, column *column) {
    ASSERT(column->stored_as_text);
    column->type = COLUMN_CATEGORY;
    if (column->category_of_word)
        return true;
    column->category_of_word = allocate_spilled(ctx, column->words.count, sizeof(int32_t));
    TRY(column->category_of_word);
    buffer key = {.ctx = ctx};
    for (size_t code = 0; code < column->words.count && succeeded(ctx); code++) {
        column_step(column, code, NULL, NULL);
        const slice word = slice_trim(dictionary_word(&column->words, code));
        column_key(column, word, &key);
        const bool missing = is_missing(table, column, word) || is_missing(table, column, buffer_slice(&key));
        column->category_of_word[code] =
            missing ? NO_WORD : dictionary_add(ctx, &column->categories, buffer_slice(&key));
    }
    buffer_free(&key);
    if (!succeeded(ctx))
        return column->spill && fail_too_many_values(ctx, column);
    return column_spill(ctx, column);
}

static slice plain_spelling(slice key) {
    const slice simple = word_simplify(key);
    return slice_is(simple, "true") ? slice_of("1") : slice_is(simple, "false") ? slice_of("0") : simple;
}

static bool index_spellings(context *ctx, category_matcher *matcher) {
    matcher->is_indexed = true;
    for (size_t code = 0; code < matcher->known->count; code++) {
        const slice key = dictionary_word(matcher->known, code), plain = plain_spelling(key);
        if (plain.length == key.length)
            continue;
        const size_t earlier_count = matcher->plain.count;
        TRY(reserve(ctx, &matcher->codes, earlier_count + 1, sizeof(int32_t)));
        const int32_t at = dictionary_add(ctx, &matcher->plain, plain);
        TRY(at != NO_WORD);
        matcher->codes[at] = matcher->plain.count > earlier_count ? (int32_t)code : NO_WORD;
    }
    return true;
}

int32_t category_match(context *ctx, category_matcher *matcher, slice key) {
    const int32_t exact = dictionary_find(matcher->known, key);
    if (exact != NO_WORD || (!matcher->is_indexed && !index_spellings(ctx, matcher)))
        return exact;
    const slice plain = plain_spelling(key);
    const int32_t spelt_plainly = dictionary_find(matcher->known, plain), at = dictionary_find(&matcher->plain, plain);
    if (!matcher->codes || at == NO_WORD)
        return spelt_plainly;
    return spelt_plainly == NO_WORD ? matcher->codes[at] : NO_WORD;
}

void category_matcher_free(category_matcher *matcher) {
    dictionary_free(&matcher->plain);
    release(matcher->codes);
}

int32_t column_find_category(context *ctx, const column *column, slice name) {
    buffer key = {.ctx = ctx};
    column_key(column, name, &key);
    const int32_t category = dictionary_find(&column->categories, buffer_slice(&key));
    buffer_free(&key);
    return category;
}

bool column_adopt_keys(context *ctx, column *column, const dictionary *known) {
    category_matcher matcher = {.known = known};
    dictionary adopted = {0};
    for (size_t word = 0; word < column->words.count && succeeded(ctx); word++) {
        if (column->category_of_word[word] == NO_WORD)
            continue;
        const slice key = dictionary_word(&column->categories, (size_t)column->category_of_word[word]);
        const int32_t match = category_match(ctx, &matcher, key);
        column->category_of_word[word] =
            dictionary_add(ctx, &adopted, match == NO_WORD ? key : dictionary_word(known, (size_t)match));
    }
    category_matcher_free(&matcher);
    dictionary_free(&column->categories);
    column->categories = adopted;
    return succeeded(ctx);
}

/* Blanks around a file's cell are no part of it, but those in a typed source's string are. */
static bool are_spelt_alike(const column *column, slice first, slice second) {
    if (column->holds_strings)
        return false;
    first = slice_trim(first);
    second = slice_trim(second);
    const bool is_simplified =
        !slices_equal(word_simplify(first), first) || !slices_equal(word_simplify(second), second);
    return slices_equal(first, second) || !is_simplified;
}

static bool mention_merged(context *ctx, const column *column) {
    size_t *first_plus_one = allocate(ctx, column->categories.count, sizeof *first_plus_one);
    TRY(first_plus_one);
    for (size_t code = 0; code < column->words.count; code++) {
        column_step(column, code, NULL, NULL);
        if (column->category_of_word[code] == NO_WORD)
            continue;
        size_t *earlier = &first_plus_one[column->category_of_word[code]];
        if (*earlier == 0) {
            *earlier = code + 1;
            continue;
        }
        const slice first = dictionary_word(&column->words, *earlier - 1), word = dictionary_word(&column->words, code);
        if (are_spelt_alike(column, first, word))
            continue;
        notice(ctx, "\"%s\" has both \"%.60s\" and \"%.60s\", which count as one%s", column->name, first.bytes,
               word.bytes, column->verbatim ? "" : "; --categorical keeps them apart");
        break;
    }
    release(first_plus_one);
    return true;
}

static void mention_markers(context *ctx, const column *column) {
    for (size_t code = 0; code < column->categories.count; code++) {
        const slice key = dictionary_word(&column->categories, code);
        if (!cell_is_missing(key, false, NULL))
            continue;
        notice(ctx, "\"%s\" keeps \"%s\" as a value of its own; list that in --na if it means a missing one",
               column->name, key.bytes);
        return;
    }
}

static bool mention_lookalikes(context *ctx, const column *column) {
    dictionary simple = {0};
    for (size_t code = 0; code < column->categories.count && succeeded(ctx); code++) {
        const slice key = dictionary_word(&column->categories, code);
        const int32_t first = dictionary_add(ctx, &simple, word_simplify(key));
        if (first == NO_WORD || (size_t)first == code)
            continue;
        notice(ctx, "\"%s\" has both \"%.60s\" and \"%.60s\", which are kept apart", column->name,
               dictionary_word(&column->categories, (size_t)first).bytes, key.bytes);
        break;
    }
    dictionary_free(&simple);
    return succeeded(ctx);
}

bool column_advise_on_spellings(context *ctx, const table *table, const column *column) {
    if (column->type != COLUMN_CATEGORY || table->rules.version_1)
        return true;
    TRY(mention_merged(ctx, column));
    if (column->verbatim) {
        mention_markers(ctx, column);
        TRY(mention_lookalikes(ctx, column));
    }
    column_rest(column);
    return true;
}
