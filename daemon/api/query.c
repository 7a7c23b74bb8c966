#include "daemon/api/query.h"

#include <errno.h>

/* The present offset, so that the history keeps its order when the wall clock is set. */
static uint64_t get_unix_offset(const struct monitor_state *state)
{
	struct clock_offsets offsets = state->pool.backend->get_offsets();

	return offsets.wall - offsets.suspended;
}

/* A time before the boot becomes 0. */
static uint64_t convert_unix_ms(const struct monitor_state *state, uint64_t unix_ms)
{
	int64_t time = (int64_t)(unix_ms * NS_PER_MS - get_unix_offset(state));

	return (uint64_t)MAX(time, 0);
}

int query_start(struct query *query, const struct monitor *monitor, const struct request *request,
		struct error *error)
{
	const struct monitor_state *state = monitor_get_state(monitor);
	uint64_t start = history_get_start(&state->history), end = history_get_end(&state->history);

	if (!request_reads_history(request))
		return 0;
	if (!end)
		return FAIL(error, -ERANGE, "the history is %s",
			    !monitor_get_settings(monitor)->history_ns
				    ? "turned off in the settings"
			    : state->history.next
				    ? "empty, as history_memory is too small for one record"
				    : "empty until the first second or interval has ended");
	query->from = request->last_ns ? end - MIN(request->last_ns, end)
				       : convert_unix_ms(state, request->since_ms);
	query->until = request->until_ms ? convert_unix_ms(state, request->until_ms) : end;
	query->until = MIN(query->until, end);
	query->is_clipped = query->from + NS_PER_SEC / 2 < start || request->last_ns > end;
	if (history_find_midpoint(&state->history, query->from) >= query->until)
		return FAIL(error, -ERANGE,
			    "the history has no record in that window; it reaches back %s",
			    duration_format((end - start) / NS_PER_MS * NS_PER_MS).text);
	/* This aligns the periods of a replay with the records. */
	query->from = MAX(query->from, start);
	return 0;
}

void query_clear(struct query *query)
{
	snapshot_unref(query->start);
	*query = (struct query){};
}

static struct window *merge_next_period(struct query *query, const struct monitor_state *state,
					const struct request *request)
{
	uint64_t midpoint = history_find_midpoint(&state->history, query->from);
	uint64_t from = query->from, period = MAX(request->every_ns, 1);

	query->is_finished = midpoint >= query->until;
	if (query->is_finished)
		return nullptr;
	query->from = query->until;
	if (request->method == METHOD_WATCH)
		query->from = MIN(query->until, midpoint - (midpoint - from) % period + period);
	struct window *window = history_merge_records(&state->history, from, query->from);
	window->unix_offset_ns = get_unix_offset(state);
	return window;
}

uint64_t query_get_deadline(const struct query *query, const struct monitor_state *state,
			    const struct request *request)
{
	const struct snapshot *start =
		request->method == METHOD_WATCH ? state->current : state->previous;

	if (query->is_finished || request_reads_history(request))
		return 0;
	if (query->start)
		return query->start->timestamp.deadline + 1 + request->every_ns -
		       MIN(request->every_ns, state->pool.schedule.interval / 2);
	return start && start->timestamp.time > query->lease_time
		       ? 0
		       : state->current->timestamp.deadline + 1;
}

struct window *query_get_next_window(struct query *query, struct monitor *monitor,
				     const struct request *request)
{
	const struct monitor_state *state = monitor_get_state(monitor);
	bool is_per_cpu = grouping_is_per_cpu(request->by);

	if (query->is_finished || !query_is_due(query, state, request))
		return nullptr;
	if (request_reads_history(request))
		return merge_next_period(query, state, request);
	if (request->method != METHOD_WATCH)
		return monitor_get_window(monitor, state->previous, state->current, is_per_cpu);
	struct window *window =
		query->start ? monitor_get_window(monitor, query->start, state->current, is_per_cpu)
			     : nullptr;
	snapshot_assign(&query->start, state->current);
	const struct table *table =
		window ? window_find_table(window, SOURCE_PERF, query->entity_id) : nullptr;
	/* A cgroup may be created again, but a process may not. */
	query->is_finished = table && table->schema->entity.type == ENTITY_PROCESS &&
			     table->schema->entity.is_gone;
	return window;
}
