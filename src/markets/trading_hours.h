/* New York's clock, and when its option exchanges trade. A moment is in days since 1970, UTC. */
#ifndef SNUG_MARKETS_TRADING_HOURS_H
#define SNUG_MARKETS_TRADING_HOURS_H

#include "base/text.h"

/* The moment at which New York's clocks show that time. */
double moment_of_local(double time);
/* Formats a moment in New York's time. */
phrase moment_format(double moment);

/* When an option that expires on that day is settled: at New York's open, or its close. */
double settlement_moment(double day, bool at_open);

/* Whether the moment falls on a weekend in New York, or on one of the exchanges' yearly holidays. */
bool is_on_closed_day(double moment);
/* The moment itself if options were trading then, or if it is NaN; otherwise the latest close before it. */
double last_trading_moment(double moment);

#endif
