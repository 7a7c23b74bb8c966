#include "client/miniprofctl/format/histogram.h"

#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/reply.h"
#include "common/memory.h"

constexpr int MIN_BAR_WIDTH = 10;
constexpr int MAX_BAR_WIDTH = 60;

static bool is_utf8_locale(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", nullptr);

	if (!locale)
		return false;
	bool is_utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
	freelocale(locale);
	return is_utf8;
}

/* Every nonzero count gets a visible bar, because the tail matters most. */
static void print_bar(double columns, bool use_blocks)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	int steps_per_column = use_blocks ? (int)ARRAY_SIZE(eighths) : 1;
	int steps = MAX(1, (int)(columns * steps_per_column));

	fputs("  ", stdout);
	for (; steps >= steps_per_column; steps -= steps_per_column)
		fputs(use_blocks ? "█" : "#", stdout);
	fputs(eighths[steps], stdout);
}

void histogram_print(const json_t *buckets, number_formatter *format)
{
	bool use_blocks = is_utf8_locale();
	double max_count = 0, previous_end = 0;

	REPLY_FOREACH_ITEM(bucket, buckets)
		max_count = MAX(max_count, reply_get_number(bucket, "count"));
	REPLY_FOREACH_INDEXED(i, bucket, buckets) {
		double from = reply_get_number(bucket, "from"),
		       count = reply_get_number(bucket, "count");
		int free_width = output_get_width();

		/* Bounds double, so a larger jump means that empty buckets were omitted. */
		if (i > 0 && from > 1.5 * previous_end)
			printf("%13s\n", "...");
		previous_end = reply_get_number(bucket, "to");
		free_width -= printf("%10s - %-8s %6s", format(from).text,
				     format(previous_end).text, number_format_plain(count).text);
		free_width = MIN(MAX(free_width - 2, MIN_BAR_WIDTH), MAX_BAR_WIDTH);
		if (count > 0)
			print_bar(free_width * count / max_count, use_blocks);
		putchar('\n');
	}
}
