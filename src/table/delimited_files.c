/* The reader of delimited text and workbooks, from files and from folders of them. */
#include "base/files.h"
#include "table/delimited.h"
#include "table/parquet/parts.h"
#include "table/reader.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Excel keeps a file named ~$NAME beside a workbook that is open. */
static int is_table_file(const struct dirent *entry) {
    static const char *const endings[] = {".csv", ".tsv", ".txt", ".psv", ".tab", ".dat", ".data", ".xlsx", ".xlsm"};
    phrase name = format_phrase("%s", entry->d_name);
    if (ends_with_folded(name.text, ".gz"))
        name.text[strlen(name.text) - strlen(".gz")] = '\0';
    if (name.text[0] == '.' || starts_with(name.text, "~$") || slice_is_folded(slice_of(name.text), "readme.txt"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with_folded(name.text, endings[i]))
            return 1;
    return 0;
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool list_folder(context *ctx, const char *folder, text_list *paths) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_table_file, by_name);
    if (count < 0)
        return fail(ctx, SNUG_BAD_INPUT, "cannot read the folder %s: %s", folder, strerror(errno));
    bool ok = count > 0 ||
              fail(ctx, SNUG_BAD_INPUT, "the folder %s holds no .csv, .tsv, .txt, .xlsx or Parquet files", folder);
    for (int i = 0; i < count; i++) {
        ok = ok && text_list_add(ctx, paths, slice_of(path_join(folder, entries[i]->d_name).text));
        free(entries[i]);
    }
    free(entries);
    if (ok && parquet_folder_has_parts(folder))
        notice(ctx, "%s holds text files, so its Parquet files are left out; name those to read them instead", folder);
    return ok;
}

static bool read_files(context *ctx, const table_source *source, table *out) {
    text_list paths = {0};
    bool ok = true, several = source->paths->count > 1;
    for (size_t i = 0; ok && i < source->paths->count; i++) {
        const char *path = source->paths->items[i];
        const bool is_folder = path_is_folder(path);
        several = several || is_folder;
        ok = is_folder ? list_folder(ctx, path, &paths) : text_list_add(ctx, &paths, slice_of(path));
    }
    ok = ok && delimited_read(ctx, source, &paths, several, out);
    text_list_free(&paths);
    return ok;
}

const table_reader delimited_reader = {.format = "delimited text", .read = read_files, .reads_several = true};
