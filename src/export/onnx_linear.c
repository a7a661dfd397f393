/* A linear model in ONNX. Like snug, it sums in float64, since its terms may be large and cancel. */
#include "classical/formula_json.h"
#include "export/onnx_categories.h"
#include "export/onnx_models.h"

#include <float.h>
#include <math.h>
#include <string.h>

static double missing_contribution(const formula *formula, const formula_feature *feature, size_t output) {
    return term_coefficients(formula, missing_term(feature))[output] +
           term_coefficients(formula, feature->first_term)[output] * feature->fill;
}

/* What the numbers add to the margins, and what any feature adds where it is missing. */
static onnx_value add_numbers(onnx_graph *graph, const formula *formula, onnx_value features) {
    const size_t outputs = formula->outputs;
    double *slopes = onnx_allocate(graph, formula->width, outputs * sizeof *slopes);
    double *missing_terms = onnx_allocate(graph, formula->width, outputs * sizeof *missing_terms);
    for (size_t cell = 0; slopes && missing_terms && cell < formula->width * outputs; cell++) {
        const formula_feature *feature = &formula->features[cell / outputs];
        if (feature->categories.count == 0)
            slopes[cell] = ldexp(term_coefficients(formula, feature->first_term)[cell % outputs], feature->exponent);
        missing_terms[cell] = missing_contribution(formula, feature, cell % outputs);
    }
    const onnx_value is_missing = ONNX_APPLY(graph, "IsNaN", features);
    onnx_value present = ONNX_APPLY(graph, "Where", is_missing, onnx_number(graph, ONNX_FLOAT, 0), features);
    present = onnx_cast(graph, present, ONNX_DOUBLE);
    present = ONNX_APPLY(graph, "MatMul", present, onnx_constant(graph, ONNX_DOUBLE, slopes, formula->width, outputs));
    onnx_value missing = onnx_cast(graph, is_missing, ONNX_DOUBLE);
    missing =
        ONNX_APPLY(graph, "MatMul", missing, onnx_constant(graph, ONNX_DOUBLE, missing_terms, formula->width, outputs));
    return ONNX_APPLY(graph, "Add", present, missing);
}

/* What a category adds where the model knows it. */
static onnx_value add_category_terms(onnx_graph *graph, const formula *formula, size_t index, onnx_value codes) {
    const formula_feature *feature = &formula->features[index];
    const size_t count = feature->categories.count, outputs = formula->outputs;
    double *table = onnx_allocate(graph, code_count(count), outputs * sizeof *table);
    for (size_t code = 0; table && code < code_count(count); code++)
        if (category_of_code(code, count) < count)
            memcpy(table + code * outputs,
                   term_coefficients(formula, feature->first_term + category_of_code(code, count)),
                   outputs * sizeof *table);
    return ONNX_APPLY(graph, "Gather", onnx_constant(graph, ONNX_DOUBLE, table, code_count(count), outputs), codes);
}

static onnx_value add_formula(onnx_graph *graph, const formula *formula, const onnx_features *features) {
    double *intercepts = onnx_allocate(graph, formula->outputs, sizeof *intercepts);
    if (intercepts)
        memcpy(intercepts, term_coefficients(formula, formula->term_count), formula->outputs * sizeof *intercepts);
    onnx_value margins = add_numbers(graph, formula, features->matrix);
    margins = ONNX_APPLY(graph, "Add", margins, onnx_constant(graph, ONNX_DOUBLE, intercepts, formula->outputs, 0));
    for (size_t i = 0; i < formula->width; i++)
        if (formula->features[i].categories.count > 0)
            margins = ONNX_APPLY(graph, "Add", margins, add_category_terms(graph, formula, i, features->codes[i]));
    margins = onnx_clip(graph, margins, FLT_MAX);
    const task_spec task = task_of_classes(formula->class_count);
    if (task_is_regression(task))
        return margins;
    return ONNX_APPLY(graph, task_is_binary(task) ? "Sigmoid" : "Softmax", margins);
}

bool onnx_add_linear(onnx_graph *graph, const onnx_member *member, onnx_value *out) {
    formula formula;
    if (formula_read(graph->ctx, member->bytes, &member->shape, &formula))
        *out = add_formula(graph, &formula, member->features);
    formula_free(&formula);
    return succeeded(graph->ctx);
}
