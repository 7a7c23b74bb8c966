#include "daemon/sources/perf_source.h"

/* A reading for an earlier interval counts for a window if it is within this fraction of it. */
constexpr uint64_t EARLY_TOLERANCE_DIVISOR = 20;
constexpr int SKEW_FACTOR_BITS = 32;

/* One CPU between two snapshots. */
struct cpu_span {
	int cpu;
	const struct snapshot *before;
	const struct snapshot *after;
	/* The column in `before` for each column in `after`, or -1. */
	const int *sources;
	uint64_t duration_ns;
	/* Why the CPU has no pair of readings, or 0. */
	reason_mask absence;
	/* It was offline throughout and did no work, so nothing is missing. */
	bool was_offline;
	/* The counts fill the `late` gaps that records have for this span. */
	bool is_late_delta;
	uint32_t fingerprint;
	/* In fixed point: duration_ns / (the time between the CPU's readings) - 1. */
	int64_t skew_factor;
};

static void set_span_times(struct cpu_span *span, uint64_t start, uint64_t end)
{
	uint64_t actual_ns = span->after->times[span->cpu];

	span->duration_ns = end - start;
	/* The fingerprints of adjacent spans add up to that of their union. */
	if (!span->was_offline)
		span->fingerprint =
			(uint32_t)(hash_add(span->cpu, end) - hash_add(span->cpu, start));
	if (!span->absence && (actual_ns -= span->before->times[span->cpu]))
		span->skew_factor = (int64_t)(((__int128)(int64_t)(span->duration_ns - actual_ns) *
					       (INT64_C(1) << SKEW_FACTOR_BITS)) /
					      actual_ns);
}

static struct event_totals subtract_totals(const struct event_totals *before,
					   const struct event_totals *after)
{
	return (struct event_totals){
		.scaled = after->scaled - before->scaled,
		.raw = after->raw - before->raw,
		.enabled = after->enabled - before->enabled,
		.running = after->running - before->running,
		.gaps = after->gaps == before->gaps
				? 0
				: after->gaps - (before->gaps & ~GAP_REASON_MASK),
	};
}

/* Marks fall inside intervals, so they cannot use the intervals' scaling. */
static struct event_totals rescale_delta(struct event_totals delta)
{
	/* Counts that a mark included may have been discarded as implausible afterwards. */
	if ((delta.raw | delta.enabled | delta.running) > INT64_MAX)
		return (struct event_totals){ .gaps = delta.gaps
							      ?: REASON_BIT(REASON_NOT_SCHEDULED) };
	delta.scaled = delta.running ? scale_count(delta.raw, delta.enabled, delta.running) : 0;
	return delta;
}

static void add_delta(struct perf_count *count, struct event_totals delta, int64_t skew_factor)
{
	count->value += delta.scaled;
	count->raw += delta.raw;
	count->enabled_ns += delta.enabled;
	count->running_ns += delta.running;
	count->skew += (uint64_t)((__int128)(int64_t)delta.scaled * skew_factor >>
				  (SKEW_FACTOR_BITS - SKEW_FRACTION_BITS));
}

/* With a `sign` of -1, removes the same gap again. */
static void add_late_gap(struct perf_count *count, const struct cpu_span *span,
			 uint64_t expected_ns, int sign)
{
	count->late_ns += sign * span->duration_ns;
	count->unobserved_ns += sign * expected_ns;
	count->fingerprint += sign * span->fingerprint;
}

static void add_absence(struct perf_count *count, const struct cpu_span *span, uint64_t expected_ns,
			enum scope scope)
{
	if (span->absence == REASON_BIT(REASON_LATE)) {
		add_late_gap(count, span, expected_ns, 1);
		return;
	}
	count->gaps |= span->absence;
	count->is_interrupted |=
		!span->was_offline &&
		(span->absence != REASON_BIT(REASON_ISOLATED) || scope != SCOPE_CPU);
	count->unobserved_ns += expected_ns;
	count->fingerprint += span->fingerprint;
}

/* The general case. It is not inlined, so that the loop in measure_cpu() stays in registers. */
[[gnu::noinline]] static void measure_event(const struct cpu_span *span, size_t column,
					    const struct series_descriptor *series, bool is_target,
					    struct perf_count *count)
{
	struct presence presence = perf_layout_get_presence(span->after->layout, span->cpu)[column];
	/* A target need not have run. */
	uint64_t expected_ns = is_target ? 0 : MAX(span->duration_ns, 1) * presence.counter_count;
	int source = span->sources[column];
	struct event_totals delta = {};

