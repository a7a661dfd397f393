#include "table/xlsx/workbook.h"

#include "base/dictionary.h"

#include <string.h>

/* What one part's relationships lead to. */
typedef struct relations {
    context *ctx;
    phrase folder; /* of that part, with its slash */
    phrase document, styles, strings;
    dictionary sheet_ids;
    text_list sheet_parts; /* by their ids' codes */
} relations;

static void on_relation(void *user, const char *name, const char **attributes) {
    relations *found = user;
    const char *id = xml_attribute(attributes, "Id"), *type = xml_attribute(attributes, "Type");
    const char *target = xml_attribute(attributes, "Target");
    if (!text_equal(name, "Relationship") || !id || !type || !target)
        return;
    const phrase part =
        target[0] == '/' ? format_phrase("%s", target + 1) : format_phrase("%s%s", found->folder.text, target);
    if (ends_with_folded(type, "/officeDocument"))
        found->document = part;
    else if (ends_with_folded(type, "/styles"))
        found->styles = part;
    else if (ends_with_folded(type, "/sharedStrings"))
        found->strings = part;
    else if (ends_with_folded(type, "/worksheet") &&
             dictionary_add(found->ctx, &found->sheet_ids, slice_of(id)) == (int32_t)found->sheet_parts.count)
        text_list_add(found->ctx, &found->sheet_parts, slice_of(part.text));
}

/* `part` is empty for the package's own. */
static bool read_relations(const workbook *book, phrase part, relations *out) {
    const char *slash = strrchr(part.text, '/'), *name = slash ? slash + 1 : part.text;
    out->folder = format_phrase("%.*s", (int)(name - part.text), part.text);
    return package_parse(book->package, format_phrase("%s_rels/%s.rels", out->folder.text, name).text,
                         (xml_handlers){.start = on_relation, .user = out});
}

typedef struct sheet_lister {
    workbook *book;
    const relations *links;
} sheet_lister;

static void on_workbook_element(void *user, const char *name, const char **attributes) {
    const sheet_lister *lister = user;
    workbook *book = lister->book;
    const char *from_1904 = xml_attribute(attributes, "date1904"), *title = xml_attribute(attributes, "name");
    const char *id = xml_attribute(attributes, "id"), *state = xml_attribute(attributes, "state");
    if (text_equal(name, "workbookPr") && from_1904)
        book->from_1904 = is_one_of(from_1904, "1|true");
    const int32_t code = id ? dictionary_find(&lister->links->sheet_ids, slice_of(id)) : NO_WORD;
    if (!text_equal(name, "sheet") || !title || code == NO_WORD)
        return;
    text_list_add(book->ctx, &book->sheet_names, slice_of(title));
    text_list_add(book->ctx, &book->sheet_parts, slice_of(lister->links->sheet_parts.items[code]));
    buffer_add(&book->sheet_is_hidden, &(char){(char)(state && !text_equal(state, "visible"))}, 1);
}

typedef struct style_reader {
    workbook *book;
    dictionary custom_ids;
    buffer custom_formats; /* by their ids' codes */
    bool in_formats, in_styles;
} style_reader;

static void mark_style_section(style_reader *reader, const char *name, bool starts) {
    if (text_equal(name, "numFmts"))
        reader->in_formats = starts;
    else if (text_equal(name, "cellXfs"))
        reader->in_styles = starts;
}

static void on_style_start(void *user, const char *name, const char **attributes) {
    style_reader *reader = user;
    const char *id = xml_attribute(attributes, "numFmtId"), *code = xml_attribute(attributes, "formatCode");
    mark_style_section(reader, name, true);
    if (reader->in_formats && id && code &&
        dictionary_add(reader->book->ctx, &reader->custom_ids, slice_of(id)) == (int32_t)reader->custom_formats.length)
        buffer_add(&reader->custom_formats, &(char){(char)custom_number_format(code)}, 1);
    if (!reader->in_styles || !text_equal(name, "xf"))
        return;
    const int32_t custom = id ? dictionary_find(&reader->custom_ids, slice_of(id)) : NO_WORD;
    const char builtin = (char)builtin_number_format(xml_index(id));
    buffer_add(&reader->book->style_formats, custom == NO_WORD ? &builtin : &reader->custom_formats.bytes[custom], 1);
}

