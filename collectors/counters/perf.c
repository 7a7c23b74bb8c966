/* The default back end: perf_event groups. */
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collectors/counters/backend.h"

/* Retry limits: a process's threads can change while its counters are opened or read. */
constexpr int OPEN_ATTEMPTS = 4;
constexpr int READ_ATTEMPTS = 1000;

struct perf_group {
	struct counter_group base;
	size_t count;
	/* One copy of the group per thread of a target, or else one, each with its leader first. */
	int *fds;
	size_t fd_count;
	/* The buffer for one copy's reading, if copies are summed. */
	struct group_reading *scratch;
};

/* `owner` is a thread, a cgroup's descriptor, or -1. */
static int open_counter(const struct group_request *request, size_t index, int owner, int leader)
{
	const struct counter_request *counter = &request->counters[index];
	enum target_kind kind = request->target ? request->target->spec.kind : TARGET_NONE;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = counter->code.type,
		.config = counter->code.config[0],
		.config1 = counter->code.config[1],
		.config2 = counter->code.config[2],
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		/*
		 * Only the leader is enabled and disabled. Members of another software PMU that are
		 * enabled individually, or join a running leader, silently stay at zero.
		 */
		.disabled = leader < 0,
		.exclude_user = counter->exclude_user,
		.exclude_kernel = counter->exclude_kernel,
		.exclude_hv = counter->exclude_user || counter->exclude_kernel,
		.inherit = kind == TARGET_PROCESSES,
		.inherit_thread = kind == TARGET_PROCESSES,
	};
	long flags = PERF_FLAG_FD_CLOEXEC | (kind == TARGET_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
	long fd = syscall(SYS_perf_event_open, &attr, owner, request->cpu, leader, flags);

	return fd < 0 ? -errno : (int)fd;
}

static void close_fds_from(struct perf_group *group, size_t fd_count)
{
	/* Close the leader last, or each member would keep running as its own group. */
	while (group->fd_count > fd_count)
		close(group->fds[--group->fd_count]);
}

static void perf_close_group(struct counter_group *base)
{
	struct perf_group *group = (struct perf_group *)base;

	close_fds_from(group, 0);
	free(group->fds);
	free(group->scratch);
	free(group);
}

static int open_copy(struct perf_group *group, const struct group_request *request, int owner)
{
	size_t first = group->fd_count;

	for (size_t i = 0; i < request->count; i++) {
		int fd = open_counter(request, i, owner, i ? group->fds[first] : -1);

		if (fd < 0) {
			close_fds_from(group, first);
			return fd;
		}
		*APPEND(group->fds, group->fd_count) = fd;
	}
	return 0;
}

static bool has_new_thread(const struct pid_list *before, const struct pid_list *now)
{
	for (size_t i = 0, j = 0; i < now->count; i++) {
		while (j < before->count && before->pids[j] < now->pids[i])
			j++;
		if (j == before->count || before->pids[j] != now->pids[i])
			return true;
	}
	return false;
}

/* A thread that starts meanwhile may or may not inherit the group, so all copies are reopened. */
static int open_for_threads(struct perf_group *group, const struct group_request *request)
{
	for (int attempt = 1;; attempt++) {
		AUTO(pid_list_clear) struct pid_list threads = target_list_threads(request->target);
		int r = 0;

		for (size_t i = 0; r == 0 && i < threads.count; i++) {
			r = open_copy(group, request, threads.pids[i]);
			/* Ignore a thread that has just exited. */
			r = r == -ESRCH || (r == -ENODEV && threads.count > 1) ? 0 : r;
		}
		AUTO(pid_list_clear) struct pid_list after = target_list_threads(request->target);
		if (attempt == OPEN_ATTEMPTS || (r != -EINVAL && !has_new_thread(&threads, &after)))
			return r;
		close_fds_from(group, 0);
	}
}

