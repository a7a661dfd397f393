/* The steps of loading a problem. Only this folder calls them. */
#ifndef SNUG_PROBLEM_LOADING_H
#define SNUG_PROBLEM_LOADING_H

#include "problem/problem.h"

/* Appends the columns that a setting names. */
bool add_column_names(context *ctx, const settings *settings, setting_id id, text_list *names);

/* Gives each column its role, and lists those that may become features. */
bool problem_assign_roles(context *ctx, const settings *settings, const column *target_column, problem *problem);

/* Checks that the flags suit what the model reads, and reads the model of --init-from. */
bool problem_check_inputs(context *ctx, const settings *settings, problem *problem);

/* Under --time, once the roles are assigned: chooses the history's recipe, and sorts the rows. */
bool problem_order(context *ctx, const settings *settings, problem *problem);

/* Reads the --valid file, or splits the rows into folds. */
bool problem_choose_validation(context *ctx, const settings *settings, const table_source *source, problem *problem);

#endif
