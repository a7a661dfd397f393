#include "markets/valuation.h"

#include "base/memory.h"

#include <float.h>
#include <math.h>

/* Yahoo writes a volatility below this where it has none. */
static const double LEAST_VENDOR_VOL = 0.002;

bool chain_valuation_new(context *ctx, const chain *chain, chain_valuation *out) {
    double *const *fields = chain->fields;
    *out = (chain_valuation){.chain = chain, .statuses = allocate(ctx, chain->count, 1)};
    TRY(out->statuses);
    TRY(resize(ctx, &out->sources, chain->count, 1));
    TRY(resize(ctx, &out->vols, chain->count, sizeof(double)));
    TRY(resize(ctx, &out->implied_vols, chain->count, sizeof(double)));
    TRY(resize(ctx, &out->values.errors, chain->count, sizeof(double)));
    for (size_t i = 0; i < VALUE_COUNT; i++)
        TRY(resize(ctx, &out->values.of[i], chain->count, sizeof(double)));
    /* Until it has run, a volatility that is still to be found is 0, and NaN if there will be none. */
    for (size_t i = 0; i < chain->count; i++)
        out->vols[i] = fmax(fields[GIVEN][i], 0 * fmax(fields[QUOTE][i], fields[VENDOR_VOL][i]));
    return true;
}

void chain_valuation_free(chain_valuation *valuation) {
    for (size_t i = 0; i < VALUE_COUNT; i++)
        release(valuation->values.of[i]);
    release(valuation->values.errors);
    release(valuation->vols);
    release(valuation->implied_vols);
    release(valuation->statuses);
    release(valuation->sources);
    surface_free(&valuation->surface);
}

double chain_valuation_work(const pricer *pricer, const chain_valuation *valuation) {
    const option_list quoted = chain_options(valuation->chain, valuation->chain->fields[QUOTE]);
    const option_list priced = chain_options(valuation->chain, valuation->vols);
    if (pricer->method == METHOD_MC)
        return options_work(pricer, &priced, false);
    return LATTICE_RUNS * (options_work(pricer, &priced, false) + options_work(pricer, &quoted, true));
}

/* Where a price is out of bounds, the vendor had no volatility either, and wrote a placeholder. */
static vol_source choose_vol(const chain_valuation *valuation, size_t i, double *vol) {
    double *const *fields = valuation->chain->fields;
    const bool has_price = !isnan(fields[QUOTE][i]);
    const double offers[VOL_SOURCES] = {
        [VOL_GIVEN] = fields[GIVEN][i],
        [VOL_IMPLIED] = valuation->statuses[i] == OK ? valuation->implied_vols[i] : NAN,
        [VOL_SMILE] = valuation->surface.vols ? valuation->surface.vols[i] : NAN,
        [VOL_VENDOR] = !has_price && fields[VENDOR_VOL][i] >= LEAST_VENDOR_VOL ? fields[VENDOR_VOL][i] : NAN};
    for (vol_source source = VOL_GIVEN; source < VOL_SOURCES; source++) {
        *vol = offers[source];
        if (!isnan(*vol))
            return source;
    }
    if (has_price && valuation->statuses[i] == UNDETERMINED) /* it has no time value, and is priced at the limit */
        *vol = 0;
    return VOL_NONE;
}

/* A volatility that was given in place of a quote is its own implied volatility, if the price depends on it. */
static void set_unquoted_status(const chain_valuation *valuation, size_t i) {
    double *const *fields = valuation->chain->fields, *const *values = valuation->values.of;
    const double vol = valuation->vols[i];
    const bool lacks_quote =
        !isnan(fields[BID][i]) || !isnan(fields[ASK][i]) || isnan(vol) || valuation->sources[i] == VOL_SMILE;
    const bool vol_matters = vol > 0 && values[VEGA][i] * 1e-8 > DBL_EPSILON * values[PRICE][i];
    valuation->statuses[i] = lacks_quote ? NO_QUOTE : vol_matters ? OK : UNDETERMINED;
    valuation->implied_vols[i] = valuation->statuses[i] == OK ? vol : NAN;
}

bool chain_valuation_run(const pricer *pricer, chain_valuation *valuation) {
    const chain *chain = valuation->chain;
    const option_list quoted = chain_options(chain, chain->fields[QUOTE]),
                      priced = chain_options(chain, valuation->vols);
    TRY(options_imply(pricer, &quoted, valuation->implied_vols, valuation->statuses));
    surface_free(&valuation->surface);
    if (valuation->fits_smiles)
        TRY(surface_fit(pricer, chain, valuation->implied_vols, &valuation->surface));
    for (size_t i = 0; i < chain->count; i++)
        valuation->sources[i] = (unsigned char)choose_vol(valuation, i, &valuation->vols[i]);
    TRY(options_price(pricer, &priced, &valuation->values));
    for (size_t i = 0; i < chain->count; i++)
        if (isnan(chain->fields[QUOTE][i]))
            set_unquoted_status(valuation, i);
    return true;
}

const char *chain_valuation_problem(const chain_valuation *valuation, size_t contract) {
    double *const *fields = valuation->chain->fields;
    return isnan(fields[SIDE][contract])     ? "is neither a call nor a put"
           : !(fields[STRIKE][contract] > 0) ? "has no strike above 0"
           : fields[YEARS][contract] < 0     ? "has expired"
           : isnan(fields[YEARS][contract])  ? "has no expiry"
           : !(fields[SPOT][contract] > 0)   ? "has no spot above 0"
           : isnan(fields[RATE][contract])   ? "has no rate"
           : valuation->vols[contract] < 0   ? "has a volatility below 0"
                                             : NULL;
}
