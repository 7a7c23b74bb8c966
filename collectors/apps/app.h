/* One reading of the applications that use libminiprof. */
#pragma once

#include <sys/types.h>

#include "common/idset.h"
#include "common/segment.h"

/* A counter, or one thing that a region counts or measures. */
struct series {
	/* SEGMENT_HISTOGRAM is SEGMENT_SUM with buckets. */
	enum segment_kind kind;
	/* As the application gave them, so not always UTF-8. */
	char name[SEGMENT_NAME_SIZE];
	char event[SEGMENT_EVENT_SIZE];
	char share_of[SEGMENT_NAME_SIZE];
	/* Only a measure has a sum. */
	struct segment_cell total;
	/* For each node of the reading, in order. nullptr for an ordinary variable. */
	struct segment_cell *nodes;
	/* SEGMENT_BUCKETS counts, or nullptr. */
	uint64_t *buckets;
};

struct app {
	uid_t uid;
	/* From the kernel if possible, otherwise from the segment. */
	pid_t pid;
	bool is_pid_verified;
	bool exited;
	char name[sizeof(((struct segment_header *)0)->program) + 1];
	/* Changes whenever its totals may have been reset. */
	uint64_t incarnation;
	uint64_t dropped;
	/* Sorted: counters by name, then regions by name, each with its calls first. */
	struct series *series;
	size_t series_count;
};

struct skipped_user {
	uid_t uid;
	const char *cause;
};

struct app_reading {
	unsigned references;
	uint64_t time;
	struct idset nodes;
	size_t node_count;
	/* Indexed by CPU: its node's index in `nodes`, or -1. */
	int *node_of;
	int cpu_limit;

	struct app *apps;
	size_t app_count;
	struct skipped_user *skipped;
	size_t skipped_count;
};

void app_reading_unref(struct app_reading *reading);
void app_clear(struct app *app);

/* Sorts the applications, and adds up the files of one process and the series of one name. */
void app_reading_consolidate(struct app_reading *reading);
/* Each returns the one that matches `key`, or nullptr. */
const struct app *app_reading_find(const struct app_reading *reading, const struct app *key);
const struct series *app_find_series(const struct app *app, const struct series *key);

static inline void cell_add(struct segment_cell *sum, struct segment_cell cell)
{
	sum->count += cell.count;
	sum->sum += cell.sum;
}

static inline bool series_is_region(const struct series *series)
{
	return series->kind >= SEGMENT_CALLS;
}
