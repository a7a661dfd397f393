/* The one table of settings. Flags, YAML, --set, --help and docs/settings.md all read it. */
#ifndef SNUG_SETTINGS_TABLE_H
#define SNUG_SETTINGS_TABLE_H

#include "base/text.h"

typedef enum setting_id {
    SET_DATA,
    SET_DB_PATH,
    SET_TABLE,
    SET_SHEET,
    SET_QUERY,
    SET_COLUMNS,
    SET_TARGET,
    SET_TASK,
    SET_POSITIVE,
    SET_CLASS_WEIGHT,
    SET_QUANTILES,
    SET_FEATURES,
    SET_DROP,
    SET_CATEGORICAL,
    SET_TEXT,
    SET_DERIVE,
    SET_WEIGHT,
    SET_IMAGE,
    SET_BACKBONE,
    SET_RUN,
    SET_FOLDER,
    SET_KEEP,
    SET_NEXT,
    SET_THRESHOLD,
    SET_DELIMITER,
    SET_HEADER,
    SET_SKIP_LINES,
    SET_PAD_ROWS,
    SET_ENCODING,
    SET_DECIMAL,
    SET_DATE_ORDER,
    SET_NA,
    SET_TIME,
    SET_ENTITY,
    SET_KNOWN,
    SET_LABEL_DELAY,
    SET_HORIZON,
    SET_SEASON,
    SET_FORWARD_RETURN,
    SET_HISTORY_BY,
    SET_PEERS_BY,
    SET_FEATURE_CONFIG,
    SET_TEST_START,
    SET_TEST_END,
    SET_TRAIN_START,
    SET_TRAIN_END,
    SET_TRAIN_DAYS,
    SET_RECALIBRATE_DAYS,
    SET_PER_ENTITY,
    SET_MIN_HISTORY,
    SET_FALLBACK,
    SET_SAVE_MODELS,
    SET_SAVE_FEATURES,
    SET_VALID,
    SET_VALID_FRACTION,
    SET_FOLDS,
    SET_GROUP,
    SET_REFIT,
    SET_MODEL,
    SET_BAGS,
    SET_EFFORT,
    SET_CONFIG,
    SET_SET,
    SET_SEED,
    SET_EPOCHS,
    SET_BATCH_SIZE,
    SET_INIT_FROM,
    SET_N_TRIALS,
    SET_SPACE,
    SET_TIME_LIMIT,
    SET_WAVE,
    SET_PRUNE,
    SET_VARY,
    SET_SEEDS,
    SET_METRIC,
    SET_SPOT,
    SET_RATE,
    SET_DIVIDEND,
    SET_DIVIDEND_FILE,
    SET_AS_OF,
    SET_EXPIRY,
    SET_MAX_QUOTE_AGE,
    SET_STYLE,
    SET_METHOD,
    SET_STEPS,
    SET_PATHS,
    SET_CASH,
    SET_SHARES,
    SET_MIN_DAYS,
    SET_MAX_DAYS,
    SET_MAX_SPREAD,
    SET_MAX_DELTA,
    SET_MIN_OPEN_INTEREST,
    SET_FEE,
    SET_MULTIPLIER,
    SET_STALE_SECONDS,
    SET_DEVICE,
    SET_USE_GPU,
    SET_FORCE_CPU,
    SET_GPU_ID,
    SET_GPUS,
    SET_MPI,
    SET_THREADS,
    SET_NUM_WORKERS,
    SET_PRECISION,
    SET_NO_MIXED_PRECISION,
    SET_MEMORY,
    SET_MEMORY_FRACTION,
    SET_SPILL_DIR,
    SET_ISA,
    SET_MACHINE,
    SET_ENV,
    SET_WRITE,
    SET_OUT,
    SET_REPORT,
    SET_RESUME,
    SET_RESUME_FROM,
    SET_RANDOM_STATE,
    SET_CHECKPOINT_SECONDS,
    SET_TARGET_TRANSFORM,
    SET_N_ESTIMATORS,
    SET_EARLY_STOPPING_ROUNDS,
    SET_LEARNING_RATE,
    SET_OBJECTIVE,

    SET_MAX_DEPTH,
    SET_MIN_CHILD_WEIGHT,
    SET_SUBSAMPLE,
    SET_COLSAMPLE_BYTREE,
    SET_COLSAMPLE_BYLEVEL,
    SET_COLSAMPLE_BYNODE,
    SET_REG_LAMBDA,
    SET_REG_ALPHA,
    SET_GAMMA,
    SET_MAX_BIN,
    SET_MAX_CAT_TO_ONEHOT,
    SET_MAX_CAT_THRESHOLD,
    SET_SCALE_POS_WEIGHT,
    SET_EVAL_METRIC,
    SET_EXTRA_TREES,
    SET_EXTRA_TREES_SHARE,
    SET_CAT_SMOOTH,
    SET_NUM_LEAVES,
    SET_PENALTY,
    SET_HIDDEN,
    SET_LAYER_NORM,
    SET_RESIDUAL,
    SET_ACTIVATION,
    SET_NUMERIC_EMBEDDINGS,
    SET_WINDOW,
    SET_WIDTH,
    SET_HEADS,
    SET_FEEDFORWARD,
    SET_CHANNELS,
    SET_HEAD_WIDTHS,
    SET_IMAGE_SIZE,
    SET_AUGMENT,
    SET_FINE_TUNE,
    SET_LAYERS,
    SET_FREEZE,
    SET_DROPOUT,
    SET_OPTIMIZER,
    SET_NET_LEARNING_RATE,
    SET_MOMENTUM,
    SET_BETA2,
    SET_WEIGHT_DECAY,
    SET_SCHEDULE,
    SET_WARMUP,
    SET_CLIP_NORM,
    SET_PATIENCE,
    SET_LOSS,
    SET_HUBER_DELTA,
    SET_QUANTILE,
    SET_LABEL_SMOOTHING,
    SET_FOCAL_GAMMA,
    SET_MICRO_BATCH,
    SET_RECOMPUTE,
    SETTING_COUNT
} setting_id;

