#include "support.h"

#include "base/float_text.h"
#include "base/json.h"
#include "table/cell.h"
#include "table/table.h"

#include <glob.h>

static bool read_path(fixture *test, file_path path, table_source source, table *out) {
    source.paths = &(text_list){(char *[]){path.text}, 1};
    return table_read(&test->ctx, &source, out);
}

/* "name=cell|cell;name=..." with the cells as they settle: a missing value is empty, a category in angle brackets. */
static bool describe(fixture *test, slice bytes, table_source source, buffer *out) {
    table data;
    bool ok = read_path(test, put_file(test, "t.csv", bytes), source, &data);
    for (size_t i = 0; ok && i < data.column_count; i++) {
        column *cells = &data.columns[i];
        ok = column_infer(&test->ctx, &data, cells, COLUMN_UNTYPED, 0);
        buffer_format(out, "%s%s=", i ? ";" : "", cells->name);
        for (size_t row = 0; ok && row < data.rows; row++) {
            buffer_add_text(out, row ? "|" : "");
            if (cells->type == COLUMN_CATEGORY && column_category(cells, row) != NO_WORD)
                buffer_format(out, "<%s>",
                              dictionary_word(&cells->categories, (size_t)column_category(cells, row)).bytes);
            else if (cells->type != COLUMN_CATEGORY && !isnan(cells->numbers[row]))
                buffer_add_text(out,
                                (cells->type == COLUMN_DATE ? date_format : format_exact)(cells->numbers[row]).text);
        }
    }
    table_free(&data);
    return ok;
}

static void expect_table(fixture *test, const char *text, table_source source, const char *expected) {
    buffer found = {.ctx = &test->ctx};
    expect(describe(test, slice_of(text), source, &found), "%s: %s", text, test->ctx.message);
    expect(text_equal(found.bytes, expected), "%s\nread as %s\nand not %s", text, found.bytes, expected);
    buffer_free(&found);
}

static void every_way_of_saving_gives_the_same_table(void **state) {
    static const char *const files[] = {"a,b,y\n1.5,x,3\n2,z,4\n",
                                        "a,b,y\r\n1.5,x,3\r\n2,z,4",
                                        "a,b,y\r1.5,x,3\r2,z,4\r",
                                        "a;b;y\n1,5;x;3\n2;z;4\n",
                                        "a\tb\ty\n1.5\tx\t3\n2\tz\t4\n",
                                        "a|b|y\n1.5|x|3\n2|z|4\n",
                                        "a  b y\n 1.5 x\t3 \n2 z 4\n",
                                        "a, b, y\n1.5 , x, 3\n2, \"z\", 4\n\n",
                                        "\xef\xbb\xbf\"a\",\"b\",\"y\"\n\"1.5\",\"x\",\"3\"\n\"2\",\"z\",\"4\"\n",
                                        "\n\nSales report\n\na,b,y\n1.5,x,3\n2,z,4\n",
                                        "Sales report,,\n,,\na,b,y\n1.5,x,3\n,,\n2,z,4\n,,\n",
                                        "Sales, by month\na,b,y\n1.5,x,3\n2,z,4\n",
                                        "# made today\na,b,y\n1.5,x,3\n2,z,4\n",
                                        "sep=;\na;b;y\n1.5;x;3\n2;z;4\n",
                                        "a,b,y,\n1.5,x,3,\n2,z,4,\n",
                                        "a,b,y\n1.5,x,3,\n2,z,4,\n",
                                        "a,b,y\n\"1,5\",x,3\n2,z,4\n",
                                        "a,b,y\n1.5,x,3\n2,z,4\nTotal,,7\n"};
    text_list target = {(char *[]){"y"}, 1};
    for (size_t i = 0; i < 2 * COUNT_OF(files); i++)
        expect_table(*state, files[i / 2], (table_source){.expected = i % 2 ? &target : NULL},
                     "a=1.5|2;b=<x>|<z>;y=3|4");
}

