/* What miniprofd and miniprofctl have to agree on. docs/protocol.md describes it. */
#pragma once

#include <stdint.h>

#define PROTOCOL_VERSION 1
#define PROTOCOL_SOCKET_PATH "/run/miniprof/miniprofd.sock"
#define PROTOCOL_SOCKET_VARIABLE "MINIPROF_SOCKET"
#define PROTOCOL_GROUP "miniprof"

enum grouping { BY_SYSTEM, BY_SOCKET, BY_NODE, BY_CORE, BY_CPU, GROUPING_COUNT };

/* Why something was not measured. Where several apply, the first is the one that is named. */
enum reason {
	REASON_LENT,
	REASON_GONE,
	REASON_NOT_SCHEDULED,
	REASON_LATE,
	REASON_UNSUPPORTED,
	REASON_OFFLINE,
	REASON_ISOLATED,
	REASON_NO_CPUS,
	REASON_COUNT,
};

#define REASON_BIT(reason) (1U << (reason))
typedef uint8_t reason_mask;
static_assert(REASON_COUNT <= UINT8_WIDTH, "a further reason needs a wider reason_mask");

extern const char *const grouping_names[GROUPING_COUNT];
extern const char *const reason_names[REASON_COUNT];
