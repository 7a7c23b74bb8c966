/* Accessors for JSON replies. An absent field reads as empty, zero or false. */
#pragma once

#include <jansson.h>

/* As json_array_foreach and json_object_foreach, but these declare their loop variables. */
#define REPLY_FOREACH_INDEXED(index, item, array)                                                  \
	for (size_t index = 0, item##_once = 1; item##_once; item##_once = 0)                      \
		for (json_t * item; (item = json_array_get(array, index)); index++)
#define REPLY_FOREACH_ITEM(item, array) REPLY_FOREACH_INDEXED(item##_index, item, array)
#define REPLY_FOREACH_FIELD(key, value, object)                                                    \
	for (const char *key = ""; key; key = nullptr)                                             \
		for (json_t * value, *value##_object = (object); value##_object;                   \
		     value##_object = nullptr)                                                     \
			json_object_foreach(value##_object, key, value)

/* Never nullptr. */
const char *reply_get_text(const json_t *object, const char *key);
json_int_t reply_get_integer(const json_t *object, const char *key);
double reply_get_number(const json_t *object, const char *key);
bool reply_get_flag(const json_t *object, const char *key);

/* Joins the strings or integers of `array`. The caller frees the result. */
[[nodiscard]] char *reply_join_items(const json_t *array, const char *separator);
/* Adds a name to the set `sets[key]`. A set is an object, which keeps its keys in order. */
void reply_add_to_set(json_t *sets, const char *key, const char *name);
/* Joins the keys of `object` with commas. The caller frees the result. */
[[nodiscard]] char *reply_join_keys(json_t *object);

/* Inverts an object from names to causes into one from causes to sets of names. */
[[nodiscard]] json_t *reply_group_by_cause(json_t *causes);
/* Prints `unavailable` and `left_out`, with one entry for the events that share a cause. */
void reply_print_uncounted(const json_t *reply);
/* Prints a reply that miniprofctl has built or extended, as one line. */
void reply_print_json(const json_t *reply);
/* Returns the start of a stat reply's window, in Unix time. */
json_int_t reply_get_start_ms(const json_t *reply);
