#include "client/miniprofctl/reply.h"

#include <float.h>
#include <stdio.h>

#include "client/miniprofctl/format/output.h"
#include "common/duration.h"

const char *reply_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

json_int_t reply_get_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

double reply_get_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

bool reply_get_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

char *reply_join_items(const json_t *array, const char *separator)
{
	char *text = nullptr;
	size_t length;
	FILE *stream = open_memstream(&text, &length);

	if (!stream)
		out_of_memory();
	REPLY_FOREACH_INDEXED(i, item, array) {
		fputs(i > 0 ? separator : "", stream);
		if (json_is_integer(item))
			fprintf(stream, "%" JSON_INTEGER_FORMAT, json_integer_value(item));
		else
			fputs(json_string_value(item) ?: "", stream);
	}
	if (fclose(stream) != 0)
		out_of_memory();
	return text;
}

void reply_add_to_set(json_t *sets, const char *key, const char *name)
{
	if (!json_object_get(sets, key))
		json_object_set_new(sets, key, json_object());
	json_object_set_new(json_object_get(sets, key), name, json_null());
}

char *reply_join_keys(json_t *object)
{
	json_auto_t *keys = json_array();

	REPLY_FOREACH_FIELD(key, value, object)
		json_array_append_new(keys, json_string(key));
	return reply_join_items(keys, ", ");
}

json_t *reply_group_by_cause(json_t *causes)
{
	json_t *by_cause = json_object();

	REPLY_FOREACH_FIELD(key, value, causes)
		reply_add_to_set(by_cause, json_string_value(value) ?: "", key);
	return by_cause;
}

static void print_causes(const char *prefix, json_t *causes)
{
	json_auto_t *by_cause = reply_group_by_cause(causes);

	REPLY_FOREACH_FIELD(key, value, by_cause) {
		AUTO_FREE char *names = reply_join_keys(value);

		output_print_wrapped(prefix, "%s: %s", names, key);
	}
}

void reply_print_uncounted(const json_t *reply)
{
	json_t *unavailable = json_object_get(reply, "unavailable");
	json_t *left_out = json_object_get(reply, "left_out");

	if (json_object_size(unavailable) + json_object_size(left_out) > 0)
		putchar('\n');
	print_causes("Unavailable: ", unavailable);
	print_causes("Left out: ", left_out);
}

void reply_print_json(const json_t *reply)
{
	json_dumpf(reply, stdout, JSON_COMPACT | JSON_REAL_PRECISION(DBL_DIG));
	putchar('\n');
}

json_int_t reply_get_start_ms(const json_t *reply)
{
	json_int_t length_ns =
		reply_get_integer(reply, "interval_ns") + reply_get_integer(reply, "suspended_ns");

	return reply_get_integer(reply, "time_ms") - length_ns / (json_int_t)NS_PER_MS;
}