static void on_style_end(void *reader, const char *name) {
    mark_style_section(reader, name, false);
}

static bool read_styles(workbook *book, const char *part) {
    style_reader reader = {.book = book, .custom_formats.ctx = book->ctx};
    const bool ok = package_parse(book->package, part,
                                  (xml_handlers){.start = on_style_start, .end = on_style_end, .user = &reader});
    dictionary_free(&reader.custom_ids);
    buffer_free(&reader.custom_formats);
    return ok;
}

typedef struct string_reader {
    workbook *book;
    rich_text string;
} string_reader;

static void on_string_start(void *user, const char *name, const char **attributes) {
    (void)attributes;
    rich_text_element(&((string_reader *)user)->string, name, true);
}

static void on_string_text(void *user, slice text) {
    rich_text_add(&((string_reader *)user)->string, text);
}

static void on_string_end(void *user, const char *name) {
    string_reader *reader = user;
    workbook *book = reader->book;
    rich_text_element(&reader->string, name, false);
    if (!text_equal(name, "si"))
        return;
    buffer_add(&book->string_starts, (const char *)&book->strings.length, sizeof(size_t));
    add_unescaped(&book->strings, buffer_slice(&reader->string.text));
    buffer_add(&book->strings, "", 1);
    buffer_clear(&reader->string.text);
}

static bool read_strings(workbook *book, const char *part) {
    string_reader reader = {.book = book, .string.text.ctx = book->ctx};
    const bool ok = package_parse(
        book->package, part,
        (xml_handlers){.start = on_string_start, .end = on_string_end, .text = on_string_text, .user = &reader});
    buffer_free(&reader.string.text);
    return ok;
}

static bool refuse_archive(const workbook *book, const char *document) {
    const char *kind = ends_with_folded(document, ".bin")          ? "an Excel .xlsb workbook"
                       : document[0]                               ? "an Office document with no sheet of cells"
                       : package_has(book->package, "content.xml") ? "an OpenDocument file"
                                                                   : "a zip archive";
    return fail(book->ctx, SNUG_BAD_INPUT, "%s is %s, which snug does not read; save the table as .xlsx or CSV",
                book->path, kind);
}

static bool read_shared_parts(workbook *book, relations *links) {
    if (package_has(book->package, "_rels/.rels"))
        TRY(read_relations(book, (phrase){{0}}, links));
    const phrase document = links->document;
    if (!ends_with_folded(document.text, ".xml"))
        return refuse_archive(book, document.text);
    TRY(read_relations(book, document, links));
    TRY(package_parse(book->package, document.text,
                      (xml_handlers){.start = on_workbook_element, .user = &(sheet_lister){book, links}}));
    if (book->sheet_names.count == 0)
        return refuse_archive(book, document.text);
    /* Some writers list these parts and leave them out. A cell that needs a string is then refused. */
    if (links->styles.text[0] && package_has(book->package, links->styles.text))
        TRY(read_styles(book, links->styles.text));
    if (links->strings.text[0] && package_has(book->package, links->strings.text))
        TRY(read_strings(book, links->strings.text));
    return true;
}

bool workbook_open(context *ctx, const char *path, workbook *out) {
    *out = (workbook){.ctx = ctx,
                      .path = path,
                      .package = package_open(ctx, path),
                      .sheet_is_hidden.ctx = ctx,
                      .style_formats.ctx = ctx,
                      .strings.ctx = ctx,
                      .string_starts.ctx = ctx};
    relations links = {.ctx = ctx};
    const bool ok = out->package && read_shared_parts(out, &links);
    dictionary_free(&links.sheet_ids);
    text_list_free(&links.sheet_parts);
    return ok;
}

void workbook_free(workbook *book) {
    package_close(book->package);
    text_list_free(&book->sheet_names);
    text_list_free(&book->sheet_parts);
    buffer_free(&book->sheet_is_hidden);
    buffer_free(&book->style_formats);
    buffer_free(&book->strings);
    buffer_free(&book->string_starts);
}

const char *workbook_string(const workbook *book, size_t index) {
    size_t start;
    if (index >= book->string_starts.length / sizeof start)
        return NULL;
    memcpy(&start, book->string_starts.bytes + index * sizeof start, sizeof start);
    return book->strings.bytes + start;
}
