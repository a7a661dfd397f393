#include "settings/table.h"

#include <string.h>

#define LEARNING_JOBS "train|plan|backtest|tune|compare"
#define MARKET_JOBS "market options|market wheel|market arbitrage"
#define READING_JOBS LEARNING_JOBS "|predict|" MARKET_JOBS
#define FITTING_JOBS LEARNING_JOBS "|demo"
#define ALL_JOBS FITTING_JOBS "|predict|detect|check|" MARKET_JOBS

#define SOURCE .group = "data", .jobs = READING_JOBS
#define ROLE .group = "data", .jobs = LEARNING_JOBS
#define TEXT_FORM .group = "reading text", .jobs = READING_JOBS
#define TIME .group = "time", .jobs = LEARNING_JOBS
#define BACKTEST .group = "backtest", .jobs = "backtest|plan"
#define VALIDATION .group = "validation", .jobs = "train|plan|demo|tune|compare"
#define MODEL .group = "model", .jobs = FITTING_JOBS
#define TUNE .group = "tune", .jobs = "tune"
#define COMPARE .group = "compare", .jobs = "compare"
#define CHAIN .group = "option chains", .jobs = MARKET_JOBS
#define PRICING .group = "pricing", .jobs = "market options|market wheel"
#define WHEEL .group = "wheel", .jobs = "market wheel"
#define TRADING .group = "trading", .jobs = "market wheel|market arbitrage"
#define HARDWARE .group = "hardware", .jobs = ALL_JOBS
#define BOOSTING .group = "trees, xgboost and lightgbm", .jobs = FITTING_JOBS, .models = "trees|xgboost|lightgbm"
#define XGBOOST .group = "trees and xgboost", .jobs = FITTING_JOBS, .models = "trees|xgboost"
#define LIGHTGBM .group = "lightgbm", .jobs = FITTING_JOBS, .models = "lightgbm"

#define EVERY_MODEL                                                                                                    \
    .group = "every model", .jobs = FITTING_JOBS, .models = "trees|xgboost|lightgbm|mlp|lstm|transformer|cnn"
#define MLP .group = "mlp", .jobs = FITTING_JOBS, .models = "mlp"

#define WINDOWED .group = "lstm and transformer", .jobs = FITTING_JOBS, .models = "lstm|transformer"
#define TRANSFORMER .group = "transformer", .jobs = FITTING_JOBS, .models = "transformer"
#define CNN .group = "cnn", .jobs = FITTING_JOBS, .models = "cnn"
#define NETS .group = "every net", .jobs = FITTING_JOBS, .models = "mlp|lstm|transformer|cnn"

#define COLUMN .type = TYPE_TEXT, .value = "COL"
#define COLUMNS .type = TYPE_LIST, .value = "COLS"
#define INTEGER(from, to) .type = TYPE_INTEGER, .value = "N", .low = (from), .high = (to)
#define NUMBER(from, to) .type = TYPE_NUMBER, .value = "X", .low = (from), .high = (to)
#define SHARE .type = TYPE_NUMBER, .value = "F", .low = 0, .above_low = true, .high = 1
#define CHOICE(words) .type = TYPE_CHOICE, .value = (words)

