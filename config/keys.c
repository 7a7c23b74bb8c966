#include "config/keys.h"

#include <ctype.h>
#include <errno.h>
#include <stdckdint.h>
#include <string.h>
#include <sys/un.h>

#include "common/duration.h"
#include "common/text.h"
#include "config/ini.h"
#include "config/settings.h"

constexpr int MAX_WATCHED_CGROUPS = 64;
constexpr uint64_t LARGEST_SIZE = UINT64_C(64) << 30;
constexpr uint64_t SHORTEST_PERIOD = NS_PER_MS;
constexpr uint64_t LONGEST_PERIOD = 3600 * NS_PER_SEC;
constexpr int FREE_COUNTERS_MAX = 31;
constexpr size_t SOCKET_PATH_MAX = sizeof(((struct sockaddr_un *)nullptr)->sun_path) - 1;

static int bad_value(const struct key_value *value, const char *expected, struct error *error)
{
	return FAIL(error, -EINVAL, "expected %s, not '%.80s'", expected, value->text);
}

/* 1 for yes, 0 for no, and -1 for a word that is neither. */
static int flag_of(const char *text)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (ini_word_is(text, words[i]))
			return i % 2;
	return -1;
}

static int parse_path(void *field, const struct key_value *value, struct error *error)
{
	char **path = field;

	if (!*value->text)
		return bad_value(value, "a path", error);
	free(*path);
	*path = xstrdup(value->text);
	return 0;
}

static int parse_socket(void *field, const struct key_value *value, struct error *error)
{
	if (strlen(value->text) > SOCKET_PATH_MAX)
		return FAIL(error, -EINVAL, "a socket's path has at most %zu bytes",
			    SOCKET_PATH_MAX);
	return parse_path(field, value, error);
}

static int parse_period(void *field, const struct key_value *value, struct error *error)
{
	uint64_t *ns = field;

	if (duration_parse(value->text, ns) < 0 || *ns < SHORTEST_PERIOD || *ns > LONGEST_PERIOD)
		return bad_value(value, "a duration from 1ms to 1h", error);
	return 0;
}

static int parse_history(void *field, const struct key_value *value, struct error *error)
{
	if (flag_of(value->text) == 0)
		*(uint64_t *)field = 0;
	else if (duration_parse(value->text, field) < 0)
		return bad_value(value, "a duration, or off", error);
	return 0;
}

static int parse_size(void *field, const struct key_value *value, struct error *error)
{
	static const struct {
		const char *name;
		uint64_t bytes;
	} units[] = { { "k", 1 << 10 }, { "kib", 1 << 10 }, { "kb", 1000 },
		      { "m", 1 << 20 }, { "mib", 1 << 20 }, { "mb", 1000000 },
		      { "g", 1 << 30 }, { "gib", 1 << 30 }, { "gb", 1000000000 } };
	char *unit;
	uint64_t number = strtoull(value->text, &unit, 10), bytes;

	for (size_t i = 0; number && i < ARRAY_SIZE(units); i++)
		if (ini_word_is(unit + strspn(unit, " \t"), units[i].name) &&
		    !ckd_mul(&bytes, number, units[i].bytes) && bytes <= LARGEST_SIZE) {
			*(size_t *)field = bytes;
			return 0;
		}
	return bad_value(value, "a whole number with a unit, such as 32MB, up to 64G", error);
}

/* A watched cgroup need not exist yet, so a name that never can would be waited for in silence. */
static const char *find_cgroup_fault(const char *name)
{
	AUTO_FREE char *enclosed = xasprintf("/%s/", name);

	if (strpbrk(name, "*?"))
		return "has a wildcard; name each cgroup in full, or the slice above them";
	if (strchr("[{", name[0]))
		return "starts with a bracket; a list needs only commas";
	if (strstr(enclosed, "/../"))
		return "has '..'; give its path from the top of the cgroup tree";
	return nullptr;
}

