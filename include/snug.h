/* snug: trains models on the hardware that it finds.
 *
 * Make a job, give it settings, run it, and read its result:
 *
 *     snug_job *job = snug_job_new();
 *     snug_job_set(job, "data", "homes.csv");
 *     snug_job_set(job, "target", "price");
 *     if (snug_train(job) != SNUG_OK)
 *         report(snug_job_error(job));
 *     snug_job_free(job);
 *
 * The library never prints, exits or aborts, and ignores the locale. Text is UTF-8. One thread uses a job at a time;
 * different jobs may run at once. Callbacks run on the thread that started the job, but for a loss, and in a job of
 * many fits an optimiser too, which several threads may call at once.
 */
#ifndef SNUG_H
#define SNUG_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SNUG_API __attribute__((visibility("default")))

/* The first four values are also the command's exit statuses. */
typedef enum snug_status {
    SNUG_OK = 0,
    SNUG_FAILED = 1,       /* something broke while running, such as a write to a full disk */
    SNUG_BAD_INPUT = 2,    /* a setting, table or saved run is at fault */
    SNUG_DOES_NOT_FIT = 3, /* too little memory, or the named device or engine cannot be used */
    SNUG_STOPPED = 4       /* snug_job_stop was called */
} snug_status;

SNUG_API const char *snug_version(void);

/* ---- Jobs and their settings ---- */

typedef struct snug_job snug_job;

/* NULL when memory is short. */
SNUG_API snug_job *snug_job_new(void);
SNUG_API void snug_job_free(snug_job *job);

/* Sets what the flag --NAME sets; `_` in a name reads as `-`. A switch takes "true" or "false". A list takes
 * comma-separated items and grows with each call; "data" takes one path a call. A model's settings go through "set",
 * as in snug_job_set(job, "set", "max_depth=4"). Both strings are copied. */
SNUG_API snug_status snug_job_set(snug_job *job, const char *name, const char *value);

/* ---- Data from arrays ---- */

typedef enum snug_value_type {
    SNUG_FLOAT,
    SNUG_DOUBLE,
    SNUG_TEXT,   /* const char *, read as a file's cell would be */
    SNUG_STRING, /* const char *, known to be a string: "02134" is not 2134, and "NA" is not missing */
    SNUG_SECONDS /* double: a duration or a time of day */
} snug_value_type;

/* Adds a column to the job's own table, which takes the place of "data". Row i is `values[i * stride]`, so a column of
 * a row-major matrix has its width for a stride. NaN or NULL is missing. The values are not copied, and must last as
 * long as the job does. A column replaces an earlier one of the same name. */
SNUG_API snug_status snug_job_add_column(snug_job *job, const char *name, snug_value_type type, const void *values,
                                         size_t rows, size_t stride);

/* Replaces the job's own table with a copy of a stream of Arrow record batches, and releases the stream, even on
 * failure. Numbers, booleans, strings, dictionaries of them (as categories), decimals, dates and timestamps are read; a
 * column of any other type is left out. */
struct ArrowArrayStream;
SNUG_API snug_status snug_job_add_arrow(snug_job *job, struct ArrowArrayStream *stream);

/* A named zone's offset from UTC, in seconds, at that many seconds since 1970; NaN if it is unknown. */
typedef double snug_zone_callback(void *user, const char *zone, double seconds);
/* The same as snug_job_add_arrow, which knows only zones such as "+09:00". With the callback, timestamps in one such as
 * "Asia/Tokyo" keep their local days too. It is called only during this call. */
SNUG_API snug_status snug_job_add_arrow_zoned(snug_job *job, struct ArrowArrayStream *stream, snug_zone_callback *zones,
                                              void *user);

/* ---- A net's own layers, loss or optimiser ---- */

/* Appends to the setting `layers`, which replaces the built-in model's: "lstm 64", "last", "linear 32", "relu" and so
 * on. "model" still says whether the net reads rows, windows or images. The list is checked when the job runs. */
