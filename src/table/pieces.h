/* A piece of a text file, parsed into rows of cells; and how neighbours give each other the pieces that they parse. */
#ifndef SNUG_TABLE_PIECES_H
#define SNUG_TABLE_PIECES_H

#include "table/asides.h"
#include "table/neighbours.h"

enum { MAX_PIECES = 64 };

typedef union cell {
    double number; /* infinite for a cell that is not one */
    struct {
        uint32_t offset; /* within the piece */
        uint32_t length : 31, quoted : 1;
    } word;
} cell;

typedef enum parse_error { NO_PARSE_ERROR, RAGGED_ROW, UNCLOSED_QUOTE, LONG_CELL } parse_error;

typedef struct piece {
    char *begin, *end;
    cell *cells;         /* [rows, width] */
    uint32_t *row_lines; /* [rows]: lines of the piece before each */
    size_t rows, lines, empty_rows;
    size_t filled_rows; /* up to the last that is not empty */
    parse_error error;  /* in the record after `lines` */
    size_t error_width; /* its cells, or those before the long one */
    size_t error_lines; /* that it spans */
    bool has_words;     /* in a column of numbers */
    aside_tallies asides;
    sequel sequel; /* of the record after `lines`, at `stop`, unless its kind is SEQUEL_ROWS */
    const char *stop;
} piece;

/* Which neighbour parses the `index`th of a block's `count` pieces. */
size_t piece_owner(const neighbours *neighbours, size_t index, size_t count);

typedef struct piece_exchange {
    const neighbours *neighbours;
    uint64_t token; /* names the file, and the block's place in it */
    piece *pieces;
    size_t count, width;
    const bool *as_text; /* [width] */
} piece_exchange;

/* Sends the pieces that this process owns, which `is_parsed` marks, and receives and marks the others. One that holds
 * anything but plain rows is not sent, and nor is any once they have parted. */
void pieces_exchange(context *ctx, const piece_exchange *exchange, bool *is_parsed);

#endif
