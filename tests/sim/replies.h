/* Looking into replies, for tests on the rig. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/sim/rig.h"

static inline json_t *row_of(const json_t *reply, size_t row)
{
	return json_array_get(json_object_get(reply, "rows"), row);
}

static inline json_t *field_of(const json_t *reply, size_t row, const char *event,
			       const char *field)
{
	return json_object_get(
		json_object_get(json_object_get(row_of(reply, row), "events"), event), field);
}

/* -1 for null. */
static inline int64_t count_of(const json_t *reply, size_t row, const char *event,
			       const char *field)
{
	const json_t *count = field_of(reply, row, event, field);

	assert_true(json_is_integer(count) || json_is_null(count));
	return json_is_null(count) ? -1 : json_integer_value(count);
}

static inline uint64_t integer_of(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* `expected` is compact JSON, or "" for a field that is absent. */
#define assert_json(value, expected)                                                               \
	do {                                                                                       \
		AUTO_FREE char *text_ = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);         \
		assert_string_equal(text_ ?: "", expected);                                        \
	} while (0)