	if (!presence.counter_count) {
		count->absences |= presence.reasons;
		if (series->scope == SCOPE_CPU && !span->is_late_delta)
			count->fingerprint += span->fingerprint;
		return;
	}
	if (span->absence) {
		add_absence(count, span, expected_ns, series->scope);
		return;
	}
	/* If the CPU had no such counter at the start, the records lack part of the gap. */
	if (span->is_late_delta && source >= 0 &&
	    perf_layout_get_presence(span->before->layout, span->cpu)[source].counter_count ==
		    presence.counter_count)
		add_late_gap(count, span, expected_ns, -1);
	delta = subtract_totals(source < 0 ? &delta
					   : &snapshot_get_totals(span->before, span->cpu)[source],
				&snapshot_get_totals(span->after, span->cpu)[column]);
	if (span->after->is_mark)
		delta = rescale_delta(delta);
	add_delta(count, delta, span->skew_factor);
	if (!delta.gaps && !presence.reasons && (delta.running || (is_target && !delta.enabled))) {
		count->is_idle |= !delta.running;
		return;
	}
	count->unobserved_ns += expected_ns - MIN(expected_ns, delta.enabled);
	count->fingerprint += (uint32_t)(delta.gaps >> GAP_REASON_BITS) +
			      (presence.reasons ? span->fingerprint : 0);
	count->gaps |= (presence.reasons | (delta.gaps & GAP_REASON_MASK))
			       ?: REASON_BIT(REASON_NOT_SCHEDULED);
	count->is_interrupted |= presence.reasons != REASON_BIT(REASON_ISOLATED);
}

/* The window's first tables are those of the layout's entities. */
static void measure_cpu(struct window *window, const struct cpu_span *span)
{
	const struct perf_layout *layout = span->after->layout;
	const struct presence *presence = perf_layout_get_presence(layout, span->cpu);
	const struct event_totals *after = snapshot_get_totals(span->after, span->cpu);
	size_t row = layout->domains->rows[window->is_per_cpu].index_of_cpu[span->cpu], i = 0;
	bool is_ordinary = !span->absence && !span->is_late_delta && !span->after->is_mark &&
			   span->before->layout == layout;
	const struct event_totals *before =
		is_ordinary ? snapshot_get_totals(span->before, span->cpu) : after;
	uint64_t total_mask = span->is_late_delta ? 0 : UINT64_MAX;
	int64_t skew_factor = span->skew_factor;

	for (size_t entity = 0; entity < layout->entity_count; entity++) {
		const struct schema *schema = layout->entities[entity].schema;
		size_t first = i, end = i + schema->column_count;
		struct perf_count *count =
			i < end ? table_get(window->tables[entity], row, 0) : nullptr;

		for (; i < end; i++, count++) {
			event_totals_prefetch(&before[i]);
			event_totals_prefetch(&after[i]);
			perf_count_add_total(count, after[i].scaled & total_mask);
			if (after[i].running != before[i].running &&
			    after[i].gaps == before[i].gaps && presence[i].counter_count &&
			    !presence[i].reasons)
				add_delta(count, subtract_totals(&before[i], &after[i]),
					  skew_factor);
			else
				measure_event(span, i, &schema->columns[i - first], entity > 0,
					      count);
		}
	}
}

/* After the entities' tables comes that of the late CPUs, if there are any. */
static void add_tables(struct window *window, const struct perf_layout *layout,
		       const struct domain_list *late_rows)
{
	static struct schema *lateness;

	if (!lateness) {
		lateness = schema_new(SOURCE_LATENESS, &(struct entity){ .type = ENTITY_MACHINE });
		schema_add_column(lateness,
				  &(struct series_descriptor){ .name = (char *)"late_ns" });
		schema_finish(lateness);
	}
	for (size_t i = 0; i < layout->entity_count; i++)
		window_add_table(window, layout->entities[i].schema,
				 &layout->domains->rows[window->is_per_cpu].list,
				 window->duration_ns);
	if (late_rows->count)
		window_add_table(window, lateness, late_rows, window->duration_ns);
}

static void add_lateness(struct window *window, const struct cpu_span *span, int sign)
{
	const struct table *table = window->tables[span->after->layout->entity_count];
	struct counter *late =
		table_get(table, (size_t)table_find_row(table, CPU_DOMAIN(span->cpu)), 0);

	late->delta = sign * span->duration_ns;
}

static bool is_on_time(const struct snapshot *snapshot, int cpu, uint64_t duration_ns)
{
	uint64_t time = snapshot->times[cpu], first = snapshot->timestamp.time;

	if (snapshot->is_mark)
		return time >= first;
	return time + duration_ns / EARLY_TOLERANCE_DIVISOR >= first &&
	       time <= first + snapshot_get_lateness_limit(duration_ns);
}

