#include "common/protocol.h"

const char *const grouping_names[GROUPING_COUNT] = {
	[BY_SYSTEM] = "system", [BY_SOCKET] = "socket", [BY_NODE] = "node",
	[BY_CORE] = "core",     [BY_CPU] = "cpu",
};

const char *const reason_names[REASON_COUNT] = {
	[REASON_LENT] = "lent",
	[REASON_NOT_SCHEDULED] = "not_scheduled",
	[REASON_GONE] = "gone",
	[REASON_LATE] = "late",
	[REASON_UNSUPPORTED] = "unsupported",
	[REASON_OFFLINE] = "offline",
	[REASON_ISOLATED] = "isolated",
	[REASON_NO_CPUS] = "no_cpus",
};
