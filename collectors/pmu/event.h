/* Encodes one event, in perf's syntax, as arguments for perf_event_open(). */
#pragma once

#include "collectors/pmu/pmu.h"

constexpr int EVENT_CONFIG_WORDS = 3;

struct event_code {
	/* nullptr for an event that takes no counter register and counts on any CPU. */
	const struct pmu *pmu;
	uint32_t type;
	uint64_t config[EVENT_CONFIG_WORDS];
};

struct event_encoding {
	/* One per core type of a hybrid CPU, or per box of an uncore unit. They are summed. */
	struct event_code *codes;
	size_t code_count;
	bool exclude_user;
	bool exclude_kernel;
	/* 1 and nullptr unless sysfs gives them. Clock events have the unit "ns". */
	double scale;
	char *unit;
	/* Why `codes` is empty, for a valid event that this machine cannot count. */
	char *unavailable;
};

/* Fails only if `spelling` is invalid, and then suggests the nearest name. */
[[nodiscard]] int event_encode(struct event_encoding *encoding, const char *spelling,
			       const struct pmu_list *pmus, const struct sysroot *root,
			       struct error *error);
void event_encoding_clear(struct event_encoding *encoding);

/* `kind` is "software", "hardware", "cache", "pmu", "vendor" or "tracepoint". */
typedef void event_visitor(const char *name, const char *kind, void *context);

/* Visits each event name that this machine supports, except perf's aliases. */
void event_visit_names(const struct pmu_list *pmus, const struct sysroot *root,
		       event_visitor *visit, void *context);
