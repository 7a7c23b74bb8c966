#include "collectors/apps/app_directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "collectors/apps/segment_reader.h"
#include "common/hash.h"

/* Each is for one user. All users together get ALL_USERS times as much. */
constexpr size_t MAX_LIVE_FILES = 1024;
constexpr size_t MAX_EXITED_FILES = 256;
constexpr size_t MAX_SERIES = 8192;
constexpr size_t MAX_PAGES_READ = 131072;
constexpr size_t ALL_USERS = 4;

constexpr size_t MAX_USERS = 1024;
/* How long a file without a header may be one that an application is still creating. */
constexpr time_t CREATION_SECONDS = 2;

struct user_usage {
	uid_t uid;
	size_t live_files;
	size_t exited_files;
	size_t series;
	size_t pages;
	bool is_reported;
};

struct exited_segment {
	ino_t inode;
	uint64_t since;
};

struct exited_list {
	struct exited_segment *items;
	size_t count;
};

struct app_directory {
	char *path;
	bool was_created;
	const struct sysroot *root;
	/* Sorted by inode. */
	struct exited_list exited;

	/* The state of one scan. */
	uint64_t now;
	uint64_t keep_ns;
	struct app_reading *reading;
	struct exited_list still_exited;
	struct user_usage *usages;
	size_t usage_count;
	struct user_usage all;
};

#define IS_OVER(directory, usage, field, limit)                                                    \
	((usage)->field > (limit) || (directory)->all.field > ALL_USERS * (limit))
#define CHARGE(directory, usage, field, amount)                                                    \
	((usage)->field += (amount), (directory)->all.field += (amount))

static struct user_usage *get_user_usage(struct app_directory *directory, uid_t uid)
{
	ARRAY_FOREACH(usage, directory->usages, directory->usage_count)
		if (usage->uid == uid)
			return usage;
	if (directory->usage_count == MAX_USERS)
		return nullptr;
	APPEND(directory->usages, directory->usage_count)->uid = uid;
	return &directory->usages[directory->usage_count - 1];
}

static void report_skipped_user(struct app_directory *directory, struct user_usage *usage,
				const char *cause)
{
	if (!directory->reading || usage->is_reported)
		return;
	usage->is_reported = true;
	*APPEND(directory->reading->skipped, directory->reading->skipped_count) =
		(struct skipped_user){ usage->uid, cause };
}

static int compare_inodes(const void *a, const void *b)
{
	return COMPARE(((const struct exited_segment *)a)->inode,
		       ((const struct exited_segment *)b)->inode);
}

/* Whether to retain a file that no process has locked. */
static bool retain_exited(struct app_directory *directory, struct user_usage *usage, ino_t inode)
{
	const struct exited_list *exited = &directory->exited;
	struct exited_segment segment = { inode, directory->now };
	const struct exited_segment *known =
		ARRAY_SEARCH(&segment, exited->items, exited->count, compare_inodes);

	if (known)
		segment = *known;
	if (directory->now - segment.since > directory->keep_ns ||
	    usage->exited_files >= MAX_EXITED_FILES ||
	    directory->all.exited_files >= ALL_USERS * MAX_EXITED_FILES)
		return false;
	CHARGE(directory, usage, exited_files, 1);
	*APPEND(directory->still_exited.items, directory->still_exited.count) = segment;
	return true;
}

static void identify_process(const struct app_directory *directory, int fd,
			     const struct segment_header *header, struct app *app)
{
	struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET };
	struct stat process;
	char path[32];

	if (fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid > 0)
		app->pid = lock.l_pid;
	else
		app->pid = (pid_t)(header->pid & INT32_MAX);
	snprintf(path, sizeof(path), "proc/%d", app->pid);
	/* Root's servers change their user after they have started. */
	app->is_pid_verified = app->uid == 0 ||
			       fstatat(directory->root->fd, path, &process, 0) < 0 ||
			       process.st_uid == app->uid;
	memcpy(app->name, header->program, sizeof(header->program));
}

static void read_file(struct app_directory *directory, struct user_usage *usage, int fd,
		      const struct segment_header *header, struct app *app)
{
	const char *cause;
	size_t pages = 0;

	if (IS_OVER(directory, usage, pages, MAX_PAGES_READ))
		cause = "has segments past the limit of 512 MiB of values";
	else if (IS_OVER(directory, usage, series, MAX_SERIES))
		cause = "has segments past the limit of 8192 counters and measures";
	else
		cause = segment_read(fd, header, directory->reading, app, &pages);
	CHARGE(directory, usage, pages, pages);
	if (cause) {
		report_skipped_user(directory, usage, cause);
		app_clear(app);
		return;
	}
	CHARGE(directory, usage, series, app->series_count);
	identify_process(directory, fd, header, app);
	app->dropped = header->dropped;
	*APPEND(directory->reading->apps, directory->reading->app_count) = *app;
}

