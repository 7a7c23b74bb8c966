/*
 * An INI file as people save it, read whole and with line numbers. What the sections and keys
 * mean is up to the caller. miniprofd.conf(5) gives the syntax.
 */
#pragma once

#include "common/error.h"

constexpr int INI_FILE_MAX_KIB = 256;

struct ini_entry {
	char *key;
	/* Without comments and quotes. It has a '\n' for each further line of the file it spans. */
	char *value;
	/* Where the value starts. */
	unsigned line;
	/* The first line that continues the value, or 0. */
	unsigned continued_at;
};

/* [KIND] or [KIND NAME]. Each heading makes one, even if it repeats or has no entries. */
struct ini_section {
	char *kind;
	/* nullptr if the heading has none. */
	char *name;
	unsigned line;
	struct ini_entry *entries;
	size_t entry_count;
};

struct ini_file {
	struct ini_section *sections;
	size_t section_count;
};

/* The error is "PATH:LINE: cause" or "PATH: cause", and the file is then empty. */
[[nodiscard]] int ini_file_read(struct ini_file *file, const char *path, struct error *error);
void ini_file_clear(struct ini_file *file);

/* The value with spaces for its line ends, in new memory. */
char *ini_value_joined(const struct ini_entry *entry);

/* Compares a key, kind or keyword with its lower-case form, taking '-' for '_'. */
bool ini_word_is(const char *typed, const char *word);
