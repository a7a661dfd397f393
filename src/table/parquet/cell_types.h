/* Finds the type in which a column of text can be written to Parquet with nothing lost, and converts its cells. */
#ifndef SNUG_TABLE_PARQUET_CELL_TYPES_H
#define SNUG_TABLE_PARQUET_CELL_TYPES_H

#include "table/parquet/carquet_abi.h"
#include "table/table.h"

/* What a column's cells have shown so far. Zeroed, it has seen none. */
typedef struct type_survey {
    declared_type declared; /* what its source said, which is tried first */
    uint32_t ruled_out;     /* a bit for each type that is tried */
    bool has_values, has_numbers;
} type_survey;

/* Rules out the types that cannot hold this cell. */
void type_survey_add_text(type_survey *survey, slice text);
/* The same for a number, which is a float if `is_single`. */
void type_survey_add_number(type_survey *survey, bool is_single);
/* The first type that is left, or else that of strings. */
declared_type type_survey_choice(const type_survey *survey);

/* How Parquet stores one of the types that a survey chooses. */
typedef struct stored_type {
    physical_type physical;
    logical_type logical; /* LOGICAL_UNKNOWN for none */
    size_t value_bytes;
} stored_type;

stored_type stored_type_of(declared_type type);

enum { MOST_STORED_BYTES = 16 };

/* Converts a cell to the bytes of a type other than that of strings. False if the type cannot hold it. */
bool cell_convert(declared_type type, slice text, char out[MOST_STORED_BYTES]);

#endif
