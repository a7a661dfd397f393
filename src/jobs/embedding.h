/* Runs a frozen backbone over a job's images, on the device that suits that work. */
#ifndef SNUG_JOBS_EMBEDDING_H
#define SNUG_JOBS_EMBEDDING_H

#include "jobs/session.h"
#include "pipeline/predict.h"
#include "problem/problem.h"

/* The embeddings that a job has made, which all of its problems share. Start with {.session = session}. */
typedef struct embedding_store {
    session *session;
    bool only_plans; /* the job fits nothing, so room is made for the embeddings and none is computed */
    bool is_closed;  /* once the job is planned; workers may then read it */
    struct stored_embeddings *items;
    size_t count;
} embedding_store;

/* Under a frozen --backbone, gives a loaded problem its embeddings, which the store computes unless it has them. Once
 * it is closed, any that it lacks are the problem's own, and come from the threads of `ctx`. */
bool problem_embed(context *ctx, embedding_store *store, problem *problem);
/* Plans a job whose embeddings have no vectors yet, and keeps nothing of it. */
typedef bool plan_rehearsal(context *ctx, void *state);
/* problem_embed for the job's own problem, once it is known that the job would not be refused afterwards. */
bool problem_embed_if_plannable(embedding_store *store, problem *problem, plan_rehearsal *rehearse, void *state);
/* No problem may be using it. */
void embedding_store_free(embedding_store *store);

/* prediction_input_embed, on the device that the session chooses. */
bool session_embed_input(session *session, const pipeline *pipeline, prediction_input *input);

#endif
