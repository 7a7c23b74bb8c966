#include "client/miniprofctl/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"

constexpr int EXIT_CANNOT_RUN = 126;
constexpr int EXIT_NOT_FOUND = 127;
constexpr int EXIT_SIGNAL_BASE = 128;

static const int handled_signals[] = {
	SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
};

/* exec closes `error_pipe` without writing to it, which tells the parent that it succeeded. */
[[noreturn]] static void exec_command(char *const *argv, int error_pipe)
{
	execvp(argv[0], argv);
	int cause = errno;
	log_error("cannot run '%s': %s", argv[0], strerror(cause));
	if (write(error_pipe, "", 1) < 0)
		_exit(EXIT_FAILURE);
	_exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/*
 * A terminal signals its whole foreground process group, and many programs abort without a report
 * on a second SIGINT. Only SIGHUP is sent to the session leader alone.
 */
static bool is_delivered_to_child(const siginfo_t *signal, pid_t child)
{
	if (signal->si_code != SI_KERNEL)
		return signal->si_pid == child;
	if (signal->si_signo == SIGHUP)
		return getsid(0) != getpid();
	return (signal->si_signo == SIGINT || signal->si_signo == SIGQUIT) &&
	       getpgid(child) == getpgrp();
}

static int wait_for_exit(pid_t child, const sigset_t *handled)
{
	siginfo_t signal;
	int status = 0;

	while (waitpid(child, &status, WNOHANG) == 0)
		if (sigwaitinfo(handled, &signal) > 0 && signal.si_signo != SIGCHLD &&
		    !is_delivered_to_child(&signal, child))
			kill(child, signal.si_signo);
	return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static void block_signals(sigset_t *handled, sigset_t *old_mask)
{
	sigemptyset(handled);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		sigaddset(handled, handled_signals[i]);
	sigset_t blocked = *handled;
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, old_mask);
}

int child_run_command(char *const *argv, bool *has_run, struct error *error)
{
	/* If SIGCHLD was inherited as SIG_IGN, the kernel would discard the exit status. */
	sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL);
	sigset_t handled, inherited_mask;
	int error_pipe[2];
	pid_t child;
	char byte;

	*has_run = false;
	block_signals(&handled, &inherited_mask);
	fflush(stdout);
	if (pipe2(error_pipe, O_CLOEXEC) < 0 || (child = fork()) < 0)
		return FAIL(error, -ECHILD, "cannot start '%s': %s", argv[0], strerror(errno));
	if (child == 0) {
		signal(SIGCHLD, inherited_action);
		sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
		exec_command(argv, error_pipe[1]);
	}
	close(error_pipe[1]);
	*has_run = read(error_pipe[0], &byte, 1) == 0;
	close(error_pipe[0]);
	return wait_for_exit(child, &handled);
}
