/* What a table measures: its entity, its series and the metrics over them. */
#pragma once

#include <sys/types.h>

#include "common/hash.h"
#include "common/segment.h"
#include "config/formula.h"
#include "daemon/model/diagnostics.h"

enum source : uint8_t {
	SOURCE_PERF,
	/* One counter, with a row for each CPU whose sampler was late: the time that is missing. */
	SOURCE_LATENESS,
	/* Two counters: busy and total clock ticks. */
	SOURCE_CPU_TIME,
	/* A column for each of kernel_statistics. */
	SOURCE_KERNEL,
	SOURCE_APPLICATION,
};

enum entity_type : uint8_t {
	ENTITY_MACHINE,
	ENTITY_CGROUP,
	ENTITY_PROCESS,
	ENTITY_APPLICATION,
	ENTITY_TYPE_COUNT,
};

/* The entity types that a client may see. */
typedef uint8_t visibility_mask;
#define VISIBLE(type) (1U << (type))
static_assert(ENTITY_TYPE_COUNT <= UINT8_WIDTH, "a further type needs a wider visibility_mask");

constexpr uint64_t MACHINE_ID = 0;

struct entity {
	enum entity_type type;
	uint64_t id;
	/* Any bytes. nullptr for the machine. */
	char *name;
	/* nullptr unless it is a cgroup that exists. */
	char *cgroup_path;
	bool is_gone;
	/* Measured only for a client, so it has no history. */
	bool is_temporary;
	struct application {
		pid_t pid;
		uid_t uid;
		bool is_pid_verified;
		/* It has exited, and a running process has the same pid, uid and name. */
		bool is_superseded;
		uint64_t dropped_count;
	} application;
};

/* The data point of each is in data_point.h. A histogram is a counter with several elements. */
enum series_type : uint8_t { SERIES_COUNTER, SERIES_GAUGE, SERIES_PERF };

/* The finest domain to which a series can be attributed. */
enum scope : uint8_t { SCOPE_CPU, SCOPE_NODE, SCOPE_SOCKET, SCOPE_SYSTEM };

struct series_descriptor {
	/* Equal for the same series in any schema of the entity. */
	uint64_t id;
	char *name;
	/* May be nullptr. It applies to a value multiplied by `scale`. */
	char *unit;
	double scale;
	enum series_type type;
	enum scope scope;
	/* Measured only for a client, so it is shown only by name and has no history. */
	bool is_temporary;
	/* Data points beyond the first. */
	unsigned extra_elements;
	/* For an application, as in its segment. */
	enum segment_kind kind;
	char *event;
	char *share_of;
	/* Of its first data point in a row. Set by schema_finish(). */
	size_t offset;
};

struct metric {
	char *name;
	struct formula *formula;
	bool is_temporary;
	/* Set by schema_finish(): each input's column or -1, and the widest input's scope. */
	int *columns;
	enum scope scope;
};

/* Immutable after schema_finish(). */
struct schema {
	atomic_uint references;
	enum source source;
	struct entity entity;
	struct series_descriptor *columns;
	size_t column_count;
	struct metric *metrics;
	size_t metric_count;
	struct diagnostics unavailable;

	/* Only the system row, the last of a table, has the columns of SCOPE_SYSTEM. */
	size_t row_size;
	size_t system_row_size;
	struct column_id *sorted_ids;
	/* Equal for schemas with the same content. */
	uint64_t hash;
	size_t size_bytes;
	/* A copy without the temporary columns and metrics, or nullptr if there are none. */
	struct schema *persistent;
};

/* These three copy their arguments. */
struct schema *schema_new(enum source source, const struct entity *entity);
void schema_add_column(struct schema *schema, const struct series_descriptor *column);
void schema_add_metric(struct schema *schema, const struct metric *metric);
struct schema *schema_finish(struct schema *schema);
/* A reference to `later`, extended by the columns and metrics that only `earlier` has. */
struct schema *schema_merge(const struct schema *earlier, struct schema *later);
void schema_unref(struct schema *schema);

/* Each returns an index, or -1. */
int schema_find_id(const struct schema *schema, uint64_t id);
int schema_find_column(const struct schema *schema, const char *name);
int schema_find_metric(const struct schema *schema, const char *name);

static inline bool schema_has_name(const struct schema *schema, const char *name)
{
	return schema_find_column(schema, name) >= 0 || schema_find_metric(schema, name) >= 0;
}

static inline bool schema_is_visible(const struct schema *schema, visibility_mask visibility)
{
	return visibility & VISIBLE(schema->entity.type);
}

/* Whether an application's measure is followed by a column with its histogram. */
static inline bool schema_has_histogram(const struct schema *schema, size_t column)
{
	return column + 1 < schema->column_count &&
	       schema->columns[column + 1].kind == SEGMENT_HISTOGRAM;
}

/* The id of an application's series. `event` is empty unless it measures a perf event. */
static inline uint64_t series_get_app_id(enum segment_kind kind, const char *name,
					 const char *event)
{
	return hash_add_text(hash_add_text(kind, name), event);
}
