#include "table/formats.h"

#include "table/cell.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { LIBSVM_LINES_TRIED = 20 };

typedef struct signature {
    const char *bytes, *format;
    size_t offset;
    bool binary; /* a header could be spelt so, and it counts only beside a NUL byte */
} signature;

static const signature signatures[] = {
    {"PK\3\4", "an .xlsx workbook or a zip archive in a pipe or a gzip file"},
    {"\xd0\xcf\x11\xe0", "an Excel .xls workbook, or one with a password"},
    {"ARROW1", "an Arrow or Feather file"},
    {"FEA1", "an Arrow or Feather file", .binary = true},
    {"ORC", "an ORC file", .binary = true},
    {"Obj\1", "an Avro file"},
    {"\x89HDF", "an HDF5 file"},
    {"CDF\1", "a NetCDF file"},
    {"CDF\2", "a NetCDF file"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x80\2", "a Python pickle"},
    {"\x80\3", "a Python pickle"},
    {"\x80\4", "a Python pickle"},
    {"\x80\5", "a Python pickle"},
    {"X\n", "an R .rds file", .binary = true},
    {"RDX", "an R .RData file", .binary = true},
    {"<stata_dta>", "a Stata file"},
    {"$FL2@", "an SPSS file"},
    {"$FL3@", "an SPSS file"},
    {"\xc2\xea\x81\x60\xb3\x14\x11\xcf", "a SAS data set", .offset = 12},
    {"HEADER RECORD*******", "a SAS transport file"},
    {"MATLAB ", "a MATLAB file", .binary = true},
    {"DUCK", "a DuckDB database", .offset = 8, .binary = true},
    {"SQLite format 3", "a SQLite database in a pipe or a gzip file"},
    {"%PDF-", "a PDF document"},
    {"{\\rtf", "an RTF document"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd"},
    {"\xfd\x37zXZ", "compressed with xz"},
    {"1AY&SY", "compressed with bzip2", .offset = 4},
    {"\4\"M\x18", "compressed with LZ4"},
    {"7z\xbc\xaf", "a 7-Zip archive"},
    {"Rar!\x1a", "a RAR archive"},
    {"ustar", "a tar archive", .offset = 257, .binary = true},
    {"<!DOCTYPE", "a web page"},
    {"<!doctype", "a web page"},
    {"<html", "a web page"},
    {"<table", "a web page"},
    {"<?xml", "XML"},
    {"version https://git-lfs", "a Git LFS pointer"},
};

slice formats_read_head(const char *path, char room[SIGNATURE_BYTES]) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return slice_of("");
    const size_t length = fread(room, 1, SIGNATURE_BYTES, file);
    fclose(file);
    return (slice){room, length};
}

static bool refuse(context *ctx, const char *path, const char *format) {
    return fail(ctx, SNUG_BAD_INPUT,
                "%s is %s, which snug does not read; save the table as CSV, .xlsx, Parquet or SQLite", path, format);
}

static bool has_signature(slice head, const signature *signature) {
    const size_t length = strlen(signature->bytes);
    if (head.length < signature->offset + length)
        return false;
    if (memcmp(head.bytes + signature->offset, signature->bytes, length) != 0)
        return false;
    return !signature->binary || memchr(head.bytes, '\0', head.length);
}

static bool is_json(slice head) {
    if (head.length < 2 || (head.bytes[0] != '{' && head.bytes[0] != '['))
        return false;
    const slice rest = slice_trim((slice){head.bytes + 1, head.length - 1});
    const bool opens_alone = head.bytes[1] == '\n' || head.bytes[1] == '\r';
    return opens_alone || (rest.length > 0 && (rest.bytes[0] == '"' || rest.bytes[0] == '{' || rest.bytes[0] == '['));
}

static bool is_binary(slice head) {
    size_t controls = 0;
    for (size_t i = 0; i < head.length; i++)
        controls += (unsigned char)head.bytes[i] < '\t' || (head.bytes[i] > '\r' && head.bytes[i] < 0x1a);
    return controls > 2 && controls * 25 > head.length;
}

bool formats_refuse_by_signature(context *ctx, const char *path, slice head) {
    if (head.length > 4 && memcmp(head.bytes, "PAR1", 4) == 0 && (head.bytes[4] == '\x15' || is_binary(head)))
        return fail(
            ctx, SNUG_BAD_INPUT,
            "%s is Parquet, which is read from its end, and so not from a pipe or a gzip file; give the plain file",
            path);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (has_signature(head, &signatures[i]))
            return refuse(ctx, path, signatures[i].format);
    if (is_json(head))
        return refuse(ctx, path, "JSON");
    return !is_binary(head) || refuse(ctx, path, "binary data");
}

/* Takes the next line that is not blank or a comment. Empty at the end. */
static slice take_line(slice *text, char line_end) {
    while (text->length > 0) {
        const size_t length = (size_t)((const char *)memchr(text->bytes, line_end, text->length) - text->bytes) + 1;
        const slice line = slice_trim((slice){text->bytes, length});
        *text = (slice){text->bytes + length, text->length - length};
        if (line.length > 0 && line.bytes[0] != '%' && line.bytes[0] != '#')
            return line;
    }
    return slice_of("");
}

static slice take_word(slice *line) {
    size_t length = 0;
    while (length < line->length && line->bytes[length] != ' ' && line->bytes[length] != '\t')
        length++;
    const slice word = {line->bytes, length};
    *line = slice_trim((slice){line->bytes + length, line->length - length});
    return word;
}

/* Whether the line is a label and then pairs of `index:value`. Counts the pairs that could not be a time of day. */
static bool is_libsvm_line(slice line, size_t *certain_pairs) {
    const slice label = take_word(&line);
    if (strspn(label.bytes, "0123456789+-.,eE") != label.length)
        return false;
    while (line.length > 0 && line.bytes[0] != '#') {
        const slice pair = take_word(&line);
        const char *colon = pair.bytes + (starts_with(pair.bytes, "qid") ? 3 : strspn(pair.bytes, "0123456789"));
        const char *end = pair.bytes + pair.length;
        double value;
        if (colon == pair.bytes || *colon != ':' || number_scan_any(colon + 1, '.', &value) != end)
            return false;
        *certain_pairs += strspn(colon + 1, "0123456789") != 2;
    }
    return true;
}

static bool is_libsvm(slice text, char line_end) {
    size_t certain_pairs = 0;
    for (size_t i = 0; i < LIBSVM_LINES_TRIED; i++) {
        const slice line = take_line(&text, line_end);
        if (line.length > 0 && !is_libsvm_line(line, &certain_pairs))
            return false;
    }
    return certain_pairs > 0;
}

bool formats_refuse_by_lines(context *ctx, const char *path, slice head, char line_end) {
    if (starts_with(head.bytes, "%%MatrixMarket"))
        return refuse(ctx, path, "a Matrix Market file");
    if (is_libsvm(head, line_end))
        return refuse(ctx, path, "LIBSVM (SVMlight) text");
    slice line = take_line(&head, line_end);
    const slice keyword = take_word(&line);
    if (slice_is_folded(keyword, "@relation") || slice_is_folded(keyword, "@attribute"))
        return refuse(ctx, path, ends_with_folded(path, ".tsf") ? "a .tsf file of time series" : "an ARFF file");
    if (slice_is_folded(keyword, "@problemName"))
        return refuse(ctx, path, "a .ts file of time series");
    return true;
}
