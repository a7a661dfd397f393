/* An .xlsx workbook. The input is its parts' XML with form feeds between them, and is zipped here, since a changed
 * archive would only fail its checksum. */
#include "support.h"

#include "table/table.h"

#include <minizip/zip.h>
#include <string.h>

static void write_archive(const char *path, slice input) {
    static const char *const parts[] = {"_rels/.rels",   "xl/_rels/workbook.xml.rels", "xl/workbook.xml",
                                        "xl/styles.xml", "xl/sharedStrings.xml",       "xl/sheet1.xml"};
    zipFile archive = zipOpen(path, APPEND_STATUS_CREATE);
    require(archive != NULL);
    for (size_t i = 0; i < COUNT_OF(parts) && input.length > 0; i++) {
        const char *end = memchr(input.bytes, '\f', input.length);
        const size_t length = end ? (size_t)(end - input.bytes) : input.length, taken = length + (end != NULL);
        require(zipOpenNewFileInZip(archive, parts[i], NULL, NULL, 0, NULL, 0, NULL, 0, 0) == ZIP_OK);
        require(zipWriteInFileInZip(archive, input.bytes, (unsigned)length) == ZIP_OK);
        input = (slice){input.bytes + taken, input.length - taken};
    }
    require(zipClose(archive, NULL) == ZIP_OK);
}

void try_input(context *ctx, slice input) {
    file_path path = put_file("book.xlsx", slice_of(""));
    write_archive(path.text, input);
    const table_source source = {.paths = &(text_list){(char *[]){path.text}, 1},
                                 .sheet = input.length % 3 == 1 ? "1" : NULL,
                                 .rules.decimal = input.length % 5 == 1 ? ',' : '\0'};
    table data;
    const bool ok = table_read(ctx, &source, &data);
    require(ok == succeeded(ctx));
    for (const column *cells = data.columns; ok && cells < data.columns + data.column_count; cells++)
        require(utf8_valid(slice_of(cells->name)));
    table_free(&data);
}
