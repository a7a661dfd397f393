/* A source that is read in blocks gives the rows that it gives whole. */
#include "support.h"

#include "table/arrays.h"

#include <sqlite3.h>

enum { ROWS = 6000, FIRST_WORD_ROW = 5000, SMALL_BUDGET = 1 << 20 };

/* Takes every other block that it is offered. */
typedef struct collector {
    const table *data;
    buffer rows;
    size_t offers;
} collector;

static void collect_rows(collector *all) {
    const table *data = all->data;
    for (size_t row = 0; row < data->rows; row++) {
        buffer_add_text(&all->rows, table_place(data, row).text);
        for (const column *column = data->columns; column < data->columns + data->column_count; column++)
            if (column->stored_as_text)
                buffer_format(&all->rows, ",%s", column_word(column, row).bytes);
            else
                buffer_format(&all->rows, ",%g", column->numbers[row]);
    }
}

static bool take_block(context *ctx, void *user, double scale, bool *is_taken) {
    (void)ctx;
    collector *all = user;
    assert_int_equal(lround(scale * (double)(all->data->taken_rows + all->data->rows)), ROWS);
    *is_taken = all->offers++ % 2;
    if (*is_taken)
        collect_rows(all);
    return true;
}

static void expect_same_in_blocks(fixture *test, table_source source) {
    table data;
    collector whole = {.data = &data, .rows = {.ctx = &test->ctx}}, blocks = whole;
    assert_true(table_read(&test->ctx, &source, &data));
    collect_rows(&whole);
    table_free(&data);

    memory_account small = {.limit_bytes = SMALL_BUDGET, .limit_reason = "the test's"};
    source.sink = &(block_sink){.offer = take_block, .user = &blocks};
    assert_true(table_read(&(context){.memory = &small}, &source, &data));
    assert_true(data.taken_rows > 0 && data.rows > 0);
    collect_rows(&blocks);
    table_free(&data);
    assert_true(text_equal(blocks.rows.bytes, whole.rows.bytes));
    buffer_free(&whole.rows);
    buffer_free(&blocks.rows);
}

static void a_database_comes_in_blocks(void **state) {
    fixture *test = *state;
    file_path path = put_file(test, "rows.db", slice_of(""));
    sqlite3 *database;
    assert_int_equal(sqlite3_open(path.text, &database), SQLITE_OK);
    const phrase fill = format_phrase(
        "PRAGMA synchronous = OFF; CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
        "WHERE i < %d) SELECT i / 4.0 AS x, 'w' || (i %% 7) AS word, CASE WHEN i < %d THEN i ELSE 'late' END AS mixed "
        "FROM n",
        ROWS, FIRST_WORD_ROW);
    assert_int_equal(sqlite3_exec(database, fill.text, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
    static const char *const queries[] = {NULL, "SELECT * FROM data -- all", "SELECT 2 * x, word, mixed FROM t;"};
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        expect_same_in_blocks(test,
                              (table_source){.paths = &(text_list){(char *[]){path.text}, 1}, .query = queries[i]});
}

static void arrays_come_in_blocks(void **state) {
    static double numbers[ROWS];
    static const char *words[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        numbers[row] = (double)row / 4;
        words[row] = row % 3 ? "red" : row < FIRST_WORD_ROW ? NULL : "green";
    }
    array_column columns[] = {{.name = {"x"}, .type = SNUG_DOUBLE, .values = numbers, .rows = ROWS, .stride = 1},
                              {.name = {"unread"}, .rows = ROWS},
                              {.name = {"word"}, .type = SNUG_TEXT, .values = words, .rows = ROWS, .stride = 1}};
    expect_same_in_blocks(*state, (table_source){.paths = &(text_list){0}, .arrays = &(array_list){columns, 3}});
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(a_database_comes_in_blocks), UNIT_TEST(arrays_come_in_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
