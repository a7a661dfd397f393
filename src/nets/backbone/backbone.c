#include "nets/backbone/backbone.h"

#include "base/files.h"
#include "base/memory.h"
#include "nets/backbone/units.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

/* A config may list a classifier's labels. */
enum { LONGEST_CONFIG = 16 << 20, PIECE_BYTES = 256 << 10 };

static const char usual_name[] = "model.safetensors", config_name[] = "config.json";
/* In the metadata of a file that snug wrote. */
static const char config_key[] = "snug_config";

/* Only bad input is the file's fault. Yields false. */
static bool blame_file(context *ctx, const char *name) {
    if (atomic_load(&ctx->status) != SNUG_BAD_INPUT)
        return false;
    char prefix[MESSAGE_BYTES / 2];
    snprintf(prefix, sizeof prefix, "cannot use the backbone %.400s", name);
    return fail_within(ctx, prefix);
}

static bool find_weights(context *ctx, const char *folder, file_path *out) {
    *out = path_join(folder, usual_name);
    if (path_exists(out->text))
        return true;
    DIR *listing = opendir(folder);
    if (!listing)
        return fail(ctx, SNUG_BAD_INPUT, "cannot read the backbone's folder %s: %s", folder, strerror(errno));
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] != '.' && ends_with_folded(entry->d_name, ".safetensors")) {
            *out = path_join(folder, entry->d_name);
            count++;
        }
    }
    closedir(listing);
    return count == 1 ||
           fail(ctx, SNUG_BAD_INPUT, "the backbone's folder %s has no %s, and %s", folder, usual_name,
                count ? "several other .safetensors files; name one of them" : "no other .safetensors file");
}

static bool read_config_file(context *ctx, const char *path, backbone *out) {
    buffer text = {.ctx = ctx};
    const bool ok =
        read_file_within(ctx, path, LONGEST_CONFIG, &text) &&
        backbone_config_read(ctx, path, (slice){buffer_text(&text), text.length}, &out->shape.depth, &out->input);
    buffer_free(&text);
    return ok;
}

/* Once the file is open. `has_config` if a config.json has been read. */
static bool recognise(context *ctx, bool has_config, backbone *out) {
    const char *config = tensor_file_metadata(&out->file, config_key);
    if (!has_config && *config)
        TRY(backbone_config_read(ctx, config_key, slice_of(config), &out->shape.depth, &out->input));
    TRY(tensor_file_check_layout(ctx, &out->file));
    return units_recognise(ctx, &out->file, out->shape.depth, &out->shape);
}

bool backbone_open(context *ctx, const char *path, backbone *out) {
    const bool is_folder = path_is_folder(path);
    const file_path config = path_join(is_folder ? path : path_parent(path).text, config_name);
    const bool has_config = (is_folder || text_equal(path_name(path), usual_name)) && path_exists(config.text);
    file_path weights = path_join("", path);
    *out = (backbone){.input = imagenet_input};
    if (has_config)
        TRY(read_config_file(ctx, config.text, out));
    if (is_folder)
        TRY(find_weights(ctx, path, &weights));
    out->name = copy_text(ctx, weights.text);
    TRY(out->name);
    return (tensor_file_open(ctx, weights.text, &out->file) && recognise(ctx, has_config, out)) ||
           blame_file(ctx, out->name);
}

bool backbone_open_bytes(context *ctx, const char *name, slice bytes, backbone *out) {
    *out = (backbone){.input = imagenet_input, .name = copy_text(ctx, name)};
    TRY(out->name);
    return (tensor_file_of_bytes(ctx, bytes, &out->file) && recognise(ctx, false, out)) || blame_file(ctx, name);
}

void backbone_close(backbone *source) {
    tensor_file_close(&source->file);
    release(source->name);
    *source = (backbone){0};
}

phrase backbone_name(const backbone *source) {
    return format_phrase("ResNet-%zu", source->shape.depth);
}

size_t backbone_width(const backbone *source) {
    return resnet_channels(source->shape, RESNET_STAGES - 1);
}

static bool write_header(const backbone *source, buffer *out) {
    context *ctx = out->ctx;
    buffer config = {.ctx = ctx};
    json_t *header = json_copy(source->file.header);
    const bool ok = backbone_config_write(&config, source->shape.depth, &source->input) &&
                    json_put(ctx, header, TENSOR_METADATA,
                             json_pack("{ss ss}", "format", "pt", config_key, buffer_text(&config))) &&
                    tensor_file_write_header(header, out);
    json_decref(header);
    buffer_free(&config);
    return ok;
}

bool backbone_write(const backbone *source, buffer *out) {
    const tensor_file *file = &source->file;
    TRY(write_header(source, out));
    for (size_t done = 0, count; done < file->data_bytes; done += count) {
        count = out->sink ? size_min(PIECE_BYTES, file->data_bytes - done) : file->data_bytes;
        char *room = buffer_room(out, count);
        TRY(room);
        TRY(tensor_file_copy(out->ctx, file, done, count, room) || blame_file(out->ctx, source->name));
        out->length += count;
        TRY(buffer_drain(out, 0));
    }
    return true;
}

static bool write_piece(context *ctx, void *file, slice bytes) {
    return atomic_file_write(ctx, file, bytes);
}

bool backbone_save(context *ctx, const backbone *source, const char *path) {
    atomic_file file;
    TRY(atomic_file_open(ctx, &file, path));
    buffer piece = {.ctx = ctx, .sink = write_piece, .sink_user = &file};
    const bool ok = backbone_write(source, &piece);
    buffer_free(&piece);
    return atomic_file_close(ctx, &file, ok);
}

bool backbone_check(context *ctx, const backbone *source, uint32_t *sum) {
    buffer config = {.ctx = ctx};
    const bool ok = backbone_config_write(&config, source->shape.depth, &source->input);
    *sum = checksum(0, buffer_text(&config), config.length);
    buffer_free(&config);
    return ok && (units_check(ctx, &source->file, source->shape, sum) || blame_file(ctx, source->name));
}

bool backbone_load(context *ctx, const backbone *source, const graph *layers, float *const *values) {
    float *table = values[SLOT_CONSTANTS] + layers->sample_table.offset;
    for (size_t i = 0; i < IMAGE_CHANNELS; i++) {
        table[i] = (float)source->input.means[i];
        table[IMAGE_CHANNELS + i] = (float)source->input.scales[i];
    }
    return units_load(ctx, &source->file, layers, values) || blame_file(ctx, source->name);
}
