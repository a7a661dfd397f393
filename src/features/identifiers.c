#include "features/identifiers.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

bool is_named_like_id(const char *name) {
    static const char *const names[] = {
        "id", "idx", "index", "row", "rowid",      "row_number", "row_num", "rownumber",  "rownames",
        "no", "no.", "#",     "key", "unnamed: 0", "serial no",  "uuid",    "row number", "__index_level_0__"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (slice_is_folded(slice_of(name), names[i]))
            return true;
    size_t length = strlen(name);
    if (length < 3 || !ends_with_folded(name, "id"))
        return length > 3 && slice_is_folded((slice){name, 3}, "id_");
    unsigned char before = (unsigned char)name[length - 3];
    return !isalpha(before) || (islower(before) && name[length - 2] == 'I');
}

bool counts_rows(const table *table, const column *column) {
    for (size_t row = 1; row < table->rows; row++)
        if (column->numbers[row] != column->numbers[row - 1] + 1)
            return false;
    return table->rows > 2;
}

bool holds_whole_numbers(const column *column, row_set rows) {
    for (size_t i = 0; i < rows.count; i++)
        if (islessgreater(column->numbers[rows.rows[i]], floor(column->numbers[rows.rows[i]])))
            return false;
    return true;
}
