/* From a value of --backbone to its files, which may be on the Hugging Face hub. */
#ifndef SNUG_NETS_BACKBONE_HUB_H
#define SNUG_NETS_BACKBONE_HUB_H

#include "base/files.h"

/* Gives the path that backbone_open takes: `value` if that is a file or a folder, and otherwise the weights of that
 * name in huggingface_hub's cache. What the cache lacks, it has huggingface_hub download in a child process. */
bool backbone_locate(context *ctx, const char *value, file_path *out);

#endif
