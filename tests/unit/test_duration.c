#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>

#include "common/duration.h"
#include "common/memory.h"

static uint64_t parsed(const char *text)
{
	uint64_t ns = 0;

	assert_int_equal(duration_parse(text, &ns), 0);
	return ns;
}

static void parses_units_and_fractions(void **)
{
	assert_int_equal(parsed("250ms"), 250000000);
	assert_int_equal(parsed(" 1.5 S\r\n"), 1500000000);
	assert_int_equal(parsed("1min 30s"), 90000000000);
	assert_int_equal(parsed("2"), 2000000000);
	assert_int_equal(parsed(".5us"), 500);
	assert_int_equal(parsed("1d"), 86400000000000);
}

static void refuses_what_it_cannot_mean(void **)
{
	static const char *const bad[] = { "", "ms", "-1s", "1,5s", "1M", "1s 2", "1.2.3s", "1e3" };
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(duration_parse(bad[i], &ns), -EINVAL);
	assert_int_equal(duration_parse("99999999w", &ns), -ERANGE);
	assert_int_equal(duration_parse("99999999999999999999ns", &ns), -ERANGE);
}

static void formats_the_two_largest_units(void **)
{
	assert_string_equal(duration_format(0).text, "0s");
	assert_string_equal(duration_format(7).text, "7ns");
	assert_string_equal(duration_format(10000000).text, "10ms");
	assert_string_equal(duration_format(90500000000).text, "1min 30s");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parses_units_and_fractions),
		cmocka_unit_test(refuses_what_it_cannot_mean),
		cmocka_unit_test(formats_the_two_largest_units),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
