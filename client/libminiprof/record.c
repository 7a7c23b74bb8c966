/* Counting where the inline code's fast path cannot. Nothing here waits for another thread. */
#include <sched.h>

#include "client/libminiprof/backlog.h"
#include "client/libminiprof/pages.h"
#include "client/libminiprof/store.h"

/* A debugger's single steps interrupt a restartable sequence every time. */
#define SEQUENCE_TRIES 4

bool miniprof_regions_off_;

void miniprof_enable_regions(bool enable)
{
	__atomic_store_n(&miniprof_regions_off_, !enable, __ATOMIC_RELAXED);
}

uint64_t miniprof_clock_(void)
{
	return segment_ticks();
}

static uint32_t current_cpu(void)
{
	int error = errno;
	int cpu = sched_getcpu();

	errno = error;
	return cpu < 0 ? 0 : (uint32_t)cpu % miniprof_table_cpus();
}

/* Whether restartable sequences can count in the cell on this CPU, once it is given the memory. */
static bool open_fast_path(uintptr_t cell __attribute__((unused)))
{
#if MINIPROF_RSEQ_
	const volatile struct rseq *area =
		(struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
	uint32_t cpu = area->cpu_id;
	struct host_state host;

	if (cpu >= MINIPROF_FAST_CPUS_ || cpu >= miniprof_table_cpus())
		return false;
	if (cell < miniprof_load_(&miniprof_limits_[cpu]))
		return true;
	if (!miniprof_store_try_lock(&host))
		return false;
	miniprof_store_admit_cpu(cpu);
	miniprof_store_unlock(&host);
	return true;
#else
	return false;
#endif
}

static bool make_present(const struct miniprof_cell_ *copy)
{
	struct host_state host;
	bool present;

	if (miniprof_pages_present(copy))
		return true;
	if (!miniprof_store_try_lock(&host))
		return false;
	miniprof_store_update();
	present = miniprof_pages_need(copy);
	miniprof_store_unlock(&host);
	return present;
}

static struct miniprof_cell_ *add_locked(struct miniprof_cell_ *copy, uint64_t count, uint64_t sum)
{
	if (!copy)
		return nullptr;
	if (sum)
		__atomic_fetch_add(&copy->sum, sum, __ATOMIC_RELAXED);
	__atomic_fetch_add(&copy->count, count, __ATOMIC_RELAXED);
	return copy;
}

static struct miniprof_cell_ *add_to_backlog(const struct miniprof_cell_ *copy, uint64_t count,
					     uint64_t sum)
{
	struct miniprof_cell_ *backlog_cell;
	struct host_state host;

	host_pause(&host);
	backlog_cell = add_locked(miniprof_backlog_cell(copy), count, sum);
	miniprof_store_request_update();
	host_resume(&host);
	return backlog_cell;
}

struct miniprof_cell_ *miniprof_commit_slowly_(uintptr_t cell, uint64_t count, uint64_t sum)
{
	struct miniprof_cell_ *copy;

	if (cell >= MINIPROF_NO_CELL_)
		return nullptr;
	for (int i = 0; i < SEQUENCE_TRIES && open_fast_path(cell); i++)
		if (miniprof_try_commit_(cell, count, sum, true, &copy))
			return copy;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	copy = cell_in_row((struct miniprof_cell_ *)cell, miniprof_table_cpus() + current_cpu());
	return make_present(copy) ? add_locked(copy, count, sum) : add_to_backlog(copy, count, sum);
}

void miniprof_add_slowly_(struct miniprof_counter_ *counter, uint64_t amount)
{
	/* Another constructor may count before the counter's own has run. */
	miniprof_register_counter_(counter);
	miniprof_commit_slowly_(miniprof_load_(&counter->cell), amount, 0);
}
