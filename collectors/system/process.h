/* Processes and threads as procfs shows them to the caller. Any can exit at any time. */
#pragma once

#include <sys/types.h>

#include "common/sysroot.h"

/* The kernel truncates a program's name to this length. Kernel threads have longer names. */
constexpr int PROCESS_NAME_BYTES = 15;

/* A process or a thread. Times are in ticks of _SC_CLK_TCK. */
struct task {
	pid_t id;
	/* Any bytes. */
	char name[64];
	/* The state letter of proc(5), such as 'Z' for a zombie. */
	char state;
	/* The start time, which distinguishes it from an earlier task with the same id. */
	unsigned long long start;
	unsigned long long busy;
	long thread_count;
	int last_cpu;
	bool is_kernel_thread, has_address_space;
};

struct task_list {
	struct task *tasks;
	size_t count;
};

void task_list_clear(struct task_list *list);

/* Given a thread's id, it has that thread's `start` and the whole process's `busy`. */
int process_read(const struct sysroot *root, pid_t pid, struct task *process);
/* The same for an open /proc/PID directory. Fails once that process has been reaped. */
int process_read_at(int directory_fd, struct task *process);
/* The pid, or `tid` itself if that cannot be read. */
pid_t process_get_thread_pid(const struct sysroot *root, pid_t tid);
/* Both sort by ascending id and omit unreadable tasks. The first omits the caller. */
int process_list(const struct sysroot *root, struct task_list *processes, struct error *error);
void process_list_threads(const struct sysroot *root, pid_t pid, struct task_list *threads);
/* The list's entry for the same task, or nullptr. */
const struct task *task_list_find(const struct task_list *list, const struct task *task);
