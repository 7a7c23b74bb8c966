/* Allocation for the two programs. Running out of memory ends the process with that cause. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))
/* A macro's value as a string literal. */
#define TEXT_OF(macro) TEXT_OF_TOKEN(macro)
#define TEXT_OF_TOKEN(token) #token
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
/* Past the last item. An empty array may be nullptr, to which not even 0 may be added. */
#define ARRAY_END(array, count) ((count) ? (array) + (count) : (array))
/* Declares `item` as a pointer to each item. The body must not resize the array. */
#define ARRAY_FOREACH(item, array, count)                                                          \
	for (auto item = (array); item != ARRAY_END(array, count); item++)
/* The first item for which the condition holds, or nullptr. */
#define ARRAY_FIND(item, array, count, condition)                                                  \
	({                                                                                         \
		typeof(&*(array)) found_ = nullptr;                                                \
		ARRAY_FOREACH(item, array, count)                                                  \
			if (condition) {                                                           \
				found_ = item;                                                     \
				break;                                                             \
			}                                                                          \
		found_;                                                                            \
	})

/* AUTO(idset_clear) struct idset cpus = {}; calls idset_clear(&cpus) when the block ends. */
#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(free_pointee)
#define AUTO_CLOSE AUTO(close_pointee)

/* Moves a pointer or struct out of a variable that has a cleanup. */
#define TAKE(variable)                                                                             \
	({                                                                                         \
		auto taken_ = (variable);                                                          \
		(variable) = (typeof(taken_)){};                                                   \
		taken_;                                                                            \
	})

/* Both accept nullptr. UNREF is true if it released the last reference. */
#define REF(object)                                                                                \
	({                                                                                         \
		auto object_ = (object);                                                           \
		if (object_)                                                                       \
			object_->references++;                                                     \
		object_;                                                                           \
	})
#define UNREF(object) ((object) && --(object)->references == 0)

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
/* -1, 0 or 1, as for qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* qsort() and bsearch(), for an array that may be nullptr while it is empty. */
#define ARRAY_SORT(array, count, compare)                                                          \
	((count) ? qsort(array, count, sizeof(*(array)), compare) : (void)0)
#define ARRAY_SEARCH(key, array, count, compare)                                                   \
	((count) ? bsearch(key, array, count, sizeof(*(array)), compare) : nullptr)

/* Allocates a struct, and initializes it with the arguments. */
#define NEW(type, ...) ((type *)xmemdup(&(type){ __VA_ARGS__ }, sizeof(type)))
/* Grows an array that only APPEND has allocated, and gives the address of the new, zeroed item. */
#define APPEND(array, count)                                                                       \
	((array) = grow_array((array), (count), sizeof(*(array))), &(array)[(count)++])

[[noreturn]] void out_of_memory(void);
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
/* Resizes an array; new items are zeroed. */
[[nodiscard]] void *xresize(void *array, size_t old_count, size_t new_count, size_t size)
	__attribute__((returns_nonnull));
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));
/* nullptr gives nullptr. */
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0)
__attribute__((returns_nonnull));
[[nodiscard]] void *grow_array(void *array, size_t count, size_t size)
	__attribute__((returns_nonnull));

static inline void free_pointee(void *pointer)
{
	free(*(void **)pointer);
}

void close_pointee(const int *fd);
