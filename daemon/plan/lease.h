/* Events that a client has counted in addition to those of the settings. */
#pragma once

#include "collectors/system/target.h"
#include "config/event_list.h"

struct lease {
	/* nullptr for the machine. */
	struct target *target;
	/* Events and metrics. */
	struct event_list names;
	/* The names are defaults, so those that this machine lacks are omitted. */
	bool is_optional;
};
