/* The XML parts of a zip archive, through minizip and expat. */
#ifndef SNUG_TABLE_XLSX_PACKAGE_H
#define SNUG_TABLE_XLSX_PACKAGE_H

#include "base/buffer.h"

typedef struct package package;

/* Names come without their namespaces. Any of these may be NULL. A failure in the context stops the parser. */
typedef struct xml_handlers {
    void (*start)(void *user, const char *name, const char **attributes);
    void (*end)(void *user, const char *name);
    void (*text)(void *user, slice text);
    void *user;
} xml_handlers;

/* NULL on failure. `path` must outlive it. */
package *package_open(context *ctx, const char *path);
/* Accepts NULL. */
void package_close(package *package);

bool package_has(package *package, const char *part);
/* Starts on a part, leaving any other. Fails if it is missing, or would inflate beyond reason. */
bool package_start(package *package, const char *part, xml_handlers handlers);
/* Parses a few more kilobytes of that part. */
bool package_advance(package *package, bool *is_done);
/* Parses a whole part. */
bool package_parse(package *package, const char *part, xml_handlers handlers);
/* How much of the file the part's share that has been parsed stands for. */
double package_bytes_behind(const package *package);

/* Fails, saying that the workbook is damaged and how. */
bool package_fail(const package *package, const char *how);

/* The value of the attribute with that name, in any namespace; NULL if there is none. */
const char *xml_attribute(const char **attributes, const char *name);
/* A whole number of up to nine digits; SIZE_MAX for anything else, or NULL. */
size_t xml_index(const char *text);

#endif
