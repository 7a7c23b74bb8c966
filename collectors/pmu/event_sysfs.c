#include "collectors/pmu/event_sysfs.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <locale.h>
#include <math.h>
#include <string.h>

#include "collectors/pmu/event_generic.h"

/* The state of encoding one event for one PMU. */
struct builder {
	const struct pmu *pmu;
	const struct sysroot *root;
	/* The user's terms, and the one among them that names an event, if any. */
	const struct term_list *terms;
	const struct term *base;
	struct event_code code;
	double scale;
	char *unit;
};

/* Returns a copy of the entry that equals `name` ignoring case, or nullptr. */
static char *find_name(const struct name_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcasecmp(list->names[i], name) == 0)
			return xstrdup(list->names[i]);
	return nullptr;
}

static char *find_alias(const struct pmu *pmu, const struct sysroot *root, const char *name)
{
	AUTO(name_list_clear) struct name_list aliases = {};

	pmu_list_aliases(pmu, root, &aliases);
	return find_name(&aliases, name);
}

/* The bits of a term in new memory, or nullptr. */
static char *find_format(const struct builder *builder, const char *name)
{
	AUTO(name_list_clear) struct name_list terms = {};
	char *bits = nullptr;

	if (term_find_config_word(name) >= 0)
		return xasprintf("%s:0-63", name);
	if (pmu_read_format(builder->pmu, builder->root, name, &bits) == 0)
		return bits;
	pmu_list_terms(builder->pmu, builder->root, &terms);
	AUTO_FREE char *term = find_name(&terms, name);
	if (term)
		pmu_read_format(builder->pmu, builder->root, term, &bits);
	return bits;
}

static int report_unknown_term(const struct builder *builder, const struct term *term,
			       struct error *error)
{
	AUTO(name_list_clear) struct name_list names = {};
	struct suggestion suggestion = { .word = term->name };

	pmu_list_terms(builder->pmu, builder->root, &names);
	if (term->is_bare)
		pmu_list_aliases(builder->pmu, builder->root, &names);
	for (size_t i = 0; i < names.count; i++)
		suggestion_offer(&suggestion, names.names[i]);
	suggestion_offer(&suggestion, "config");
	return event_report_unknown(term->is_bare ? "event or term" : "term", &suggestion, error);
}

static int apply_term(struct builder *builder, const struct term *term, struct error *error)
{
	AUTO_FREE char *format = find_format(builder, term->name);

	if (!format)
		return report_unknown_term(builder, term, error);
	if (term->needs_value)
		return FAIL(error, -EINVAL,
			    "'%s' needs a value: write %s=NUMBER between the slashes", term->name,
			    term->name);
	return term_write_bits(term, format, builder->code.config, error);
}

/* Whole config words are applied first, so that a field overrides them in any order. */
static int apply_terms(struct builder *builder, const struct term_list *list, struct error *error)
{
	for (int whole_words = 1; whole_words >= 0; whole_words--) {
		ARRAY_FOREACH(term, list->terms, list->count) {
			bool is_overridden = list != builder->terms &&
					     term_list_find(builder->terms, term->name);

			if (term == builder->base || is_overridden ||
			    (term_find_config_word(term->name) >= 0) != whole_words)
				continue;
			int r = apply_term(builder, term, error);
			if (r < 0)
				return r;
		}
	}
	return 0;
}

static int read_alias_file(const struct builder *builder, const char *alias, const char *suffix,
			   char **text)
{
	return sysroot_read(builder->root, text, PMU_DIRECTORY "/%s/events/%s%s",
			    builder->pmu->name, alias, suffix);
}

static int read_scale(struct builder *builder, const char *alias, struct error *error)
{
	AUTO_FREE char *text = nullptr;
	char *end;

	if (read_alias_file(builder, alias, ".scale", &text) < 0)
		return 0;
	locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
	if (!c_locale)
		out_of_memory();
	builder->scale = strtod_l(text, &end, c_locale);
	freelocale(c_locale);
	if (*end || !isfinite(builder->scale) || builder->scale <= 0)
		return FAIL(error, -EOPNOTSUPP, "the sysfs event '%s' has the invalid scale '%s'",
			    alias, text);
	return 0;
}

static int apply_alias(struct builder *builder, const char *alias, struct error *error)
{
	AUTO(term_list_clear) struct term_list terms = {};
	AUTO_FREE char *text = nullptr;
	AUTO_FREE char *snapshot = nullptr;
	int r = read_alias_file(builder, alias, "", &text);

	if (r < 0)
		return FAIL(error, -EOPNOTSUPP, "cannot read the kernel's description of '%s': %s",
			    alias, strerror(-r));
	if (read_alias_file(builder, alias, ".snapshot", &snapshot) == 0 &&
	    strcmp(snapshot, "0") != 0)
		return FAIL(error, -EOPNOTSUPP,
			    "'%s' is a gauge, not a counter, so it cannot be summed", alias);
	if (term_list_parse(&terms, text, error) < 0)
		return FAIL_IN(error, -EOPNOTSUPP, "the kernel's description of '%s'", alias);
	read_alias_file(builder, alias, ".unit", &builder->unit);
	r = read_scale(builder, alias, error);
	return r < 0 ? r : apply_terms(builder, &terms, error);
}

