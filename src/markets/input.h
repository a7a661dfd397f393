/* A market job's input, which may be an option chain or a stream of quotes. */
#ifndef SNUG_MARKETS_INPUT_H
#define SNUG_MARKETS_INPUT_H

#include "markets/chain.h"
#include "table/feed.h"

/* One text file or pipe is opened as a feed. Anything else is read whole, into `data`. */
typedef struct market_input {
    bool streams;
    record_feed feed;
    table data;
    text_list names; /* of the columns of `data` */
    buffer title;    /* above its rows */
} market_input;

/* Opens the source, or reads it on the context's threads. Close `out` even after a failure. */
bool market_input_open(context *ctx, const table_source *source, market_input *out);
/* It may be closed twice. */
void market_input_close(market_input *input);

/* Returns the names of its columns. */
const text_list *market_input_names(const market_input *input);

/* Reads what is left of the input as a chain, completes its terms, and closes the input. The request's title is
 * taken from the input. Free `out` even after a failure. */
bool market_input_read_chain(context *ctx, market_input *input, chain_request request, chain *out);

#endif
