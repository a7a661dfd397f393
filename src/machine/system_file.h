/* The small text files under /proc and /sys. */
#ifndef SNUG_MACHINE_SYSTEM_FILE_H
#define SNUG_MACHINE_SYSTEM_FILE_H

#include "base/files.h"

/* Replaces `out`'s text with the file's, or with nothing if it cannot be read, and returns that text. */
const char *system_file_read(buffer *out, const char *folder, const char *name);

/* The rest of the first line that starts with the word `key`, past any colon and spaces. NULL if there is none. */
const char *system_file_field(const char *text, const char *key);

/* That field's number; 0 if there is none. */
size_t system_file_number(const char *text, const char *key);

#endif
