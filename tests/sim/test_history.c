/* The history loses no count, and clients cannot change it. */
#include <stdio.h>
#include <string.h>

#include "common/hash.h"
#include "daemon/api/methods.h"
#include "daemon/output/prometheus.h"
#include "daemon/output/stat_report.h"
#include "tests/sim/replies.h"

constexpr uint64_t SECOND = NS_PER_SEC;
/* Per second, on each CPU. */
constexpr int64_t FAULTS = 3000;
constexpr int64_t R10 = 17000;

#define EVENTS                                                                                     \
	"[events]\ncount = page-faults, r10, uncore_imc/event=1,name=lines/\n"                     \
	"[metrics]\nrate = r10 / seconds\nratio = r10 / page-faults\n"
#define WATCH "[watch]\ncgroups = /db\nevents = page-faults\n"
#define WHOLE "{\"method\": \"stat\", \"by\": \"system\", \"last_ns\": 1e13"

static struct rig rig;
static json_t *reply;

static void start_daemon(const char *settings)
{
	rig = (struct rig){ .nodes = 2, .cpus_per_node = 2 };
	rig_start(&rig, settings);
}

static int stop_daemon(void **)
{
	json_decref(TAKE(reply));
	rig_stop(&rig);
	return 0;
}

static json_t *ask(const char *request)
{
	json_decref(reply);
	return reply = rig_ask(&rig, request);
}

static json_t *get_field(size_t row, const char *object, const char *key)
{
	return json_object_get(json_object_get(row_of(reply, row), object), key);
}

/* The whole history has exactly the counts of its duration, and reports no gap. */
static void assert_nothing_lost(void)
{
	uint64_t duration_ns = integer_of(ask(WHOLE "}"), "interval_ns");

	assert_int_equal(count_of(reply, 0, "r10", "value"), 4 * sim_steady(R10, 0, duration_ns));
	assert_int_equal(count_of(reply, 0, "lines", "value"),
			 2 * sim_steady(2000, 0, duration_ns));
	assert_json(field_of(reply, 0, "r10", "coverage"), "1.0");
	assert_json(field_of(reply, 0, "r10", "gaps"), "");
	assert_json(json_object_get(row_of(reply, 0), "missing"), "");
	assert_float_equal(json_number_value(get_field(0, "metrics", "rate")), 4 * R10, 1);
	assert_float_equal(json_number_value(get_field(0, "metrics", "ratio")), 17.0 / 3, 1e-6);
}

static void random_stalls_lose_no_count_at_any_interval(void **)
{
	static const char *const intervals[] = { "1ms", "30ms", "700ms", "1s", "5s" };
	uint64_t seed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(intervals); i++) {
		AUTO_FREE char *settings =
			xasprintf(EVENTS "[daemon]\ninterval = %s", intervals[i]);

		if (i > 0)
			stop_daemon(nullptr);
		start_daemon(settings);
		for (int round = 0; round < (i ? 40 : 6); round++) {
			/* Each reading is late by this much, so some CPUs are never on time. */
			sim_clock_delay((int)(hash_mix(seed) % 4),
					hash_mix(seed + 1) % 4000 * NS_PER_MS >> round % 3 * 2);
			rig_run(&rig, hash_mix(seed + 2) % 6000 * NS_PER_MS);
			seed += 3;
		}
		sim_clock_delay(-1, 0);
		rig_run(&rig, 11 * SECOND);
		assert_nothing_lost();
	}
}

static void a_stall_across_new_plans_loses_no_count(void **)
{
	struct rig_client client;

	start_daemon(EVENTS);
	rig_run(&rig, 2 * SECOND + SECOND / 2);
	sim_clock_starve(2);
	rig_run(&rig, 2 * SECOND);
	rig_connect(&rig, &client);
	rig_send(&client, "{\"method\": \"watch\", \"events\": \"r11\"}");
	rig_run(&rig, 2 * SECOND);
	rig_disconnect(&client);
	rig_run(&rig, 2 * SECOND);
	sim_clock_starve(-1);
	rig_run(&rig, 2 * SECOND);
	assert_nothing_lost();
}

