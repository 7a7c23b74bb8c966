#include "collectors/system/process.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	FIELD_STATE = 3,
	FIELD_FLAGS = 9,
	FIELD_UTIME = 14,
	FIELD_STIME = 15,
	FIELD_THREADS = 20,
	FIELD_START = 22,
	FIELD_VSIZE = 23,
	FIELD_PROCESSOR = 39,
};

constexpr uint32_t PF_KTHREAD = 0x00200000;

void task_list_clear(struct task_list *list)
{
	free(list->tasks);
	*list = (struct task_list){};
}

static int parse_stat(char *text, struct task *task)
{
	/* The name can hold brackets, spaces and newlines, but nothing after it does. */
	char *name = strchr(text, '('), *rest = strrchr(text, ')');
	unsigned long long fields[FIELD_PROCESSOR + 1];

	if (!name || !rest || rest < name)
		return -EINVAL;
	*rest++ = '\0';
	for (int i = FIELD_STATE; i <= FIELD_PROCESSOR; i++) {
		const char *word = strtok_r(nullptr, " ", &rest);

		if (!word)
			return -EINVAL;
		fields[i] = i == FIELD_STATE ? (unsigned char)*word : strtoull(word, nullptr, 10);
	}
	*task = (struct task){
		.id = (pid_t)strtol(text, nullptr, 10),
		.state = (char)fields[FIELD_STATE],
		.start = fields[FIELD_START],
		.busy = fields[FIELD_UTIME] + fields[FIELD_STIME],
		.thread_count = (long)fields[FIELD_THREADS],
		.last_cpu = (int)fields[FIELD_PROCESSOR],
		.is_kernel_thread = fields[FIELD_FLAGS] & PF_KTHREAD,
		.has_address_space = fields[FIELD_VSIZE] > 0,
	};
	snprintf(task->name, sizeof(task->name), "%s", name + 1);
	return 0;
}

static int read_task(const struct sysroot *root, const char *directory, const char *entry,
		     struct task *task)
{
	AUTO_FREE char *text = nullptr;
	int r = sysroot_read(root, &text, "%s/%s/stat", directory, entry);

	return r < 0 ? r : parse_stat(text, task);
}

int process_read(const struct sysroot *root, pid_t pid, struct task *process)
{
	AUTO_FREE char *entry = xasprintf("%d", pid);

	return read_task(root, "proc", entry, process);
}

int process_read_at(int directory_fd, struct task *process)
{
	return read_task(&(struct sysroot){ directory_fd }, ".", ".", process);
}

pid_t process_get_thread_pid(const struct sysroot *root, pid_t tid)
{
	static const char key[] = "\nTgid:";
	AUTO_FREE char *text = nullptr;
	const char *line;

	/* The name comes before it, but its line ends are escaped. */
	if (sysroot_read(root, &text, "proc/%d/status", tid) < 0 || !(line = strstr(text, key)))
		return tid;
	return (pid_t)strtol(line + strlen(key), nullptr, 10);
}

static int list_tasks(const struct sysroot *root, const char *directory, pid_t excluded_id,
		      struct task_list *list)
{
	AUTO(name_list_clear) struct name_list entries = {};
	int r = sysroot_list(root, &entries, "%s", directory);
	struct task task;

	ARRAY_FOREACH(name, entries.names, entries.count)
		if (isdigit((unsigned char)**name) &&
		    read_task(root, directory, *name, &task) == 0 && task.id != excluded_id)
			*APPEND(list->tasks, list->count) = task;
	return r;
}

int process_list(const struct sysroot *root, struct task_list *processes, struct error *error)
{
	/* Not getpid(): this procfs may belong to another pid namespace. */
	struct task self = {};

	read_task(root, "proc", "self", &self);
	int r = list_tasks(root, "proc", self.id, processes);
	return r < 0 ? FAIL(error, r, "cannot list /proc: %s", strerror(-r)) : 0;
}

void process_list_threads(const struct sysroot *root, pid_t pid, struct task_list *threads)
{
	AUTO_FREE char *directory = xasprintf("proc/%d/task", pid);

	list_tasks(root, directory, 0, threads);
}

static int compare_ids(const void *a, const void *b)
{
	return ((const struct task *)a)->id - ((const struct task *)b)->id;
}

const struct task *task_list_find(const struct task_list *list, const struct task *task)
{
	const struct task *found = ARRAY_SEARCH(task, list->tasks, list->count, compare_ids);
	return found && found->start == task->start ? found : nullptr;
}
