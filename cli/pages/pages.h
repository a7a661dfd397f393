/* The man page and the shells' completions, made from the tables of commands and settings. */
#ifndef SNUG_CLI_PAGES_PAGES_H
#define SNUG_CLI_PAGES_PAGES_H

#include "../commands.h"

#include <stdbool.h>
#include <stdio.h>

void write_manual(FILE *out);
void write_bash_completion(FILE *out);
void write_zsh_completion(FILE *out);

/* The other settings go through --set. */
static inline bool is_flag(const snug_setting *entry) {
    return !*snug_setting_text(entry, "models");
}

static inline bool takes_flag(const command *chosen, const snug_setting *entry) {
    return is_flag(entry) && snug_setting_applies(entry, chosen->name);
}

#endif
