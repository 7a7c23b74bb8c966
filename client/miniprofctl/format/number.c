#include "client/miniprofctl/format/number.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <string.h>

#include "common/duration.h"
#include "common/idset.h"

constexpr size_t MAX_FULL_LIST_LENGTH = 18;

struct number_text number_printf(const char *format, ...)
{
	struct number_text result;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	return result;
}

/* `units` ends with nullptr, and each is `step` times the one before. */
static struct number_text format_scaled(double value, double step, const char *const *units)
{
	const char *const *unit = units;

	for (; fabs(value) >= 999.5 && unit[1]; unit++)
		value /= step;
	double size = fabs(value);
	if (size >= 999.5 || (size > 0 && size < 0.1))
		return number_printf("%.3g%s", value, *unit);
	if (size >= 99.95 || (unit == units && value == (int)value))
		return number_printf("%.0f%s", value, *unit);
	return number_printf("%.*f%s", size >= 9.995 ? 1 : 2, value, *unit);
}

struct number_text number_format_plain(double value)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P", "E", nullptr };

	/* Four digits are both shorter and more exact than "1.23k". */
	if (fabs(value) >= 100 && fabs(value) < 9999.5)
		return number_printf("%.0f", value);
	return format_scaled(value, 1000, units);
}

struct number_text number_format_bytes(double bytes)
{
	static const char *const units[] = {
		" B", " KiB", " MiB", " GiB", " TiB", " PiB", nullptr
	};

	return format_scaled(bytes, 1024, units);
}

struct number_text number_format_duration(double ns)
{
	static const char *const units[] = { " ns", " us", " ms", " s", nullptr };

	if (ns >= 100.0 * NS_PER_SEC && ns < (double)INT64_MAX)
		return number_printf("%s", duration_format((uint64_t)ns + NS_PER_SEC / 2).text);
	return format_scaled(ns, 1000, units);
}

struct number_text number_format_percent(double share)
{
	if (share > 0 && share < 0.01)
		return number_printf("<1%%");
	return number_printf("%.0f%%", 100 * (share > 0.99 && share < 1 ? 0.99 : share));
}

static bool has_suffix(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

bool number_is_share(const char *name)
{
	return has_suffix(name, "_share") || has_suffix(name, "_utilization");
}

struct number_text number_format_by_name(const char *name, double value)
{
	if (has_suffix(name, "bytes_per_second"))
		return number_printf("%s/s", number_format_bytes(value).text);
	if (has_suffix(name, "_bytes"))
		return number_format_bytes(value);
	if (has_suffix(name, "_ns"))
		return number_format_duration(value);
	return number_is_share(name) ? number_format_percent(value) : number_format_plain(value);
}

struct number_text number_format_in_unit(double value, const char *unit)
{
	if (strcmp(unit, "ns") == 0)
		return number_format_duration(value);
	if (strcmp(unit, "MiB") == 0)
		return number_format_bytes(value * (1 << 20));
	return number_printf("%s%s%s", number_format_plain(value).text, *unit ? " " : "", unit);
}

struct number_text number_format_list(const char *list)
{
	AUTO(idset_clear) struct idset ids = {};

	if (strlen(list) <= MAX_FULL_LIST_LENGTH || idset_parse(&ids, list) < 0 ||
	    idset_count(&ids) < 3)
		return number_printf("%s", *list ? list : "none");
	int first = idset_next(&ids, 0);
	return number_printf("%d,%d,...,%d (%zu)", first, idset_next(&ids, first + 1),
			     idset_last(&ids), idset_count(&ids));
}

int number_parse_int(const char *text, int minimum, int *number)
{
	char *end;
	int value;
	bool overflows = ckd_add(&value, strtoll(text, &end, 10), 0);

	if (!isdigit((unsigned char)*text) || *end || overflows || value < minimum)
		return -EINVAL;
	*number = value;
	return 0;
}
