/* The fit is Gauss-Newton on a sum of squares whose terms each touch four neighbouring coefficients, so its normal
 * equations are banded. The quotes are reweighted between stages, while the roughness penalty eases. */
#include "markets/smile.h"

#include "base/memory.h"

#include <math.h>

enum { BAND = 4, GRID_PER_SPAN = 4, GRID_POINTS = SMILE_SPANS * GRID_PER_SPAN + 1, CHECKS_PER_SPAN = 16 };
enum { MOST_STEPS = 12, MOST_HALVINGS = 12 };

/* A quote's miss is counted in half spreads, which are at least this share of the volatility. */
static const double LEAST_WIDTH = 5e-4, WIDTH_WITHOUT_SPREAD = 5e-3;
/* A quote pulls gently towards its mid, and hard beyond SAFE_MISS. At OUTLIER_MISS it has a quarter of its weight. */
static const double MID_WEIGHT = 0.5, EDGE_WEIGHT = 20, SAFE_MISS = 0.7, OUTLIER_MISS = 4;
static const double CURVATURE_WEIGHT = 4, SLOPE_WEIGHT = 0.02;
/* The penalties on arbitrage start at this distance from it. */
static const double DENSITY_MARGIN = 0.01, CALENDAR_MARGIN = 1e-3;

static const struct {
    double stiffness, arbitrage_weight;
} stages[] = {{1000, 0}, {1000, 0}, {100, 0}, {10, 1e2}, {1, 1e3}, {1, 1e5}, {1, 1e7}};

/* The four basis functions that are not 0 at a moneyness, and their first two derivatives by it. */
typedef struct basis {
    double moneyness;
    size_t first;
    double of[3][BAND];
} basis;

typedef struct fitted_quote {
    basis at;
    double target, below, above; /* logarithms: the mid or the cap, and the half spreads */
    bool is_cap;
    double weight;
} fitted_quote;

/* A sum of squares, with its gradient and its Gauss-Newton matrix, each halved. */
typedef struct squares {
    double sum, gradient[SMILE_TERMS];
    double matrix[SMILE_TERMS][BAND]; /* each row from its diagonal on */
} squares;

typedef struct smile_problem {
    fitted_quote *quotes;
    size_t count;
    double *misses; /* [count], for sorting */
    basis grid[GRID_POINTS];
    basis floor_grid[GRID_POINTS];
    double floors[GRID_POINTS]; /* logarithms */
    bool has_floors;
    double span, stiffness, arbitrage_weight;
} smile_problem;

static double span_of(const smile *smile) {
    return (asinh(smile->high / smile->scale) - asinh(smile->low / smile->scale)) / SMILE_SPANS;
}

static basis basis_at(const smile *smile, double moneyness) {
    const double k = fmin(fmax(moneyness, smile->low), smile->high), span = span_of(smile);
    const double place = (asinh(k / smile->scale) - asinh(smile->low / smile->scale)) / span;
    basis at = {.moneyness = k, .first = (size_t)fmin(fmax(place, 0), SMILE_SPANS - 1)};
    const double t = place - (double)at.first, u = 1 - t;
    const double values[BAND] = {u * u * u / 6, (4 + t * t * (3 * t - 6)) / 6, (4 + u * u * (3 * u - 6)) / 6,
                                 t * t * t / 6};
    const double slopes[BAND] = {-u * u / 2, t * (1.5 * t - 2), u * (2 - 1.5 * u), t * t / 2};
    const double curvatures[BAND] = {u, 3 * t - 2, 3 * u - 2, t};
    const double square = k * k + smile->scale * smile->scale, rate = 1 / (sqrt(square) * span);
    for (size_t i = 0; i < BAND; i++) {
        at.of[0][i] = values[i];
        at.of[1][i] = slopes[i] * rate;
        at.of[2][i] = curvatures[i] * rate * rate - slopes[i] * rate * k / square;
    }
    return at;
}

double smile_moneyness_between(const smile *smile, double low, double high, double share) {
    return smile->scale * sinh((1 - share) * asinh(low / smile->scale) + share * asinh(high / smile->scale));
}

static basis basis_along(const smile *smile, double share) {
    return basis_at(smile, smile_moneyness_between(smile, smile->low, smile->high, share));
}

static double derivative(const double *terms, const basis *at, size_t order) {
    const double *own = terms + at->first, *of = at->of[order];
    return own[0] * of[0] + own[1] * of[1] + own[2] * of[2] + own[3] * of[3];
}

double smile_at(const smile *smile, double moneyness) {
    if (isnan(moneyness))
        return NAN;
    const basis at = basis_at(smile, moneyness);
    return exp(derivative(smile->terms, &at, 0));
}

