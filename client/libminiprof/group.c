#include "client/libminiprof/group.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "client/libminiprof/host.h"

#if defined(__x86_64__)

#define USER_ACCESS_CONFIG1 0

static bool read_register(uint32_t number, uint64_t *value)
{
	*value = __builtin_ia32_rdpmc((int)number);
	return true;
}

#elif defined(__aarch64__)

/* The "rdpmc" term of Arm's PMU. */
#define USER_ACCESS_CONFIG1 2
#define READ_REGISTER(number, name)                                                                \
	case number:                                                                               \
		__asm__ volatile("mrs %0, " name : "=r"(*value));                                  \
		return true
#define READ_COUNTER(number) READ_REGISTER(number, "pmevcntr" #number "_el0")

static bool read_register(uint32_t number, uint64_t *value)
{
	/* clang-format off */
	switch (number) {
	READ_COUNTER(0); READ_COUNTER(1); READ_COUNTER(2); READ_COUNTER(3); READ_COUNTER(4);
	READ_COUNTER(5); READ_COUNTER(6); READ_COUNTER(7); READ_COUNTER(8); READ_COUNTER(9);
	READ_COUNTER(10); READ_COUNTER(11); READ_COUNTER(12); READ_COUNTER(13); READ_COUNTER(14);
	READ_COUNTER(15); READ_COUNTER(16); READ_COUNTER(17); READ_COUNTER(18); READ_COUNTER(19);
	READ_COUNTER(20); READ_COUNTER(21); READ_COUNTER(22); READ_COUNTER(23); READ_COUNTER(24);
	READ_COUNTER(25); READ_COUNTER(26); READ_COUNTER(27); READ_COUNTER(28); READ_COUNTER(29);
	READ_COUNTER(30); READ_REGISTER(31, "pmccntr_el0");
	default:
		return false;
	}
	/* clang-format on */
}

#else

#define USER_ACCESS_CONFIG1 0
#define read_register(number, value) ((void)(value), false)

#endif

static bool open_member(struct group *group, const struct event_code *code)
{
	struct group_member *member = &group->members[group->count];
	/* Members that join a leader that is already counting can stay at zero. */
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = code->type,
		.config = code->config,
		.config1 = (code->type != PERF_TYPE_SOFTWARE) * USER_ACCESS_CONFIG1,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = group->count == 0,
		.exclude_kernel = !code->in_kernel,
		.exclude_hv = true,
	};
	int leader = group->count ? group->members[0].fd : -1;

	member->page = nullptr;
	member->fd = host_spare_streams(
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC));
	if (member->fd < 0)
		return false;
	if (ioctl(member->fd, PERF_EVENT_IOC_ID, &member->id) < 0 ||
	    fcntl(member->fd, F_SETSIG, GROUP_MARK) < 0) {
		close(member->fd);
		return false;
	}
	group->count++;
	return true;
}

static void map_member(struct group_member *member)
{
	void *page = mmap(nullptr, (size_t)getpagesize(), PROT_READ, MAP_SHARED, member->fd, 0);

	member->page = page == MAP_FAILED ? nullptr : page;
}

bool miniprof_group_open(struct group *group, const struct event_code *codes, size_t count)
{
	bool all_hardware = true;

	for (size_t i = 0; i < count && open_member(group, &codes[i]); i++)
		all_hardware &= codes[i].type != PERF_TYPE_SOFTWARE;
	for (size_t i = 0; i < group->count && all_hardware; i++)
		map_member(&group->members[i]);
	if (group->count == count && ioctl(group->members[0].fd, PERF_EVENT_IOC_ENABLE, 0) == 0)
		return true;
	miniprof_group_close(group, true);
	return false;
}

/* Any other kind of file refuses this request, untouched. */
static bool is_ours(const struct group_member *member)
{
	uint64_t id = 0;

	return ioctl(member->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == member->id;
}

void miniprof_group_close(struct group *group, bool mapped)
{
	while (group->count) {
		struct group_member *member = &group->members[--group->count];

		if (mapped && member->page)
			munmap((void *)member->page, (size_t)getpagesize());
		if (is_ours(member))
			close(member->fd);
	}
}

/* Fails unless the event is on a counter that user code may read. */
static bool read_page(const volatile struct perf_event_mmap_page *page, uint64_t *count,
		      uint64_t *missed)
{
	uint32_t version;

	do {
		uint32_t index;
		unsigned unused_bits;
		uint64_t raw;

		version = page->lock;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		index = page->index;
		if (!page->cap_user_rdpmc || !index || !read_register(index - 1, &raw))
			return false;
		unused_bits = (64U - page->pmc_width) % 64;
		*count = (uint64_t)page->offset +
			 (uint64_t)((int64_t)(raw << unused_bits) >> unused_bits);
		/* Both times are stale, but by the same amount. */
		*missed = page->time_enabled - page->time_running;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
	} while (page->lock != version);
	return true;
}

bool miniprof_group_read_registers(const struct group *group, struct miniprof_reading_ *reading)
{
	/* The leader comes last, so that its times tell of any gap in the others' counts. */
	for (size_t i = group->count; i-- > 0;)
		if (!group->members[i].page ||
		    !read_page(group->members[i].page, &reading->counts[i], &reading->missed))
			return false;
	return true;
}
