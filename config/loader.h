/* What settings and presets share: keys, [event NAME] sections and metrics. Private to config/. */
#pragma once

#include <errno.h>

#include "config/event_list.h"
#include "config/ini.h"
#include "config/keys.h"
#include "config/metric_list.h"

/* Set `path` and `error`, and zero the rest. Each error starts with "PATH:LINE: ". */
struct loader {
	/* Of the file that is being read. */
	const char *path;
	struct error *error;
	/* One for each [event] section. The caller clears it. */
	struct event_list definitions;
	/* The line that last set each of settings_keys, or 0. */
	unsigned set_at[SETTINGS_KEY_MAX];
};

#define FAIL_AT(loader, line, ...)                                                                 \
	(error_set((loader)->error, __VA_ARGS__), loader_locate(loader, line))

/* Puts the place before the error, and returns -EINVAL. */
static inline int loader_locate(struct loader *loader, unsigned line)
{
	return FAIL_IN(loader->error, -EINVAL, "%s:%u", loader->path, line);
}

/* Reads each key into its field of `target`. */
[[nodiscard]] int loader_read_entries(struct loader *loader, enum section_kind kind,
				      const struct ini_section *section, void *target);

[[nodiscard]] int loader_define_event(struct loader *loader, const struct ini_section *section);
/* Letter case does not matter. */
const struct event_spec *loader_find_definition(const struct loader *loader, const char *name);
bool event_excludes_everything(const struct event_spec *spec);

/* `formula` is the entry that holds it, or nullptr for a metric without one. */
[[nodiscard]] int loader_add_metric(struct loader *loader, struct metric_list *metrics,
				    const char *typed, unsigned line,
				    const struct ini_entry *formula);
/* Fails if a metric has the name of an event. */
[[nodiscard]] int loader_check_duplicate_names(struct loader *loader,
					       const struct metric_list *metrics,
					       const struct event_list *events);
