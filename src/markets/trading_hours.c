#include "markets/trading_hours.h"

#include "table/calendar.h"
#include "table/date.h"

#include <math.h>

/* Index options go on trading for a quarter of an hour after the close. */
static const double OPEN_DAYS = 9.5 / 24, CLOSE_DAYS = 16.0 / 24, LATE_CLOSE_DAYS = 16.25 / 24;

/* Daylight time runs from March's second Sunday to November's first, as it has since 2007. */
static double days_behind_utc(double time) {
    const civil_date date = civil_of(time);
    const int last_sunday = date.day - ((int)weekday_of(time) + 1) % WEEK_DAYS, month = date.month;
    const bool in_summer = month == 3 ? last_sunday >= 8 : month == 11 ? last_sunday < 1 : month > 3 && month < 11;
    return (in_summer ? 4.0 : 5.0) / 24;
}

static double local_time(double moment) {
    return moment - days_behind_utc(moment - 5.0 / 24);
}

double moment_of_local(double time) {
    return time + days_behind_utc(time);
}

phrase moment_format(double moment) {
    const double minute = round(local_time(moment) * DAY_MINUTES) / DAY_MINUTES;
    return format_phrase("%.16s New York time", date_format(minute + 1e-6).text);
}

double settlement_moment(double day, bool at_open) {
    return moment_of_local(floor(day) + (at_open ? OPEN_DAYS : CLOSE_DAYS));
}

/* Easter is the Sunday after the paschal full moon, which Gauss's rule dates. */
static double good_friday(int year) {
    const int century = year / 100, golden = year % 19;
    int days = (19 * golden + 15 + century - century / 4 - (13 + 8 * century) / 25) % 30;
    days -= days == 29 || (days == 28 && golden > 10);
    const double full_moon = civil_to_time((civil_date){.year = year, .month = 3, .day = 21}) + days;
    return full_moon + WEEK_DAYS - ((int)weekday_of(full_moon) + 1) % WEEK_DAYS - 2;
}

/* One that falls on a weekend moves to the nearest weekday, but never into another month. */
static bool is_fixed_holiday(double day, int month, int day_of_month) {
    const civil_date date = civil_of(day);
    const int late = date.day - day_of_month;
    return date.month == month &&
           (late == 0 || (late == 1 && weekday_of(day) == MONDAY) || (late == -1 && weekday_of(day) == FRIDAY));
}

static bool is_closed_day(double day) {
    static const struct {
        int month, earliest_day;
        weekday weekday;
    } floating[] = {{1, 15, MONDAY}, {2, 15, MONDAY}, {5, 25, MONDAY}, {9, 1, MONDAY}, {11, 22, THURSDAY}};
    const civil_date date = civil_of(day);
    for (size_t i = 0; i < COUNT_OF(floating); i++)
        if (date.month == floating[i].month && weekday_of(day) == floating[i].weekday &&
            date.day >= floating[i].earliest_day && date.day < floating[i].earliest_day + WEEK_DAYS)
            return true;
    return weekday_of(day) >= SATURDAY || day == good_friday(date.year) || is_fixed_holiday(day, 1, 1) ||
           (date.year >= 2022 && is_fixed_holiday(day, 6, 19)) || is_fixed_holiday(day, 7, 4) ||
           is_fixed_holiday(day, 12, 25);
}

bool is_on_closed_day(double moment) {
    return !isnan(moment) && is_closed_day(floor(local_time(moment)));
}

double last_trading_moment(double moment) {
    if (isnan(moment))
        return moment;
    const double time = local_time(moment), slack = 1e-6;
    double day = floor(time + slack - OPEN_DAYS);
    if (!is_closed_day(day) && time - day <= LATE_CLOSE_DAYS + slack)
        return moment;
    while (is_closed_day(day))
        day--;
    return settlement_moment(day, false);
}
