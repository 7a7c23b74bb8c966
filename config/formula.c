#include "config/formula.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <string.h>

#include "common/text.h"

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
#define SPACES_HINT "operators need a space on each side"
/* A sum and a product may wait at each level of nesting, and one value is being worked on. */
constexpr int STACK_SIZE = 2 * (FORMULA_NESTING_MAX + 1) + 1;

enum step_kind : char {
	STEP_NUMBER,
	STEP_INPUT,
	STEP_SECONDS,
	STEP_NEGATE,
	STEP_ADD = '+',
	STEP_SUBTRACT = '-',
	STEP_MULTIPLY = '*',
	STEP_DIVIDE = '/',
};

/* In postfix order. */
struct formula_step {
	enum step_kind kind;
	union {
		double number;
		size_t input;
	};
};

struct parser {
	struct formula *formula;
	const char *at;
	unsigned nesting;
	struct error *error;
};

/* From the loosest binding to the tightest. */
static const char *const operator_levels[] = { "+-", "*/" };

static int parse_level(struct parser *parser, size_t level);

static struct formula_step *add_step(struct parser *parser, enum step_kind kind)
{
	struct formula_step *step = APPEND(parser->formula->steps, parser->formula->step_count);

	step->kind = kind;
	return step;
}

static char peek(struct parser *parser)
{
	parser->at += strspn(parser->at, BLANKS);
	return *parser->at;
}

static int expected(struct parser *parser, const char *what)
{
	if (!*parser->at)
		return FAIL(parser->error, -EINVAL, "expected %s at the end", what);
	return FAIL(parser->error, -EINVAL, "expected %s before '%.40s'", what, parser->at);
}

/* Gives the number or name at `at` in new memory. As in a list, blanks between terms drop out. */
static char *take_word(struct parser *parser)
{
	char *word = xcalloc(strlen(parser->at) + 1, 1);
	bool in_terms = false;

	for (char *out = word; !strchr(BLANKS "()", *parser->at); out++) {
		*out = *parser->at++;
		in_terms ^= *out == '/';
		if (in_terms && *out == ',')
			peek(parser);
	}
	return word;
}

/* A name may start with a digit too, as "9p:9p_client_req" does. */
static bool looks_like_number(const char *word)
{
	return strchr(DIGITS ".", *word) && !word[strspn(word, DIGITS ".,eE+-")];
}

static int add_number(struct parser *parser, const char *word)
{
	locale_t plain = newlocale(LC_NUMERIC_MASK, "C", nullptr);
	char *end;

	if (!plain)
		out_of_memory();
	double number = strtod_l(word, &end, plain);
	freelocale(plain);
	if (*end)
		return FAIL(parser->error, -EINVAL, "'%.80s' is not a number such as 0.5 or 1e9%s",
			    word, strchr("+-", *end) ? "; " SPACES_HINT : "");
	if (!isfinite(number))
		return FAIL(parser->error, -EINVAL, "'%.80s' is too large", word);
	add_step(parser, STEP_NUMBER)->number = number;
	return 0;
}

/* An event's slashes come in pairs, and nothing outside them looks like arithmetic. */
static bool hides_operator(const char *word)
{
	bool in_terms = false;

	for (; *word; word++) {
		in_terms ^= *word == '/';
		if (!in_terms && (strchr("+*", *word) || strcmp(word, "-") == 0))
			return true;
	}
	return in_terms;
}

static int add_input(struct parser *parser, const char *word)
{
	struct formula *formula = parser->formula;
	AUTO_FREE char *name = text_escaped(word, TEXT_AS_UTF8);
	size_t i = 0;

	if (hides_operator(word))
		return FAIL(parser->error, -EINVAL, "'%.80s' is not an event; " SPACES_HINT, word);
	while (i < formula->input_count && strcmp(formula->inputs[i], name) != 0)
		i++;
	if (i == formula->input_count)
		*APPEND(formula->inputs, formula->input_count) = TAKE(name);
	add_step(parser, STEP_INPUT)->input = i;
	return 0;
}

