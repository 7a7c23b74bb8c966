/* Clients are answered while a worker thread is blocked in the kernel. */
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/sim/replies.h"

#define SETTINGS "[events]\ncount = page-faults, r10"
constexpr int JOB_TIMEOUT_MS = 30'000;
/* The config of the event for which the kernel is slow: software event 5, minor-faults. */
constexpr uint64_t SLOW_CONFIG = PERF_COUNT_SW_PAGE_FAULTS_MIN;
constexpr uint64_t FAILING_CONFIG = 0x66;

static struct rig rig;
static int completion_fd;

static struct {
	const struct backend *simulator;
	struct backend backend;
	pthread_t main_thread;
	atomic_bool has_started;
	/* The next such call waits for `gate`, and clears its flag. */
	atomic_bool blocks_open, blocks_close;
	sem_t gate;
	atomic_bool is_blocked;
	atomic_uint main_thread_calls;
	/* Of groups that take registers. */
	atomic_uint enabled_count, opens_while_enabled;
	bool is_exclusive;
} kernel;

struct test_group {
	struct counter_group base;
	struct counter_group *real;
	bool is_slow, takes_registers, is_enabled;
};

static void enter_kernel(atomic_bool *blocks, bool is_slow)
{
	kernel.main_thread_calls +=
		kernel.has_started && pthread_equal(pthread_self(), kernel.main_thread);
	if (!is_slow || !atomic_exchange(blocks, false))
		return;
	kernel.is_blocked = true;
	eventfd_write(completion_fd, 1);
	sem_wait(&kernel.gate);
}

static int open_group(const struct group_request *request, struct counter_group **opened)
{
	uint64_t config = request->counters[0].code.config[0];
	struct test_group group = { { &kernel.backend },
				    .is_slow = !request->registers && config == SLOW_CONFIG,
				    .takes_registers = request->registers };
	int r;

	enter_kernel(&kernel.blocks_open, group.is_slow);
	kernel.opens_while_enabled += kernel.enabled_count > 0;
	/* On the last CPU, so that the probe and the other CPUs succeed. */
	r = config == FAILING_CONFIG && request->cpu == 1
		    ? -EMFILE
		    : kernel.simulator->open(request, &group.real);
	if (r == 0)
		*opened = xmemdup(&group, sizeof(group));
	return r;
}

static int set_enabled(struct counter_group *base, bool is_enabled)
{
	struct test_group *group = (struct test_group *)base;

	kernel.enabled_count += group->takes_registers * (is_enabled - group->is_enabled);
	group->is_enabled = is_enabled;
	return kernel.simulator->set_enabled(group->real, is_enabled);
}

static int read_group(struct counter_group *base, struct group_reading *reading)
{
	return kernel.simulator->read(((struct test_group *)base)->real, reading);
}

static void close_group(struct counter_group *base)
{
	struct test_group *group = (struct test_group *)base;

	enter_kernel(&kernel.blocks_close, group->is_slow);
	kernel.simulator->close(group->real);
	free(group);
}

static const struct backend *wrap_backend(const struct backend *simulator)
{
	kernel.simulator = simulator;
	kernel.backend = *simulator;
	kernel.backend.is_exclusive = kernel.is_exclusive;
	kernel.backend.open = open_group;
	kernel.backend.set_enabled = set_enabled;
	kernel.backend.read = read_group;
	kernel.backend.close = close_group;
	return &kernel.backend;
}

static int start_daemon(void **)
{
	sem_init(&kernel.gate, 0, 0);
	kernel.main_thread = pthread_self();
	rig = (struct rig){ .nodes = 1, .cpus_per_node = 2, .wrap = wrap_backend };
	rig_start(&rig, SETTINGS);
	kernel.has_started = true;
	completion_fd = eventfd(0, EFD_CLOEXEC);
	monitor_start_workers(rig.monitor, completion_fd);
	rig_run(&rig, 2 * NS_PER_SEC + NS_PER_SEC / 2);
	return 0;
}

static int stop_daemon(void **)
{
	unsigned main_thread_calls = kernel.main_thread_calls;

	sem_post(&kernel.gate);
	rig_stop(&rig);
	close(completion_fd);
	memset(&kernel, 0, sizeof(kernel));
	assert_int_equal(main_thread_calls, 0);
	return 0;
}

/* Simulated time stands still, so this waits only for the workers. */
#define RUN_JOBS_UNTIL(condition)                                                                  \
	for (run_main_thread(); !(condition); run_main_thread()) {                                 \
		assert_int_equal(                                                                  \
			poll(&(struct pollfd){ completion_fd, POLLIN, 0 }, 1, JOB_TIMEOUT_MS), 1); \
		eventfd_read(completion_fd, &(eventfd_t){});                                       \
	}

static void run_main_thread(void)
{
	monitor_complete_jobs(rig.monitor);
	api_run(&rig.api);
	rig_run(&rig, 0);
}

static void send_request(struct rig_client *client, const char *request)
{
	rig_connect(&rig, client);
	rig_send(client, request);
}

/* Returns the reply's error code, or "". */
static const char *take_outcome(struct rig_client *client)
{
	static char code[32];
	json_auto_t *reply = nullptr;

	RUN_JOBS_UNTIL(client->reply_count)
	reply = rig_receive(&rig, client);
	stpcpy(code,
	       json_string_value(json_object_get(json_object_get(reply, "error"), "code")) ?: "");
	return code;
}

