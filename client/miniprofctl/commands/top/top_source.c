#include "client/miniprofctl/commands/top/top_source.h"

#include <errno.h>
#include <sys/param.h>

#include "client/miniprofctl/reply.h"
#include "common/duration.h"

constexpr uint64_t RETRY_NS = 500 * NS_PER_MS;
/* How long a reply may be overdue before the values are stale. */
constexpr uint64_t REPLY_TIMEOUT_NS = 3 * NS_PER_SEC;

static uint64_t get_boot_time(void)
{
	return clock_ns(CLOCK_BOOTTIME);
}

static void enter_stage(struct top_source *source, enum top_stage stage, uint64_t ns)
{
	source->stage = stage;
	source->deadline_ns = get_boot_time() + ns;
}

static int request_status(struct top_source *source)
{
	int r = connection_open(&source->nodes, source->path, &source->cause);

	enter_stage(source, TOP_STATUS, REPLY_TIMEOUT_NS);
	return r < 0 ? r : connection_send_method(&source->nodes, "status", &source->cause);
}

/* `stat` replies immediately, whereas the first reply to `watch` takes a whole step. */
static int request_live(struct top_source *source, struct connection *connection, const char *by)
{
	json_t *stat = json_pack("{ssss}", "method", "stat", "by", by);
	json_auto_t *watch = json_pack("{sssssI}", "method", "watch", "by", by, "every_ns",
				       (json_int_t)source->every_ns);

	return connection_send_request(connection, stat, &source->cause)
		       ?: connection_send_request(connection, TAKE(watch), &source->cause);
}

static int handle_status(struct top_source *source, json_t *status)
{
	uint64_t interval_ns = MAX(1, reply_get_integer(status, "interval_ns"));
	uint64_t step_ns = MAX(1, (source->every_ns + interval_ns / 2) / interval_ns) * interval_ns;

	if (step_ns != source->model.step_ns)
		top_model_clear(&source->model);
	source->model.step_ns = step_ns;
	source->interval_ns = interval_ns;
	source->error_text = nullptr;
	enter_stage(source, TOP_HISTORY, REPLY_TIMEOUT_NS);
	return connection_send_request(&source->nodes,
				       json_pack("{sssssIsI}", "method", "watch", "by", "node",
						 "every_ns", (json_int_t)step_ns, "last_ns",
						 (json_int_t)step_ns * TOP_STEPS),
				       &source->cause);
}

static void update_nodes(struct top_source *source, json_t *reply)
{
	top_model_apply_reply(&source->model, TOP_NODES, reply);
	top_model_apply_reply(&source->model, TOP_SOCKETS, reply);
}

/* `reply` is nullptr if the daemon has no history. */
static int handle_history(struct top_source *source, json_t *reply)
{
	if (!reply || reply_get_flag(reply, "end")) {
		enter_stage(source, TOP_LIVE, source->model.step_ns + REPLY_TIMEOUT_NS);
		return request_live(source, &source->nodes, "node");
	}
	/* After a reconnection, the model already has part of the replay. */
	if (reply_get_integer(reply, "time_ms") > source->model.groups[TOP_NODES].time_ms) {
		update_nodes(source, reply);
		top_model_invalidate_values(&source->model);
		source->received_ns = get_boot_time();
	}
	enter_stage(source, TOP_HISTORY, REPLY_TIMEOUT_NS);
	return 0;
}

/* A reload may have shortened the interval. A longer interval causes a timeout instead. */
static bool is_interval_shorter(const struct top_source *source, const json_t *reply)
{
	return reply_get_integer(reply, "time_ms") > source->model.groups[TOP_NODES].time_ms &&
	       reply_get_integer(reply, "interval_ns") < source->interval_ns / 4 * 3;
}

static int handle_live(struct top_source *source, json_t *reply)
{
	bool is_status_stale = is_interval_shorter(source, reply);

	update_nodes(source, reply);
	source->is_current = true;
	source->received_ns = get_boot_time();
	enter_stage(source, TOP_LIVE, source->model.step_ns + REPLY_TIMEOUT_NS);
	if (!is_status_stale)
		return 0;
	connection_close(&source->nodes);
	connection_close(&source->cpus);
	return request_status(source);
}

static int poll_nodes(struct top_source *source)
{
	int r = 0;

	while (r == 0) {
		json_auto_t *reply = nullptr;

		r = connection_poll_reply(&source->nodes, &reply, &source->cause);
		if (source->stage == TOP_HISTORY && (r == 0 || r == -EREMOTEIO))
			r = handle_history(source, reply);
		else if (r == 0)
			r = source->stage == TOP_STATUS ? handle_status(source, reply)
							: handle_live(source, reply);
	}
	return r == -ETIMEDOUT && get_boot_time() < source->deadline_ns ? 0 : r;
}

static int poll_cpus(struct top_source *source)
{
	int r = 0;

	if (source->cpus.fd < 0)
		return connection_open(&source->cpus, source->path, &source->cause)
			       ?: request_live(source, &source->cpus, "cpu");
	while (r == 0) {
		json_auto_t *reply = nullptr;

		r = connection_poll_reply(&source->cpus, &reply, &source->cause);
		if (r == 0)
			top_model_apply_reply(&source->model, TOP_CPUS, reply);
	}
	return r == -ETIMEDOUT ? 0 : r;
}

static const char *describe_error(const struct top_source *source, int cause)
{
	switch (cause) {
	case -ENOENT:
	case -ECONNREFUSED:
	case -ECONNRESET:
		return "no connection to miniprofd";
	case -ETIMEDOUT:
		return "miniprofd does not answer";
	default:
		return source->cause.message;
	}
}

static void handle_disconnection(struct top_source *source, int cause)
{
	connection_close(&source->nodes);
	connection_close(&source->cpus);
	top_model_invalidate_values(&source->model);
	source->is_current = false;
	source->error_text = describe_error(source, cause);
	enter_stage(source, TOP_RETRY, RETRY_NS);
}

void top_source_poll_replies(struct top_source *source, bool needs_cpus)
{
	int r = 0;

	if (!needs_cpus) {
		connection_close(&source->cpus);
		top_group_clear(&source->model.groups[TOP_CPUS]);
	}
	if (source->stage != TOP_RETRY)
		r = poll_nodes(source);
	else if (get_boot_time() >= source->deadline_ns)
		r = request_status(source);
	if (r == 0 && needs_cpus && source->is_current)
		r = poll_cpus(source);
	if (r < 0)
		handle_disconnection(source, r);
}

int top_source_get_age(const struct top_source *source)
{
	if (source->is_current)
		return 0;
	return MIN(TOP_STEPS, 1 + (get_boot_time() - source->received_ns) / source->model.step_ns);
}

int top_source_open(struct top_source *source, const char *path, uint64_t every_ns,
		    struct error *error)
{
	json_auto_t *status = nullptr;

	*source = (struct top_source){
		.path = path, .every_ns = every_ns, .nodes.fd = -1, .cpus.fd = -1
	};
	int r = request_status(source)
			?: connection_receive_reply(&source->nodes, 0, &status, &source->cause);
	if (r == 0)
		r = handle_status(source, status);
	*error = source->cause;
	return r;
}

void top_source_close(struct top_source *source)
{
	connection_close(&source->nodes);
	connection_close(&source->cpus);
	top_model_clear(&source->model);
}
