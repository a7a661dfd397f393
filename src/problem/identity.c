#include "problem/identity.h"

#include "base/files.h"
#include "base/memory.h"
#include "base/random.h"
#include "runs/ledger.h"
#include "settings/resume.h"
#include "table/neighbours.h"
#include "table/on_disk.h"

#include <math.h>
#include <string.h>

static uint64_t hash_number(double value, size_t row) {
    uint64_t bits = 1;
    if (!isnan(value))
        memcpy(&bits, &value, sizeof bits);
    return random_bits(bits, row);
}

static uint64_t hash_column(const column *cells, size_t rows) {
    uint64_t sum = 0;
    bool by_category = cells->type == COLUMN_CATEGORY, by_word = by_category || !cells->numbers;
    for (size_t row = 0; !by_word && row < rows; row++)
        sum += hash_number(cells->numbers[row], row);
    for (size_t row = 0; by_word && row < rows; row++) {
        column_step(cells, row, NULL, NULL);
        slice word = by_category ? column_category_key(cells, row) : column_word(cells, row);
        sum += random_bits(checksum(0, word.bytes, word.length), row);
    }
    column_rest(cells);
    return sum;
}

static bool borrows_columns(const table *table) {
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].is_borrowed)
            return true;
    return false;
}

/* Hashes the typed columns among MEETING_WORDS from `first`. A borrowed one is left to the neighbour that wrote it. */
static void hash_some_columns(const table *table, size_t first, const neighbours *neighbours, uint64_t *out) {
    const column *columns = table->columns + first;
    const size_t count = size_min(table->column_count - first, MEETING_WORDS);
    uint64_t shared[MEETING_WORDS] = {0}, token = random_bits(table->rows, first);
    for (size_t i = 0; i < count; i++) {
        token = random_bits(token, columns[i].type);
        if (columns[i].type != COLUMN_UNTYPED && !columns[i].is_borrowed)
            shared[i] = out[i] = hash_column(&columns[i], table->rows);
    }
    const bool has_met =
        has_neighbours(neighbours) && borrows_columns(table) && neighbours->meet(neighbours->user, token, shared);
    for (size_t i = 0; i < count; i++)
        if (columns[i].type != COLUMN_UNTYPED && columns[i].is_borrowed)
            out[i] = has_met ? shared[i] : hash_column(&columns[i], table->rows);
}

static json_t *hash_to_json(uint64_t hash) {
    return json_string(format_phrase("%016jx", (uintmax_t)hash).text);
}

/* Training has settled exactly the columns that it reads. The position counts too, as it breaks ties. */
static json_t *hash_columns(context *ctx, const problem *problem, const neighbours *neighbours) {
    json_t *hashes = json_object();
    uint64_t sums[MEETING_WORDS] = {0};
    for (size_t i = 0, used = 0; i < problem->data.column_count; i++) {
        const column *cells = &problem->data.columns[i], *in_valid_file = table_find(&problem->valid_data, cells->name);
        if (i % MEETING_WORDS == 0)
            hash_some_columns(&problem->data, i, neighbours, sums);
        if (cells->type == COLUMN_UNTYPED)
            continue;
        json_put(ctx, hashes, cells->name, hash_to_json(random_bits(sums[i % MEETING_WORDS], used++)));
        if (in_valid_file)
            json_put(ctx, hashes, format_phrase("%.200s (of --valid)", cells->name).text,
                     hash_to_json(hash_column(in_valid_file, problem->valid_data.rows)));
    }
    if (problem->images.count)
        json_put(ctx, hashes, "(the images)", hash_to_json(problem->images.hash));
    if (problem_embeds_images(problem))
        json_put(ctx, hashes, "(the images)", hash_to_json(problem->embeddings.images.hash));
    if (problem->backbone)
        json_put(ctx, hashes, "(the weights of --backbone)", hash_to_json(problem->backbone_sum));
    if (problem->earlier_model.length)
        json_put(ctx, hashes, "(the weights of --init-from)",
                 hash_to_json(checksum(0, problem->earlier_model.bytes, problem->earlier_model.length)));
    return hashes;
}

/* Where the data lies and how it is spelt do not matter, since its values are hashed. */
static bool shapes_the_experiment(const char *name, const char *model) {
    setting_id id = setting_find(name, model);
    return id == SETTING_COUNT || !setting_table[id].result_neutral;
}

json_t *identity_of(context *ctx, const settings *settings, const char *job_name, const problem *problem,
                    const neighbours *neighbours) {
    json_t *all = settings_to_json(ctx, settings, text_equal(job_name, "demo") ? "train" : job_name),
           *kept = json_object(), *value;
    const char *name;
    json_object_foreach(all, name, value) {
        if (!json_is_object(value) && shapes_the_experiment(name, NULL))
            json_put(ctx, kept, name, json_incref(value));
    }
    json_object_foreach(json_object_get(all, "params"), name, value) {
        if (shapes_the_experiment(name, setting_text(settings, SET_MODEL)))
            json_put(ctx, kept, name, json_incref(value));
    }
    json_decref(all);
    return json_finished(
        ctx, json_pack("{so so sO? si}", "settings", kept, "columns", hash_columns(ctx, problem, neighbours), "recipe",
                       problem->history.recipe.description, IDENTITY_RULES_KEY, problem->data.rules.version_1 ? 1 : 2));
}

