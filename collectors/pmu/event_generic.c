#include "collectors/pmu/event_generic.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

/* Each table is indexed by the kernel's number. The first spelling is the one that is listed. */
typedef const char *spellings[5];

static const spellings software[] = {
	[PERF_COUNT_SW_CPU_CLOCK] = { "cpu-clock" },
	[PERF_COUNT_SW_TASK_CLOCK] = { "task-clock" },
	[PERF_COUNT_SW_PAGE_FAULTS] = { "page-faults", "faults" },
	[PERF_COUNT_SW_CONTEXT_SWITCHES] = { "context-switches", "cs" },
	[PERF_COUNT_SW_CPU_MIGRATIONS] = { "cpu-migrations", "migrations" },
	[PERF_COUNT_SW_PAGE_FAULTS_MIN] = { "minor-faults" },
	[PERF_COUNT_SW_PAGE_FAULTS_MAJ] = { "major-faults" },
	[PERF_COUNT_SW_ALIGNMENT_FAULTS] = { "alignment-faults" },
	[PERF_COUNT_SW_EMULATION_FAULTS] = { "emulation-faults" },
	[PERF_COUNT_SW_DUMMY] = { "dummy" },
	[PERF_COUNT_SW_CGROUP_SWITCHES] = { "cgroup-switches" },
};

static const spellings hardware[] = {
	[PERF_COUNT_HW_CPU_CYCLES] = { "cycles", "cpu-cycles" },
	[PERF_COUNT_HW_INSTRUCTIONS] = { "instructions" },
	[PERF_COUNT_HW_CACHE_REFERENCES] = { "cache-references" },
	[PERF_COUNT_HW_CACHE_MISSES] = { "cache-misses" },
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = { "branches", "branch-instructions" },
	[PERF_COUNT_HW_BRANCH_MISSES] = { "branch-misses" },
	[PERF_COUNT_HW_BUS_CYCLES] = { "bus-cycles" },
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = { "stalled-cycles-frontend",
						    "idle-cycles-frontend" },
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = { "stalled-cycles-backend",
						   "idle-cycles-backend" },
	[PERF_COUNT_HW_REF_CPU_CYCLES] = { "ref-cycles" },
};

static const spellings caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "l1-d", "l1d", "L1-data" },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "l1-i", "l1i", "L1-instruction" },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC", "L2" },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "d-tlb", "Data-TLB" },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "i-tlb", "Instruction-TLB" },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "bpu", "btb", "bpc" },
	[PERF_COUNT_HW_CACHE_NODE] = { "node" },
};

/* The singular, then the plural. */
static const spellings operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "load", "loads", "read" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "store", "stores", "write" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetch", "prefetches", "speculative-read",
					      "speculative-load" },
};

static const spellings results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { "refs", "reference", "ops", "access" },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { "misses", "miss" },
};

/* Consumes a spelling in `table` and a dash that follows it. Returns its index, or -1. */
static int parse_component(const char **text, const spellings *table, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (const char *const *name = table[i]; *name; name++) {
			size_t length = strlen(*name);

			if (strncasecmp(*text, *name, length) != 0)
				continue;
			const char *rest = *text + length;
			if (!*rest || (*rest == '-' && rest[1])) {
				*text = *rest ? rest + 1 : rest;
				return (int)i;
			}
		}
	}
	return -1;
}

static bool find_simple_event(const char *name, const spellings *table, size_t count,
			      uint64_t *config)
{
	int index = parse_component(&name, table, count);

	*config = (uint64_t)index;
	return index >= 0 && !*name;
}

static bool cache_has_operation(size_t cache, size_t operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static bool find_cache_event(const char *name, uint64_t *config)
{
	int cache = parse_component(&name, caches, ARRAY_SIZE(caches));
	int operation = parse_component(&name, operations, ARRAY_SIZE(operations));
	int result = parse_component(&name, results, ARRAY_SIZE(results));

	if (operation < 0)
		operation = PERF_COUNT_HW_CACHE_OP_READ;
	if (result < 0)
		result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
	if (cache < 0 || *name || !cache_has_operation((size_t)cache, (size_t)operation))
		return false;
	*config = (uint64_t)(cache | operation << 8 | result << 16);
	return true;
}

static bool parse_raw_event(const char *name, uint64_t *config)
{
	const char *digits = name + 1;

	if (*name != 'r' && *name != 'R')
		return false;
	if (strncasecmp(digits, "0x", 2) == 0)
		digits += 2;
	if (!*digits || digits[strspn(digits, "0123456789abcdefABCDEF")])
		return false;
	errno = 0;
	*config = strtoull(digits, nullptr, 16);
	return errno == 0;
}

bool generic_event_find(struct event_code *code, const char *name)
{
	*code = (struct event_code){};
	if (find_simple_event(name, software, ARRAY_SIZE(software), code->config))
		code->type = PERF_TYPE_SOFTWARE;
	else if (find_simple_event(name, hardware, ARRAY_SIZE(hardware), code->config))
		code->type = PERF_TYPE_HARDWARE;
	else if (find_cache_event(name, code->config))
		code->type = PERF_TYPE_HW_CACHE;
	else if (parse_raw_event(name, code->config))
		code->type = PERF_TYPE_RAW;
	else
		return false;
	return true;
}

struct event_code generic_event_make_code(struct event_code code, const struct pmu *pmu)
{
	code.pmu = pmu;
	/* Arm picks the PMU by the CPU, and in Linux 6.1 rejects the extended type. */
	if (!pmu_is_hybrid(pmu))
		return code;
	if (code.type == PERF_TYPE_RAW)
		code.type = pmu->type;
	else
		code.config[0] |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	return code;
}

static void visit_cache(size_t cache, event_visitor *visit, void *context)
{
	for (size_t operation = 0; operation < ARRAY_SIZE(operations); operation++) {
		const char *const *words = operations[operation];
		char name[64];

		if (!cache_has_operation(cache, operation))
			continue;
		snprintf(name, sizeof(name), "%s-%s", caches[cache][0], words[1]);
		visit(name, "cache", context);
		snprintf(name, sizeof(name), "%s-%s-misses", caches[cache][0], words[0]);
		visit(name, "cache", context);
	}
}

void generic_event_visit_names(bool with_hardware, event_visitor *visit, void *context)
{
	for (size_t i = 0; i < ARRAY_SIZE(software); i++)
		if (software[i][0] && i != PERF_COUNT_SW_DUMMY)
			visit(software[i][0], "software", context);
	if (!with_hardware)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(hardware); i++)
		visit(hardware[i][0], "hardware", context);
	for (size_t i = 0; i < ARRAY_SIZE(caches); i++)
		visit_cache(i, visit, context);
}
