/* miniprofctl stat: the counts of the last interval, of the history or of a command's run. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/miniprofctl/child.h"
#include "client/miniprofctl/commands/stat/stat.h"
#include "client/miniprofctl/commands/stat/stat_notes.h"
#include "client/miniprofctl/commands/stat/stat_target.h"
#include "client/miniprofctl/connection.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/format/timestamp.h"
#include "client/miniprofctl/reply.h"
#include "common/duration.h"
#include "common/log.h"
#include "common/protocol.h"
#include "common/text.h"

constexpr int64_t HALF_DAY_MS = INT64_C(12) * 3600 * 1000;
/* From this value up, a number without a unit was probably meant as milliseconds, as in perf. */
constexpr int AMBIGUOUS_SECONDS = 100;
#define PID_SEPARATORS ", \t\n"

/* A grouping's option is OPTION_BY plus that grouping. */
enum {
	OPTION_COUNT = OPTION_OWN,
	OPTION_LAST,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_COMM,
	OPTION_CGROUP,
	OPTION_BY
};

static const struct command_option options[] = {
	{ "per-node", OPTION_BY + BY_NODE, nullptr, "one row per NUMA node (the default)" },
	{ "per-socket", OPTION_BY + BY_SOCKET, nullptr, "one row per socket" },
	{ "per-core", OPTION_BY + BY_CORE, nullptr, "one row per core" },
	{ "per-cpu", OPTION_BY + BY_CPU, nullptr, "one row per CPU" },
	{ "system", OPTION_BY + BY_SYSTEM, nullptr, "one row for the whole machine" },
	{ "events", 'e', "EVENTS", "only these events, in this order; may be repeated" },
	{ "interval", 'I', "DURATION",
	  "print again every DURATION, such as 500ms or 10s; with --last or --since, replay the "
	  "history in such steps" },
	{ "count", OPTION_COUNT, "N", "with -I, stop after N times" },
	{ "last", OPTION_LAST, "DURATION", "the history of the last DURATION, such as 5min" },
	{ "since", OPTION_SINCE, "TIME", "the history from TIME, such as 14:00" },
	{ "until", OPTION_UNTIL, "TIME", "with --since, up to TIME instead of now" },
	{ "pid", 'p', "PID[,PID]", "count only these processes" },
	{ "tid", 't', "TID", "count only this thread" },
	{ "comm", OPTION_COMM, "NAME", "count only the processes that have this name now" },
	{ "cgroup", OPTION_CGROUP, "PATH", "count only this cgroup or systemd unit" },
	COMMAND_OPTION_JSON,
	{ "csv", OPTION_CSV, nullptr, "print one CSV record per value" },
	{},
};

/* Each is zero unless its option was given. Complete after check_options(). */
static struct {
	const char *by;
	json_t *events;
	uint64_t every_ns;
	int count;
	/* Whether --last or --since was given. */
	bool is_history;
	uint64_t last_ns;
	int64_t since_ms, until_ms;
	struct target_option target;
} requested;

/* Parsed after all other options, because --until depends on --since. */
static const char *since_text, *until_text;

static int set_grouping(enum grouping by, struct error *error)
{
	if (requested.by && requested.by != grouping_names[by])
		return FAIL(error, -EINVAL, "rows can be by %s or by %s, but not both",
			    requested.by, grouping_names[by]);
	requested.by = grouping_names[by];
	return 0;
}

static int parse_events(const char *list, struct error *error)
{
	if (!requested.events)
		requested.events = json_array();
	if (!*list || json_array_append_new(requested.events, json_string(list)) < 0)
		return FAIL(error, -EINVAL, "-e needs event names in UTF-8, not '%s'", list);
	return 0;
}

static int parse_duration(const char *option, const char *text, uint64_t *ns, struct error *error)
{
	if (duration_parse(text, ns) < 0 || *ns == 0 || *ns > INT64_MAX)
		return FAIL(error, -EINVAL,
			    "%s needs a duration such as 500ms, 10s or 5min, not '%s'", option,
			    text);
	return 0;
}

