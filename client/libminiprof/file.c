#include "client/libminiprof/file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "client/libminiprof/host.h"
#include "common/segment.h"

#define DEFAULT_SOCKET "/run/miniprof/miniprofd.sock"
#define NAME_LENGTH 24

/* Fixed at the first use, since a service may later change its directory or clear its environment.
 */
static char socket_path[PATH_MAX];
/* Empty while there is no file. */
static char path[sizeof(socket_path) + sizeof(SEGMENT_DIRECTORY_SUFFIX "/") + NAME_LENGTH];
static int descriptor = -1;
static struct stat identity;

static bool find_socket(void)
{
	size_t length = 0;

	if (socket_path[0])
		return true;
	const char *chosen = secure_getenv("MINIPROF_SOCKET");
	if (!chosen || !chosen[0])
		chosen = DEFAULT_SOCKET;
	if (chosen[0] != '/' && getcwd(socket_path, sizeof(socket_path))) {
		length = strlen(socket_path);
		socket_path[length++] = '/';
	}
	if (length + strlen(chosen) >= sizeof(socket_path)) {
		socket_path[0] = '\0';
		return false;
	}
	stpcpy(socket_path + length, chosen);
	return true;
}

/* Leaves the directory in `path`. Returns the mode for a file in it, or 0 if there is no directory.
 */
static mode_t prepare_directory(void)
{
	struct stat status;

	stpcpy(stpcpy(path, socket_path), SEGMENT_DIRECTORY_SUFFIX);
	/* The system's comes from tmpfiles.d, with a group that only the daemon has. */
	if (strcmp(socket_path, DEFAULT_SOCKET) != 0 && mkdir(path, 0700) == 0)
		chmod(path, 01733);
	if (stat(path, &status) < 0)
		return 0;
	/* Without setgid the file gets the user's own group, which other users may share. */
	return status.st_mode & S_ISGID ? 0640 : 0600;
}

static bool append_random_name(void)
{
	char *name = stpcpy(path + strlen(path), "/");

	/* Early in boot the first fails, and before Linux 5.6 the second. */
	if (getrandom(name, NAME_LENGTH, GRND_NONBLOCK) != NAME_LENGTH &&
	    getrandom(name, NAME_LENGTH, GRND_INSECURE) != NAME_LENGTH)
		return false;
	for (int i = 0; i < NAME_LENGTH; i++)
		name[i] = "0123456789abcdef"[name[i] & 15];
	name[NAME_LENGTH] = '\0';
	return true;
}

static bool show_pid(void)
{
	struct flock whole_file = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

	return fcntl(descriptor, F_SETLK, &whole_file) == 0;
}

/* The daemon tests this lock only once the file has a header. */
static bool show_life(void)
{
	return flock(descriptor, LOCK_EX | LOCK_NB) == 0;
}

static int open_path(int flags)
{
	return open(path, flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
}

bool miniprof_file_create(void)
{
	mode_t mode = find_socket() ? prepare_directory() : 0;

	descriptor = mode && append_random_name() ? open_path(O_CREAT | O_EXCL) : -1;
	if (descriptor < 0) {
		path[0] = '\0';
		return false;
	}
	descriptor = host_spare_streams(descriptor);
	if (descriptor >= 0 && fstat(descriptor, &identity) == 0 && show_life() && show_pid() &&
	    fchmod(descriptor, mode) == 0)
		return true;
	miniprof_file_remove();
	return false;
}

static bool descriptor_is_ours(void)
{
	struct stat found;

	return descriptor >= 0 && fstat(descriptor, &found) == 0 &&
	       found.st_dev == identity.st_dev && found.st_ino == identity.st_ino;
}

static bool ensure_open(void)
{
	if (descriptor_is_ours())
		return true;
	descriptor = host_spare_streams(open_path(0));
	if (descriptor_is_ours()) {
		show_pid();
		return true;
	}
	if (descriptor >= 0)
		close(descriptor);
	descriptor = -1;
	return false;
}

bool miniprof_file_grow(uint64_t size)
{
	struct rlimit limit;

	/* Asking for more would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || size > limit.rlim_cur)
		return false;
	return ensure_open() && ftruncate(descriptor, (off_t)size) == 0;
}

bool miniprof_file_allocate(uint64_t offset, uint64_t size)
{
	return ensure_open() && fallocate(descriptor, 0, (off_t)offset, (off_t)size) == 0;
}

bool miniprof_file_map(void *address, uint64_t offset, uint64_t size)
{
	return ensure_open() && mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
				     descriptor, (off_t)offset) != MAP_FAILED;
}

void miniprof_file_remove(void)
{
	if (path[0])
		unlink(path);
	miniprof_file_forget();
}

void miniprof_file_forget(void)
{
	if (descriptor_is_ours())
		close(descriptor);
	descriptor = -1;
	path[0] = '\0';
}

bool miniprof_file_has_reader(void)
{
	struct stat found;

	/* A user who may not look there cannot tell, and leaves the file to the daemon. */
	return find_socket() && (stat(socket_path, &found) == 0 || errno == EACCES);
}
