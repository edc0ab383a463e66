/* Any bytes as a recording, into every format. Seed it with tests/system/recordings. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/diag.h"
#include "output/json/parse.h"
#include "output/renderer.h"
#include "output/replay.h"
#include "output/write_all.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum format {
	TEXT,
	JSON,
	FOLDED,
	SVG,
	PPROF,
	FORMAT_COUNT
};

struct checker {
	struct sink sink;
	struct renderer *renderers[FORMAT_COUNT];
	struct parser *parser;
};

static void check(struct sink *sink, const struct record *record)
{
	struct checker *checker = (struct checker *)sink;

	for (enum format format = 0; format < FORMAT_COUNT; format++) {
		g_autoptr(GString) out = g_string_new(NULL);

		checker->renderers[format]->render(checker->renderers[format], record, out);
		if (format != PPROF && (!g_utf8_validate_len(out->str, out->len, NULL) ||
					strpbrk(out->str, "\033\r\a\b")))
			abort();
		if (format == JSON && !parser_parse(checker->parser, out->str, out->len))
			abort();
	}
}

static void drop_line(const char *line)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct render_options options = { .by = size % GROUP_BY_COUNT, .top = 3 };
	const struct filter filter = { .since_ns = size % 3 == 0 };
	struct checker checker = {
		.sink.write = check,
		.renderers = { text_renderer_new(&options), json_renderer_new(&options),
			       folded_renderer_new(&options), svg_renderer_new(&options),
			       pprof_renderer_new(&options) },
		.parser = parser_new(),
	};
	int fd = memfd_create("recording", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

	diag_redirect(drop_line);
	write_all(fd, data, size);
	replay_files((char *[]){ path, NULL }, &filter, &checker.sink);

	close(fd);
	parser_free(checker.parser);
	for (enum format format = 0; format < FORMAT_COUNT; format++)
		checker.renderers[format]->free(checker.renderers[format]);
	return 0;
}
