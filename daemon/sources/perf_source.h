/* Fills a window with the perf counts between two snapshots: a table for each entity. */
#pragma once

#include "daemon/model/window.h"
#include "daemon/sources/snapshot.h"

/* Carries the counts of late samplers from one record to a later one. Starts zeroed. */
struct late_cpus {
	/* Indexed by CPU: the last reading whose counts the records have. */
	struct late_cpu {
		/* nullptr unless the CPU is late. */
		struct snapshot *snapshot;
		uint64_t time;
		/* The start of the record that contains `time`. */
		uint64_t record_start_ns;
	} *cpus;
	size_t count;
};

void late_cpus_clear(struct late_cpus *late_cpus);

/* With `late_cpus`, the window is the next record and also gets late deltas. */
void perf_source_add_tables(struct window *window, struct snapshot *before, struct snapshot *after,
			    struct late_cpus *late_cpus);
