#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "config/event_list.h"

/* "NAME[@BRACE] ..." */
static void assert_names(const struct event_list *list, const char *expected)
{
	char names[512] = "";
	char *end = names;

	for (size_t i = 0; i < list->count; i++) {
		end += sprintf(end, "%s%s", i ? " " : "", list->specs[i].name);
		if (list->specs[i].brace)
			end += sprintf(end, "@%u", list->specs[i].brace);
	}
	assert_string_equal(names, expected);
}

static void lists_give_names_and_groups(void **)
{
	static const char *const cases[][2] = {
		{ "a, {b, c}, d, {e}", "a b@1 c@1 d e@2" },
		{ " ,a,,b\n c, ", "a b c" },
		{ "'a', \"{b, c}\"", "a b@1 c@1" },
		{ "cpu/event=1, umask=2/u,b", "cpu/event=1,umask=2/u b" },
		{ "cpu/event=1,name=x/,cpu/name='y, z/',event=2/", "x y, z/" },
		{ "cpu/filename=x/", "cpu/filename=x/" },
		{ "a, a, {b, b}, b", "a b@1" },
		{ "{a, b}, {a, c}, {a}", "a@1 b@1 a#2@2 c@2 a#3@3" },
		{ "p/name=a#2/, a, {a}", "a#2 a a#3@1" },
		{ "{a, b:k, c:u, p/e=1/, sched:sched_switch}:u",
		  "a:u@1 b:ku@1 c:u@1 p/e=1/u@1 sched:sched_switch:u@1" },
		{ "p/name=caf\xe9/", "caf\\xe9" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(event_list_clear) struct event_list list = {};
		struct error error;

		assert_int_equal(event_list_parse(&list, cases[i][0], nullptr, &error), 0);
		assert_names(&list, cases[i][1]);
	}
}

static void a_bad_list_adds_nothing(void **)
{
	static const char *const cases[][2] = {
		{ "a, {b", "'{' is not closed" },
		{ "a, b}", "has no '{'" },
		{ "{a, {b}}", "do not nest" },
		{ "a, { , }", "no event between" },
		{ "{a}b", "after '}'" },
		{ "{a}:", "after '}'" },
		{ "{a '}' b}", "between quotes" },
		{ "a, cpu/event=1", "no closing '/' in 'cpu/event=1'" },
		{ "{cpu/event=1}, p/e/", "no closing '/'" },
		{ "p/name=/", "name= is empty" },
		{ "p/name=first/", "two events are named 'first'" },
	};
	AUTO(event_list_clear) struct event_list list = {};
	struct error error;

	assert_int_equal(event_list_parse(&list, "first", nullptr, &error), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(event_list_parse(&list, cases[i][0], nullptr, &error), -EINVAL);
		if (!strstr(error.message, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], error.message);
		assert_names(&list, "first");
	}
}

static void later_lists_get_groups_of_their_own(void **)
{
	AUTO(event_list_clear) struct event_list list = {};
	struct error error;

	assert_int_equal(event_list_parse(&list, "{a}", nullptr, &error), 0);
	assert_int_equal(event_list_parse_at(&list, "{b,\n\nc}", "f", 7, &error), 0);
	assert_names(&list, "a@1 b@2 c@2");
	assert_null(list.specs[0].origin);
	assert_string_equal(list.specs[1].origin, "f:7");
	assert_string_equal(list.specs[2].origin, "f:9");
}

static void limits_are_exact(void **)
{
	AUTO(event_list_clear) struct event_list list = {};
	char text[EVENT_SPELLING_MAX + 2] = "";
	struct error error;

	memset(text, 'x', EVENT_SPELLING_MAX + 1);
	assert_int_equal(event_list_parse(&list, text, nullptr, &error), -E2BIG);
	assert_int_equal(event_list_parse(&list, text + 1, nullptr, &error), 0);
	for (int i = 1; i <= EVENT_LIST_MAX; i++) {
		sprintf(text, "r%x", i);
		assert_int_equal(event_list_parse(&list, text, nullptr, &error),
				 i < EVENT_LIST_MAX ? 0 : -E2BIG);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_give_names_and_groups),
		cmocka_unit_test(a_bad_list_adds_nothing),
		cmocka_unit_test(later_lists_get_groups_of_their_own),
		cmocka_unit_test(limits_are_exact),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
