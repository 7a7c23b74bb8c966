#include "client/libminiprof/backlog.h"

#include <string.h>
#include <sys/mman.h>

#include "client/libminiprof/host.h"
#include "client/libminiprof/pages.h"

static char *base;
static struct page_set writable;

struct miniprof_cell_ *miniprof_backlog_cell(const struct miniprof_cell_ *cell)
{
	size_t page_size = (size_t)getpagesize();
	size_t offset = (size_t)((const char *)cell - miniprof_pages_base());
	char *start = host_reserve_once(&base, miniprof_pages_size());

	if (!start)
		return nullptr;
	if (!page_set_has(&writable, offset)) {
		/* Unlike a new mapping, this loses nothing if two threads both do it. */
		if (mprotect(start + offset - offset % page_size, page_size,
			     PROT_READ | PROT_WRITE) < 0)
			return nullptr;
		page_set_add(&writable, offset);
	}
	return (struct miniprof_cell_ *)(start + offset);
}

static void drain_page(uint64_t offset)
{
	uint64_t *from = (uint64_t *)(base + offset);
	uint64_t *to = (uint64_t *)(miniprof_pages_base() + offset);

	if (!miniprof_pages_need(to))
		return;
	/* Zeros are skipped, since a large page also has rows that only rseq may write. */
	for (size_t i = 0; i < (size_t)getpagesize() / sizeof(*from); i++)
		if (__atomic_load_n(&from[i], __ATOMIC_RELAXED))
			__atomic_fetch_add(&to[i],
					   __atomic_exchange_n(&from[i], 0, __ATOMIC_RELAXED),
					   __ATOMIC_RELAXED);
}

void miniprof_backlog_drain(uint64_t size)
{
	if (!__atomic_load_n(&base, __ATOMIC_ACQUIRE))
		return;
	for (uint64_t offset = 0; offset < size; offset += (uint64_t)getpagesize())
		if (page_set_has(&writable, offset))
			drain_page(offset);
}

void miniprof_backlog_drop(void)
{
	if (!base)
		return;
	munmap(base, miniprof_pages_size());
	base = nullptr;
	memset(&writable, 0, sizeof(writable));
}
