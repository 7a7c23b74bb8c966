/* Event lists, and the encoding of each event for a synthetic hybrid machine with uncore boxes. */
#include <math.h>

#include "collectors/pmu/event.h"
#include "config/event_list.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/scratch_tree.h"

#define PMU PMU_DIRECTORY "/"

static const char *const files[][2] = {
	{ "sys/devices/system/cpu/online", "0-3" },
	{ "sys/kernel/tracing/events/sched/sched_switch/id", "316" },
	{ PMU "software/type", "1" },
	{ PMU "tracepoint/type", "2" },
	{ PMU "cpu_core/type", "4" },
	{ PMU "cpu_core/cpus", "0-1" },
	{ PMU "cpu_core/format/event", "config:0-7,32-35" },
	{ PMU "cpu_core/format/umask", "config:8-15" },
	{ PMU "cpu_core/format/edge", "config:18" },
	{ PMU "cpu_core/format/ldlat", "config1:0-63" },
	{ PMU "cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=?" },
	{ PMU "cpu_atom/type", "8" },
	{ PMU "cpu_atom/cpus", "2-3" },
	{ PMU "cpu_atom/format/event", "config:0-7" },
	{ PMU "uncore_imc_0/type", "20" },
	{ PMU "uncore_imc_0/cpumask", "0" },
	{ PMU "uncore_imc_0/format/event", "config:0-7" },
	{ PMU "uncore_imc_0/events/cas_count_read", "event=0x04" },
	{ PMU "uncore_imc_0/events/cas_count_read.scale", "6.103515625e-5" },
	{ PMU "uncore_imc_0/events/cas_count_read.unit", "MiB" },
	{ PMU "uncore_imc_1/type", "21" },
	{ PMU "uncore_imc_1/cpumask", "0" },
	{ PMU "uncore_imc_1/format/event", "config:0-7" },
};

static struct pmu_list pmus;

static void remove_machine(void)
{
	tree_remove(nullptr);
}

static void create_machine(void)
{
	AUTO(topology_clear) struct topology topology = {};
	struct error error;

	use_small_vendor_table();
	assert_int_equal(tree_create(nullptr), 0);
	atexit(remove_machine);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		tree_put(files[i][0], files[i][1]);
	assert_int_equal(topology_read(&topology, &tree, &error), 0);
	pmu_list_read(&pmus, &tree, &topology);
}

static void check_encoding(const char *spelling)
{
	AUTO(event_encoding_clear) struct event_encoding encoding = {};
	struct error error = {};

	if (event_encode(&encoding, spelling, &pmus, &tree, &error) < 0) {
		assert(error.message[0]);
		return;
	}
	assert((encoding.code_count == 0) == (encoding.unavailable != nullptr));
	assert(!encoding.exclude_user || !encoding.exclude_kernel);
	assert(isfinite(encoding.scale) && encoding.scale > 0);
}

/* What the list made of an event is one event, spelled the same, when it is read again. */
static void check_round_trip(const char *spelling)
{
	AUTO(event_list_clear) struct event_list list = {};
	struct error error;

	if (event_list_parse(&list, spelling, nullptr, &error) == 0)
		assert(list.count == 1 && strcmp(list.specs[0].spelling, spelling) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(event_list_clear) struct event_list list = {};
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	struct error error = {};

	if (!pmus.count)
		create_machine();
	if (event_list_parse(&list, text, nullptr, &error) < 0)
		assert(error.message[0] && list.count == 0);
	assert(list.count <= EVENT_LIST_MAX);
	for (size_t i = 0; i < list.count; i++) {
		const struct event_spec *spec = &list.specs[i];

		assert(is_name(spec->name) && event_list_find(&list, spec->name) == spec);
		check_round_trip(spec->spelling);
		check_encoding(spec->spelling);
	}
	return 0;
}
