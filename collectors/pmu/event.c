#include "collectors/pmu/event.h"

#include <ctype.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "collectors/pmu/event_generic.h"
#include "collectors/pmu/event_sysfs.h"
#include "collectors/pmu/event_terms.h"
#include "collectors/pmu/event_tracepoint.h"
#include "collectors/pmu/event_vendor.h"

/* All of perf's modifiers, to distinguish "name:modifiers" from "subsystem:tracepoint". */
#define PERF_MODIFIERS "ukhpPGHSDIWebR"

static int apply_modifiers(const struct event_encoder *encoder, const char *modifiers)
{
	if (!modifiers)
		return 0;
	bool user = strchr(modifiers, 'u');
	bool kernel = strchr(modifiers, 'k');
	if (modifiers[strspn(modifiers, "uk:")] || (!user && !kernel))
		return FAIL(encoder->error, -EINVAL,
			    "unsupported modifier '%s': use u (user), k (kernel) or both",
			    modifiers);
	encoder->encoding->exclude_user = !user;
	encoder->encoding->exclude_kernel = !kernel;
	return 0;
}

static int encode_generic(const struct event_encoder *encoder, struct event_code code)
{
	struct event_encoding *encoding = encoder->encoding;

	if (code.type == PERF_TYPE_SOFTWARE) {
		*APPEND(encoding->codes, encoding->code_count) = code;
		if (code.config[0] == PERF_COUNT_SW_CPU_CLOCK ||
		    code.config[0] == PERF_COUNT_SW_TASK_CLOCK)
			encoding->unit = xstrdup("ns");
		return 0;
	}
	ARRAY_FOREACH(pmu, encoder->pmus->pmus, encoder->pmus->count)
		if (pmu->kind == PMU_CORE)
			*APPEND(encoding->codes, encoding->code_count) =
				generic_event_make_code(code, pmu);
	return encoding->code_count > 0 ? 0 : FAIL(encoder->error, -EOPNOTSUPP, NO_CORE_PMU);
}

static void offer_kernel_names(const struct event_encoder *encoder, struct suggestion *suggestion)
{
	generic_event_visit_names(true, event_offer_name, suggestion);
	sysfs_visit_aliases(encoder->pmus, encoder->root, ALIAS_BARE, event_offer_name, suggestion);
}

/* NAME[:MODIFIERS] or SUBSYSTEM:TRACEPOINT[:MODIFIERS], for a NAME that is not generic. */
static int encode_kernel_name(const struct event_encoder *encoder, const char *name, char *rest)
{
	bool is_tracepoint = rest && rest[strspn(rest, PERF_MODIFIERS ":")];
	const char *tracepoint = is_tracepoint ? strsep(&rest, ":") : nullptr;
	struct suggestion suggestion = { .word = name };
	int r = apply_modifiers(encoder, rest) ?: event_check_name(name, encoder->error);

	if (r < 0)
		return r;
	if (tracepoint)
		return tracepoint_encode(encoder, name, tracepoint);
	r = sysfs_alias_encode(encoder, name);
	if (r != -ENOENT)
		return r;
	offer_kernel_names(encoder, &suggestion);
	return event_report_unknown("event", &suggestion, encoder->error);
}

/* Returns `result` and keeps its message, unless a vendor event's name is similar. */
static int suggest_vendor_name(const struct event_encoder *encoder, const char *name, int result)
{
	struct suggestion suggestion = { .word = name };

	vendor_event_visit_names(event_offer_name, &suggestion);
	size_t length = strlen(suggestion.best);
	/* If the event name matches exactly, the error is in its suffix. */
	if (!length || (strncasecmp(suggestion.best, name, length) == 0 &&
			(!name[length] || name[length] == ':')))
		return result;
	offer_kernel_names(encoder, &suggestion);
	tracepoint_visit_names(encoder->root, event_offer_name, &suggestion);
	return event_report_unknown("event", &suggestion, encoder->error);
}

/* [TABLE::]EVENT[:UMASK]...[:MODIFIERS]. `failure` is encode_kernel_name()'s result. */
static int encode_vendor_name(const struct event_encoder *encoder, char *text, int failure)
{
	char *modifiers = strrchr(text, ':');

	if (modifiers && modifiers[1] && !modifiers[1 + strspn(modifiers + 1, "uk")])
		*modifiers++ = '\0';
	else
		modifiers = nullptr;
	int r = vendor_event_encode(encoder, text);
	if (r == 0)
		return apply_modifiers(encoder, modifiers);
	if (r == -EOPNOTSUPP)
		return r;
	/* If tracefs is unreadable, a lower-case name is probably a tracepoint. */
	if (r == -ENOENT && failure == -EOPNOTSUPP && !isupper((unsigned char)*text))
		return failure;
	return suggest_vendor_name(encoder, text, r == -ENOENT ? failure : r);
}

static int encode_without_pmu(const struct event_encoder *encoder, char *text)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *rest = copy;
	const char *name = strsep(&rest, ":");
	struct event_code generic;

	if (generic_event_find(&generic, name))
		return apply_modifiers(encoder, rest) ?: encode_generic(encoder, generic);
	int r = encode_kernel_name(encoder, name, rest);
	if (r == 0)
		return 0;
	event_encoding_clear(encoder->encoding);
	encoder->encoding->scale = 1;
	return encode_vendor_name(encoder, text, r);
}

/* PMU/TERMS/[MODIFIERS] */
static int encode_with_pmu(const struct event_encoder *encoder, char *text)
{
	const char *pmu = text_trim(strsep(&text, "/"));
	char *last_slash = strrchr(text, '/');
	int r = event_check_name(pmu, encoder->error);

	if (r < 0)
		return r;
	if (!last_slash)
		return FAIL(encoder->error, -EINVAL,
			    "the closing '/' is missing, as in cpu/event=0x3c/");
	*last_slash = '\0';
	r = apply_modifiers(encoder, last_slash[1] ? last_slash + 1 : nullptr);
	return r ?: sysfs_event_encode(encoder, pmu, text);
}

int event_encode(struct event_encoding *encoding, const char *spelling, const struct pmu_list *pmus,
		 const struct sysroot *root, struct error *error)
{
	AUTO_FREE char *copy = xstrdup(spelling);
	char *text = text_trim(copy);
	struct error cause;
	struct event_encoder encoder = { encoding, pmus, root, &cause };

	*encoding = (struct event_encoding){ .scale = 1 };
	int r = strchr(text, '/') ? encode_with_pmu(&encoder, text)
				  : encode_without_pmu(&encoder, text);
	if (r == 0)
		return 0;

	event_encoding_clear(encoding);
	if (r == -EOPNOTSUPP) {
		encoding->scale = 1;
		encoding->unavailable = xstrdup(cause.message);
		return 0;
	}
	*error = cause;
	/* Add the spelling if the message quotes only part of it. */
	if (*spelling && !strstr(cause.message, spelling))
		error_add_context(error, "%s", spelling);
	return r;
}

void event_encoding_clear(struct event_encoding *encoding)
{
	free(encoding->codes);
	free(encoding->unit);
	free(encoding->unavailable);
	*encoding = (struct event_encoding){};
}

void event_visit_names(const struct pmu_list *pmus, const struct sysroot *root,
		       event_visitor *visit, void *context)
{
	bool has_core_pmu = pmu_list_has_core(pmus);

	generic_event_visit_names(has_core_pmu, visit, context);
	sysfs_visit_aliases(pmus, root, ALIAS_WITH_PMU, visit, context);
	if (has_core_pmu)
		vendor_event_visit_names(visit, context);
	tracepoint_visit_names(root, visit, context);
}
