/* Dispatches a request to its method, if the client's access allows it. */
#include "daemon/api/methods.h"

static const struct {
	method_handler *handler;
	enum access required_access;
} methods[METHOD_COUNT] = {
	[METHOD_STAT] = { method_stat, ACCESS_HTTP },
	[METHOD_WATCH] = { method_stat, ACCESS_READ },
	[METHOD_BEGIN] = { method_begin, ACCESS_READ },
	[METHOD_END] = { method_end, ACCESS_READ },
	[METHOD_APPS] = { method_apps, ACCESS_HTTP },
	[METHOD_METRICS] = { method_metrics, ACCESS_HTTP },
	[METHOD_STATUS] = { method_status, ACCESS_HTTP },
	[METHOD_LIST] = { method_list, ACCESS_READ },
	[METHOD_PLAN] = { method_plan, ACCESS_HTTP },
	[METHOD_LEND] = { method_lend, ACCESS_CHANGE },
	[METHOD_RELOAD] = { method_reload, ACCESS_CHANGE },
};

/* An entity type that is not named here is visible only to root and the daemon's user. */
visibility_mask session_get_visibility(const struct session *session)
{
	struct http_include included = { .apps = true, .targets = true };

	if (session->access == ACCESS_CHANGE)
		return (visibility_mask)~0U;
	if (session->access == ACCESS_HTTP)
		included = api_get_settings(session->api)->http_include;
	return VISIBLE(ENTITY_MACHINE) | (included.apps ? VISIBLE(ENTITY_APPLICATION) : 0) |
	       (included.targets ? VISIBLE(ENTITY_CGROUP) | VISIBLE(ENTITY_PROCESS) : 0);
}

/* `result` and `error` come from parsing the session's request. */
static void dispatch_request(struct session *session, int result, struct error *error)
{
	if (result == 0 && session->access < methods[session->request.method].required_access)
		result = FAIL(error, -EACCES,
			      "only root or the daemon's user may change what is counted");
	if (result == 0)
		session_run_handler(session, methods[session->request.method].handler);
	else
		session_answer(session, json_make_error(result, error->message));
}

void session_handle_line(struct session *session, const char *line, size_t length)
{
	struct error error;

	dispatch_request(session, request_parse(&session->request, line, length, &error), &error);
}

void session_handle_json(struct session *session, json_t *object)
{
	struct error error;

	dispatch_request(session, request_parse_json(&session->request, object, &error), &error);
}
