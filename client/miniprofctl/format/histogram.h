/* Draws a histogram as bars: of blocks in a UTF-8 locale, and of # in any other. */
#pragma once

#include <jansson.h>

#include "client/miniprofctl/format/number.h"

/* `buckets` is a reply's `histogram`, and `format` formats their bounds. */
void histogram_print(const json_t *buckets, number_formatter *format);