static void a_range_that_cuts_a_stall_reports_it_as_late(void **)
{
	start_daemon(EVENTS);
	rig_run(&rig, 100 * SECOND + SECOND / 2);
	sim_clock_starve(3);
	rig_run(&rig, 2 * SECOND);
	ask(WHOLE "}");
	assert_int_equal(count_of(reply, 0, "r10", "value"), (4 * 102 - 2) * R10);
	assert_json(field_of(reply, 0, "r10", "gaps"), "[\"late\"]");
	assert_json(json_object_get(row_of(reply, 0), "missing"), "{\"late\":\"3\"}");
	/* Two seconds of one CPU are too little to make the rate of 102 seconds null. */
	assert_float_equal(json_number_value(get_field(0, "metrics", "rate")), 4 * R10, 1);

	sim_clock_starve(-1);
	rig_run(&rig, 2 * SECOND);
	/* The counts of the stall make no spike in the records after it. */
	ask("{\"method\": \"stat\", \"by\": \"system\", \"last_ns\": 2e9}");
	assert_in_range(count_of(reply, 0, "r10", "value"), 7 * R10, 8 * R10 - 1);
	assert_json(field_of(reply, 0, "r10", "gaps"), "[\"late\"]");
	assert_json(get_field(0, "metrics", "rate"), "null");
	assert_nothing_lost();
}

static void set_free_memory(int node, int free_kib)
{
	AUTO_FREE char *text =
		xasprintf("Node %d MemTotal: 900 kB\nNode %d MemFree: %d kB", node, node, free_kib);

	rig_write_file(&rig, text, "sys/devices/system/node/node%d/meminfo", node);
}

static void a_sum_has_the_extremes_of_each_node_and_of_the_system(void **)
{
	static const int steps[][3] = {
		{ 500, 400, 1700 }, { 10, 800, 3 }, { 600, 20, 3 }, { 500, 400, 1800 }
	};

	start_daemon(EVENTS);
	rig_run(&rig, SECOND / 2);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		set_free_memory(0, steps[i][0]);
		set_free_memory(1, steps[i][1]);
		rig_run(&rig, steps[i][2] * SECOND);
	}
	ask("{\"method\": \"stat\", \"last_ns\": 1e13}");
	assert_json(get_field(0, "memory", "free_bytes"), "512000");
	assert_json(get_field(0, "memory_min", "free_bytes"), "10240");
	assert_json(get_field(0, "memory_max", "free_bytes"), "614400");
	assert_json(get_field(1, "memory_min", "free_bytes"), "20480");
	/* Not the sums of the nodes' extremes, which were at different times. */
	ask(WHOLE "}");
	assert_json(get_field(0, "memory_min", "free_bytes"), "634880");
	assert_json(get_field(0, "memory_max", "free_bytes"), "921600");
}

static void a_node_that_comes_online_later_gets_a_row(void **)
{
	start_daemon(EVENTS);
	rig_run(&rig, 3 * SECOND);
	set_free_memory(5, 700);
	rig_run(&rig, 7 * SECOND);
	for (int is_history = 0; is_history < 2; is_history++) {
		ask(is_history ? "{\"method\": \"stat\", \"last_ns\": 1e13}" : "");
		assert_json(json_object_get(row_of(reply, 2), "node"), "5");
		assert_json(get_field(2, "memory", "free_bytes"), "716800");
	}
	assert_nothing_lost();
}

/* The status of the history after 100 s in each of which a client made one of the requests. */
static json_t *run_with_clients(const char *const *requests, size_t count)
{
	start_daemon(EVENTS);
	rig_write_file(&rig, "", "sys/fs/cgroup/db/cgroup.procs");
	rig_run(&rig, SECOND / 2);
	for (size_t i = 0; i < 100; i++) {
		struct rig_client client;

		rig_connect(&rig, &client);
		rig_send(&client, requests[i % count]);
		rig_run(&rig, SECOND);
		assert_int_equal(client.session.state, SESSION_REPORT);
		rig_disconnect(&client);
	}
	assert_nothing_lost();
	assert_int_equal(json_object_size(json_object_get(row_of(reply, 0), "events")), 3);
	return json_incref(json_object_get(ask("{\"method\": \"status\"}"), "history"));
}

