#include "nets/tensor_file.h"

#include "base/memory.h"
#include "base/pool.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The format's own limit. */
enum { LONGEST_HEADER = 100000000 };

static bool read_at(context *ctx, const tensor_file *file, size_t offset, size_t count, void *out) {
    if (!file->stream) {
        memcpy(out, file->bytes + offset, count);
        return true;
    }
    for (size_t done = 0; done < count;) {
        const ssize_t got = pread(fileno(file->stream), (char *)out + done, count - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return fail(ctx, SNUG_BAD_INPUT, "it cannot be read: %s", got ? strerror(errno) : "it has been cut short");
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

/* `start` is its first bytes. */
static bool refuse_format(context *ctx, const char *start) {
    if (starts_with(start, "version "))
        return fail(ctx, SNUG_BAD_INPUT, "it is only Git LFS's pointer to the file; fetch that with git lfs pull");
    if (starts_with(start, "PK\3\4") || starts_with(start, "\x80\2\x8a\n"))
        return fail(ctx, SNUG_BAD_INPUT, "it is PyTorch's pickle, and not a safetensors file; convert it to one");
    return fail(ctx, SNUG_BAD_INPUT, "it is cut short, or is not a safetensors file");
}

static bool read_header(context *ctx, tensor_file *file, size_t file_bytes) {
    uint64_t length = 0;
    char start[sizeof length + 1] = {0};
    if (file_bytes >= sizeof length)
        TRY(read_at(ctx, file, 0, sizeof length, start));
    memcpy(&length, start, sizeof length);
    if (file_bytes < sizeof length || length > size_min(LONGEST_HEADER, file_bytes - sizeof length))
        return refuse_format(ctx, start);
    file->data_offset = sizeof length + length;
    file->data_bytes = file_bytes - file->data_offset;
    char *text = allocate(ctx, length, 1);
    if (text && read_at(ctx, file, sizeof length, length, text))
        file->header = json_parse(ctx, "its header", (slice){text, length});
    release(text);
    return file->header && (json_is_object(file->header) || refuse_format(ctx, ""));
}

bool tensor_file_open(context *ctx, const char *path, tensor_file *out) {
    struct stat status;
    *out = (tensor_file){0};
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(ctx, SNUG_BAD_INPUT, "it is not an ordinary file");
    out->stream = fopen(path, "rbe");
    if (!out->stream || fstat(fileno(out->stream), &status) != 0)
        return fail(ctx, SNUG_BAD_INPUT, "it cannot be read: %s", strerror(errno));
    return read_header(ctx, out, (size_t)status.st_size);
}

bool tensor_file_of_bytes(context *ctx, slice bytes, tensor_file *out) {
    *out = (tensor_file){.bytes = bytes.bytes};
    return read_header(ctx, out, bytes.length);
}

void tensor_file_close(tensor_file *file) {
    json_decref(file->header);
    if (file->stream)
        fclose(file->stream);
    *file = (tensor_file){0};
}

const char *tensor_file_metadata(const tensor_file *file, const char *key) {
    return json_text_at(json_object_get(file->header, TENSOR_METADATA), key);
}

static bool find_place(context *ctx, const tensor_file *file, const char *name, range *out) {
    json_int_t begin = -1, end = -1;
    if (json_unpack(json_object_get(file->header, name), "{s[II!]}", "data_offsets", &begin, &end) != 0 || begin < 0 ||
        end < begin)
        return fail(ctx, SNUG_BAD_INPUT, "its header misplaces the tensor %.100s", name);
    *out = (range){(size_t)begin, (size_t)end};
    return out->end <= file->data_bytes ||
           fail(ctx, SNUG_BAD_INPUT, "it is cut short, and lacks the end of its tensor %.100s", name);
}

static int earliest_first(const void *left, const void *right) {
    const range *a = left, *b = right;
    return a->begin != b->begin ? (a->begin > b->begin) - (a->begin < b->begin) : (a->end > b->end) - (a->end < b->end);
}

bool tensor_file_check_layout(context *ctx, const tensor_file *file) {
    range *places = allocate(ctx, json_object_size(file->header), sizeof *places);
    size_t count = 0, filled = 0;
    const char *name;
    json_t *entry;
    bool ok = places != NULL;
    json_object_foreach(file->header, name, entry) {
        if (ok && !text_equal(name, TENSOR_METADATA))
            ok = find_place(ctx, file, name, &places[count++]);
    }
    ok = ok && sort_items(ctx, places, count, sizeof *places, earliest_first);
    for (size_t i = 0; ok && i < count; filled = places[i++].end)
        ok = places[i].begin == filled ||
             fail(ctx, SNUG_BAD_INPUT, "it is damaged: its tensors overlap, or have a gap between them");
    release(places);
    return ok &&
           (filled == file->data_bytes || fail(ctx, SNUG_BAD_INPUT, "it is damaged: it has %s after its last tensor",
                                               format_counted(file->data_bytes - filled, "byte").text));
}

bool tensor_file_copy(context *ctx, const tensor_file *file, size_t offset, size_t count, void *out) {
    return read_at(ctx, file, file->data_offset + offset, count, out);
}

bool tensor_file_write_header(const json_t *header, buffer *out) {
    buffer text = {.ctx = out->ctx};
    if (json_write(&text, header, JSON_COMPACT)) {
        buffer_add(&text, "       ", (8 - text.length % 8) % 8);
        const uint64_t length = text.length;
        buffer_add(out, (const char *)&length, sizeof length);
        buffer_add(out, text.bytes, text.length);
    }
    buffer_free(&text);
    return succeeded(out->ctx);
}

static size_t cell_bytes(const stored_tensor *stored) {
    return stored->type == STORED_F32 ? sizeof(float) : sizeof(uint16_t);
}

static phrase describe_shape(const json_t *sizes) {
    phrase text = {{0}};
    for (size_t i = 0; i < size_min(8, json_array_size(sizes)); i++)
        text = format_phrase("%s%s%lld", text.text, i ? ", " : "", json_integer_value(json_array_get(sizes, i)));
    return format_phrase("[%s]", text.text);
}

static bool check_shape(context *ctx, const char *name, const json_t *found, tensor_shape shape) {
    json_t *wanted = json_array();
    for (size_t i = 0; i < shape.rank; i++)
        json_push(ctx, wanted, json_from_size(shape.sizes[i]));
    if (succeeded(ctx) && !json_equal(found, wanted))
        record_failure(ctx, SNUG_BAD_INPUT, "its tensor %s is %s, and should be %s", name, describe_shape(found).text,
                       describe_shape(wanted).text);
    json_decref(wanted);
    return succeeded(ctx);
}

bool tensor_file_find(context *ctx, const tensor_file *file, const char *name, tensor_shape shape, stored_tensor *out) {
    const json_t *entry = json_object_get(file->header, name);
    const char *type = json_text_at(entry, "dtype");
    if (!entry)
        return fail(ctx, SNUG_BAD_INPUT, "it has no tensor %s", name);
    TRY(check_shape(ctx, name, json_object_get(entry, "shape"), shape));
    if (!is_one_of(type, "F32|F16|BF16"))
        return fail(ctx, SNUG_BAD_INPUT, "its tensor %s is of type \"%.20s\", and snug reads F32, F16 and BF16", name,
                    type);
    range place;
    TRY(find_place(ctx, file, name, &place));
    *out = (stored_tensor){.name = format_phrase("%s", name),
                           .type = text_equal(type, "F32")   ? STORED_F32
                                   : text_equal(type, "F16") ? STORED_F16
                                                             : STORED_BF16,
                           .offset = place.begin};
    size_t bytes = cell_bytes(out);
    for (size_t i = 0; i < shape.rank; i++)
        bytes *= shape.sizes[i];
    return place.end - place.begin == bytes ||
           fail(ctx, SNUG_BAD_INPUT, "it is damaged: its tensor %s has %zu bytes, and should have %zu", name,
                place.end - place.begin, bytes);
}

static float from_fp16(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size = exponent == 31 ? INFINITY
                       : exponent     ? ldexpf((float)(1024 + fraction), exponent - 25)
                                      : ldexpf((float)fraction, -24);
    return bits >> 15 ? -size : size;
}

static float from_bf16(uint16_t bits) {
    const uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

bool tensor_file_read(context *ctx, const tensor_file *file, const stored_tensor *from, size_t first, size_t count,
                      float *out) {
    TRY(tensor_file_copy(ctx, file, from->offset + first * cell_bytes(from), count * cell_bytes(from), out));
    /* Widened in place, from the end. */
    for (size_t i = count; from->type != STORED_F32 && i-- > 0;) {
        uint16_t bits;
        memcpy(&bits, (const char *)out + i * sizeof bits, sizeof bits);
        out[i] = from->type == STORED_F16 ? from_fp16(bits) : from_bf16(bits);
    }
    int strays = 0;
    for (size_t i = 0; i < count; i++)
        strays |= !isfinite(out[i]);
    return !strays ||
           fail(ctx, SNUG_BAD_INPUT, "it is damaged: its tensor %s holds a value that is not finite", from->name.text);
}
