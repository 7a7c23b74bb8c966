#include <err.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "config/ini.h"
#include "config/keys.h"
#include "config/settings.h"

static char path[] = P_tmpdir "/miniprof-settings-XXXXXX";
static struct settings settings;
static struct error error;

static int make_file(void **)
{
	return close(mkstemp(path));
}

static int remove_file(void **)
{
	settings_clear(&settings);
	return unlink(path);
}

static FILE *open_file(const char *file_path, const char *mode)
{
	FILE *file = fopen(file_path, mode);

	if (!file)
		err(1, "%s", file_path);
	return file;
}

static int load_bytes(const char *bytes, size_t size, const struct settings_override *overrides,
		      size_t count)
{
	FILE *file = open_file(path, "we");

	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
	settings_clear(&settings);
	return settings_load(&settings, &(struct settings_source){ path, overrides, count },
			     &error);
}

static void load(const char *text)
{
	if (load_bytes(text, strlen(text), nullptr, 0) < 0)
		fail_msg("%s", error.message);
}

/* `expected` is the start of what follows the path. */
static void assert_refused(const char *bytes, size_t size, const char *expected)
{
	AUTO_FREE char *start = xasprintf("%s:%s", path, expected);
	int r = load_bytes(bytes, size, nullptr, 0);

	if (r == 0 || r == -EDOM || strncmp(error.message, start, strlen(start)) != 0)
		fail_msg("expected '%s', got %d, '%s'", expected, r, error.message);
}

static void assert_cpus(const struct idset *cpus, const char *expected)
{
	AUTO_FREE char *list = idset_format(cpus);

	assert_string_equal(list, expected);
}

static void assert_daemon_defaults(void)
{
	assert_string_equal(settings.socket_path, "/run/miniprof/miniprofd.sock");
	assert_int_equal(settings.interval_ns, 1000000000);
	assert_int_equal(settings.slice_ns, 10000000);
	assert_int_equal(settings.rotate, ROTATE_AUTO);
	assert_int_equal(settings.backend, BACKEND_PERF);
	assert_int_equal(settings.free_counters, 0);
	assert_cpus(&settings.isolated_cpus, "");
}

static void the_shipped_file_is_valid_and_shows_each_key(void **)
{
	AUTO_FREE char *shipped = xasprintf("%s/config/miniprofd.conf", getenv("srcdir") ?: ".");
	FILE *file = open_file(shipped, "re");
	char text[8192] = "";

	assert_in_range(fread(text, 1, sizeof(text) - 1, file), 1, sizeof(text) - 2);
	fclose(file);
	load(text);
	assert_daemon_defaults();
	assert_true(settings.default_events);
	assert_int_equal(settings.events.count, 0);

	for (size_t i = 0; i < settings_key_count; i++) {
		AUTO_FREE char *line = xasprintf("\n#%s =", settings_keys[i].name);

		assert_non_null(strstr(text, line));
	}
	/* Prose has one space after the '#'. */
	for (char *at = text; (at = strstr(at, "\n#")); at++)
		if (at[2] != ' ' || at[3] == ' ')
			at[1] = ' ';
	load(text);
	assert_daemon_defaults();
	assert_int_equal(settings.events.count, 6);
	assert_int_equal(settings.metrics.count, 1);
}

