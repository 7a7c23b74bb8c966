#include "tests/sim/scenario.h"

#include <err.h>
#include <jansson.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

struct rate {
	uint32_t type;
	uint64_t config[EVENT_CONFIG_WORDS];
	struct idset cpus;
	uint64_t per_second;
};

struct rate_list {
	struct rate *rates;
	size_t count;
};

static struct {
	pthread_mutex_t lock;
	const char *path;
	/* Kept open, to see it lose its name. */
	FILE *file;
	struct rate_list *rates;
} scenario = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* JSON's integers end at 2^63, so a string such as "0x1f" will do too. Absent is 0. */
static uint64_t number_of(const json_t *value)
{
	return json_is_string(value) ? strtoull(json_string_value(value), nullptr, 0)
				     : (uint64_t)json_integer_value(value);
}

static uint64_t number_at(const json_t *object, const char *key)
{
	return number_of(json_object_get(object, key));
}

static struct idset cpus_at(const json_t *object, const char *key)
{
	struct idset cpus = {};

	if (idset_parse(&cpus, json_string_value(json_object_get(object, key)) ?: "") < 0)
		errx(EXIT_FAILURE, "%s: '%s' is not a list of CPUs", scenario.path, key);
	return cpus;
}

static void add_pmu(const json_t *object)
{
	struct sim_pmu pmu = {
		.type = (uint32_t)number_at(object, "type"),
		.cpus = cpus_at(object, "cpus"),
		.shared = json_is_true(json_object_get(object, "shared")),
		.slots = number_at(object, "slots"),
		.unchecked = json_is_true(json_object_get(object, "unchecked")),
		.overlooks_leader = json_is_true(json_object_get(object, "overlooks_leader")),
	};
	json_t *item;
	size_t i;

	json_array_foreach(json_object_get(object, "generics"), i, item)
		*APPEND(pmu.generics, pmu.generic_count) =
			(struct sim_generic){ (uint32_t)number_at(item, "type"),
					      number_at(item, "config"),
					      number_at(item, "native") };
	json_array_foreach(json_object_get(object, "rules"), i, item)
		*APPEND(pmu.rules, pmu.rule_count) =
			(struct sim_rule){ number_at(item, "mask"), number_at(item, "value"),
					   number_at(item, "slots") };
	sim_add_pmu(&pmu);
}

static void pin_events(const json_t *pmu)
{
	AUTO(idset_clear) struct idset cpus = cpus_at(pmu, "cpus");
	AUTO_FREE uint64_t *configs = nullptr;
	size_t count = 0, i;
	json_t *item;

	json_array_foreach(json_object_get(pmu, "pinned"), i, item)
		*APPEND(configs, count) = number_of(item);
	IDSET_FOREACH(cpu, &cpus)
		sim_set_pinned((uint32_t)number_at(pmu, "type"), cpu, configs, count);
}

static uint64_t count_events(const struct sim_source *source, uint64_t from, uint64_t to,
			     void *context)
{
	const struct rate_list *list = context;
	uint64_t per_second = 0;

	for (const struct rate *rate = list->rates; rate < ARRAY_END(list->rates, list->count);
	     rate++)
		if (rate->type == source->type && idset_has(&rate->cpus, source->cpu) &&
		    memcmp(rate->config, source->config, sizeof(rate->config)) == 0)
			per_second += rate->per_second;
	return sim_steady(per_second, from, to);
}

static void free_rates(struct rate_list *list)
{
	for (size_t i = 0; list && i < list->count; i++)
		idset_clear(&list->rates[i].cpus);
	if (list)
		free(list->rates);
	free(list);
}

static void set_rates(const json_t *array)
{
	struct rate_list *list = xcalloc(1, sizeof(*list));
	json_t *item;
	size_t i;

	json_array_foreach(array, i, item)
		*APPEND(list->rates, list->count) = (struct rate){
			.type = (uint32_t)number_at(item, "type"),
			.config = { number_at(item, "config"), number_at(item, "config1") },
			.cpus = cpus_at(item, "cpus"),
			.per_second = number_at(item, "per_second"),
		};
	sim_set_workload((struct sim_workload){ count_events, list });
	free_rates(scenario.rates);
	scenario.rates = list;
}

static void apply(const json_t *root)
{
	AUTO(idset_clear) struct idset offline = cpus_at(root, "offline");
	json_t *pmu;
	size_t i;

	set_rates(json_object_get(root, "rates"));
	json_array_foreach(json_object_get(root, "pmus"), i, pmu)
		pin_events(pmu);
	for (int cpu = 0; cpu < (int)number_at(root, "cpu_count"); cpu++)
		sim_set_online(cpu, !idset_has(&offline, cpu));
}

static json_t *load(void)
{
	json_error_t error;
	json_t *root;

	scenario.file = fopen(scenario.path, "re");
	if (!scenario.file)
		err(EXIT_FAILURE, "%s", scenario.path);
	root = json_loadf(scenario.file, 0, &error);
	if (!root)
		errx(EXIT_FAILURE, "%s:%d: %s", scenario.path, error.line, error.text);
	return root;
}

const struct backend *scenario_open(const char *path)
{
	const struct backend *backend;
	json_t *root, *pmu;
	size_t i;

	scenario.path = path;
	root = load();
	backend = sim_start(&perf_backend, (int)number_at(root, "cpu_count"));
	json_array_foreach(json_object_get(root, "pmus"), i, pmu)
		add_pmu(pmu);
	apply(root);
	json_decref(root);
	return backend;
}

void scenario_refresh(void)
{
	struct stat status;

	pthread_mutex_lock(&scenario.lock);
	if (fstat(fileno(scenario.file), &status) == 0 && status.st_nlink == 0) {
		json_t *root;

		fclose(scenario.file);
		root = load();
		apply(root);
		json_decref(root);
	}
	pthread_mutex_unlock(&scenario.lock);
}

void scenario_close(void)
{
	sim_stop();
	free_rates(TAKE(scenario.rates));
	fclose(scenario.file);
}
