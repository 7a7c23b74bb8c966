#include "collectors/pmu/event_terms.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

int event_check_name(const char *word, struct error *error)
{
	if (!*word)
		return FAIL(error, -EINVAL, "a name is missing");
	if (*word == '.' || strstr(word, "..") || strchr(word, '/'))
		return FAIL(
			error, -EINVAL,
			"'%s' is not a name: a name cannot contain '/' or '..', or start with '.'",
			word);
	if (strpbrk(word, "*?"))
		return FAIL(error, -EINVAL, "'%s' has a wildcard; name each event in full", word);
	return 0;
}

int event_report_unknown(const char *what, const struct suggestion *suggestion, struct error *error)
{
	if (suggestion->best[0])
		return FAIL(error, -ENOENT, "unknown %s '%s'; did you mean '%s'?", what,
			    suggestion->word, suggestion->best);
	return FAIL(error, -ENOENT, "unknown %s '%s'", what, suggestion->word);
}

void event_offer_name(const char *name, const char *, void *suggestion)
{
	suggestion_offer(suggestion, name);
}

/* As strsep() at a comma, but not at one inside the quotes of name='a,b'. */
static char *split_term(char **text)
{
	char *item = *text, *end = item;

	for (bool quoted = false; *end && (*end != ',' || quoted); end++)
		quoted ^= *end == '\'';
	*text = *end ? end + 1 : nullptr;
	*end = '\0';
	return item;
}

static int parse_value(struct term *term, const char *text, struct error *error)
{
	char *end;

	term->needs_value = strcmp(text, "?") == 0;
	if (term->needs_value)
		return 0;
	errno = 0;
	/* As for perf, a leading 0 does not mean octal. */
	term->value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (!isdigit((unsigned char)*text) || *end)
		return FAIL(error, -EINVAL, "'%s' needs a number such as 12 or 0x0c, not '%s'",
			    term->name, text);
	if (errno)
		return FAIL(error, -ERANGE, "%s=%s does not fit in 64 bits", term->name, text);
	return 0;
}

static int parse_term(struct term_list *list, char *item, struct error *error)
{
	char *name = text_trim(strsep(&item, "="));
	int r = event_check_name(name, error);

	if (r < 0)
		return r;
	if (item && strcasecmp(name, "name") == 0)
		return 0;
	if (term_list_find(list, name))
		return FAIL(error, -EINVAL, "'%s' is given twice", name);
	struct term *term = APPEND(list->terms, list->count);
	*term = (struct term){ .name = xstrdup(name), .value = 1, .is_bare = !item };
	return item ? parse_value(term, text_trim(item), error) : 0;
}

int term_list_parse(struct term_list *list, const char *text, struct error *error)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *rest = text_trim(copy);
	int r = 0;

	if (!*rest)
		return 0;
	while (rest && r == 0)
		r = parse_term(list, split_term(&rest), error);
	return r;
}

const struct term *term_list_find(const struct term_list *list, const char *name)
{
	return ARRAY_FIND(term, list->terms, list->count, strcasecmp(term->name, name) == 0);
}

void term_list_clear(struct term_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->terms[i].name);
	free(list->terms);
	*list = (struct term_list){};
}

int term_find_config_word(const char *name)
{
	static const char *const words[EVENT_CONFIG_WORDS] = { "config", "config1", "config2" };

	for (int i = 0; i < EVENT_CONFIG_WORDS; i++)
		if (strcasecmp(name, words[i]) == 0)
			return i;
	return -1;
}

int term_write_bits(const struct term *term, const char *format,
		    uint64_t config[EVENT_CONFIG_WORDS], struct error *error)
{
	AUTO(idset_clear) struct idset bits = {};
	AUTO_FREE char *copy = xstrdup(format);
	char *list = copy;
	int word = term_find_config_word(strsep(&list, ":"));
	uint64_t rest = term->value;

	if (word < 0 || !list || idset_parse(&bits, list) < 0 || idset_last(&bits) > 63)
		return FAIL(error, -EOPNOTSUPP, "'%s' has the format %s, which miniprof cannot set",
			    term->name, format);
	IDSET_FOREACH(bit, &bits) {
		config[word] = (config[word] & ~(UINT64_C(1) << bit)) | (rest & 1) << bit;
		rest >>= 1;
	}
	if (rest)
		return FAIL(error, -ERANGE, "%s=0x%" PRIx64 " is too wide for its %zu-bit field",
			    term->name, term->value, idset_count(&bits));
	return 0;
}
