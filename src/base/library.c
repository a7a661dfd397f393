#include "base/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

const char *library_bind(void *handle, const library_symbol *symbols, size_t count, void *functions) {
    const char *lacking = NULL;
    for (size_t i = count; i-- > 0;) {
        void *address = dlsym(handle, symbols[i].name);
        memcpy((char *)functions + symbols[i].offset, &address, sizeof address);
        lacking = address ? lacking : symbols[i].name;
    }
    return lacking;
}

void *library_open(const char *path) {
    return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

file_path library_path(const void *address) {
    Dl_info found;
    file_path real;
    return dladdr(address, &found) && strchr(found.dli_fname, '/') && realpath(found.dli_fname, real.text)
               ? real
               : (file_path){{0}};
}

file_path library_neighbour(const char *name) {
    static const char anchor = 0;
    file_path self = library_path(&anchor);
    if (!self.text[0])
        return self;
    file_path folder = path_parent(self.text), installed = path_join(path_join(folder.text, "snug").text, name);
    return path_exists(installed.text) ? installed : path_join(folder.text, name);
}

static void *open_library(context *ctx, const library_search *search) {
    const char *named = getenv(search->variable);
    if (named && *named && *named != '/') {
        fail(ctx, SNUG_BAD_INPUT, "%s must be an absolute path, not %s", search->variable, named);
        return NULL;
    }
    file_path bundled = library_neighbour(path_join("engines", search->wheel_path).text);
    const char *path = named && *named ? named : path_exists(bundled.text) ? bundled.text : search->system_name;
    void *handle = library_open(path);
    const phrase pip = search->extra ? format_phrase("`pip install 'snug[%s]'`", search->extra)
                                     : format_phrase("pip beside snug's wheel");
    if (!handle)
        fail(ctx, SNUG_DOES_NOT_FIT,
             "%s cannot be loaded (%s); get it with `make engines` in snug's source folder, or with %s, or set %s to "
             "the path of its %s",
             search->title, dlerror(), pip.text, search->variable, search->system_name);
    return handle;
}

bool library_load(context *ctx, const library_search *search, void *functions) {
    void *handle = open_library(ctx, search);
    if (!handle)
        return false;
    const char *lacking = library_bind(handle, search->symbols, search->symbol_count, functions);
    dlclose(handle);
    if (lacking)
        return fail(ctx, SNUG_DOES_NOT_FIT, "the %s library found lacks %s; get a current one with `make engines`",
                    search->title, lacking);
    return true;
}
