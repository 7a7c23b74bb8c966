#include "client/libminiprof/events.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>

#include "client/libminiprof/host.h"
#include "common/hash.h"

#define MAX_GROUPS 16
#define SEPARATORS ", \t{}"
#define HARDWARE(event) { PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event, false }
#define SOFTWARE(event, in_kernel) { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event, in_kernel }
/* Other models may call malloc() at a thread's first use. */
#define THREAD_LOCAL thread_local __attribute__((tls_model("initial-exec")))

static const struct {
	const char *name;
	struct event_code code;
} known_events[] = {
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS, false) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN, false) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ, false) },
	{ "task-clock", SOFTWARE(TASK_CLOCK, false) },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK, false) },
	/* In user mode these would be a false zero. */
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES, true) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS, true) },
};

/* The key of each group's list, or 0. One word can be claimed without a lock. */
static uint64_t group_keys[MAX_GROUPS];

/* Never freed: a later thread takes it over. */
struct thread {
	struct thread *next;
	bool taken;
	struct group groups[MAX_GROUPS];
	bool refused[MAX_GROUPS];
};

static struct thread *threads;
static pthread_key_t exit_key;
static bool have_exit_key;
static THREAD_LOCAL struct thread *this_thread;
static THREAD_LOCAL bool exiting;
/* Above 1 in a signal handler that interrupted a reading. */
static THREAD_LOCAL volatile unsigned depth;

static bool resolve(const char *name, struct event_code *code)
{
	size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	for (size_t i = 0; i < sizeof(known_events) / sizeof(known_events[0]); i++) {
		if (strcasecmp(name, known_events[i].name) == 0) {
			*code = known_events[i].code;
			return true;
		}
	}
	if (digits == 0 || digits > 16 || name[1 + digits])
		return false;
	*code = (struct event_code){ PERF_TYPE_RAW, strtoull(name + 1, nullptr, 16), false };
	return true;
}

static bool is_listed(const struct event_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->names[i], name) == 0)
			return true;
	return false;
}

/* Fails if an event is unknown, or if there are none or too many. */
static bool parse(const char *text, struct event_list *list)
{
	memset(list, 0, sizeof(*list));
	while (*(text += strspn(text, SEPARATORS))) {
		size_t length = strcspn(text, SEPARATORS);
		char name[SEGMENT_EVENT_SIZE] = "";

		memcpy(name, text, length < sizeof(name) ? length : sizeof(name) - 1);
		text += length;
		if (is_listed(list, name))
			continue;
		if (list->count == MINIPROF_MAX_EVENTS_)
			return false;
		memcpy(list->names[list->count++], name, sizeof(name));
		list->key = hash_add_text(list->key, name) | 1;
	}
	for (size_t i = 0; i < list->count; i++)
		if (!resolve(list->names[i], &list->codes[i]))
			return false;
	return list->count > 0;
}

int miniprof_events_add(const char *text, struct event_list *list)
{
	if (!parse(text, list))
		return -1;
	for (int i = 0; i < MAX_GROUPS; i++) {
		uint64_t found = 0;

		if (__atomic_compare_exchange_n(&group_keys[i], &found, list->key, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
		    found == list->key)
			return i;
	}
	return -1;
}

static void release_thread(struct thread *thread, bool mapped)
{
	for (int i = 0; i < MAX_GROUPS; i++) {
		miniprof_group_close(&thread->groups[i], mapped);
		thread->refused[i] = false;
	}
	__atomic_store_n(&thread->taken, false, __ATOMIC_RELEASE);
}

static void at_thread_exit(void *thread)
{
	struct host_state host;

	host_pause(&host);
	exiting = true;
	this_thread = nullptr;
	release_thread(thread, true);
	host_resume(&host);
}

static struct thread *take_thread(void)
{
	struct thread *thread = __atomic_load_n(&threads, __ATOMIC_ACQUIRE);

	for (; thread; thread = thread->next)
		if (!__atomic_exchange_n(&thread->taken, true, __ATOMIC_ACQUIRE))
			return thread;
	thread = mmap(nullptr, sizeof(*thread), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		      -1, 0);
	if (thread == MAP_FAILED)
		return nullptr;
	thread->taken = true;
	while (!__atomic_compare_exchange_n(&threads, &thread->next, thread, true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		;
	return thread;
}

/* Returns whether it is open now. Out of line, to keep its large frame out of every reading. */
static __attribute__((noinline)) bool reopen(int number, const char *events)
{
	struct event_list list;
	struct host_state host;
	bool opened = false;

	if (depth > 1 || exiting || !have_exit_key || (this_thread && this_thread->refused[number]))
		return false;
	host_pause(&host);
	if (!this_thread) {
		this_thread = take_thread();
		pthread_setspecific(exit_key, this_thread);
	}
	if (this_thread) {
		struct group *group = &this_thread->groups[number];

		miniprof_group_close(group, true);
		opened = parse(events, &list) && miniprof_group_open(group, list.codes, list.count);
		this_thread->refused[number] = !opened;
	}
	host_resume(&host);
	return opened;
}

/* Returns how many counts it read, or 0. */
GROUP_INLINE size_t read_group(int number, struct miniprof_reading_ *reading)
{
	return this_thread ? group_read(&this_thread->groups[number], reading) : 0;
}

void miniprof_begin_events_(const struct miniprof_site_ *site, struct miniprof_reading_ *start)
{
	int number = MINIPROF_GET_(site->group);
	int error = errno;

	start->id = 0;
	if (number < 0 || MINIPROF_GET_(site->cells[0]) == MINIPROF_NO_CELL_)
		return;
	depth++;
	if (!read_group(number, start) && reopen(number, MINIPROF_GET_(site->events)))
		read_group(number, start);
	depth--;
	errno = error;
}

void miniprof_end_events_(const struct miniprof_site_ *site, const struct miniprof_reading_ *start)
{
	struct miniprof_reading_ end;
	int error = errno;
	size_t count;

	if (!start || !start->id)
		return;
	depth++;
	count = read_group(MINIPROF_GET_(site->group), &end);
	depth--;
	errno = error;
	/* Another id means a fork, another thread, or a group that was opened again. */
	if (!count || end.id != start->id || end.missed != start->missed)
		return;
	for (size_t i = 0; i < count; i++)
		miniprof_record_(MINIPROF_GET_(site->cells[i]), MINIPROF_GET_(site->histogram),
				 end.counts[i] - start->counts[i]);
}

/* The descriptors that it inherits count its parent's threads. */
static void in_child(void)
{
	struct host_state host;

	if (!threads)
		return;
	host_pause(&host);
	for (struct thread *thread = threads; thread; thread = thread->next)
		release_thread(thread, false);
	this_thread = nullptr;
	pthread_setspecific(exit_key, nullptr);
	host_resume(&host);
}

HOST_CONSTRUCTOR static void at_load(void)
{
	int error = errno;

	/* Early, because glibc stores the first 32 keys of a thread without malloc(). */
	have_exit_key = pthread_key_create(&exit_key, at_thread_exit) == 0;
	pthread_atfork(nullptr, nullptr, in_child);
	errno = error;
}

/* The static library may be part of a module that is being unloaded. */
HOST_DESTRUCTOR static void at_unload(void)
{
	if (have_exit_key)
		pthread_key_delete(exit_key);
}
