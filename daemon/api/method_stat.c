/* `stat` and `watch`. */
#include "daemon/api/methods.h"
#include "daemon/output/stat_report.h"

struct report *method_stat_make_report(const struct session *session, struct window *window,
				       const struct query *query, const struct request *request)
{
	struct stat_options options = { request->by,
					query->entity_id,
					session_get_visibility(session),
					&request->events,
					request_reads_history(request),
					query->is_clipped };
	struct report **cached = &session->api->stat_cache[request->by], *report;
	/* Only the last interval's window has another owner. */
	bool is_cacheable =
		query->entity_id == MACHINE_ID && !request->events.count && window->references > 1;

	report = is_cacheable && *cached && (*cached)->window == window
			 ? REF(*cached)
			 : stat_report_new(window, &options);
	if (is_cacheable) {
		report_unref(*cached);
		*cached = REF(report);
	}
	window_unref(window);
	return report;
}

static struct report *get_report(struct session *session)
{
	struct window *window =
		query_get_next_window(&session->query, session->api->monitor, &session->request);

	return window ? method_stat_make_report(session, window, &session->query, &session->request)
		      : nullptr;
}

static int start_query(struct session *session, struct error *error)
{
	monitor_advance(session->api->monitor);
	return query_start(&session->query, session->api->monitor, &session->request, error)
		       ?: session_wait_for_report(session, get_report);
}

int method_stat(struct session *session, struct error *error)
{
	return request_resolve(session, start_query, error);
}
