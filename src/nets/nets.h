/* Neural nets, as jobs see them. */
#ifndef SNUG_NETS_NETS_H
#define SNUG_NETS_NETS_H

#include "model/learner.h"

extern const model_family net_family;

#endif
