/* Runs lookups one at a time, starting with the user who has had the least time. */
#include "daemon/api/methods.h"

static void free_lookup(struct lookup *lookup)
{
	plan_unref(lookup->plan);
	schema_unref(lookup->machine);
	target_unref(lookup->target);
	json_decref(lookup->events);
	free(lookup);
}

static void run_lookup(struct job *job)
{
	struct lookup *lookup = (struct lookup *)job;
	uint64_t start = clock_get_time();

	lookup->result = lookup->run(lookup, &lookup->error);
	lookup->duration_ns = clock_get_time() - start;
}

void api_submit_lookup(struct api *api)
{
	struct session *session, *first = nullptr;

	if (api->has_running_lookup)
		return;
	TAILQ_FOREACH(session, &api->busy, link)
		if (session->state == SESSION_LOOKUP &&
		    (!first || session->peer->paid_until < first->peer->paid_until))
			first = session;
	if (!first || peer_get_delay(first->peer))
		return;
	first->lookup->plan = REF(api->state->plan);
	first->lookup->machine = REF(api_get_machine_schema(api));
	api->has_running_lookup = true;
	monitor_submit_lookup(api->monitor, &first->lookup->job);
}

static void complete_lookup(struct job *job)
{
	struct lookup *lookup = (struct lookup *)job;
	struct session *session = lookup->session;
	struct api *api = lookup->api;

	if (!session) {
		request_clear(&lookup->request);
	} else {
		peer_charge(session->peer, lookup->duration_ns);
		if (lookup->result < 0)
			session_answer(session,
				       json_make_error(lookup->result, lookup->error.message));
		else
			session_run_handler(session, lookup->finish);
		session->lookup = nullptr;
	}
	free_lookup(lookup);
	api->has_running_lookup = false;
	api_submit_lookup(api);
}

int session_wait_for_lookup(struct session *session, int (*run)(struct lookup *, struct error *),
			    method_handler *finish)
{
	session->lookup = NEW(struct lookup, .job = { run_lookup, .complete = complete_lookup },
			      .run = run, .finish = finish, .api = session->api, .session = session,
			      .request = session->request, .access = session->access);
	session_set_state(session, SESSION_LOOKUP);
	api_submit_lookup(session->api);
	return 0;
}

void session_cancel_lookup(struct session *session)
{
	struct lookup *lookup = TAKE(session->lookup);

	if (lookup && lookup->plan) {
		/* It is running, and shares the request's memory. */
		lookup->session = nullptr;
		session->request = (struct request){};
	} else if (lookup) {
		free_lookup(lookup);
	}
}
