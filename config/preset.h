/* The events and metrics that suit a CPU model, from data files. */
#pragma once

#include "config/event_list.h"
#include "config/metric_list.h"

struct preset_key {
	/* "intel", "amd", "arm" or "unknown". */
	const char *vendor;
	/* On Arm, the implementer and the part. */
	unsigned family;
	unsigned model;
};

struct preset {
	/* The file's name without its suffix, or nullptr if not even the generic preset exists. */
	char *name;
	/* Every input of the metrics, generic ones such as cycles too. */
	struct event_list events;
	/* In order of preference. */
	struct metric_list metrics;
};

/* `directory` is searched before the installed presets, and may be nullptr. */
[[nodiscard]] int preset_load(struct preset *preset, const struct preset_key *key,
			      const char *directory, struct error *error);
void preset_clear(struct preset *preset);
