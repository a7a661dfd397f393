/* Jansson, with its failures recorded in the context. The two adding functions take over `value`, and accept a NULL
 * container or value as a failed allocation, so that building code need only check `succeeded` at its end. */
#ifndef SNUG_BASE_JSON_H
#define SNUG_BASE_JSON_H

#include "base/buffer.h"

#include <jansson.h>

bool json_put(context *ctx, json_t *object, const char *key, json_t *value);
bool json_push(context *ctx, json_t *array, json_t *value);

json_t *json_from_text(const char *text); /* null for NULL; bytes that are not UTF-8 become '?' */
json_t *json_from_number(double value);   /* null unless finite */
json_t *json_from_size(size_t value);
json_t *json_from_list(context *ctx, const text_list *list);
/* `value` if everything so far has succeeded; otherwise frees it and gives NULL. */
json_t *json_finished(context *ctx, json_t *value);

/* Reading, with a harmless result for a key that is absent or of another type: "", NaN, 0. */
const char *json_text_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key);
size_t json_size_at(const json_t *object, const char *key);
/* Appends an array's strings to `list`. */
bool json_to_list(context *ctx, const json_t *array, text_list *list);

/* `name` stands for the text in messages. */
json_t *json_parse(context *ctx, const char *name, slice text);
bool json_write(buffer *out, const json_t *value, size_t flags);

#endif
