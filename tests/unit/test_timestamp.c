#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

#include "client/miniprofctl/format/timestamp.h"
#include "common/memory.h"

constexpr int64_t MINUTE_MS = INT64_C(60000);
/* Each is 01:00 UTC. Berlin's clocks then go from 02:00 to 03:00, and from 03:00 to 02:00. */
constexpr int64_t SPRING_MS = INT64_C(1711846800000);   /* 2024-03-31 */
constexpr int64_t AUTUMN_MS = INT64_C(1729990800000);   /* 2024-10-27 */
constexpr int64_t NEW_YEAR_MS = INT64_C(1704063600000); /* 2024-01-01 00:00 in Berlin */

struct example {
	const char *text;
	enum timestamp_side side;
	/* In minutes from the test's origin. */
	int near, expected;
};

static int set_berlin_timezone(void **)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	return 0;
}

/* `origin_ms` is also the current time. */
static void assert_examples(int64_t origin_ms, const struct example *examples, size_t count)
{
	for (const struct example *example = examples; example < examples + count; example++) {
		int64_t ms = 0;
		int r = timestamp_parse(example->text, example->side,
					origin_ms + example->near * MINUTE_MS, origin_ms, &ms);

		if (r < 0 || ms != origin_ms + example->expected * MINUTE_MS)
			fail_msg("'%s' near %d gave %d, minute %lld", example->text, example->near,
				 r, (long long)((ms - origin_ms) / MINUTE_MS));
	}
}

static void test_time_of_day_crosses_midnight(void **)
{
	static const struct example examples[] = {
		{ "23:50", TIMESTAMP_AT_OR_BEFORE, 5, -10 },
		{ "0:05", TIMESTAMP_AT_OR_BEFORE, 5, 5 },
		{ "0:10", TIMESTAMP_AT_OR_AFTER, -10, 10 },
	};

	assert_examples(NEW_YEAR_MS, examples, ARRAY_SIZE(examples));
}

static void test_repeated_hour_gives_nearest_time(void **)
{
	static const struct example examples[] = {
		{ "02:30", TIMESTAMP_AT_OR_BEFORE, -20, -30 },
		{ "02:30", TIMESTAMP_AT_OR_BEFORE, 40, 30 },
		{ "02:50", TIMESTAMP_AT_OR_BEFORE, 10, -10 },
		{ "02:10", TIMESTAMP_AT_OR_AFTER, -10, 10 },
		{ "02:55", TIMESTAMP_AT_OR_AFTER, -10, -5 },
		{ "2024-10-27 02:30", TIMESTAMP_AT_OR_BEFORE, -20, -30 },
		{ "2024-10-27 02:30", TIMESTAMP_AT_OR_BEFORE, 40, 30 },
	};

	assert_examples(AUTUMN_MS, examples, ARRAY_SIZE(examples));
}

static void test_skipped_hour_is_rejected(void **)
{
	int64_t ms, later_ms = SPRING_MS + 60 * MINUTE_MS;

	assert_int_equal(timestamp_parse("2024-03-31 02:30", TIMESTAMP_AT_OR_BEFORE, later_ms,
					 later_ms, &ms),
			 -EINVAL);
	assert_examples(SPRING_MS, &(struct example){ "01:50", TIMESTAMP_AT_OR_BEFORE, 5, -10 }, 1);
}

static void test_timezone_without_date(void **)
{
	static const struct example examples[] = {
		{ "22:50Z", TIMESTAMP_AT_OR_BEFORE, 5, -10 },
		{ "22:50 utc", TIMESTAMP_AT_OR_BEFORE, 5, -10 },
		{ "2023-12-31 22:50:00 UTC", TIMESTAMP_AT_OR_BEFORE, 5, -10 },
		{ "12:10+13:00", TIMESTAMP_AT_OR_AFTER, -10, 10 },
		{ "11:10 -1200", TIMESTAMP_AT_OR_BEFORE, 5, 10 - 24 * 60 },
	};

	assert_examples(NEW_YEAR_MS, examples, ARRAY_SIZE(examples));
}

static void test_relative_times_start_at_now(void **)
{
	static const struct example examples[] = {
		{ "now", TIMESTAMP_AT_OR_AFTER, -30, 0 },
		{ "-5m", TIMESTAMP_AT_OR_AFTER, -30, -5 },
		{ "1 hour 5 min ago", TIMESTAMP_AT_OR_BEFORE, 0, -65 },
		{ "today", TIMESTAMP_AT_OR_AFTER, -30, 0 },
		{ "Yesterday 14:00", TIMESTAMP_AT_OR_BEFORE, 0, -600 },
	};
	static const char *const bad[] = { "ago", "-", "-5min ago", "5min", "-9999w" };
	int64_t ms;

	assert_examples(NEW_YEAR_MS, examples, ARRAY_SIZE(examples));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(timestamp_parse(bad[i], TIMESTAMP_AT_OR_BEFORE, NEW_YEAR_MS,
						 NEW_YEAR_MS, &ms),
				 -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_time_of_day_crosses_midnight),
		cmocka_unit_test(test_repeated_hour_gives_nearest_time),
		cmocka_unit_test(test_skipped_hour_is_rejected),
		cmocka_unit_test(test_timezone_without_date),
		cmocka_unit_test(test_relative_times_start_at_now),
	};

	return cmocka_run_group_tests(tests, set_berlin_timezone, nullptr);
}
