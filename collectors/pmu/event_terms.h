/* Parses "event=0xd3,umask=2,edge", and the format files that give each term's bits. */
#pragma once

#include "collectors/pmu/event.h"
#include "common/text.h"

/* The output and the inputs of one call of event_encode(). */
struct event_encoder {
	struct event_encoding *encoding;
	const struct pmu_list *pmus;
	const struct sysroot *root;
	struct error *error;
};

struct term {
	char *name;
	/* 1 for a bare term. */
	uint64_t value;
	bool is_bare;
	/* "term=?": an alias leaves the value to the user. */
	bool needs_value;
};

struct term_list {
	struct term *terms;
	size_t count;
};

/* Appends to an empty list, which is to be cleared even after a failure. Leaves out name=. */
[[nodiscard]] int term_list_parse(struct term_list *list, const char *text, struct error *error);
const struct term *term_list_find(const struct term_list *list, const char *name);
void term_list_clear(struct term_list *list);

/*
 * Replaces the bits that `format` ("config:0-7,32-35") names with the term's value, lowest first.
 * Returns -ERANGE if the value does not fit, and -EOPNOTSUPP for a format that cannot be used.
 */
[[nodiscard]] int term_write_bits(const struct term *term, const char *format,
				  uint64_t config[EVENT_CONFIG_WORDS], struct error *error);
/* 0, 1 or 2 for "config", "config1" or "config2"; otherwise -1. */
int term_find_config_word(const char *name);

/* Rejects a `word` that cannot name a single entry of a sysfs or tracefs directory. */
[[nodiscard]] int event_check_name(const char *word, struct error *error);
/* Sets `error` to "unknown WHAT", with the best suggestion if any, and returns -ENOENT. */
int event_report_unknown(const char *what, const struct suggestion *suggestion,
			 struct error *error);
/* An event_visitor that offers each name to a struct suggestion. */
void event_offer_name(const char *name, const char *kind, void *suggestion);
