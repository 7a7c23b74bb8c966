#include "common/kernel_statistics.h"

#include "common/memory.h"

/* clang-format off */
const struct kernel_statistic kernel_statistics[] = {
	{ KERNEL_GAUGE, "total_bytes", "total", nullptr,
	  "miniprof_memory_size_bytes", "All memory of the node.",
	  { [KERNEL_MEMINFO] = "MemTotal" } },
	{ KERNEL_GAUGE, "free_bytes", "free", "free memory",
	  "miniprof_memory_free_bytes", "Free memory.",
	  { [KERNEL_MEMINFO] = "MemFree" } },
	{ KERNEL_GAUGE, "anonymous_bytes", "anonymous", "anonymous",
	  "miniprof_memory_anonymous_bytes", "Anonymous memory.",
	  { [KERNEL_MEMINFO] = "AnonPages" } },
	{ KERNEL_GAUGE, "page_cache_bytes", "page cache", "page cache",
	  "miniprof_memory_page_cache_bytes", "Page cache.",
	  { [KERNEL_MEMINFO] = "FilePages", [KERNEL_PROC_MEMINFO] = "Buffers Cached SwapCached" } },
	/* meminfo counts only the huge pages of the default size. */
	{ KERNEL_GAUGE, "huge_total_bytes", "huge", nullptr,
	  "miniprof_memory_huge_size_bytes", "The hugetlb pools.",
	  { [KERNEL_HUGETLB] = "total", [KERNEL_MEMINFO] = "HugePages_Total" } },
	{ KERNEL_GAUGE, "huge_free_bytes", "huge free", nullptr,
	  "miniprof_memory_huge_free_bytes", "Free part of the hugetlb pools.",
	  { [KERNEL_HUGETLB] = "free", [KERNEL_MEMINFO] = "HugePages_Free" } },
	{ KERNEL_GAUGE, "transparent_huge_bytes", "THP", nullptr,
	  "miniprof_memory_transparent_huge_bytes", "Anonymous huge pages.",
	  { [KERNEL_MEMINFO] = "AnonHugePages" } },
	{ KERNEL_COUNTER, "local_pages_per_second", "local", "local pages/s",
	  "miniprof_memory_local_pages_total", "Pages allocated here for a task that ran here.",
	  { [KERNEL_VMSTAT] = "numa_local", [KERNEL_NUMASTAT] = "local_node" } },
	{ KERNEL_COUNTER, "other_node_pages_per_second", "other node", "other-node pages/s",
	  "miniprof_memory_other_node_pages_total",
	  "Pages allocated here for a task on another node.",
	  { [KERNEL_VMSTAT] = "numa_other", [KERNEL_NUMASTAT] = "other_node" } },
	{ KERNEL_COUNTER, "miss_pages_per_second", "miss", "missed pages/s",
	  "miniprof_memory_miss_pages_total",
	  "Pages allocated here although another node was preferred.",
	  { [KERNEL_VMSTAT] = "numa_miss", [KERNEL_NUMASTAT] = "numa_miss" } },
	/* pgsteal_anon and pgsteal_file count the same pages again. */
	{ KERNEL_COUNTER, "reclaimed_pages_per_second", "reclaimed", "reclaimed pages/s",
	  "miniprof_memory_reclaimed_pages_total", "Pages taken back under memory pressure.",
	  { [KERNEL_VMSTAT] = "pgsteal_kswapd pgsteal_direct pgsteal_khugepaged "
			      "pgsteal_proactive" } },
	{ KERNEL_COUNTER, "promoted_pages_per_second", "promoted", "promoted pages/s",
	  "miniprof_memory_promoted_pages_total", "Pages migrated to a faster tier.",
	  { [KERNEL_VMSTAT] = "pgpromote_success" } },
	{ KERNEL_COUNTER, "demoted_pages_per_second", "demoted", "demoted pages/s",
	  "miniprof_memory_demoted_pages_total", "Pages migrated to a slower tier.",
	  { [KERNEL_VMSTAT] = "pgdemote_kswapd pgdemote_direct pgdemote_khugepaged "
			      "pgdemote_proactive" } },
};
/* clang-format on */

const size_t kernel_statistic_count = ARRAY_SIZE(kernel_statistics);
static_assert(ARRAY_SIZE(kernel_statistics) <= KERNEL_STATISTICS_MAX);
