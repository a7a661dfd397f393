/* Prices American puts from arrays, and gets their volatility back from the prices. */
#include <snug.h>

#include <stdio.h>

enum { COUNT = 3, GREEKS = 5 };

int main(void) {
    const double side[COUNT] = {-1, -1, -1}, spot[COUNT] = {36, 40, 44}, strike[COUNT] = {40, 40, 40};
    const double years[COUNT] = {1, 1, 1}, rate[COUNT] = {0.06, 0.06, 0.06}, dividend[COUNT] = {0};
    const double vol[COUNT] = {0.2, 0.2, 0.2};
    double prices[COUNT], greeks[GREEKS * COUNT], implied[COUNT];
    unsigned char statuses[COUNT];

    snug_job *job = snug_job_new();
    snug_status status = snug_job_set(job, "style", "american");
    if (status == SNUG_OK)
        status = snug_option_prices(job, COUNT, side, spot, strike, years, rate, dividend, vol, prices, greeks, NULL);
    if (status == SNUG_OK)
        status = snug_option_vols(job, COUNT, side, spot, strike, years, rate, dividend, prices, implied, statuses);
    if (status != SNUG_OK)
        fprintf(stderr, "%s\n", snug_job_error(job));
    for (int i = 0; status == SNUG_OK && i < COUNT; i++)
        printf("spot %g: price %.3f, delta %.3f, vega %.1f, volatility %.8f\n", spot[i], prices[i], greeks[i],
               greeks[2 * COUNT + i], implied[i]);
    snug_job_free(job);
    return (int)status;
}
