/* A reply that may be long, and so is written in steps between which other clients are served. */
#pragma once

#include "daemon/model/window.h"
#include "daemon/output/json_writer.h"

/* The first member of each type of report. */
struct report {
	const struct report_type *type;
	unsigned references;
	struct window *window;
	/* An estimate of its size, or SIZE_MAX. */
	size_t data_point_count;
	bool is_started;
	bool is_complete;
	struct reply *reply;
};

struct report_type {
	size_t size;
	/* Writes for about a millisecond, and returns whether the reply is complete. */
	bool (*step)(struct report *report);
	void (*clear)(struct report *report);
};

void *report_new(const struct report_type *type, struct window *window);
void report_unref(struct report *report);
void report_step(struct report *report);
