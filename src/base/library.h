/* Third-party libraries, loaded when first needed and never from the current directory. */
#ifndef SNUG_BASE_LIBRARY_H
#define SNUG_BASE_LIBRARY_H

#include "base/files.h"

typedef struct library_symbol {
    const char *name;
    size_t offset; /* of its function pointer in the caller's struct */
} library_symbol;

/* Fills the struct of function pointers at `functions`. Returns the first name that the library lacks, or NULL. */
const char *library_bind(void *handle, const library_symbol *symbols, size_t count, void *functions);

/* Opens a library for the life of the process. NULL if it cannot be loaded, with the cause in dlerror. */
void *library_open(const char *path);

/* The file that holds this address's code, or an empty path. */
file_path library_path(const void *address);
/* A file in the folder `snug` beside an installed libsnug, or else beside libsnug itself; or an empty path. */
file_path library_neighbour(const char *name);

#if defined(__APPLE__)
#define LIBRARY_ENDING ".dylib"
#else
#define LIBRARY_ENDING ".so"
#endif

typedef struct library_search {
    const char *title;       /* for messages */
    const char *variable;    /* an environment variable that may hold its absolute path; then only that is tried */
    const char *wheel_path;  /* where it lies within the `engines` folder beside libsnug */
    const char *system_name; /* tried last, through the system's loader */
    const library_symbol *symbols;
    size_t symbol_count;
    const char *extra; /* of snug's wheel, that installs it; or NULL */
} library_search;

/* Fills the struct of function pointers at `functions`. The library stays loaded for the life of the process, since
 * its OpenMP threads outlive any call. A failure is SNUG_DOES_NOT_FIT, and says how to get the library. */
bool library_load(context *ctx, const library_search *search, void *functions);

#endif
