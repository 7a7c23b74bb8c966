/* The sessions' state machine, and the scheduling of their reports. */
#include "daemon/api/methods.h"

void api_init(struct api *api, struct monitor *monitor, void (*reschedule)(void *), void *context)
{
	*api = (struct api){ monitor, monitor_get_state(monitor), reschedule, context,
			     .busy = TAILQ_HEAD_INITIALIZER(api->busy) };
}

void api_clear(struct api *api)
{
	for (int by = 0; by < GROUPING_COUNT; by++)
		report_unref(api->stat_cache[by]);
	for (int i = 0; i < 4; i++)
		report_unref(api->metrics_cache[i / 2][i % 2].report);
}

const struct settings *api_get_settings(const struct api *api)
{
	return monitor_get_settings(api->monitor);
}

void session_set_state(struct session *session, int state)
{
	if (session->state == SESSION_IDLE && state != SESSION_IDLE)
		TAILQ_INSERT_TAIL(&session->api->busy, session, link);
	else if (session->state != SESSION_IDLE && state == SESSION_IDLE)
		TAILQ_REMOVE(&session->api->busy, session, link);
	session->state = state;
}

static void finish_request(struct session *session)
{
	session_set_state(session, SESSION_IDLE);
	peer_dequeue(session->peer, &session->waiter);
	request_clear(&session->request);
	query_clear(&session->query);
	report_unref(TAKE(session->report));
	session_update_pinned(session);
}

int session_answer(struct session *session, struct reply *reply)
{
	finish_request(session);
	session->send(session, reply);
	return 0;
}

int session_confirm(struct session *session, const char *key)
{
	struct reply *reply = reply_new();

	json_begin_reply(reply);
	json_write_flag(reply, key, true);
	return session_answer(session, json_end_reply(reply));
}

void session_run_handler(struct session *session, method_handler *handler)
{
	struct error error;
	int r = handler(session, &error);

	if (r < 0)
		session_answer(session, json_make_error(r, error.message));
}

static void complete_change(struct change_owner *owner, int result, const struct error *error)
{
	struct session *session = CONTAINER_OF(owner, struct session, owner);

	if (result < 0)
		session_answer(
			session,
			json_make_error(result == -E2BIG && session->request.method != METHOD_RELOAD
						? result
						: -EIO,
					error->message));
	else
		session_run_handler(session, session->after_change);
}

int session_wait_for_change(struct session *session, enum change_type type, struct lease lease,
			    method_handler *next)
{
	session_set_state(session, SESSION_CHANGE);
	session->after_change = next;
	monitor_request_change(session->api->monitor, type, lease, &session->owner);
	return 0;
}

/* Starts the session's report if its data is available, and sends it if it is complete. */
static void serve_session(struct session *session)
{
	if (!session->report && !(session->report = session->get_report(session))) {
		if (session->query.is_finished)
			session_confirm(session, "end");
		return;
	}
	if (!session->report->is_started)
		report_step(session->report);
	if (!session->report->is_complete)
		return;
	struct reply *reply = REF(session->report->reply);
	if (session->request.method == METHOD_WATCH) {
		report_unref(TAKE(session->report));
		session->send(session, reply);
	} else {
		session_answer(session, reply);
	}
}

int session_wait_for_report(struct session *session, struct report *(*get_report)(struct session *))
{
	session->request_time = monitor_get_time(session->api->monitor);
	session->get_report = get_report;
	session_set_state(session, SESSION_REPORT);
	serve_session(session);
	if (session->state != SESSION_IDLE)
		session->api->reschedule(session->api->context);
	return 0;
}

static void step_report(struct session *session)
{
	report_step(session->report);
}

static void run_and_charge(struct session *session, void (*run)(struct session *))
{
	uint64_t start = clock_get_time();

	run(session);
	peer_charge(session->peer, clock_get_time() - start);
}

/* The oldest, so that each completes, and the smallest, so that scrapes do not wait for others. */
static void step_reports(struct api *api)
{
	struct session *session, *oldest = nullptr, *smallest = nullptr;

	TAILQ_FOREACH(session, &api->busy, link) {
		if (!session->report || session->report->is_complete)
			continue;
		oldest = oldest ?: session;
		if (!smallest ||
		    session->report->data_point_count < smallest->report->data_point_count)
			smallest = session;
	}
	if (oldest)
		run_and_charge(oldest, step_report);
	if (smallest != oldest)
		run_and_charge(smallest, step_report);
}

void api_run(struct api *api)
{
	api_submit_lookup(api);
	step_reports(api);
	for (struct session *session = TAILQ_FIRST(&api->busy), *next; session; session = next) {
		next = TAILQ_NEXT(session, link);
		if (session->state != SESSION_REPORT || session_is_blocked(session))
			continue;
		if (session->request.method == METHOD_WATCH && !session->report &&
		    peer_is_throttled(session->peer) &&
		    query_is_due(&session->query, api->state, &session->request))
			peer_enqueue(session->peer, &session->waiter);
		else
			run_and_charge(session, serve_session);
	}
}

uint64_t api_get_wake_time(const struct api *api)
{
	uint64_t deadline = UINT64_MAX;
	const struct session *session;

	TAILQ_FOREACH(session, &api->busy, link) {
		enum method method = session->request.method;

		if (session->state != SESSION_REPORT || session_is_blocked(session))
			continue;
		if (session->report)
			return 0;
		/* A scan of the applications has its own wake-up. */
		if (method != METHOD_APPS && (method != METHOD_METRICS || !api->state->previous))
			deadline = MIN(deadline, query_get_deadline(&session->query, api->state,
								    &session->request));
	}
	if (deadline <= api->state->current->timestamp.deadline)
		return 0;
	return deadline == UINT64_MAX ? deadline
				      : monitor_get_interval_time(api->monitor, deadline);
}

static void resume_watch(void *context)
{
	struct session *session = context;

	run_and_charge(session, serve_session);
	session->api->reschedule(session->api->context);
}

void session_begin(struct session *session, struct api *api, enum access access, struct peer *peer,
		   void (*send)(struct session *, struct reply *))
{
	*session = (struct session){ api,
				     send,
				     access,
				     peer,
				     .waiter = { .resume = resume_watch, .context = session },
				     .owner = { complete_change } };
	api->session_count++;
}

void session_end(struct session *session)
{
	if (session->has_changes || session->state == SESSION_CHANGE)
		monitor_release(session->api->monitor, &session->owner);
	session_cancel_lookup(session);
	session_clear_begin(session);
	finish_request(session);
	session->api->session_count--;
}

void session_clear_congestion(struct session *session)
{
	session->is_congested = false;
	if (session->state != SESSION_IDLE)
		session->api->reschedule(session->api->context);
}
