/* One request, checked against the table of methods and fields. */
#pragma once

#include <jansson.h>

#include "collectors/system/target.h"
#include "common/protocol.h"
#include "config/event_list.h"

#define REQUEST_MAX_BYTES 16384

enum method {
	METHOD_STAT,
	METHOD_WATCH,
	METHOD_STATUS,
	METHOD_LIST,
	METHOD_PLAN,
	METHOD_LEND,
	METHOD_APPS,
	METHOD_BEGIN,
	METHOD_END,
	METHOD_RELOAD,
	METHOD_METRICS,
	METHOD_COUNT
};

struct request {
	enum method method;
	enum grouping by;
	struct event_list events;
	struct target_spec target;
	/* Each is 0 unless it was given. */
	uint64_t every_ns;
	uint64_t last_ns;
	uint64_t since_ms;
	uint64_t until_ms;
	char *pattern;
	bool histogram;
};

/* Both return -ENOSYS for an unknown method and -EINVAL for any other error. */
int request_parse(struct request *request, const char *line, size_t length, struct error *error);
int request_parse_json(struct request *request, json_t *object, struct error *error);
void request_clear(struct request *request);

static inline bool request_reads_history(const struct request *request)
{
	return request->last_ns || request->since_ms;
}