/* Starts from the event that a bare term names, as in cpu/mem-loads/, cpu/cycles/ or cpu/r1a8/. */
static int apply_base(struct builder *builder, const struct term *term, struct error *error)
{
	AUTO_FREE char *format = find_format(builder, term->name);
	struct event_code generic;

	if (format)
		return 0;
	AUTO_FREE char *alias = find_alias(builder->pmu, builder->root, term->name);
	if (!alias &&
	    (!generic_event_find(&generic, term->name) || generic.type == PERF_TYPE_SOFTWARE ||
	     (generic.type != PERF_TYPE_RAW && builder->pmu->kind != PMU_CORE)))
		return report_unknown_term(builder, term, error);
	if (builder->base)
		return FAIL(error, -EINVAL, "'%s' and '%s' are two events; name each on its own",
			    builder->base->name, term->name);
	builder->base = term;
	if (alias)
		return apply_alias(builder, alias, error);

	if (generic.type == PERF_TYPE_RAW)
		builder->code.config[0] = generic.config[0];
	else if (builder->terms->count == 1)
		builder->code = generic_event_make_code(generic, builder->pmu);
	else
		return FAIL(error, -EINVAL, "the generic event '%s' takes no terms", term->name);
	return 0;
}

static int add_code(const struct event_encoder *encoder, const struct pmu *pmu,
		    const struct term_list *terms)
{
	struct builder builder = { pmu, encoder->root, terms, .code.type = pmu->type, .scale = 1 };
	struct event_encoding *encoding = encoder->encoding;
	int r = 0;

	builder.code.pmu = pmu->kind == PMU_FREE ? nullptr : pmu;
	for (size_t i = 0; i < terms->count && r == 0; i++)
		if (terms->terms[i].is_bare)
			r = apply_base(&builder, &terms->terms[i], encoder->error);
	r = r ?: apply_terms(&builder, terms, encoder->error);
	AUTO_FREE char *unit = builder.unit;
	if (r < 0)
		return r;

	if (encoding->code_count == 0) {
		encoding->scale = builder.scale;
		encoding->unit = TAKE(unit);
	} else if (encoding->scale != builder.scale ||
		   strcmp(encoding->unit ?: "", unit ?: "") != 0) {
		return FAIL(encoder->error, -EOPNOTSUPP,
			    "%s counts it in another unit, so name each PMU on its own", pmu->name);
	}
	*APPEND(encoding->codes, encoding->code_count) = builder.code;
	return 0;
}

static int report_unknown_pmu(const char *name, const struct pmu_list *pmus, struct error *error)
{
	struct suggestion suggestion = { .word = name };

	if (strcasecmp(name, "cpu") == 0)
		return FAIL(error, -EOPNOTSUPP, NO_CORE_PMU);
	suggestion_offer(&suggestion, "cpu");
	for (size_t i = 0; i < pmus->count; i++) {
		AUTO_FREE char *unit = pmu_unit_name(&pmus->pmus[i]);

		suggestion_offer(&suggestion, unit);
		suggestion_offer(&suggestion, pmus->pmus[i].name);
	}
	return event_report_unknown("PMU", &suggestion, error);
}

int sysfs_event_encode(const struct event_encoder *encoder, const char *pmu_name, const char *terms)
{
	AUTO(term_list_clear) struct term_list list = {};
	int r = term_list_parse(&list, terms, encoder->error);

	if (r < 0)
		return r;
	if (list.count == 0)
		return FAIL(encoder->error, -EINVAL,
			    "no event between the slashes, as in %s/event=0x3c/", pmu_name);
	ARRAY_FOREACH(pmu, encoder->pmus->pmus, encoder->pmus->count) {
		if (!pmu_answers_to(pmu, pmu_name))
			continue;
		r = add_code(encoder, pmu, &list);
		/* One core type may lack an event that the other has. */
		if (r < 0 && r != -ENOENT)
			return r;
	}
	if (encoder->encoding->code_count > 0)
		return 0;
	return r ?: report_unknown_pmu(pmu_name, encoder->pmus, encoder->error);
}

int sysfs_alias_encode(const struct event_encoder *encoder, const char *alias)
{
	AUTO_FREE char *unit = nullptr;
	AUTO_FREE char *other_unit = nullptr;

	ARRAY_FOREACH(pmu, encoder->pmus->pmus, encoder->pmus->count) {
		AUTO_FREE char *found = find_alias(pmu, encoder->root, alias);

		if (!found)
			continue;
		if (pmu->kind == PMU_CORE)
			return sysfs_event_encode(encoder, "cpu", alias);
		if (!unit)
			unit = pmu_unit_name(pmu);
		else if (!other_unit && !pmu_answers_to(pmu, unit))
			other_unit = pmu_unit_name(pmu);
	}
	/* A sum over units of different kinds would be meaningless. */
	if (other_unit)
		return FAIL(encoder->error, -EINVAL,
			    "several PMUs have '%s'; choose one, as in %s/%s/ or %s/%s/", alias,
			    unit, alias, other_unit, alias);
	return unit ? sysfs_event_encode(encoder, unit, alias) : -ENOENT;
}

void sysfs_visit_aliases(const struct pmu_list *pmus, const struct sysroot *root,
			 enum alias_form form, event_visitor *visit, void *context)
{
	ARRAY_FOREACH(pmu, pmus->pmus, pmus->count) {
		AUTO(name_list_clear) struct name_list aliases = {};
		AUTO_FREE char *unit = pmu_unit_name(pmu);

		/* The list is sorted, so a unit's boxes are adjacent. */
		if (pmu > pmus->pmus && pmu->kind == PMU_SHARED && pmu_answers_to(pmu - 1, unit))
			continue;
		pmu_list_aliases(pmu, root, &aliases);
		for (size_t i = 0; i < aliases.count; i++) {
			AUTO_FREE char *full = xasprintf("%s/%s/", unit, aliases.names[i]);

			visit(form == ALIAS_BARE ? aliases.names[i] : full, "pmu", context);
		}
	}
}
