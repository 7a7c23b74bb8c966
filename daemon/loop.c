#include "daemon/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <systemd/sd-daemon.h>

#include "collectors/system/hotplug.h"
#include "daemon/server/http.h"
#include "daemon/server/socket.h"

constexpr uint64_t READY_TIMEOUT_NS = 5 * NS_PER_SEC;
/* However many clients are ready, the timer is polled after this many. */
constexpr int MAX_CLIENT_CALLBACKS = 16;

enum priority { PRIORITY_URGENT, PRIORITY_CLIENTS, PRIORITY_COUNT };

struct loop {
	struct monitor *monitor;
	struct api api;
	struct event_base *base;
	struct connection_table connections;
	struct socket_server socket_server;
	struct event **events;
	size_t event_count;
	/* libevent's own timers are coarse, or cost a system call in every iteration. */
	int timer_fd;
	/* Continues long reports, at the clients' priority. */
	struct event *continuation;
	/* 0 if systemd has no watchdog. */
	uint64_t watchdog_us;
	uint64_t watchdog_due;
	bool is_ready;
};

static void set_timer(void *context)
{
	struct loop *loop = context;
	uint64_t api_time = api_get_wake_time(&loop->api),
		 time = monitor_get_wake_time(loop->monitor);

	if (api_time == 0)
		event_add(loop->continuation, &(struct timeval){});
	else
		time = MIN(time, api_time);
	timerfd_settime(loop->timer_fd, TFD_TIMER_ABSTIME,
			&(struct itimerspec){ .it_value = timespec_of(MAX(time, 1)) }, nullptr);
}

/* After the first interval, so that a scrape after `systemctl start` beats socat's timeout. */
static void notify_if_ready(struct loop *loop)
{
	const struct monitor_state *state = monitor_get_state(loop->monitor);

	if (loop->is_ready ||
	    (!state->previous && state->pool.schedule.interval <= READY_TIMEOUT_NS))
		return;
	loop->is_ready = true;
	sd_notify(false, "READY=1");
}

/* Each notification wakes systemd, so there are only four per timeout. */
static void notify_watchdog(struct loop *loop)
{
	uint64_t now = monitor_get_time(loop->monitor);

	if (!loop->watchdog_us || now < loop->watchdog_due || !monitor_is_alive(loop->monitor))
		return;
	loop->watchdog_due = now + loop->watchdog_us * NS_PER_US / 4;
	sd_notify(false, "WATCHDOG=1");
}

static void on_timer(int, short, void *context)
{
	struct loop *loop = context;
	bool has_checked = monitor_run(loop->monitor);

	api_run(&loop->api);
	notify_if_ready(loop);
	if (has_checked) {
		connection_table_sweep(&loop->connections);
		event_add(loop->socket_server.accept_event, nullptr);
		notify_watchdog(loop);
	}
	set_timer(loop);
}

static void on_job_finished(int fd, short what, void *context)
{
	eventfd_read(fd, &(eventfd_t){});
	monitor_complete_jobs(((struct loop *)context)->monitor);
	on_timer(fd, what, context);
}

static void on_hotplug(int fd, short, void *context)
{
	AUTO(idset_clear) struct idset offline_cpus = {};

	if (hotplug_read(fd, &offline_cpus))
		monitor_report_hotplug(((struct loop *)context)->monitor, &offline_cpus);
}

static void on_signal(int signal, short, void *context)
{
	struct loop *loop = context;

	if (signal == SIGHUP)
		monitor_request_change(loop->monitor, CHANGE_RELOAD, (struct lease){}, nullptr);
	else
		event_base_loopbreak(loop->base);
}

static void add_urgent_event(struct loop *loop, int fd, short what, event_callback_fn callback)
{
	struct event *event = event_new(loop->base, fd, (short)(what | EV_PERSIST), callback, loop);

	event_priority_set(event, PRIORITY_URGENT);
	event_add(event, nullptr);
	*APPEND(loop->events, loop->event_count) = event;
}

static struct event_base *new_event_base(void)
{
	struct event_config *config = event_config_new();

	event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
	event_config_set_max_dispatch_interval(config, nullptr, MAX_CLIENT_CALLBACKS,
					       PRIORITY_CLIENTS);
	struct event_base *base = event_base_new_with_config(config);
	event_config_free(config);
	if (base)
		event_base_priority_init(base, PRIORITY_COUNT);
	return base;
}

int loop_run(struct monitor *monitor, int listening_fd, int http_fd, struct error *error)
{
	AUTO_CLOSE int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	AUTO_CLOSE int completion_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	/* Without it, as in some containers, the periodic checks find a change. */
	AUTO_CLOSE int hotplug_fd = hotplug_open();
	struct loop loop = { .monitor = monitor, .timer_fd = timer_fd };

	if (timer_fd < 0 || completion_fd < 0 || !(loop.base = new_event_base()))
		return FAIL(error, -EIO, "cannot set up the event loop: %m");
	sd_watchdog_enabled(false, &loop.watchdog_us);
	monitor_start_workers(monitor, completion_fd);
	api_init(&loop.api, monitor, set_timer, &loop);
	connection_table_init(&loop.connections, loop.base, &loop.api);
	socket_server_init(&loop.socket_server, &loop.connections, listening_fd);
	http_start(&loop.connections, http_fd);
	loop.continuation = evtimer_new(loop.base, on_timer, &loop);
	*APPEND(loop.events, loop.event_count) = loop.continuation;
	*APPEND(loop.events, loop.event_count) = loop.socket_server.accept_event;
	/* At the clients' priority, since lookups can complete without pause. */
	*APPEND(loop.events, loop.event_count) =
		event_new(loop.base, completion_fd, EV_READ | EV_PERSIST, on_job_finished, &loop);
	event_add(loop.events[loop.event_count - 1], nullptr);
	add_urgent_event(&loop, timer_fd, EV_READ, on_timer);
	add_urgent_event(&loop, SIGHUP, EV_SIGNAL, on_signal);
	add_urgent_event(&loop, SIGTERM, EV_SIGNAL, on_signal);
	add_urgent_event(&loop, SIGINT, EV_SIGNAL, on_signal);
	if (hotplug_fd >= 0)
		add_urgent_event(&loop, hotplug_fd, EV_READ, on_hotplug);
	set_timer(&loop);

	notify_if_ready(&loop);
	event_base_dispatch(loop.base);
	sd_notify(false, "STOPPING=1");

	http_stop();
	connection_table_clear(&loop.connections);
	monitor_stop(monitor);
	api_clear(&loop.api);
	for (size_t i = 0; i < loop.event_count; i++)
		event_free(loop.events[i]);
	free(loop.events);
	event_base_free(loop.base);
	return 0;
}
