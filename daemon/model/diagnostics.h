/* A message for each of some names, such as why an event is unavailable. */
#pragma once

#include <stddef.h>

struct diagnostics {
	struct diagnostic {
		char *name;
		char *text;
	} *items;
	size_t count;
};

/* Does nothing if the name already has a message. */
void diagnostics_add(struct diagnostics *diagnostics, const char *name, const char *text);
void diagnostics_remove(struct diagnostics *diagnostics, const char *name);
void diagnostics_copy(struct diagnostics *diagnostics, const struct diagnostics *from);
const char *diagnostics_find(const struct diagnostics *diagnostics, const char *name);
void diagnostics_clear(struct diagnostics *diagnostics);
