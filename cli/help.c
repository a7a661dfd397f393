#include "help.h"

#include <stdbool.h>
#include <string.h>

enum { HELP_COLUMN = 32, PURPOSE_COLUMN = 46, PAGE_WIDTH = 100, TEXT_BYTES = 512 };

void help_overview(FILE *out) {
    fprintf(out, "snug %s trains models on the hardware that it finds.\n\n", snug_version());
    for (size_t i = 0; command_at(i); i++) {
        const command *each = command_at(i);
        int width = fprintf(out, "  snug %s %s", each->name, each->usage);
        fprintf(out, "%*s%s\n", PURPOSE_COLUMN - width, "", each->purpose);
    }
    fputs("\n`snug COMMAND --help` lists a command's flags, and `snug help settings` all of them.\n"
          "Exit status: 0 done; 1 failed while running; 2 bad usage or input; 3 does not fit, or the named\n"
          "device or engine cannot be used; 128 plus the signal when stopped.\n",
          out);
}

static const char *text_of(const snug_setting *entry, const char *field) {
    return snug_setting_text(entry, field);
}

static bool is_flag(const snug_setting *entry) {
    return !*text_of(entry, "models");
}

static void spell_setting(const snug_setting *entry, char *out) {
    const char *value = is_flag(entry) || *text_of(entry, "value") ? text_of(entry, "value") : "true|false";
    snprintf(out, TEXT_BYTES, "%s%s%s%s", is_flag(entry) ? "--" : "", text_of(entry, "name"),
             !*value          ? ""
             : is_flag(entry) ? " "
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

static void print_setting(FILE *out, const snug_setting *entry) {
    char name[TEXT_BYTES], text[TEXT_BYTES];
    spell_setting(entry, name);
    size_t length = (size_t)snprintf(text, sizeof text, "%s", text_of(entry, "help"));
    for (const char *alias = is_flag(entry) ? text_of(entry, "aliases") : ""; *alias && length < sizeof text;
         alias += *alias == '|') {
        length +=
            (size_t)snprintf(text + length, sizeof text - length, "; also --%.*s", (int)strcspn(alias, "|"), alias);
        alias += strcspn(alias, "|");
    }
    if (*text_of(entry, "default") && length < sizeof text)
        snprintf(text + length, sizeof text - length, " [%s]", text_of(entry, "default"));
    print_wrapped(out, fprintf(out, "  %s", name), text);
}

void help_command(FILE *out, const command *chosen) {
    fprintf(out, "snug %s %s%s[flags]: %s\n\n", chosen->name, chosen->usage, *chosen->usage ? " " : "",
            chosen->purpose);
    print_wrapped(out, fprintf(out, "  --json"), "print the result as one JSON object on one line");
    const char *group = "";
    for (size_t i = 0; snug_setting_at(i); i++) {
        const snug_setting *entry = snug_setting_at(i);
        if (!snug_setting_applies(entry, chosen->name))
            continue;
        if (strcmp(group, text_of(entry, "group")) != 0) {
            group = text_of(entry, "group");
            fprintf(out, "\n%s%s:\n", is_flag(entry) ? "" : "--set, for ", group);
        }
        print_setting(out, entry);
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
        const snug_setting *entry = snug_setting_at(i);
        if (strcmp(group, text_of(entry, "group")) != 0) {
            group = text_of(entry, "group");
            fprintf(out, "\n## %s: %s\n\n| Setting | Also | Default | Meaning |\n|---|---|---|---|\n",
                    is_flag(entry) ? "Flags" : "Through `--set` or `model: params:`", group);
        }
        char name[TEXT_BYTES];
        spell_setting(entry, name);
        fputc('|', out);
        print_cell(out, name, true, "\\|");
        print_cell(out, text_of(entry, "aliases"), true, "`, `");
        print_cell(out, text_of(entry, "default"), true, "");
        print_cell(out, text_of(entry, "help"), false, "\\|");
        fputc('\n', out);
    }
}
