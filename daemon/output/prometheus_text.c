#include "daemon/output/prometheus_text.h"

#include <jansson.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"

constexpr size_t BYTES_PER_MOVE = 64 << 10;

char *label_format_text(const char *key, const char *utf8)
{
	char *label = xmalloc(strlen(key) + 2 * strlen(utf8) + sizeof("=\"\","));
	char *end = stpcpy(stpcpy(label, key), "=\"");

	for (; *utf8; utf8++) {
		if (*utf8 == '\\' || *utf8 == '"' || *utf8 == '\n')
			*end++ = '\\';
		*end++ = (char)(*utf8 == '\n' ? 'n' : *utf8);
	}
	memcpy(end, "\",", sizeof("\","));
	return label;
}

/* Whether the text starts like the escape for a backslash, or for a byte that is not UTF-8. */
static bool resembles_escape(const char *text)
{
	return text[0] == '\\' && text[1] == 'x' &&
	       (strncmp(text + 2, "5c", 2) == 0 ||
		(strspn(text + 2, "89abcdef") > 0 && strspn(text + 3, "0123456789abcdef") > 0));
}

char *label_format_bytes(const char *key, const char *bytes)
{
	AUTO_FREE char *distinct = xmalloc(TEXT_ESCAPE_GROWTH * strlen(bytes) + 1);
	char *end = distinct;

	for (; *bytes; bytes++) {
		*end++ = *bytes;
		if (resembles_escape(bytes))
			end = stpcpy(end, "x5c");
	}
	*end = '\0';
	AUTO_FREE char *utf8 = text_escaped(distinct, TEXT_AS_UTF8);
	return label_format_text(key, utf8);
}

static struct reply *get_section(struct exposition *exposition, const struct family *family)
{
	const char *const heading[] = { "# HELP ",    family->name, " ",
					family->help, "\n# TYPE ",  family->name,
					" ",          family->type, "\n" };

	ARRAY_FOREACH(section, exposition->sections, exposition->section_count)
		if (section->family == family)
			return section->text;
	struct reply *text = reply_new();
	*APPEND(exposition->sections, exposition->section_count) = (struct section){ family, text };
	for (size_t i = 0; i < ARRAY_SIZE(heading); i++)
		reply_append(text, heading[i]);
	return text;
}

/* A count keeps all its digits. */
static void append_value(struct reply *text, double value)
{
	reply_append(text, " ");
	if (value >= 0 && value < 0x1p64 && value == trunc(value))
		reply_append_number(text, (uint64_t)value);
	else
		reply_printf(text, "%.15g", value);
	reply_append(text, "\n");
}

void exposition_add_part(struct exposition *exposition, const struct family *family,
			 const char *suffix, const char *const *labels, double value)
{
	bool has_labels = false;

	if (!isfinite(value))
		return;
	struct reply *text = get_section(exposition, family);
	size_t start = text->size;
	reply_append(text, family->name);
	reply_append(text, suffix);
	for (; *labels; labels++) {
		if (!**labels)
			continue;
		if (!has_labels)
			reply_append(text, "{");
		has_labels = true;
		reply_append(text, *labels);
	}
	if (has_labels)
		text->data[text->size - 1] = '}';
	append_value(text, value);
	exposition->size += text->size - start;
}

static void append_escaped(struct reply *reply, const char *bytes, size_t size)
{
	json_auto_t *string = json_stringn_nocheck(bytes, size);
	AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);

	reply_append_bytes(reply, quoted + 1, strlen(quoted) - 2);
}

bool exposition_move(struct exposition *exposition, struct reply *reply, bool is_json)
{
	for (size_t work = 0; exposition->moved_sections < exposition->section_count;) {
		struct section *section = &exposition->sections[exposition->moved_sections];
		const char *first = section->text->data + exposition->moved_bytes;
		size_t left = section->text->size - exposition->moved_bytes;
		/* Whole lines, so that no character is split. */
		const char *last = rawmemchr(first + MIN(left, BYTES_PER_MOVE) - 1, '\n');
		size_t size = (size_t)(last + 1 - first);

		if (work >= BYTES_PER_MOVE)
			return false;
		(is_json ? append_escaped : reply_append_bytes)(reply, first, size);
		work += size;
		exposition->moved_bytes += size;
		if (size == left) {
			reply_unref(TAKE(section->text));
			exposition->moved_sections++;
			exposition->moved_bytes = 0;
		}
	}
	return true;
}

void exposition_clear(struct exposition *exposition)
{
	for (size_t i = 0; i < exposition->section_count; i++)
		reply_unref(exposition->sections[i].text);
	free(exposition->sections);
	*exposition = (struct exposition){};
}
