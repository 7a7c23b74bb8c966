/* miniprofctl top: a live, full-screen view of each node. */
#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "client/miniprofctl/commands/top/top_panes.h"
#include "common/duration.h"

constexpr uint64_t MIN_EVERY_NS = 100 * NS_PER_MS;
constexpr uint64_t MAX_EVERY_NS = 3600 * NS_PER_SEC;
/* Longer than the default step, so that the loop wakes only for replies while they are on time. */
constexpr uint64_t POLL_TIMEOUT_NS = 1200 * NS_PER_MS;
constexpr int KEY_REDRAW = 'L' & 0x1f;

static const struct command_option options[] = {
	{ "interval", 'I', "DURATION", "how much time a step of the graphs is (default: 1s)" },
	{},
};

static uint64_t every_ns = NS_PER_SEC;
static volatile sig_atomic_t exit_signal;

static int parse_option(int, const char *value, struct error *error)
{
	if (duration_parse(value, &every_ns) < 0 || every_ns < MIN_EVERY_NS ||
	    every_ns > MAX_EVERY_NS)
		return FAIL(error, -EINVAL, "-I needs a duration from 100ms to 1h, not '%s'",
			    value);
	return 0;
}

static void record_signal(int number)
{
	exit_signal = number;
}

/* Signals are unblocked only in ppoll(), so that none is missed or interrupts drawing. */
static void block_signals(sigset_t *old_mask)
{
	static const int exit_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
					    SIGUSR1, SIGUSR2, SIGALRM };
	sigset_t blocked;

	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(exit_signals); i++) {
		sigaddset(&blocked, exit_signals[i]);
		signal(exit_signals[i], record_signal);
	}
	/* Curses handles these two. */
	sigaddset(&blocked, SIGWINCH);
	sigaddset(&blocked, SIGTSTP);
	sigprocmask(SIG_BLOCK, &blocked, old_mask);
}

/* Raises exit_signal again, so that the parent sees it in the wait status. */
static void restore_signals(const sigset_t *old_mask)
{
	if (exit_signal) {
		signal(exit_signal, SIG_DFL);
		raise(exit_signal);
	}
	sigprocmask(SIG_SETMASK, old_mask, nullptr);
}

/* This and handle_keys() return false when top must exit. */
static bool wait_for_input(const struct top_source *source, const sigset_t *signals)
{
	const struct timespec timeout = timespec_of(POLL_TIMEOUT_NS);
	struct pollfd descriptors[] = {
		{ .fd = STDIN_FILENO, .events = POLLIN },
		{ .fd = source->nodes.fd, .events = POLLIN },
		{ .fd = source->cpus.fd, .events = POLLIN },
	};

	ppoll(descriptors, ARRAY_SIZE(descriptors), &timeout, signals);
	return !exit_signal && !(descriptors[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}

static bool handle_keys(struct top_view *view, const struct top_model *model)
{
	for (int key; (key = getch()) != ERR;) {
		if (key == 'q' || key == 'Q')
			return false;
		if (key == KEY_REDRAW || key == KEY_RESIZE)
			clearok(curscr, TRUE);
		else
			top_view_handle_key(view, model, key);
	}
	return true;
}

static void run_event_loop(struct top_source *source, const sigset_t *signals)
{
	AUTO(top_view_clear) struct top_view view = {};

	do {
		top_source_poll_replies(source, !idset_is_empty(&view.open));
		top_view_rebuild_lines(&view, &source->model);
		top_draw_screen(&view, source);
	} while (wait_for_input(source, signals) && handle_keys(&view, &source->model));
}

static int run_command(const struct invocation *invocation, struct error *error)
{
	struct top_source source;
	sigset_t signals;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return FAIL(
			error, -ENOTTY,
			"top needs a terminal; for a pipe or a file use: miniprofctl stat -I 1s");
	int r = top_source_open(&source, invocation->socket_path, every_ns, error);
	if (r == 0) {
		block_signals(&signals);
		r = top_terminal_open(error);
		if (r == 0)
			run_event_loop(&source, &signals);
		top_terminal_close();
		restore_signals(&signals);
	}
	top_source_close(&source);
	return r;
}

const struct command top_command = {
	.name = "top",
	.summary = "show each node live, with bars and graphs",
	.options = options,
	.parse_option = parse_option,
	.run = run_command,
};
