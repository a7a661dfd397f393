#include "problem/columns_in_use.h"

#include "table/sql.h"

static bool list_named(context *ctx, const settings *settings, text_list *out) {
    for (setting_id id = 0; id < SETTING_COUNT; id++) {
        const char *form = setting_table[id].value;
        if (id == SET_DROP || !form || !starts_with(form, "COL") || !setting_given(settings, id))
            continue;
        TRY(setting_table[id].type == TYPE_TEXT ? text_list_add(ctx, out, slice_of(setting_text(settings, id)))
                                                : text_list_extend(ctx, out, setting_list(settings, id)));
    }
    return true;
}

bool columns_in_use_list(context *ctx, const settings *settings, columns_in_use *lists, table_source *source) {
    const text_list *dropped = setting_list(settings, SET_DROP);
    const char *time = setting_text(settings, SET_TIME);
    TRY(list_named(ctx, settings, &lists->named));
    for (size_t i = 0; i < dropped->count; i++)
        if (!names_include(&lists->named, dropped->items[i]) && !(time && sql_mentions(time, dropped->items[i])))
            TRY(text_list_add(ctx, &lists->dropped, slice_of(dropped->items[i])));
    source->used = setting_given(settings, SET_FEATURES) && !setting_given(settings, SET_IMAGE) ? &lists->named : NULL;
    source->unused = &lists->dropped;
    return true;
}

void columns_in_use_free(columns_in_use *lists) {
    text_list_free(&lists->named);
    text_list_free(&lists->dropped);
}