static void assert_other_clients_are_served(void)
{
	static const char *const requests[] = {
		"{\"method\": \"status\"}",
		"{\"method\": \"stat\"}",
		"{\"method\": \"stat\", \"last_ns\": 1e9}",
		"{\"method\": \"plan\"}",
		"{\"method\": \"begin\"}",
		"{\"method\": \"metrics\"}",
		"{\"method\": \"apps\"}",
		"{\"method\": \"list\", \"pattern\": \"cycles\"}",
	};
	struct rig_client client;
	json_auto_t *reply = nullptr;

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		send_request(&client, requests[i]);
		assert_string_equal(take_outcome(&client), "");
		rig_disconnect(&client);
	}
	send_request(&client, "{\"method\": \"stat\", \"events\": \"page-fualts\"}");
	assert_string_equal(take_outcome(&client), "unknown_event");
	rig_disconnect(&client);
	/* The samplers keep counting too. */
	rig_run(&rig, 3 * NS_PER_SEC);
	reply = rig_ask(&rig, "");
	assert_int_equal(count_of(reply, 0, "r10", "value"), 2 * rig_rate(0x10));
	assert_true(kernel.is_blocked);
}

static void a_slow_open_blocks_no_other_client(void **)
{
	struct rig_client client;

	kernel.blocks_open = true;
	rig_write_file(&rig, SETTINGS ", minor-faults", "settings");
	send_request(&client, "{\"method\": \"reload\"}");
	RUN_JOBS_UNTIL(kernel.is_blocked)
	assert_other_clients_are_served();
	assert_int_equal(client.reply_count, 0);
	sem_post(&kernel.gate);
	assert_string_equal(take_outcome(&client), "");
	rig_disconnect(&client);
}

static void a_slow_close_blocks_not_even_a_new_lease(void **)
{
	struct rig_client client;

	send_request(&client, "{\"method\": \"begin\", \"events\": \"minor-faults\"}");
	assert_string_equal(take_outcome(&client), "");
	kernel.blocks_close = true;
	rig_disconnect(&client);
	RUN_JOBS_UNTIL(kernel.is_blocked)
	assert_other_clients_are_served();
	send_request(&client, "{\"method\": \"begin\", \"events\": \"cs\"}");
	assert_string_equal(take_outcome(&client), "");
	rig_disconnect(&client);
}

static void of_requests_that_share_a_plan_only_the_faulty_one_fails(void **)
{
	static const char *const requests[] = {
		"{\"method\": \"begin\", \"events\": \"minor-faults\"}",
		"{\"method\": \"begin\", \"events\": \"r11\"}",
		"{\"method\": \"begin\", \"events\": \"r66\"}",
		"{\"method\": \"reload\"}",
		"{\"method\": \"begin\", \"events\": \"r12\"}",
	};
	struct rig_client clients[ARRAY_SIZE(requests)];
	json_auto_t *reply = nullptr;

	kernel.blocks_open = true;
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		send_request(&clients[i], requests[i]);
		RUN_JOBS_UNTIL(kernel.is_blocked && clients[i].session.state == SESSION_CHANGE)
	}
	/* One leaves while its plan is being made, and one while its request is queued. */
	rig_disconnect(&clients[0]);
	rig_disconnect(&clients[4]);
	sem_post(&kernel.gate);
	assert_string_equal(take_outcome(&clients[1]), "");
	assert_string_equal(take_outcome(&clients[2]), "failed");
	assert_string_equal(take_outcome(&clients[3]), "");
	assert_json(json_object_get(reply = rig_ask(&rig, "{\"method\": \"status\"}"), "temporary"),
		    "[\"r11\"]");
	for (size_t i = 1; i < 4; i++)
		rig_disconnect(&clients[i]);
}

static void a_failed_reload_leaves_the_counters_running(void **)
{
	struct rig_client client;
	json_auto_t *reply = nullptr;

	rig_write_file(&rig, "[events]\ncount = r66", "settings");
	send_request(&client, "{\"method\": \"reload\"}");
	assert_string_equal(take_outcome(&client), "failed");
	rig_disconnect(&client);
	rig_run(&rig, NS_PER_SEC);
	reply = rig_ask(&rig, "");
	assert_int_equal(count_of(reply, 0, "r10", "total"), 3 * 2 * rig_rate(0x10));
	assert_json(field_of(reply, 0, "r10", "gaps"), "");
}

static void an_exclusive_back_end_opens_only_while_its_registers_are_free(void **state)
{
	struct rig_client client;
	json_auto_t *during = nullptr;
	json_auto_t *after = nullptr;

	kernel.is_exclusive = kernel.blocks_open = true;
	start_daemon(state);
	send_request(&client, "{\"method\": \"begin\", \"events\": \"minor-faults,r11\"}");
	RUN_JOBS_UNTIL(kernel.is_blocked)
	rig_run(&rig, 2 * NS_PER_SEC);
	during = rig_ask(&rig, "");
	assert_json(field_of(during, 0, "r10", "reason"), "\"not_scheduled\"");
	assert_int_equal(count_of(during, 0, "page-faults", "value"), 2 * rig_rate(2));
	sem_post(&kernel.gate);
	assert_string_equal(take_outcome(&client), "");
	assert_int_equal(kernel.opens_while_enabled, 0);
	rig_run(&rig, 2 * NS_PER_SEC);
	after = rig_ask(&rig, "");
	assert_int_equal(count_of(after, 0, "r10", "value"), 2 * rig_rate(0x10));
	rig_disconnect(&client);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, start_daemon, stop_daemon)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_slow_open_blocks_no_other_client),
		RIG_TEST(a_slow_close_blocks_not_even_a_new_lease),
		RIG_TEST(of_requests_that_share_a_plan_only_the_faulty_one_fails),
		RIG_TEST(a_failed_reload_leaves_the_counters_running),
		cmocka_unit_test_teardown(
			an_exclusive_back_end_opens_only_while_its_registers_are_free, stop_daemon),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
