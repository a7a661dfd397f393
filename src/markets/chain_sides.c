/* Tells a table with a contract in each row from one with calls and puts side by side. */
#include "base/memory.h"
#include "markets/chain.h"
#include "markets/conventions.h"

#include <string.h>

/* A column's name, as the side that it is marked with and the rest: "Call Bid", "[C_BID]" or "bid_call". */
typedef struct marked_name {
    int side; /* 1 for calls, -1 for puts, or 0 */
    slice rest;
} marked_name;

static bool is_separator(char c) {
    return c && strchr(" _.-", c);
}

static slice trim_separators(slice text) {
    while (text.length > 0 && is_separator(text.bytes[0]))
        text = (slice){text.bytes + 1, text.length - 1};
    while (text.length > 0 && is_separator(text.bytes[text.length - 1]))
        text.length--;
    return text;
}

static marked_name read_marks(const char *name) {
    static const struct {
        const char *word;
        int side;
        bool may_adjoin; /* the rest, as in CallBid */
    } marks[] = {{"calls", 1, false}, {"puts", -1, false}, {"call", 1, true}, {"put", -1, true},
                 {"ce", 1, false},    {"pe", -1, false},   {"c", 1, false},   {"p", -1, false}};
    slice text = slice_trim(slice_of(name));
    if (text.length > 2 && text.bytes[0] == '[' && text.bytes[text.length - 1] == ']')
        text = (slice){text.bytes + 1, text.length - 2};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const size_t length = strlen(marks[i].word);
        if (slice_is_folded(text, marks[i].word) && length > strlen("ce"))
            return (marked_name){.side = marks[i].side, .rest = slice_of("symbol")};
        if (text.length <= length)
            continue;
        const size_t rest = text.length - length;
        if (slice_is_folded((slice){text.bytes, length}, marks[i].word) &&
            (marks[i].may_adjoin || is_separator(text.bytes[length])))
            return (marked_name){.side = marks[i].side, .rest = trim_separators((slice){text.bytes + length, rest})};
        if (slice_is_folded((slice){text.bytes + rest, length}, marks[i].word) && is_separator(text.bytes[rest - 1]))
            return (marked_name){.side = marks[i].side, .rest = trim_separators((slice){text.bytes, rest})};
    }
    return (marked_name){.rest = text};
}

static phrase plain_rest(marked_name name) {
    return plain_name(format_phrase("%.*s", (int)size_min(name.rest.length, sizeof(phrase)), name.rest.bytes).text);
}

/* A put's column is marked as a call's is, or else repeats its name, and so has been given a 2. */
static size_t find_twin(const chain *chain, size_t index) {
    const marked_name own = read_marks(chain->data.columns[index].name);
    const phrase wanted = format_phrase("%s%s", plain_rest(own).text, own.side ? "" : "2");
    for (size_t i = 0; own.side >= 0 && i < chain->data.column_count; i++) {
        const marked_name other = read_marks(chain->data.columns[i].name);
        if (chain->twins[i] == i && other.side == -own.side && text_equal(plain_rest(other).text, wanted.text))
            return i;
    }
    return index;
}

/* Where names repeat, only the words "Calls" and "Puts" show which side is on the left. */
static void find_leading_side(const char *title, chain *chain) {
    const column *calls = table_find(&chain->data, "calls");
    const size_t index = calls ? (size_t)(calls - chain->data.columns) : 0, puts = chain->twins[index];
    if (chain->sides == 1 || !table_find(&chain->data, "bid_2"))
        return;
    chain->puts_lead = calls ? puts < index : title && title_has_puts_first(title);
    if (chain->puts_lead && calls) {
        chain->twins[puts] = index;
        chain->twins[index] = NO_COLUMN;
    }
}

bool chain_find_sides(context *ctx, const char *title, chain *chain) {
    const table *data = &chain->data;
    TRY(resize(ctx, &chain->twins, data->column_count, sizeof(size_t)));
    for (size_t i = 0; i < data->column_count; i++)
        chain->twins[i] = i;
    chain->sides = 1;
    for (size_t i = 0; i < data->column_count && keep_going(ctx); i++) {
        const size_t twin = chain->twins[i] == i ? find_twin(chain, i) : i;
        if (twin == i)
            continue;
        chain->twins[i] = twin;
        chain->twins[twin] = NO_COLUMN;
        if (is_one_of(plain_rest(read_marks(data->columns[i].name)).text, "bid|bidprice|price|last|lastprice|ltp"))
            chain->sides = 2;
    }
    for (size_t i = 0; chain->sides == 1 && i < data->column_count; i++)
        chain->twins[i] = i;
    find_leading_side(title, chain);
    for (size_t i = 0; i < data->column_count; i++) {
        const marked_name name = read_marks(data->columns[i].name);
        const bool is_paired = chain->twins[i] != i;
        TRY(text_list_add(ctx, &chain->names, is_paired && name.side ? name.rest : slice_of(data->columns[i].name)));
    }
    chain->count = data->rows * chain->sides;
    return succeeded(ctx);
}
