#include "daemon/api/methods.h"
#include "daemon/output/apps_report.h"

static struct report *get_report(struct session *session)
{
	const struct request *request = &session->request;
	struct window *window =
		monitor_get_apps(session->api->monitor, session->request_time, true);

	return window ? apps_report_new(window, request->pattern, request->by == BY_NODE,
					request->histogram)
		      : nullptr;
}

int method_apps(struct session *session, struct error *error)
{
	if (!(session_get_visibility(session) & VISIBLE(ENTITY_APPLICATION)))
		return FAIL(error, -EACCES, "the daemon's http_include does not list apps");
	return session_wait_for_report(session, get_report);
}
