/* The bytes of one reply. Clients that made the same request share them. Main thread only. */
#pragma once

#include <stdint.h>

#include "common/memory.h"

struct reply {
	unsigned references;
	/* The errno of an error reply, or 0. */
	int error_code;
	/* Prometheus's text format, instead of JSON. */
	bool is_text;
	char *data;
	size_t size;
	size_t capacity;
};

struct reply *reply_new(void);
void reply_unref(struct reply *reply);
/* The sum of the sizes of all replies. */
size_t reply_get_memory_usage(void);

void reply_append_bytes(struct reply *reply, const char *bytes, size_t size);
void reply_append_number(struct reply *reply, uint64_t number);
/* For at most 63 bytes that contain no user's text. */
void reply_printf(struct reply *reply, const char *format, ...) PRINTF_LIKE(2, 3);

static inline void reply_append(struct reply *reply, const char *text)
{
	reply_append_bytes(reply, text, __builtin_strlen(text));
}
