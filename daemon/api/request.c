#include "daemon/api/request.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "common/duration.h"

constexpr uint64_t LONGEST_DURATION_NS = NS_PER_SEC * 86400 * 3650;
constexpr int PATTERN_MAX = 256;
constexpr int TARGET_MAX_PIDS = 1024;
/* Nanoseconds since 1970 fit 63 bits until 2262. */
constexpr uint64_t LATEST_UNIX_MS = INT64_MAX / NS_PER_MS;
#define FOR(method) (1U << METHOD_##method)
static_assert(METHOD_COUNT <= UINT_WIDTH, "a further method needs a wider mask");

static const char *const method_names[METHOD_COUNT] = {
	[METHOD_STAT] = "stat", [METHOD_WATCH] = "watch",     [METHOD_STATUS] = "status",
	[METHOD_LIST] = "list", [METHOD_PLAN] = "plan",       [METHOD_LEND] = "lend",
	[METHOD_APPS] = "apps", [METHOD_METRICS] = "metrics", [METHOD_BEGIN] = "begin",
	[METHOD_END] = "end",   [METHOD_RELOAD] = "reload",
};

/* Returns the index of the value among the names, or -EINVAL. */
static int find_choice(const json_t *value, const char *const *names, int count,
		       struct error *error)
{
	char list[256];
	char *end = list;

	for (int i = 0; i < count; i++)
		if (json_is_string(value) && strcmp(json_string_value(value), names[i]) == 0)
			return i;
	for (int i = 0; i < count; i++)
		end = stpcpy(stpcpy(end, i ? ", " : ""), names[i]);
	return FAIL(error, -EINVAL, "must be one of %s", list);
}

static int read_by(void *output, json_t *value, struct error *error)
{
	int by = find_choice(value, grouping_names, GROUPING_COUNT, error);

	if (by >= 0)
		*(enum grouping *)output = by;
	return by;
}

static int read_events(void *output, json_t *value, struct error *error)
{
	bool is_array = json_is_array(value);

	for (size_t i = 0; i < (is_array ? json_array_size(value) : 1); i++) {
		const char *text = json_string_value(is_array ? json_array_get(value, i) : value);

		if (!text)
			return FAIL(error, -EINVAL, "must be a string or an array of strings");
		if (event_list_parse(output, text, nullptr, error) < 0)
			return -EINVAL;
	}
	return 0;
}

static int read_duration(void *output, json_t *value, struct error *error)
{
	double ns = json_number_value(value);

	if (ns < 1 || ns > (double)LONGEST_DURATION_NS)
		return FAIL(error, -EINVAL, "must be a number of nanoseconds, up to ten years");
	*(uint64_t *)output = (uint64_t)ns;
	return 0;
}

static int read_unix_ms(void *output, json_t *value, struct error *error)
{
	double ms = json_number_value(value);

	if (!json_is_number(value) || ms < 0 || ms > (double)LATEST_UNIX_MS)
		return FAIL(error, -EINVAL, "must be a number of milliseconds since 1970");
	*(uint64_t *)output = (uint64_t)ms ?: 1;
	return 0;
}

static bool add_pid(struct pid_list *list, const json_t *value)
{
	json_int_t pid = json_integer_value(value);

	if (pid < 1 || pid > INT32_MAX || list->count == TARGET_MAX_PIDS)
		return false;
	*APPEND(list->pids, list->count) = (pid_t)pid;
	return true;
}

static int read_target(void *output, json_t *value, struct error *error)
{
	const json_t *pids = json_object_get(value, "pids"), *tid = json_object_get(value, "tid");
	const char *cgroup = json_string_value(json_object_get(value, "cgroup"));
	struct target_spec *spec = output;
	bool is_valid = json_object_size(value) == 1 &&
			(json_array_size(pids) || (cgroup && *cgroup) || add_pid(&spec->ids, tid));

	for (size_t i = 0; is_valid && i < json_array_size(pids); i++)
		is_valid = add_pid(&spec->ids, json_array_get(pids, i));
	if (!is_valid)
		return FAIL(error, -EINVAL,
			    "must have one of \"pids\" (up to %d numbers), \"tid\" and \"cgroup\"",
			    TARGET_MAX_PIDS);
	spec->kind = pids ? TARGET_PROCESSES : tid ? TARGET_THREAD : TARGET_CGROUP;
	spec->cgroup = xstrdup(cgroup);
	return 0;
}

static int read_flag(void *output, json_t *value, struct error *error)
{
	if (!json_is_boolean(value))
		return FAIL(error, -EINVAL, "must be true or false");
	*(bool *)output = json_is_true(value);
	return 0;
}

