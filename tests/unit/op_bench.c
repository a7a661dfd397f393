#include "op_bench.h"

#include "machine/machine.h"

extern const kernel_set kernels_wide;

enum { GUARD_FLOATS = 40, TRIALS = 40, PROBES = 6 };

static const float GUARD = -12345.5F;

float *make(bench *b, size_t length) {
    float *block = allocate(&b->test->ctx, length + 2 * (size_t)GUARD_FLOATS, sizeof(float));
    expect_ok(b->test, block);
    for (size_t i = 0; i < length + 2 * (size_t)GUARD_FLOATS; i++)
        block[i] = i < GUARD_FLOATS || i >= length + GUARD_FLOATS ? GUARD : (float)(2 * draw_unit(b->test) - 1);
    b->lengths[b->array_count] = length;
    return b->arrays[b->array_count++] = block + GUARD_FLOATS;
}

void run(bench *b, op_kind kind, float *const tensors[OP_TENSORS]) {
    b->spec.kind = kind;
    memcpy(b->call.tensors, tensors, sizeof b->call.tensors);
    for (size_t part = 0; part < b->parts; part++)
        b->kernels->of[kind](&b->call, part, b->parts);
}

void expect_near(double found, double wanted, const char *what) {
    expect(fabs(found - wanted) <= 3e-4 * (1 + fabs(wanted)), "%s is %.7g and should be %.7g", what, found, wanted);
}

void expect_forward(const bench *b, reference *formula, float *const *inputs, const float *y) {
    for (size_t cell = 0; cell < b->rows * b->width; cell++)
        expect_near(y[cell], formula(b, inputs, cell / b->width, cell % b->width), "an output");
}

double weighted_total(const bench *b, reference *formula, float *const *inputs, const float *dy) {
    double total = 0;
    for (size_t cell = 0; cell < b->rows * b->width; cell++)
        total += (dy ? dy[cell] : 1) * formula(b, inputs, cell / b->width, cell % b->width);
    return total;
}

void expect_backward(const bench *b, reference *formula, float *const *inputs, const float *dy, float *values,
                     const float *gradient, size_t length, double times) {
    for (size_t probe = 0; probe < PROBES; probe++) {
        size_t at = probe == 0 ? length - 1 : draw_below(b->test, length);
        float original = values[at], above = original + 2e-6F, below = original - 2e-6F;
        values[at] = above;
        double rise = weighted_total(b, formula, inputs, dy);
        values[at] = below;
        rise -= weighted_total(b, formula, inputs, dy);
        values[at] = original;
        expect_near(gradient[at], times * rise / ((double)above - below), "a gradient");
    }
}

static void check_on_odd_shapes(fixture *test, const kernel_set *kernels) {
    for (size_t trial = 0; trial < TRIALS * op_check_count; trial++) {
        /* Now and then one side is long enough for several blocks. */
        size_t sides[3] = {1 + draw_below(test, 27), 1 + draw_below(test, 70), 1 + draw_below(test, 20)},
               round = trial / op_check_count;
        if (round < 3)
            memcpy(sides, (size_t[][3]){{601, 5, 3}, {2, 277, 35}, {7, 19, 531}}[round], sizeof sides);
        bench b = {test,
                   kernels,
                   sides[0],
                   sides[1],
                   sides[2],
                   1 + draw_below(test, 4),
                   {.width = sides[1], .in_width = sides[2], .relu = round % 2},
                   {1, draw_bits(test), 0.1F, 0.25F, {10, 100}}};
        b.call = (kernel_call){&b.spec, .slots[SLOT_CONTROL] = (float *)&b.control, .rows = b.rows, .fresh = true,
                               .lanes = 1};
        op_checks[trial % op_check_count](&b);
        for (size_t i = 0; i < b.array_count; i++) {
            for (size_t j = 1; j <= GUARD_FLOATS; j++)
                expect(*(b.arrays[i] - j) == GUARD && b.arrays[i][b.lengths[i] + j - 1] == GUARD,
                       "trial %zu wrote outside array %zu", trial, i);
            release(b.arrays[i] - GUARD_FLOATS);
        }
    }
}

static void portable_kernels(void **state) {
    check_on_odd_shapes(*state, &kernels_portable);
}

static void widest_geometry_on_any_cpu(void **state) {
    check_on_odd_shapes(*state, &kernels_wide);
}

static void kernels_for_this_cpu(void **state) {
    phrase features = machine_capture().features;
    if (!is_one_of("avx2", features.text) || !is_one_of("fma", features.text))
        skip();
#if defined(__x86_64__)
    check_on_odd_shapes(*state, &kernels_avx2);
    if (is_one_of("avx512", features.text))
        check_on_odd_shapes(*state, &kernels_avx512);
    else
        print_message("this CPU lacks AVX-512, so that build of the kernels was not run\n");
#else
    (void)state;
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(portable_kernels), UNIT_TEST(widest_geometry_on_any_cpu),
                                       UNIT_TEST(kernels_for_this_cpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
