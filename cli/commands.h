/* The commands. Each is one job of snug.h, so a row of this table is all that one needs. */
#ifndef SNUG_CLI_COMMANDS_H
#define SNUG_CLI_COMMANDS_H

#include "snug.h"

#include <stdbool.h>

typedef struct command {
    const char *name, *usage, *purpose;
    snug_status (*run)(snug_job *job);
    /* The settings that arguments without a flag go to: the first, and then all the rest. NULL for none. */
    const char *first_argument, *later_arguments;
} command;

/* The command at this index, or NULL past the last. */
const command *command_at(size_t index);
/* The command that the first word names, or the first two do. `words` ends with NULL. */
const command *command_named(char *const *words);
/* Whether the command's name has several words, of which this is the first. */
bool command_starts_with(const command *command, const char *word);

/* Whether it is a flag; the other settings go through --set. */
static inline bool is_flag(const snug_setting *setting) {
    return !*snug_setting_text(setting, "models");
}

#endif
