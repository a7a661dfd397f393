/* gpu_ops cuda|opencl NAME ROUNDS [PRECISION]: holds every op on that driver's device to the CPU's, which test_ops.c
 * holds to plain references. The device's name must contain NAME; an empty one takes any. */
#include "op_cases.h"
#include "sample_cases.h"

#include "../fake_cuda/narrow.h"
#include "device/gpu/driver.h"

static char **words;

typedef struct outcome {
    float *values[SLOT_COUNT];
    double loss;
} outcome;

/* In place. A narrow tensor takes the first half of its room. */
static void repack(const op_case *c, float *const *values, bool narrowing) {
    for (const case_tensor *each = c->tensors; each < c->tensors + c->tensor_count; each++) {
        const tensor at = each->at;
        float *cells = values[at.slot] + at.offset;
        for (size_t turn = 0; at.storage != STORE_FP32 && turn < at.length; turn++) {
            const size_t i = narrowing ? turn : at.length - 1 - turn;
            float cell;
            uint16_t bits;
            if (narrowing) {
                memcpy(&cell, cells + i, sizeof cell);
                write_cell(&bits, at.storage, 0, cell);
                memcpy((char *)cells + i * sizeof bits, &bits, sizeof bits);
            } else {
                memcpy(&bits, (char *)cells + i * sizeof bits, sizeof bits);
                cells[i] = read_cell(&bits, at.storage, 0);
            }
        }
    }
}

static outcome run_case(op_case *c, device_options options) {
    context *ctx = &c->test->ctx;
    const backend *calls = backend_for(&options);
    options.weight_count = c->floats[SLOT_WEIGHTS];
    device *on = calls->open(ctx, &options);
    expect_ok(c->test, on);
    outcome result = {0};
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++)
        if (c->values[slot])
            result.values[slot] =
                (float *)copy_bytes(ctx, (const char *)c->values[slot], c->floats[slot] * sizeof(float));
    if (options.link)
        repack(c, result.values, true);
    bindings buffers = {0};
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++)
        expect_ok(c->test,
                  !c->values[slot] ||
                      ((buffers.at[slot] = calls->buffer_new(on, c->floats[slot] * sizeof(float), false)) &&
                       calls->upload(on, buffers.at[slot], 0, result.values[slot], c->floats[slot] * sizeof(float))));
    device_program *over_rows = calls->compile(on, &(op_list){c->over_rows, c->over_rows_count, c->rows}),
                   *once = calls->compile(on, &(op_list){c->once, c->once_count});
    device_tally counts;
    expect_ok(c->test, over_rows && once &&
                           calls->run(on, over_rows, once, &buffers, (range){0, 2 * c->rows},
                                      &(step_control){3, 77, 0.1F, 0.25F, {10, 100}}) &&
                           calls->tally(on, &counts, false));
    result.loss = counts.loss_sum;
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++) {
        expect_ok(c->test, !c->values[slot] || calls->download(on, result.values[slot], buffers.at[slot], 0,
                                                               c->floats[slot] * sizeof(float)));
        calls->buffer_free(buffers.at[slot]);
    }
    if (options.link)
        repack(c, result.values, false);
    calls->program_free(over_rows);
    calls->program_free(once);
    calls->close(on);
    return result;
}

/* The tensor that a cell is in; NULL for a guard. */
static const case_tensor *tensor_at(const op_case *c, buffer_slot slot, size_t cell) {
    for (const case_tensor *each = c->tensors; each < c->tensors + c->tensor_count; each++)
        if (each->at.slot == slot && cell >= each->at.offset && cell < each->at.offset + each->at.length)
            return each;
    return NULL;
}

static void compare(const op_case *c, const outcome *wanted, const outcome *found, precision arithmetic,
                    const char *label) {
    static const double roundings[] = {[STORE_FP32] = 2e-4, [STORE_FP16] = 2e-3, [STORE_BF16] = 1.6e-2};
    for (buffer_slot slot = 0; slot < SLOT_COUNT; slot++) {
        for (size_t i = 0; i < c->floats[slot]; i++) {
            const case_tensor *in = tensor_at(c, slot, i);
            const float_bits a = {wanted->values[slot][i]}, b = {found->values[slot][i]};
            const double allowed = !in                            ? 0
                                   : arithmetic == PRECISION_TF32 ? 2e-2
                                   : c->chained                   ? 2 * roundings[c->storage]
                                                                  : roundings[in->at.storage];
            expect(a.bits == b.bits || (in && in->unchecked) ||
                       fabsf(a.value - b.value) <= allowed * (1 + fabsf(a.value)),
                   "%s: cell %zu of %s %td is %.7g, and the CPU's is %.7g", label, in ? i - in->at.offset : i,
                   in ? "tensor" : "a guard in slot", in ? in - c->tensors : (ptrdiff_t)slot, b.value, a.value);
        }
        release(wanted->values[slot]);
        release(found->values[slot]);
    }
    expect(fabs(wanted->loss - found->loss) <= 1e-4 * (1 + fabs(wanted->loss)),
           "%s: the loss is %g, and the CPU's is %g", label, found->loss, wanted->loss);
}

