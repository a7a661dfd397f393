#include "table/parquet/parts.h"

#include "base/files.h"
#include "base/memory.h"
#include "table/cell.h"
#include "table/formats.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 16 };

bool parquet_has_signature(slice head) {
    if (head.length < 5 || (memcmp(head.bytes, "PAR1", 4) != 0 && memcmp(head.bytes, "PARE", 4) != 0))
        return false;
    return head.bytes[4] == '\x15' || memchr(head.bytes, '\0', head.length); /* a header could start with the letters */
}

static bool ends_with_any(const char *name, const char *const *endings, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ends_with_folded(name, endings[i]))
            return true;
    return false;
}

bool parquet_is_named(const char *path) {
    static const char *const endings[] = {".parquet", ".parq", ".pq"};
    return ends_with_any(path, endings, COUNT_OF(endings));
}

/* Hive and Athena give their files no ending, and pandas' manual has .parquet.gzip. */
static bool is_part(const char *path) {
    const char *name = path_name(path);
    char room[SIGNATURE_BYTES];
    if (parquet_is_named(name))
        return true;
    return (!strchr(name, '.') || strstr(name, ".parq")) && parquet_has_signature(formats_read_head(path, room));
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.' && (entry->d_name[0] != '_' || strchr(entry->d_name, '='));
}

/* Sees each file. It ends the walk by returning false. */
typedef bool file_visitor(void *user, const char *path, size_t depth);

static int by_bytes(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* False if the visitor ended it, or with a failure. */
static bool walk(context *ctx, const char *folder, size_t depth, size_t most_depth, file_visitor *visit, void *user) {
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_visible, by_bytes);
    if (count < 0)
        return fail(ctx, SNUG_BAD_INPUT, "cannot read the folder %s: %s", folder, strerror(errno));
    bool ok = true;
    for (int i = 0; i < count; i++) {
        const file_path path = path_join(folder, entries[i]->d_name);
        if (ok && !path_is_folder(path.text))
            ok = visit(user, path.text, depth);
        else if (ok && depth == MOST_DEPTH)
            ok = fail(ctx, SNUG_BAD_INPUT, "%s is over %d folders deep; does a link lead back up?", path.text,
                      MOST_DEPTH);
        else if (ok && depth < most_depth)
            ok = walk(ctx, path.text, depth + 1, most_depth, visit, user);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool is_not_text_table(void *user, const char *path, size_t depth) {
    (void)user, (void)depth;
    static const char *const endings[] = {".csv", ".tsv", ".csv.gz", ".tsv.gz"};
    return !ends_with_any(path, endings, COUNT_OF(endings));
}

static bool is_not_part(void *user, const char *path, size_t depth) {
    (void)user, (void)depth;
    return !is_part(path);
}

bool parquet_folder_has_parts(const char *folder) {
    context quiet = {0};
    return !walk(&quiet, folder, 0, MOST_DEPTH, is_not_part, NULL) && succeeded(&quiet);
}

bool parquet_folder_suits(const char *folder) {
    return walk(&(context){0}, folder, 0, 0, is_not_text_table, NULL) && parquet_folder_has_parts(folder);
}

typedef struct listing {
    context *ctx;
    parquet_parts *parts;
    const char *given;
    size_t other_count;
    phrase first_other;
} listing;

static bool add_part(listing *listing, const char *path) {
    parquet_parts *parts = listing->parts;
    TRY(reserve(listing->ctx, &parts->given_lengths, parts->paths.count + 1, sizeof(size_t)));
    parts->given_lengths[parts->paths.count] = strlen(listing->given);
    return text_list_add(listing->ctx, &parts->paths, slice_of(path));
}

static bool refuse_logged_table(const listing *listing, const char *format) {
    return fail(listing->ctx, SNUG_BAD_INPUT,
                "%s is %s table, whose log says which of its files are current; export it as plain Parquet",
                listing->given, format);
}

static bool list_file(void *user, const char *path, size_t depth) {
    listing *listing = user;
    if (depth == 1 && ends_with_folded(path, ".metadata.json") &&
        text_equal(path_name(path_parent(path).text), "metadata"))
        return refuse_logged_table(listing, "an Iceberg");
    if (is_part(path))
        return add_part(listing, path);
    if (listing->other_count++ == 0)
        listing->first_other = format_phrase("%s", path);
    return true;
}

static bool list_folder(listing *listing) {
    if (path_is_folder(path_join(listing->given, "_delta_log").text))
        return refuse_logged_table(listing, "a Delta Lake");
    if (path_is_folder(path_join(listing->given, ".hoodie").text))
        return refuse_logged_table(listing, "a Hudi");
    return walk(listing->ctx, listing->given, 0, MOST_DEPTH, list_file, listing);
}

bool parquet_parts_list(context *ctx, const text_list *given, parquet_parts *out) {
    *out = (parquet_parts){0};
    listing listing = {.ctx = ctx, .parts = out};
    for (size_t i = 0; i < given->count; i++) {
        listing.given = given->items[i];
        TRY(path_is_folder(listing.given) ? list_folder(&listing) : add_part(&listing, listing.given));
    }
    if (listing.other_count == 1)
        notice(ctx, "left out %s, which is not a Parquet file", listing.first_other.text);
    else if (listing.other_count > 1)
        notice(ctx, "left out %s and %s more, which are not Parquet files", listing.first_other.text,
               format_count(listing.other_count - 1).text);
    return true;
}

void parquet_parts_free(parquet_parts *parts) {
    text_list_free(&parts->paths);
    release(parts->given_lengths);
}

/* Adds the text with its escapes undone, as in New%20York. */
static bool add_unescaped(context *ctx, text_list *list, slice text) {
    buffer bytes = {.ctx = ctx}, decoded = {.ctx = ctx};
    for (size_t i = 0; i < text.length; i++) {
        const char *at = text.bytes + i;
        char byte = *at;
        if (byte == '%' && i + 2 < text.length && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
            byte = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
            i += 2;
        }
        buffer_add(&bytes, &byte, 1);
    }
    if (!slice_is(text, "__HIVE_DEFAULT_PARTITION__"))
        text_decode(&decoded, buffer_slice(&bytes));
    const bool ok = succeeded(ctx) && text_list_add(ctx, list, buffer_slice(&decoded));
    buffer_free(&bytes);
    buffer_free(&decoded);
    return ok;
}

bool partition_keys_read(context *ctx, const parquet_parts *parts, size_t index, partition_keys *out) {
    *out = (partition_keys){0};
    const char *path = parts->paths.items[index];
    for (const char *name = path, *end; (end = strchr(name, '/')); name = end + 1) {
        const char *equals = memchr(name, '=', (size_t)(end - name));
        if (!equals || equals == name)
            continue;
        TRY(add_unescaped(ctx, &out->names, (slice){name, (size_t)(equals - name)}));
        TRY(add_unescaped(ctx, &out->values, (slice){equals + 1, (size_t)(end - equals - 1)}));
        out->given_count += (size_t)(name - path) < parts->given_lengths[index];
    }
    return true;
}

void partition_keys_free(partition_keys *keys) {
    text_list_free(&keys->names);
    text_list_free(&keys->values);
}
