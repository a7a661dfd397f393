#include "table/xlsx/package.h"

#include "base/memory.h"
#include "table/table.h"

#include <expat.h>
#include <minizip/unzip.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Real sheets inflate 5 to 30 times. A tag or a comment is held whole, outside the budget, so it has its own limit. */
enum { CHUNK_BYTES = 16 << 10, MOST_INFLATION = 100, ALWAYS_INFLATED_BYTES = 32 << 20, MOST_TAG_BYTES = 1 << 20 };
enum { MOST_DEPTH = 100, IGNORE_CASE = 2 };

struct package {
    context *ctx;
    const char *path;
    size_t file_bytes;
    unzFile zip;
    /* The part that is being parsed. */
    XML_Parser parser;
    xml_handlers handlers;
    phrase part;
    size_t part_bytes, parsed_bytes, bytes_since_event, depth;
};

bool package_fail(const package *package, const char *how) {
    return fail(package->ctx, SNUG_BAD_INPUT, "%s is a damaged workbook: %s; copy or save it again", package->path,
                how);
}

package *package_open(context *ctx, const char *path) {
    package *out = allocate(ctx, 1, sizeof *out);
    if (!out)
        return NULL;
    struct stat status;
    *out = (package){.ctx = ctx,
                     .path = path,
                     .file_bytes = stat(path, &status) == 0 ? (size_t)status.st_size : 0,
                     .zip = unzOpen64(path)};
    if (out->zip)
        return out;
    fail(ctx, SNUG_BAD_INPUT, "%s is an .xlsx workbook or a zip archive that is cut short or damaged; copy it again",
         path);
    release(out);
    return NULL;
}

void package_close(package *package) {
    if (!package)
        return;
    XML_ParserFree(package->parser);
    unzClose(package->zip);
    release(package);
}

bool package_has(package *package, const char *part) {
    return unzLocateFile(package->zip, part, IGNORE_CASE) == UNZ_OK;
}

static const char *local_name(const char *name) {
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

/* Whether the handlers should hear of an event. */
static bool note_event(package *package) {
    package->bytes_since_event = 0;
    return succeeded(package->ctx);
}

static void on_start(void *user, const char *name, const char **attributes) {
    package *package = user;
    if (++package->depth > MOST_DEPTH)
        package_fail(package, format_phrase("%.100s is nested too deeply", package->part.text).text);
    if (note_event(package) && package->handlers.start)
        package->handlers.start(package->handlers.user, local_name(name), attributes);
}

static void on_end(void *user, const char *name) {
    package *package = user;
    package->depth--;
    if (note_event(package) && package->handlers.end)
        package->handlers.end(package->handlers.user, local_name(name));
}

static void on_text(void *user, const char *text, int length) {
    package *package = user;
    if (note_event(package) && package->handlers.text)
        package->handlers.text(package->handlers.user, (slice){text, (size_t)length});
}

/* The format forbids a document type, whose entities could inflate the text again. */
static void on_doctype(void *user, const char *name, const char *system_id, const char *public_id, int has_subset) {
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    package *package = user;
    package_fail(package, format_phrase("%.100s declares a document type", package->part.text).text);
    XML_StopParser(package->parser, XML_FALSE);
}

/* minizip never gives more bytes than the archive declares. */
static bool open_part(package *package, const char *part) {
    unz_file_info64 info;
    package->part = format_phrase("%s", part);
    if (!package_has(package, part))
        return package_fail(package, format_phrase("it has no %.100s", part).text);
    if (unzGetCurrentFileInfo64(package->zip, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK ||
        unzOpenCurrentFile(package->zip) != UNZ_OK)
        return package_fail(package, format_phrase("%.100s cannot be unzipped", part).text);
    if (info.uncompressed_size > size_max(ALWAYS_INFLATED_BYTES, MOST_INFLATION * package->file_bytes))
        return fail(package->ctx, SNUG_BAD_INPUT,
                    "%s would inflate from %s to %s, over %d times its size, which no real workbook does",
                    package->path, format_bytes(package->file_bytes).text, format_bytes(info.uncompressed_size).text,
                    MOST_INFLATION);
    package->part_bytes = info.uncompressed_size;
    return true;
}

bool package_start(package *package, const char *part, xml_handlers handlers) {
    TRY(open_part(package, part));
    XML_ParserFree(package->parser);
    package->parser = XML_ParserCreate(NULL);
    if (!package->parser)
        return fail_memory(package->ctx);
    XML_SetUserData(package->parser, package);
    XML_SetElementHandler(package->parser, on_start, on_end);
    XML_SetCharacterDataHandler(package->parser, on_text);
    XML_SetStartDoctypeDeclHandler(package->parser, on_doctype);
    package->handlers = handlers;
    package->parsed_bytes = package->bytes_since_event = package->depth = 0;
    return true;
}

bool package_advance(package *package, bool *is_done) {
    char chunk[CHUNK_BYTES];
    const int count = unzReadCurrentFile(package->zip, chunk, sizeof chunk);
    *is_done = count <= 0;
    if (count < 0 || (count == 0 && unzCloseCurrentFile(package->zip) != UNZ_OK))
        return package_fail(package, format_phrase("%.100s fails its checksum", package->part.text).text);
    package->parsed_bytes += (size_t)count;
    package->bytes_since_event += (size_t)count;
    if (XML_Parse(package->parser, chunk, count, *is_done) != XML_STATUS_OK && succeeded(package->ctx))
        return package_fail(package, format_phrase("%.100s is not XML (%s)", package->part.text,
                                                   XML_ErrorString(XML_GetErrorCode(package->parser)))
                                         .text);
    if (package->bytes_since_event > MOST_TAG_BYTES)
        return package_fail(package, format_phrase("%.100s has a tag that never ends", package->part.text).text);
    return keep_going(package->ctx);
}

bool package_parse(package *package, const char *part, xml_handlers handlers) {
    TRY(package_start(package, part, handlers));
    for (bool is_done = false; !is_done;)
        TRY(package_advance(package, &is_done));
    return true;
}

double package_bytes_behind(const package *package) {
    return (double)package->file_bytes * (double)package->parsed_bytes / (double)size_max(1, package->part_bytes);
}

const char *xml_attribute(const char **attributes, const char *name) {
    for (; *attributes; attributes += 2)
        if (strcmp(local_name(attributes[0]), name) == 0 && !starts_with(attributes[0], "xmlns"))
            return attributes[1];
    return NULL;
}

size_t xml_index(const char *text) {
    const size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits == 0 || digits > 9 || text[digits] ? SIZE_MAX : strtoul(text, NULL, 10);
}
