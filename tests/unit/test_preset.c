#include "tests/unit/scratch_tree.h"

#include "config/preset.h"

#define ANY_INTEL "[match]\nvendor = intel\n"
#define SPLIT "ipc remote_share dram_read_bytes_per_second dram_write_bytes_per_second "
#define MISSES "cache_mpki branch_mpki "

static const struct preset_key skylake = { "intel", 6, 0x55 };
static struct preset preset;
static struct error error;

static void load(const struct preset_key *key, const char *directory)
{
	preset_clear(&preset);
	if (preset_load(&preset, key, directory, &error) < 0)
		fail_msg("%s", error.message);
}

static void load_shipped(const struct preset_key *key)
{
	AUTO_FREE char *directory = xasprintf("%s/config/presets", getenv("srcdir") ?: ".");

	load(key, directory);
}

static void each_cpu_gets_its_preset_and_metrics_in_order(void **)
{
	static const struct {
		struct preset_key key;
		const char *name, *metrics;
	} cases[] = {
		{ { "intel", 6, 85 }, "skylake-sp", SPLIT MISSES },
		{ { "intel", 6, 106 }, "icelake-sp", SPLIT MISSES },
		{ { "intel", 6, 143 }, "sapphire-rapids", SPLIT MISSES },
		{ { "intel", 6, 207 }, "sapphire-rapids", SPLIT MISSES },
		{ { "intel", 6, 173 }, "granite-rapids", SPLIT MISSES },
		{ { "amd", 23, 49 },
		  "zen2-zen3",
		  "ipc remote_share dram_bytes_per_second " MISSES },
		{ { "amd", 25, 1 }, "zen2-zen3", "ipc remote_share dram_bytes_per_second " MISSES },
		{ { "amd", 25, 33 }, "zen2-zen3-client", "ipc remote_share " MISSES },
		{ { "amd", 25, 17 }, "zen4-zen5", SPLIT MISSES },
		{ { "amd", 25, 160 }, "zen4-zen5", SPLIT MISSES },
		{ { "amd", 26, 2 }, "zen4-zen5", SPLIT MISSES },
		{ { "arm", 0x41, 0xd4f }, "neoverse", "ipc " MISSES "remote_access_pki " },
		{ { "amd", 23, 1 }, "generic", "ipc " MISSES },
		{ { "amd", 26, 80 }, "generic", "ipc " MISSES },
		{ { "intel", 15, 85 }, "generic", "ipc " MISSES },
		{ { "unknown", 6, 85 }, "generic", "ipc " MISSES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char names[256] = "", *end = names;

		load_shipped(&cases[i].key);
		assert_string_equal(preset.name, cases[i].name);
		for (size_t j = 0; j < preset.metrics.count; j++)
			if (preset.metrics.specs[j].formula)
				end = stpcpy(stpcpy(end, preset.metrics.specs[j].name), " ");
		assert_string_equal(names, cases[i].metrics);
		assert_non_null(metric_list_find(&preset.metrics, "remote_share")->meaning);
	}
}

/* Over 2 seconds in which the event whose spelling holds `code` counted 3, and each other one 1. */
static double evaluate(const char *name, const char *code)
{
	const struct formula *formula = metric_list_find(&preset.metrics, name)->formula;
	AUTO_FREE double *inputs = xcalloc(formula->input_count, sizeof(*inputs));

	for (size_t i = 0; i < formula->input_count; i++)
		inputs[i] =
			strstr(event_list_find(&preset.events, formula->inputs[i])->spelling, code)
				? 3
				: 1;
	return formula_evaluate(formula, inputs, 2);
}

static void metrics_use_the_vendors_codes(void **)
{
	static const struct {
		struct preset_key key;
		const char *metric, *code;
		double value;
	} cases[] = {
		{ { "intel", 6, 85 }, "ipc", "instructions", 3 },
		{ { "intel", 6, 85 }, "cache_mpki", "cache-misses", 3000 },
		{ { "intel", 6, 85 }, "remote_share", "0xd3,umask=0x02", 0.75 },
		{ { "intel", 6, 85 }, "dram_read_bytes_per_second", "0x04,umask=0x03", 96 },
		{ { "intel", 6, 106 }, "dram_write_bytes_per_second", "0x04,umask=0x30", 96 },
		{ { "intel", 6, 143 }, "dram_read_bytes_per_second", "0x05,umask=0xcf", 96 },
		{ { "intel", 6, 173 }, "dram_write_bytes_per_second", "0x06,umask=0xf0", 128 },
		{ { "amd", 25, 1 }, "remote_share", "0x43,umask=0x08", 0.25 },
		{ { "amd", 25, 1 }, "dram_bytes_per_second", "0x1c7,umask=0x38", 320 },
		{ { "amd", 26, 2 }, "dram_write_bytes_per_second", "rdwrmask=2", 96 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		load_shipped(&cases[i].key);
		assert_float_equal(evaluate(cases[i].metric, cases[i].code), cases[i].value, 0);
	}
}

static void a_new_file_is_found_and_may_include_another(void **)
{
	tree_put("a.conf", "[match]\nvendor = intel\nmodel = 1-84, 86\n");
	tree_put("b.conf",
		 "[Match]\r\nVendor = Intel\r\nmodel = 1, 080 - 0X55\r\n[include c.conf]\r\n"
		 "[metric m]\r\nformula = e\r\n / cycles\r\nmeaning = One\r\n two.\r\n");
	tree_put("c.conf",
		 ANY_INTEL "[event spare]\nspec = r2\n[event e]\nspec = r1\nper_node = yes");
	tree_put(".hidden.conf", "broken");
	tree_put("a.conf~", "broken");
	load(&skylake, tree_path);
	assert_string_equal(preset.name, "b");
	assert_string_equal(preset.metrics.specs[0].formula->text, "e / cycles");
	assert_string_equal(preset.metrics.specs[0].meaning, "One two.");
	assert_int_equal(preset.events.count, 3);
	assert_true(preset.events.specs[0].per_node);
	assert_contains(preset.events.specs[0].origin, "/c.conf:6");
	assert_string_equal(preset.events.specs[1].spelling, "cycles");
	assert_string_equal(preset.events.specs[2].name, "spare");
	preset_clear(&preset);
}

static void a_broken_file_gives_line_and_cause(void **)
{
	static const char *const cases[][2] = {
		{ "[metric m]", "1: no [match]" },
		{ "[match]\nfamily = 6", "1: [match] has no vendor" },
		{ "[match]\nvendor = intell", "2: vendor: expected" },
		{ ANY_INTEL "model = 9-1", "3: model: expected" },
		{ ANY_INTEL "model = 6a", "3: model: expected" },
		{ ANY_INTEL "family =", "3: family: expected" },
		{ ANY_INTEL "stepping = 1", "3: unknown key 'stepping'" },
		{ ANY_INTEL "vendor = amd", "3: vendor is already set on line 2" },
		{ ANY_INTEL "[daemon]", "3: unknown section" },
		{ ANY_INTEL "[include]", "3: [include FILE] takes" },
		{ ANY_INTEL "[include absent]", "3: no directory of presets holds 'absent'" },
		{ ANY_INTEL "[include x.conf]", "3: more than 32 includes" },
		{ ANY_INTEL "[event e]", "3: [event e] has no spec" },
		{ ANY_INTEL "[metric]", "3: a metric needs a name" },
		{ ANY_INTEL "[metric m]\nformula = 1", "3: [metric m] has no meaning" },
		{ ANY_INTEL "[metric m]\nformula = (1", "4: m: '(' is not closed" },
		{ ANY_INTEL "[metric m]\nmeaning = x\n[metric m]", "5: two metrics" },
		{ ANY_INTEL "[metric m]\nformula = m\nmeaning = x",
		  "4: the metric 'm' has the name" },
		{ ANY_INTEL "[metric m]\nformula = a,b\nmeaning = x", "4: 'a,b' needs an [event" },
	};
	AUTO_FREE char *absent = xasprintf("%s/absent", tree_path);

	preset_clear(&preset);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *expected = xasprintf("%s/x.conf:%s", tree_path, cases[i][1]);

		tree_put("x.conf", cases[i][0]);
		assert_true(preset_load(&preset, &skylake, tree_path, &error) < 0);
		assert_contains(error.message, expected);
		assert_null(preset.name);
	}
	assert_int_equal(preset_load(&preset, &skylake, absent, &error), -ENOENT);
	assert_contains(error.message, absent);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_cpu_gets_its_preset_and_metrics_in_order),
		cmocka_unit_test(metrics_use_the_vendors_codes),
		TREE_TEST(a_new_file_is_found_and_may_include_another),
		TREE_TEST(a_broken_file_gives_line_and_cause),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