static int parse_interval(const char *text, struct error *error)
{
	int r = parse_duration("-I", text, &requested.every_ns, error), seconds;

	if (r == 0 && number_parse_int(text, AMBIGUOUS_SECONDS, &seconds) == 0)
		log_warning("-I %d means %s; for milliseconds, write %dms", seconds,
			    duration_format(requested.every_ns).text, seconds);
	return r;
}

static int parse_pids(const char *list, struct error *error)
{
	struct target_option *target = &requested.target;
	AUTO_FREE char *copy = xstrdup(list);

	/* pidof separates pids with spaces, and pgrep with newlines. */
	for (char *rest = text_trim(copy); rest;) {
		size_t i = 0;
		int pid;

		if (number_parse_int(strsep(&rest, PID_SEPARATORS), 1, &pid) < 0)
			return FAIL(error, -EINVAL,
				    "-p needs process ids such as 7 or 7,9, not '%s'", list);
		if (rest)
			rest += strspn(rest, PID_SEPARATORS);
		while (i < target->id_count && target->ids[i] != pid)
			i++;
		if (i == target->id_count)
			*APPEND(target->ids, target->id_count) = pid;
	}
	return 0;
}

static int parse_target(enum target_kind kind, const char *value, struct error *error)
{
	struct target_option *target = &requested.target;
	json_auto_t *utf8 = json_string(value);

	if (target->kind != TARGET_NONE && (target->kind != kind || kind != TARGET_PIDS))
		return FAIL(error, -EINVAL,
			    "choose one target, with one of -p, -t, --comm and --cgroup");
	target->kind = kind;
	target->name = value;
	if (kind == TARGET_PIDS)
		return parse_pids(value, error);
	pid_t *tid = kind == TARGET_THREAD ? APPEND(target->ids, target->id_count) : nullptr;
	if (tid && number_parse_int(value, 1, tid) < 0)
		return FAIL(error, -EINVAL, "-t needs one thread's id, not '%s'", value);
	if (kind == TARGET_NAME && !*value)
		return FAIL(error, -EINVAL, "--comm needs a name");
	if (kind == TARGET_CGROUP && (!*value || !utf8))
		return FAIL(error, -EINVAL, "--cgroup needs a path or a unit in UTF-8, not '%s'",
			    value);
	return 0;
}

static int parse_option(int id, const char *value, struct error *error)
{
	switch (id) {
	case 'e':
		return parse_events(value, error);
	case 'I':
		return parse_interval(value, error);
	case OPTION_COUNT:
		if (number_parse_int(value, 1, &requested.count) < 0)
			return FAIL(error, -EINVAL, "--count needs a positive integer, not '%s'",
				    value);
		return 0;
	case OPTION_LAST:
		return parse_duration("--last", value, &requested.last_ns, error);
	case OPTION_SINCE:
		since_text = value;
		return 0;
	case OPTION_UNTIL:
		until_text = value;
		return 0;
	case 'p':
		return parse_target(TARGET_PIDS, value, error);
	case 't':
		return parse_target(TARGET_THREAD, value, error);
	case OPTION_COMM:
		return parse_target(TARGET_NAME, value, error);
	case OPTION_CGROUP:
		return parse_target(TARGET_CGROUP, value, error);
	default:
		return set_grouping(id - OPTION_BY, error);
	}
}

static int report_bad_time(const char *option, const char *text, struct error *error)
{
	return FAIL(error, -EINVAL,
		    "%s needs a time that exists, such as " TIMESTAMP_EXAMPLES ", not '%s'", option,
		    text);
}

static int resolve_times(struct error *error)
{
	int64_t now_ms = (int64_t)(clock_ns(CLOCK_REALTIME) / NS_PER_MS);
	int64_t *since_ms = &requested.since_ms, *until_ms = &requested.until_ms;

	if (timestamp_parse(since_text, TIMESTAMP_AT_OR_BEFORE, now_ms, now_ms, since_ms) < 0)
		return report_bad_time("--since", since_text, error);
	if (*since_ms > now_ms)
		return FAIL(error, -EINVAL, "--since %s is in the future", since_text);
	if (!until_text)
		return 0;
	if (timestamp_parse(until_text, TIMESTAMP_AT_OR_AFTER, *since_ms, now_ms, until_ms) < 0)
		return report_bad_time("--until", until_text, error);
	if (*until_ms <= *since_ms)
		return FAIL(error, -EINVAL, "--until %s is not after --since %s", until_text,
			    since_text);
	/* A window may cross midnight, but an end far in the future indicates swapped times. */
	if (*until_ms - now_ms > HALF_DAY_MS)
		return FAIL(
			error, -EINVAL,
			"--until %s would be %s, which is in the future; it must follow --since",
			until_text, timestamp_format(*until_ms, TIMESTAMP_DATE).text);
	return 0;
}

