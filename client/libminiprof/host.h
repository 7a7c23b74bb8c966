/* Doing the library's work inside someone else's program, unnoticed. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

/* Before the host's constructors and after its destructors, also if linked statically. */
#define HOST_CONSTRUCTOR __attribute__((constructor(101)))
#define HOST_DESTRUCTOR __attribute__((destructor(101)))

#define HOST_PRIVATE_MEMORY (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

struct host_state {
	sigset_t signals;
	int cancellation;
	int error;
};

/* Until host_resume(), no signal handler runs in this thread and it cannot be cancelled. */
static inline void host_pause(struct host_state *host)
{
	sigset_t signals;

	host->error = errno;
	sigfillset(&signals);
	/* Blocking these would turn a sandbox's trap, or a stack guard, into a kill. */
	sigdelset(&signals, SIGSYS);
	sigdelset(&signals, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &signals, &host->signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &host->cancellation);
}

static inline void host_resume(const struct host_state *host)
{
	pthread_setcancelstate(host->cancellation, nullptr);
	pthread_sigmask(SIG_SETMASK, &host->signals, nullptr);
	errno = host->error;
}

/*
 * Sets `*range` to addresses with no memory behind them, unless it is set, and returns it. Of
 * threads that race, all get the same.
 */
static inline char *host_reserve_once(char **range, size_t size)
{
	char *found = __atomic_load_n(range, __ATOMIC_ACQUIRE);
	char *own = found ? MAP_FAILED : mmap(nullptr, size, PROT_NONE, HOST_PRIVATE_MEMORY, -1, 0);

	if (own == MAP_FAILED)
		return found;
	if (__atomic_compare_exchange_n(range, &found, own, false, __ATOMIC_ACQ_REL,
					__ATOMIC_ACQUIRE))
		return own;
	munmap(own, size);
	return found;
}

/* Moves a new descriptor off the standard streams' numbers, which the host may have freed. */
static inline int host_spare_streams(int fd)
{
	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved;
}
