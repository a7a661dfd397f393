/* The quick way to write a double, against the C library's. */
#include "support.h"

#include "base/digits.h"

static void digits_are_those_of_format_exact(void **state) {
    fixture *test = *state;
    for (size_t trial = 0; trial < 100000; trial++) {
        const double scale = pow(10, (double)draw_below(test, 20) - 6), drawn = (2 * draw_unit(test) - 1) * scale;
        const double values[] = {drawn, round(drawn * 1000) / 1000, (float)drawn, nextafter(scale, drawn), scale},
                     value = values[trial % COUNT_OF(values)];
        phrase spare;
        const slice found = spell_exactly(value, &spare);
        expect(slice_is(found, format_exact(value).text), "%.*s is not %s", (int)found.length, found.bytes,
               format_exact(value).text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(digits_are_those_of_format_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