/* Returns whether to retain the file. */
static bool visit_file(struct app_directory *directory, int fd, const struct stat *file)
{
	struct user_usage *usage = get_user_usage(directory, file->st_uid);
	struct segment_header header;

	if (!usage)
		return true;
	bool is_segment = fd >= 0 && file->st_nlink == 1 && segment_read_header(fd, &header);
	/* Not before the header exists, since our lock could make the application's fail. */
	bool exited = !is_segment || flock(fd, LOCK_SH | LOCK_NB) == 0;
	if (exited && !retain_exited(directory, usage, file->st_ino))
		return !is_segment && llabs(time(nullptr) - file->st_ctime) <= CREATION_SECONDS;
	if (!exited && usage->live_files++ >= MAX_LIVE_FILES) {
		report_skipped_user(directory, usage, "has more than 1024 segments");
		return usage->live_files <= 2 * MAX_LIVE_FILES;
	}
	directory->all.live_files += !exited;
	if (fd < 0)
		report_skipped_user(directory, usage, "has a file that the daemon may not read");
	else if (directory->all.live_files > ALL_USERS * MAX_LIVE_FILES)
		report_skipped_user(directory, usage,
				    "has segments past the limit of 4096 for all users");
	else if (is_segment && directory->reading)
		read_file(directory, usage, fd, &header,
			  &(struct app){ .uid = file->st_uid,
					 .exited = exited,
					 .incarnation = hash_add(file->st_ino, header.resets) });
	return true;
}

static void visit_entry(struct app_directory *directory, int parent, const char *name)
{
	AUTO_CLOSE int fd = -1;
	struct stat file;

	if (parent < 0 || fstatat(parent, name, &file, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(file.st_mode))
		return;
	/* Non-blocking, since the owner could hold a lease on it or replace it by a pipe. */
	fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 ? errno != EACCES : fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
		return;
	if (!visit_file(directory, fd, &file))
		unlinkat(parent, name, 0);
}

/* Files are removed here, so it must be a sticky directory, and not a link to another. */
static DIR *open_stream(const struct app_directory *directory)
{
	int fd = open(directory->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	bool is_sticky = fd >= 0 && fstat(fd, &status) == 0 && status.st_mode & S_ISVTX;
	DIR *stream = is_sticky ? fdopendir(fd) : nullptr;

	if (!stream)
		close_pointee(&fd);
	return stream;
}

/* The name of the next entry that may be a file, or nullptr after closing the stream. */
static const char *read_entry(DIR *stream)
{
	for (const struct dirent *entry; stream && (entry = readdir(stream));)
		if (entry->d_type != DT_DIR)
			return entry->d_name;
	if (stream)
		closedir(stream);
	return nullptr;
}

bool app_directory_is_empty(const struct app_directory *directory)
{
	DIR *stream = open_stream(directory);

	if (!read_entry(stream))
		return true;
	closedir(stream);
	return false;
}

void app_directory_scan(struct app_directory *directory, uint64_t now, uint64_t keep_ns,
			struct app_reading *reading)
{
	DIR *stream = open_stream(directory);

	directory->now = now;
	directory->keep_ns = keep_ns;
	directory->reading = reading;
	for (const char *name; (name = read_entry(stream));)
		visit_entry(directory, dirfd(stream), name);
	free(TAKE(directory->usages));
	directory->usage_count = 0;
	directory->all = (struct user_usage){};
	free(directory->exited.items);
	directory->exited = TAKE(directory->still_exited);
	ARRAY_SORT(directory->exited.items, directory->exited.count, compare_inodes);
	if (reading)
		app_reading_consolidate(reading);
}

struct app_directory *app_directory_open(const char *socket_path, const struct sysroot *root)
{
	struct app_directory *directory = xcalloc(1, sizeof(*directory));
	mode_t old_umask = umask(0);

	directory->path = xasprintf("%s" SEGMENT_DIRECTORY_SUFFIX, socket_path);
	directory->root = root;
	directory->was_created = mkdir(directory->path, 01733) == 0;
	umask(old_umask);
	return directory;
}

void app_directory_close(struct app_directory *directory)
{
	/* This fails if applications are using it. */
	if (directory->was_created)
		rmdir(directory->path);
	free(directory->exited.items);
	free(directory->path);
	free(directory);
}
