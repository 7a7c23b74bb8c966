/* The machine changes or misbehaves, and no false number comes of it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "tests/sim/replies.h"

#define SECOND NS_PER_SEC
/* On each CPU, and in each socket, every second. */
#define FAULTS 3000
#define R10 17000
#define LINES 2000

#define SETTINGS                                                                                   \
	"[events]\ncount = page-faults, cs, r10, uncore_imc/event=1,name=lines/\n"                 \
	"[metrics]\nline_rate = lines / seconds\n"

static struct rig rig;
static struct rig_client watcher;
static json_t *latest;

/* What the test does to the readings of core counters. */
static struct {
	const struct backend *simulator;
	struct backend backend;
	/* Added to each value. */
	_Atomic uint64_t offset;
	_Atomic uint64_t busy_clock_offset;
	atomic_bool stuck;
	int open_error;
	/* Shared counters stop here, if it is not 0. */
	uint64_t ceiling;
	bool needs_trials;
	/* The core's open groups, and how often there came to be one after none. */
	unsigned core_groups;
	unsigned first_opens;
} fault;

struct faulty_group {
	struct counter_group base;
	struct counter_group *real;
	bool is_core;
	struct group_reading *last;
	size_t count;
};

static int faulty_open(const struct group_request *request, struct counter_group **opened)
{
	struct counter_group *real;
	struct faulty_group *group;
	int r = fault.open_error ?: fault.simulator->open(request, &real);

	if (r < 0)
		return r;
	group = xmalloc(sizeof(*group));
	*group = (struct faulty_group){ { &fault.backend },
					real,
					request->registers &&
						request->registers->pmu->kind == PMU_CORE,
					xcalloc(1, GROUP_READING_SIZE(request->count)),
					request->count };
	if (group->is_core && fault.core_groups++ == 0)
		fault.first_opens++;
	*opened = &group->base;
	return 0;
}

static int faulty_switch_on(struct counter_group *base, bool on)
{
	return fault.simulator->set_enabled(((struct faulty_group *)base)->real, on);
}

static int faulty_read(struct counter_group *base, struct group_reading *reading)
{
	struct faulty_group *group = (struct faulty_group *)base;
	int r = group->is_core && fault.stuck ? 0 : fault.simulator->read(group->real, group->last);

	memcpy(reading, group->last, GROUP_READING_SIZE(group->count));
	for (size_t i = 0; group->is_core && i < group->count; i++)
		reading->values[i] +=
			fault.offset + (group->count == 1 ? fault.busy_clock_offset : 0);
	for (size_t i = 0; !group->is_core && fault.ceiling && i < group->count; i++)
		reading->values[i] = MIN(reading->values[i], fault.ceiling);
	return r;
}

static void faulty_close(struct counter_group *base)
{
	struct faulty_group *group = (struct faulty_group *)base;

	fault.core_groups -= group->is_core;
	fault.simulator->close(group->real);
	free(group->last);
	free(group);
}

static const struct backend *wrap(const struct backend *simulator)
{
	fault.simulator = simulator;
	fault.backend = *simulator;
	fault.backend.open = faulty_open;
	fault.backend.set_enabled = faulty_switch_on;
	fault.backend.read = faulty_read;
	fault.backend.close = faulty_close;
	if (fault.needs_trials)
		fault.backend.survey = nullptr;
	return &fault.backend;
}

/* Takes the next window by node, and checks what must always hold. */
static json_t *next(void)
{
	static const struct {
		const char *name;
		int64_t per_second;
	} events[] = { { "page-faults", 2L * FAULTS }, { "r10", 2L * R10 }, { "lines", LINES } };
	json_t *reply = rig_receive(&rig, &watcher);
	int64_t length = (int64_t)integer_of(reply, "interval_ns");

	for (size_t row = 0; row < 2; row++)
		for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
			int64_t value = count_of(reply, row, events[i].name, "value");

			assert_true(value <= events[i].per_second * length / 1000000000 * 11 / 10);
			assert_true(!latest ||
				    count_of(reply, row, events[i].name, "total") >=
					    count_of(latest, row, events[i].name, "total"));
		}
	json_decref(latest);
	return latest = reply;
}

