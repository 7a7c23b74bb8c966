/* Human-readable numbers, with three significant digits where they are rounded. */
#pragma once

#include "common/memory.h"

/* Shown for a null value, and for a field that the row lacks. */
#define TEXT_NO_VALUE "n/a"
#define TEXT_ABSENT "-"

struct number_text {
	char text[64];
};

typedef struct number_text number_formatter(double value);

struct number_text number_printf(const char *format, ...) PRINTF_LIKE(1, 2);
/* "0.42", "9999", "12.3k", "4.10G" */
struct number_text number_format_plain(double value);
/* "512 B", "64.0 GiB" */
struct number_text number_format_bytes(double bytes);
/* "850 us", "1.00 s", "5min 2s" */
struct number_text number_format_duration(double ns);
/* `share` is from 0 to 1. Only exactly 0 gives "0%", and only exactly 1 gives "100%". */
struct number_text number_format_percent(double share);
/* Formats a metric or a memory statistic in the unit that the suffix of `name` implies. */
struct number_text number_format_by_name(const char *name, double value);
bool number_is_share(const char *name);
/* An event's count, with its `unit` or "". */
struct number_text number_format_in_unit(double value, const char *unit);
/* Abbreviates a long kernel-style list to its ends and count: "0,2,...,126 (64)". */
struct number_text number_format_list(const char *list);

/* Parses an integer from `minimum` to INT_MAX, or returns -EINVAL. */
[[nodiscard]] int number_parse_int(const char *text, int minimum, int *number);