static void cells_and_headers_are_understood(void **state) {
    static const char *const cases[][2] = {
        {"a;b;y\n1,5;2,25;3,75\n", "a=1.5;b=2.25;y=3.75"},
        {"a;b\n1.234;2,5\n2.000;3\n", "a=1234|2000;b=2.5|3"},
        {"a,b\n\"1,234.5\",$12.50\n45%,(3.2)\n34:12,NA\n?,#N/A\n 7 ,8\n", "a=1234.5|0.45|34.2||7;b=12.5|-3.2|||8"},
        {"39, State-gov, 5\n50, ?, 6\n", "c1=39|50;c2=<State-gov>|;c3=5|6"},
        {"red,yes\nblue,no\nred,yes\n", "c1=<red>|<blue>|<red>;c2=<yes>|<no>|<yes>"},
        {"colour,sold\nblue,no\nred,yes\n", "colour=<blue>|<red>;sold=<no>|<yes>"},
        {",a,a\n0,1,2\n1,3,4\n", "c1=0|1;a=1|3;a_2=2|4"},
        {"d,e\n03/04/2024,20240303\n13/04/2024,20240304\n", "d=2024-04-03|2024-04-13;e=2024-03-03|2024-03-04"},
        {"id,y\n1610612743,1\n1610612744,2\n", "id=1610612743|1610612744;y=1|2"},
        {"garage,y\nNone,1\nBuilt in,None\n", "garage=<None>|<Built in>;y=1|"},
        {"h,y\n5\" tall,1\n\"6\" tall,2\n", "h=<5\" tall>|<\"6\" tall>;y=1|2"},
        {"Caf\xe9,y\nS\xe3o,1\n", "Caf\u00e9=<S\u00e3o>;y=1"},
        {"city\nNew York\nParis\n", "city=<New York>|<Paris>"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_table(*state, cases[i][0], (table_source){0}, cases[i][1]);
}

static void flags_settle_what_a_file_leaves_open(void **state) {
    text_list missing = {(char *[]){"DNP", "-999"}, 2}, names = {(char *[]){"p", "q"}, 2};
    expect_table(*state, "d,y\n03/04/2024,1\n", (table_source){.rules.date_order = 'm'}, "d=2024-03-04;y=1");
    expect_table(*state, "a\tb\n1,234\t2\n", (table_source){.rules.decimal = ','}, "a=1.234;b=2");
    expect_table(*state, "a,b\nDNP,-999.0\n1,2\n", (table_source){.rules.missing_words = &missing}, "a=|1;b=|2");
    expect_table(*state, "1,2\n3,4\n", (table_source){.names = &names, .rename = true}, "p=1|3;q=2|4");
    expect_table(*state, "a,b\n3,4\n", (table_source){.names = &names, .rename = true}, "p=3;q=4");
    expect_table(*state, "2019,2020\n3,4\n", (table_source){.header = 'y'}, "2019=3;2020=4");
    expect_table(*state, "7,8\na:b\n3:4\n", (table_source){.delimiter = ':', .skip_given = true, .skip_lines = 1},
                 "a=3;b=4");
    expect_table(*state, "a,y\n\xe4\xe0,1\n", (table_source){.encoding = "CP1251"}, "a=<\u0434\u0430>;y=1");
}

static void bad_tables_are_refused_by_place_and_cause(void **state) {
    fixture *test = *state;
    static const char *const cases[][2] = {
        {"", "t.csv is empty"},
        {" \n,,\n", "t.csv is empty"},
        {"a,b,y\n", "has a header but no rows"},
        {"a,b,y\n1,2,3\n4,5\n6,7,8\n",
         "t.csv line 3 has 2 cells where the table has 3 columns, so it ends before column \"y\""},
        {"a,b,y\n1,2\n", "line 2 has 2 cells"},
        {"a,b,y\n1,2,3,4\n", "line 2 has 4 cells"},
        {"a,y\n\"two\nlines\",1\nx,2,3\nx,4\n", "line 4 has 3 cells"},
        {"a,y\n1,2\n\"open,3\n4,5\n", "line 3 opens a quote"},
        {"a,y\n1,2\n2,3\noops,4\n5,6\n", "t.csv line 4, column \"a\": \"oops\" is not a number"},
        {"a,y\n1,2\n-inf,3\n", "line 3, column \"a\": \"-inf\" is infinite"},
        {"d,y\n2024-01-31,1\n2024-02-30,2\n2024-03-01,3\n", "line 3, column \"d\": \"2024-02-30\" is not a date"},
        {"d,y\n01/01/2024,1\n03/04/2024,2\n",
         "line 3, column \"d\": \"03/04/2024\" is ambiguous: no row shows whether it starts "
         "with the day or the month; give --date-order"},
        {"a\tb\n1,234\t2\n", "give --decimal"},
        {"PK\3\4", ".xlsx"},
        {"ARROW1", "Feather"},
        {"\x1f\x8b\x08", "cut short"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer found = {.ctx = &test->ctx};
        expect(!describe(test, slice_of(cases[i][0]), (table_source){0}, &found), "%s read as %s", cases[i][0],
               found.bytes);
        expect_failure(test, SNUG_BAD_INPUT, cases[i][1]);
        buffer_free(&found);
    }
}

static void csv_spectrum_parses_as_expected(void **state) {
    fixture *test = *state;
    file_path folder = path_join(real_data(), "csv-spectrum");
    glob_t files;
    assert_int_equal(glob(path_join(folder.text, "csvs/*.csv").text, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *name = path_name(files.gl_pathv[i]), *key;
        phrase twin = format_phrase("json/%.*s.json", (int)strcspn(name, "."), name);
        json_t *rows = json_load_file(path_join(folder.text, twin.text).text, 0, NULL), *value;
        text_list names = {0};
        json_object_foreach(json_array_get(rows, 0), key, value) {
            text_list_add(&test->ctx, &names, slice_of(key));
        }
        table data;
        expect_ok(test,
                  read_path(test, path_join("", files.gl_pathv[i]), (table_source){.text_columns = &names}, &data));
        expect(data.rows == json_array_size(rows) && data.column_count == names.count, "%s has another shape", name);
        for (size_t row = 0; row < data.rows; row++)
            for (size_t at = 0; at < names.count; at++)
                assert_string_equal(column_word(&data.columns[at], row).bytes,
                                    json_text_at(json_array_get(rows, row), data.columns[at].name));
        table_free(&data);
        text_list_free(&names);
        json_decref(rows);
    }
    globfree(&files);
}

/* Cell text that depends only on its row, with every character that needs quoting. */
static phrase awkward_word(size_t row) {
    static const char letters[] = "ab \"\",;\n\r\t'";
    phrase word = {"w"};
    size_t length = random_bits(1, row) % 12;
    for (size_t i = 1; i <= length; i++)
        word.text[i] = letters[random_bits(row, i) % (sizeof letters - 1)];
    return word;
}

/* The file spans many blocks. Its last column turns out to hold words only near its end. */
static void large_awkward_tables_survive_any_threads(void **state) {
    fixture *test = *state;
    enum { ROWS = 90000 };
    for (size_t trial = 0; trial < 4; trial++) {
        char delimiter = ",;\t|"[trial];
        buffer text = {.ctx = &test->ctx};
        buffer_format(&text, "n%cword%clate\n", delimiter, delimiter);
        for (size_t row = 0; row < ROWS; row++) {
            buffer_format(&text, "%.17g%c", random_unit(trial, row), delimiter);
            buffer_add_quoted(&text, slice_of(awkward_word(row).text));
            buffer_format(&text, row == ROWS - 5 ? "%cword %03zu%s" : "%c%03zu%s", delimiter, row % 50,
                          trial % 2 ? "\r\n" : "\n");
        }
        use_threads(test, trial + 1);
        table data;
        expect_ok(test, read_path(test, put_file(test, "large.csv", buffer_slice(&text)), (table_source){0}, &data));
        assert_int_equal(data.rows, ROWS);
        for (size_t row = 0, line = 2; row < ROWS; row++, line++) {
            phrase word = awkward_word(row);
            assert_true(data.columns[0].numbers[row] == random_unit(trial, row));
            assert_string_equal(column_word(&data.columns[1], row).bytes, word.text);
            assert_true(
                ends_with_folded(column_word(&data.columns[2], row).bytes, format_phrase("%03zu", row % 50).text));
            assert_int_equal(data.lines[row], line);
            for (const char *at = word.text; *at; at++)
                line += *at == '\n';
        }
        table_free(&data);
        buffer_free(&text);
    }
}

static void random_text_is_read_or_refused_but_never_crashes(void **state) {
    fixture *test = *state;
    static const char *const pieces[] = {",", ",", ";",  "\n",     "\n",   "\r",   "\"",    "\t", " ", "1", "2.5",
                                         "a", "-", "NA", "3/4/24", "\xe9", "sep=", "Total", "e9", "$", ":"};
    size_t accepted = 0;
    for (size_t trial = 0; trial < 6000; trial++) {
        buffer text = {.ctx = &test->ctx}, found = {.ctx = &test->ctx};
        for (size_t count = draw_below(test, 30); count > 0; count--)
            buffer_add_text(&text, pieces[draw_below(test, COUNT_OF(pieces))]);
        if (describe(test, buffer_slice(&text), (table_source){0}, &found))
            accepted++;
        else
            expect_failure(test, SNUG_BAD_INPUT, "t.csv");
        buffer_free(&text);
        buffer_free(&found);
    }
    assert_in_range(accepted, 500, 5500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(every_way_of_saving_gives_the_same_table),
        UNIT_TEST(cells_and_headers_are_understood),
        UNIT_TEST(flags_settle_what_a_file_leaves_open),
        UNIT_TEST(bad_tables_are_refused_by_place_and_cause),
        UNIT_TEST(csv_spectrum_parses_as_expected),
        UNIT_TEST(large_awkward_tables_survive_any_threads),
        UNIT_TEST(random_text_is_read_or_refused_but_never_crashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
