#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
}

void error_add_context(struct error *error, const char *format, ...)
{
	struct error cause = *error;
	/* Short, so that a long context cannot push the cause out. */
	char context[sizeof(error->message) / 3];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(context, sizeof(context), format, arguments);
	va_end(arguments);
	error_set(error, "%s: %s", context, cause.message);
}
