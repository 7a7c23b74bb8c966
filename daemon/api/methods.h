/* Shared by the files of this directory. A transport needs only api.h. */
#pragma once

#include <errno.h>

#include "daemon/api/api.h"

/* A handler fails with a negative errno, or calls one of the session_ functions below. */
typedef int method_handler(struct session *session, struct error *error);
method_handler method_stat, method_begin, method_end, method_apps, method_metrics, method_status,
	method_list, method_plan, method_lend, method_reload;

/* Slow work for a request, on a worker thread. */
struct lookup {
	struct job job;
	/* Uses only the fields below. If it succeeds, `finish` continues on the main thread. */
	int (*run)(struct lookup *lookup, struct error *error);
	method_handler *finish;
	struct api *api;
	/* nullptr once the session has ended. */
	struct session *session;

	struct request request;
	enum access access;
	struct plan *plan;
	struct schema *machine;
	/* Results. */
	struct target *target;
	json_t *events;
	int result;
	struct error error;
	uint64_t duration_ns;
};

/* Each returns 0. The first two end the request; the second with `{"version": 1, KEY: true}`. */
int session_answer(struct session *session, struct reply *reply);
int session_confirm(struct session *session, const char *key);
int session_wait_for_report(struct session *session,
			    struct report *(*get_report)(struct session *));
int session_wait_for_lookup(struct session *session, int (*run)(struct lookup *, struct error *),
			    method_handler *finish);
int session_wait_for_change(struct session *session, enum change_type type, struct lease lease,
			    method_handler *next);

void session_set_state(struct session *session, int state);
/* Runs the handler, and answers with its error if it fails. */
void session_run_handler(struct session *session, method_handler *handler);
/* The entity types that the session may see. */
visibility_mask session_get_visibility(const struct session *session);
/* Starts the next lookup, unless one is running or its user is throttled. */
void api_submit_lookup(struct api *api);
void session_cancel_lookup(struct session *session);
void session_clear_begin(struct session *session);
/* session_update_pinned() for a new request, which fails with -E2BIG. */
int session_check_pinned(struct session *session, struct error *error);

/* Sets the query's entity, has any missing events and target counted, and calls `next`. */
int request_resolve(struct session *session, method_handler *next, struct error *error);
/* Takes over the window. */
struct report *method_stat_make_report(const struct session *session, struct window *window,
				       const struct query *query, const struct request *request);
/* Writes the fields that `plan` and `status` share. */
void method_plan_write_selection(struct reply *reply, const struct plan *plan);

static inline struct schema *api_get_machine_schema(const struct api *api)
{
	return api->state->pool.set.layout->entities[0].schema;
}
