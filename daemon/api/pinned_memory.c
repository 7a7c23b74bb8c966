/* Limits the memory of the snapshots that sessions keep alive. */
#include "daemon/api/methods.h"

constexpr size_t MAX_PINNED_MIB = 256;
constexpr size_t MAX_PINNED_MIB_PER_USER = 64;

/* A watch that keeps up with every interval shares the monitor's snapshots, and pins none. */
static size_t get_pinned_bytes(const struct session *session)
{
	const struct monitor_state *state = session->api->state;
	const struct request *request = &session->request;
	const struct snapshot *start = session->query.start, *mark = session->begin_query.start;
	size_t bytes = mark ? snapshot_get_size(mark->layout) : 0;
	bool is_slow = request->every_ns > state->pool.schedule.interval &&
		       !request_reads_history(request);
	bool is_lagging = session_is_blocked(session) && start && start != state->current &&
			  start != state->previous;

	if (is_slow || is_lagging || (request->method == METHOD_BEGIN && !mark))
		bytes += snapshot_get_size((start ?: state->current)->layout);
	return bytes;
}

bool session_update_pinned(struct session *session)
{
	size_t before = session->pinned_bytes, *user_bytes = &session->peer->pinned_bytes;

	session->pinned_bytes = get_pinned_bytes(session);
	*user_bytes += session->pinned_bytes - before;
	if (session->access != ACCESS_READ)
		return session->pinned_bytes <= before || *user_bytes <= MAX_PINNED_MIB << 20;
	session->api->pinned_bytes += session->pinned_bytes - before;
	return session->pinned_bytes <= before ||
	       (session->api->pinned_bytes <= MAX_PINNED_MIB << 20 &&
		*user_bytes <= MAX_PINNED_MIB_PER_USER << 20);
}

int session_check_pinned(struct session *session, struct error *error)
{
	if (session_update_pinned(session))
		return 0;
	return FAIL(error, -E2BIG,
		    "open 'begin's and watches with 'every_ns' hold too much memory: the limit is "
		    "%zu MiB for a user and %zu MiB for all",
		    MAX_PINNED_MIB_PER_USER, MAX_PINNED_MIB);
}
