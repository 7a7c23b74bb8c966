/* Arithmetic over event counts: "1000 * cache-misses / instructions". */
#pragma once

#include <stdatomic.h>

#include "common/error.h"

constexpr int FORMULA_LENGTH_MAX = 4096;
constexpr int FORMULA_NESTING_MAX = 32;

/* It never changes once parsed, so copies share it. */
struct formula {
	atomic_uint references;
	char *text;
	/* The distinct event names in it. */
	char **inputs;
	size_t input_count;
	bool uses_seconds;
	struct formula_step *steps;
	size_t step_count;
};

/* It checks the syntax, which miniprofd.conf(5) gives, and not what the names mean. */
[[nodiscard]] int formula_parse(struct formula **formula, const char *text, struct error *error);
/* Accepts nullptr. */
void formula_unref(struct formula *formula);
/* `inputs` holds a value for each name. NAN if any step divides by zero or is not finite. */
double formula_evaluate(const struct formula *formula, const double *inputs, double seconds);
