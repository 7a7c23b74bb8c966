#include "common/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"

void out_of_memory(void)
{
	log_error("out of memory");
	_exit(EXIT_FAILURE);
}

static void *checked(void *pointer)
{
	if (!pointer)
		out_of_memory();
	return pointer;
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xresize(void *array, size_t old_count, size_t new_count, size_t size)
{
	char *resized = checked(reallocarray(array, new_count ? new_count : 1, size));

	if (new_count > old_count)
		memset(resized + old_count * size, 0, (new_count - old_count) * size);
	return resized;
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = xmalloc(size);

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return text ? checked(strdup(text)) : nullptr;
}

char *xstrndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	return text;
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}

void *grow_array(void *array, size_t count, size_t size)
{
	/* The capacity is the next power of two, but at least 4, so it need not be stored. */
	if (count == 0 || (count >= 4 && (count & (count - 1)) == 0))
		array = checked(reallocarray(array, count ? 2 * count : 4, size));
	memset((char *)array + count * size, 0, size);
	return array;
}

void close_pointee(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
