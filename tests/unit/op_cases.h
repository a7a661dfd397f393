/* A table of ops on drawn shapes and values, for holding one back end to another. */
#ifndef SNUG_TESTS_OP_CASES_H
#define SNUG_TESTS_OP_CASES_H

#include "support.h"

#include "device/backend.h"

enum { MOST_CASE_TENSORS = 24, MOST_CASE_OPS = 4 };

typedef struct case_tensor {
    tensor at;
    bool unchecked; /* scratch, which each back end uses in its own way */
} case_tensor;

typedef struct case_feed {
    sample_feed base;
    size_t cells; /* 0 if it has no samples */
} case_feed;

typedef struct op_case {
    fixture *test;
    storage_kind storage;
    size_t rows, width, in_width; /* the data has twice the rows, so that a second micro-batch adds to the first */
    bool chained;                 /* its ops read each other's rounded results */
    bool flag;                    /* picks between an op's two forms */

    float *values[SLOT_COUNT]; /* every cell as a float, with guards between the tensors */
    size_t floats[SLOT_COUNT];
    case_feed feed;
    case_tensor tensors[MOST_CASE_TENSORS];
    op over_rows[MOST_CASE_OPS], once[MOST_CASE_OPS];
    size_t tensor_count, over_rows_count, once_count;
} op_case;

typedef void case_builder(op_case *made);
extern case_builder *const op_cases[];
extern const size_t op_case_count;

void op_case_free(op_case *made);

#endif
