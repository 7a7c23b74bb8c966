/* Translates a URL to a request of the API, and a reply's error to an HTTP status. */
#pragma once

#include <event2/http.h>

#include "daemon/api/api.h"

/* The session gets one reply, now or later. */
void http_route_request(struct session *session, const struct evhttp_uri *uri);
int http_get_status(const struct reply *reply);
