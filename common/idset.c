#include "common/idset.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

static uint64_t word_at(const struct idset *set, size_t index)
{
	return index < set->word_count ? set->words[index] : 0;
}

static void reserve(struct idset *set, size_t word_count)
{
	if (set->words && word_count <= set->word_count)
		return;
	set->words = xresize(set->words, set->word_count, word_count, sizeof(*set->words));
	set->word_count = word_count;
}

void idset_clear(struct idset *set)
{
	free(set->words);
	*set = (struct idset){};
}

void idset_add(struct idset *set, int id)
{
	reserve(set, (size_t)id / 64 + 1);
	set->words[id / 64] |= UINT64_C(1) << id % 64;
}

void idset_remove(struct idset *set, int id)
{
	if (idset_has(set, id))
		set->words[id / 64] &= ~(UINT64_C(1) << id % 64);
}

void idset_add_all(struct idset *set, const struct idset *other)
{
	reserve(set, other->word_count);
	for (size_t i = 0; i < other->word_count; i++)
		set->words[i] |= other->words[i];
}

void idset_remove_all(struct idset *set, const struct idset *other)
{
	for (size_t i = 0; i < set->word_count; i++)
		set->words[i] &= ~word_at(other, i);
}

void idset_intersect(struct idset *set, const struct idset *other)
{
	for (size_t i = 0; i < set->word_count; i++)
		set->words[i] &= word_at(other, i);
}

int idset_next(const struct idset *set, int from)
{
	uint64_t mask = ~UINT64_C(0) << from % 64;

	for (size_t i = (size_t)from / 64; i < set->word_count; i++, mask = ~UINT64_C(0))
		if (set->words[i] & mask)
			return (int)i * 64 + __builtin_ctzll(set->words[i] & mask);
	return -1;
}

int idset_last(const struct idset *set)
{
	for (size_t i = set->word_count; i-- > 0;)
		if (set->words[i])
			return (int)i * 64 + 63 - __builtin_clzll(set->words[i]);
	return -1;
}

size_t idset_count(const struct idset *set)
{
	size_t count = 0;

	for (size_t i = 0; i < set->word_count; i++)
		count += (size_t)__builtin_popcountll(set->words[i]);
	return count;
}

bool idset_is_empty(const struct idset *set)
{
	return idset_next(set, 0) < 0;
}

bool idset_equal(const struct idset *a, const struct idset *b)
{
	for (size_t i = 0; i < a->word_count || i < b->word_count; i++)
		if (word_at(a, i) != word_at(b, i))
			return false;
	return true;
}

bool idset_overlaps(const struct idset *a, const struct idset *b)
{
	for (size_t i = 0; i < a->word_count; i++)
		if (a->words[i] & word_at(b, i))
			return true;
	return false;
}

static const char *skip_blanks(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Returns the id, or a negative errno. */
static int take_id(const char **text)
{
	const char *start = skip_blanks(*text);
	char *end;

	if (!isdigit((unsigned char)*start))
		return -EINVAL;
	unsigned long id = strtoul(start, &end, 10);
	*text = skip_blanks(end);
	return id > IDSET_LARGEST_ID ? -ERANGE : (int)id;
}

static void add_range(struct idset *set, int first, int last)
{
	reserve(set, (size_t)last / 64 + 1);
	while (first <= last) {
		if (first % 64 == 0 && last - first >= 63) {
			set->words[first / 64] = ~UINT64_C(0);
			first += 64;
		} else {
			idset_add(set, first++);
		}
	}
}

int idset_parse(struct idset *set, const char *list)
{
	AUTO(idset_clear) struct idset parsed = {};

	while (*(list = skip_blanks(list))) {
		int first = take_id(&list);
		int last = first;

		if (first < 0)
			return first;
		if (*list == '-') {
			list++;
			last = take_id(&list);
		}
		if (last < first)
			return last < 0 ? last : -EINVAL;
		add_range(&parsed, first, last);
		if (*list == ',')
			list++;
	}
	idset_clear(set);
	*set = TAKE(parsed);
	return 0;
}

int idset_parse_mask(struct idset *set, const char *mask)
{
	AUTO(idset_clear) struct idset parsed = {};
	int id = 0;

	for (size_t i = strlen(mask); i-- > 0;) {
		int digit = tolower((unsigned char)mask[i]);

		if (digit == ',' || isspace(digit))
			continue;
		if (!isxdigit(digit))
			return -EINVAL;
		if (id > IDSET_LARGEST_ID)
			return -ERANGE;
		digit = isdigit(digit) ? digit - '0' : digit - 'a' + 10;
		for (int bit = 0; bit < 4; bit++, id++)
			if (digit >> bit & 1)
				idset_add(&parsed, id);
	}
	idset_clear(set);
	*set = TAKE(parsed);
	return 0;
}

char *idset_format(const struct idset *set)
{
	char *list = xmalloc(idset_count(set) * sizeof("1048575") + 1);
	char *end = list;

	*end = '\0';
	IDSET_FOREACH(id, set) {
		int first = id;

		while (idset_has(set, id + 1))
			id++;
		end += sprintf(end, "%s%d", end == list ? "" : ",", first);
		if (id > first)
			end += sprintf(end, "-%d", id);
	}
	return list;
}
