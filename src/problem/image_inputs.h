/* What --image and --backbone add to a problem. Only this folder calls them. */
#ifndef SNUG_PROBLEM_IMAGE_INPUTS_H
#define SNUG_PROBLEM_IMAGE_INPUTS_H

#include "problem/problem.h"

/* Checks that those flags suit the model, and opens any backbone. */
bool problem_prepare_images(context *ctx, const settings *settings, problem *problem);

/* Before the table is read: appends every name that --image might mean. */
bool list_image_names(context *ctx, const settings *settings, text_list *names);
/* Once it is read: lists the columns of --image, which are the one of that name, or else those between its commas. */
bool problem_find_image_columns(context *ctx, const settings *settings, problem *problem);

/* Under --image, adds a table's images. */
bool problem_add_images(context *ctx, const settings *settings, const table_source *source, const table *data,
                        problem *problem);

#endif
