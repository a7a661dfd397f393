/* What format_exact writes, without printf, for tables of millions of computed numbers. */
#ifndef SNUG_BASE_DIGITS_H
#define SNUG_BASE_DIGITS_H

#include "base/text.h"

/* The text lies within `spare`. */
slice spell_exactly(double value, phrase *spare);

#endif
