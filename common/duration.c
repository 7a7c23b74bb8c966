#include "common/duration.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

static const struct unit {
	uint64_t ns;
	/* The first is the one that is printed. */
	const char *names[5];
} units[] = {
	{ NS_PER_SEC * 7 * 86400, { "w", "week", "weeks" } },
	{ NS_PER_SEC * 86400, { "d", "day", "days" } },
	{ NS_PER_SEC * 3600, { "h", "hr", "hour", "hours" } },
	{ NS_PER_SEC * 60, { "min", "m", "mins", "minute", "minutes" } },
	{ NS_PER_SEC, { "s", "sec", "secs", "second", "seconds" } },
	{ NS_PER_MS, { "ms", "msec", "millisecond", "milliseconds" } },
	{ NS_PER_US, { "us", "usec", "µs", "μs", "microseconds" } },
	{ 1, { "ns", "nsec" } },
};

static const char blanks[] = " \t\r\n";

/* Returns 0 for an unknown unit. */
static uint64_t unit_ns(const char *name, size_t length)
{
	/* To systemd a capital M is a month, so it cannot be taken for minutes. */
	if (length == 1 && *name == 'M')
		return 0;
	ARRAY_FOREACH(unit, units, ARRAY_SIZE(units))
		for (size_t i = 0; i < ARRAY_SIZE(unit->names) && unit->names[i]; i++)
			if (strlen(unit->names[i]) == length &&
			    strncasecmp(unit->names[i], name, length) == 0)
				return unit->ns;
	return 0;
}

/* Takes digits with an optional point, as value / divisor. strtod() would follow the locale. */
static int take_decimal(const char **text, uint64_t *value, uint64_t *divisor)
{
	bool in_fraction = false;
	int digits = 0;

	*value = 0;
	*divisor = 1;
	for (; isdigit((unsigned char)**text) || (**text == '.' && !in_fraction); ++*text) {
		if (**text == '.') {
			in_fraction = true;
			continue;
		}
		if (++digits > 19)
			return -ERANGE;
		*value = *value * 10 + (uint64_t)(**text - '0');
		*divisor *= in_fraction ? 10 : 1;
	}
	return digits ? 0 : -EINVAL;
}

int duration_parse(const char *text, uint64_t *ns)
{
	unsigned __int128 sum = 0;
	bool first = true;

	text += strspn(text, blanks);
	do {
		uint64_t value, divisor, unit;
		int r = take_decimal(&text, &value, &divisor);

		if (r < 0)
			return r;
		text += strspn(text, blanks);
		size_t length = strcspn(text, " \t\r\n.0123456789");
		unit = first && !*text ? NS_PER_SEC : unit_ns(text, length);
		if (!unit)
			return -EINVAL;
		sum += (unsigned __int128)value * unit / divisor;
		if (sum > INT64_MAX)
			return -ERANGE;
		text += length + strspn(text + length, blanks);
		first = false;
	} while (*text);
	*ns = (uint64_t)sum;
	return 0;
}

struct duration_text duration_format(uint64_t ns)
{
	struct duration_text result = { "0s" };
	const struct unit *unit = units;

	if (ns == 0)
		return result;
	while (ns < unit->ns)
		unit++;
	int length = sprintf(result.text, "%" PRIu64 "%s", ns / unit->ns, unit->names[0]);
	ns %= unit->ns;
	if (ns > 0 && ns >= unit[1].ns)
		sprintf(result.text + length, " %" PRIu64 "%s", ns / unit[1].ns, unit[1].names[0]);
	return result;
}
