#include "machine/system_file.h"

#include <stdlib.h>
#include <string.h>

const char *system_file_read(buffer *out, const char *folder, const char *name) {
    context trial = context_trial(out->ctx);
    buffer_clear(out);
    if (!read_file(&trial, path_join(folder, name).text, out))
        buffer_clear(out);
    return buffer_text(out);
}

const char *system_file_field(const char *text, const char *key) {
    size_t length = strlen(key);
    for (const char *line = text; *line; line += *line == '\n') {
        if (starts_with(line, key) && line[length] && strchr(": \t", line[length]))
            return line + length + strspn(line + length, ": \t");
        line += strcspn(line, "\n");
    }
    return NULL;
}

size_t system_file_number(const char *text, const char *key) {
    const char *field = system_file_field(text, key);
    return field ? strtoull(field, NULL, 10) : 0;
}
