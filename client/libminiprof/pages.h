/*
 * The memory of the values: a range of addresses that never moves, laid out as the file is.
 *
 * A page is made present by the first thread that needs it, so a CPU's row lies on that CPU's node
 * and idle CPUs cost nothing. It comes from the file if the file has room, and is private if not.
 */
#pragma once

#include <stdint.h>
#include <unistd.h>

#include "common/segment.h"

#define SMALLEST_PAGE 4096

/* Pages of the range, each named by any offset in it. Threads may share it without a lock. */
struct page_set {
	uint8_t bits[SEGMENT_MAX_BYTES / SMALLEST_PAGE / 8];
};

static inline uint64_t page_number(uint64_t offset)
{
	return offset >> __builtin_ctz((unsigned)getpagesize());
}

static inline bool page_set_has(const struct page_set *set, uint64_t offset)
{
	uint64_t page = page_number(offset);

	return __atomic_load_n(&set->bits[page / 8], __ATOMIC_ACQUIRE) & 1U << page % 8;
}

static inline void page_set_add(struct page_set *set, uint64_t offset)
{
	uint64_t page = page_number(offset);

	__atomic_fetch_or(&set->bits[page / 8], 1U << page % 8, __ATOMIC_RELEASE);
}

/* Every call must give the same size. */
void miniprof_pages_reserve(uint64_t size);
/* nullptr until the range is reserved. */
char *miniprof_pages_base(void);
uint64_t miniprof_pages_size(void);
bool miniprof_pages_present(const void *address);

/* The rest needs the store's lock. */

/* Puts a new file behind a range in which no page is present. */
void miniprof_pages_share(void);
/* The file's header, or nullptr if there is no file. */
struct segment_header *miniprof_pages_header(void);
/* Makes the file at least that long. */
bool miniprof_pages_cover(uint64_t size);

/* If the file covers the page but has no room for it, the file is withdrawn. */
bool miniprof_pages_need(const void *address);
/* Removes the file, whose numbers would be false from now on. Counting goes on in private. */
void miniprof_pages_withdraw(void);

/* Replaces what is mapped at `address` with private zeros. */
bool miniprof_pages_make_private(void *address);
/* For a forked child: lets go of the file and of every page. */
void miniprof_pages_drop(void);