static void each_way_of_writing_gives_the_same(void **)
{
	static const char *const files[] = {
		"[daemon]\nsocket = /a\ninterval = 250ms\nslice = 2ms\nrotate = always\n"
		"isolated_cpus = 2-3,8\n[events]\ncount = faults, {cpu/event=1/, cycles#2}\n"
		"[event cycles#2]\nspec = cycles\ncpus = 1\nexclude_kernel = yes\nper_node = yes\n",

		"\xef\xbb\xbf[ DAEMON ] ; x\r\n\tSocket='/a'\r\n  INTERVAL: 250 MS;\r\n"
		"  slice =\r\n    2ms# it's short\r\n  Rotate = \"Always\" # x\r\n"
		"Isolated-CPUs = 2-3,\r\n  8,\r\n[Event \"cycles#2\"]\r\n spec = \"cycles\"\r\n"
		" cpus=1\r\n exclude-kernel=TRUE\r\n per_node=On\r\n exclude_user=0\r\n"
		"[Events]\r\n count = \"faults\",\r\n count = {\r\n\r\n# x\r\n"
		"   cpu/event=1/, ; x\r\n   cycles#2,\r\n },",

		"[events]\rcount = faults\r {cpu/event=1/ cycles#2}\r[daemon]\rsocket=\xc2\xa0/a\r"
		"interval=0.25\r[event cycles#2]\rspec=cycles\rcpus=1\rexclude_kernel=1\r"
		"per_node=1\r[daemon]\rslice=2ms\rrotate=always\risolated_cpus=8 2 3\r",

		"[daemon]\n \xef\xbb\xbf\xef\xbb\xbfsocket=/a\n\f#slice = 9ms\n\v#rotate = auto\n"
		"interval=0.25\nslice=2ms\nrotate=always\nisolated_cpus=8 2 3\n"
		"[events]\ncount = faults\n\xef\xbb\xbf {cpu/event=1/ cycles#2}\n"
		"[event cycles#2]\nspec=cycles\ncpus=1\nexclude_kernel=1\nper_node=1\n",

	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const struct event_spec *specs;

		load(files[i]);
		specs = settings.events.specs;
		assert_string_equal(settings.socket_path, "/a");
		assert_int_equal(settings.interval_ns, 250000000);
		assert_int_equal(settings.slice_ns, 2000000);
		assert_int_equal(settings.rotate, ROTATE_ALWAYS);
		assert_cpus(&settings.isolated_cpus, "2-3,8");
		assert_false(settings.default_events);
		assert_int_equal(settings.events.count, 3);
		assert_string_equal(specs[0].name, "faults");
		assert_string_equal(specs[1].spelling, "cpu/event=1/");
		assert_string_equal(specs[2].name, "cycles#2");
		assert_string_equal(specs[2].spelling, "cycles");
		assert_true(!specs[0].brace && specs[1].brace && specs[2].brace == specs[1].brace);
		assert_true(specs[2].exclude_kernel && specs[2].per_node && !specs[2].exclude_user);
		assert_cpus(&specs[2].cpus, "1");
	}
}

