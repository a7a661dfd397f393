#include "commands.h"

#include <string.h>

static const command commands[] = {
    {"train", "DATA --target COL", "plan, train, score, and save a run", snug_train, "data", "data"},
    {"plan", "DATA --target COL", "show the columns and the plan, and train nothing", snug_plan, "data", "data"},
    {"predict", "RUN DATA", "write a CSV row of predictions for each row of DATA", snug_predict, "run", "data"},
    {"backtest", "DATA --target COL --time COL", "walk forward, refitting as it goes", snug_backtest, "data", "data"},
    {"tune", "DATA --target COL", "search the settings, and save the best model", snug_tune, "data", "data"},
    {"compare", "DATA --target COL --vary KEY=A,B", "rank a grid of experiments", snug_compare, "data", "data"},
    {"detect", "", "describe this machine and its limits", snug_detect, NULL, NULL},
    {"check", "", "train briefly on each device, measure it, and advise", snug_check, NULL, NULL},
    {"demo", "", "train on generated data", snug_demo, NULL, NULL},
};

const command *command_at(size_t index) {
    return index < sizeof commands / sizeof commands[0] ? &commands[index] : NULL;
}

const command *command_named(const char *name) {
    for (size_t i = 0; command_at(i); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}