static void assert_whole(const json_t *reply)
{
	assert_int_equal(integer_of(reply, "interval_ns"), SECOND);
	for (size_t row = 0; row < 2; row++) {
		assert_int_equal(count_of(reply, row, "page-faults", "value"), 2 * FAULTS);
		assert_int_equal(count_of(reply, row, "r10", "value"), 2 * R10);
		assert_int_equal(count_of(reply, row, "lines", "value"), LINES);
		assert_json(field_of(reply, row, "r10", "coverage"), "1.0");
		assert_json(json_object_get(row_of(reply, row), "missing"), "");
	}
}

static json_t *line_rate(const json_t *reply, size_t row)
{
	return json_object_get(json_object_get(row_of(reply, row), "metrics"), "line_rate");
}

static int start(void **state)
{
	(void)state;
	rig = (struct rig){ .nodes = 2, .cpus_per_node = 2, .wrap = wrap };
	rig_start(&rig, SETTINGS);
	rig_connect(&rig, &watcher);
	rig_send(&watcher, "{\"method\": \"watch\"}");
	assert_whole(next());
	return 0;
}

static int stop(void **state)
{
	(void)state;
	json_decref(TAKE(latest));
	rig_disconnect(&watcher);
	rig_stop(&rig);
	memset(&fault, 0, sizeof(fault));
	return 0;
}

static void a_cpu_goes_and_returns(void **)
{
	rig_set_online(&rig, 3, false, true);
	for (int i = 0; i < 2; i++) {
		assert_json(json_object_get(row_of(next(), 1), "missing"), "{\"offline\":\"3\"}");
		assert_int_equal(count_of(latest, 1, "r10", "value"), R10);
		assert_json(field_of(latest, 1, "r10", "coverage"), "0.5");
	}
	rig_set_online(&rig, 3, true, true);
	assert_json(field_of(next(), 1, "r10", "gaps"), "[\"offline\"]");
	assert_whole(next());
}

static void a_bounce_is_noticed_with_or_without_a_notice(void **)
{
	for (int announced = 0; announced < 2; announced++) {
		rig_run(&rig, SECOND / 2);
		rig_set_online(&rig, 1, false, announced);
		rig_set_online(&rig, 1, true, announced);
		assert_json(field_of(next(), 0, "r10", "gaps"), "[\"offline\"]");
		assert_json(field_of(latest, 0, "page-faults", "gaps"), "[\"offline\"]");
		if (!announced)
			assert_json(field_of(next(), 0, "r10", "gaps"), "[\"offline\"]");
		assert_whole(next());
	}
}

static void the_reader_of_a_shared_counter_goes(void **)
{
	for (int online = 0; online < 2; online++) {
		rig_run(&rig, SECOND / 2);
		rig_set_online(&rig, 2, online, true);
		assert_json(line_rate(next(), 1), "null");
		assert_json(line_rate(latest, 0), "2000.0");
		assert_int_equal(count_of(next(), 1, "lines", "value"), LINES);
		assert_json(line_rate(latest, 1), "2000.0");
	}
	/* Nothing was counted twice, or lost. */
	assert_int_equal(count_of(latest, 1, "lines", "total"),
			 count_of(latest, 0, "lines", "total"));
}

static void a_whole_node_goes(void **)
{
	for (int cpu = 0; cpu < 2; cpu++)
		rig_set_online(&rig, cpu, false, true);
	next();
	assert_json(field_of(next(), 0, "r10", "reason"), "\"offline\"");
	assert_json(field_of(latest, 0, "lines", "reason"), "\"offline\"");
	assert_int_equal(count_of(latest, 1, "lines", "value"), LINES);
	for (int cpu = 0; cpu < 2; cpu++)
		rig_set_online(&rig, cpu, true, true);
	next();
	assert_whole(next());
}

static void a_stopped_daemon_gives_one_long_window(void **)
{
	sim_clock_skip(7490 * NS_PER_MS);
	assert_int_equal(integer_of(next(), "interval_ns"), 7500 * NS_PER_MS);
	assert_int_equal(count_of(latest, 0, "r10", "value"), 15 * R10);
	assert_json(line_rate(latest, 0), "2000.0");
	assert_int_equal(integer_of(next(), "interval_ns"), SECOND / 2);
	assert_whole(next());
}