SNUG_API snug_status snug_job_add_layer(snug_job *job, const char *layer);

/* Writes each row's loss, and that loss's derivative by each of the row's outputs; snug weights and averages them.
 * `outputs` and `gradients` are [rows, width]. For regression the width is 1, and outputs and labels are standardised.
 * For classification the outputs are logits, and a label is its class's position. Several threads may call it at once.
 */
typedef void snug_loss_callback(void *user, size_t rows, size_t width, const float *outputs, const float *labels,
                                float *losses, float *gradients);
/* The setting loss=NAME then chooses it. */
SNUG_API snug_status snug_job_add_loss(snug_job *job, const char *name, snug_loss_callback *callback, void *user);

/* One step for one of the net's tensors. The library owns this struct, and later versions may add fields at its end. */
typedef struct snug_optimizer_step {
    size_t step; /* from 1 */
    float learning_rate, weight_decay;
    size_t count;
    float *weights;         /* [count], to update */
    const float *gradients; /* [count]: the batch's mean, clipped if clip_norm is set */
    float *state;           /* [state_count, count]: zeros at first; kept from step to step, and in checkpoints */
} snug_optimizer_step;
typedef void snug_optimizer_callback(void *user, const snug_optimizer_step *step);
/* The setting optimizer=NAME then chooses it. It keeps `state_count` (at most 16) numbers for each weight. */
SNUG_API snug_status snug_job_add_optimizer(snug_job *job, const char *name, size_t state_count,
                                            snug_optimizer_callback *callback, void *user);

/* ---- Callbacks from a job ---- */

/* Something that the user should know, such as a column left out. One line, with no line end. */
typedef void snug_notice_callback(void *user, const char *message);
SNUG_API void snug_job_on_notice(snug_job *job, snug_notice_callback *callback, void *user);

/* The library owns this struct, and later versions may add fields at its end. */
typedef struct snug_progress {
    const char *stage;   /* such as "training", "fold 2 of 5" or "backtest" */
    size_t done;         /* rounds finished in this stage */
    size_t total;        /* under early stopping, the round that it stops at unless the score improves */
    int total_is_exact;  /* 0 under early stopping */
    int finished;        /* nonzero on a stage's last call */
    double seconds;      /* since the stage began */
    const char *metric;  /* NULL without a validation set */
    double score;        /* the latest, on the validation set */
    const char *unit;    /* what a round is called: "round", "epoch" or "fit" */
    double part;         /* how much of the next round is done, from 0 to below 1 */
    double seconds_left; /* an estimate, until `total` */
    size_t memory_bytes; /* in use by the job */
} snug_progress;
typedef void snug_progress_callback(void *user, const snug_progress *progress);
SNUG_API void snug_job_on_progress(snug_job *job, snug_progress_callback *callback, void *user);

/* Receives a job's CSV in pieces, unless "out" names a file. Returns 0, or an errno value that fails the job. */
typedef int snug_output_callback(void *user, const char *bytes, size_t count);
SNUG_API void snug_job_on_output(snug_job *job, snug_output_callback *callback, void *user);

/* Makes the running call, or else the next one, end soon with SNUG_STOPPED; a training first saves a checkpoint, which
 * "resume" goes on from. Safe from any thread, from a callback and from a signal handler. */
SNUG_API void snug_job_stop(snug_job *job);

/* ---- Running a job ---- */