/* Each of these is negative where there is arbitrage. `y` is the spline and its two derivatives. */
typedef double condition(double moneyness, const double y[3]);

/* Durrleman's g: the density, divided by a lognormal one. */
static double density_ratio(double moneyness, const double y[3]) {
    const double variance = exp(2 * y[0]), lean = 1 - moneyness * y[1];
    return lean * lean + variance * (y[2] + y[1] * y[1] * (1 - variance / 4));
}

/* The normal density over its upper tail. */
static double hazard(double d) {
    return d > 25 ? d : exp(-d * d / 2) / (sqrt(M_PI / 2) * erfc(d / M_SQRT2));
}

/* A put, divided by its strike, must rise with it; and a call must fall. */
static double left_tail(double moneyness, const double y[3]) {
    const double vol = exp(y[0]);
    return 1 + vol * y[1] * hazard(vol / 2 - moneyness / vol);
}

static double right_tail(double moneyness, const double y[3]) {
    const double vol = exp(y[0]);
    return 1 - vol * y[1] * hazard(vol / 2 + moneyness / vol);
}

static double condition_at(condition *condition, const double *terms, const basis *at, double y[3]) {
    for (size_t order = 0; order < 3; order++)
        y[order] = derivative(terms, at, order);
    return condition(at->moneyness, y);
}

static void add_square(squares *all, double weight, double residual, size_t first, const double slopes[BAND]) {
    all->sum += weight * residual * residual;
    for (size_t i = 0; i < BAND; i++) {
        all->gradient[first + i] += weight * residual * slopes[i];
        for (size_t j = i; j < BAND; j++)
            all->matrix[first + i][j - i] += weight * slopes[i] * slopes[j];
    }
}

static void add_condition(squares *all, double weight, condition *condition, const double *terms, const basis *at) {
    double y[3], slopes[BAND] = {0};
    const double value = condition_at(condition, terms, at, y);
    if (value >= DENSITY_MARGIN)
        return;
    for (size_t order = 0; order < 3; order++) {
        double nudged[3] = {y[0], y[1], y[2]};
        const double step = 1e-7 * (1 + fabs(y[order]));
        nudged[order] += step;
        const double rate = (condition(at->moneyness, nudged) - value) / step;
        for (size_t i = 0; i < BAND; i++)
            slopes[i] += rate * at->of[order][i];
    }
    add_square(all, weight, value - DENSITY_MARGIN, at->first, slopes);
}

/* In half spreads. */
static double miss_of(const fitted_quote *quote, const double *terms) {
    const double gap = derivative(terms, &quote->at, 0) - quote->target;
    return gap > 0 ? gap / quote->above : quote->is_cap ? 0 : gap / quote->below;
}

static void add_quote(squares *all, const fitted_quote *quote, const double *terms) {
    const double miss = miss_of(quote, terms), width = miss > 0 ? quote->above : quote->below;
    if (quote->is_cap && miss == 0)
        return;
    const double weight = quote->weight / (width * width), beyond = fabs(miss) - SAFE_MISS;
    add_square(all, MID_WEIGHT * weight, miss * width, quote->at.first, quote->at.of[0]);
    if (beyond > 0)
        add_square(all, EDGE_WEIGHT * weight, copysign(beyond, miss) * width, quote->at.first, quote->at.of[0]);
}

/* The penalties approximate the integrals of the squared slope and curvature. */
static void add_roughness(squares *all, const smile_problem *problem, const double *terms) {
    const double weights[] = {SLOPE_WEIGHT / problem->span,
                              CURVATURE_WEIGHT * problem->stiffness / pow(problem->span, 3)};
    static const double differences[][BAND] = {{-1, 1}, {1, -2, 1}};
    for (size_t order = 0; order < COUNT_OF(weights); order++) {
        for (size_t start = 0; start + order + 1 < SMILE_TERMS; start++) {
            const size_t first = size_min(start, SMILE_TERMS - BAND);
            double slopes[BAND] = {0}, residual = 0;
            for (size_t i = 0; i <= order + 1; i++) {
                slopes[start - first + i] = differences[order][i];
                residual += differences[order][i] * terms[start + i];
            }
            add_square(all, weights[order], residual, first, slopes);
        }
    }
}

