#include "help.h"

#include <stdbool.h>
#include <string.h>

enum { HELP_COLUMN = 32, PURPOSE_COLUMN = 46, PAGE_WIDTH = 100, TEXT_BYTES = 512 };

void help_overview(FILE *out) {
    fprintf(out, "snug %s trains models on the hardware that it finds.\n\n", snug_version());
    for (size_t i = 0; command_at(i); i++) {
        const command *command = command_at(i);
        int width = fprintf(out, "  snug %s %s", command->name, command->usage);
        fprintf(out, "%*s%s\n", PURPOSE_COLUMN - width, "", command->purpose);
    }
    fputs("\n`snug COMMAND --help` lists a command's flags, and `snug help settings` all of them.\n"
          "Exit status: 0 done; 1 failed while running; 2 bad usage or input; 3 does not fit, or the named\n"
          "device or engine cannot be used; 128 plus the signal when stopped.\n",
          out);
}

static const char *text_of(const snug_setting *setting, const char *field) {
    return snug_setting_text(setting, field);
}

static void format_setting(const snug_setting *setting, char *out) {
    const char *value = is_flag(setting) || *text_of(setting, "value") ? text_of(setting, "value") : "true|false";
    snprintf(out, TEXT_BYTES, "%s%s%s%s", is_flag(setting) ? "--" : "", text_of(setting, "name"),
             !*value            ? ""
             : is_flag(setting) ? " "
                                : "=",
             value);
}

static void print_wrapped(FILE *out, int column, const char *text) {
    if (column >= HELP_COLUMN - 1) {
        fputc('\n', out);
        column = 0;
    }
    while (*text) {
        int length = (int)strlen(text);
        if (length > PAGE_WIDTH - HELP_COLUMN)
            for (length = PAGE_WIDTH - HELP_COLUMN; length > 1 && text[length] != ' ';)
                length--;
        fprintf(out, "%*s%.*s\n", HELP_COLUMN - column, "", length, text);
        text += length + (text[length] == ' ');
        column = 0;
    }
}

static void print_setting(FILE *out, const snug_setting *setting) {
    char name[TEXT_BYTES], text[TEXT_BYTES];
    format_setting(setting, name);
    size_t length = (size_t)snprintf(text, sizeof text, "%s", text_of(setting, "help"));
    for (const char *alias = is_flag(setting) ? text_of(setting, "aliases") : ""; *alias && length < sizeof text;
         alias += *alias == '|') {
        length +=
            (size_t)snprintf(text + length, sizeof text - length, "; also --%.*s", (int)strcspn(alias, "|"), alias);
        alias += strcspn(alias, "|");
    }
    if (*text_of(setting, "default") && length < sizeof text)
        snprintf(text + length, sizeof text - length, " [%s]", text_of(setting, "default"));
    print_wrapped(out, fprintf(out, "  %s", name), text);
}

void help_command(FILE *out, const command *command) {
    fprintf(out, "snug %s %s%s[flags]: %s\n\n", command->name, command->usage, *command->usage ? " " : "",
            command->purpose);
    print_wrapped(out, fprintf(out, "  --json"), "print the result as one JSON object on one line");
    const char *group = "";
    for (size_t i = 0; snug_setting_at(i); i++) {
        const snug_setting *setting = snug_setting_at(i);
        if (!snug_setting_applies(setting, command->name))
            continue;
        if (strcmp(group, text_of(setting, "group")) != 0) {
            group = text_of(setting, "group");
            fprintf(out, "\n%s%s:\n", is_flag(setting) ? "" : "--set, for ", group);
        }
        print_setting(out, setting);
    }
}

/* `bar` replaces each |, which would end the table's cell. */
static void print_cell(FILE *out, const char *text, bool as_code, const char *bar) {
    as_code = as_code && *text;
    fputs(as_code ? " `" : " ", out);
    for (; *text; text++)
        fputs(*text == '|' ? bar : *text == '<' ? "\\<" : (char[]){*text, '\0'}, out);
    fputs(as_code ? "` |" : " |", out);
}

void help_reference(FILE *out) {
    fputs("# Settings\n\n"
          "`snug help settings` prints this page. A flag beats the environment, which beats `--config`; `_` reads as "
          "`-`.\n",
          out);
    const char *group = "";
    for (size_t i = 0; snug_setting_at(i); i++) {
        const snug_setting *setting = snug_setting_at(i);
        if (strcmp(group, text_of(setting, "group")) != 0) {
            group = text_of(setting, "group");
            fprintf(out, "\n## %s: %s\n\n| Setting | Also | Default | Meaning |\n|---|---|---|---|\n",
                    is_flag(setting) ? "Flags" : "Through `--set` or `model: params:`", group);
        }
        char name[TEXT_BYTES];
        format_setting(setting, name);
        fputc('|', out);
        print_cell(out, name, true, "\\|");
        print_cell(out, text_of(setting, "aliases"), true, "`, `");
        print_cell(out, text_of(setting, "default"), true, "");
        print_cell(out, text_of(setting, "help"), false, "\\|");
        fputc('\n', out);
    }
}