static int check_history(const struct invocation *invocation, struct error *error)
{
	enum target_kind target = requested.target.kind;

	if (requested.last_ns && since_text)
		return FAIL(error, -EINVAL, "choose one of --last and --since");
	if (invocation->child)
		return FAIL(error, -EINVAL,
			    "a command's run is its own window, so it takes no --last or --since");
	if (target != TARGET_NONE && target != TARGET_CGROUP)
		return FAIL(error, -EINVAL,
			    "processes have no history; only the machine and the cgroups that the "
			    "settings watch do");
	if (requested.by == grouping_names[BY_CORE] || requested.by == grouping_names[BY_CPU])
		return FAIL(error, -EINVAL,
			    "the history is kept by node, so --per-%s is not available",
			    requested.by);
	return since_text ? resolve_times(error) : 0;
}

static int check_options(const struct invocation *invocation, struct error *error)
{
	if (requested.count && !requested.every_ns)
		return FAIL(error, -EINVAL, "--count needs -I, as in: -I 1s --count %d",
			    requested.count);
	if (until_text && !since_text)
		return FAIL(error, -EINVAL, "--until needs --since");
	if (invocation->child && requested.every_ns)
		return FAIL(error, -EINVAL, "a command's run is one window, so it takes no -I");
	requested.is_history = requested.last_ns || since_text;
	return requested.is_history ? check_history(invocation, error) : 0;
}

struct session {
	struct connection connection;
	const struct invocation *invocation;
	struct stat_target target;
	/* Buffers a replay's table until its last step. */
	struct stat_replay replay;
	long long replies_shown;
};

static void clear_session(struct session *session)
{
	connection_close(&session->connection);
	stat_target_clear(&session->target);
	stat_replay_clear(&session->replay);
}

static int send_request(struct session *session, const char *method, struct error *error)
{
	json_t *request = json_pack("{sssssO*sO*}", "method", method, "by",
				    requested.by ?: grouping_names[BY_NODE], "events",
				    requested.events, "target", session->target.request);

	if (requested.every_ns)
		json_object_set_new(request, "every_ns", json_integer(requested.every_ns));
	if (requested.last_ns)
		json_object_set_new(request, "last_ns", json_integer(requested.last_ns));
	else if (requested.is_history)
		json_object_set_new(request, "since_ms", json_integer(requested.since_ms));
	if (requested.until_ms)
		json_object_set_new(request, "until_ms", json_integer(requested.until_ms));
	return connection_send_request(&session->connection, request, error);
}

/* Estimates the period of the replies to `watch`. */
static int find_period(struct connection *connection, uint64_t *period_ns, struct error *error)
{
	int r = connection_get_interval(connection, period_ns, error);

	if (r < 0)
		return r;
	if (*period_ns > requested.every_ns)
		log_warning("the daemon's interval is %s, so it cannot report every %s; "
			    "to shorten it, set 'interval' in miniprofd.conf",
			    duration_format(*period_ns).text,
			    duration_format(requested.every_ns).text);
	else
		*period_ns = requested.every_ns;
	return 0;
}

/* Prints the date, because a --since slightly after the current time resolves to yesterday. */
static void warn_about_clipping(const json_t *reply)
{
	struct number_text start = timestamp_format(reply_get_start_ms(reply), TIMESTAMP_DATE);

	if (requested.last_ns)
		log_warning("the history reaches back only to %s", start.text);
	else
		log_warning("the history reaches back only to %s, not to %s", start.text,
			    timestamp_format(requested.since_ms, TIMESTAMP_DATE).text);
}

