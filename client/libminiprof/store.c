#include "client/libminiprof/store.h"

#include "client/libminiprof/backlog.h"
#include "client/libminiprof/file.h"
#include "client/libminiprof/pages.h"
#include "client/libminiprof/variables.h"

/* How many children of one process get a file for their variables while there is no daemon. */
#define UNREAD_CHILDREN 16

uintptr_t miniprof_limits_[MINIPROF_FAST_CPUS_];

static pid_t owner;
static unsigned update_wanted;
static uint32_t dropped;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool opened;
/* The last entry that was taken in. The file may not reach the pages of later ones. */
static const struct entry *newest;
static unsigned forks;

static void open_file(void)
{
	opened = true;
	miniprof_pages_share();
	struct segment_header *header = miniprof_pages_header();
	if (!header)
		return;
	header->version = SEGMENT_VERSION;
	header->pid = (uint32_t)getpid();
	header->cpu_count = miniprof_table_cpus();
	COPY_TEXT(header->program, program_invocation_short_name);
	__atomic_store_n(&header->magic, SEGMENT_MAGIC, __ATOMIC_RELEASE);
}

/* After one entry has failed, no later one is published. */
static void publish(const struct entry *entry)
{
	struct segment_header *header = miniprof_pages_header();
	uint32_t index = entry->extent.entries - 1;

	if (!header || header->entry_count != index || !miniprof_pages_cover(entry->extent.bytes))
		return;
	struct segment_entry *slot = (struct segment_entry *)(header + 1) + index;
	if (!miniprof_pages_need((char *)(slot + 1) - 1) || !miniprof_pages_header())
		return;
	if (entry_is_variable(entry) && !miniprof_variable_share(entry))
		return;
	*slot = entry->public;
	__atomic_store_n(&header->entry_count, index + 1, __ATOMIC_RELEASE);
}

void miniprof_store_update(void)
{
	if (!miniprof_table_next(nullptr))
		return;
	if (!opened)
		open_file();
	for (const struct entry *entry; (entry = miniprof_table_next(newest)); newest = entry)
		publish(entry);
	struct segment_header *header = miniprof_pages_header();
	if (header)
		header->dropped =
			miniprof_store_dropped() + newest->extent.entries - header->entry_count;
	miniprof_backlog_drain(newest->extent.bytes);
}

static void update_if_wanted(void)
{
	if (__atomic_exchange_n(&update_wanted, 0, __ATOMIC_ACQUIRE))
		miniprof_store_update();
}

bool miniprof_store_is_ours(void)
{
	pid_t self = getpid();
	pid_t found = 0;

	return __atomic_compare_exchange_n(&owner, &found, self, false, __ATOMIC_RELAXED,
					   __ATOMIC_RELAXED) ||
	       found == self;
}

static bool take_lock(struct host_state *host, int (*take)(pthread_mutex_t *))
{
	if (!miniprof_store_is_ours())
		return false;
	host_pause(host);
	if (take(&lock) != 0) {
		host_resume(host);
		return false;
	}
	update_if_wanted();
	return true;
}

bool miniprof_store_lock(struct host_state *host)
{
	return take_lock(host, pthread_mutex_lock);
}

bool miniprof_store_try_lock(struct host_state *host)
{
	return take_lock(host, pthread_mutex_trylock);
}

/*
 * Either this thread sees a request, or the one that made it finds the lock free. Only a new site
 * or a page that is still missing makes a request, so the loop ends.
 */
void miniprof_store_unlock(const struct host_state *host)
{
	do {
		update_if_wanted();
		pthread_mutex_unlock(&lock);
	} while (__atomic_fetch_or(&update_wanted, 0, __ATOMIC_ACQ_REL) &&
		 pthread_mutex_trylock(&lock) == 0);
	host_resume(host);
}

void miniprof_store_request_update(void)
{
	struct host_state host;

	__atomic_fetch_or(&update_wanted, 1, __ATOMIC_ACQ_REL);
	if (miniprof_store_try_lock(&host))
		miniprof_store_unlock(&host);
}

void miniprof_store_add_dropped(uint32_t count)
{
	__atomic_fetch_add(&dropped, count, __ATOMIC_RELAXED);
}

uint32_t miniprof_store_dropped(void)
{
	return __atomic_load_n(&dropped, __ATOMIC_RELAXED);
}

void miniprof_store_admit_cpu(uint32_t cpu)
{
	miniprof_store_update();
	for (const struct entry *entry = nullptr; entry != newest;) {
		entry = miniprof_table_next(entry);
		if (!entry_is_variable(entry) &&
		    !miniprof_pages_need(cell_in_row(entry->cell, cpu)))
			return;
	}
	/* Later entries lie either in these same pages or past the limit. */
	if (newest)
		__atomic_store_n(&miniprof_limits_[cpu],
				 (uintptr_t)miniprof_pages_base() + newest->extent.bytes,
				 __ATOMIC_RELEASE);
}

void miniprof_store_stop_cpus(void)
{
	for (uint32_t cpu = 0; cpu < miniprof_table_cpus() && cpu < MINIPROF_FAST_CPUS_; cpu++)
		__atomic_store_n(&miniprof_limits_[cpu], 0, __ATOMIC_SEQ_CST);
}

static void before_fork(void)
{
	struct host_state host;

	if (!miniprof_store_lock(&host))
		return;
	forks++;
	miniprof_variables_keep();
	miniprof_store_unlock(&host);
}

/*
 * Most children only exec, so a child's file waits for its first count. A write to a variable
 * cannot be noticed, though: with those it is made at once, unless such files would pile up.
 */
static void in_child(void)
{
	struct host_state host;

	host_pause(&host);
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	owner = getpid();
	opened = false;
	update_wanted = 0;
	newest = nullptr;
	miniprof_store_stop_cpus();
	miniprof_backlog_drop();
	miniprof_pages_drop();
	if (miniprof_variables_unshare() &&
	    (forks <= UNREAD_CHILDREN || miniprof_file_has_reader()))
		miniprof_store_update();
	host_resume(&host);
}

HOST_CONSTRUCTOR static void at_load(void)
{
	int error = errno;

	__atomic_store_n(&owner, getpid(), __ATOMIC_RELAXED);
	pthread_atfork(before_fork, nullptr, in_child);
	errno = error;
}

HOST_DESTRUCTOR static void at_exit(void)
{
	struct host_state host;

	if (!miniprof_store_lock(&host))
		return;
	if (miniprof_pages_header() && !miniprof_file_has_reader())
		miniprof_pages_withdraw();
	/* Other threads may still be counting, but nothing would remove a file made now. */
	opened = true;
	miniprof_store_unlock(&host);
}