static int parse_cgroups(void *field, const struct key_value *value, struct error *error)
{
	AUTO_FREE char *copy = xstrdup(value->text);
	struct name_list *list = field;
	char *rest = copy, *name;

	while ((name = strtok_r(rest, ", \t\n\"'", &rest))) {
		const char *fault = find_cgroup_fault(name);

		if (fault)
			return FAIL(error, -EINVAL, "%s:%u: '%.80s' %s", value->path, value->line,
				    name, fault);
		if (list->count == MAX_WATCHED_CGROUPS)
			return FAIL(error, -E2BIG, "%s:%u: more than %d cgroups", value->path,
				    value->line, MAX_WATCHED_CGROUPS);
		*APPEND(list->names, list->count) = xstrdup(name);
	}
	return 0;
}

static int parse_choice(void *field, const struct key_value *value, struct error *error)
{
	const char *const *choices = value->key->choices;
	bool is_second = ini_word_is(value->text, choices[1]);

	if (!is_second && !ini_word_is(value->text, choices[0]))
		return FAIL(error, -EINVAL, "expected %s or %s, not '%.80s'", choices[0],
			    choices[1], value->text);
	*(unsigned *)field = is_second;
	return 0;
}

static int parse_free_counters(void *field, const struct key_value *value, struct error *error)
{
	char *end;
	unsigned long count = strtoul(value->text, &end, 10);

	if (!isdigit((unsigned char)*value->text) || *end || count > FREE_COUNTERS_MAX)
		return FAIL(error, -EINVAL, "expected a number from 0 to %d, not '%.80s'",
			    FREE_COUNTERS_MAX, value->text);
	*(unsigned *)field = (unsigned)count;
	return 0;
}

static int parse_flag(void *field, const struct key_value *value, struct error *error)
{
	int flag = flag_of(value->text);

	if (flag < 0)
		return bad_value(value, "yes or no", error);
	*(bool *)field = flag;
	return 0;
}

static int parse_cpus(void *field, const struct key_value *value, struct error *error)
{
	if (idset_parse(field, value->text) < 0)
		return bad_value(value, "a list of CPUs such as 0-3,8", error);
	return 0;
}

/* An empty filter would come to mean every CPU. */
static int parse_cpu_filter(void *field, const struct key_value *value, struct error *error)
{
	int r = parse_cpus(field, value, error);

	if (r == 0 && idset_is_empty(field))
		return FAIL(error, -EINVAL, "names no CPU; leave the key out to count on all");
	return r;
}

static int parse_http(void *field, const struct key_value *value, struct error *error)
{
	if (!*value->text || flag_of(value->text) == 0)
		memset(field, 0, sizeof(struct http_address));
	else if (http_address_parse(field, value->text) < 0)
		return bad_value(value, "off, PORT, IPV4:PORT or [IPV6]:PORT", error);
	return 0;
}

static int parse_http_include(void *field, const struct key_value *value, struct error *error)
{
	struct http_include *include = field;
	AUTO_FREE char *words = xstrdup(value->text);

	for (char *rest = words, *word; (word = strsep(&rest, ", \t\n"));) {
		if (ini_word_is(word, "apps"))
			include->apps = true;
		else if (ini_word_is(word, "targets"))
			include->targets = true;
		else if (*word)
			return bad_value(value, "apps, targets or both", error);
	}
	return 0;
}

static int parse_events(void *field, const struct key_value *value, struct error *error)
{
	return event_list_parse_at(field, value->text, value->path, value->line, error);
}

static int parse_spec(void *field, const struct key_value *value, struct error *error)
{
	AUTO(event_list_clear) struct event_list list = {};
	struct event_spec *spec = field;
	int r = event_list_parse(&list, value->text, nullptr, error);

	if (r < 0)
		return r;
	if (list.count != 1 || list.specs[0].brace)
		return bad_value(value, "one event", error);
	spec->spelling = TAKE(list.specs[0].spelling);
	/* A misspelling is found later, and should point here rather than at the heading. */
	spec->origin = xasprintf("%s:%u", value->path, value->line);
	return 0;
}

static const char *const section_names[SECTION_KIND_COUNT] = {
	[SECTION_DAEMON] = "daemon",   [SECTION_EVENTS] = "events", [SECTION_EVENT] = "event",
	[SECTION_METRICS] = "metrics", [SECTION_WATCH] = "watch",
};

#define SETTING(section, key, field)                                                               \
	SECTION_##section, key, .offset = offsetof(struct settings, field)
