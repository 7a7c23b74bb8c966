#include "client/miniprofctl/sudo.h"

#include <string.h>

#include "common/memory.h"
#include "common/protocol.h"

constexpr size_t MAX_SUGGESTION_LENGTH = 400;

static char *quote_word(const char *text)
{
	char *quoted = xmalloc(strlen("'\\''") * strlen(text) + sizeof("''")), *end = quoted;

	if (*text && !strpbrk(text, " \t\n!\"#$&'()*;<>?[\\]^`{|}~"))
		return memcpy(quoted, text, strlen(text) + 1);
	for (*end++ = '\''; *text; text++)
		end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
	stpcpy(end, "'");
	return quoted;
}

/* sudo drops the socket's environment variable, so the path is passed as an option. */
char *sudo_format_command(char *const *argv, const char *socket_path)
{
	AUTO_FREE char *program = quote_word(argv[0]), *socket = quote_word(socket_path);
	char *line = strcmp(socket, PROTOCOL_SOCKET_PATH) == 0
			     ? xasprintf("sudo %s", program)
			     : xasprintf("sudo %s --socket %s", program, socket);

	while (*++argv && strlen(line) < MAX_SUGGESTION_LENGTH) {
		AUTO_FREE char *start = line, *word = quote_word(*argv);

		line = xasprintf("%s %s", start, word);
	}
	if (*argv) {
		AUTO_FREE char *start = line;

		line = xasprintf("%s ...", start);
	}
	return line;
}