/* Describes the machine. */
SNUG_API snug_status snug_detect(snug_job *job);
/* Trains briefly on each device, compares it with the CPU, and measures it. */
SNUG_API snug_status snug_check(snug_job *job);
/* Reads "data" and plans the training of "target", but trains and writes nothing. */
SNUG_API snug_status snug_plan(snug_job *job);
/* Plans, trains and scores a model, and saves the run in "out". */
SNUG_API snug_status snug_train(snug_job *job);
/* Walks forward along "time", refitting as it goes, and saves the run in "out". */
SNUG_API snug_status snug_backtest(snug_job *job);
/* Searches the model's settings, and saves the best with its model in "out". */
SNUG_API snug_status snug_tune(snug_job *job);
/* Runs and ranks a grid of experiments, and saves the results in "out". */
SNUG_API snug_status snug_compare(snug_job *job);
/* Saves in "out" a run whose history is that of "run" with the job's table added. With "refit", it is trained again. */
SNUG_API snug_status snug_update(snug_job *job);
/* Predicts each row of "data" with the run in the folder "run". */
SNUG_API snug_status snug_predict(snug_job *job);
/* Scores "run" on the labelled rows of "data", and finds the columns that have drifted from its training rows. */
SNUG_API snug_status snug_evaluate(snug_job *job);
/* Splits each prediction of "run" among the columns of "data", and writes CSV as snug_predict does. Afterwards
 * snug_job_predictions has the same values, in the order of the JSON's "columns"; a class is its index. */
SNUG_API snug_status snug_explain(snug_job *job);
/* Writes the model of "run" to the file "out", for other programs: as ONNX if its name ends with .onnx, or in XGBoost's
 * format if with .json. */
SNUG_API snug_status snug_export(snug_job *job);
/* Lists the runs in each "folder", with their models and scores. */
SNUG_API snug_status snug_runs(snug_job *job);
/* The market jobs read "data", and write CSV as snug_predict does: each option's value, the puts and calls worth
 * selling, and the crossed markets in quotes or the violations in a chain. */
SNUG_API snug_status snug_market_options(snug_job *job);
SNUG_API snug_status snug_market_wheel(snug_job *job);
SNUG_API snug_status snug_market_arbitrage(snug_job *job);
/* Trains on a generated table, which is saved with the run. */
SNUG_API snug_status snug_demo(snug_job *job);

/* What the job's last call left. Never NULL; valid until its next call. */
SNUG_API const char *snug_job_error(const snug_job *job);   /* one line; empty after success */
SNUG_API const char *snug_job_json(const snug_job *job);    /* the result, as one JSON object on one line */
SNUG_API const char *snug_job_summary(const snug_job *job); /* the result, as lines for people */

/* One number from that JSON, by its keys and array positions joined with dots, as in "metrics.rmse". True is 1 and
 * false is 0. NaN if the path leads to no number, or if memory is short. */
SNUG_API double snug_job_number(const snug_job *job, const char *path);

/* Under mpirun every rank runs the job, and only rank 0 gets its result or a failure that all share. 0 without mpirun.
 */
SNUG_API size_t snug_job_rank(const snug_job *job);

/* After snug_predict, [rows, width]: the predicted value, or with two classes the second's probability, or with more
 * each one's. The JSON lists the "classes". NULL after any other call but snug_explain. */
SNUG_API const float *snug_job_predictions(const snug_job *job, size_t *rows, size_t *width);
/* Copies up to `capacity` of those predictions as doubles, and returns how many there are. Use it for a target far from
 * zero, such as a timestamp, whose predictions a float would round; the run's JSON then has a "target.offset". */
SNUG_API size_t snug_job_predictions_double(const snug_job *job, double *out, size_t capacity);
/* The same for the rows' quantiles, [rows, levels], if the run was trained with "quantiles"; otherwise there are none.
 * The JSON lists the levels, as "quantiles". */
SNUG_API size_t snug_job_quantiles(const snug_job *job, double *out, size_t capacity);
/* Has snug_predict keep none of them, so that a job that only writes CSV takes no more memory for a longer file. */
SNUG_API void snug_job_discard_predictions(snug_job *job);

/* ---- A model that stays open ---- */

/* A fitted model, in memory. It never changes, so any number of threads may use it at once. */
typedef struct snug_model snug_model;

/* Reads and checks a run's model, with any history and per-entity models; the folder is not needed afterwards. On
 * failure, `*out` is NULL. */
