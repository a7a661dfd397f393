/* What the market jobs' presenters share. */
#ifndef SNUG_PRESENT_MARKET_PARTS_H
#define SNUG_PRESENT_MARKET_PARTS_H

#include "present/market/market.h"

/* Writes a contract's own symbol, or else one made from its terms. */
void csv_contract(csv_writer *csv, const chain *chain, size_t contract);
/* Writes its expiry's day; an empty cell if that is not known. */
void csv_expiry(csv_writer *csv, const chain *chain, size_t contract);
/* Writes a sum of decimal prices, without the noise in its last bits. */
void csv_amount(csv_writer *csv, double amount);

/* "adjusted", "crossed" and "stale", by quote_flag; "" for a sound quote. */
extern const char *const quote_flag_names[QUOTE_FLAGS];
/* Adds the count of contracts with each flag to the JSON, under `key`. Returns them in words; empty if there are none.
 */
phrase add_flag_counts(const market_presentation *out, const char *key, const chain *chain);

/* Adds the JSON's "contracts", "assumptions" and "warnings". */
void add_chain_facts(const market_presentation *out, const chain *chain);
/* Adds an object of `count` keys and their counts to the JSON. */
void add_counts(const market_presentation *out, const char *key, const char *const *names, const size_t *counts,
                size_t count);
/* Says what came of the job, and adds the JSON's "out". */
bool add_conclusion(const market_presentation *out, const char *heading, const char *text);

#endif