static int perf_open_group(const struct group_request *request, struct counter_group **opened)
{
	struct perf_group *group = xcalloc(1, sizeof(*group));
	const struct target *target = request->target;
	int r;

	group->base.backend = &perf_backend;
	group->count = request->count;
	if (target && target->spec.kind != TARGET_CGROUP) {
		group->scratch = xcalloc(1, GROUP_READING_SIZE(request->count));
		r = open_for_threads(group, request);
	} else {
		r = open_copy(group, request, target ? target->cgroup_fd : -1);
	}
	if (r < 0)
		perf_close_group(&group->base);
	else
		*opened = &group->base;
	return r;
}

static int perf_set_enabled(struct counter_group *base, bool on)
{
	struct perf_group *group = (struct perf_group *)base;

	for (size_t i = 0; i < group->fd_count; i += group->count)
		if (ioctl(group->fds[i], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) <
		    0)
			return -errno;
	return 0;
}

static int read_copy(int leader, struct group_reading *reading, size_t size)
{
	ssize_t length = read(leader, reading, size);

	for (int i = 1; length < 0 && errno == ECHILD && i < READ_ATTEMPTS; i++)
		length = read(leader, reading, size);
	if (length < 0)
		return -errno;
	return (size_t)length == size ? 0 : -ENODEV;
}

static int perf_read_group(struct counter_group *base, struct group_reading *reading)
{
	struct perf_group *group = (struct perf_group *)base;
	size_t size = GROUP_READING_SIZE(group->count);

	if (!group->scratch)
		return read_copy(group->fds[0], reading, size);
	memset(reading, 0, size);
	for (size_t i = 0; i < group->fd_count; i += group->count) {
		int r = read_copy(group->fds[i], group->scratch, size);

		if (r < 0)
			return r;
		reading->enabled += group->scratch->enabled;
		reading->running += group->scratch->running;
		for (size_t j = 0; j < group->count; j++)
			reading->values[j] += group->scratch->values[j];
	}
	return 0;
}

const struct backend perf_backend = {
	.name = "perf",
	.get_time = clock_get_time,
	.get_offsets = clock_get_offsets,
	.sleep_until = clock_sleep_until,
	.wake = clock_wake,
	.open = perf_open_group,
	.set_enabled = perf_set_enabled,
	.read = perf_read_group,
	.close = perf_close_group,
};

void perf_describe_error(int code, const struct sysroot *root, struct error *error)
{
	bool is_denied = code == -EACCES || code == -EPERM;
	struct rlimit limit = {};
	int64_t paranoid;

	getrlimit(RLIMIT_NOFILE, &limit);
	if ((code == -EPERM || code == -ENOSYS) && prctl(PR_GET_SECCOMP) > 0)
		error_set(error, "a seccomp filter forbids perf_event_open: allow it in the "
				 "container's profile or the unit's SystemCallFilter=");
	else if (is_denied &&
		 sysroot_read_number(root, &paranoid, "proc/sys/kernel/perf_event_paranoid") < 0)
		error_set(error, "perf_event_open is not permitted: run as root");
	else if (is_denied)
		error_set(error,
			  "perf_event_open is not permitted: kernel.perf_event_paranoid is %" PRId64
			  ", so counting whole CPUs needs %s; run as root, or with "
			  "'systemctl start miniprofd'",
			  paranoid, paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
	else if (code == -ENOSYS)
		error_set(error, "this kernel was built without perf events");
	else if (code == -EMFILE)
		error_set(error,
			  "out of file descriptors: each event takes one on each CPU, and the "
			  "limit is %ju; raise LimitNOFILE= or 'ulimit -Hn', or count fewer events",
			  (uintmax_t)limit.rlim_cur);
	else if (code == -ENOENT || code == -EOPNOTSUPP)
		error_set(error, "this CPU has no such event");
	else if (code == -EINVAL)
		error_set(error,
			  "the kernel does not accept this event with these terms or modifiers");
	else
		error_set(error, "perf_event_open: %s", strerror(-code));
}
