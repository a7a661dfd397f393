#include "table/shared_columns.h"

#include "base/random.h"

typedef union loan_words {
    spill_loan loan;
    uint64_t words[MEETING_WORDS];
} loan_words;

/* Only files are known to be the same for all, and a query's rows may differ even so. */
column_sharing column_sharing_of(const table_source *source) {
    if (!has_neighbours(source->neighbours) || source->arrays || source->piped || source->query)
        return (column_sharing){0};
    column_sharing sharing = {.neighbours = source->neighbours};
    for (size_t i = 0; i < source->paths->count; i++)
        sharing.token = random_bits(sharing.token, neighbours_file_token(source->neighbours, source->paths->items[i]));
    return sharing;
}

/* Numbers that have a unit may be converted in place, which each would then do again. A reader looks into a column with
 * no name, to drop it if it is empty. */
static bool is_shared(const column_sharing *sharing, const column *column) {
    return sharing->neighbours && !column->stored_as_text && !column->unnamed && column->source_unit == UNIT_NONE;
}

bool column_is_borrowed(const column_sharing *sharing, const column *column, size_t index) {
    return is_shared(sharing, column) && index % sharing->neighbours->count != sharing->neighbours->rank;
}

bool column_share(context *ctx, const column_sharing *sharing, size_t rows, size_t index, const spill_array *written,
                  column *column) {
    if (!is_shared(sharing, column))
        return true;
    const neighbours *neighbours = sharing->neighbours;
    const bool borrows = column->is_borrowed;
    loan_words offer = {.words = {0}};
    if (!borrows)
        offer.loan = spill_array_lend(ctx, written);
    const uint64_t token = random_bits(random_bits(sharing->token, rows), index);
    const bool has_met = neighbours->meet(neighbours->user, token, offer.words);
    return !borrows || (has_met && spill_array_borrow(ctx, &offer.loan, &column->numbers));
}

void column_sharing_end(const column_sharing *sharing) {
    if (sharing->neighbours)
        neighbours_all_ready(sharing->neighbours, sharing->token, true);
}
