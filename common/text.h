/* Text that comes from users: names of events, processes, cgroups and counters. */
#pragma once

#include <stddef.h>

enum text_use {
	/* Bytes that are not UTF-8 become \xNN. */
	TEXT_AS_UTF8,
	/* So do control characters, and the marks that reorder a line. */
	TEXT_FOR_TERMINAL,
};

constexpr int TEXT_ESCAPE_GROWTH = 4;

/* `escaped` needs room for TEXT_ESCAPE_GROWTH times the text, and a NUL. */
void text_escape(const char *text, enum text_use use, char *escaped);
/* The same in new memory. */
char *text_escaped(const char *text, enum text_use use);

/* Whether `name` contains `pattern` or matches it as a glob, in any case. nullptr matches all. */
bool text_matches(const char *name, const char *pattern);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* Finds the candidate nearest to a misspelled word. Zero it, set `word`, and offer each one. */
struct suggestion {
	const char *word;
	/* Empty while no candidate is near enough to be the one that was meant. */
	char best[128];
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
