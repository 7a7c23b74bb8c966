#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>

#include "common/idset.h"
#include "common/memory.h"

static void assert_ids(const struct idset *set, const char *list)
{
	AUTO_FREE char *text = idset_format(set);

	assert_string_equal(text, list);
}

static void parses_lists_and_masks(void **)
{
	AUTO(idset_clear) struct idset set = {};

	assert_int_equal(idset_parse(&set, " 8, 0 - 3,60-200\r\n"), 0);
	assert_ids(&set, "0-3,8,60-200");
	assert_int_equal(idset_parse_mask(&set, "F,0000010a\n"), 0);
	assert_ids(&set, "1,3,8,32-35");
	assert_int_equal(idset_parse(&set, ""), 0);
	assert_true(idset_is_empty(&set));
	assert_int_equal(idset_last(&set), -1);
}

static void bad_text_leaves_the_set_alone(void **)
{
	static const char *const bad[] = { "3-1", "-1", "1-", "1,,2", "a", "1x", "(null)" };
	AUTO(idset_clear) struct idset set = {};

	idset_add(&set, 5);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(idset_parse(&set, bad[i]), -EINVAL);
	assert_int_equal(idset_parse(&set, "0-99999999999999999999"), -ERANGE);
	assert_int_equal(idset_parse_mask(&set, "fg"), -EINVAL);
	assert_ids(&set, "5");
}

static void combines_sets_of_different_sizes(void **)
{
	AUTO(idset_clear) struct idset small = {};
	AUTO(idset_clear) struct idset large = {};

	idset_parse(&small, "1-2");
	idset_parse(&large, "2,63-64,500");
	assert_true(idset_overlaps(&large, &small));
	assert_false(idset_equal(&small, &large));
	idset_remove_all(&large, &small);
	assert_ids(&large, "63-64,500");
	assert_false(idset_overlaps(&large, &small));
	idset_add_all(&large, &small);
	assert_int_equal(idset_count(&large), 5);
	assert_int_equal(idset_next(&large, 65), 500);
	assert_int_equal(idset_last(&large), 500);
	idset_intersect(&large, &small);
	assert_true(idset_equal(&small, &large));
	idset_remove(&small, 1);
	idset_remove(&small, 9000);
	assert_ids(&small, "2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parses_lists_and_masks),
		cmocka_unit_test(bad_text_leaves_the_set_alone),
		cmocka_unit_test(combines_sets_of_different_sizes),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
