#include "collectors/pmu/event_vendor.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>
#include <string.h>

#include "collectors/pmu/event_sysfs.h"

#define LIBRARY "libpfm.so.4"
/* Arm events below this mean the same on every core. */
constexpr uint32_t ARM_COMMON_EVENTS = 0x40;

#define FUNCTION(name) typeof(pfm_##name) *name
#define BIND(name) (pfm.name = dlsym(pfm.handle, "pfm_" #name))

static struct {
	void *handle;
	FUNCTION(initialize);
	FUNCTION(terminate);
	FUNCTION(strerror);
	FUNCTION(find_event);
	FUNCTION(get_pmu_info);
	FUNCTION(get_event_next);
	FUNCTION(get_event_info);
	FUNCTION(get_event_attr_info);
	FUNCTION(get_os_event_encoding);
} pfm;

/* libpfm4 is not thread-safe. The mutex is recursive, since a visitor may encode the name. */
static pthread_mutex_t pfm_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static bool load_library(void)
{
	if (pfm.handle)
		return true;
	pfm.handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (!pfm.handle)
		return false;
	if (BIND(initialize) && BIND(terminate) && BIND(strerror) && BIND(find_event) &&
	    BIND(get_pmu_info) && BIND(get_event_next) && BIND(get_event_info) &&
	    BIND(get_event_attr_info) && BIND(get_os_event_encoding) &&
	    pfm.initialize() == PFM_SUCCESS)
		return true;
	dlclose(TAKE(pfm.handle));
	return false;
}

void vendor_event_unload_library(void)
{
	if (!pfm.handle)
		return;
	pfm.terminate();
	dlclose(TAKE(pfm.handle));
}

/* Iterates over the tables of this CPU's cores. Initialize `table` to zero. */
static bool get_next_core_table(pfm_pmu_info_t *table)
{
	for (pfm_pmu_t id = table->pmu + 1; id < PFM_PMU_MAX; id++) {
		*table = (pfm_pmu_info_t){ .size = sizeof(*table) };
		if (pfm.get_pmu_info(id, table) == PFM_SUCCESS && table->is_present &&
		    table->type == PFM_PMU_TYPE_CORE)
			return true;
	}
	return false;
}

/* Ignores the library's tables of perf's own names. */
static bool find_table(const char *name, pfm_pmu_info_t *table)
{
	AUTO_FREE char *base_name = xstrdup(name);
	char *prefix_end = strstr(base_name, "::");
	char *event_name = prefix_end ? prefix_end + 2 : base_name;
	pfm_event_info_t event = { .size = sizeof(event) };

	event_name[strcspn(event_name, ":.")] = '\0';
	int index = pfm.find_event(base_name);
	*table = (pfm_pmu_info_t){ .size = sizeof(*table) };
	return index >= 0 && pfm.get_event_info(index, PFM_OS_NONE, &event) == PFM_SUCCESS &&
	       pfm.get_pmu_info(event.pmu, table) == PFM_SUCCESS &&
	       (table->type == PFM_PMU_TYPE_CORE || table->type == PFM_PMU_TYPE_UNCORE);
}

static int get_perf_attr(const char *name, struct perf_event_attr *attr)
{
	pfm_perf_encode_arg_t argument = { .attr = attr, .size = sizeof(argument) };

	*attr = (struct perf_event_attr){ .size = sizeof(*attr) };
	return pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument);
}

/* Copies only the config words. The library also sets exclude_guest, which would omit guests. */
static void add_code(struct event_encoding *encoding, const struct pmu *pmu,
		     const struct perf_event_attr *attr)
{
	for (size_t i = 0; i < encoding->code_count; i++)
		if (encoding->codes[i].pmu == pmu)
			return;
	*APPEND(encoding->codes, encoding->code_count) = (struct event_code){
		pmu, pmu->type, { attr->config, attr->config1, attr->config2 }
	};
}

/* One core type's code would count something else on the other. */
static void add_core_codes(const struct event_encoder *encoder, const pfm_pmu_info_t *table,
			   const struct perf_event_attr *attr)
{
	bool fits_all = table->pmu == PFM_PMU_INTEL_X86_ARCH ||
			(strncmp(table->name, "arm_", 4) == 0 && attr->config < ARM_COMMON_EVENTS);
	size_t core_types = 0;

	ARRAY_FOREACH(pmu, encoder->pmus->pmus, encoder->pmus->count)
		core_types += pmu->kind == PMU_CORE;
	ARRAY_FOREACH(pmu, encoder->pmus->pmus, encoder->pmus->count)
		if (pmu->kind == PMU_CORE &&
		    (fits_all || core_types == 1 || pmu->type == attr->type))
			add_code(encoder->encoding, pmu, attr);
}