static void print_reply(struct session *session, json_t *reply)
{
	bool first = session->replies_shown == 0;

	if (session->invocation->format == FORMAT_JSON) {
		reply_print_json(reply);
		return;
	}
	if (first && reply_get_flag(reply, "clipped"))
		warn_about_clipping(reply);
	if (session->invocation->format == FORMAT_CSV) {
		if (first)
			stat_csv_print_header();
		stat_csv_print_reply(reply);
	} else if (requested.is_history && requested.every_ns) {
		stat_replay_add_step(&session->replay, reply, requested.events != nullptr);
	} else {
		if (!first)
			putchar('\n');
		stat_print_tables(reply);
		if (first && !session->invocation->child)
			stat_print_kernel_period_note(reply);
		if (first)
			reply_print_uncounted(reply);
	}
}

/* Returns CONNECTION_END after the last reply. */
static int show_next_reply(struct session *session, uint64_t due_ns, struct error *error)
{
	/* The current memory placement does not apply to a window of the history. */
	bool adds_memory = session->target.request && !requested.is_history;
	json_auto_t *reply = nullptr;
	int r = session->invocation->format == FORMAT_JSON && !adds_memory
			? connection_relay_reply(&session->connection, due_ns, error)
			: connection_receive_reply(&session->connection, due_ns, &reply, error);

	if (r != 0 || reply_get_flag(reply, "end"))
		return r < 0 ? r : CONNECTION_END;
	if (adds_memory)
		stat_target_add_memory(&session->target, reply);
	if (reply)
		print_reply(session, reply);
	session->replies_shown++;
	return output_flush(error);
}

static int watch_counts(struct session *session, struct error *error)
{
	uint64_t period_ns = 0;
	/* The history's steps may differ from the current interval; the heading shows them. */
	int r = requested.is_history ? 0 : find_period(&session->connection, &period_ns, error);

	if (r == 0)
		r = send_request(session, "watch", error);
	while (r == 0 && (requested.count == 0 || session->replies_shown < requested.count))
		r = show_next_reply(session, period_ns, error);
	stat_replay_print_table(&session->replay, requested.every_ns);
	if (r == CONNECTION_END && !requested.is_history)
		log_info("the target no longer exists");
	return r < 0 ? r : 0;
}

static int begin_counting(struct session *session, struct error *error)
{
	json_auto_t *reply = nullptr;
	int r = send_request(session, "begin", error)
			?: connection_receive_reply(&session->connection, 0, &reply, error);

	if (r == 0 && !reply_get_flag(reply, "begun"))
		return FAIL(error, -EPROTO, "miniprofd did not begin to count");
	return r;
}

/* Returns the command's status, even if its counts are lost. */
static int count_command(struct session *session, char *const *child, struct error *error)
{
	bool has_run;
	int status = child_run_command(child, &has_run, error);

	if (has_run && (connection_send_method(&session->connection, "end", error) < 0 ||
			show_next_reply(session, 0, error) < 0))
		log_error("no counts for '%s': %s", child[0], error->message);
	return status;
}

static int run_command(const struct invocation *invocation, struct error *error)
{
	AUTO(clear_session)
	struct session session = {
		.connection.fd = -1,
		.invocation = invocation,
		.target.root.fd = -1,
	};
	char *const *child = invocation->child;
	int r = stat_target_resolve(&session.target, &requested.target, error)
			?: connection_open(&session.connection, invocation->socket_path, error);

	if (r == 0 && child)
		r = begin_counting(&session, error);
	if (r < 0)
		return child ? FAIL_IN(error, r, "'%s' was not run", child[0]) : r;
	if (child)
		return count_command(&session, child, error);
	if (requested.every_ns)
		return watch_counts(&session, error);
	return send_request(&session, "stat", error) ?: show_next_reply(&session, 0, error);
}

const struct command stat_command = {
	.name = "stat",
	.allows_child = true,
	.summary = "show the counts of the last interval, the past, or a command's run",
	.options = options,
	.parse_option = parse_option,
	.check_options = check_options,
	.run = run_command,
};