static void check_case(op_case *c, gpu_link *link, precision arithmetic, const char *label) {
    const outcome wanted = run_case(c, (device_options){.kernels = "portable", .lanes = 1});
    const outcome found =
        run_case(c, (device_options){.lanes = 1, .link = link, .arithmetic = arithmetic, .budget_bytes = SIZE_MAX});
    compare(c, &wanted, &found, arithmetic, label);
}

/* Most rounds lower the limits, so that small ops are padded and split into several launches as large ones are. */
static void check_round(fixture *test, gpu_link *link, precision arithmetic, size_t round, bool *seen) {
    static const size_t edge_sides[][3] = {{5, 67, 18},  {3, 16, 8},     {150, 5, 3},  {2, 277, 35},
                                           {7, 19, 531}, {260, 136, 24}, {3, 1040, 16}};
    static case_builder *const *const lists[] = {op_cases, layer_cases, general_cases};
    const gpu_link usual = *link;
    const size_t lowered = (round + arithmetic) % 3;
    link->least_padded_work = lowered ? 0 : usual.least_padded_work;
    link->processor_work = lowered == 2 ? 1 << 16 : usual.processor_work;
    link->card.processors = lowered == 2 ? 3 : usual.card.processors;
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t index = 0; lists[list][index]; index++) {
            const size_t drawn[] = {1 + draw_below(test, 27), 1 + draw_below(test, 70), 1 + draw_below(test, 20)};
            const size_t *sides = round < COUNT_OF(edge_sides) ? edge_sides[round] : drawn;
            op_case c = {test,
                         storage_of(arithmetic),
                         sides[0],
                         sides[1],
                         sides[2],
                         round,
                         .may_have_blas = gpu_has_blas(link),
                         .flag = (round + arithmetic) % 2};
            lists[list][index](&c);
            check_case(
                &c, link, arithmetic,
                format_phrase("case %zu of list %zu in %s, round %zu", index, list, precision_names[arithmetic], round)
                    .text);
            for (size_t i = 0; i < c.over_rows_count + c.once_count; i++)
                seen[i < c.over_rows_count ? c.over_rows[i].kind : c.once[i - c.over_rows_count].kind] = true;
            op_case_free(&c);
        }
    }
    link->card = usual.card;
    gpu_set_limits(link);
}

/* A forget gate of 0.999 is 1 in bf16, where its gradient would be 0. The table's tolerance would hide that. */
static void check_open_forget_gate(fixture *test, gpu_link *link, size_t width) {
    op_case c = {test, STORE_BF16, 1, .may_have_blas = gpu_has_blas(link)};
    const tensor gates = open_forget_gate(&c, width);
    const outcome wanted = run_case(&c, (device_options){.kernels = "portable", .lanes = 1});
    const outcome found = run_case(
        &c, (device_options){.lanes = 1, .link = link, .arithmetic = PRECISION_BF16, .budget_bytes = SIZE_MAX});
    const size_t second_forget_gate = gates.offset + 5 * width;
    const float right = wanted.values[SLOT_ARENA][second_forget_gate],
                made = found.values[SLOT_ARENA][second_forget_gate];
    expect(right > 0 && fabsf(made - right) < 0.05F * right, "a forget gate's gradient is %g, and the CPU's is %g",
           made, right);
    compare(&c, &wanted, &found, PRECISION_BF16, "an open forget gate");
    op_case_free(&c);
}

static void every_op_matches_the_cpu(void **state) {
    fixture *test = *state;
    const gpu_api api = text_equal(words[1], "cuda") ? API_CUDA : API_OPENCL;
    gpu_list list = {0};
    const size_t rounds = strtoul(words[3], NULL, 10);
    size_t checked = 0;
    bool seen[OP_KIND_COUNT] = {[OP_FUSED_CONVOLUTION] = true}; /* only the CPU has it */
    expect_ok(test, gpu_probe(&test->ctx, api, &list));
    for (const gpu *card = list.items; card < list.items + list.count; card++) {
        if (!strstr(card->name.text, words[2]) || (checked > 0 && text_equal(card->name.text, card[-1].name.text)))
            continue;
        gpu_link *link = gpu_connect(&test->ctx, card);
        expect_ok(test, link);
        print_message("%s, %s%s\n", gpu_id(card).text, card->name.text, gpu_has_blas(link) ? ", with cuBLAS" : "");
        for (precision each = 0; each < PRECISION_COUNT; each++) {
            if ((each == PRECISION_TF32 && !card->native[each]) || (words[4] && each != precision_named(words[4])))
                continue;
            for (size_t round = 0; round < rounds; round++)
                check_round(test, link, each, round, seen);
            check_samples(test, link, each, rounds);
            seen[OP_SAMPLES] = true;
        }
        check_tally(test, link);
        check_index_guard(test, link);
        check_open_forget_gate(test, link, 1);
        check_open_forget_gate(test, link, WIDEST_ON_CHIP + 1);
        gpu_disconnect(link);
        checked++;
    }
    expect(checked > 0, "there is no such device (%s)", list.apis[api].reason.text);
    for (op_kind kind = 0; kind < OP_KIND_COUNT; kind++)
        expect(seen[kind], "no case has op %d", kind);
    gpu_list_free(&list);
    expect_no_oclgrind_complaints();
}

int main(int count, char **given) {
    const struct CMUnitTest tests[] = {UNIT_TEST(every_op_matches_the_cpu)};
    words = given;
    return count == 4 || count == 5 ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