static void sum_squares(const smile_problem *problem, const double *terms, squares *all) {
    *all = (squares){0};
    for (size_t i = 0; i < problem->count; i++)
        add_quote(all, &problem->quotes[i], terms);
    add_roughness(all, problem, terms);
    const double weight = problem->arbitrage_weight;
    if (weight == 0)
        return;
    for (size_t i = 0; i < GRID_POINTS; i++)
        add_condition(all, weight, density_ratio, terms, &problem->grid[i]);
    for (size_t i = 0; problem->has_floors && i < GRID_POINTS; i++) {
        const basis *at = &problem->floor_grid[i];
        const double clearance = derivative(terms, at, 0) - problem->floors[i] - CALENDAR_MARGIN;
        if (clearance < 0)
            add_square(all, 100 * weight, clearance, at->first, at->of[0]);
    }
    add_condition(all, weight, left_tail, terms, &problem->grid[0]);
    add_condition(all, weight, right_tail, terms, &problem->grid[GRID_POINTS - 1]);
}

/* Solves the normal equations by elimination, leaving the step to subtract in `gradient`. */
static void solve(squares *all) {
    for (size_t row = 0; row < SMILE_TERMS; row++) {
        for (size_t i = 1; i < BAND && row + i < SMILE_TERMS; i++) {
            const double factor = all->matrix[row][i] / all->matrix[row][0];
            all->gradient[row + i] -= factor * all->gradient[row];
            for (size_t j = i; j < BAND; j++)
                all->matrix[row + i][j - i] -= factor * all->matrix[row][j];
        }
    }
    for (size_t row = SMILE_TERMS; row-- > 0;) {
        for (size_t i = 1; i < BAND && row + i < SMILE_TERMS; i++)
            all->gradient[row] -= all->matrix[row][i] * all->gradient[row + i];
        all->gradient[row] /= all->matrix[row][0];
    }
}

/* Takes only steps that lower the sum, so the terms stay finite. */
static void minimise(const smile_problem *problem, double *terms) {
    squares here, there;
    sum_squares(problem, terms, &here);
    for (size_t step = 0; step < MOST_STEPS; step++) {
        solve(&here);
        double tried[SMILE_TERMS] = {0};
        there.sum = INFINITY;
        for (int halvings = 0; !(there.sum < here.sum) && halvings < MOST_HALVINGS; halvings++) {
            for (size_t i = 0; i < SMILE_TERMS; i++)
                tried[i] = terms[i] - ldexp(here.gradient[i], -halvings);
            sum_squares(problem, tried, &there);
        }
        if (!(there.sum < here.sum))
            return;
        for (size_t i = 0; i < SMILE_TERMS; i++)
            terms[i] = tried[i];
        if (here.sum - there.sum < 1e-4 * here.sum + 1e-12)
            return;
        here = there;
    }
}

/* Geman and McClure's weights, on a scale that is wide while most quotes are still missed. */
static bool reweigh(context *ctx, const smile_problem *problem, const double *terms) {
    size_t count = 0;
    for (size_t i = 0; i < problem->count; i++)
        if (!problem->quotes[i].is_cap)
            problem->misses[count++] = fabs(miss_of(&problem->quotes[i], terms));
    TRY(sort_items(ctx, problem->misses, count, sizeof(double), compare_numbers));
    const double scale = OUTLIER_MISS * fmax(1, problem->misses[count / 2]);
    for (size_t i = 0; i < problem->count; i++) {
        const double miss = miss_of(&problem->quotes[i], terms) / scale, root = 1 / (1 + miss * miss);
        problem->quotes[i].weight = root * root;
    }
    return true;
}

static fitted_quote prepare_quote(const smile *smile, const smile_quote *quote) {
    fitted_quote out = {.at = basis_at(smile, quote->moneyness), .is_cap = isnan(quote->mid), .weight = 1};
    out.target = log(out.is_cap ? quote->ask : quote->mid);
    const double above = log(quote->ask) - out.target;
    if (out.is_cap || !(above > 0)) {
        out.above = out.below = out.is_cap ? 0.02 : WIDTH_WITHOUT_SPREAD;
        return out;
    }
    out.above = fmax(LEAST_WIDTH, above);
    out.below = fmax(LEAST_WIDTH, fmin(out.target - log(quote->bid), 4 * above));
    return out;
}

/* Starts flat, at the median volatility of the three quotes nearest the money. */
static smile start_smile(const smile_request *request) {
    smile out = {.quoted_low = INFINITY, .quoted_high = -INFINITY};
    smile_quote nearest[3] = {{.moneyness = INFINITY}, {.moneyness = INFINITY}, {.moneyness = INFINITY}};
    for (size_t i = 0; i < request->count; i++) {
        smile_quote quote = request->quotes[i];
        if (isnan(quote.mid))
            continue;
        out.quoted_low = fmin(out.quoted_low, quote.moneyness);
        out.quoted_high = fmax(out.quoted_high, quote.moneyness);
        for (size_t rank = 0; rank < COUNT_OF(nearest); rank++) {
            const smile_quote displaced = nearest[rank];
            if (fabs(quote.moneyness) < fabs(displaced.moneyness)) {
                nearest[rank] = quote;
                quote = displaced;
            }
        }
    }
    out.scale = fmax(fmin(nearest[0].mid, nearest[1].mid), fmin(fmax(nearest[0].mid, nearest[1].mid), nearest[2].mid));
    out.low = fmin(request->low, -out.scale);
    out.high = fmax(request->high, out.scale);
    for (size_t i = 0; i < SMILE_TERMS; i++)
        out.terms[i] = log(out.scale);
    return out;
}

