#include "daemon/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/log.h"
#include "common/protocol.h"

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
constexpr int LOCK_ATTEMPTS = 100;

static int remove_stale_socket(const struct sockaddr_un *address, struct error *error)
{
	const char *path = address->sun_path;
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
	struct stat file;

	if (probe < 0 || lstat(path, &file) < 0)
		return 0;
	if (!S_ISSOCK(file.st_mode))
		return FAIL(error, -EEXIST, "it exists and is not a socket, so it is left alone");
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno == EAGAIN)
		return FAIL(error, -EADDRINUSE,
			    "another daemon is already running there; stop it, or use --socket");
	if (errno != ECONNREFUSED || unlink(path) < 0)
		return FAIL(error, -EADDRINUSE, "cannot replace the socket that is there: %m");
	return 0;
}

/* Two daemons that start together must not treat each other's new socket as stale. */
static int lock_directory(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	const char *directory = dirname(copy);

	mkdir(directory, 0755);
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* Anyone can hold this lock, so the wait has a timeout. */
	for (int i = 0; fd >= 0 && i < LOCK_ATTEMPTS && flock(fd, LOCK_EX | LOCK_NB) < 0; i++)
		usleep(10000);
	return fd;
}

static int bind_socket(struct listener *listener, const char *path, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct group *group = getgrnam(PROTOCOL_GROUP);
	AUTO_CLOSE int lock [[maybe_unused]] = lock_directory(path);
	struct stat file;

	if (strlen(path) >= sizeof(address.sun_path))
		return FAIL(error, -ENAMETOOLONG, "a socket's path is at most %zu bytes long",
			    sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, path, strlen(path));
	int r = remove_stale_socket(&address, error);
	if (r < 0)
		return r;
	listener->fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	mode_t old_umask = umask(0117);
	r = bind(listener->fd, (const struct sockaddr *)&address, sizeof(address));
	umask(old_umask);
	if (r < 0 || listen(listener->fd, SOMAXCONN) < 0 || lstat(path, &file) < 0)
		return FAIL(error, -EIO, "%m");
	listener->path = xstrdup(path);
	listener->inode = file.st_ino;
	if (group && lchown(path, (uid_t)-1, group->gr_gid) < 0 && errno != EPERM)
		log_warning("cannot give %s to the group " PROTOCOL_GROUP ": %m", path);
	return 0;
}

int listener_open(struct listener *listener, const char *path, struct error *error)
{
	int passed_count = sd_listen_fds(true);

	*listener = (struct listener){ .fd = -1 };
	if (passed_count > 0) {
		if (passed_count > 1 ||
		    sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, nullptr, 0) <= 0)
			return FAIL(error, -EINVAL, "systemd must pass one listening Unix socket");
		listener->fd = SD_LISTEN_FDS_START;
		return 0;
	}
	int r = bind_socket(listener, path, error);
	return r < 0 ? FAIL_IN(error, r, "cannot listen on %s", path) : 0;
}

void listener_close(struct listener *listener)
{
	struct stat file;

	/* The file may have been replaced since. */
	if (listener->path && lstat(listener->path, &file) == 0 && S_ISSOCK(file.st_mode) &&
	    file.st_ino == listener->inode)
		unlink(listener->path);
	close_pointee(&listener->fd);
	free(listener->path);
	*listener = (struct listener){ .fd = -1 };
}
