#include "config/event_list.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

#define BLANKS " \t\r\n"
#define QUOTES "\"'"
#define MODIFIER_LETTERS "ukhIGHpPSDWeb"
/* Of a text that is quoted in an error, so that the cause still fits. */
#define SHOWN "%.80s"

struct parser {
	struct event_list *list;
	const char *at;
	/* The path, if `line` is not 0. */
	const char *origin;
	unsigned line;
	unsigned last_brace;
	struct error *error;
};

const char *event_spelling_modifiers(const char *spelling)
{
	const char *mark = strrchr(spelling, '/') ?: strrchr(spelling, ':');

	if (mark && mark[0] == '/' && mark[1] == ':')
		mark++;
	if (mark && !mark[1 + strspn(mark + 1, MODIFIER_LETTERS)])
		return mark + 1;
	return strchr(spelling, '\0');
}

char *event_spelling_modified(const char *spelling, const char *modifiers)
{
	const char *present = event_spelling_modifiers(spelling);
	bool has_mark = present > spelling && strchr(":/", present[-1]);

	if (strstr(present, modifiers))
		return xstrdup(spelling);
	return xasprintf("%s%s%s", spelling, has_mark ? "" : ":", modifiers);
}

void event_spec_copy(struct event_spec *copy, const struct event_spec *spec)
{
	*copy = *spec;
	copy->name = xstrdup(spec->name);
	copy->spelling = xstrdup(spec->spelling);
	copy->origin = xstrdup(spec->origin);
	copy->cpus = (struct idset){};
	idset_add_all(&copy->cpus, &spec->cpus);
}

void event_spec_clear(struct event_spec *spec)
{
	free(spec->name);
	free(spec->spelling);
	free(spec->origin);
	idset_clear(&spec->cpus);
}

struct event_spec *event_list_add(struct event_list *list, const struct event_spec *spec)
{
	struct event_spec copy;

	/* Copied first, since `spec` may be in the list, which may move. */
	event_spec_copy(&copy, spec);
	*APPEND(list->specs, list->count) = copy;
	return &list->specs[list->count - 1];
}

const struct event_spec *event_list_find(const struct event_list *list, const char *name)
{
	return ARRAY_FIND(spec, list->specs, list->count, strcmp(spec->name, name) == 0);
}

static void shorten(struct event_list *list, size_t count)
{
	while (list->count > count)
		event_spec_clear(&list->specs[--list->count]);
}

void event_list_clear(struct event_list *list)
{
	shorten(list, 0);
	free(TAKE(list->specs));
}

/* The first of `stops` that is not between quotes, or the end of the text. */
static const char *find_unquoted(const char *text, const char *stops)
{
	for (; *text && !strchr(stops, *text); text++)
		if (strchr(QUOTES, *text))
			text = strchr(text + 1, *text) ?: text;
	return text;
}

/* The value of the name= term in new memory, or nullptr. */
static char *name_term(const char *spelling)
{
	for (const char *at = strchr(spelling, '/'); at && *at;) {
		const char *term = at + 1;

		at = find_unquoted(term, ",/");
		if (strncasecmp(term, "name=", strlen("name=")) != 0)
			continue;
		term += strlen("name=");
		if (at - term >= 2 && strchr(QUOTES, *term) && at[-1] == *term)
			return xstrndup(term + 1, (size_t)(at - term) - 2);
		return xstrndup(term, (size_t)(at - term));
	}
	return nullptr;
}

/* Whether the list already counts this event in the way that `spec` asks for. */
static bool is_repeat(const struct event_list *list, const struct event_spec *spec)
{
	return ARRAY_FIND(other, list->specs, list->count,
			  (!spec->brace || other->brace == spec->brace) &&
				  strcmp(other->spelling, spec->spelling) == 0);
}

static char *numbered_name(const struct event_list *list, const struct event_spec *spec)
{
	size_t number = 1;

	for (size_t i = 0; i < list->count; i++)
		number += strcmp(list->specs[i].spelling, spec->spelling) == 0;
	for (;; number++) {
		char *name = xasprintf("%s#%zu", spec->name, number);

		if (!event_list_find(list, name))
			return name;
		free(name);
	}
}

static int add_event(struct parser *parser, const char *typed, unsigned brace,
		     const char *modifiers)
{
	AUTO_FREE char *spelling = event_spelling_modified(typed, modifiers);
	AUTO_FREE char *term = name_term(spelling);
	AUTO_FREE char *name = text_escaped(term ?: spelling, TEXT_AS_UTF8);
	AUTO_FREE char *origin = parser->line ? xasprintf("%s:%u", parser->origin, parser->line)
					      : xstrdup(parser->origin);
	struct event_spec spec = { name, spelling, origin, .brace = brace };

	if (strlen(spelling) > EVENT_SPELLING_MAX)
		return FAIL(parser->error, -E2BIG, "event '" SHOWN "...' is longer than %d bytes",
			    spelling, EVENT_SPELLING_MAX);
	if (!*name)
		return FAIL(parser->error, -EINVAL, "name= is empty in '%s'", spelling);
	if (is_repeat(parser->list, &spec))
		return 0;
	const struct event_spec *duplicate = event_list_find(parser->list, name);
	if (duplicate && strcmp(duplicate->spelling, spelling) != 0)
		return FAIL(parser->error, -EINVAL,
			    "two events are named '" SHOWN "': " SHOWN " and " SHOWN, name,
			    duplicate->spelling, spelling);
	if (parser->list->count >= EVENT_LIST_MAX)
		return FAIL(parser->error, -E2BIG, "more than %d events", EVENT_LIST_MAX);
	AUTO_FREE char *numbered = duplicate ? numbered_name(parser->list, &spec) : nullptr;
	spec.name = numbered ?: name;
	event_list_add(parser->list, &spec);
	return 0;
}

