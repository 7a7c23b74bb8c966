#include "config/ini.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

#define BLANKS " \t"
#define QUOTES "\"'"
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
constexpr size_t FILE_MAX = (size_t)INI_FILE_MAX_KIB * 1024;
constexpr int KEY_MAX = 128;

struct reader {
	struct ini_file *file;
	char *next;
	const char *end;
	unsigned line;
	/* The entry that an indented line would continue, and how far its value has come. */
	struct ini_entry *entry;
	size_t value_length;
	unsigned value_line;
	struct error *error;
};

bool ini_word_is(const char *typed, const char *word)
{
	for (; *typed; typed++, word++)
		if ((*typed == '-' ? '_' : tolower((unsigned char)*typed)) != *word)
			return false;
	return !*word;
}

char *ini_value_joined(const struct ini_entry *entry)
{
	char *text = xstrdup(entry->value);

	for (char *at = text; (at = strchr(at, '\n'));)
		*at = ' ';
	return text;
}

static char *unquote(char *text)
{
	text = text_trim(text);
	char *close = *text && strchr(QUOTES, *text) ? strchr(text + 1, *text) : nullptr;
	if (!close || close[1])
		return text;
	*close = '\0';
	return text + 1;
}

static int cut_comment(char *line, struct error *error)
{
	for (char *at = line; *at; at++) {
		bool after_blank = at == line || strchr(BLANKS, at[-1]);

		if (strchr(QUOTES, *at) && (after_blank || strchr("=,{", at[-1]))) {
			at = strchr(at + 1, *at);
			if (!at)
				return FAIL(error, -EINVAL, "a quote is not closed");
		} else if (*at == '#' && (after_blank || strchr(BLANKS "#", at[1]))) {
			*at = '\0';
			break;
		} else if (*at == ';') {
			/* In "a; b", b could be a comment or the next item of a list. */
			if (!after_blank && at[-1] != ']' && at[1 + strspn(at + 1, BLANKS)])
				return FAIL(error, -EINVAL,
					    "put a space before ';' to start a comment, or use ',' "
					    "to separate items");
			*at = '\0';
			break;
		}
	}
	return 0;
}

/* Byte-order marks may be on any line, since files get joined with cat. */
static char *skip_indentation(char *line, bool *indented)
{
	for (*indented = false;;) {
		if (strncmp(line, UTF8_MARK, strlen(UTF8_MARK)) == 0)
			line += strlen(UTF8_MARK);
		else if (isspace((unsigned char)*line))
			*indented |= isblank((unsigned char)*line++) != 0;
		else
			return line;
	}
}

static int take_line(struct reader *reader, char **line, bool *indented)
{
	char *end = reader->next + strcspn(reader->next, "\r\n");

	reader->line++;
	if (!*end && end < reader->end)
		return FAIL(reader->error, -EINVAL, "a NUL byte: the file must be UTF-8 text");
	*line = reader->next;
	reader->next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
	*end = '\0';

	/* Text pasted from a web page has these, and nobody can see them. */
	for (char *at = *line; (at = strstr(at, NO_BREAK_SPACE));)
		memset(at, ' ', strlen(NO_BREAK_SPACE));
	*line = skip_indentation(*line, indented);
	return cut_comment(*line, reader->error);
}

static int add_section(struct reader *reader, char *heading)
{
	char *close = strchr(heading, ']');

	if (!close)
		return FAIL(reader->error, -EINVAL, "'[' is not closed");
	if (close[1])
		return FAIL(reader->error, -EINVAL, "text after ']': a heading needs its own line");
	*close = '\0';
	char *kind = text_trim(heading + 1);
	char *name = kind + strcspn(kind, BLANKS);
	struct ini_section *section = APPEND(reader->file->sections, reader->file->section_count);
	section->kind = xstrndup(kind, (size_t)(name - kind));
	section->name = *name ? xstrdup(unquote(name)) : nullptr;
	section->line = reader->line;
	reader->entry = nullptr;
	return 0;
}

