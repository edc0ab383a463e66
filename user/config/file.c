#include "config/file.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>

#include "base/diag.h"

#define MAX_FILE_BYTES (1 << 20)
#define MAX_LINE_BYTES 4096
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct parser {
	const char *path;
	const GArray *overrides;
	struct settings *settings;
	char **lines;
	unsigned int line; /* the number of the one being read */
	unsigned int section_line; /* 0 before the first section */
	unsigned int catch_all_line; /* of the section that has no target */
	unsigned int failed_line;
	char *failure; /* the first */
};

static bool __attribute__((format(printf, 3, 4)))
fail(struct parser *parser, unsigned int line, const char *format, ...)
{
	va_list args;

	if (parser->failure)
		return false;
	va_start(args, format);
	parser->failure = g_strdup_vprintf(format, args);
	va_end(args);
	parser->failed_line = line;
	return false;
}

static void apply_overrides(struct parser *parser)
{
	for (unsigned int i = 0; i < parser->overrides->len; i++) {
		struct option_value *given =
			&g_array_index(parser->overrides, struct option_value, i);

		option_set(given->spec, parser->settings, given->value);
	}
}

static void end_part(struct parser *parser, bool last)
{
	unsigned int line = parser->section_line;
	const char *problem;
	bool has_target;

	if (!line)
		apply_overrides(parser);
	has_target = parser->settings->rule->selector_count;
	/* With sections and no target, the first part only holds their defaults. */
	if (!line && !last && !has_target)
		return;

	problem = settings_rule_problem(parser->settings);
	if (problem)
		fail(parser, line ? line : 1, "%s", problem);
	if (has_target)
		return;
	if (parser->catch_all_line)
		fail(parser, line,
		     "this section has no target, and the one on line %u already takes all other servers. Give it a target",
		     parser->catch_all_line);
	parser->catch_all_line = line;
}

/* inih gives no line numbers and passes over an empty section, so both are noted here. */
static char *next_line(char *buffer, int size, void *arg)
{
	struct parser *parser = arg;
	char *text = parser->lines[parser->line];

	if (!text || parser->failure)
		return NULL;
	parser->line++;
	if (g_strlcpy(buffer, g_strstrip(text), size) >= (size_t)size) {
		fail(parser, parser->line, "the line is too long. Keep it under %d bytes", size);
		return NULL;
	}
	if (*buffer == '[') {
		end_part(parser, false);
		settings_begin_section(parser->settings);
		parser->section_line = parser->line;
		/* inih would drop it, and a section that has lost its target takes every server. */
		if (g_regex_match_simple("^[^]]*]\\s*[^\\s;#]", buffer, G_REGEX_RAW, 0))
			fail(parser, parser->line,
			     "there is text after the section's name. Give it a line of its own");
	}
	return buffer;
}

/* NULL if it opens a quote and does not close it. */
static char *unquote(const char *value)
{
	size_t length = strlen(value);

	if (*value != '"' && *value != '\'')
		return g_strdup(value);
	return length >= 2 && value[length - 1] == *value ? g_strndup(value + 1, length - 2) : NULL;
}

static int take_key(void *arg, const char *section, const char *key, const char *quoted)
{
	struct parser *parser = arg;
	g_autofree char *name = g_strdelimit(g_ascii_strdown(key, -1), "_ ", '-');
	g_autofree char *value = unquote(quoted);
	const struct option_spec *spec = option_find(name, IN_FILE);
	const char *problem;

	if (!spec)
		return fail(parser, parser->line,
			    "unknown key '%s'. 'man loopwatch' lists the keys", key);
	if (parser->section_line && !(spec->places & IN_SECTION))
		return fail(parser, parser->line,
			    "%s is for the whole daemon. Move it above the first section", name);
	if (!value)
		return fail(parser, parser->line,
			    "the quote is not closed. Close it, and keep ' #' and ' ;' out of it");
	problem = option_set(spec, parser->settings, value);
	return !problem || fail(parser, parser->line, "bad %s '%s'. %s", name, value, problem);
}

/* `text` has room for one byte more than a file may have. */
static int read_text(const char *path, GString *text)
{
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text->str, 1, MAX_FILE_BYTES + 1, file) : 0;
	int err = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	if (err)
		return diag_error(-err, "cannot read %s: %s. Check the path given to --config.",
				  path, g_strerror(err));
	if (memchr(text->str, '\0', size))
		return diag_error(-EINVAL, "%s is binary or UTF-16. Save it as UTF-8 text.", path);
	if (size > MAX_FILE_BYTES)
		return diag_error(-EINVAL, "%s is over 1 MB. Check the path given to --config.",
				  path);
	g_string_set_size(text, size);
	return 0;
}

static int read_lines(const char *path, char ***lines)
{
	g_autoptr(GString) text = g_string_sized_new(MAX_FILE_BYTES + 1);
	int err = read_text(path, text);

	if (err)
		return err;
	g_string_replace(text, BYTE_ORDER_MARK, "", 0);
	g_string_replace(text, NO_BREAK_SPACE, " ", 0);
	*lines = g_regex_split_simple("\r\n?|\n", text->str, G_REGEX_RAW, 0);
	return 0;
}

static int parse(struct parser *parser)
{
	static char comment_marks[] = ";#";
	int bad_line;

	ini_max_line = MAX_LINE_BYTES;
	ini_inline_comment_prefixes = comment_marks;
	ini_stop_on_first_error = true;
	bad_line = ini_parse_stream(next_line, parser, take_key, parser);
	if (bad_line)
		fail(parser, bad_line, "cannot read this line. Write 'key = value' or '[name]'");
	end_part(parser, true);
	if (parser->failure)
		return diag_error(-EINVAL, "%s:%u: %s.", parser->path, parser->failed_line,
				  parser->failure);
	settings_finish(parser->settings);
	return 0;
}

int config_read(const char *path, const GArray *overrides, struct settings **out)
{
	struct parser parser = { .path = path, .overrides = overrides, .settings = settings_new() };
	int err = read_lines(path, &parser.lines);

	if (!err)
		err = parse(&parser);
	if (err)
		settings_unref(parser.settings);
	else
		*out = parser.settings;
	g_strfreev(parser.lines);
	g_free(parser.failure);
	return err;
}