static int read_pattern(void *output, json_t *value, struct error *error)
{
	if (!json_is_string(value) || json_string_length(value) > PATTERN_MAX)
		return FAIL(error, -EINVAL, "must be a string of up to %d bytes", PATTERN_MAX);
	*(char **)output = xstrdup(json_string_value(value));
	return 0;
}

#define FIELD(name, methods, read) { #name, methods, read, offsetof(struct request, name) }

static const struct field {
	const char *name;
	unsigned methods;
	int (*read)(void *output, json_t *value, struct error *error);
	size_t offset;
} fields[] = {
	FIELD(by, FOR(STAT) | FOR(WATCH) | FOR(BEGIN) | FOR(APPS) | FOR(METRICS), read_by),
	FIELD(events, FOR(STAT) | FOR(WATCH) | FOR(BEGIN), read_events),
	FIELD(target, FOR(STAT) | FOR(WATCH) | FOR(BEGIN), read_target),
	FIELD(last_ns, FOR(STAT) | FOR(WATCH), read_duration),
	FIELD(since_ms, FOR(STAT) | FOR(WATCH), read_unix_ms),
	FIELD(until_ms, FOR(STAT) | FOR(WATCH), read_unix_ms),
	FIELD(every_ns, FOR(WATCH), read_duration),
	FIELD(pattern, FOR(LIST) | FOR(APPS), read_pattern),
	FIELD(histogram, FOR(APPS), read_flag),
};

static int read_field(struct request *request, const char *name, json_t *value, struct error *error)
{
	ARRAY_FOREACH(field, fields, ARRAY_SIZE(fields)) {
		if (strcmp(field->name, name) != 0 || !(field->methods >> request->method & 1))
			continue;
		if (field->read((char *)request + field->offset, value, error) < 0)
			return FAIL_IN(error, -EINVAL, "field '%s'", name);
		return 0;
	}
	return FAIL(error, -EINVAL, "method '%s' has no field '%.64s'",
		    method_names[request->method], name);
}

static int check_combination(const struct request *request, struct error *error)
{
	if (request->method == METHOD_APPS && request->by != BY_SYSTEM && request->by != BY_NODE)
		return FAIL(error, -EINVAL, "applications are shown by system or by node");
	if (request->method == METHOD_METRICS && request->by != BY_NODE && request->by != BY_CPU)
		return FAIL(error, -EINVAL, "metrics are shown by node or by cpu");
	if (request->last_ns && (request->since_ms || request->until_ms))
		return FAIL(error, -EINVAL,
			    "'last_ns' goes with neither 'since_ms' nor 'until_ms'");
	if (request->until_ms && (!request->since_ms || request->until_ms <= request->since_ms))
		return FAIL(error, -EINVAL, "'until_ms' needs an earlier 'since_ms'");
	if (request_reads_history(request) && request->by > BY_NODE)
		return FAIL(error, -EINVAL, "the history is kept by node and socket, not by %s",
			    grouping_names[request->by]);
	return 0;
}

int request_parse_json(struct request *request, json_t *object, struct error *error)
{
	const json_t *name = json_object_get(object, "method");
	int method = find_choice(name, method_names, METHOD_COUNT, error);
	const char *key;
	json_t *value;
	int r = 0;

	*request = (struct request){ .by = method == METHOD_APPS ? BY_SYSTEM : BY_NODE };
	if (!json_is_string(name))
		return FAIL(error, -EINVAL, "a request is an object with a \"method\" string");
	if (method < 0)
		return FAIL_IN(error, -ENOSYS, "unknown method '%.64s'", json_string_value(name));
	request->method = method;
	json_object_foreach(object, key, value)
		if (r == 0 && value != name)
			r = read_field(request, key, value, error);
	if (r == 0)
		r = check_combination(request, error);
	if (r < 0)
		request_clear(request);
	return r;
}

static bool is_blank(const char *line, size_t length)
{
	while (length > 0 &&
	       (line[length - 1] == ' ' || line[length - 1] == '\t' || line[length - 1] == '\r'))
		length--;
	return length == 0;
}

int request_parse(struct request *request, const char *line, size_t length, struct error *error)
{
	json_error_t json_error;

	*request = (struct request){ .method = METHOD_STAT, .by = BY_NODE };
	if (is_blank(line, length))
		return 0;
	json_auto_t *object = json_loadb(line, length, JSON_REJECT_DUPLICATES, &json_error);
	if (!object)
		return FAIL(error, -EINVAL, "not JSON: %s, at byte %d", json_error.text,
			    json_error.position);
	return request_parse_json(request, object, error);
}

void request_clear(struct request *request)
{
	event_list_clear(&request->events);
	target_spec_clear(&request->target);
	free(request->pattern);
	*request = (struct request){};
}
