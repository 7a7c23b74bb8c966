#include "common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/text.h"

static bool journal;

void log_to_journal(void)
{
	journal = true;
}

/* Does not allocate, since it has to report that memory ran out. */
void log_line(int priority, const char *format, ...)
{
	char message[1024];
	char shown[TEXT_ESCAPE_GROWTH * sizeof(message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	text_escape(message, TEXT_FOR_TERMINAL, shown);
	if (journal)
		fprintf(stderr, "<%d>%s\n", priority, shown);
	else
		fprintf(stderr, "%s: %s\n", program_invocation_short_name, shown);
}
