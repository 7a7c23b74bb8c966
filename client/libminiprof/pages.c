#include "client/libminiprof/pages.h"

#include <string.h>
#include <sys/mman.h>

#include "client/libminiprof/file.h"
#include "client/libminiprof/host.h"

static char *base;
static uint64_t range_size;
/* 0 while there is no file. */
static uint64_t file_size;
/* Once it has failed to grow, private pages may lie past its end, and it must never cover them. */
static bool file_is_full;
static struct page_set present;

void miniprof_pages_reserve(uint64_t size)
{
	__atomic_store_n(&range_size, size, __ATOMIC_RELAXED);
	host_reserve_once(&base, size);
}

char *miniprof_pages_base(void)
{
	return __atomic_load_n(&base, __ATOMIC_ACQUIRE);
}

uint64_t miniprof_pages_size(void)
{
	return __atomic_load_n(&range_size, __ATOMIC_RELAXED);
}

void miniprof_pages_share(void)
{
	uint64_t page = (uint64_t)getpagesize();

	if (!miniprof_file_create())
		return;
	if (!miniprof_file_grow(page) || !miniprof_file_map(base, 0, range_size)) {
		miniprof_file_remove();
		return;
	}
	file_size = page;
	file_is_full = false;
	miniprof_pages_need(base);
}

struct segment_header *miniprof_pages_header(void)
{
	return file_size ? (struct segment_header *)base : nullptr;
}

bool miniprof_pages_cover(uint64_t size)
{
	if (size <= file_size)
		return true;
	if (!file_size || file_is_full || !miniprof_file_grow(size)) {
		file_is_full = true;
		return false;
	}
	file_size = size;
	return true;
}

static uint64_t offset_of(const void *address)
{
	return (uint64_t)((const char *)address - base);
}

bool miniprof_pages_present(const void *address)
{
	return page_set_has(&present, offset_of(address));
}

static bool take_from_file(uint64_t offset)
{
	uint64_t size = (uint64_t)getpagesize();

	/* The first needs Linux 5.14, and the second a descriptor that the host may close. */
#ifdef MADV_POPULATE_WRITE
	if (madvise(base + offset, size, MADV_POPULATE_WRITE) == 0)
		return true;
#endif
	return miniprof_file_allocate(offset, size);
}

bool miniprof_pages_need(const void *address)
{
	uint64_t offset = offset_of(address) & -(uint64_t)getpagesize();

	if (miniprof_pages_present(address))
		return true;
	if (offset < file_size && !take_from_file(offset))
		miniprof_pages_withdraw();
	if (offset >= file_size && !miniprof_pages_make_private(base + offset))
		return false;
	page_set_add(&present, offset);
	return true;
}

void miniprof_pages_withdraw(void)
{
	/* The daemon may have it open already. */
	if (file_size && miniprof_pages_present(base))
		__atomic_store_n(&miniprof_pages_header()->magic, 0, __ATOMIC_RELEASE);
	file_size = 0;
	miniprof_file_remove();
}

bool miniprof_pages_make_private(void *address)
{
	return mmap(address, (size_t)getpagesize(), PROT_READ | PROT_WRITE,
		    HOST_PRIVATE_MEMORY | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void miniprof_pages_drop(void)
{
	if (base)
		(void)mmap(base, range_size, PROT_NONE, HOST_PRIVATE_MEMORY | MAP_FIXED, -1, 0);
	memset(&present, 0, sizeof(present));
	file_size = 0;
	miniprof_file_forget();
}
