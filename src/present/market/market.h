/* What the market jobs print and write. Each says what came of it on standard output if its CSV went to a file, and
 * otherwise as a notice. */
#ifndef SNUG_PRESENT_MARKET_MARKET_H
#define SNUG_PRESENT_MARKET_MARKET_H

#include "markets/quote_scan.h"
#include "markets/valuation.h"
#include "markets/violations.h"
#include "markets/wheel.h"
#include "plan/choice.h"
#include "present/presentation.h"
#include "table/csv_writer.h"

typedef struct market_presentation {
    context *ctx;
    presentation to;
    const char *csv_path, *report_path; /* --out and --report; or NULL */
} market_presentation;

/* Where options were priced. */
typedef struct pricing_plan {
    device_choice device;
    const char *kernels;
    size_t threads, gpu_bytes;
    bool is_numerical; /* some took a lattice or Monte Carlo */
} pricing_plan;

/* Adds the JSON's "plan", and gives notice of the device if there was a choice to make. */
bool present_pricing_plan(const market_presentation *out, const pricing_plan *plan);

/* Adds to the chain's assumptions which volatilities it was priced at and how its smiles fit, with any warnings. */
void state_vol_sources(context *ctx, chain *chain, const chain_valuation *valuation);

/* Each of these adds a job's JSON and its last line. */
bool present_valuation(const market_presentation *out, const chain_valuation *valuation);
bool present_wheel(const market_presentation *out, const chain_valuation *valuation, const wheel_ranking *ranking,
                   const wheel_rules *rules);
bool present_violations(const market_presentation *out, const chain *chain, const violation_list *violations);
bool present_quote_scan(const market_presentation *out, const quote_totals *totals, quote_rules rules);

/* Each of these writes a job's whole table, header first. */
bool write_valuation(context *ctx, csv_writer *csv, const chain_valuation *valuation, bool with_errors);
bool write_wheel(csv_writer *csv, const wheel_ranking *ranking, const chain_valuation *valuation);
bool write_violations(csv_writer *csv, const chain *chain, const violation_list *violations, contract_costs costs);

/* A scan of quotes writes its table a row at a time. */
bool write_crossing_header(csv_writer *csv);
void write_crossing(csv_writer *csv, const crossing_trade *trade);

/* Writes a page with each expiry's volatility smile. The chain must be grouped. */
bool write_smiles(context *ctx, const chain_valuation *valuation, const char *path);

#endif
