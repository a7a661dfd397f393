#include "base/library.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* The wheel's file beside libsnug, or an empty path. */
static file_path bundled_path(const library_search *search) {
    Dl_info self;
    file_path real;
    if (!dladdr(search, &self) || !strchr(self.dli_fname, '/') || !realpath(self.dli_fname, real.text))
        return (file_path){{0}};
    return path_join(path_join(path_parent(real.text).text, "engines").text, search->wheel_path);
}

static void *open_library(context *ctx, const library_search *search) {
    const char *named = getenv(search->variable);
    if (named && *named && *named != '/') {
        fail(ctx, SNUG_BAD_INPUT, "%s must be an absolute path, not %s", search->variable, named);
        return NULL;
    }
    file_path bundled = bundled_path(search);
    const char *path = named && *named ? named : path_exists(bundled.text) ? bundled.text : search->system_name;
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        fail(ctx, SNUG_DOES_NOT_FIT,
             "%s cannot be loaded (%s); get it with `make engines` in snug's source folder, or set %s to the path "
             "of its %s",
             search->title, dlerror(), search->variable, search->system_name);
    return handle;
}

bool library_load(context *ctx, const library_search *search, void *functions) {
    void *handle = open_library(ctx, search);
    if (!handle)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < search->symbol_count; i++) {
        void *address = dlsym(handle, search->symbols[i].name);
        memcpy((char *)functions + search->symbols[i].offset, &address, sizeof address);
        if (!address)
            ok = fail(ctx, SNUG_DOES_NOT_FIT, "the %s library found lacks %s; get a current one with `make engines`",
                      search->title, search->symbols[i].name);
    }
    dlclose(handle);
    return ok;
}