static int parse_word(struct parser *parser)
{
	AUTO_FREE char *word = take_word(parser);

	if (looks_like_number(word))
		return add_number(parser, word);
	if (strcasecmp(word, "seconds") != 0)
		return add_input(parser, word);
	parser->formula->uses_seconds = true;
	add_step(parser, STEP_SECONDS);
	return 0;
}

/* Parses a whole formula, up to `closer`: the end of the text, or a ')' that it then takes. */
static int parse_until(struct parser *parser, char closer)
{
	int r = parse_level(parser, 0);

	if (r < 0)
		return r;
	if (peek(parser) == closer) {
		parser->at += closer != '\0';
		return 0;
	}
	if (!*parser->at)
		return FAIL(parser->error, -EINVAL, "'(' is not closed");
	if (*parser->at == ')')
		return FAIL(parser->error, -EINVAL, "')' has no '(' before it");
	return expected(parser, "one of + - * /");
}

static int parse_operand(struct parser *parser)
{
	bool negated = false;
	int r;

	for (; peek(parser) == '-'; parser->at++)
		negated = !negated;
	if (strchr("+*/)", *parser->at))
		return expected(parser, "an event, a number or '('");
	if (*parser->at == '(') {
		if (++parser->nesting > FORMULA_NESTING_MAX)
			return FAIL(parser->error, -E2BIG, "parentheses nest more than %d deep",
				    FORMULA_NESTING_MAX);
		parser->at++;
		r = parse_until(parser, ')');
		parser->nesting--;
	} else {
		r = parse_word(parser);
	}
	if (negated)
		add_step(parser, STEP_NEGATE);
	return r;
}

static int parse_level(struct parser *parser, size_t level)
{
	if (level == ARRAY_SIZE(operator_levels))
		return parse_operand(parser);
	int r = parse_level(parser, level + 1);
	while (r == 0 && peek(parser) && strchr(operator_levels[level], *parser->at)) {
		char sign = *parser->at++;

		if (!strchr(BLANKS "(", *parser->at))
			return FAIL(parser->error, -EINVAL, SPACES_HINT ", unlike '%.40s'",
				    parser->at - 1);
		r = parse_level(parser, level + 1);
		add_step(parser, sign);
	}
	return r;
}

int formula_parse(struct formula **formula, const char *text, struct error *error)
{
	struct parser parser = { .at = text, .error = error };

	*formula = nullptr;
	if (strlen(text) > FORMULA_LENGTH_MAX)
		return FAIL(error, -E2BIG, "the formula is longer than %d bytes",
			    FORMULA_LENGTH_MAX);
	if (!peek(&parser))
		return FAIL(error, -EINVAL, "the formula is empty");
	parser.formula = NEW(struct formula, .references = 1);
	parser.formula->text = text_escaped(text, TEXT_AS_UTF8);
	int r = parse_until(&parser, '\0');
	if (r < 0)
		formula_unref(parser.formula);
	else
		*formula = parser.formula;
	return r;
}

void formula_unref(struct formula *formula)
{
	if (!UNREF(formula))
		return;
	for (size_t i = 0; i < formula->input_count; i++)
		free(formula->inputs[i]);
	free(formula->inputs);
	free(formula->steps);
	free(formula->text);
	free(formula);
}

static double combine(enum step_kind kind, double left, double right)
{
	switch (kind) {
	case STEP_ADD:
		return left + right;
	case STEP_SUBTRACT:
		return left - right;
	case STEP_MULTIPLY:
		return left * right;
	default:
		return right == 0 ? NAN : left / right;
	}
}

double formula_evaluate(const struct formula *formula, const double *inputs, double seconds)
{
	double stack[STACK_SIZE + 1] = {};
	double *top = stack;

	ARRAY_FOREACH(step, formula->steps, formula->step_count) {
		switch (step->kind) {
		case STEP_NUMBER:
			*++top = step->number;
			break;
		case STEP_INPUT:
			*++top = inputs[step->input];
			break;
		case STEP_SECONDS:
			*++top = seconds;
			break;
		case STEP_NEGATE:
			*top = -*top;
			break;
		default:
			top--;
			*top = combine(step->kind, top[0], top[1]);
		}
		if (!isfinite(*top))
			return NAN;
	}
	/* Nobody wants to read "-0". */
	return *top == 0 ? 0 : *top;
}
