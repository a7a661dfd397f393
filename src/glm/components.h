/* The leading principal components of a design's dense columns. */
#ifndef SNUG_GLM_COMPONENTS_H
#define SNUG_GLM_COMPONENTS_H

#include "glm/design.h"

/* Fills `out` [count, dense_width] with the directions in which the rows vary most, about zero, largest first. Each has
 * length 1, or 0 if the rows span no more. They are near the exact ones, and the same bits everywhere. */
bool components_find(context *ctx, const design *design, size_t count, double *out);

#endif