static void advance_to(struct parser *parser, const char *end)
{
	for (; parser->at < end; parser->at++)
		parser->line += parser->line && *parser->at == '\n';
}

/* Quotes around an event mean nothing, and commas and line ends may come in any number. */
static void skip_separators(struct parser *parser)
{
	advance_to(parser, parser->at + strspn(parser->at, "," BLANKS QUOTES));
}

/* The end of the event that starts at `text`, or nullptr if its terms are not closed. */
static const char *event_end(const char *text)
{
	text += strcspn(text, "/,{}" BLANKS QUOTES);
	if (*text != '/')
		return text;
	text = find_unquoted(text + 1, "/{}");
	return *text == '/' ? text + strcspn(text, ",{}" BLANKS QUOTES) : nullptr;
}

static char *without_blanks(const char *text, const char *end)
{
	char *result = xcalloc((size_t)(end - text) + 1, 1);

	for (char *out = result; text < end;) {
		const char *quote_end = strchr(QUOTES, *text)
						? memchr(text + 1, *text, (size_t)(end - text) - 1)
						: nullptr;
		size_t length = quote_end ? (size_t)(quote_end - text) + 1 : 1;

		if (!strchr(BLANKS, *text))
			out = mempcpy(out, text, length);
		text += length;
	}
	return result;
}

static int take_event(struct parser *parser, unsigned brace, const char *modifiers)
{
	const char *end = event_end(parser->at);

	if (!end) {
		AUTO_FREE char *line = xstrndup(parser->at, strcspn(parser->at, "\n"));
		return FAIL(parser->error, -EINVAL, "no closing '/' in '" SHOWN "'", line);
	}
	AUTO_FREE char *spelling = without_blanks(parser->at, end);
	int r = add_event(parser, spelling, brace, modifiers);
	if (r == 0)
		advance_to(parser, end);
	return r;
}

static int take_group(struct parser *parser)
{
	const char *close = find_unquoted(parser->at + 1, "{}");

	if (*close != '}')
		return FAIL(parser->error, -EINVAL, "'{' is not closed%s",
			    *close ? " before the next '{': groups do not nest" : "");
	const char *suffix = close + 1;
	size_t length = strcspn(suffix, ",{}" BLANKS QUOTES);
	if (length > 0 &&
	    (*suffix != ':' || length == 1 || strspn(suffix + 1, MODIFIER_LETTERS) != length - 1))
		return FAIL(parser->error, -EINVAL,
			    "expected a comma, or modifiers such as ':u', after '}'");
	AUTO_FREE char *modifiers = length ? xstrndup(suffix + 1, length - 1) : xstrdup("");
	parser->at++;
	skip_separators(parser);
	if (parser->at == close)
		return FAIL(parser->error, -EINVAL, "no event between '{' and '}'");
	for (parser->last_brace++; parser->at < close; skip_separators(parser)) {
		if (strchr("{}", *parser->at))
			return FAIL(parser->error, -EINVAL, "a brace is between quotes");
		int r = take_event(parser, parser->last_brace, modifiers);
		if (r < 0)
			return r;
	}
	advance_to(parser, suffix + length);
	return 0;
}

int event_list_parse_at(struct event_list *list, const char *text, const char *origin,
			unsigned line, struct error *error)
{
	struct parser parser = { list, text, origin, line, .error = error };
	size_t old_count = list->count;
	int r = 0;

	ARRAY_FOREACH(spec, list->specs, list->count)
		if (spec->brace > parser.last_brace)
			parser.last_brace = spec->brace;
	while (r == 0 && (skip_separators(&parser), *parser.at)) {
		if (*parser.at == '}')
			r = FAIL(error, -EINVAL, "'}' has no '{' before it");
		else
			r = *parser.at == '{' ? take_group(&parser) : take_event(&parser, 0, "");
	}
	if (r < 0)
		shorten(list, old_count);
	if (list->count == 0)
		event_list_clear(list);
	return r < 0 && line ? FAIL_IN(error, r, "%s:%u", origin, parser.line) : r;
}

int event_list_parse(struct event_list *list, const char *text, const char *origin,
		     struct error *error)
{
	return event_list_parse_at(list, text, origin, 0, error);
}
