/* The man page and the shells' completions, made from the tables of commands and settings. */
#ifndef SNUG_CLI_PAGES_PAGES_H
#define SNUG_CLI_PAGES_PAGES_H

#include "../commands.h"

#include <stdbool.h>
#include <stdio.h>

void write_manual(FILE *out);
void write_bash_completion(FILE *out);
void write_zsh_completion(FILE *out);

static inline bool takes_flag(const command *command, const snug_setting *setting) {
    return is_flag(setting) && snug_setting_applies(setting, command->name);
}

#endif
