#include "common/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/memory.h"

/* Returns the character's length, or 0 if it is not UTF-8. mbrtowc() would follow the locale. */
static size_t decode_utf8(const unsigned char *bytes, uint32_t *character)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	*character &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (bytes[i] & 0x3f);
	}
	if (*character < smallest[length] || *character > 0x10ffff ||
	    (*character >= 0xd800 && *character <= 0xdfff))
		return 0;
	return length;
}

static bool steers_terminal(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

void text_escape(const char *text, enum text_use use, char *escaped)
{
	const unsigned char *bytes = (const unsigned char *)text;

	while (*bytes) {
		uint32_t character;
		size_t length = decode_utf8(bytes, &character);

		if (length == 0 || (use == TEXT_FOR_TERMINAL && steers_terminal(character))) {
			escaped += sprintf(escaped, "\\x%02x", *bytes++);
		} else {
			escaped = mempcpy(escaped, bytes, length);
			bytes += length;
		}
	}
	*escaped = '\0';
}

char *text_escaped(const char *text, enum text_use use)
{
	char *escaped = xmalloc(TEXT_ESCAPE_GROWTH * strlen(text) + 1);

	text_escape(text, use, escaped);
	return escaped;
}

bool text_matches(const char *name, const char *pattern)
{
	return !pattern || strcasestr(name, pattern) || fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

char *text_trim(char *text)
{
	static const char blanks[] = " \t\r\n\v\f";

	text += strspn(text, blanks);
	size_t length = strlen(text);
	while (length > 0 && strchr(blanks, text[length - 1]))
		length--;
	text[length] = '\0';
	return text;
}

constexpr size_t LONGEST_WORD = sizeof(((struct suggestion *)nullptr)->best) - 1;

/* Levenshtein distance, blind to letter case. */
static size_t edit_distance(const char *from, const char *to)
{
	size_t row[LONGEST_WORD + 1];
	size_t length = strlen(to);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *from; from++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool differs =
				tolower((unsigned char)*from) != tolower((unsigned char)to[j - 1]);
			size_t replaced = diagonal + differs;

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t length = strlen(suggestion->word);

	if (length > LONGEST_WORD || strlen(candidate) > LONGEST_WORD)
		return;
	size_t distance = edit_distance(suggestion->word, candidate);
	if (distance > MAX(2, length / 2) ||
	    (suggestion->best[0] && distance >= suggestion->distance))
		return;
	suggestion->distance = distance;
	snprintf(suggestion->best, sizeof(suggestion->best), "%s", candidate);
}