#define EVENT(field) SECTION_EVENT, #field, .offset = offsetof(struct event_spec, field)

const struct key settings_keys[] = {
	{ SETTING(DAEMON, "socket", socket_path), parse_socket },
	{ SETTING(DAEMON, "interval", interval_ns), parse_period },
	{ SETTING(DAEMON, "slice", slice_ns), parse_period },
	{ SETTING(DAEMON, "rotate", rotate), parse_choice, .choices = { "auto", "always" } },
	{ SETTING(DAEMON, "scaling", scaling), parse_choice, .choices = { "time", "activity" } },
	{ SETTING(DAEMON, "backend", backend), parse_choice, .choices = { "perf", "msr" } },
	{ SETTING(DAEMON, "free_counters", free_counters), parse_free_counters },
	{ SETTING(DAEMON, "presets", presets), parse_path },
	{ SETTING(DAEMON, "keep_exited", keep_exited_ns), parse_period },
	{ SETTING(DAEMON, "idle_timeout", idle_timeout_ns), parse_period },
	{ SETTING(DAEMON, "stall_timeout", stall_timeout_ns), parse_period },
	{ SETTING(DAEMON, "history", history_ns), parse_history },
	{ SETTING(DAEMON, "history_memory", history_bytes), parse_size },
	{ SETTING(DAEMON, "isolated_cpus", isolated_cpus), parse_cpus, KEY_LIST },
	{ SETTING(DAEMON, "http", http), parse_http },
	{ SETTING(DAEMON, "http_include", http_include), parse_http_include, KEY_LIST },
	{ SETTING(EVENTS, "count", events), parse_events, KEY_ADDITIVE },
	{ SETTING(EVENTS, "also", events), parse_events, KEY_ADDITIVE },
	{ SETTING(WATCH, "cgroups", watch_cgroups), parse_cgroups, KEY_ADDITIVE },
	{ SETTING(WATCH, "events", watch_events), parse_events, KEY_ADDITIVE },
	{ SECTION_EVENT, "spec", .parse = parse_spec },
	{ EVENT(cpus), parse_cpu_filter, KEY_LIST },
	{ EVENT(exclude_user), parse_flag },
	{ EVENT(exclude_kernel), parse_flag },
	{ EVENT(per_node), parse_flag },
};
const size_t settings_key_count = ARRAY_SIZE(settings_keys);
static_assert(ARRAY_SIZE(settings_keys) <= SETTINGS_KEY_MAX, "raise SETTINGS_KEY_MAX");

static int unknown(const char *what, const struct suggestion *suggestion, struct error *error)
{
	if (suggestion->best[0])
		return FAIL(error, -EINVAL, "unknown %s '%.80s'; did you mean '%s'?", what,
			    suggestion->word, suggestion->best);
	return FAIL(error, -EINVAL, "unknown %s '%.80s'; see miniprofd.conf(5)", what,
		    suggestion->word);
}

int settings_find_section(const char *kind, struct error *error)
{
	struct suggestion suggestion = { .word = kind };

	for (int i = 0; i < SECTION_KIND_COUNT; i++) {
		if (ini_word_is(kind, section_names[i]))
			return i;
		suggestion_offer(&suggestion, section_names[i]);
	}
	return unknown("section", &suggestion, error);
}

const struct key *settings_find_key(enum section_kind section, const char *name,
				    struct error *error)
{
	struct suggestion suggestion = { .word = name };
	const struct key *elsewhere = nullptr;

	ARRAY_FOREACH(key, settings_keys, settings_key_count) {
		if (key->section == section)
			suggestion_offer(&suggestion, key->name);
		if (!ini_word_is(name, key->name))
			continue;
		if (key->section == section)
			return key;
		elsewhere = key;
	}
	if (elsewhere)
		error_set(error, "'%s' belongs in [%s%s]", name, section_names[elsewhere->section],
			  elsewhere->section == SECTION_EVENT ? " NAME" : "");
	else
		unknown("key", &suggestion, error);
	return nullptr;
}

const struct key *settings_find_option(const char *name)
{
	return ARRAY_FIND(key, settings_keys, settings_key_count,
			  key->section != SECTION_EVENT && ini_word_is(name, key->name));
}
