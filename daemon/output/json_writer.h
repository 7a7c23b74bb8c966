/*
 * Streams JSON into a reply. `key` is nullptr for an array's element or the top level, and commas
 * are inserted as needed. Keys and text may be any bytes.
 */
#pragma once

#include <jansson.h>

#include "common/idset.h"
#include "daemon/model/diagnostics.h"
#include "daemon/output/reply.h"

/* `json` is literal text, such as "{", "[", "null" or "true". */
void json_write_raw(struct reply *reply, const char *key, const char *json);
void json_write_text(struct reply *reply, const char *key, const char *text);
/* An integer up to INT64_MAX, and a real beyond. */
void json_write_count(struct reply *reply, const char *key, unsigned __int128 count);
/* Null for NAN and the infinities. */
void json_write_real(struct reply *reply, const char *key, double number);
/* A kernel-style list, as a string. */
void json_write_ids(struct reply *reply, const char *key, const struct idset *ids);
void json_write_diagnostics(struct reply *reply, const char *key,
			    const struct diagnostics *diagnostics);
/* Takes over the value. */
void json_write_value(struct reply *reply, const char *key, json_t *value);

static inline void json_write_flag(struct reply *reply, const char *key, bool flag)
{
	json_write_raw(reply, key, flag ? "true" : "false");
}

/* Starts a reply with `{"version":1`. */
void json_begin_reply(struct reply *reply);
/* Closes that object and ends the line. Returns the reply. */
struct reply *json_end_reply(struct reply *reply);
/* `code` is a negative errno, which selects the protocol's error code. */
struct reply *json_make_error(int code, const char *message);
/* A JSON string of any bytes. */
json_t *json_make_text(const char *text);
