#include "daemon/server/http_route.h"

#include <errno.h>
#include <event2/keyvalq_struct.h>
#include <string.h>

#include "common/text.h"

/* No other method can be reached, and none of these changes anything. */
static const char *const paths[] = { "/metrics", "/stat", "/status", "/plan", "/apps" };

int http_get_status(const struct reply *reply)
{
	switch (reply->error_code) {
	case 0:
		return HTTP_OK;
	case EINVAL:
		return HTTP_BADREQUEST;
	case EACCES:
		return 403;
	case ENOSYS:
	case ENOENT:
	case ESRCH:
	case ERANGE:
		return HTTP_NOTFOUND;
	default:
		return HTTP_INTERNAL;
	}
}

static const char *find_method(const char *path)
{
	for (size_t i = 0; path && i < ARRAY_SIZE(paths); i++)
		if (strcmp(path, paths[i]) == 0)
			return paths[i] + 1;
	return nullptr;
}

/* A parameter is JSON if it can be, except a pattern, which may look like a number. */
static json_t *parse_value(const struct evkeyval *parameter)
{
	json_t *value = nullptr;

	if (strcmp(parameter->key, "pattern") != 0)
		value = json_loads(parameter->value, JSON_DECODE_ANY, nullptr);
	return value ?: json_make_text(parameter->value);
}

static int add_parameters(json_t *request, const char *query, struct error *error)
{
	AUTO(evhttp_clear_headers) struct evkeyvalq parameters;
	const struct evkeyval *parameter;

	if (evhttp_parse_query_str(query, &parameters) < 0)
		return FAIL(error, -EINVAL, "a query is NAME=VALUE&NAME=VALUE...");
	TAILQ_FOREACH(parameter, &parameters, next) {
		AUTO_FREE char *key = text_escaped(parameter->key, TEXT_AS_UTF8);

		if (json_object_get(request, key))
			return FAIL(error, -EINVAL, "'%.64s' is given twice", key);
		json_object_set_new_nocheck(request, key, parse_value(parameter));
	}
	return 0;
}

void http_route_request(struct session *session, const struct evhttp_uri *uri)
{
	const char *method = find_method(evhttp_uri_get_path(uri));
	json_auto_t *request = json_pack("{s:s?}", "method", method);
	struct error error;
	int r = method ? add_parameters(request, evhttp_uri_get_query(uri), &error)
		       : FAIL(&error, -ENOSYS, "try /metrics, /stat, /status, /plan or /apps");

	if (r < 0)
		session->send(session, json_make_error(r, error.message));
	else
		session_handle_json(session, request);
}
