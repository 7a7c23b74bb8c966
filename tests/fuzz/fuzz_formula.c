/* Formulas: parsing and evaluation. */
#include <math.h>

#include "config/formula.h"
#include "tests/fuzz/fuzz.h"

static double evaluate(const struct formula *formula, double first)
{
	AUTO_FREE double *inputs = xcalloc(formula->input_count, sizeof(*inputs));
	double value;

	for (size_t i = 0; i < formula->input_count; i++)
		inputs[i] = first * (double)(i + 1);
	value = formula_evaluate(formula, inputs, 0.5);
	assert(!isinf(value));
	return value;
}

static void check_negation(const struct formula *formula, const char *text)
{
	AUTO_FREE char *negated = xasprintf("0 - (%s)", text);
	double value = evaluate(formula, 3), opposite;
	struct formula *other;
	struct error error;

	/* It may have passed the limit of length or nesting. */
	if (formula_parse(&other, negated, &error) < 0)
		return;
	opposite = evaluate(other, 3);
	assert(isnan(value) ? isnan(opposite) : opposite == -value);
	formula_unref(other);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	struct formula *formula;
	struct error error = {};

	if (formula_parse(&formula, text, &error) < 0) {
		assert(error.message[0]);
		return 0;
	}
	for (size_t i = 0; i < formula->input_count; i++) {
		assert(formula->inputs[i][0]);
		for (size_t j = 0; j < i; j++)
			assert(strcmp(formula->inputs[i], formula->inputs[j]) != 0);
	}
	evaluate(formula, 0);
	evaluate(formula, 1e300);
	check_negation(formula, text);
	formula_unref(formula);
	return 0;
}