/* For a name without a table, the library encodes only the first core type that has it. */
static void add_other_core_types(const struct event_encoder *encoder, const char *name)
{
	for (pfm_pmu_info_t table = {}; get_next_core_table(&table);) {
		AUTO_FREE char *qualified = xasprintf("%s::%s", table.name, name);
		struct perf_event_attr attr;

		if (get_perf_attr(qualified, &attr) == PFM_SUCCESS)
			add_core_codes(encoder, &table, &attr);
	}
}

/* The library encodes only the first box, which counts a fraction of the unit's events. */
static void add_box_codes(struct event_encoding *encoding, const struct pmu_list *pmus,
			  const struct perf_event_attr *attr, bool whole_unit)
{
	ARRAY_FOREACH(box, pmus->pmus, pmus->count) {
		if (box->kind != PMU_SHARED || box->type != attr->type)
			continue;
		AUTO_FREE char *unit = pmu_unit_name(box);
		ARRAY_FOREACH(other, pmus->pmus, pmus->count)
			if (other == box || (whole_unit && pmu_answers_to(other, unit)))
				add_code(encoding, other, attr);
	}
}

static int encode_event(const struct event_encoder *encoder, const char *name)
{
	struct event_encoding *encoding = encoder->encoding;
	struct error *error = encoder->error;
	bool names_table = strstr(name, "::");
	struct perf_event_attr attr;
	pfm_pmu_info_t table;

	/* The library would ignore everything after a comma. */
	if (strchr(name, ',') || !find_table(name, &table))
		return -ENOENT;
	int r = get_perf_attr(name, &attr);
	if (r != PFM_SUCCESS && r != PFM_ERR_NOTSUPP && r != PFM_ERR_NOTFOUND)
		return FAIL(error, -EINVAL, "%s", pfm.strerror(r));
	if (r == PFM_SUCCESS && attr.exclude_host)
		return FAIL(error, -EINVAL, "guests cannot be counted separately from the host");

	if (r == PFM_SUCCESS && table.type == PFM_PMU_TYPE_CORE) {
		encoding->exclude_user = attr.exclude_user;
		encoding->exclude_kernel = attr.exclude_kernel;
		add_core_codes(encoder, &table, &attr);
		if (!names_table)
			add_other_core_types(encoder, name);
	} else if (r == PFM_SUCCESS) {
		add_box_codes(encoding, encoder->pmus, &attr, !names_table);
	}
	if (encoding->code_count > 0)
		return 0;
	if (!pmu_list_has_core(encoder->pmus))
		return FAIL(error, -EOPNOTSUPP, NO_CORE_PMU);
	return FAIL(error, -EOPNOTSUPP, "the kernel has no PMU for the events of %s", table.name);
}

int vendor_event_encode(const struct event_encoder *encoder, const char *name)
{
	pthread_mutex_lock(&pfm_mutex);
	int r = load_library() ? encode_event(encoder, name) : -ENOENT;
	pthread_mutex_unlock(&pfm_mutex);
	return r;
}

/* Some unit masks are valid only together with others. */
static void visit_valid_name(const char *name, event_visitor *visit, void *context)
{
	struct perf_event_attr attr;

	if (get_perf_attr(name, &attr) == PFM_SUCCESS)
		visit(name, "vendor", context);
}

static void visit_event(int index, event_visitor *visit, void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_unit_masks = false;

	/* A name that an earlier table has too was visited there. */
	if (pfm.get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS ||
	    pfm.find_event(event.name) != index)
		return;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t attribute = { .size = sizeof(attribute) };

		if (pfm.get_event_attr_info(index, i, PFM_OS_NONE, &attribute) != PFM_SUCCESS ||
		    attribute.type != PFM_ATTR_UMASK)
			continue;
		has_unit_masks = true;
		AUTO_FREE char *name = xasprintf("%s:%s", event.name, attribute.name);
		visit_valid_name(name, visit, context);
	}
	if (!has_unit_masks)
		visit_valid_name(event.name, visit, context);
}

void vendor_event_visit_names(event_visitor *visit, void *context)
{
	pthread_mutex_lock(&pfm_mutex);
	for (pfm_pmu_info_t table = {}; load_library() && get_next_core_table(&table);)
		for (int index = table.first_event; index >= 0; index = pfm.get_event_next(index))
			visit_event(index, visit, context);
	pthread_mutex_unlock(&pfm_mutex);
}
