#include "support.h"

#include "glm/components.h"
#include "glm/cross_fit.h"

enum { MOST_CLASSES = 5 };

typedef struct sample {
    design design;
    float *labels, *weights;
    glm_problem problem;
} sample;

/* Dense columns that are nearly copies of each other, two sparse cells a row, and some rows of weight 0. */
static void draw_sample(fixture *test, size_t rows, size_t dense_width, size_t class_count, sample *out) {
    enum { SPARSE_WIDTH = 6 };
    const design_shape shape = {
        .rows = rows, .dense_width = dense_width, .width = dense_width + SPARSE_WIDTH, .sparse_cells = 2 * rows};
    design *design = &out->design;
    expect_ok(test, design_new(&test->ctx, shape, design));
    out->labels = allocate(&test->ctx, rows, sizeof(float));
    out->weights = allocate(&test->ctx, rows, sizeof(float));
    expect_ok(test, out->labels && out->weights);
    for (size_t row = 0; row < rows; row++) {
        const double common = draw_unit(test), signal = (2 * common + draw_unit(test)) / 3;
        for (size_t i = 0; i < dense_width; i++)
            design->dense[row * dense_width + i] = (float)(4 * common - 2 + 0.05 * draw_unit(test));
        for (size_t i = 0; i < 2; i++) {
            design->columns[2 * row + i] = (uint32_t)(dense_width + 3 * i + draw_below(test, 3));
            design->values[2 * row + i] = (float)(1 + draw_unit(test));
        }
        design->starts[row + 1] = 2 * row + 2;
        out->labels[row] = (float)(class_count ? floor(signal * (double)class_count) : 100 * signal);
        out->weights[row] = (float)draw_below(test, 4);
    }
    out->problem = (glm_problem){.design = design,
                                 .labels = out->labels,
                                 .weights = out->weights,
                                 .class_count = class_count,
                                 .tolerance = 1e-7};
}

static void free_sample(sample *sample) {
    design_free(&sample->design);
    release(sample->labels);
    release(sample->weights);
}

static double plain_margin(const design *design, size_t row, const double *coefficients, size_t outputs) {
    double margin = coefficients[design->shape.width * outputs];
    for (size_t i = 0; i < design->shape.dense_width; i++)
        margin += design->dense[row * design->shape.dense_width + i] * coefficients[i * outputs];
    for (size_t i = design->starts[row]; i < design->starts[row + 1]; i++)
        margin += design->values[i] * coefficients[design->columns[i] * outputs];
    return margin;
}

/* The objective, as glm.h states it. */
static double objective(const glm_problem *problem, const double *coefficients, double penalty) {
    const size_t outputs = glm_outputs(problem->class_count);
    double sum = 0;
    for (size_t row = 0; row < problem->design->shape.rows; row++) {
        double margins[MOST_CLASSES] = {0}, total = 0;
        const double label = problem->labels[row];
        for (size_t k = 0; k < outputs; k++)
            margins[k + (problem->class_count == 2)] = plain_margin(problem->design, row, coefficients + k, outputs);
        for (size_t k = 0; k < problem->class_count; k++)
            total += exp(margins[k]);
        sum += problem->weights[row] *
               (problem->class_count ? log(total) - margins[(size_t)label] : pow(margins[0] - label, 2) / 2);
    }
    for (size_t i = 0; i < outputs * problem->design->shape.width; i++)
        sum += penalty * coefficients[i] * coefficients[i] / 2;
    return sum;
}

static void no_coefficient_can_be_bettered(void **state) {
    fixture *test = *state;
    for (size_t round = 0; round < 60; round++) {
        const size_t class_count = (size_t[]){0, 2, MOST_CLASSES}[round % 3];
        const double penalty = round < 3 ? 0 : pow(10, 5 * draw_unit(test) - 3);
        sample sample;
        draw_sample(test, round < 3 ? 400 : 30 + draw_below(test, 100), draw_below(test, 7), class_count, &sample);
        glm *solver = glm_new(&test->ctx, &sample.problem);
        expect_ok(test, solver && glm_solve(&test->ctx, solver, penalty));
        double *coefficients = glm_coefficients(solver);
        const double least = objective(&sample.problem, coefficients, penalty);
        for (size_t i = 0; i < 2 * glm_outputs(class_count) * (sample.design.shape.width + 1); i++) {
            const double solved = coefficients[i / 2];
            coefficients[i / 2] += i % 2 ? 1e-4 : -1e-4;
            expect(objective(&sample.problem, coefficients, penalty) > least - 1e-9, "round %zu, term %zu", round,
                   i / 2);
            coefficients[i / 2] = solved;
        }
        glm_free(solver);
        free_sample(&sample);
    }
}

