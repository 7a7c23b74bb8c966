#include "daemon/output/json_writer.h"

#include <errno.h>
#include <math.h>

#include "common/protocol.h"
#include "common/text.h"

json_t *json_make_text(const char *text)
{
	AUTO_FREE char *escaped = text_escaped(text, TEXT_AS_UTF8);

	return json_string_nocheck(escaped);
}

static int append_chunk(const char *bytes, size_t size, void *reply)
{
	reply_append_bytes(reply, bytes, size);
	return 0;
}

static void append_value(struct reply *reply, json_t *value)
{
	json_dump_callback(value, append_chunk, reply, JSON_COMPACT | JSON_ENCODE_ANY);
	json_decref(value);
}

static void append_string(struct reply *reply, const char *text, const char *closing)
{
	size_t length = 0;

	while (text[length] >= ' ' && text[length] <= '~' && text[length] != '"' &&
	       text[length] != '\\')
		length++;
	if (text[length]) {
		append_value(reply, json_make_text(text));
		reply_append(reply, closing + 1);
		return;
	}
	reply_append(reply, "\"");
	reply_append_bytes(reply, text, length);
	reply_append(reply, closing);
}

static void write_key(struct reply *reply, const char *key)
{
	char last = reply->size ? reply->data[reply->size - 1] : '[';

	if (last != '[' && last != '{')
		reply_append(reply, ",");
	if (key)
		append_string(reply, key, "\":");
}

void json_write_raw(struct reply *reply, const char *key, const char *json)
{
	write_key(reply, key);
	reply_append(reply, json);
}

void json_write_text(struct reply *reply, const char *key, const char *text)
{
	write_key(reply, key);
	append_string(reply, text, "\"");
}

void json_write_count(struct reply *reply, const char *key, unsigned __int128 count)
{
	if (count > INT64_MAX) {
		json_write_real(reply, key, (double)count);
		return;
	}
	write_key(reply, key);
	reply_append_number(reply, (uint64_t)count);
}

/* A double always keeps 15 digits, so 0.1 stays 0.1. The daemon never leaves the C locale. */
void json_write_real(struct reply *reply, const char *key, double number)
{
	write_key(reply, key);
	if (!isfinite(number)) {
		reply_append(reply, "null");
	} else if (fabs(number) < 1e15 && number == trunc(number)) {
		reply_append(reply, number < 0 ? "-" : "");
		reply_append_number(reply, (uint64_t)fabs(number));
		reply_append(reply, ".0");
	} else {
		reply_printf(reply, "%.15g", number);
	}
}

void json_write_ids(struct reply *reply, const char *key, const struct idset *ids)
{
	AUTO_FREE char *list = idset_format(ids);

	json_write_text(reply, key, list);
}

void json_write_diagnostics(struct reply *reply, const char *key,
			    const struct diagnostics *diagnostics)
{
	json_write_raw(reply, key, "{");
	ARRAY_FOREACH(item, diagnostics->items, diagnostics->count)
		json_write_text(reply, item->name, item->text);
	reply_append(reply, "}");
}

void json_write_value(struct reply *reply, const char *key, json_t *value)
{
	write_key(reply, key);
	append_value(reply, value);
}

void json_begin_reply(struct reply *reply)
{
	reply_append(reply, "{\"version\":" TEXT_OF(PROTOCOL_VERSION));
}

struct reply *json_end_reply(struct reply *reply)
{
	reply_append(reply, "}\n");
	return reply;
}

struct reply *json_make_error(int code, const char *message)
{
	static const char *const names[] = {
		[EINVAL] = "bad_request",   [ENOSYS] = "unknown_method", [ENOENT] = "unknown_event",
		[ESRCH] = "unknown_target", [ERANGE] = "no_history",     [EACCES] = "not_permitted",
		[E2BIG] = "limit",
	};
	struct reply *reply = reply_new();

	reply->error_code = -code;
	reply_append(reply, "{\"error\":{");
	json_write_text(reply, "code",
			(size_t)-code < ARRAY_SIZE(names) && names[-code] ? names[-code]
									  : "failed");
	json_write_text(reply, "message", message);
	reply_append(reply, "}");
	return json_end_reply(reply);
}
