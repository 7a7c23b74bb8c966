#include "daemon/model/diagnostics.h"

#include <string.h>

#include "common/memory.h"
#include "common/text.h"

void diagnostics_add(struct diagnostics *diagnostics, const char *name, const char *text)
{
	if (!diagnostics_find(diagnostics, name))
		*APPEND(diagnostics->items, diagnostics->count) =
			(struct diagnostic){ xstrdup(name), text_escaped(text, TEXT_AS_UTF8) };
}

void diagnostics_remove(struct diagnostics *diagnostics, const char *name)
{
	ARRAY_FOREACH(diagnostic, diagnostics->items, diagnostics->count) {
		if (strcmp(diagnostic->name, name) != 0)
			continue;
		free(diagnostic->name);
		free(diagnostic->text);
		memmove(diagnostic, diagnostic + 1,
			(size_t)(diagnostics->items + --diagnostics->count - diagnostic) *
				sizeof(*diagnostic));
		return;
	}
}

void diagnostics_copy(struct diagnostics *diagnostics, const struct diagnostics *from)
{
	ARRAY_FOREACH(item, from->items, from->count)
		diagnostics_add(diagnostics, item->name, item->text);
}

const char *diagnostics_find(const struct diagnostics *diagnostics, const char *name)
{
	ARRAY_FOREACH(item, diagnostics->items, diagnostics->count)
		if (strcmp(item->name, name) == 0)
			return item->text;
	return nullptr;
}

void diagnostics_clear(struct diagnostics *diagnostics)
{
	ARRAY_FOREACH(item, diagnostics->items, diagnostics->count) {
		free(item->name);
		free(item->text);
	}
	free(diagnostics->items);
	*diagnostics = (struct diagnostics){};
}
