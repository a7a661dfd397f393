/* Changing bytes seldom leaves JSON or YAML whole. So half of the changes swap one value for an awkward one. */
#include "support.h"

#include "base/random.h"

#include <ctype.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t count, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t count, size_t most, unsigned seed);

static const char *const values[] = {
    "0",     "1",      "2",      "-1",   "0.5",  "4081",  "100000", "2147483648", "4294967296",   "1e18",
    "1e308", "-1e308", "1e-320", "null", "true", "false", "\"\"",   "\"number\"", "\"category\"", "\"date\"",
    "\"y\"", "[]",     "[0]",    "{}"};

static bool is_in_word(uint8_t byte) {
    return isalnum(byte) || (byte && strchr("\"_.+-", byte));
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t count, size_t most, unsigned seed) {
    size_t begin = count ? random_bits(seed, 0) % count : 0;
    while (begin < count && !(begin > 0 && !is_in_word(bytes[begin - 1]) && is_in_word(bytes[begin])))
        begin++;
    size_t end = begin;
    while (end < count && is_in_word(bytes[end]))
        end++;
    const slice value = slice_of(values[random_bits(seed, 1) % COUNT_OF(values)]);
    const size_t changed_count = count - (end - begin) + value.length;
    if (random_bits(seed, 2) % 2 || end == count || bytes[end] == ':' || changed_count > most)
        return LLVMFuzzerMutate(bytes, count, most);
    memmove(bytes + begin + value.length, bytes + end, count - end);
    memcpy(bytes + begin, value.bytes, value.length);
    return changed_count;
}
