/* Regions that measure perf events: their lists of events, and each thread's groups for them. */
#pragma once

#include "client/libminiprof/group.h"
#include "common/segment.h"

struct event_list {
	size_t count;
	/* A hash of the names, never 0. */
	uint64_t key;
	char names[MINIPROF_MAX_EVENTS_][SEGMENT_EVENT_SIZE];
	struct event_code codes[MINIPROF_MAX_EVENTS_];
};

/*
 * Splits `text` into `list`. Returns the number by which threads know the group, or -1 if a name is
 * unknown or a limit is passed.
 */
int miniprof_events_add(const char *text, struct event_list *list);
