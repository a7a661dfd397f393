#include "trees/lightgbm_text.h"

#include "base/float_text.h"
#include "table/cell.h"

#include <string.h>

phrase lightgbm_parameter(const char *parameters, const char *name) {
    const size_t length = strlen(name);
    for (const char *at = parameters; *(at += strspn(at, " ")); at += strcspn(at, " "))
        if (starts_with(at, name) && at[length] == '=')
            return format_phrase("%.*s", (int)strcspn(at + length + 1, " "), at + length + 1);
    return (phrase){{0}};
}

double lightgbm_number(const char *parameters, const char *name, double fallback) {
    double value;
    return number_scan_any(lightgbm_parameter(parameters, name).text, '.', &value) ? value : fallback;
}

bool lightgbm_is_on(const char *parameters, const char *name) {
    const phrase value = lightgbm_parameter(parameters, name);
    return slice_is_folded(slice_of(value.text), "true") || text_equal(value.text, "+");
}

const char *lightgbm_find_value(slice text, const char *key) {
    const phrase mark = format_phrase("\n%s=", key);
    const char *found = memmem(text.bytes, text.length, mark.text, strlen(mark.text));
    return found ? found + strlen(mark.text) : NULL;
}

/* Appends the line's key and its numbers, scaled. Returns where they end. */
static const char *scale_line(const char *line, double factor, buffer *out) {
    const char *at = line + strcspn(line, "=") + 1;
    buffer_add(out, line, (size_t)(at - line));
    double value;
    for (const char *end; (end = number_scan_any(at + strspn(at, " "), '.', &value)); at = end) {
        buffer_add(out, at, strspn(at, " "));
        buffer_add_text(out, format_exact(value * factor).text);
    }
    return at;
}

/* tree_sizes, the lengths of the trees' texts, only lets the library read them in parallel. */
bool lightgbm_scale_text(buffer *text, double factor) {
    buffer scaled = {.ctx = text->ctx};
    for (const char *at = text->bytes; *at;) {
        const phrase key = format_phrase("%.*s", (int)strcspn(at, "=\n"), at);
        if (is_one_of(key.text, "leaf_value|internal_value|leaf_const|leaf_coeff"))
            at = scale_line(at, factor, &scaled);
        size_t length = strcspn(at, "\n");
        length += at[length] == '\n';
        if (!text_equal(key.text, "tree_sizes"))
            buffer_add(&scaled, at, length);
        at += length;
    }
    buffer_free(text);
    *text = scaled;
    return buffer_ok(text);
}