static void threads_change_no_bit_and_the_memory_is_as_stated(void **state) {
    fixture *test = *state;
    sample sample;
    draw_sample(test, 12000, 17, 3, &sample);
    sample.problem.tolerance = 1e-3;
    glm *solvers[2];
    for (size_t i = 0; i < 2; i++) {
        use_threads(test, 1 + 2 * i);
        const size_t before = test->memory.used_bytes;
        solvers[i] = glm_new(&test->ctx, &sample.problem);
        expect_ok(test, solvers[i] && glm_solve(&test->ctx, solvers[i], 1));
        const size_t stated = glm_bytes(sample.design.shape, 3);
        assert_in_range(test->memory.used_bytes - before, stated - stated / 10, stated);
    }
    assert_memory_equal(glm_coefficients(solvers[0]), glm_coefficients(solvers[1]),
                        3 * (sample.design.shape.width + 1) * sizeof(double));
    glm_free(solvers[0]);
    glm_free(solvers[1]);
    free_sample(&sample);
}

/* Rows that vary along two known directions, and along no other. */
static void components_are_the_directions_of_most_variance(void **state) {
    enum { ROWS = 200, WIDTH = 4, WANTED = 3 };
    static const double axes[2][WIDTH] = {{0.5, 0.5, 0.5, 0.5}, {0.5, -0.5, 0.5, -0.5}};
    float cells[ROWS][WIDTH];
    for (size_t row = 0; row < ROWS; row++)
        for (size_t j = 0; j < WIDTH; j++)
            cells[row][j] = (float)((row & 1 ? 6 : -6) * axes[0][j] + (row & 2 ? 2 : -2) * axes[1][j]);
    const design design = {.shape = {.rows = ROWS, .dense_width = WIDTH, .width = WIDTH}, .dense = cells[0]};
    fixture *test = *state;
    double found[WANTED][WIDTH];
    expect_ok(test, components_find(&test->ctx, &design, WANTED, found[0]));
    for (size_t j = 0; j < WIDTH; j++) {
        for (size_t k = 0; k < 2; k++)
            assert_true(fabs(found[k][j] * copysign(1, found[k][0]) - axes[k][j]) < 1e-9);
        assert_true(found[2][j] == 0);
    }
}

static void a_score_owes_nothing_to_its_own_label_and_noise_is_penalised_more(void **state) {
    enum { ROWS = 60, FOLDS = 5 };
    fixture *test = *state;
    sample sample;
    draw_sample(test, ROWS, 3, 0, &sample);
    uint32_t numbers[ROWS];
    uint8_t fold_of[ROWS];
    for (uint32_t row = 0; row < ROWS; row++) {
        numbers[row] = row;
        fold_of[row] = (uint8_t)(row % FOLDS);
    }
    const folded_rows rows = {
        .rows = numbers, .count = ROWS, .labels = sample.labels, .fold_of = fold_of, .folds = FOLDS};
    float scores[2][ROWS];
    for (size_t i = 0; i < 2; i++) {
        sample.labels[0] += (float)i * 10;
        double *coefficients = cross_fit(&test->ctx, &sample.design, &rows, 1, scores[i]);
        expect_ok(test, coefficients);
        release(coefficients);
    }
    for (size_t row = 0; row < ROWS; row++)
        assert_int_equal(scores[0][row] == scores[1][row], fold_of[row] == 0);
    double for_signal, for_noise;
    expect_ok(test, cross_fit_choose_penalty(&test->ctx, &sample.design, &rows, 1e4, 1e-3, &for_signal));
    for (size_t row = 0; row < ROWS; row++)
        sample.labels[row] = (float)draw_unit(test);
    expect_ok(test, cross_fit_choose_penalty(&test->ctx, &sample.design, &rows, 1e4, 1e-3, &for_noise));
    assert_true(for_noise > 5 * for_signal);
    free_sample(&sample);
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(no_coefficient_can_be_bettered),
                                       UNIT_TEST(threads_change_no_bit_and_the_memory_is_as_stated),
                                       UNIT_TEST(components_are_the_directions_of_most_variance),
                                       UNIT_TEST(a_score_owes_nothing_to_its_own_label_and_noise_is_penalised_more)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
