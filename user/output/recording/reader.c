#include "output/recording/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "output/json/format.h"
#include "output/recording/readahead.h"

/* A file is no recording if it has no record among this many lines. */
#define LINES_TO_FIRST_RECORD 100

struct reader {
	int fd;
	struct readahead *lines;
	struct decoder *decoder;
	const char *name;
	uint64_t line_number;
	uint64_t records;
	uint64_t skipped;
	const char *hint; /* what the first line suggests that the file is instead */
	char *first_skipped;
	char *problem;
	bool began_with_bad_field; /* so it is meant as a recording */
	bool cut_short;
};

static int open_file(const char *path, const char *name)
{
	int fd = g_str_equal(path, READER_STDIN) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
						   open(path, O_RDONLY | O_CLOEXEC);
	int err = errno;

	if (fd >= 0)
		return fd;
	return diag_error(
		-err, "cannot open %s: %s. %s.", name, g_strerror(err),
		err == EACCES ? "A recording is private to whoever made it: use sudo, or chown it" :
				"Name a file that `loopwatch -o` wrote");
}

int reader_open(const char *path, struct reader **out)
{
	struct reader *reader = g_new0(struct reader, 1);
	int err;

	reader->name = g_str_equal(path, READER_STDIN) ? "standard input" : path;
	reader->decoder = decoder_new();
	reader->fd = open_file(path, reader->name);
	err = reader->fd < 0 ? reader->fd : readahead_start(reader->fd, &reader->lines);
	if (err)
		reader_close(reader);
	else
		*out = reader;
	return err;
}

void reader_close(struct reader *reader)
{
	g_clear_pointer(&reader->lines, readahead_free);
	if (reader->fd >= 0)
		close(reader->fd);
	decoder_free(reader->decoder);
	g_free(reader->first_skipped);
	g_free(reader->problem);
	g_free(reader);
}

static G_GNUC_PRINTF(3, 4) int stop(struct reader *reader, int result, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	reader->problem = g_strdup_printf("%s %s", reader->name, text);
	return result;
}

static const char *hint_for(const char *line)
{
	if (g_str_has_prefix(line, "\xff\xfe") || g_str_has_prefix(line, "\xfe\xff"))
		return "It is in UTF-16. Save it as UTF-8";
	if (g_str_has_prefix(line, "\x1f\x8b"))
		return "It is compressed with gzip. Pipe it through zcat";
	if (g_str_has_prefix(line, "[") || !strcmp(line, "{"))
		return "Records take one line each, as `jq -c` writes them";
	if (strstr(line, "}\r"))
		return "Its lines end in CR alone. Save it with LF or CRLF";
	return "Make one with `loopwatch -o FILE`";
}

static int refuse(struct reader *reader)
{
	if (reader->began_with_bad_field)
		return stop(reader, -EINVAL, "holds no valid record: %s. Were its values changed?",
			    reader->first_skipped);
	if (!reader->hint)
		return stop(reader, -EINVAL,
			    "holds no record. Make a recording with `loopwatch -o FILE`.");
	return stop(reader, -EINVAL, "is not a loopwatch recording. %s.", reader->hint);
}

/* `err` is why the lines ended. */
static int finish(struct reader *reader, int err)
{
	uint64_t line = reader->line_number;

	if (err == -EMSGSIZE)
		return stop(reader, err,
			    "is not a loopwatch recording: line %" PRIu64
			    " is over the limit of %d MiB.",
			    line + 1, RECORD_LINE_MAX >> 20);
	if (err == -EFBIG)
		return stop(
			reader, err,
			"takes too much memory to decompress. Pipe it through `zstd -dc --long=31`.");
	if (err && err != -ENODATA && err != -EBADMSG)
		return stop(reader, err, "cannot be read: %s.", g_strerror(-err));
	if (!reader->records && err)
		return stop(reader, err, "is truncated or damaged before its first record.");
	if (!reader->records)
		return refuse(reader);
	if (err == -EBADMSG)
		return stop(reader, 0,
			    "is damaged after line %" PRIu64
			    ". Only what comes before is reported.",
			    line);
	if (reader->skipped)
		return stop(reader, 0, "is %s: %s. Lines skipped in all: %" PRIu64 ".",
			    err || reader->cut_short ? "truncated and damaged" : "damaged",
			    reader->first_skipped, reader->skipped);
	if (err || reader->cut_short)
		return stop(reader, 0, "is truncated. All of its whole records are reported.");
	return 0;
}

static void skip(struct reader *reader, const struct read_line *line, enum line_kind kind,
		 const char *bad_key)
{
	if (kind == LINE_NOT_JSON && !line->terminated) {
		reader->cut_short = true;
		return;
	}
	if (kind == LINE_UNKNOWN_TYPE || reader->skipped++)
		return;
	reader->began_with_bad_field = kind == LINE_BAD_FIELD;
	if (kind == LINE_BAD_FIELD)
		reader->first_skipped = g_strdup_printf("line %" PRIu64 " has no valid \"%s\"",
							reader->line_number, bad_key);
	else
		reader->first_skipped =
			g_strdup_printf("line %" PRIu64 " is not a record", reader->line_number);
}

int reader_next(struct reader *reader, struct decoded *out)
{
	struct read_line *line;
	enum line_kind kind;
	int result;

	while ((result = readahead_next(reader->lines, &line)) > 0) {
		if (++reader->line_number > LINES_TO_FIRST_RECORD && !reader->records)
			return refuse(reader);
		if (!line->cut.text->len)
			continue;
		if (!reader->hint)
			reader->hint = hint_for(line->cut.text->str);
		kind = decoder_decode(reader->decoder, &line->cut, out);
		if (kind == LINE_LATER_FORMAT)
			return stop(reader, -ENOTSUP,
				    "is in a later format than %d. Upgrade loopwatch.",
				    RECORD_FORMAT);
		if (kind == LINE_RECORD) {
			reader->records++;
			return 1;
		}
		skip(reader, line, kind, out->bad_key);
	}
	return finish(reader, result);
}

const char *reader_problem(const struct reader *reader)
{
	return reader->problem;
}

uint64_t reader_bytes_read(const struct reader *reader)
{
	return readahead_bytes_read(reader->lines);
}
