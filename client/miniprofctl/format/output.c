#include "client/miniprofctl/format/output.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "common/text.h"

constexpr int DEFAULT_WIDTH = 80;

int output_get_width(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0)
		return DEFAULT_WIDTH;
	return size.ws_col;
}

static int measure_utf8(const char *text)
{
	static locale_t utf8;
	size_t length = strlen(text);
	AUTO_FREE wchar_t *wide = xcalloc(length + 1, sizeof(*wide));

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
	uselocale(utf8);
	int width = mbstowcs(wide, text, length) == (size_t)-1 ? -1 : wcswidth(wide, length);
	uselocale(LC_GLOBAL_LOCALE);
	return width < 0 ? (int)length : width;
}

int output_measure_text(const char *text)
{
	int length = 0;

	/* Loading a locale would add to every start-up, and ASCII does not need one. */
	for (; text[length]; length++)
		if (text[length] & 0x80)
			return measure_utf8(text);
	return length;
}

static void print_words(const char *prefix, char *text)
{
	int indent = output_measure_text(prefix), width = output_get_width(), column = indent;
	char *rest;

	fputs(prefix, stdout);
	for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(nullptr, " ", &rest)) {
		int length = output_measure_text(word);

		if (column > indent && column + 1 + length > width)
			column = printf("\n%*s", indent, "") - 1;
		else if (column > indent)
			column += printf(" ");
		/* An interleaved CPU list is one word, and may break after any comma. */
		for (char *comma; column + length > width && (comma = strchr(word, ','));) {
			AUTO_FREE char *item = xstrndup(word, comma + 1 - word);

			if (column > indent && column + output_measure_text(item) > width)
				column = printf("\n%*s", indent, "") - 1;
			fputs(item, stdout);
			column += output_measure_text(item);
			length -= output_measure_text(item);
			word = comma + 1;
		}
		if (column > indent && column + length > width)
			column = printf("\n%*s", indent, "") - 1;
		fputs(word, stdout);
		column += length;
	}
	putchar('\n');
}

void output_print_wrapped(const char *prefix, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);
	AUTO_FREE char *escaped = text_escaped(text, TEXT_FOR_TERMINAL);
	print_words(prefix, escaped);
}

int output_flush(struct error *error)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return 0;
	clearerr(stdout); /* A failure is reported once. */
	return FAIL(error, -EIO, "cannot write to standard output: %s",
		    errno == EBADF ? "it is closed" : strerror(errno));
}
