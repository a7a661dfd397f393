/* The memory account, and the JSON that it must know the size of or never hold whole. */
#include "base/json.h"
#include "plan/plan.h"
#include "support.h"

static void limit(fixture *test, size_t bytes) {
    test->memory.limit_bytes = bytes;
    test->memory.limit_reason = "the test's limit";
}

static void a_claim_counts_until_it_is_released(void **state) {
    fixture *test = *state;
    limit(test, 1000);
    void *claim = memory_claim(&test->ctx, 600);
    assert_non_null(claim);
    assert_null(memory_claim(&test->ctx, 600));
    expect_failure(test, SNUG_DOES_NOT_FIT, "only 1000 bytes may be used");
    release(claim);
    assert_int_equal(memory_room_bytes(&test->ctx), 1000);
}

static void a_sort_needs_room_for_its_copy(void **state) {
    fixture *test = *state;
    double values[200];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = 200 - (double)i;
    limit(test, sizeof values / 2);
    assert_false(sort_items(&test->ctx, values, COUNT_OF(values), sizeof *values, compare_numbers));
    expect_failure(test, SNUG_DOES_NOT_FIT, "the test's limit");
    limit(test, 2 * sizeof values);
    expect_ok(test, sort_items(&test->ctx, values, COUNT_OF(values), sizeof *values, compare_numbers));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_true(values[i] == (double)(i + 1));
}

static void a_parents_peak_has_its_childrens_blocks_together(void **state) {
    fixture *test = *state;
    memory_account first = {.parent = &test->memory}, second = {.parent = &test->memory};
    void *blocks[] = {allocate(&(context){.memory = &first}, 3000, 1),
                      allocate(&(context){.memory = &second}, 4000, 1)};
    release(blocks[0]);
    release(blocks[1]);
    assert_in_range(atomic_load(&test->memory.peak_bytes), 7000, 7600);
    assert_int_equal(atomic_load(&test->memory.lent_bytes), 0);
}

static json_t *make_item(context *ctx, const void *user, size_t index) {
    (void)user;
    return json_finished(ctx,
                         json_pack("{sI ss s[fn]}", "index", (json_int_t)index, "text", "a \"{[:,\n", "more", 0.5));
}

static json_lists make_lists(size_t count) {
    json_lists lists = {0};
    json_lists_put(&lists, (json_list){.key = "items", .count = 1, .item = make_item});
    json_lists_put(&lists, (json_list){.key = "none", .item = make_item});
    json_lists_put(&lists, (json_list){.key = "items", .count = count, .item = make_item});
    return lists;
}

static bool collect(context *ctx, void *whole, slice bytes) {
    buffer_add(whole, bytes.bytes, bytes.length);
    return succeeded(ctx);
}

/* The padding moves the end of the object across the point at which the buffer drains. */
static void streamed_lists_read_back_as_the_whole_tree(void **state) {
    fixture *test = *state;
    context *ctx = &test->ctx;
    static char padding[64 << 10];
    memset(padding, 'x', sizeof padding);
    for (size_t turn = 0; turn < 64; turn++) {
        const json_lists lists = make_lists(turn < 2 ? 3000 : draw_below(test, 4));
        json_t *object =
            json_pack("{ss ss#}", "items", "replaced", "padding", padding, (int)(sizeof padding - turn / 2));
        buffer whole = {.ctx = ctx}, out = {.ctx = ctx, .sink = collect, .sink_user = &whole};
        expect_ok(test, json_write_unclosed(&out, object, &lists, JSON_INDENT(turn % 2 * 2)));
        assert_in_range(out.length, 1, 2 * sizeof padding);
        buffer_add_text(&out, "}");
        expect_ok(test, buffer_drain(&out, 0));
        json_t *read = json_parse(ctx, "it", buffer_slice(&whole));
        expect_ok(test, read && json_put_lists(ctx, object, &lists));
        assert_true(json_equal(read, object));
        json_decref(read);
        json_decref(object);
        buffer_free(&whole);
        buffer_free(&out);
    }
}

static void json_is_refused_if_its_tree_would_not_fit(void **state) {
    fixture *test = *state;
    const json_lists lists = make_lists(2000);
    json_t *object = json_object();
    buffer text = {.ctx = &test->ctx};
    expect_ok(test, json_put_lists(&test->ctx, object, &lists) && json_write(&text, object, JSON_INDENT(2)));
    const size_t bytes = json_bytes(object);
    assert_in_range(json_parsed_bytes(buffer_slice(&text)), bytes * 9 / 10, bytes * 11 / 10);
    limit(test, bytes / 2);
    assert_null(json_parse(&test->ctx, "it", buffer_slice(&text)));
    expect_failure(test, SNUG_DOES_NOT_FIT, "the test's limit");
    json_decref(object);
    buffer_free(&text);
}

static void a_printed_need_is_never_too_little(void **state) {
    fixture *test = *state;
    for (size_t turn = 0; turn < 10000; turn++) {
        const size_t bytes = 1024 + (draw_bits(test) >> (26 + draw_below(test, 30)));
        const phrase text = format_needed_bytes(bytes);
        char *unit;
        const double number = strtod(text.text, &unit);
        const double printed = ldexp(number, unit[1] == 'K' ? 10 : unit[1] == 'M' ? 20 : 30);
        expect(printed >= (double)bytes && printed < 1.11 * (double)bytes, "%zu is printed as %s", bytes, text.text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(a_claim_counts_until_it_is_released),
        UNIT_TEST(a_sort_needs_room_for_its_copy),
        UNIT_TEST(a_parents_peak_has_its_childrens_blocks_together),
        UNIT_TEST(streamed_lists_read_back_as_the_whole_tree),
        UNIT_TEST(json_is_refused_if_its_tree_would_not_fit),
        UNIT_TEST(a_printed_need_is_never_too_little),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
