#include "nets/backbone/hub.h"

#include "base/child.h"
#include "nets/backbone/config.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 96, MOST_CONFIG_BYTES = 16 << 20 };

#define CONFIG_FILE "config.json"
#define WEIGHTS_FILE "model.safetensors"
#define NO_LIBRARY "no huggingface_hub"

/* Its last line is the file's path, or why there is none. It imports nothing from the current folder. */
static const char DOWNLOADER[] = "import sys\n"
                                 "sys.path = [folder for folder in sys.path if folder]\n"
                                 "try:\n"
                                 "    from huggingface_hub import hf_hub_download\n"
                                 "except ImportError:\n"
                                 "    sys.exit('" NO_LIBRARY "')\n"
                                 "try:\n"
                                 "    print('', hf_hub_download(sys.argv[1], sys.argv[2]), sep='\\n')\n"
                                 "except Exception as error:\n"
                                 "    sys.exit(' '.join([f'\\n{type(error).__name__}:', *str(error).split()]))\n";

static bool is_name_part(const char *text, size_t length) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    return length > 0 && length <= LONGEST_NAME && strspn(text, letters) == length && !strchr("-.", *text);
}

/* As in "owner/model". */
static bool is_hub_name(const char *value) {
    const char *slash = strchr(value, '/');
    if (!slash || ends_with_folded(value, ".safetensors"))
        return false;
    return is_name_part(value, (size_t)(slash - value)) && is_name_part(slash + 1, strlen(slash + 1));
}

/* By huggingface_hub's own rules. Empty if nothing says where it is. */
static file_path cache_folder(void) {
    static const char *const places[][2] = {{"HF_HUB_CACHE", "."},
                                            {"HUGGINGFACE_HUB_CACHE", "."},
                                            {"HF_HOME", "hub"},
                                            {"XDG_CACHE_HOME", "huggingface/hub"},
                                            {"HOME", ".cache/huggingface/hub"}};
    const char *home = getenv("HOME");
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *value = getenv(places[i][0]);
        if (value && *value)
            return path_join(home && starts_with(value, "~/") ? path_join(home, value + 2).text : value, places[i][1]);
    }
    return (file_path){{0}};
}

/* A file of the model's main branch. */
static bool find_in_cache(const context *ctx, const char *name, const char *file, file_path *out) {
    const int owner = (int)strcspn(name, "/");
    const file_path cache = cache_folder();
    const file_path model =
        path_join(cache.text, format_phrase("models--%.*s--%s", owner, name, name + owner + 1).text);
    context quiet = context_trial(ctx);
    buffer text = {.ctx = &quiet};
    const bool has_branch =
        cache.text[0] && read_file_within(&quiet, path_join(model.text, "refs/main").text, LONGEST_NAME, &text);
    const slice commit = slice_trim(buffer_slice(&text));
    *out = path_join(model.text, format_phrase("snapshots/%.*s/%s", (int)commit.length, commit.bytes, file).text);
    buffer_free(&text);
    return has_branch && path_exists(out->text);
}

static slice last_line(const buffer *output) {
    const slice text = slice_trim(buffer_slice(output));
    size_t start = text.length;
    while (start > 0 && text.bytes[start - 1] != '\n' && text.bytes[start - 1] != '\r')
        start--;
    return (slice){text.bytes + start, text.length - start};
}

/* Tries each program that may have huggingface_hub, and leaves in `answer` the last line of the first that has. */
static bool run_downloader(context *ctx, const char *name, const char *file, buffer *answer) {
    const char *const commands[][6] = {{getenv("SNUG_PYTHON"), "-c", DOWNLOADER, name, file},
                                       {"python3", "-c", DOWNLOADER, name, file},
                                       {"hf", "download", name, file}};
    buffer output = {.ctx = ctx};
    slice line = slice_of(NO_LIBRARY);
    for (size_t i = 0; i < COUNT_OF(commands) && slice_is(line, NO_LIBRARY) && succeeded(ctx); i++) {
        buffer_clear(&output);
        line = commands[i][0] && child_run(ctx, commands[i], &output) ? last_line(&output) : slice_of(NO_LIBRARY);
    }
    buffer_add(answer, line.bytes, line.length);
    buffer_free(&output);
    return succeeded(ctx);
}

/* False, with `why` and no failure recorded, if there is no such file to be had. */
static bool fetch(context *ctx, const char *name, const char *file, file_path *out, phrase *why) {
    if (find_in_cache(ctx, name, file, out))
        return true;
    buffer answer = {.ctx = ctx};
    const bool has_answer = run_downloader(ctx, name, file, &answer);
    const char *line = buffer_text(&answer);
    const bool names_file = text_equal(path_name(line), file) && path_exists(line);
    *out = path_join(path_parent(line).text, file);
    *why = format_phrase("%s", line);
    buffer_free(&answer);
    return has_answer && (names_file || find_in_cache(ctx, name, file, out));
}

/* So that another kind of network is refused before its weights are downloaded. */
static bool check_config(context *ctx, const char *name, const char *path) {
    buffer text = {.ctx = ctx};
    const bool ok = read_file_within(ctx, path, MOST_CONFIG_BYTES, &text) &&
                    backbone_config_read(ctx, name, buffer_slice(&text), &(size_t){0}, &(backbone_input){0});
    buffer_free(&text);
    return ok;
}

static bool refuse_unfetched(context *ctx, const char *name, phrase why) {
    if (text_equal(why.text, NO_LIBRARY))
        return fail(ctx, SNUG_BAD_INPUT,
                    "%s is no file or folder, and is not in the Hugging Face cache; to download it from the hub, run: "
                    "pip install huggingface_hub && hf download %s " CONFIG_FILE " " WEIGHTS_FILE,
                    name, name);
    return fail(ctx, SNUG_BAD_INPUT,
                "%s is no file or folder, and huggingface_hub could not download it (%s); check the name, or where the "
                "hub can be reached, run: hf download %s " CONFIG_FILE " " WEIGHTS_FILE,
                name, why.text, name);
}

static bool locate_on_hub(context *ctx, const char *name, file_path *out) {
    file_path config;
    phrase config_why, why;
    if (!find_in_cache(ctx, name, WEIGHTS_FILE, out))
        notice(ctx, "%s is not in the Hugging Face cache, so huggingface_hub is asked to download it", name);
    const bool has_config = fetch(ctx, name, CONFIG_FILE, &config, &config_why);
    TRY(succeeded(ctx));
    if (has_config)
        TRY(check_config(ctx, name, config.text));
    if (!fetch(ctx, name, WEIGHTS_FILE, out, &why))
        return refuse_unfetched(ctx, name, why);
    if (!has_config)
        notice(ctx, "the " CONFIG_FILE " of %s could not be had (%s); to use it, run: hf download %s " CONFIG_FILE,
               name, config_why.text, name);
    return true;
}

bool backbone_locate(context *ctx, const char *value, file_path *out) {
    if (path_exists(value)) { /* so it is short enough */
        memcpy(out->text, value, strlen(value) + 1);
        return true;
    }
    const char *name = starts_with(value, "hf_hub:") || starts_with(value, "hf-hub:") ? strchr(value, ':') + 1 : value;
    if (is_hub_name(name))
        return locate_on_hub(ctx, name, out);
    return fail(ctx, SNUG_BAD_INPUT,
                "%s is no file or folder, nor a name on the Hugging Face hub, such as timm/resnet18.a1_in1k", value);
}