SNUG_API snug_status snug_model_open(const char *run, snug_model **out);
/* The same, from what snug_model_bytes gave. The bytes are copied. */
SNUG_API snug_status snug_model_open_bytes(const void *bytes, size_t count, snug_model **out);
/* No thread or job may still be using it. Accepts NULL. */
SNUG_API void snug_model_free(snug_model *model);

/* Why this thread's last snug_model_open, snug_model_open_bytes or snug_model_predict failed: one line, empty after
 * success. Never NULL; valid until the thread's next such call. */
SNUG_API const char *snug_model_error(void);

/* The whole model as `*count` bytes, for storing or sending. They last as long as the model does. */
SNUG_API const void *snug_model_bytes(const snug_model *model, size_t *count);
/* The run's run.json, on one line. Never NULL. */
SNUG_API const char *snug_model_json(const snug_model *model);
/* Predictions a row: 1 for regression, 1 for two classes (the second's probability), or else one for each class. */
SNUG_API size_t snug_model_width(const snug_model *model);
/* The label of each class, and the name of each column that the model needs (after the run's query, if it has one).
 * NULL past the last. */
SNUG_API const char *snug_model_class(const snug_model *model, size_t index);
SNUG_API const char *snug_model_column(const snug_model *model, size_t index);

/* One column of the rows to predict. NaN or NULL is a missing value. Text is read as a file's cell would be, so it may
 * hold a number or a date. */
typedef struct snug_column {
    const char *name;
    snug_value_type type;
    const void *values; /* row i is `values[i * stride]` */
    size_t stride;      /* 0 is taken for 1 */
} snug_column;

/* Writes [rows, snug_model_width] predictions to `out`, which has room for `capacity` floats. They are those that
 * snug_predict gives on the CPU, computed on the calling thread. Columns are found by name, and any others are ignored.
 * No rows is no failure. `on_notice` may be NULL; it hears of such things as unseen categories. After a failure, what
 * `out` holds is unspecified. */
SNUG_API snug_status snug_model_predict(const snug_model *model, const snug_column *columns, size_t column_count,
                                        size_t rows, float *out, size_t capacity, snug_notice_callback *on_notice,
                                        void *user);
/* The same into doubles, which a target far from zero needs. snug_model_predict rounds those, and gives notice. */
SNUG_API snug_status snug_model_predict_double(const snug_model *model, const snug_column *columns, size_t column_count,
                                               size_t rows, double *out, size_t capacity,
                                               snug_notice_callback *on_notice, void *user);

/* How many quantiles the run was trained to give, which may be none. Unless `levels` is NULL, it is pointed at their
 * levels, which ascend and last as long as the model does. */
SNUG_API size_t snug_model_quantiles(const snug_model *model, const double **levels);
/* Like snug_model_predict_double, but writes [rows, snug_model_quantiles] quantiles. It fails if there are none. */
SNUG_API snug_status snug_model_predict_quantiles(const snug_model *model, const snug_column *columns,
                                                  size_t column_count, size_t rows, double *out, size_t capacity,
                                                  snug_notice_callback *on_notice, void *user);

/* Has snug_predict, snug_evaluate and snug_explain use this model in place of the folder "run", for files, Arrow
 * tables, many threads or a GPU. The model must outlast those calls. NULL undoes it. */
SNUG_API void snug_job_use_model(snug_job *job, const snug_model *model);

/* ---- Planning another library's net ---- */

typedef struct snug_split {
    size_t micro_batch; /* rows at a time */
    int recompute;
} snug_split;

/* The most that a forward and backward pass over `split.micro_batch` rows takes, beyond the weights, gradients and
 * optimiser's state. It must not fall as the rows rise. `accumulates` is nonzero if they are only part of the batch. */
typedef size_t snug_activation_callback(void *user, snug_split split, int accumulates);

