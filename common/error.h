/*
 * A function that can fail returns 0 or a negative errno. Where a person has to act on the
 * failure, it also fills a struct error, and leaves the logging to its caller.
 */
#pragma once

#include "common/memory.h"

/* The exit status for a bad command line. */
constexpr int EXIT_USAGE = 2;

struct error {
	char message[768];
};

void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "CONTEXT: " before the message. */
void error_add_context(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* return FAIL(error, -EINVAL, "no such event: %s", name); */
#define FAIL(error, code, ...) (error_set(error, __VA_ARGS__), (code))
#define FAIL_IN(error, code, ...) (error_add_context(error, __VA_ARGS__), (code))
