/* A set of CPU or node ids that grows as needed. A zeroed struct is the empty set. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Far above any machine. It only keeps a mistyped range from taking all memory. */
constexpr int IDSET_LARGEST_ID = (1 << 20) - 1;

struct idset {
	uint64_t *words;
	size_t word_count;
};

#define IDSET_FOREACH(id, set)                                                                     \
	for (int id = idset_next(set, 0); (id) >= 0; (id) = idset_next(set, (id) + 1))

void idset_clear(struct idset *set);
void idset_add(struct idset *set, int id);
void idset_remove(struct idset *set, int id);
void idset_add_all(struct idset *set, const struct idset *other);
void idset_remove_all(struct idset *set, const struct idset *other);
void idset_intersect(struct idset *set, const struct idset *other);

static inline bool idset_has(const struct idset *set, int id)
{
	return id >= 0 && (size_t)id / 64 < set->word_count && (set->words[id / 64] >> id % 64 & 1);
}

/* The smallest member that is at least `from`, or -1. */
int idset_next(const struct idset *set, int from);
/* The largest member, or -1. */
int idset_last(const struct idset *set);
size_t idset_count(const struct idset *set);
bool idset_is_empty(const struct idset *set);
bool idset_equal(const struct idset *a, const struct idset *b);
bool idset_overlaps(const struct idset *a, const struct idset *b);

/* Both replace the set, or return -EINVAL or -ERANGE and leave it alone. */
int idset_parse(struct idset *set, const char *list);                    /* "0-3, 8" */
[[nodiscard]] int idset_parse_mask(struct idset *set, const char *mask); /* "ff,0000010f" */
/* A kernel-style list, in new memory. */
char *idset_format(const struct idset *set);
