/* The sections and keys of the settings, and how each value is read. Private to config/. */
#pragma once

#include "common/error.h"

enum section_kind {
	SECTION_DAEMON,
	SECTION_EVENTS,
	SECTION_EVENT,
	SECTION_METRICS,
	SECTION_WATCH,
	SECTION_KIND_COUNT
};

enum key_shape {
	KEY_SCALAR,
	/* May continue on indented lines. */
	KEY_LIST,
	/* May also be given again, and adds up. */
	KEY_ADDITIVE,
};

struct key_value {
	const struct key *key;
	const char *text;
	/* nullptr and 0 for an option. */
	const char *path;
	unsigned line;
};

struct key {
	enum section_kind section;
	const char *name;
	/* Of its field: in struct event_spec for [event NAME], and else in struct settings. */
	size_t offset;
	/* That of an additive key puts the place in its errors; the others give just the cause. */
	int (*parse)(void *field, const struct key_value *value, struct error *error);
	enum key_shape shape;
	/* For an enum: the word for each value. */
	const char *choices[2];
};

constexpr int SETTINGS_KEY_MAX = 64;

extern const struct key settings_keys[];
extern const size_t settings_key_count;

/* For an unknown name, these suggest the nearest one, and return -EINVAL and nullptr. */
int settings_find_section(const char *kind, struct error *error);
const struct key *settings_find_key(enum section_kind section, const char *name,
				    struct error *error);
/* The key, in any section that has no NAME, or nullptr. */
const struct key *settings_find_option(const char *name);
