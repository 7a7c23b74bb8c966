#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/memory.h"
#include "common/text.h"

static void assert_escaped(const char *text, enum text_use use, const char *expected)
{
	AUTO_FREE char *escaped = text_escaped(text, use);

	assert_string_equal(escaped, expected);
}

static void escapes_what_is_not_utf8(void **)
{
	assert_escaped("é€😀\n", TEXT_AS_UTF8, "é€😀\n");
	assert_escaped("\xff\xe2\x82", TEXT_AS_UTF8, "\\xff\\xe2\\x82");
	/* An overlong form, a surrogate, and a character past the last. */
	assert_escaped("\xc0\xaf", TEXT_AS_UTF8, "\\xc0\\xaf");
	assert_escaped("\xed\xa0\x80", TEXT_AS_UTF8, "\\xed\\xa0\\x80");
	assert_escaped("\xf4\x90\x80\x80", TEXT_AS_UTF8, "\\xf4\\x90\\x80\\x80");
}

static void escapes_what_steers_a_terminal(void **)
{
	assert_escaped("é\033[2J\n", TEXT_FOR_TERMINAL, "é\\x1b[2J\\x0a");
	assert_escaped("\xc2\x9b", TEXT_FOR_TERMINAL, "\\xc2\\x9b");
	assert_escaped("\xe2\x80\xa8", TEXT_FOR_TERMINAL, "\\xe2\\x80\\xa8");
}

static void trims_both_ends(void **)
{
	char padded[] = "\t a b \r\n";
	char blank[] = "  ";

	assert_string_equal(text_trim(padded), "a b");
	assert_string_equal(text_trim(blank), "");
}

static void suggests_only_a_near_word(void **)
{
	struct suggestion near = { .word = "CYLCES" };
	struct suggestion far = { .word = "banana" };

	suggestion_offer(&near, "icicles");
	suggestion_offer(&near, "cycles");
	suggestion_offer(&near, "bus-cycles");
	assert_string_equal(near.best, "cycles");
	suggestion_offer(&far, "cycles");
	assert_string_equal(far.best, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(escapes_what_is_not_utf8),
		cmocka_unit_test(escapes_what_steers_a_terminal),
		cmocka_unit_test(trims_both_ends),
		cmocka_unit_test(suggests_only_a_near_word),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
