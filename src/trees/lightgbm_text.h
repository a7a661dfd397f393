/* Reads LightGBM's list of parameters, and searches and rescales its model's text. */
#ifndef SNUG_TREES_LIGHTGBM_TEXT_H
#define SNUG_TREES_LIGHTGBM_TEXT_H

#include "base/buffer.h"

/* A value from the list that lightgbm_parameters makes, by its main name. Empty if it is not there. */
phrase lightgbm_parameter(const char *parameters, const char *name);
/* The same as a number, or `fallback`. */
double lightgbm_number(const char *parameters, const char *name, double fallback);
/* Whether a switch is in the list, and on. */
bool lightgbm_is_on(const char *parameters, const char *name);

/* What follows "\nKEY=" within a stretch of a model's text, or NULL. */
const char *lightgbm_find_value(slice text, const char *key);
/* Rewrites a model so that its margins are `factor` times as large. */
bool lightgbm_scale_text(buffer *text, double factor);

#endif
