/* Lists of events as people write them: "page-faults, {cycles, cpu/event=0xc0,name=x/}". */
#pragma once

#include "common/error.h"
#include "common/idset.h"

constexpr int EVENT_LIST_MAX = 1024;
constexpr int EVENT_SPELLING_MAX = 512;

struct event_spec {
	/*
	 * What it is reported as: the name= term, the [event] section or the text as typed. Valid
	 * UTF-8, and unique in its list: a repeat in another brace group becomes "cycles#2".
	 */
	char *name;
	char *spelling;
	/* "FILE:LINE", or nullptr for an event that is not from a file. */
	char *origin;
	/* Events of one list that share a number other than 0 are counted together. */
	unsigned brace;
	/* Empty: every CPU that is counted at all. */
	struct idset cpus;
	bool exclude_user;
	bool exclude_kernel;
	bool per_node;
};

void event_spec_copy(struct event_spec *copy, const struct event_spec *spec);
void event_spec_clear(struct event_spec *spec);

struct event_list {
	struct event_spec *specs;
	size_t count;
};

/*
 * Appends the events of `text`, or none of them. It checks the shape of the list and not what
 * the names mean. A plain repeat is dropped, and a modifier after a brace goes to each member.
 */
int event_list_parse(struct event_list *list, const char *text, const char *origin,
		     struct error *error);
/* The same, but unless `line` is 0, `origin` is a file, and origins and errors get their line. */
[[nodiscard]] int event_list_parse_at(struct event_list *list, const char *text, const char *origin,
				      unsigned line, struct error *error);
/* Appends a deep copy, and returns it. */
struct event_spec *event_list_add(struct event_list *list, const struct event_spec *spec);
const struct event_spec *event_list_find(const struct event_list *list, const char *name);
void event_list_clear(struct event_list *list);

/* The letters that end "cycles:uk" or "cpu/event=1/uk", or else the end of the spelling. */
const char *event_spelling_modifiers(const char *spelling);
/* The spelling with more modifiers, in new memory. */
char *event_spelling_modified(const char *spelling, const char *modifiers);