static void a_suspend_is_told_and_a_clock_step_is_not(void **)
{
	uint64_t time_ms = integer_of(latest, "time_ms");
	json_auto_t *past = nullptr;

	sim_clock_suspend(100 * SECOND);
	assert_whole(next());
	assert_int_equal(integer_of(latest, "suspended_ns"), 100 * SECOND);
	assert_int_equal(integer_of(latest, "time_ms"), time_ms + 101000);
	sim_clock_step_wall(-3600 * (int64_t)SECOND);
	assert_whole(next());
	assert_int_equal(integer_of(latest, "suspended_ns"), 0);
	past = rig_ask(&rig, "{\"method\": \"stat\", \"last_ns\": 1e12}");
	assert_int_equal(integer_of(past, "interval_ns"), 3 * SECOND);
	assert_int_equal(integer_of(past, "suspended_ns"), 100 * SECOND);
	assert_int_equal(integer_of(past, "time_ms"), time_ms + 102000 - 3600000);
}

static void a_starved_sampler_is_late_and_makes_no_spike(void **)
{
	uint64_t time_ms = integer_of(latest, "time_ms");

	sim_clock_starve(2);
	for (int i = 1; i <= 4; i++) {
		if (i == 4)
			sim_clock_starve(-1);
		next();
		assert_int_equal(integer_of(latest, "time_ms"), time_ms + 1000L * i);
		assert_json(json_object_get(row_of(latest, 1), "missing"), "{\"late\":\"2\"}");
		assert_int_equal(count_of(latest, 1, "r10", "value"), R10);
		assert_json(field_of(latest, 1, "lines", "reason"), "\"late\"");
		assert_int_equal(count_of(latest, 0, "r10", "value"), 2 * R10);
	}
	assert_whole(next());
	assert_int_equal(count_of(latest, 1, "r10", "total"), count_of(latest, 0, "r10", "total"));
}

static void a_slightly_late_sampler_bends_no_rate(void **)
{
	sim_clock_delay(2, 80 * NS_PER_MS);
	assert_int_equal(count_of(next(), 1, "lines", "value"), LINES * 108 / 100);
	assert_float_equal(json_number_value(line_rate(latest, 1)), LINES, 0.01);
}

static void a_counter_wraps_leaps_or_runs_backwards(void **)
{
	/* The last leaves the counter just short of wrapping. */
	const uint64_t offsets[] = { UINT64_C(1) << 48, 0, -(UINT64_C(6) * R10 + R10 / 2) };

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		fault.offset = offsets[i];
		assert_json(field_of(next(), 0, "r10", "reason"), "\"not_scheduled\"");
		assert_int_equal(count_of(latest, 0, "page-faults", "value"), 2 * FAULTS);
		if (i < 2)
			assert_whole(next());
	}
	assert_whole(next());
	assert_whole(next());
}

static void a_counter_sticks(void **)
{
	fault.stuck = true;
	assert_int_equal(count_of(next(), 0, "r10", "value"), -1);
	fault.stuck = false;
	next();
	assert_whole(next());
}

static void counting_resumes_once_there_are_descriptors_again(void **)
{
	char log[1024] = "";
	FILE *original_stderr = stderr;

	stderr = fmemopen(log, sizeof(log), "w");
	fault.open_error = -EMFILE;
	rig_set_online(&rig, 1, false, true);
	rig_set_online(&rig, 1, true, true);
	for (int i = 0; i < 20; i++) {
		assert_int_equal(count_of(next(), 0, "r10", "value"), R10);
		assert_non_null(field_of(latest, 0, "r10", "gaps"));
		assert_int_equal(count_of(latest, 1, "r10", "value"), 2 * R10);
	}
	fclose(stderr);
	stderr = original_stderr;
	assert_non_null(strstr(log, "descriptors"));
	assert_ptr_equal(strchr(log, '\n'), strrchr(log, '\n'));
	fault.open_error = 0;
	for (int i = 0; i < 10; i++)
		next();
	assert_whole(latest);
}

