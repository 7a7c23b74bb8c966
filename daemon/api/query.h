/* The sequence of windows that answers one `stat` or `watch`, live or from the history. */
#pragma once

#include "daemon/api/request.h"
#include "daemon/monitor/monitor.h"

/* Starts zeroed. */
struct query {
	uint64_t entity_id;
	/* A live window must start after this, when its events were opened. */
	uint64_t lease_time;
	/* Of a watch's next window, or the mark of `begin`. */
	struct snapshot *start;
	/* The remaining range of the history. */
	uint64_t from;
	uint64_t until;
	bool is_clipped;
	bool is_finished;
};

/* Fails if the request's range is not in the history. */
[[nodiscard]] int query_start(struct query *query, const struct monitor *monitor,
			      const struct request *request, struct error *error);
void query_clear(struct query *query);
/* A new reference, or nullptr if the next window has not ended or there is none. */
struct window *query_get_next_window(struct query *query, struct monitor *monitor,
				     const struct request *request);
/* The earliest end of an interval at which the query makes progress. 0 for now. */
uint64_t query_get_deadline(const struct query *query, const struct monitor_state *state,
			    const struct request *request);

static inline bool query_is_due(const struct query *query, const struct monitor_state *state,
				const struct request *request)
{
	return state->current->timestamp.deadline >= query_get_deadline(query, state, request);
}
