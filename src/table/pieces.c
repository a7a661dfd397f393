#include "table/pieces.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/random.h"

_Static_assert(2 * MAX_PIECES <= MEETING_WORDS && 2 * MAX_PIECES <= MOST_PARCELS, "a piece takes two of each");

/* What a neighbour says of a piece that it has parsed. With no rows, the others must parse it too. */
typedef struct piece_note {
    uint32_t rows, lines;
    uint64_t has_words;
} piece_note;

typedef union piece_notes {
    piece_note of[MAX_PIECES];
    uint64_t words[MEETING_WORDS];
} piece_notes;

size_t piece_owner(const neighbours *neighbours, size_t index, size_t count) {
    return index * neighbours->count / count;
}

static bool holds_only_rows(const piece *part) {
    const aside_tallies *asides = &part->asides;
    return part->error == NO_PARSE_ERROR && part->sequel.kind == SEQUEL_ROWS && part->empty_rows == 0 &&
           part->filled_rows == part->rows && asides->repeated.count + asides->padded.count + asides->joined.count == 0;
}

/* The same file is cut into the same pieces, and its columns are stored in the same way. */
static uint64_t token_of(const piece_exchange *exchange) {
    uint64_t token = random_bits(exchange->token, checksum(0, exchange->as_text, exchange->width * sizeof(bool)));
    for (const piece *part = exchange->pieces; part < exchange->pieces + exchange->count; part++)
        token = random_bits(token, (uint64_t)(part->end - part->begin));
    return token;
}

static bool make_room(context *ctx, size_t width, piece_note note, piece *part) {
    *part = (piece){.begin = part->begin,
                    .end = part->end,
                    .cells = part->cells,
                    .row_lines = part->row_lines,
                    .rows = note.rows,
                    .filled_rows = note.rows,
                    .lines = note.lines,
                    .has_words = note.has_words,
                    .sequel = {.kind = SEQUEL_ROWS}};
    TRY(reserve(ctx, &part->cells, note.rows * width, sizeof(cell)));
    return reserve(ctx, &part->row_lines, note.rows, sizeof(uint32_t));
}

void pieces_exchange(context *ctx, const piece_exchange *exchange, bool *is_parsed) {
    const neighbours *neighbours = exchange->neighbours;
    piece_notes notes = {.words = {0}};
    for (size_t i = 0; i < exchange->count; i++) {
        const piece *part = &exchange->pieces[i];
        if (is_parsed[i] && succeeded(ctx) && holds_only_rows(part))
            notes.of[i] = (piece_note){
                .rows = (uint32_t)part->rows, .lines = (uint32_t)part->lines, .has_words = part->has_words};
    }
    const uint64_t token = token_of(exchange);
    if (!neighbours->meet(neighbours->user, token, notes.words))
        return;
    parcel parcels[MOST_PARCELS];
    size_t count = 0;
    for (size_t i = 0; i < exchange->count; i++) {
        piece *part = &exchange->pieces[i];
        if (notes.of[i].rows == 0 || (!is_parsed[i] && !make_room(ctx, exchange->width, notes.of[i], part)))
            continue;
        const size_t owner = piece_owner(neighbours, i, exchange->count);
        parcels[count++] =
            (parcel){.sender = owner, .bytes = part->cells, .count = part->rows * exchange->width * sizeof(cell)};
        parcels[count++] = (parcel){.sender = owner, .bytes = part->row_lines, .count = part->rows * sizeof(uint32_t)};
    }
    if (!neighbours_all_ready(neighbours, ~token, succeeded(ctx)) ||
        !neighbours->deliver(ctx, neighbours->user, parcels, count))
        return;
    for (size_t i = 0; i < exchange->count; i++)
        is_parsed[i] = is_parsed[i] || notes.of[i].rows > 0;
}
