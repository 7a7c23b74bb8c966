/* Answers requests, whatever their transport. A session is one client's sequence of requests. */
#pragma once

#include "daemon/api/peer.h"
#include "daemon/api/query.h"
#include "daemon/output/report.h"

enum access : uint8_t {
	/* Anyone on the network, who sees only what http_include lists. */
	ACCESS_HTTP,
	ACCESS_READ,
	/* May also change what is counted. */
	ACCESS_CHANGE,
};

struct lookup;

struct session {
	struct api *api;
	/* Receives a reference. It must not end the session or start its next request directly. */
	void (*send)(struct session *session, struct reply *reply);
	enum access access;
	/* Charged for the session's time and memory. */
	struct peer *peer;
	/* The transport sets this while the last reply is still being sent. */
	bool is_congested;
	/* For a watch whose user is throttled. */
	struct peer_waiter waiter;
	size_t pinned_bytes;

	struct change_owner owner;
	/* It holds a lease or a loan. */
	bool has_changes;
	bool has_loan;
	/* Between `begin` and `end`. */
	struct request begin_request;
	struct query begin_query;

	/* What `request` is waiting for. */
	enum { SESSION_IDLE, SESSION_LOOKUP, SESSION_CHANGE, SESSION_REPORT } state;
	struct request request;
	uint64_t request_time;
	struct query query;
	struct lookup *lookup;
	int (*after_change)(struct session *session, struct error *error);
	int (*after_resolution)(struct session *session, struct error *error);
	/* Returns nullptr if the data is not available yet. */
	struct report *(*get_report)(struct session *session);
	struct report *report;
	TAILQ_ENTRY(session) link;
};

struct api {
	struct monitor *monitor;
	const struct monitor_state *state;
	/* Called when api_get_wake_time() may have become earlier. */
	void (*reschedule)(void *context);
	void *context;

	size_t session_count;
	/* The sessions that are not idle. */
	TAILQ_HEAD(, session) busy;
	bool has_running_lookup;
	/* Of the snapshots that unprivileged sessions keep alive. */
	size_t pinned_bytes;
	/* Marks are allowed while this is not too far ahead. */
	uint64_t marks_paid_until;
	/* Reports on the last interval, which are written once for all clients. */
	struct report *stat_cache[GROUPING_COUNT];
	struct metrics_cache {
		struct report *report;
		visibility_mask visibility;
	} metrics_cache[2][2];
};

void api_init(struct api *api, struct monitor *monitor, void (*reschedule)(void *), void *context);
void api_clear(struct api *api);
/* Continues the waiting sessions, for about a millisecond each. */
void api_run(struct api *api);
/* When api_run() has work: 0 for now, UINT64_MAX for never. */
uint64_t api_get_wake_time(const struct api *api);
const struct settings *api_get_settings(const struct api *api);
/* The reply to `plan`, with or without the groups of targets and of added events. */
struct reply *api_describe_plan(const struct plan *plan, bool shows_additions);

void session_begin(struct session *session, struct api *api, enum access access, struct peer *peer,
		   void (*send)(struct session *, struct reply *));
void session_end(struct session *session);
/* These two need an idle session. */
void session_handle_line(struct session *session, const char *line, size_t length);
void session_handle_json(struct session *session, json_t *object);
/* The transport can take a reply again. */
void session_clear_congestion(struct session *session);
/* Updates the size of the snapshots that it keeps alive. False if it grew past a limit. */
bool session_update_pinned(struct session *session);

/* Whether it has state between requests, so that it is not closed for being idle. */
static inline bool session_has_state(const struct session *session)
{
	return session->has_changes || session->begin_query.start;
}

/* Whether its next reply has to wait, for the client or for its user's throttling. */
static inline bool session_is_blocked(const struct session *session)
{
	return session->is_congested || session->waiter.is_waiting;
}
