/* `begin` and `end`, which take the two marks of one window. */
#include "daemon/api/methods.h"

/* A mark wakes every CPU. A burst may have as many again, of which half are reserved for root. */
constexpr unsigned MARKS_PER_SECOND = 200;

static int charge_mark(struct session *session, struct error *error)
{
	struct api *api = session->api;
	uint64_t now = monitor_get_time(api->monitor);

	if (api->marks_paid_until >
	    now + (session->access == ACCESS_CHANGE ? NS_PER_SEC : NS_PER_SEC / 2))
		return FAIL(error, -E2BIG,
			    "rate limit exceeded: 'begin' and 'end' allow %u requests per second",
			    MARKS_PER_SECOND);
	api->marks_paid_until = MAX(api->marks_paid_until, now) + NS_PER_SEC / MARKS_PER_SECOND;
	return 0;
}

void session_clear_begin(struct session *session)
{
	request_clear(&session->begin_request);
	query_clear(&session->begin_query);
}

static int take_first_mark(struct session *session, struct error *error)
{
	int r = charge_mark(session, error);

	if (r < 0)
		return r;
	session_clear_begin(session);
	session->begin_request = session->request;
	session->begin_query = session->query;
	session->begin_query.start = monitor_take_mark(session->api->monitor, true);
	session->request = (struct request){};
	return session_confirm(session, "begun");
}

int method_begin(struct session *session, struct error *error)
{
	return request_resolve(session, take_first_mark, error);
}

int method_end(struct session *session, struct error *error)
{
	struct monitor *monitor = session->api->monitor;
	const struct query *query = &session->begin_query;

	int r = query->start ? charge_mark(session, error)
			     : FAIL(error, -EINVAL, "'end' needs a 'begin' on the same connection");

	if (r < 0)
		return r;
	struct snapshot *end = monitor_take_mark(monitor, false);
	session->report = method_stat_make_report(
		session,
		monitor_get_window(monitor, query->start, end,
				   grouping_is_per_cpu(session->begin_request.by)),
		query, &session->begin_request);
	snapshot_unref(end);
	session_clear_begin(session);
	return session_wait_for_report(session, nullptr);
}