static void temporary_targets_and_events_leave_the_history_unchanged(void **)
{
	static const char *const requests[] = {
		"{\"method\": \"watch\"}",
		"{\"method\": \"watch\", \"target\": {\"cgroup\": \"/db\"}, \"events\": \"cs\"}",
		"{\"method\": \"watch\", \"events\": \"r11,cs,node-loads\"}",
	};
	json_auto_t *expected = run_with_clients(requests, 1);
	json_auto_t *actual = nullptr;

	stop_daemon(nullptr);
	actual = run_with_clients(requests + 1, 2);
	assert_int_equal(integer_of(actual, "span_ns"), integer_of(expected, "span_ns"));
	/* The encoded size depends slightly on the times. */
	assert_in_range(integer_of(actual, "bytes"), 0, integer_of(expected, "bytes") * 101 / 100);
}

static void what_the_settings_no_longer_count_keeps_its_whole_past(void **)
{
	start_daemon(EVENTS);
	rig_write_file(&rig, "", "sys/fs/cgroup/db/cgroup.procs");
	rig_reload(&rig, EVENTS WATCH);
	rig_run(&rig, 5 * SECOND + SECOND / 2);
	rig_reload(&rig, "[events]\ncount = page-faults");
	rig_run(&rig, 5 * SECOND);

	ask(WHOLE ", \"target\": {\"cgroup\": \"/db\"}}");
	assert_int_equal(count_of(reply, 0, "page-faults", "value"), 4 * FAULTS * 11 / 2);
	assert_json(field_of(reply, 0, "page-faults", "gaps"), "[\"not_scheduled\"]");
	assert_float_equal(json_number_value(field_of(reply, 0, "page-faults", "coverage")), 0.55,
			   1e-6);
	ask(WHOLE ", \"events\": \"r10,page-faults,ratio\"}");
	assert_int_equal(count_of(reply, 0, "r10", "value"), 4 * R10 * 11 / 2);
	assert_int_equal(count_of(reply, 0, "page-faults", "value"), 4 * FAULTS * 10);
	/* Its inputs cover different times. */
	assert_json(get_field(0, "metrics", "ratio"), "null");
}

static bool mentions_secret(struct report *report)
{
	bool is_found;

	while (!report->is_complete)
		report_step(report);
	is_found = memmem(report->reply->data, report->reply->size, "secret", 6);
	report_unref(report);
	return is_found;
}

static void a_new_entity_type_is_visible_only_to_root(void **)
{
	struct entity entity = { ENTITY_TYPE_COUNT, 7, .name = (char *)"secret" };
	struct schema *schema = schema_new(SOURCE_PERF, &entity);
	struct window *window;
	struct table *table;

	start_daemon(EVENTS "[daemon]\nhttp_include = apps, targets");
	rig_run(&rig, 2 * SECOND);
	window = history_merge_records(&rig.api.state->history, 0, UINT64_MAX);
	schema_add_column(schema, &(struct series_descriptor){ 1, (char *)"cs", .scale = 1,
							       .type = SERIES_PERF });
	table = window_add_table(window, schema_finish(schema), &window->domains->rows[false].list,
				 window->duration_ns);
	((struct perf_count *)table_get(table, 0, 0))->running_ns = 1;
	for (int access = ACCESS_HTTP; access <= ACCESS_CHANGE; access++) {
		visibility_mask visibility =
			session_get_visibility(&(struct session){ &rig.api, .access = access });
		struct stat_options options = { BY_NODE, entity.id, visibility,
						.names = &(struct event_list){} };

		assert_int_equal(mentions_secret(stat_report_new(window, &options)),
				 access == ACCESS_CHANGE);
		assert_int_equal(
			mentions_secret(prometheus_report_new(window, nullptr, visibility, false)),
			access == ACCESS_CHANGE);
	}
	window_unref(window);
	schema_unref(schema);
}

#define RIG_TEST(test) cmocka_unit_test_teardown(test, stop_daemon)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(random_stalls_lose_no_count_at_any_interval),
		RIG_TEST(a_stall_across_new_plans_loses_no_count),
		RIG_TEST(a_range_that_cuts_a_stall_reports_it_as_late),
		RIG_TEST(a_sum_has_the_extremes_of_each_node_and_of_the_system),
		RIG_TEST(a_node_that_comes_online_later_gets_a_row),
		RIG_TEST(temporary_targets_and_events_leave_the_history_unchanged),
		RIG_TEST(what_the_settings_no_longer_count_keeps_its_whole_past),
		RIG_TEST(a_new_entity_type_is_visible_only_to_root),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
