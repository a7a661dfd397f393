/* snug-pages KIND FILE, which the build runs. */
#include "pages.h"

#include <string.h>

static const struct {
    const char *kind;
    void (*write)(FILE *out);
} pages[] = {{"man", write_manual}, {"bash", write_bash_completion}, {"zsh", write_zsh_completion}};

int main(int count, char **words) {
    for (size_t i = 0; count == 3 && i < sizeof pages / sizeof pages[0]; i++) {
        if (strcmp(words[1], pages[i].kind) != 0)
            continue;
        FILE *out = fopen(words[2], "we");
        if (out)
            pages[i].write(out);
        if (out && fclose(out) == 0)
            return SNUG_OK;
        perror(words[2]);
        return SNUG_FAILED;
    }
    fputs("usage: snug-pages man|bash|zsh FILE\n", stderr);
    return SNUG_BAD_INPUT;
}
