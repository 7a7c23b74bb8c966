/* The values as a table, for a process that runs without the daemon. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "client/libminiprof/store.h"

#define NAME_WIDTH 32
#define VALUE_WIDTH 14

/* A name must not be able to move the cursor or forge a line. */
static void print_text(FILE *stream, const char *text, int width)
{
	for (; *text; text++) {
		unsigned char byte = (unsigned char)*text;

		if (byte < ' ' || byte == 0x7f)
			width -= fprintf(stream, "\\x%02x", byte);
		else if (putc(byte, stream) != EOF && (byte & 0xc0) != 0x80)
			width--;
	}
	fprintf(stream, "%*s", width > 0 ? width : 0, "");
}

static void print_value(FILE *stream, double value, int decimals)
{
	if (isnan(value))
		fprintf(stream, " %*s", VALUE_WIDTH, "-");
	else
		fprintf(stream, " %*.*f", VALUE_WIDTH, decimals, value);
}

static void print_counter(FILE *stream, const struct miniprof_value *value)
{
	print_text(stream, value->name, NAME_WIDTH);
	if (value->kind == MINIPROF_GAUGE)
		fprintf(stream, " %*" PRId64 "\n", VALUE_WIDTH, value->level);
	else
		fprintf(stream, " %*" PRIu64 "\n", VALUE_WIDTH, value->count);
}

static void print_region(FILE *stream, const struct miniprof_value *value)
{
	print_text(stream, value->name, NAME_WIDTH);
	fprintf(stream, " %*" PRIu64, VALUE_WIDTH, value->count);
	print_value(stream, value->total, 0);
	print_value(stream, value->mean, 1);
	print_value(stream, value->p50, 0);
	print_value(stream, value->p99, 0);
	fputs("  ", stream);
	print_text(stream, value->event[0] ? value->event : "ns", 0);
	if (value->samples != value->count)
		fprintf(stream, ", %" PRIu64 " measured", value->samples);
	if (!isnan(value->share)) {
		fprintf(stream, ", %.1f%% of ", 100 * value->share);
		print_text(stream, value->share_of, 0);
	}
	putc('\n', stream);
}

static void print_heading(FILE *stream, bool regions)
{
	if (regions)
		fprintf(stream, "%-*s %*s %*s %*s %*s %*s  UNIT\n", NAME_WIDTH, "REGION",
			VALUE_WIDTH, "COUNT", VALUE_WIDTH, "TOTAL", VALUE_WIDTH, "MEAN",
			VALUE_WIDTH, "P50", VALUE_WIDTH, "P99");
	else
		fprintf(stream, "%-*s %*s\n", NAME_WIDTH, "COUNTER", VALUE_WIDTH, "VALUE");
}

static void print_table(FILE *stream, const struct miniprof_value *values, size_t count,
			bool regions)
{
	bool titled = false;

	for (const struct miniprof_value *value = values; value < values + count; value++) {
		if ((value->kind == MINIPROF_REGION) != regions)
			continue;
		if (!titled)
			print_heading(stream, regions);
		titled = true;
		(regions ? print_region : print_counter)(stream, value);
	}
}

static int print_values(FILE *stream)
{
	struct miniprof_value *values = calloc(SEGMENT_MAX_ENTRIES, sizeof(*values));
	uint32_t dropped = miniprof_store_dropped();

	if (!values)
		return -ENOMEM;
	size_t count = miniprof_list(values, SEGMENT_MAX_ENTRIES);
	errno = 0;
	print_table(stream, values, count, false);
	print_table(stream, values, count, true);
	if (dropped)
		fprintf(stream, "There was no room for %" PRIu32 " more.\n", dropped);
	free(values);
	if (fflush(stream) == EOF || ferror(stream))
		return errno ? -errno : -EIO;
	return 0;
}

int miniprof_print(FILE *stream)
{
	int error = errno;
	int result = print_values(stream);

	errno = error;
	return result;
}