typedef enum setting_type {
    TYPE_TEXT,
    TYPE_LIST,     /* comma-separated; double quotes protect a comma */
    TYPE_REPEATED, /* one item each time that it is given */
    TYPE_SWITCH,
    TYPE_CHOICE, /* one of the `|`-separated words in `value` */
    TYPE_INTEGER,
    TYPE_NUMBER,
    TYPE_SIZE
} setting_type;

struct snug_setting {
    const char *name, *aliases; /* lists in this struct are `|`-separated */
    const char *group;          /* its heading in help, and nothing more */
    const char *jobs;           /* those that read it */
    const char *models;         /* NULL for a flag; otherwise it is given through --set or `model: params:` */
    setting_type type;
    bool above_low;    /* `low` itself is excluded */
    const char *value; /* its placeholder in help */
    const char *fallback;
    double low, high; /* inclusive, for numbers */

    bool result_neutral; /* it cannot change the result, except through the data, which are hashed; so a resumed run may
                            change it */
    bool not_inherited;  /* --resume-from leaves it out, as it says where the run is or is folded into another */
    bool can_vary;       /* a flag that --vary may give several values */
    bool needs_time;     /* it is an error without --time */
    bool implies_backtest; /* `snug plan` plans a backtest if it is given */

    const char *variable; /* of the environment */
    const char *help;
};

extern const snug_setting setting_table[SETTING_COUNT];

/* The flag with this name or alias (`model` NULL), or that model's setting. SETTING_COUNT if there is none. */
setting_id setting_find(const char *name, const char *model);

/* Offers every flag's name (`model` NULL), or those of that model's settings. */
void setting_offer_names(near_miss *miss, const char *model);

#endif