/* What the caller has measured of its net. Zero the fields that do not apply. */
typedef struct snug_needs {
    size_t batch_size;
    size_t fewest_rows; /* in a micro-batch */
    size_t weight_bytes, gradient_bytes, optimizer_bytes;
    size_t update_bytes; /* that the optimiser's step takes besides, once the activations are gone */
    snug_activation_callback *activation_bytes;
    void *user;
    size_t held_bytes; /* of the device's memory, that the net has taken already */
    size_t processes;  /* that share the host */

    const char *cpu_reason;          /* why it cannot use a GPU; NULL if it can use CUDA or Apple's */
    const char *fp32_reason;         /* why it should not use mixed precision; or NULL */
    const char *no_recompute_reason; /* why it cannot recompute; or NULL */
    const char *whole_reason;        /* why its batch is better recomputed than split; or NULL */
    int splitting_changes;           /* the result, so micro-batches should be as large as they can be */
} snug_needs;

/* Plans a step of that net by the job's "device", "precision", "memory", "machine", "micro_batch" and "recompute". The
 * JSON has "device", "precision", "budget_bytes" and "loader_options"; and unless `activation_bytes` is NULL, also
 * "micro_batch", "recompute", "largest_batch", "bytes" and "reasons". Under mpirun, set "mpi" to "false". */
SNUG_API snug_status snug_plan_needs(snug_job *job, const snug_needs *needs);
/* For when memory ran out all the same: makes `split` one that needs less, and returns its bytes; or 0 if there is
 * none. */
SNUG_API size_t snug_shrink_split(const snug_needs *needs, snug_split *split);

/* ---- Options from arrays ---- */

/* Both run as a job does, by its "style" (European unless it is "american"), "method", "steps", "paths", "seed" and
 * hardware. Every array is [count], and no result may overlap another array. A side is 1 for a call and -1 for a put.
 * Years are of 365 days; the rate and the dividend yield are continuous, and like a volatility are fractions a year.
 *
 * `greeks` is [5, count], or NULL: delta, gamma, vega, theta (a year) and rho. `errors` may be NULL too; it gets Monte
 * Carlo's standard errors, and otherwise 0. An option whose terms make no sense gets NaN. */
SNUG_API snug_status snug_option_prices(snug_job *job, size_t count, const double *side, const double *spot,
                                        const double *strike, const double *years, const double *rate,
                                        const double *dividend, const double *vol, double *prices, double *greeks,
                                        double *errors);

typedef enum snug_option_status {
    SNUG_OPTION_OK = 0,
    SNUG_OPTION_BELOW_BOUND = 1, /* the price is under what any volatility gives */
    SNUG_OPTION_ABOVE_BOUND = 2,
    SNUG_OPTION_UNDETERMINED = 3 /* the price hardly depends on the volatility, or the terms make no sense */
} snug_option_status;

/* Implied volatilities. Each is NaN unless its snug_option_status is SNUG_OPTION_OK. */
SNUG_API snug_status snug_option_vols(snug_job *job, size_t count, const double *side, const double *spot,
                                      const double *strike, const double *years, const double *rate,
                                      const double *dividend, const double *price, double *vols,
                                      unsigned char *statuses);

/* ---- The table of settings, for help pages and bindings ---- */

typedef struct snug_setting snug_setting;

/* NULL past the last. */
SNUG_API const snug_setting *snug_setting_at(size_t index);
/* The flag with this name or alias, or NULL. */
SNUG_API const snug_setting *snug_setting_find(const char *name);
/* `field` is "name", "aliases", "group", "value" (a placeholder; empty for a switch), "default", "help", "type"
 * ("text", "list", "repeated", "switch", "choice", "integer", "number" or "size"), or "models" (empty for a flag, else
 * the models that take it through "set"). NULL for any other field. */
SNUG_API const char *snug_setting_text(const snug_setting *entry, const char *field);
/* Nonzero if the job of that name ("train", "predict", ...) reads the setting. */
SNUG_API int snug_setting_applies(const snug_setting *entry, const char *job_name);

#ifdef __cplusplus
}
#endif

#endif
