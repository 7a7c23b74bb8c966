/* Writes stat replies to standard output as RFC 4180 records. */
#include "client/miniprofctl/commands/stat/stat.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/miniprofctl/reply.h"
#include "common/memory.h"
#include "common/text.h"

/* Each name is also the JSON key from which print_record() takes that field. */
static const char *const columns[] = {
	"time_ms", "interval_ns",  "by",           "socket",       "node",   "core", "cpu",
	"cpus",    "missing_cpus", "kind",         "name",         "value",  "unit", "total",
	"raw",     "coverage",     "time_enabled", "time_running", "reason", "gaps",
};

static bool is_stdout_terminal(void)
{
	static int is_terminal = -1;

	if (is_terminal < 0)
		is_terminal = isatty(STDOUT_FILENO);
	return is_terminal;
}

/* Text that a spreadsheet would run as a formula gets a leading apostrophe. */
static void print_text(const char *original)
{
	AUTO_FREE char *text =
		text_escaped(original, is_stdout_terminal() ? TEXT_FOR_TERMINAL : TEXT_AS_UTF8);
	bool quoted = strpbrk(text, ",\"\r\n");

	if (quoted)
		putchar('"');
	if (strspn(text, "=+-@\t\r") > 0)
		putchar('\'');
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			putchar('"');
		putchar(*at);
	}
	if (quoted)
		putchar('"');
}

/* 0.42 stays 0.42, where 17 digits would make it 0.41999999999999998. */
static void print_real(double value)
{
	char text[32];

	snprintf(text, sizeof(text), "%.15g", value);
	if (strtod(text, nullptr) != value)
		snprintf(text, sizeof(text), "%.17g", value);
	fputs(text, stdout);
}

/* Numbers are written exactly, and null or nullptr as an empty field. */
static void print_field(const json_t *field)
{
	if (json_is_string(field))
		print_text(json_string_value(field));
	else if (json_is_integer(field))
		printf("%" JSON_INTEGER_FORMAT, json_integer_value(field));
	else if (json_is_real(field))
		print_real(json_real_value(field));
}

void stat_csv_print_header(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		printf("%s%s", columns[i], i + 1 < ARRAY_SIZE(columns) ? "," : "\r\n");
}

/* `shared` has the fields common to a row's records. `measured` is an event or a scalar. */
static void print_record(const json_t *shared, const char *kind, const char *name, json_t *measured)
{
	json_auto_t *own = json_pack("{ssss}", "kind", kind, "name", name);
	const json_t *gaps = json_object_get(measured, "gaps");

	if (!json_is_object(measured))
		json_object_set(own, "value", measured);
	if (gaps) {
		AUTO_FREE char *reasons = reply_join_items(gaps, " ");

		json_object_set_new(own, "gaps", json_string(reasons));
	}
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		const json_t *field =
			json_object_get(own, columns[i]) ?: json_object_get(measured, columns[i]);

		print_field(field ?: json_object_get(shared, columns[i]));
		fputs(i + 1 < ARRAY_SIZE(columns) ? "," : "\r\n", stdout);
	}
}

static void print_records(const json_t *shared, const char *kind, json_t *values)
{
	REPLY_FOREACH_FIELD(name, measured, values)
		print_record(shared, kind, name, measured);
}

static void print_rows(json_t *reply, const char *key, const char *by)
{
	REPLY_FOREACH_ITEM(row, json_object_get(reply, key)) {
		json_auto_t *shared = json_copy(reply);
		json_t *utilization = json_object_get(row, "cpu_utilization");

		json_object_update(shared, row);
		json_object_set_new(shared, "by", json_string(by));
		if (utilization)
			print_record(shared, "cpu", "cpu_utilization", utilization);
		print_records(shared, "event", json_object_get(row, "events"));
		print_records(shared, "metric", json_object_get(row, "metrics"));
		print_records(shared, "memory", json_object_get(row, "memory"));
		print_records(shared, "memory_min", json_object_get(row, "memory_min"));
		print_records(shared, "memory_max", json_object_get(row, "memory_max"));
	}
}

static void print_target_memory(json_t *reply)
{
	json_t *memory = json_object_get(reply, "target_memory");
	json_auto_t *shared = json_copy(reply);

	if (json_object_get(memory, "reason"))
		print_record(shared, "target_memory", "bytes", memory);
	json_object_set_new(shared, "by", json_string("node"));
	REPLY_FOREACH_ITEM(node, json_object_get(memory, "nodes")) {
		json_object_update(shared, node);
		print_record(shared, "target_memory", "bytes", json_object_get(node, "bytes"));
	}
}

void stat_csv_print_reply(json_t *reply)
{
	json_t *suspended = json_object_get(reply, "suspended_ns");

	print_rows(reply, "rows", reply_get_text(reply, "by"));
	print_rows(reply, "sockets", "socket");
	print_target_memory(reply);
	if (suspended)
		print_record(reply, "window", "suspended_ns", suspended);
	REPLY_FOREACH_FIELD(name, cause, json_object_get(reply, "unavailable")) {
		json_auto_t *measured = json_pack("{sO}", "reason", cause);

		print_record(reply, "unavailable", name, measured);
	}
}
