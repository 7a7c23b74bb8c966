/* Human-readable text on standard output. */
#pragma once

#include "common/error.h"

/* Returns the terminal's width, or 80 if standard output is not a terminal. */
int output_get_width(void);
/* Returns the width of valid UTF-8 `text` in terminal columns. */
int output_measure_text(const char *text);

/* Prints `prefix` and the escaped text, wrapped with a hanging indent. */
void output_print_wrapped(const char *prefix, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fails if anything printed so far could not be written. */
[[nodiscard]] int output_flush(struct error *error);