/* CPUs whose readings span the same records share one window. */
static struct window *get_late_delta(struct window *record, uint64_t start_ns, uint64_t end_ns,
				     const struct perf_layout *layout,
				     const struct domain_list *late_rows)
{
	for (size_t i = 0; i < record->late_delta_count; i++)
		if (record->late_deltas[i]->start_ns == start_ns &&
		    record->late_deltas[i]->end_ns == end_ns)
			return record->late_deltas[i];
	struct window *delta = *APPEND(record->late_deltas, record->late_delta_count) =
		window_new(record->domains);
	delta->start_ns = start_ns;
	delta->end_ns = end_ns;
	add_tables(delta, layout, late_rows);
	return delta;
}

/* If the late CPU has a new reading, stores the counts since its previous one as a late delta. */
static void recover_counts(struct window *record, struct snapshot *after, int cpu,
			   struct late_cpu *late, const struct domain_list *late_rows)
{
	bool has_caught_up = is_on_time(after, cpu, record->duration_ns);
	uint64_t time = has_caught_up ? after->timestamp.time : after->times[cpu];
	/* A reading after the record's end needs the next record too. */
	bool is_after_end = time > after->timestamp.time;

	if (after->times[cpu] <= late->snapshot->times[cpu] || time <= late->time)
		return;
	AUTO_FREE int *sources = perf_layout_map_columns(after->layout, late->snapshot->layout);
	struct cpu_span span = { cpu, late->snapshot, after, sources, .is_late_delta = true };

	set_span_times(&span, late->time, time);
	struct window *delta =
		get_late_delta(record, late->record_start_ns, record->end_ns + is_after_end,
			       after->layout, late_rows);
	measure_cpu(delta, &span);
	add_lateness(delta, &span, -1);
	snapshot_assign(&late->snapshot, has_caught_up ? nullptr : after);
	late->time = time;
	late->record_start_ns = is_after_end ? record->end_ns : record->start_ns;
}

static reason_mask get_absence(const struct perf_layout *layout, int cpu)
{
	if (idset_has(&layout->sampled, cpu))
		return 0;
	return REASON_BIT(idset_has(&layout->online, cpu) ? REASON_ISOLATED : REASON_OFFLINE);
}

void perf_source_add_tables(struct window *window, struct snapshot *before, struct snapshot *after,
			    struct late_cpus *late_cpus)
{
	const struct perf_layout *layout = after->layout;
	AUTO_FREE int *sources = perf_layout_map_columns(layout, before->layout);
	AUTO(domain_list_clear) struct domain_list late_rows = {};
	size_t late_index = 0;

	while (late_cpus && late_cpus->count < (size_t)layout->domains->cpu_limit)
		(void)APPEND(late_cpus->cpus, late_cpus->count);
	IDSET_FOREACH(cpu, &layout->sampled)
		if (!get_absence(before->layout, cpu) &&
		    (!is_on_time(before, cpu, window->duration_ns) ||
		     !is_on_time(after, cpu, window->duration_ns) ||
		     (late_cpus && late_cpus->cpus[cpu].snapshot)))
			*APPEND(late_rows.domains, late_rows.count) = CPU_DOMAIN(cpu);
	add_tables(window, layout, &late_rows);
	window->scaling = after->is_mark ? SCALING_TIME : layout->scaling;
	IDSET_FOREACH(cpu, &layout->domains->cpus) {
		struct late_cpu *late = late_cpus ? &late_cpus->cpus[cpu] : nullptr;
		bool is_late =
			late_index < late_rows.count && late_rows.domains[late_index].cpu == cpu;
		reason_mask after_absence = get_absence(layout, cpu);
		reason_mask before_absence = get_absence(before->layout, cpu);
		struct cpu_span span = { cpu, before, after, .sources = sources };

		span.absence = is_late ? REASON_BIT(REASON_LATE) : after_absence ?: before_absence;
		span.was_offline = after_absence & before_absence & REASON_BIT(REASON_OFFLINE);

		set_span_times(&span, before->timestamp.time, after->timestamp.time);
		measure_cpu(window, &span);
		late_index += is_late;
		if (is_late)
			add_lateness(window, &span, 1);
		else if (span.absence)
			idset_add(span.absence == REASON_BIT(REASON_OFFLINE)
					  ? &window->offline_cpus
					  : &window->isolated_cpus,
				  cpu);
		if (late && is_late && !late->snapshot)
			*late = (struct late_cpu){ REF(before), before->timestamp.time,
						   window->start_ns };
		if (late && is_late)
			recover_counts(window, after, cpu, late, &late_rows);
		else if (late)
			snapshot_assign(&late->snapshot, nullptr);
	}
}

void late_cpus_clear(struct late_cpus *late_cpus)
{
	for (size_t cpu = 0; cpu < late_cpus->count; cpu++)
		snapshot_unref(late_cpus->cpus[cpu].snapshot);
	free(late_cpus->cpus);
}