const snug_setting setting_table[SETTING_COUNT] = {
    [SET_DATA] = {"data", SOURCE, .type = TYPE_REPEATED, .value = "PATH",
                  .help = "the same as DATA: delimited text (also .gz, or - for standard input), a folder of it, or a "
                          "SQLite file"},
    [SET_DB_PATH] = {"db-path", SOURCE, .type = TYPE_REPEATED, .value = "FILE",
                     .help = "a SQLite file, in place of DATA"},
    [SET_TABLE] = {"table", SOURCE, .value = "NAME", .help = "the SQLite table or view, if there are several"},
    [SET_QUERY] = {"query", SOURCE, .value = "SQL",
                   .help = "a SELECT that filters or derives columns; text is the table \"data\"; predict replays it"},
    [SET_COLUMNS] = {"columns", SOURCE, .type = TYPE_LIST, .value = "NAMES",
                     .help = "column names for text without a header (otherwise c1, c2, ...)"},
    [SET_TARGET] = {"target", ROLE, COLUMN, .help = "the column to predict"},
    [SET_TASK] = {"task", ROLE, CHOICE("auto|regression|classification"), .fallback = "auto",
                  .help = "what kind of target it is"},
    [SET_FEATURES] = {"features", ROLE, COLUMNS, .help = "use only these columns, even if they look like ids"},
    [SET_DROP] = {"drop", ROLE, COLUMNS, .help = "leave these columns out"},
    [SET_CATEGORICAL] = {"categorical", ROLE, COLUMNS, .help = "read these columns as categories, as they are spelt"},
    [SET_WEIGHT] = {"weight", ROLE, COLUMN, .help = "each row's weight, in training and in scores"},
    [SET_IMAGE] = {"image", ROLE, COLUMN,
                   .help = "each row's JPEG or PNG, as a path from the table's folder; for --model cnn"},
    [SET_RUN] = {"run", .group = "data", .jobs = "predict", .value = "DIR", .help = "the same as RUN: a run's folder"},
    [SET_KEEP] = {"keep", .group = "data", .jobs = "predict", COLUMNS, .help = "copy these columns to the output"},

    [SET_NEXT] = {"next", .group = "data", .jobs = "predict", .type = TYPE_SWITCH,
                  .help = "forecast each entity's next row, after DATA or, without it, after the run's own rows"},

    [SET_DELIMITER] = {"delimiter", "sep", TEXT_FORM, .value = "CHAR", .fallback = "auto",
                       .help = "one character, \"tab\" or \"space\""},
    [SET_HEADER] = {"header", TEXT_FORM, CHOICE("auto|yes|no"), .fallback = "auto",
                    .help = "whether the first row names the columns"},
    [SET_SKIP_LINES] = {"skip-lines", TEXT_FORM, INTEGER(0, 1000),
                        .help = "lines above the table (otherwise titles are found and skipped)"},
    [SET_ENCODING] = {"encoding", TEXT_FORM, .value = "NAME", .fallback = "auto",
                      .help = "an iconv name; auto finds UTF-8, UTF-16, UTF-32 and Windows-1252"},
    [SET_DECIMAL] = {"decimal", TEXT_FORM, CHOICE("auto|point|comma"), .fallback = "auto", .help = "the decimal mark"},
    [SET_DATE_ORDER] = {"date-order", TEXT_FORM, CHOICE("auto|dmy|mdy"), .fallback = "auto",
                        .help = "whether 03/04/2024 starts with the day or the month"},
    [SET_NA] = {"na", TEXT_FORM, .type = TYPE_LIST, .value = "WORDS", .help = "more spellings of a missing value"},

    [SET_TIME] =
        {"time", TIME, COLUMN,
         .help = "each row's date, or a number; a row then sees other columns only from its entity's earlier times"},
    [SET_ENTITY] = {"entity", TIME, COLUMN, .help = "whose history a row belongs to, such as a player or a ticker"},
    [SET_KNOWN] = {"known", TIME, COLUMNS, .help = "columns known beforehand, which a row also sees for itself"},
    [SET_LABEL_DELAY] = {"label-delay", TIME, INTEGER(0, 100000), .fallback = "0",
                         .help = "a target is known only this many of the entity's rows later"},
    [SET_FEATURE_CONFIG] = {"feature-config", TIME, .value = "FILE",
                            .help = "YAML that chooses the lags, means and spreads"},

    [SET_TEST_START] =
        {"test-start", BACKTEST, .value = "DATE",
         .help = "the first day to predict, as 20250131 or 2025-01-31 (otherwise the latest fifth of the rows)"},
    [SET_TEST_END] = {"test-end", BACKTEST, .value = "DATE", .help = "the last day to predict"},
    [SET_TRAIN_START] = {"train-start", BACKTEST, .value = "DATE",
                         .help = "the first day to learn from; earlier rows are still history"},
    [SET_TRAIN_END] = {"train-end", BACKTEST, .value = "DATE",
                       .help = "the last day that the first fit learns from; it moves forward with each refit"},
    [SET_TRAIN_DAYS] = {"train-days", "window-days", BACKTEST, NUMBER(0, 1e18), .above_low = true,
                        .help = "learn from a sliding window of this many days (otherwise it expands)"},
    [SET_RECALIBRATE_DAYS] = {"recalibrate-days", BACKTEST, NUMBER(0, 1e18), .fallback = "7",
                              .help = "the days between refits; 0 to fit once"},
    [SET_PER_ENTITY] = {"per-entity", "per-player", BACKTEST, .type = TYPE_SWITCH,
                        .help = "fit a model for each entity (otherwise one for all)"},
    [SET_MIN_HISTORY] = {"min-history", BACKTEST, INTEGER(0, 1000000000), .fallback = "10",
                         .help = "the training rows that an entity needs for a model of its own"},
    [SET_FALLBACK] = {"fallback", BACKTEST, CHOICE("baseline|pooled"), .fallback = "baseline",
                      .help = "what predicts an entity with fewer, under --per-entity"},
    [SET_SAVE_MODELS] = {"save-models", BACKTEST, .type = TYPE_SWITCH,
                         .help = "end with a fit on all rows, for predict"},
    [SET_SAVE_FEATURES] = {"save-features", BACKTEST, .type = TYPE_SWITCH, .help = "write features.csv"},

    [SET_VALID] = {"valid", .group = "validation", .jobs = "train|plan|tune|compare", .value = "FILE",
                   .help = "score on this table, read as DATA is"},
    [SET_VALID_FRACTION] = {"valid-fraction", .group = "validation", .jobs = FITTING_JOBS, .type = TYPE_NUMBER,
                            .value = "F", .high = 0.99, .fallback = "0.2",
                            .help = "the share of rows held out, which under --time are the latest; 0 for none"},
    [SET_FOLDS] = {"folds", VALIDATION, INTEGER(2, 100),
                   .help = "cross-validate, then fit the saved model on all rows"},
    [SET_GROUP] = {"group", .group = "validation", .jobs = "train|plan|tune|compare", COLUMN,
                   .help = "keep rows with the same value on one side of each split"},
    [SET_REFIT] = {"refit", VALIDATION, .type = TYPE_SWITCH,
                   .help = "after scoring, fit the saved model on all rows (the default under --time)"},

    [SET_MODEL] = {"model", MODEL, CHOICE("trees|xgboost|lightgbm|mlp|lstm|transformer|cnn"), .fallback = "trees",
                   .help = "trees is XGBoost's algorithm on the fastest engine; xgboost and lightgbm are always those "
                           "libraries; the rest are nets, on rows, windows (two) and images"},
    [SET_CONFIG] = {"config", "model-config", .group = "model", .jobs = ALL_JOBS, .value = "FILE",
                    .help = "YAML in which any flag is a key, with `model: {type, params}`"},
    [SET_SET] = {"set", MODEL, .type = TYPE_REPEATED, .value = "KEY=VALUE",
                 .help = "a model setting: one listed here, or any that XGBoost or LightGBM knows"},
    [SET_SEED] = {"seed", .group = "model", .jobs = FITTING_JOBS "|market options", INTEGER(0, 4294967295.0),
                  .fallback = "0", .help = "seeds the split and the model, or Monte Carlo's paths"},

    [SET_EPOCHS] = {"epochs", MODEL, INTEGER(1, 1000000),
                    .help = "a net's passes over the rows (otherwise found by early stopping)"},
    [SET_BATCH_SIZE] = {"batch-size", MODEL, INTEGER(1, 2147483647),
                        .help = "rows in each of a net's steps (otherwise 32, 64 or 256, by the table's size)"},

    [SET_INIT_FROM] = {"init-from", MODEL, .value = "RUN", .help = "start a net from that run's weights"},

    [SET_N_TRIALS] = {"n-trials", TUNE, INTEGER(1, 100000), .fallback = "50",
                      .help = "the settings to try; without --space, the first is untuned"},
    [SET_SPACE] = {"space", TUNE, .value = "FILE",
                   .help = "YAML of the settings to search (otherwise the model's usual ones)"},
    [SET_TIME_LIMIT] = {"time-limit", "timeout", TUNE, NUMBER(0, 1e9), .above_low = true,
                        .help = "start no wave after this many seconds"},
    [SET_WAVE] = {"wave", TUNE, INTEGER(1, 4096), .fallback = "8",
                  .help = "trials that may run at once; they see only earlier waves"},
    [SET_PRUNE] = {"prune", TUNE, .type = TYPE_SWITCH, .fallback = "true",
                   .help = "end a trial that is heading for a poor score"},

    [SET_VARY] =
        {"vary", COMPARE, .type = TYPE_REPEATED, .value = "KEY=A,B",
         .help = "values to try of any flag or model setting; brackets keep one together, as in hidden=[64,32],[128]"},
    [SET_SEEDS] = {"seeds", COMPARE, INTEGER(1, 1000), .fallback = "3",
                   .help = "runs of each experiment, from --seed on"},

    [SET_METRIC] = {"rank-by", .group = "tune and compare", .jobs = "tune|compare",
                    CHOICE("auto|rmse|mae|r2|logloss|accuracy|auc"), .fallback = "auto",
                    .help = "the held-out score that decides; auto is rmse or logloss"},

    [SET_SPOT] = {"spot", CHAIN, NUMBER(0, 1e30), .above_low = true,
                  .help = "the underlying's price (otherwise from the file, or put-call parity)"},
    [SET_RATE] = {"rate", CHAIN, NUMBER(-100, 100),
                  .help = "the continuous rate a year, as in 0.04 (otherwise from the file, or put-call parity)"},
    [SET_DIVIDEND] = {"dividend", CHAIN, NUMBER(-100, 100),
                      .help = "the continuous yield a year (otherwise from the file, put-call parity, or 0)"},
    [SET_AS_OF] = {"as-of", CHAIN, .value = "DATE",
                   .help = "when the chain was quoted, with an optional time in New York (otherwise from its title or "
                           "its latest trade)"},
    [SET_STYLE] = {"style", CHAIN, CHOICE("auto|european|american"), .fallback = "auto",
                   .help = "auto follows each root symbol, and without one is european"},

    [SET_METHOD] = {"method", PRICING, CHOICE("auto|analytic|lattice|mc"), .fallback = "auto",
                    .help = "auto is the lattice where early exercise may pay, and otherwise the formula"},
    [SET_STEPS] = {"steps", PRICING, INTEGER(8, 16384), .fallback = "4096",
                   .help = "of the lattice; a quarter as many are eight times as quick"},
    [SET_PATHS] = {"paths", .group = "pricing", .jobs = "market options", INTEGER(1, 1e10), .fallback = "100000",
                   .help = "for each option under --method mc, rounded up to a multiple of 4,096"},
    [SET_REPORT] = {"report", .group = "pricing", .jobs = "market options", .value = "FILE",
                    .help = "write an HTML page with each expiry's smile"},

    [SET_CASH] = {"cash", WHEEL, NUMBER(0, 1e15), .above_low = true,
                  .help = "rank the puts that this much would secure"},
    [SET_SHARES] = {"shares", WHEEL, INTEGER(1, 1e12), .help = "rank the calls that these would cover"},
    [SET_MIN_DAYS] = {"min-days", WHEEL, NUMBER(0, 100000), .fallback = "1", .help = "the fewest days to expiry"},
    [SET_MAX_DAYS] = {"max-days", WHEEL, NUMBER(0, 100000), .help = "the most days to expiry"},
    [SET_MAX_SPREAD] = {"max-spread", WHEEL, NUMBER(0, 2),
                        .help = "the widest gap from bid to ask, as a share of their midpoint"},
    [SET_MIN_OPEN_INTEREST] = {"min-open-interest", WHEEL, INTEGER(0, 1e12), .fallback = "0",
                               .help = "the fewest open contracts"},

    [SET_FEE] = {"fee", TRADING, NUMBER(0, 1e9), .fallback = "0",
                 .help = "for each contract bought or sold; with quotes, for each share"},
    [SET_MULTIPLIER] = {"multiplier", TRADING, NUMBER(0, 1e9), .above_low = true,
                        .help =
                            "the shares in a contract (otherwise 100), or in one unit of a quote's size (otherwise 1)"},
    [SET_STALE_SECONDS] = {"stale-seconds", .group = "trading", .jobs = "market arbitrage", NUMBER(1e-6, 1e9),
                           .fallback = "5", .help = "the age at which a venue's quote is ignored"},

    [SET_DEVICE] = {"device", HARDWARE, .value = "NAME", .fallback = "auto",
                    .help = "auto, cpu, gpu, cuda[:N], opencl[:N] or mps; a named device is used or the job fails"},
    [SET_USE_GPU] = {"use-gpu", HARDWARE, .type = TYPE_SWITCH, .help = "the same as --device gpu"},
    [SET_FORCE_CPU] = {"force-cpu", "no-gpu", HARDWARE, .type = TYPE_SWITCH, .variable = "FORCE_CPU",
                       .help = "the same as --device cpu; also FORCE_CPU=true"},
    [SET_GPU_ID] = {"gpu-id", HARDWARE, INTEGER(0, 1023),
                    .help = "which GPU, when one is used (otherwise the one with the most free memory)"},
    [SET_GPUS] =
        {"gpus", HARDWARE, INTEGER(-1, 16),
         .help = "how many like GPUs to use, or -1 for all (otherwise one for a training, and all for a job of many)"},
    [SET_MPI] = {"mpi", HARDWARE, .type = TYPE_SWITCH, .fallback = "true",
                 .help = "under mpirun, share the job among the ranks; false runs it whole on each"},
    [SET_THREADS] = {"threads", "n-jobs|nthread|num-threads", HARDWARE, INTEGER(-1, 1024), .fallback = "-1",
                     .help = "-1 for every usable core"},
    [SET_NUM_WORKERS] = {"num-workers", HARDWARE, INTEGER(0, 1024),
                         .help = "threads that decode images, and prepare a GPU's next batch (otherwise up to 8)"},
    [SET_PRECISION] = {"precision", HARDWARE, CHOICE("auto|fp32|tf32|fp16|bf16"), .fallback = "auto",
                       .help = "how a GPU trains a net; auto is the quickest that it has natively"},
    [SET_NO_MIXED_PRECISION] = {"no-mixed-precision", HARDWARE, .type = TYPE_SWITCH,
                                .help = "the same as --precision fp32"},
    [SET_MEMORY] = {"memory", HARDWARE, .type = TYPE_SIZE, .value = "SIZE",
                    .help = "the most memory to use, such as 96M or 4G (binary units); on a GPU, of the GPU's"},
    [SET_MEMORY_FRACTION] = {"memory-fraction", HARDWARE, SHARE, .fallback = "0.9", .variable = "CUDA_MEMORY_FRACTION",
                             .help = "the share of free memory to use; also CUDA_MEMORY_FRACTION"},
    [SET_ISA] = {"isa", HARDWARE, CHOICE("auto|avx512|avx2|portable"), .fallback = "auto", .variable = "SNUG_ISA",
                 .help = "which CPU kernels to run (on Arm, portable is NEON); also SNUG_ISA"},

    [SET_MACHINE] =
        {"machine", .group = "hardware", .jobs = "plan|detect", .value = "FILE",
         .help = "another machine: what `snug detect --json` wrote there, or a name such as a100, t4, rtx3050 or m4"},

    [SET_ENV] = {"env", .group = "output", .jobs = "detect", .type = TYPE_SWITCH,
                 .help = "print shell exports, for eval"},
    [SET_WRITE] = {"write", .group = "output", .jobs = "detect", .value = "DIR",
                   .help = "write gpu_config.json and set_gpu_env.sh there"},
    [SET_OUT] = {"out", "output-dir", .group = "output", .jobs = FITTING_JOBS "|predict|" MARKET_JOBS, .value = "PATH",
                 .help = "the run's folder (otherwise runs/<date_time>); for predict and market, a CSV file"},

    [SET_RESUME] = {"resume", .group = "output", .jobs = LEARNING_JOBS, .type = TYPE_SWITCH,
                    .help = "go on from the checkpoint in --out, or start afresh if it has none"},

    [SET_RESUME_FROM] = {"resume-from", .group = "output", .jobs = LEARNING_JOBS, .value = "RUN",
                         .help = "go on with this run, a folder or a name under runs/; omitted flags are inherited"},

    [SET_RANDOM_STATE] = {"random_state", "random_seed", EVERY_MODEL, INTEGER(0, 4294967295.0),
                          .help = "seeds the model alone (otherwise --seed does)"},
    [SET_CHECKPOINT_SECONDS] = {"checkpoint_seconds", EVERY_MODEL, NUMBER(0, 1e9), .fallback = "60",
                                .help = "the time between checkpoints"},

    [SET_TARGET_TRANSFORM] =
        {"target_transform", EVERY_MODEL, CHOICE("auto|none|diff|log|logreturn"), .fallback = "auto",
         .help = "under --time, learn the amount's change, logarithm or log return; auto does so if it drifts"},

    [SET_N_ESTIMATORS] = {"n_estimators",
                          "num_boost_round|num_round|num_rounds|num_iterations|num_iteration|num_trees|num_tree|n_iter|"
                          "nrounds|max_iter",
                          BOOSTING, INTEGER(1, 1000000), .help = "boosting rounds (otherwise found by early stopping)"},
    [SET_EARLY_STOPPING_ROUNDS] = {"early_stopping_rounds", "early_stopping_round|early_stopping|n_iter_no_change",
                                   BOOSTING, INTEGER(0, 1000000),
                                   .help =
                                       "stop after this many rounds with no gain (50 unless n_estimators is given)"},
    [SET_LEARNING_RATE] = {"learning_rate", "eta|shrinkage_rate", BOOSTING, NUMBER(0, 100), .above_low = true,
                           .fallback = "0.05", .help = "scales each tree"},
    [SET_OBJECTIVE] = {"objective", "objective_type|application|app", BOOSTING, .value = "NAME",
                       .help = "the library's name for the loss (otherwise squared error or log loss)"},

    [SET_MAX_DEPTH] = {"max_depth", XGBOOST, INTEGER(0, 1000), .fallback = "6", .help = "levels of splits; 0 for any"},
    [SET_MIN_CHILD_WEIGHT] = {"min_child_weight", XGBOOST, NUMBER(0, 1e30), .fallback = "1",
                              .help = "the least sum of hessians in a leaf"},
    [SET_SUBSAMPLE] = {"subsample", XGBOOST, SHARE, .fallback = "1", .help = "the share of rows for each tree"},
    [SET_COLSAMPLE_BYTREE] = {"colsample_bytree", XGBOOST, SHARE, .fallback = "1",
                              .help = "the share of features for each tree"},
    [SET_COLSAMPLE_BYLEVEL] = {"colsample_bylevel", XGBOOST, SHARE, .fallback = "1",
                               .help = "the share of the tree's features for each level"},
    [SET_COLSAMPLE_BYNODE] = {"colsample_bynode", XGBOOST, SHARE, .fallback = "1",
                              .help = "the share of the level's features for each split"},
    [SET_REG_LAMBDA] = {"reg_lambda", "lambda", XGBOOST, NUMBER(0, 1e30), .fallback = "1",
                        .help = "L2 penalty on leaf values"},
    [SET_REG_ALPHA] = {"reg_alpha", "alpha", XGBOOST, NUMBER(0, 1e30), .fallback = "0",
                       .help = "L1 penalty on leaf values"},
    [SET_GAMMA] = {"gamma", "min_split_loss", XGBOOST, NUMBER(0, 1e30), .fallback = "0",
                   .help = "the least gain worth a split"},
    [SET_MAX_BIN] = {"max_bin", XGBOOST, INTEGER(2, 65536), .fallback = "256", .help = "bins for each feature"},
    [SET_MAX_CAT_TO_ONEHOT] = {"max_cat_to_onehot", XGBOOST, INTEGER(1, 1000000), .fallback = "4",
                               .help = "with fewer categories than this, split one against the rest"},
    [SET_MAX_CAT_THRESHOLD] = {"max_cat_threshold", XGBOOST, INTEGER(1, 1000000), .fallback = "64",
                               .help = "categories tried from each end for one split"},
    [SET_SCALE_POS_WEIGHT] = {"scale_pos_weight", XGBOOST, NUMBER(0, 1e9), .above_low = true, .fallback = "1",
                              .help = "extra weight for the second of two classes"},
    [SET_EVAL_METRIC] = {"eval_metric", XGBOOST, .value = "NAME",
                         .help = "the score for early stopping (otherwise the objective's own)"},

    [SET_NUM_LEAVES] = {"num_leaves", "num_leaf|max_leaves|max_leaf|max_leaf_nodes", LIGHTGBM, INTEGER(2, 131072),
                        .fallback = "31", .help = "leaves in each tree"},

    [SET_HIDDEN] = {"hidden", MLP, .value = "WIDTHS", .fallback = "256,128", .help = "the hidden layers, or \"none\""},
    [SET_LAYER_NORM] = {"layer_norm", MLP, .type = TYPE_SWITCH, .fallback = "false",
                        .help = "normalise each hidden layer before its ReLU"},
    [SET_RESIDUAL] = {"residual", MLP, .type = TYPE_SWITCH, .fallback = "false",
                      .help = "a hidden layer as wide as the one before adds its input to its output"},

    [SET_WINDOW] = {"window", WINDOWED, INTEGER(1, 100000), .fallback = "30",
                    .help = "the entity's earlier rows that it reads"},
    [SET_WIDTH] = {"hidden", WINDOWED, INTEGER(1, 65536), .fallback = "64", .help = "the width of each layer"},
    [SET_HEADS] = {"heads", TRANSFORMER, INTEGER(1, 65536), .fallback = "4",
                   .help = "of attention; they divide the width"},
    [SET_FEEDFORWARD] = {"feedforward", TRANSFORMER, INTEGER(1, 1048576),
                         .help = "the inner width (otherwise four times hidden)"},

    [SET_CHANNELS] = {"channels", CNN, .value = "WIDTHS", .fallback = "16,32,64,128",
                      .help = "a convolution block each"},
    [SET_HEAD_WIDTHS] = {"hidden", CNN, .value = "WIDTHS", .fallback = "64",
                         .help = "the layers after the columns join, or \"none\""},
    [SET_IMAGE_SIZE] = {"image_size", CNN, INTEGER(2, 2048), .fallback = "64",
                        .help = "the side of the square that each image is stretched to"},
    [SET_AUGMENT] = {"augment", CNN, .type = TYPE_SWITCH, .fallback = "true",
                     .help = "flip and shift the training images at random"},

    [SET_LAYERS] =
        {"layers", NETS, .value = "N|LIST",
         .help = "the depth of an lstm (otherwise 2) or a transformer (4); or for any net, a list of its own layers"},
    [SET_FREEZE] = {"freeze", NETS, .type = TYPE_SWITCH, .fallback = "false",
                    .help = "with --init-from, train only what follows the join; in an mlp, only the last layer"},
    [SET_DROPOUT] = {"dropout", NETS, NUMBER(0, 0.99), .fallback = "0",
                     .help = "the share of each hidden layer dropped in training"},
    [SET_OPTIMIZER] = {"optimizer", "optimiser", NETS, .value = "sgd|adam|adamw|rmsprop|lion", .fallback = "adamw",
                       .help = "or one added through the library"},
    [SET_NET_LEARNING_RATE] = {"learning_rate", "lr", NETS, NUMBER(0, 1e9), .above_low = true,
                               .help = "at its peak (otherwise 0.02 for SGD, 0.0003 for Lion, and 0.001 for others)"},
    [SET_MOMENTUM] = {"momentum", NETS, NUMBER(0, 0.9999), .fallback = "0.9",
                      .help = "SGD's momentum, and the first beta of Adam, AdamW and Lion"},
    [SET_WEIGHT_DECAY] = {"weight_decay", NETS, NUMBER(0, 1000),
                          .help = "as in PyTorch (otherwise 0.01 for AdamW, 0.1 for Lion, and 0 for others)"},
    [SET_SCHEDULE] = {"schedule", NETS, CHOICE("cosine|constant"), .fallback = "cosine",
                      .help = "how the rate moves after the warm-up"},
    [SET_WARMUP] = {"warmup", NETS, NUMBER(0, 1), .fallback = "0.01",
                    .help = "the share of the planned steps over which the rate rises"},
    [SET_CLIP_NORM] = {"clip_norm", NETS, NUMBER(0, 1e30), .fallback = "0",
                       .help = "the most for the whole gradient's norm; 0 for no limit"},
    [SET_PATIENCE] =
        {"patience", NETS, INTEGER(0, 1000000),
         .help = "stop after this many epochs with no gain (a fifth of those planned, unless --epochs is given)"},
    [SET_LOSS] = {"loss", NETS, .value = "mse|mae|huber|quantile|cross_entropy|focal",
                  .help = "or one added through the library (otherwise mse or cross_entropy)"},
    [SET_HUBER_DELTA] = {"huber_delta", NETS, NUMBER(0, 1e9), .above_low = true, .fallback = "1",
                         .help = "where Huber's loss turns linear, in standard deviations of the target"},
    [SET_QUANTILE] = {"quantile", NETS, NUMBER(0.0001, 0.9999), .fallback = "0.5",
                      .help = "what the quantile loss predicts"},
    [SET_LABEL_SMOOTHING] = {"label_smoothing", NETS, NUMBER(0, 0.99), .fallback = "0", .help = "for cross_entropy"},
    [SET_FOCAL_GAMMA] = {"focal_gamma", NETS, NUMBER(0, 100), .fallback = "2",
                         .help = "how far the focal loss discounts easy rows"},
    [SET_MICRO_BATCH] = {"micro_batch", NETS, INTEGER(1, 2147483647),
                         .help = "rows computed at a time (otherwise the plan chooses)"},
    [SET_RECOMPUTE] = {"recompute", NETS, CHOICE("auto|yes|no"), .fallback = "auto",
                       .help = "compute activations again, to save their memory"},
};

