/* JPEG, through libjpeg-turbo. */
#include "base/memory.h"
#include "table/image/decoding.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

enum { EXIF_MARKER = JPEG_APP0 + 1, MAX_SHRINKING = 8 };

typedef struct jpeg_reader {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    decoding *decoding;
} jpeg_reader;

static void give_up(j_common_ptr common) {
    jpeg_reader *reader = (jpeg_reader *)common;
    char message[JMSG_LENGTH_MAX];
    reader->errors.format_message(common, message);
    record_failure(reader->decoding->ctx,
                   reader->errors.msg_code == JERR_OUT_OF_MEMORY ? SNUG_DOES_NOT_FIT : SNUG_BAD_INPUT, "%s is %s (%s)",
                   reader->decoding->path,
                   reader->errors.msg_code == JWRN_JPEG_EOF ? "cut short" : "not a readable JPEG", message);
    longjmp(reader->escape, 1);
}

/* Of lost pixels the library only warns, and paints them grey. */
static void hear_message(j_common_ptr common, int level) {
    const int code = common->err->msg_code;
    if (level < 0 &&
        (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        give_up(common);
}

/* Adobe's programs write CMYK inverted, and nearly all others follow them. */
static void convert_line(const struct jpeg_decompress_struct *info, const unsigned char *raw, float *line) {
    const size_t components = (size_t)info->output_components;
    const int flip = components == 4 && !info->saw_Adobe_marker ? MAXJSAMPLE : 0;
    for (size_t x = 0; x < info->output_width; x++, raw += components) {
        const float light = (components == 4 ? (float)(raw[3] ^ flip) / MAXJSAMPLE : 1) / MAXJSAMPLE;
        for (size_t channel = 0; channel < IMAGE_CHANNELS; channel++)
            *line++ = (float)(raw[channel] ^ flip) * light;
    }
}

static bool read_image(jpeg_reader *reader) {
    static const char exif_mark[6] = "Exif";
    struct jpeg_decompress_struct *info = &reader->info;
    decoding *decoding = reader->decoding;
    jpeg_create_decompress(info);
    jpeg_mem_src(info, (const unsigned char *)decoding->bytes.bytes, decoding->bytes.length);
    jpeg_save_markers(info, EXIF_MARKER, UINT16_MAX);
    jpeg_read_header(info, TRUE);
    /* A progressive image is held whole, in memory of the library's own that is not counted. */
    const size_t held_bytes = jpeg_has_multiple_scans(info) ? (size_t)info->image_width * info->image_height *
                                                                  (size_t)info->num_components * sizeof(JCOEF)
                                                            : 0;
    decoding->facts.decoding_bytes = held_bytes;
    if (!decoding_set_size(decoding, info->image_width, info->image_height) || decoding->header_only)
        return succeeded(decoding->ctx);
    if (held_bytes > memory_room_bytes(decoding->ctx))
        return fail(decoding->ctx, SNUG_DOES_NOT_FIT,
                    "%s takes %s to decode, but only %s is left; shrink it, or give the job more memory",
                    decoding->path, format_bytes(held_bytes).text, format_bytes(memory_room_bytes(decoding->ctx)).text);
    for (jpeg_saved_marker_ptr marker = info->marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof exif_mark && memcmp(marker->data, exif_mark, sizeof exif_mark) == 0)
            decoding_read_exif(decoding, marker->data + sizeof exif_mark, marker->data_length - sizeof exif_mark);
    info->out_color_space = info->num_components == 4 ? JCS_CMYK : JCS_RGB;
    /* Decoding at a fraction of the size is much quicker. Twice the square is kept, for the filter to work on. A
     * crop has to match Pillow's, which sees every pixel. */
    const bool crops = decoding->framing.crop > 0;
    while (!crops && info->scale_denom < MAX_SHRINKING &&
           size_min(info->image_width, info->image_height) >= 4 * decoding->side * info->scale_denom)
        info->scale_denom *= 2;
    jpeg_start_decompress(info);
    TRY(decoding_begin(decoding, info->output_width, info->output_height, (size_t)info->output_width * 4));
    for (JSAMPROW raw = decoding->raw; info->output_scanline < info->output_height;) {
        jpeg_read_scanlines(info, &raw, 1);
        if (crops && info->output_components == IMAGE_CHANNELS) {
            cropping_add_bytes(&decoding->cropping, raw);
        } else {
            convert_line(info, raw, decoding->line);
            decoding_add_line(decoding);
        }
    }
    return true;
}

static bool try_image(jpeg_reader *reader) {
    if (setjmp(reader->escape))
        return false;
    return read_image(reader);
}

bool decode_jpeg(decoding *decoding) {
    jpeg_reader reader = {.decoding = decoding};
    reader.info.err = jpeg_std_error(&reader.errors);
    reader.errors.error_exit = give_up;
    reader.errors.emit_message = hear_message;
    bool ok = try_image(&reader);
    jpeg_destroy_decompress(&reader.info);
    return ok;
}
