/*
 * The least that sampling every CPU can cost: a pinned thread per CPU sleeps to a shared absolute
 * deadline, then reads one perf group. Files in sysfs or /proc/stat, if any are given, are read
 * once a second and not parsed. On SIGINT or SIGTERM it prints a line of JSON for each CPU.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/duration.h"
#include "common/idset.h"
#include "common/memory.h"

#define MOST_EVENTS 64

struct job {
	uint64_t epoch;
	uint64_t interval;
	size_t event_count;
	struct perf_event_attr events[MOST_EVENTS];
	int *files;
	size_t file_count;
};

struct reader {
	const struct job *job;
	pthread_t thread;
	int cpu;
	int leader;
	uint64_t reads;
	struct {
		uint64_t count, enabled, running;
		uint64_t values[MOST_EVENTS];
	} reading;
};

static void add_event(struct job *job, const char *text)
{
	char *colon, *end = nullptr;
	uint32_t type = strtoul(text, &colon, 0);
	uint64_t config = colon != text && *colon == ':' ? strtoull(colon + 1, &end, 0) : 0;

	if (!end || end == colon + 1 || *end)
		errx(2, "'%s' is not TYPE:CONFIG", text);
	if (job->event_count == MOST_EVENTS)
		errx(2, "more than %d events", MOST_EVENTS);
	job->events[job->event_count] = (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = type,
		.config = config,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = job->event_count == 0,
	};
	job->event_count++;
}

static void add_file(struct job *job, const char *path)
{
	int fd = open(path, O_RDONLY);

	if (fd < 0)
		err(1, "cannot open %s", path);
	*APPEND(job->files, job->file_count) = fd;
}

static void read_files_until(const struct job *job, const sigset_t *stop)
{
	static char text[1 << 20];
	const struct timespec second = { .tv_sec = 1 };

	while (sigtimedwait(stop, nullptr, job->file_count ? &second : nullptr) < 0)
		for (size_t i = 0; i < job->file_count; i++)
			if (pread(job->files[i], text, sizeof(text), 0) <= 0)
				err(1, "cannot read file %zu", i + 1);
}

static int open_group(const struct job *job, int cpu)
{
	int leader = -1;

	for (size_t i = 0; i < job->event_count; i++) {
		int fd = (int)syscall(SYS_perf_event_open, &job->events[i], -1, cpu, leader, 0);

		if (fd < 0)
			err(1, "cannot open event %zu on CPU %d", i + 1, cpu);
		if (leader < 0)
			leader = fd;
	}
	if (ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) < 0)
		err(1, "cannot enable the group on CPU %d", cpu);
	return leader;
}

static void pin(int cpu)
{
	size_t size = CPU_ALLOC_SIZE(cpu + 1);
	cpu_set_t *set = CPU_ALLOC(cpu + 1);

	if (!set)
		err(1, "cannot allocate a CPU set");
	CPU_ZERO_S(size, set);
	CPU_SET_S(cpu, size, set);
	if (sched_setaffinity(0, size, set) < 0)
		err(1, "cannot pin to CPU %d", cpu);
	CPU_FREE(set);
}

static void *read_forever(void *argument)
{
	struct reader *reader = argument;
	const struct job *job = reader->job;

	pin(reader->cpu);
	for (;;) {
		/* Like the daemon, it skips the deadlines that it has missed. */
		uint64_t passed = (clock_ns(CLOCK_MONOTONIC) - job->epoch) / job->interval;
		struct timespec deadline = timespec_of(job->epoch + (passed + 1) * job->interval);

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr);
		if (read(reader->leader, &reader->reading, sizeof(reader->reading)) < 0)
			err(1, "cannot read the group on CPU %d", reader->cpu);
		reader->reads++;
	}
	return nullptr;
}

static void start(struct reader *reader, const struct job *job, int cpu)
{
	*reader = (struct reader){ .job = job, .cpu = cpu, .leader = open_group(job, cpu) };
	errno = pthread_create(&reader->thread, nullptr, read_forever, reader);
	if (errno)
		err(1, "cannot start a thread for CPU %d", cpu);
}

static void finish(struct reader *reader)
{
	pthread_cancel(reader->thread);
	pthread_join(reader->thread, nullptr);
	printf("{\"cpu\": %d, \"reads\": %" PRIu64 ", \"values\": [", reader->cpu, reader->reads);
	for (size_t i = 0; i < reader->reading.count; i++)
		printf("%s%" PRIu64, i ? ", " : "", reader->reading.values[i]);
	puts("]}");
}

int main(int argc, char **argv)
{
	static struct job job;
	struct idset cpus = {};
	struct reader *readers;
	size_t count = 0;
	sigset_t stop;

	if (argc < 4)
		errx(2, "usage: floor INTERVAL CPUS TYPE:CONFIG... [/FILE...]");
	if (duration_parse(argv[1], &job.interval) < 0 || job.interval == 0)
		errx(2, "'%s' is not an interval", argv[1]);
	if (idset_parse(&cpus, argv[2]) < 0 || idset_is_empty(&cpus))
		errx(2, "'%s' is not a list of CPUs", argv[2]);
	for (int i = 3; i < argc; i++)
		(*argv[i] == '/' ? add_file : add_event)(&job, argv[i]);

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stop, nullptr);

	readers = calloc(idset_count(&cpus), sizeof(*readers));
	if (!readers)
		err(1, "cannot allocate the readers");
	job.epoch = clock_ns(CLOCK_MONOTONIC);
	IDSET_FOREACH(cpu, &cpus)
		start(&readers[count++], &job, cpu);
	fputs("counting\n", stderr);

	read_files_until(&job, &stop);
	for (size_t i = 0; i < count; i++)
		finish(&readers[i]);
	free(readers);
	free(job.files);
	idset_clear(&cpus);
	return 0;
}