/* The kernel lists a CPU as online a moment before it can be counted on. */
static void a_cpu_is_online_before_its_counters(void **)
{
	rig_set_online(&rig, 3, false, true);
	fault.open_error = -ENODEV;
	rig_set_online(&rig, 3, true, false);
	assert_json(field_of(next(), 1, "r10", "gaps"), "[\"offline\"]");
	monitor_report_hotplug(rig.monitor, &(struct idset){});
	monitor_complete_jobs(rig.monitor);
	fault.open_error = 0;
	monitor_report_hotplug(rig.monitor, &(struct idset){});
	monitor_complete_jobs(rig.monitor);
	for (int i = 0; i < 4; i++)
		next();
	assert_whole(latest);
}

#define FAST_RATE (UINT64_C(1) << 42)

static uint64_t count_fast(const struct sim_source *source, uint64_t from, uint64_t to,
			   void *unused)
{
	(void)source, (void)unused;
	return sim_steady(FAST_RATE, from, to);
}

static void amd_memory_counters_do_not_saturate(void **)
{
	unsigned gaps = 0;

	fault.ceiling = (UINT64_C(1) << 48) - 1;
	rig = (struct rig){
		.nodes = 2, .cpus_per_node = 1, .controller = "amd_umc_0", .wrap = wrap
	};
	rig_start(&rig, "[events]\ncount = amd_umc/event=1,name=lines/\n");
	sim_set_workload((struct sim_workload){ count_fast, nullptr });
	rig_connect(&rig, &watcher);
	rig_send(&watcher, "{\"method\": \"watch\"}");
	/* A counter is full after 64 s. */
	for (int second = 0; second < 200; second++) {
		json_auto_t *reply = rig_receive(&rig, &watcher);

		assert_int_equal(count_of(reply, 1, "lines", "value"), FAST_RATE);
		gaps += field_of(reply, 1, "lines", "gaps") != nullptr;
	}
	assert_in_range(gaps, 3, 6);
}

static void trials_do_not_each_set_the_pmu_up_anew(void **)
{
	fault.needs_trials = true;
	rig = (struct rig){ .nodes = 2, .cpus_per_node = 4, .wrap = wrap };
	rig_start(&rig, SETTINGS);
	rig_connect(&rig, &watcher);
	/* Once to plan, and once to count. */
	assert_int_equal(fault.first_opens, 2);
}

static uint64_t count_hugely(const struct sim_source *source, uint64_t from, uint64_t to,
			     void *unused)
{
	(void)source, (void)unused;
	return (to - from) * (UINT64_C(1) << 31);
}

static void totals_pass_the_limits_of_integers(void **)
{
	double previous = 0;

	sim_set_workload((struct sim_workload){ count_hugely, nullptr });
	for (int i = 0; i < 4; i++) {
		json_auto_t *reply = nullptr;
		const json_t *total;

		rig_run(&rig, SECOND);
		reply = rig_ask(&rig, "{\"method\": \"stat\", \"by\": \"system\"}");
		total = field_of(reply, 0, "page-faults", "total");
		assert_int_equal(json_is_real(total), i > 0);
		assert_float_equal(json_number_value(total) / 0x1p33 / 1e9, i + 0.99, 1e-4);
		assert_true(json_number_value(total) > previous);
		previous = json_number_value(total);
	}
}

static uint64_t history_field(const char *key)
{
	json_auto_t *status = rig_ask(&rig, "{\"method\": \"status\"}");

	return integer_of(json_object_get(status, "history"), key);
}

static void the_history_keeps_to_its_span_and_memory(void **)
{
	static const char *const settings[] = { SETTINGS "[daemon]\nhistory = 200s",
						SETTINGS "[daemon]\nhistory_memory = 100kB" };

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		json_auto_t *sum = nullptr;

		rig_reload(&rig, settings[i]);
		rig_run(&rig, 300 * SECOND);
		if (i == 0)
			assert_int_equal(history_field("span_ns"), 200 * SECOND);
		else
			assert_in_range(history_field("bytes"), 90000, 100000);
		sum = rig_ask(&rig, "{\"method\": \"stat\", \"last_ns\": 1e12}");
		assert_int_equal(count_of(sum, 1, "r10", "value"),
				 history_field("span_ns") / SECOND * 2 * R10);
	}
}