/* The moneyness that is that share of the way through the range in which both have quotes; NaN if there is none. */
static double shared_moneyness(const smile *a, const smile *b, double share) {
    const double low = fmax(a->quoted_low, b->quoted_low), high = fmin(a->quoted_high, b->quoted_high);
    return low <= high ? smile_moneyness_between(a, low, high, share) : NAN;
}

/* Lifts the smile over the earlier one, unless that takes it out of the spreads: then the quotes themselves cross. */
static void lift_over_earlier(const smile_request *request, smile_problem *problem, smile *out) {
    for (size_t i = 0; i < GRID_POINTS; i++) {
        const double moneyness = shared_moneyness(out, request->earlier, (double)i / (GRID_POINTS - 1));
        problem->floor_grid[i] = basis_at(out, moneyness);
        problem->floors[i] = log(smile_at(request->earlier, moneyness));
    }
    problem->has_floors = true;
    smile lifted = *out;
    for (size_t stage = COUNT_OF(stages) - 3; stage < COUNT_OF(stages); stage++) {
        problem->arbitrage_weight = stages[stage].arbitrage_weight;
        minimise(problem, lifted.terms);
    }
    const size_t inside = smile_count_inside(out, request->quotes, request->count);
    if (inside > 0 && smile_count_inside(&lifted, request->quotes, request->count) >= inside - inside / 50)
        *out = lifted;
}

static bool fit_stages(context *ctx, const smile_request *request, smile_problem *problem, smile *out) {
    for (size_t i = 0; i < request->count; i++)
        problem->quotes[i] = prepare_quote(out, &request->quotes[i]);
    for (size_t i = 0; i < GRID_POINTS; i++)
        problem->grid[i] = basis_along(out, (double)i / (GRID_POINTS - 1));
    for (size_t stage = 0; stage < COUNT_OF(stages); stage++) {
        problem->stiffness = stages[stage].stiffness;
        problem->arbitrage_weight = stages[stage].arbitrage_weight;
        TRY(reweigh(ctx, problem, out->terms));
        minimise(problem, out->terms);
    }
    if (request->earlier && !smile_is_calendar_free(out, request->earlier))
        lift_over_earlier(request, problem, out);
    return true;
}

bool smile_fit(context *ctx, const smile_request *request, smile *out) {
    *out = start_smile(request);
    smile_problem problem = {.quotes = allocate(ctx, request->count, sizeof(fitted_quote)),
                             .count = request->count,
                             .misses = allocate(ctx, request->count, sizeof(double)),
                             .span = span_of(out)};
    const bool ok = problem.quotes && problem.misses && fit_stages(ctx, request, &problem, out);
    release(problem.quotes);
    release(problem.misses);
    return ok;
}

size_t smile_count_inside(const smile *smile, const smile_quote *quotes, size_t count) {
    size_t inside = 0;
    for (const smile_quote *quote = quotes; quote < quotes + count; quote++) {
        const double vol = smile_at(smile, quote->moneyness);
        const double slack = quote->ask > quote->mid ? 0 : WIDTH_WITHOUT_SPREAD * vol;
        inside += !isnan(quote->mid) && vol >= quote->bid - slack && vol <= quote->ask + slack;
    }
    return inside;
}

bool smile_is_butterfly_free(const smile *smile) {
    enum { LAST = SMILE_SPANS * CHECKS_PER_SPAN };
    for (size_t i = 0; i <= LAST; i++) {
        const basis at = basis_along(smile, (double)i / LAST);
        double y[3];
        if (!(condition_at(density_ratio, smile->terms, &at, y) >= 0) || (i == 0 && left_tail(at.moneyness, y) < 0) ||
            (i == LAST && right_tail(at.moneyness, y) < 0))
            return false;
    }
    return true;
}

bool smile_is_calendar_free(const smile *later, const smile *earlier) {
    enum { LAST = SMILE_SPANS * CHECKS_PER_SPAN };
    for (size_t i = 0; i <= LAST; i++) {
        const double k = shared_moneyness(later, earlier, (double)i / LAST);
        if (smile_at(later, k) < smile_at(earlier, k) * (1 - 1e-9))
            return false;
    }
    return true;
}
