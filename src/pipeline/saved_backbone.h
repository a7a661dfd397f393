/* What a run keeps of its --backbone: under "backbone" in run.json, and if it was frozen, its weights. */
#ifndef SNUG_PIPELINE_SAVED_BACKBONE_H
#define SNUG_PIPELINE_SAVED_BACKBONE_H

#include "pipeline/pipeline.h"
#include "problem/problem.h"
#include "runs/run_folder.h"

#define BACKBONE_FILE "backbone.safetensors"

/* Adds them to a run and its description. The problem has a backbone. */
bool saved_backbone_write(context *ctx, const problem *problem, run_writer *run, json_t *description);

/* Gives the pipeline its embedder, from the bytes of that file, or if those are NULL, from its folder. */
bool saved_backbone_load(context *ctx, slice bytes, pipeline *pipeline);
/* Accepts NULL. */
void saved_backbone_free(struct embedder *embedder);

#endif