json_t *checkpoint_read_header(context *ctx, const char *path, state_stream *stream) {
    buffer text = {.ctx = ctx};
    json_t *header = NULL;
    if (state_stream_open(ctx, path, false, stream) && transfer_text(stream, &text))
        header = json_parse(ctx, path, buffer_slice(&text));
    buffer_free(&text);
    return header;
}

/* What the run has saved with its "identity"; or NULL if it has nothing that can be read. */
static json_t *read_saved_header(context *ctx, const run_writer *run) {
    context reading = context_trial(ctx);
    state_stream stream = {0};
    json_t *saved = NULL;
    if (run->finished_before)
        saved = run_read(&reading, run->folder.text);
    else if (path_exists(run_checkpoint_path(run).text))
        saved = checkpoint_read_header(&reading, run_checkpoint_path(run).text, &stream);
    else if (path_exists(run_ledger_path(run).text))
        saved = ledger_read_header(&reading, run_ledger_path(run).text);
    state_stream_close(&stream);
    return saved;
}

/* A plain training's saved settings name its bags or its model, unless it began before bags were the default. */
static bool saved_settings_are_plain(context *ctx, const run_writer *run) {
    const file_path path = path_join(run->folder.text, SETTINGS_FILE);
    context reading = context_trial(ctx);
    entry_list entries = {0};
    bool is_plain = path_exists(path.text) && entries_read_yaml(&reading, &entries, path.text);
    for (size_t i = 0; i < entries.count; i++)
        is_plain = is_plain && !is_one_of(entries.items[i].name, "bags|model");
    entries_free(&entries);
    return is_plain;
}

bool began_without_bags(context *ctx, const run_writer *run) {
    json_t *saved = read_saved_header(ctx, run);
    const json_t *settings = json_object_get(json_object_get(saved, "identity"), "settings");
    const bool is_single = settings ? !json_object_get(settings, "bags") : saved_settings_are_plain(ctx, run);
    json_decref(saved);
    return is_single;
}

bool began_under_version_1(context *ctx, const run_writer *run) {
    json_t *saved = read_saved_header(ctx, run);
    const bool is_earlier = saved && json_size_at(json_object_get(saved, "identity"), IDENTITY_RULES_KEY) < 2;
    json_decref(saved);
    return is_earlier;
}

bool began_before_seasons(context *ctx, const run_writer *run) {
    json_t *saved = read_saved_header(ctx, run);
    const json_t *recipe = json_object_get(json_object_get(saved, "identity"), "recipe");
    const bool is_earlier = json_is_object(recipe) && !json_object_get(recipe, "calendar");
    json_decref(saved);
    return is_earlier;
}

phrase identity_fingerprint(json_t *identity) {
    uint64_t hash = 0;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(identity, "columns"), name, value) {
        hash = random_bits(random_bits(hash, checksum(0, name, strlen(name))),
                           checksum(0, json_string_value(value), json_string_length(value)));
    }
    return format_phrase("%016jx", (uintmax_t)hash);
}

static const char *first_difference(json_t *a, json_t *b) {
    const char *name;
    json_t *value;
    for (size_t side = 0; side < 2; side++) {
        json_object_foreach(side ? b : a, name, value) {
            if (!json_equal(value, json_object_get(side ? a : b, name)))
                return name;
        }
    }
    return NULL;
}

static phrase describe_value(const json_t *value) {
    phrase text = {{0}};
    json_dumpb(value, text.text, sizeof text.text - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return value ? text : format_phrase("not given");
}

/* A setting that only a later snug has is at its default, and so changes nothing. */
static void forget_later_defaults(const settings *settings, json_t *saved, json_t *current) {
    for (setting_id id = 0; id < SETTING_COUNT; id++) {
        const snug_setting *entry = &setting_table[id];
        bool applies = !entry->models || is_one_of(setting_text(settings, SET_MODEL), entry->models);
        if (applies && !setting_given(settings, id) && !json_object_get(saved, entry->name))
            json_object_del(current, entry->name);
    }
}

bool identity_check(context *ctx, const settings *settings, json_t *saved, json_t *current, const char *folder) {
    json_t *before = json_object_get(saved, "settings"), *after = json_copy(json_object_get(current, "settings"));
    if (!after)
        return fail_memory(ctx);
    forget_later_defaults(settings, before, after);
    const char *name = first_difference(before, after);
    if (name)
        fail(ctx, SNUG_BAD_INPUT, "cannot resume %s: %s was %s, and is now %s; put it back, or give another --out",
             folder, name, describe_value(json_object_get(before, name)).text,
             describe_value(json_object_get(after, name)).text);
    json_decref(after);
    name = first_difference(json_object_get(saved, "columns"), json_object_get(current, "columns"));
    if (name)
        fail(ctx, SNUG_BAD_INPUT,
             "cannot resume %s: the data has changed, in the column \"%s\"; put it back, or give another --out", folder,
             name);
    const json_t *recipe = json_object_get(saved, "recipe");
    if (json_is_object(recipe) && !json_equal(recipe, json_object_get(current, "recipe")))
        fail(ctx, SNUG_BAD_INPUT,
             "cannot resume %s: its history features have changed; put --feature-config back, or give another --out",
             folder);
    return succeeded(ctx);
}
