#include "client/libminiprof/table.h"

#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "client/libminiprof/host.h"
#include "client/libminiprof/pages.h"

#define HISTOGRAM_BYTES (SEGMENT_BUCKETS * sizeof(struct segment_cell))
#define TABLE_BYTES                                                                                \
	(sizeof(struct segment_header) + SEGMENT_MAX_ENTRIES * sizeof(struct segment_entry))
/* With all entries histograms, and one more that small cells have begun. */
#define MAX_CHUNKS (SEGMENT_MAX_ENTRIES * HISTOGRAM_BYTES / MINIPROF_STRIDE_ + 1)
/* Threads that race to append hold one each. */
#define POOL_SIZE ((size_t)2 * SEGMENT_MAX_ENTRIES)

static_assert(sizeof(struct miniprof_cell_) == sizeof(struct segment_cell), "one cell, two names");

static struct entry pool[POOL_SIZE];
static bool taken[POOL_SIZE];
/* Comes before the first entry. */
static struct entry head;
static uint32_t cpu_count;

struct entry *miniprof_table_next(const struct entry *entry)
{
	return __atomic_load_n(entry ? &entry->next : &head.next, __ATOMIC_ACQUIRE);
}

uint32_t miniprof_table_cpus(void)
{
	return __atomic_load_n(&cpu_count, __ATOMIC_RELAXED);
}

void miniprof_copy_text(char *field, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);

	while (length && ((unsigned char)text[length] & 0xc0) == 0x80)
		length--;
	memcpy(field, text, length);
}

/* One more than the highest possible CPU. sysconf() may allocate, and does not count gaps. */
static uint32_t count_cpus(void)
{
	char text[SEGMENT_MAX_CPUS / 8];
	int fd = open("/sys/devices/system/cpu/possible", O_RDONLY | O_CLOEXEC);
	long length = fd < 0 ? 0 : read(fd, text, sizeof(text));
	uint32_t last = 0;

	if (fd >= 0)
		close(fd);
	if (length <= 0) {
		/* The size of the kernel's masks is an upper bound. */
		length = syscall(SYS_sched_getaffinity, 0, sizeof(text), text);
		return length > 0 ? (uint32_t)length * 8 : MINIPROF_FAST_CPUS_;
	}
	for (long i = 0; i < length && text[i] != '\n'; i++)
		last = text[i] >= '0' && text[i] <= '9' ? last * 10 + (uint32_t)(text[i] - '0') : 0;
	return last + 1;
}

static uint64_t whole_pages(uint64_t size)
{
	return roundup(size, (uint64_t)getpagesize());
}

static uint64_t chunk_bytes(void)
{
	return whole_pages((uint64_t)2 * miniprof_table_cpus() * MINIPROF_STRIDE_);
}

static uint64_t capacity(void)
{
	return MIN(SEGMENT_MAX_BYTES, whole_pages(TABLE_BYTES) + MAX_CHUNKS * chunk_bytes() +
					      SEGMENT_MAX_ENTRIES * whole_pages(1));
}

static bool reserve(void)
{
	struct host_state host;
	uint32_t unknown = 0;

	if (miniprof_pages_base())
		return true;
	host_pause(&host);
	__atomic_compare_exchange_n(&cpu_count, &unknown, count_cpus(), false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
	miniprof_pages_reserve(capacity());
	host_resume(&host);
	return miniprof_pages_base();
}

/* Returns an offset, or 0 if there is no room. */
static uint64_t take_pages(struct extent *extent, uint64_t size)
{
	uint64_t offset = MAX(extent->bytes, whole_pages(TABLE_BYTES));

	extent->bytes = offset + size;
	return extent->bytes <= capacity() ? offset : 0;
}

static uint64_t take_cells(struct extent *extent, uint64_t *next, uint64_t size)
{
	uint64_t offset = *next % MINIPROF_STRIDE_ ? *next : take_pages(extent, chunk_bytes());

	*next = offset + size;
	return offset;
}

static bool place_after(const struct entry *last, struct entry *entry)
{
	struct extent *extent = &entry->extent;
	uint64_t offset;

	*extent = last->extent;
	if (entry_is_variable(entry))
		offset = take_pages(extent, whole_pages(1));
	else if (entry->public.kind == SEGMENT_HISTOGRAM)
		offset = take_cells(extent, &extent->next_histogram, HISTOGRAM_BYTES);
	else
		offset = take_cells(extent, &extent->next_cell, sizeof(struct segment_cell));
	entry->public.offset = offset;
	entry->public.rows = entry_is_variable(entry) ? 1 : 2 * miniprof_table_cpus();
	entry->public.stride = MINIPROF_STRIDE_;
	entry->cell = (struct miniprof_cell_ *)(miniprof_pages_base() + offset);
	return offset && ++extent->entries <= SEGMENT_MAX_ENTRIES;
}

/* Returns what follows `last`: a copy of `key`, unless another thread was first. */
static struct entry *append(struct entry *last, const struct entry *key)
{
	struct entry *winner = nullptr;

	for (size_t i = 0; i < POOL_SIZE; i++) {
		if (__atomic_load_n(&taken[i], __ATOMIC_RELAXED) ||
		    __atomic_exchange_n(&taken[i], true, __ATOMIC_ACQUIRE))
			continue;
		pool[i] = *key;
		if (__atomic_compare_exchange_n(&last->next, &winner, &pool[i], false,
						__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			return &pool[i];
		__atomic_store_n(&taken[i], false, __ATOMIC_RELEASE);
		break;
	}
	return winner;
}

static bool is_reusable(const struct entry *entry, const struct entry *key)
{
	return entry->public.kind == key->public.kind && !entry->variable &&
	       strcmp(entry->public.name, key->public.name) == 0 &&
	       strcmp(entry->public.event, key->public.event) == 0 &&
	       strcmp(entry->public.share_of, key->public.share_of) == 0;
}

static bool has_conflict(const struct entry *entry, const struct entry *key)
{
	return entry->method && key->method && entry->method != key->method &&
	       strcmp(entry->public.name, key->public.name) == 0;
}

/* Returns an entry that either will do or has_conflict, or nullptr. */
static struct entry *find_or_append(struct entry *key)
{
	struct entry *entry = &head;

	while (entry && !has_conflict(entry, key) && !is_reusable(entry, key)) {
		struct entry *last = entry;

		entry = miniprof_table_next(last);
		if (!entry && place_after(last, key))
			entry = append(last, key);
	}
	return entry;
}

struct entry *miniprof_table_add(const struct entry_request *request)
{
	if (!reserve())
		return nullptr;
	for (int number = 1; number <= 9; number++) {
		struct entry key = { .public.kind = request->kind, .method = request->method };
		char suffix[] = { number > 1 ? '#' : '\0', (char)('0' + number), '\0' };
		char *name = key.public.name;

		miniprof_copy_text(name, SEGMENT_NAME_SIZE - strlen(suffix), request->name);
		memcpy(name + strlen(name), suffix, strlen(suffix) + 1);
		COPY_TEXT(key.public.event, request->event ?: "");
		COPY_TEXT(key.public.share_of, request->share_of ?: "");
		struct entry *entry = find_or_append(&key);
		if (!entry || !has_conflict(entry, &key))
			return entry;
	}
	return nullptr;
}
