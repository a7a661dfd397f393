#include "trees/lightgbm_api.h"

#include "base/library.h"

#include <string.h>

#define SYMBOL(name)                                                                                                   \
    { #name, offsetof(lightgbm_api, name) }

static const library_symbol symbols[] = {SYMBOL(LGBM_GetLastError),
                                         SYMBOL(LGBM_RegisterLogCallback),
                                         SYMBOL(LGBM_DumpParamAliases),
                                         SYMBOL(LGBM_DatasetCreateFromMat),
                                         SYMBOL(LGBM_DatasetSetField),
                                         SYMBOL(LGBM_DatasetFree),
                                         SYMBOL(LGBM_BoosterCreate),
                                         SYMBOL(LGBM_BoosterAddValidData),
                                         SYMBOL(LGBM_BoosterUpdateOneIter),
                                         SYMBOL(LGBM_BoosterGetCurrentIteration),
                                         SYMBOL(LGBM_BoosterGetEvalNames),
                                         SYMBOL(LGBM_BoosterGetEval),
                                         SYMBOL(LGBM_BoosterPredictForMat),
                                         SYMBOL(LGBM_BoosterFeatureImportance),
                                         SYMBOL(LGBM_BoosterSaveModelToString),
                                         SYMBOL(LGBM_BoosterLoadModelFromString),
                                         SYMBOL(LGBM_BoosterFree)};

static const library_search search = {
    "LightGBM", "SNUG_LIGHTGBM_LIBRARY", "lightgbm/lib/lib_lightgbm.so", "lib_lightgbm.so", symbols, COUNT_OF(symbols)};

static void drop_log_line(const char *line) {
    (void)line;
}

bool lightgbm_load(context *ctx, lightgbm_api *api) {
    return library_load(ctx, &search, api) && lightgbm_ok(ctx, api, api->LGBM_RegisterLogCallback(drop_log_line));
}

bool lightgbm_ok(context *ctx, const lightgbm_api *api, int result) {
    if (result == 0)
        return true;
    /* A failed check ends with a place in the library's source. */
    const char *cause = api->LGBM_GetLastError(), *place = strstr(cause, " at /");
    return fail(ctx, strstr(cause, "bad_alloc") ? SNUG_DOES_NOT_FIT : SNUG_BAD_INPUT, "LightGBM refused: %.*s",
                (int)(place ? (size_t)(place - cause) : strcspn(cause, "\n")), cause);
}
