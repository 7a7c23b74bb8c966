/* Parses and formats timestamps, which are Unix times in milliseconds. */
#pragma once

#include <stdint.h>

#include "client/miniprofctl/format/number.h"

#define TIMESTAMP_EXAMPLES "14:00, 14:00:30, '2027-01-02 14:00', 14:00Z, '5min ago' or @1798898400"

enum timestamp_side : unsigned char { TIMESTAMP_AT_OR_BEFORE, TIMESTAMP_AT_OR_AFTER };

/*
 * `input` is local time unless it has a time zone. If it is ambiguous, as without a date, the
 * result is the nearest match on `side` of `near_ms`. "5min ago" and "yesterday" are relative to
 * `now_ms`. Returns -EINVAL also for a date or a local time that does not exist.
 */
[[nodiscard]] int timestamp_parse(const char *input, enum timestamp_side side, int64_t near_ms,
				  int64_t now_ms, int64_t *ms);

enum timestamp_fields : unsigned char {
	TIMESTAMP_TIME = 0,
	TIMESTAMP_DATE = 1 << 0,
	TIMESTAMP_MILLISECONDS = 1 << 1
};

/* Formats in local time. */
struct number_text timestamp_format(int64_t ms, enum timestamp_fields fields);