static bool is_for(const snug_setting *entry, const char *model) {
    return model ? is_one_of(model, entry->models) : !entry->models;
}

setting_id setting_find(const char *name, const char *model) {
    phrase spelt = format_phrase("%s", name);
    for (char *at = spelt.text; *at; at++)
        if (*at == '-' || *at == '_')
            *at = model ? '_' : '-';
    for (setting_id id = 0; id < SETTING_COUNT; id++) {
        const snug_setting *entry = &setting_table[id];
        if (is_for(entry, model) && (text_equal(spelt.text, entry->name) || is_one_of(spelt.text, entry->aliases)))
            return id;
    }
    return SETTING_COUNT;
}

void setting_offer_names(near_miss *miss, const char *model) {
    for (setting_id id = 0; id < SETTING_COUNT; id++) {
        if (!is_for(&setting_table[id], model))
            continue;
        near_miss_offer_each(miss, setting_table[id].name);
        near_miss_offer_each(miss, setting_table[id].aliases);
    }
}

const snug_setting *snug_setting_at(size_t index) {
    return index < SETTING_COUNT ? &setting_table[index] : NULL;
}

const snug_setting *snug_setting_find(const char *name) {
    return name ? snug_setting_at(setting_find(name, NULL)) : NULL;
}

const char *snug_setting_text(const snug_setting *entry, const char *field) {
    if (!entry)
        return NULL;
    static const char *const types[] = {"text", "list", "repeated", "switch", "choice", "integer", "number", "size"};
    const char *fields[][2] = {{"type", types[entry->type]}, {"name", entry->name},    {"aliases", entry->aliases},
                               {"group", entry->group},      {"value", entry->value},  {"default", entry->fallback},
                               {"help", entry->help},        {"models", entry->models}};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (text_equal(field, fields[i][0]))
            return fields[i][1] ? fields[i][1] : "";
    return NULL;
}

int snug_setting_applies(const snug_setting *entry, const char *job_name) {
    return entry && is_one_of(job_name, entry->jobs);
}
