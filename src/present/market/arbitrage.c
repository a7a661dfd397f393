/* What `snug market arbitrage` prints, for a chain and for quotes. */
#include "present/market/parts.h"

static const char *const kind_names[VIOLATION_KINDS] = {"parity", "vertical", "butterfly"};

static void write_violation(csv_writer *csv, const chain *chain, const violation *violation, contract_costs costs) {
    csv_text(csv, slice_of(kind_names[violation->kind]));
    csv_expiry(csv, chain, violation->sold);
    csv_contract(csv, chain, violation->sold);
    csv_number(csv, chain->fields[BID][violation->sold]);
    for (size_t leg = 0; leg < 2; leg++) {
        const bool traded = leg == 0 || violation->kind == BUTTERFLY;
        if (traded)
            csv_contract(csv, chain, violation->bought[leg]);
        else
            csv_text(csv, slice_of(""));
        csv_number(csv, traded ? chain->fields[ASK][violation->bought[leg]] : NAN);
        csv_amount(csv, !traded ? NAN : leg == 0 ? violation->share : 1 - violation->share);
    }
    csv_amount(csv, violation->edge);
    csv_amount(csv, violation->edge * costs.multiplier - 2 * costs.fee);
}

bool write_violations(csv_writer *csv, const chain *chain, const violation_list *violations, contract_costs costs) {
    csv_words(csv, "kind|expiry|sell|bid|buy|ask|quantity|buy_2|ask_2|quantity_2|edge|profit");
    TRY(csv_end_row(csv));
    for (size_t i = 0; i < violations->count; i++) {
        write_violation(csv, chain, &violations->items[i], costs);
        TRY(csv_end_row(csv));
    }
    return true;
}

bool present_violations(const market_presentation *out, const chain *chain, const violation_list *violations) {
    size_t counts[VIOLATION_KINDS] = {0};
    for (size_t i = 0; i < violations->count; i++)
        counts[violations->items[i].kind]++;
    add_chain_facts(out, chain);
    add_counts(out, "violations", kind_names, counts, VIOLATION_KINDS);
    const phrase left_out = add_flag_counts(out, "left_out", chain);
    if (violations->count)
        notice(
            out->ctx,
            "a violation in a downloaded chain is usually a stale quote, or for parity a wrong spot, rate or dividend");
    const phrase text = format_phrase("%s in %s: %s of parity, %s of vertical spreads, %s of butterflies%s%s",
                                      format_counted(violations->count, "violation").text,
                                      format_counted(chain->count, "contract").text, format_count(counts[PARITY]).text,
                                      format_count(counts[VERTICAL]).text, format_count(counts[BUTTERFLY]).text,
                                      left_out.text[0] ? "; left out " : "", left_out.text);
    return add_conclusion(out, "found", text.text);
}

bool write_crossing_header(csv_writer *csv) {
    csv_words(csv, "symbol|start|end|seconds|buy_venue|ask|sell_venue|bid|size|profit|ended_by");
    return csv_end_row(csv);
}

void write_crossing(csv_writer *csv, const crossing_trade *trade) {
    static const char *const endings[] = {
        [ENDED_BY_QUOTE] = "quote", [ENDED_BY_AGE] = "stale", [ENDED_BY_INPUT] = "input"};
    const crossing *crossing = trade->crossing;
    const quote_reader *reader = trade->reader;
    csv_text(csv, dictionary_word(&reader->symbols, (size_t)crossing->symbol));
    csv_text(csv, slice_of(quote_time_format(reader, crossing->start).text));
    csv_text(csv, slice_of(quote_time_format(reader, crossing->end).text));
    csv_number(csv, (crossing->end - crossing->start) / 1e6);
    csv_text(csv, dictionary_word(&reader->venues, (size_t)crossing->buy_venue));
    csv_number(csv, crossing->ask);
    csv_text(csv, dictionary_word(&reader->venues, (size_t)crossing->sell_venue));
    csv_number(csv, crossing->bid);
    csv_amount(csv, trade->size);
    csv_amount(csv, trade->profit);
    csv_text(csv, slice_of(endings[crossing->ending]));
    csv_end_row(csv);
}

static void notice_ignored(context *ctx, const quote_totals *totals, quote_rules rules) {
    if (totals->unreadable_rows)
        notice(ctx, "ignored %s that could not be read; the first is at %s",
               format_counted(totals->unreadable_rows, "row").text, totals->first_unreadable.text);
    if (totals->late_quotes * 4 > totals->quotes)
        notice(ctx, "warning: %s came after later ones, and were ignored; sort them by time, the oldest first",
               format_counted(totals->late_quotes, "quote").text);
    notice(ctx,
           "ignored: the zero side of %s, %s that came late, %s that crossed themselves, and any older than %g s "
           "(--stale-seconds)",
           format_counted(totals->zero_quotes, "quote").text, format_count(totals->late_quotes).text,
           format_count(totals->inverted_quotes).text, rules.lifetime / 1e6);
}

bool present_quote_scan(const market_presentation *out, const quote_totals *totals, quote_rules rules) {
    context *ctx = out->ctx;
    json_t *json = out->to.json;
    notice_ignored(ctx, totals, rules);
    json_put(ctx, json, "quotes", json_from_size(totals->quotes));
    json_put(ctx, json, "symbols", json_from_size(totals->symbols));
    json_put(ctx, json, "venues", json_from_size(totals->venues));
    json_put(ctx, json, "events", json_from_size(totals->events));
    json_put(ctx, json, "profitable", json_from_size(totals->profitable));
    json_put(ctx, json, "zero_quotes", json_from_size(totals->zero_quotes));
    json_put(ctx, json, "late_quotes", json_from_size(totals->late_quotes));
    json_put(ctx, json, "inverted_quotes", json_from_size(totals->inverted_quotes));
    json_put(ctx, json, "unreadable_rows", json_from_size(totals->unreadable_rows));
    json_put(ctx, json, "profit", json_from_number(totals->profit));
    json_put(ctx, json, "seconds", json_from_number(totals->seconds));
    const phrase text = format_phrase(
        "%s in %s of %s from %s; %s would gain, %.2f in all", format_counted(totals->events, "crossed market").text,
        format_counted(totals->quotes, "quote").text, format_counted(totals->symbols, "symbol").text,
        format_counted(totals->venues, "venue").text, format_count(totals->profitable).text, totals->profit);
    return add_conclusion(out, "found", text.text);
}