static void extend_value(struct reader *reader, const char *text)
{
	struct ini_entry *entry = reader->entry;
	size_t old_length = reader->value_length;
	size_t line_ends = old_length ? reader->line - reader->value_line : 0;

	if (old_length == 0)
		entry->line = reader->line;
	else if (!entry->continued_at)
		entry->continued_at = reader->line;
	reader->value_line = reader->line;
	reader->value_length += line_ends + strlen(text);
	entry->value = xresize(entry->value, old_length, reader->value_length + 1, 1);
	memset(entry->value + old_length, '\n', line_ends);
	memcpy(entry->value + old_length + line_ends, text, strlen(text));
}

/* The '=' or ':' after a key. "cpu/event=1/" and "cycles:u" have none. */
static char *find_separator(char *line)
{
	char *at = line + strcspn(line, "=:/,{" QUOTES);

	return *at == '=' || (*at == ':' && strchr(BLANKS, at[1])) ? at : nullptr;
}

/* As in a unit file. One that ends a word is part of a name. */
static bool ends_with_lone_backslash(const char *line)
{
	const char *last = line + strlen(line) - 1;

	return *last == '\\' && (last == line || strchr(BLANKS ",=", last[-1]));
}

static int parse_line(struct reader *reader)
{
	struct ini_file *file = reader->file;
	char *line;
	bool indented;
	int r = take_line(reader, &line, &indented);

	if (r < 0)
		return r;

	line = text_trim(line);
	if (!*line)
		return 0;
	if (ends_with_lone_backslash(line))
		return FAIL(reader->error, -EINVAL,
			    "a '\\' does not continue a line; indent the next line instead");
	if (*line == '[')
		return add_section(reader, line);
	char *separator = find_separator(line);
	if (!separator && indented && reader->entry) {
		extend_value(reader, unquote(line));
		return 0;
	}
	if (!separator || separator == line)
		return FAIL(reader->error, -EINVAL, "expected 'key = value', not '%.80s'%s", line,
			    reader->entry ? " (indent a line that continues a list)" : "");
	char *key_end = separator;
	while (strchr(BLANKS, key_end[-1]))
		key_end--;
	if (key_end - line > KEY_MAX)
		return FAIL(reader->error, -EINVAL, "the key is longer than %d bytes", KEY_MAX);
	if (file->section_count == 0)
		return FAIL(reader->error, -EINVAL, "'%.80s' comes before any [section]", line);
	*key_end = '\0';
	struct ini_section *section = &file->sections[file->section_count - 1];
	reader->entry = APPEND(section->entries, section->entry_count);
	reader->entry->key = xstrdup(text_trim(line));
	reader->value_length = 0;
	extend_value(reader, unquote(separator + 1));
	return 0;
}

/* Reads one byte more than is allowed, if there is one. */
static int read_bytes(const char *path, char *bytes, size_t *size)
{
	FILE *stream = fopen(path, "re");

	if (!stream)
		return -errno;
	*size = fread(bytes, 1, FILE_MAX + 1, stream);
	int r = ferror(stream) ? -errno : 0;
	fclose(stream);
	return r;
}

int ini_file_read(struct ini_file *file, const char *path, struct error *error)
{
	AUTO_FREE char *text = xcalloc(FILE_MAX + 2, 1);
	struct reader reader = { .file = file, .next = text, .error = error };
	size_t size = 0;
	int r = read_bytes(path, text, &size);

	*file = (struct ini_file){};
	if (r < 0)
		return FAIL(error, r, "%s: %s", path, strerror(-r));
	if (size > FILE_MAX)
		return FAIL(error, -EFBIG, "%s: larger than %d KiB", path, INI_FILE_MAX_KIB);
	if (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0)
		return FAIL(error, -EINVAL, "%s:1: the file is UTF-16; save it as UTF-8", path);
	reader.end = text + size;
	while (r == 0 && reader.next < reader.end)
		r = parse_line(&reader);
	if (r == 0)
		return 0;
	ini_file_clear(file);
	return FAIL_IN(error, r, "%s:%u", path, reader.line);
}

void ini_file_clear(struct ini_file *file)
{
	ARRAY_FOREACH(section, file->sections, file->section_count) {
		ARRAY_FOREACH(entry, section->entries, section->entry_count) {
			free(entry->key);
			free(entry->value);
		}
		free(section->entries);
		free(section->kind);
		free(section->name);
	}
	free(file->sections);
	*file = (struct ini_file){};
}