static void a_bad_file_gives_line_and_cause(void **)
{
	static const char *const cases[][2] = {
		{ "\n[deamon]\n", "2: unknown section 'deamon'; did you mean 'daemon'?" },
		{ "[daemon]\nintervall=1", "2: unknown key 'intervall'; did you mean 'interval'?" },
		{ "[events]\ncount=a\n  slice=1", "3: 'slice' belongs in [daemon]" },
		{ "slice=1", "1: 'slice=1' comes before any [section]" },
		{ "[daemon\n", "1: '[' is not closed" },
		{ "[daemon] slice=1", "1: text after ']'" },
		{ "[events x]", "1: [events] takes no name" },
		{ "[daemon]\nslice=1\n[daemon]\nSLICE=1", "4: slice is already set on line 2" },
		{ "[daemon]\nslice=1\n\n rotate always", "4: expected 'key = value'" },
		{ "[daemon]\r\n\r\nslice=999us", "3: slice: expected a duration from 1ms to 1h" },
		{ "[daemon]\ninterval=3601", "2: interval: expected a duration" },
		{ "[daemon]\nrotate=never", "2: rotate: expected auto or always, not 'never'" },
		{ "[daemon]\nsocket=", "2: socket: expected a path" },
		{ "[daemon]\nsocket=\"/a", "2: a quote is not closed" },
		{ "[daemon]\nisolated_cpus=3-1", "2: isolated_cpus: expected a list" },
		{ "[events]\ncount=a; b", "2: put a space before ';'" },
		{ "[events]\ncount=a,\ncycles:u", "3: expected 'key = value', not 'cycles:u'" },
		{ "[events]\ncount=a,\n#\n b,\n c}", "5: '}' has no '{'" },
		{ "[events]\ncount=", "2: count names no event" },
		{ "[events]\ncount=a, \\\n b", "2: a '\\' does not continue a line" },
		{ "[watch]\ncgroups=a.service \\ # x\n b.service", "2: a '\\' does not continue" },
		{ "[watch]\ncgroups=a.service, vm-*.scope", "2: 'vm-*.scope' has a wildcard" },
		{ "[watch]\ncgroups=[a.service, b.service]", "2: '[a.service' starts with a" },
		{ "[watch]\ncgroups=/a/..", "2: '/a/..' has '..'" },
		{ "[daemon]\nhistory_memory=1.5G", "2: history_memory: expected a whole number" },
		{ "[event]", "1: [event] needs a name" },
		{ "[daemon]\nbackend = bpf", "2: backend: expected perf or msr" },
		{ "[daemon]\nfree_counters = 32", "2: free_counters: expected a number" },
		{ "[daemon]\nfree_counters = -0", "2: free_counters: expected a number" },
		{ "[daemon]\npresets =", "2: presets: expected a path" },
		{ "[metrics]\na = 1\n[metrics]\na = 2", "4: two metrics are named 'a'" },
		{ "[metrics]\na b = 1", "2: a name cannot hold" },
		{ "[metrics]\na =", "2: a: the formula is empty" },
		{ "[metrics]\na = 1\n[events]\nalso = a", "2: the metric 'a' has the name" },
		{ "[event a,b]", "1: a name cannot hold" },
		{ "[event a]\n[daemon]", "1: [event a] has no spec" },
		{ "[event a]\nspec=b,c", "2: spec: expected one event" },
		{ "[event a]\ncpus=", "2: cpus: names no CPU" },
		{ "[event a]\nper_node=maybe", "2: per_node: expected yes or no" },
		{ "[event a]\nspec=b\n[event a]", "3: two events are named 'a'" },
		{ "[events]\ncount=p/name=a/\n[event a]\nspec=b", "4: two events are named 'a'" },
		{ "[event a]\nspec=b\nexclude_user=1\nexclude_kernel=1", "1: [event a] excludes" },
		{ "[event a]\nspec=b:u\nexclude_user=1", "1: [event a] excludes both" },
		{ "[event a]\nspec=b\nexclude_user=1\n[events]\ncount={a}:u", "5: a:u excludes" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
	assert_refused("[daemon]\n#\0\n", 12, "2: a NUL byte");
	assert_refused("\xff\xfe[\0", 4, "1: the file is UTF-16");
	assert_int_equal(settings_load(&settings,
				       &(struct settings_source){ .path = "/dev/null/x" }, &error),
			 -ENOTDIR);
}

static void every_word_for_no_turns_a_feature_off(void **)
{
	static const char *const words[] = { "off", "No", "false", "0" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		AUTO_FREE char *text =
			xasprintf("[daemon]\nhistory = %s\nhttp = %s", words[i], words[i]);

		load(text);
		assert_int_equal(settings.history_ns, 0);
		assert_int_equal(settings.history_bytes, 0);
		assert_string_equal(settings.http.text, "");
	}
}

static void nothing_long_is_cut_off(void **)
{
	const size_t limit = (size_t)INI_FILE_MAX_KIB * 1024;
	AUTO_FREE char *text = xmalloc(limit + 1);
	char *end = text + sprintf(text, "[event %0400d]\nspec = a\n[events]\ncount =", 7);

	for (int i = 0; i < 500; i++)
		end += sprintf(end, " r%x,", i);
	load(text);
	assert_int_equal(settings.events.count, 501);
	assert_string_equal(settings.events.specs[499].name, "r1f3");
	assert_int_equal(strlen(settings.events.specs[500].name), 400);

	memset(text, '#', limit + 1);
	assert_int_equal(load_bytes(text, limit, nullptr, 0), 0);
	assert_refused(text, limit + 1, " larger than 256 KiB");
	assert_refused(text, (size_t)sprintf(text, "[daemon]\n%0300d=1", 0),
		       "2: the key is longer");
	assert_refused(text, (size_t)sprintf(text, "[daemon]\nsocket=%0108d", 0), "2: socket: ");
}

static void a_section_adds_to_the_default_set(void **)
{
	load("[event a]\nspec = b\n");
	assert_true(settings.default_events);
	assert_int_equal(settings.events.count, 1);
	assert_string_equal(settings.events.specs[0].origin + strlen(path), ":2");
}

static void also_adds_to_the_default_set_until_overridden(void **)
{
	static const char text[] = "[daemon]\nbackend = MSR\nfree-counters = 31\npresets = /p\n"
				   "[events]\nalso = a\nalso = b\n";

	load(text);
	assert_int_equal(settings.backend, BACKEND_MSR);
	assert_int_equal(settings.free_counters, 31);
	assert_string_equal(settings.presets, "/p");
	assert_true(settings.default_events);
	assert_int_equal(settings.events.count, 2);
	assert_int_equal(
		load_bytes(text, strlen(text), &(struct settings_override){ "count", "c" }, 1), 0);
	assert_false(settings.default_events);
	assert_int_equal(settings.events.count, 1);
}

static void metrics_keep_their_case_up_to_the_limit(void **)
{
	char text[4096] = "[metrics]\nIPC = cycles#2 # why\n  / cpu/event=1/\nipc = 1\n";
	char *end = strchr(text, '\0');

	for (int i = 2; i < METRIC_LIST_MAX; i++)
		end += sprintf(end, "m%d = 1\n", i);
	load(text);
	assert_int_equal(settings.metrics.count, 256);
	assert_string_equal(metric_list_find(&settings.metrics, "IPC")->formula->text,
			    "cycles#2 / cpu/event=1/");
	end = stpcpy(end, "more = 1");
	assert_refused(text, (size_t)(end - text), "259: more than 256 metrics");
}

static void options_override_the_file(void **)
{
	static const char text[] = "[daemon]\ninterval=1h\nslice=1ms\n[events]\ncount=old\n"
				   "[event a]\nspec=x\n[event b]\nspec=y\n";
	static const struct settings_override good[] = { { "count", "{a,c}" },
							 { "interval", "2s" },
							 { "count", "d" } };
	static const struct settings_override bad[] = {
		{ "slice", "0" }, { "count", "{a" }, { "count", "" }, { "isolated_cpus", "x" }
	};
	static const char *const options[] = { "--slice: ", "-e: ", "-e: ", "--isolated-cpus: " };
	static const char *const spellings[] = { "x", "c", "d", "y" };

	assert_int_equal(load_bytes(text, strlen(text), good, ARRAY_SIZE(good)), 0);
	assert_int_equal(settings.interval_ns, 2000000000);
	assert_int_equal(settings.slice_ns, 1000000);
	assert_int_equal(settings.events.count, ARRAY_SIZE(spellings));
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		assert_string_equal(settings.events.specs[i].spelling, spellings[i]);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(load_bytes(text, strlen(text), &bad[i], 1), -EDOM);
		assert_memory_equal(error.message, options[i], strlen(options[i]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_shipped_file_is_valid_and_shows_each_key),
		cmocka_unit_test(each_way_of_writing_gives_the_same),
		cmocka_unit_test(a_bad_file_gives_line_and_cause),
		cmocka_unit_test(every_word_for_no_turns_a_feature_off),
		cmocka_unit_test(nothing_long_is_cut_off),
		cmocka_unit_test(a_section_adds_to_the_default_set),
		cmocka_unit_test(also_adds_to_the_default_set_until_overridden),
		cmocka_unit_test(metrics_keep_their_case_up_to_the_limit),
		cmocka_unit_test(options_override_the_file),
	};

	return cmocka_run_group_tests(tests, make_file, remove_file);
}
