/* Updates top's model without blocking, and reconnects after losing the daemon. */
#pragma once

#include "client/miniprofctl/commands/top/top_model.h"
#include "client/miniprofctl/connection.h"

/* The reply that the `nodes` connection awaits, in the order of the requests. */
enum top_stage : unsigned char { TOP_RETRY, TOP_STATUS, TOP_HISTORY, TOP_LIVE };

struct top_source {
	const char *path;
	/* The requested update period. */
	uint64_t every_ns;
	/* Rows by CPU cost the daemon more, so they are requested only while displayed. */
	struct connection nodes, cpus;
	enum top_stage stage;
	/* On CLOCK_BOOTTIME: when the stage times out, and when the last values arrived. */
	uint64_t deadline_ns, received_ns;
	bool is_current;
	/* Why the values are stale, or nullptr. */
	const char *error_text;
	struct error cause;
	/* The daemon's interval, from its last status reply. */
	json_int_t interval_ns;
	struct top_model model;
};

/* Blocks until the first reply. `source` needs top_source_close() even after a failure. */
[[nodiscard]] int top_source_open(struct top_source *source, const char *path, uint64_t every_ns,
				  struct error *error);
void top_source_close(struct top_source *source);
/* Call it when either connection is readable, and about once a second. */
void top_source_poll_replies(struct top_source *source, bool needs_cpus);
/* Returns the age of the model's newest step, in steps: 0 while it is current. */
int top_source_get_age(const struct top_source *source);
