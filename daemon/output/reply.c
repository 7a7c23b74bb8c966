#include "daemon/output/reply.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Small, since a scrape has a buffer for each family, and would touch a page for each. */
constexpr size_t INITIAL_CAPACITY = 256;

static size_t memory_usage;

struct reply *reply_new(void)
{
	return NEW(struct reply, .references = 1);
}

void reply_unref(struct reply *reply)
{
	if (!UNREF(reply))
		return;
	memory_usage -= reply->size;
	free(reply->data);
	free(reply);
}

size_t reply_get_memory_usage(void)
{
	return memory_usage;
}

void reply_append_bytes(struct reply *reply, const char *bytes, size_t size)
{
	if (reply->size + size >= reply->capacity) {
		reply->capacity = MAX(INITIAL_CAPACITY, 2 * (reply->size + size));
		reply->data = xresize(reply->data, reply->capacity, reply->capacity, 1);
	}
	memcpy(reply->data + reply->size, bytes, size);
	reply->size += size;
	memory_usage += size;
}

/* Replies are mostly integers, and printf() would double the time of a scrape. */
void reply_append_number(struct reply *reply, uint64_t number)
{
	char digits[20], *first = digits + sizeof(digits);

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	reply_append_bytes(reply, first, (size_t)(digits + sizeof(digits) - first));
}

void reply_printf(struct reply *reply, const char *format, ...)
{
	char text[64];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	reply_append(reply, text);
}
