#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "common/hash.h"
#include "config/formula.h"

#define SECONDS 0.25

static const struct {
	const char *name;
	double value;
} events[] = {
	{ "a", 12 },   { "page-faults", 7 },          { "cycles:u", 1e10 }, { "cycles#2", 3 },
	{ "zero", 0 }, { "cpu/event=1,umask=2/", 5 }, { "9p:9p_req", 11 },  { "uncounted", NAN },
};

static struct error error;

static double value_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (strcmp(events[i].name, name) == 0)
			return events[i].value;
	fail_msg("'%s' was taken for an input", name);
	return 0;
}

static void assert_gives(const char *text, double expected)
{
	double inputs[ARRAY_SIZE(events)], result;
	struct formula *formula;

	if (formula_parse(&formula, text, &error) < 0)
		fail_msg("%s: %s", text, error.message);
	assert_in_range(formula->input_count, 0, ARRAY_SIZE(events));
	for (size_t i = 0; i < formula->input_count; i++)
		inputs[i] = value_of(formula->inputs[i]);
	result = formula_evaluate(formula, inputs, SECONDS);
	formula_unref(formula);
	if (isnan(expected) ? !isnan(result) : result != expected)
		fail_msg("%s gives %g, not %g", text, result, expected);
}

static void assert_refused(const char *text, const char *cause)
{
	struct formula *formula;

	if (formula_parse(&formula, text, &error) == 0 || !strstr(error.message, cause))
		fail_msg("%.80s: expected '%s', got '%s'", text, cause, error.message);
	assert_null(formula);
}

static void known_answers(void **)
{
	assert_gives("2 + 3 * 4", 14);
	assert_gives("a - 4 - 2", 6);
	assert_gives("a / 4 / 2", 1.5);
	assert_gives("-(a - page-faults) * - -2", -10);
	assert_gives("page-faults / Seconds", 28);
	assert_gives("cycles:u / 1e9 + .5 + 25E-2", 10.75);
	assert_gives("(cpu/event=1, umask=2/) / (cycles#2 - 1)", 2.5);
	assert_gives("a / zero", NAN);
	assert_gives("1 / (1 / zero)", NAN);
	assert_gives("1 / (1e200 * 1e200)", NAN);
	assert_gives("0 * uncounted", NAN);
}

static void inputs_are_distinct_and_copies_share_them(void **)
{
	struct formula *formula;

	assert_int_equal(formula_parse(&formula, "b / (a + b) / seconds", &error), 0);
	formula_unref(REF(formula));
	assert_int_equal(formula->input_count, 2);
	assert_string_equal(formula->inputs[0], "b");
	assert_string_equal(formula->inputs[1], "a");
	assert_true(formula->uses_seconds);
	formula_unref(formula);
}

static void faults_name_their_cause(void **)
{
	static const char *const cases[][2] = {
		{ " ", "empty" },
		{ "a +", "at the end" },
		{ "a * / b", "before '/ b'" },
		{ "()", "before ')'" },
		{ "a b", "one of + - * / before 'b'" },
		{ "(a", "not closed" },
		{ "a)", "no '('" },
		{ "a/b", "space on each side" },
		{ "2*a", "space on each side" },
		{ "a -b", "space on each side" },
		{ "a- b", "space on each side" },
		{ "1-2", "space on each side" },
		{ "0,5", "not a number" },
		{ "1e999", "too large" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(cases[i][0], cases[i][1]);
}

static void limits_are_exact(void **)
{
	char text[FORMULA_LENGTH_MAX + 2] = "";
	char *end = text;
	AUTO_FREE char *deeper = nullptr;

	/* This shape leaves the most values waiting. */
	for (int i = 0; i < FORMULA_NESTING_MAX; i++)
		end = stpcpy(end, "1 + 1 * (");
	memset(stpcpy(end, "1 + 1 * 1"), ')', FORMULA_NESTING_MAX);
	assert_gives(text, FORMULA_NESTING_MAX + 2);
	deeper = xasprintf("(%s)", text);
	assert_refused(deeper, "nest more than");

	memset(text, '-', FORMULA_LENGTH_MAX);
	text[FORMULA_LENGTH_MAX - 1] = 'a';
	assert_gives(text, -12);
	text[FORMULA_LENGTH_MAX] = ' ';
	assert_refused(text, "longer than");
}

static unsigned pick(size_t count)
{
	static uint64_t seed = 1;

	return (unsigned)(hash_mix(seed++) % count);
}

/* Writes a random tree with only the parentheses that it needs, and gives the tree's value. */
static double write_tree(char **end, unsigned depth, unsigned least_binding)
{
	unsigned kind = depth ? pick(7) : 5 + pick(2);
	bool enclosed = kind < 4 && kind / 2 < least_binding;
	double left, right, value;

	if (kind == 6) {
		*end = stpcpy(*end, "seconds");
		return SECONDS;
	}
	if (kind == 5) {
		/* Without the last, which would make most results NAN. */
		unsigned event = pick(ARRAY_SIZE(events) - 1);

		*end = stpcpy(*end, events[event].name);
		return events[event].value;
	}
	if (kind == 4) {
		*end = stpcpy(*end, "-");
		return -write_tree(end, depth - 1, 2);
	}
	*end = stpcpy(*end, enclosed ? "(" : "");
	left = write_tree(end, depth - 1, kind / 2);
	*end = stpcpy(*end, (const char *[]){ " + ", " - ", " * ", "\t/  " }[kind]);
	right = write_tree(end, depth - 1, kind / 2 + 1);
	*end = stpcpy(*end, enclosed ? ")" : "");
	value = (double[]){ left + right, left - right, left * right,
			    right ? left / right : NAN }[kind];
	return isfinite(value) ? value : NAN;
}

static void random_trees_keep_their_value(void **)
{
	for (int i = 0; i < 20000; i++) {
		char text[FORMULA_LENGTH_MAX], *end = text;
		double expected = write_tree(&end, 6, 0);

		assert_gives(text, expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_answers),
		cmocka_unit_test(inputs_are_distinct_and_copies_share_them),
		cmocka_unit_test(faults_name_their_cause),
		cmocka_unit_test(limits_are_exact),
		cmocka_unit_test(random_trees_keep_their_value),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
