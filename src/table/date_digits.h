/* Dates that are written as numbers, such as 202403 or seconds since 1970. An amount or an id can look the same, so
 * only a column that is known to hold times is read in this way. */
#ifndef SNUG_TABLE_DATE_DIGITS_H
#define SNUG_TABLE_DATE_DIGITS_H

#include "table/date.h"

/* A spreadsheet's serial number for 1970-01-01. */
enum { SERIAL_OF_1970 = 25569 };

static inline bool form_is_number(date_form form) {
    return form >= FORM_YYYYQ;
}

static inline bool form_is_epoch(date_form form) {
    return form >= FORM_EPOCH_SECONDS;
}

/* Reads a number as a time in that form. False if it is none. */
bool number_to_time(date_form form, double number, double *time);

/* The form in which all the numbers that are not NaN are times; FORM_COUNT if there is none. */
date_form numbers_find_form(const double *numbers, size_t count);

/* The form in which to read numbers for a run that had `saved`. Time since 1970 may come in another unit. */
date_form numbers_match_form(const double *numbers, size_t count, date_form saved);

/* "yyyymm", "milliseconds since 1970" and so on, for messages and for a run's description. */
const char *date_form_name(date_form form);
/* The inverse; FORM_DAY for any other name. */
date_form date_form_named(const char *name);

#endif