static void the_history_keeps_an_event_across_its_absence(void **)
{
	json_auto_t *sum = nullptr;

	rig_run(&rig, 10 * SECOND);
	rig_reload(&rig, "[events]\ncount = page-faults");
	rig_run(&rig, 200 * SECOND);
	rig_reload(&rig, SETTINGS);
	rig_run(&rig, 5 * SECOND);
	sum = rig_ask(&rig, "{\"method\": \"stat\", \"last_ns\": 1e12}");
	assert_in_range(count_of(sum, 0, "r10", "value"), 15 * 2 * R10, 17 * 2 * R10);
	assert_json(field_of(sum, 0, "r10", "gaps"), "[\"not_scheduled\"]");
}

static void a_faulty_busy_clock_bends_no_count(void **)
{
	json_auto_t *reply = nullptr;

	rig_reload(&rig, "[daemon]\nscaling = activity\n[events]\n"
			 "count = r10, r11, r12, r13, r14, r15, r16, r17, r18, r19");
	rig_run(&rig, 2 * SECOND + SECOND / 2);
	fault.busy_clock_offset = -(UINT64_C(1) << 10);
	rig_run(&rig, SECOND);
	reply = rig_ask(&rig, "");
	assert_json(json_object_get(reply, "scaling"), "\"activity\"");
	assert_in_range(count_of(reply, 0, "r10", "value"), 2 * R10 * 99 / 100,
			2 * R10 * 101 / 100);
}

static void a_watch_takes_its_users_time_and_waits_its_turn(void **)
{
	struct event_base *base = event_base_new();
	struct peer_list peers = {};
	struct peer *user = peer_get_user(&peers, base, PEER_ANONYMOUS);
	struct rig_client client;
	json_auto_t *reply = nullptr;

	rig_connect_as(&rig, &client, user);
	rig_send(&client, "{\"method\": \"watch\"}");
	assert_whole(next());
	json_decref(rig_receive(&rig, &client));
	assert_true(user->paid_until > 0);

	user->paid_until = UINT64_MAX / 2;
	for (int i = 0; i < 3; i++)
		assert_whole(next());
	assert_int_equal(client.reply_count, 0);

	user->paid_until = 0;
	event_active(user->timer, EV_TIMEOUT, 0);
	event_base_loop(base, EVLOOP_NONBLOCK);
	reply = rig_receive(&rig, &client);
	assert_int_equal(integer_of(reply, "interval_ns"), 3 * SECOND);
	assert_int_equal(count_of(reply, 0, "r10", "value"), 3 * 2 * R10);
	rig_disconnect(&client);
	peer_remove_idle_users(&peers, true);
	event_base_free(base);
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_cpu_goes_and_returns),
		RIG_TEST(a_bounce_is_noticed_with_or_without_a_notice),
		RIG_TEST(the_reader_of_a_shared_counter_goes),
		RIG_TEST(a_whole_node_goes),
		RIG_TEST(a_stopped_daemon_gives_one_long_window),
		RIG_TEST(a_suspend_is_told_and_a_clock_step_is_not),
		RIG_TEST(a_starved_sampler_is_late_and_makes_no_spike),
		RIG_TEST(a_slightly_late_sampler_bends_no_rate),
		RIG_TEST(a_counter_wraps_leaps_or_runs_backwards),
		RIG_TEST(a_counter_sticks),
		RIG_TEST(counting_resumes_once_there_are_descriptors_again),
		RIG_TEST(a_cpu_is_online_before_its_counters),
		cmocka_unit_test_teardown(amd_memory_counters_do_not_saturate, stop),
		cmocka_unit_test_teardown(trials_do_not_each_set_the_pmu_up_anew, stop),
		RIG_TEST(the_history_keeps_to_its_span_and_memory),
		RIG_TEST(totals_pass_the_limits_of_integers),
		RIG_TEST(the_history_keeps_an_event_across_its_absence),
		RIG_TEST(a_faulty_busy_clock_bends_no_count),
		RIG_TEST(a_watch_takes_its_users_time_and_waits_its_turn),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
