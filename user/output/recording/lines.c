#include "output/recording/lines.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "output/json/format.h"

#define CHUNK_BYTES ((size_t)512 * 1024)
/* 32 MiB, which is enough for every level but `zstd --ultra -21` and above. */
#define WINDOW_LOG_MAX 25

struct lines {
	int fd;
	int stop_fd;
	uint64_t bytes_read;
	ZSTD_DCtx *zstd; /* NULL for plain text */
	ZSTD_inBuffer compressed;
	bool in_frame;
	bool output_pending;
	GString *text;
	size_t start; /* of the next line in `text` */
	size_t searched; /* bytes from `start` that hold no newline */
	char raw[CHUNK_BYTES];
};

struct lines *lines_new(int fd, int stop_fd)
{
	struct lines *lines = g_new0(struct lines, 1);

	lines->fd = fd;
	lines->stop_fd = stop_fd;
	lines->text = g_string_new(NULL);
	return lines;
}

void lines_free(struct lines *lines)
{
	ZSTD_freeDCtx(lines->zstd);
	g_string_free(lines->text, TRUE);
	g_free(lines);
}

static ssize_t read_once(const struct lines *lines, char *into, size_t room)
{
	struct pollfd fds[] = { { lines->stop_fd, POLLIN, 0 }, { lines->fd, POLLIN, 0 } };
	ssize_t length;

	TEMP_FAILURE_RETRY(poll(fds, G_N_ELEMENTS(fds), -1));
	if (fds[0].revents)
		return -ECANCELED;
	length = TEMP_FAILURE_RETRY(read(lines->fd, into, room));
	return length < 0 ? -errno : length;
}

/* Reads at least `least` bytes, unless the stream ends first. */
static ssize_t read_some(struct lines *lines, char *into, size_t least)
{
	size_t done = 0;

	while (done < least) {
		ssize_t length = read_once(lines, into + done, CHUNK_BYTES - done);

		if (length < 0)
			return length;
		if (!length)
			break;
		done += length;
	}
	lines->bytes_read += done;
	return (ssize_t)done;
}

static ssize_t decompress_some(struct lines *lines, void *into)
{
	ZSTD_outBuffer out = { into, CHUNK_BYTES, 0 };
	ZSTD_inBuffer *in = &lines->compressed;

	while (!out.pos) {
		size_t hint;

		if (in->pos == in->size && !lines->output_pending) {
			ssize_t length = read_some(lines, lines->raw, 1);

			if (length <= 0)
				return !length && lines->in_frame ? -ENODATA : length;
			*in = (ZSTD_inBuffer){ lines->raw, length, 0 };
		}
		hint = ZSTD_decompressStream(lines->zstd, &out, in);
		if (ZSTD_getErrorCode(hint) == ZSTD_error_frameParameter_windowTooLarge)
			return -EFBIG;
		if (ZSTD_isError(hint))
			return -EBADMSG;
		lines->in_frame = hint;
		lines->output_pending = hint && out.pos == out.size;
	}
	return (ssize_t)out.pos;
}

static ssize_t read_first(struct lines *lines, char *into)
{
	uint32_t magic = 0;
	ssize_t length = read_some(lines, into, sizeof(magic));

	if (length < (ssize_t)sizeof(magic))
		return length;
	memcpy(&magic, into, sizeof(magic));
	magic = GUINT32_FROM_LE(magic);
	if (magic != ZSTD_MAGICNUMBER &&
	    (magic & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START)
		return length;

	lines->zstd = ZSTD_createDCtx();
	ZSTD_DCtx_setParameter(lines->zstd, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);
	lines->compressed = (ZSTD_inBuffer){ memcpy(lines->raw, into, length), length, 0 };
	return decompress_some(lines, into);
}

/* Returns how many bytes were added to the text. */
static ssize_t refill(struct lines *lines)
{
	size_t kept = g_string_erase(lines->text, 0, (gssize)lines->start)->len;
	char *into = g_string_set_size(lines->text, kept + CHUNK_BYTES)->str + kept;
	ssize_t length;

	if (!lines->bytes_read)
		length = read_first(lines, into);
	else
		length = lines->zstd ? decompress_some(lines, into) : read_some(lines, into, 1);
	g_string_truncate(lines->text, kept + MAX(length, 0));
	lines->start = 0;
	return length;
}

static size_t held(const struct lines *lines)
{
	return lines->text->len - lines->start;
}

bool lines_at_hand(struct lines *lines)
{
	const char *line = lines->text->str + lines->start;
	const char *newline = memchr(line + lines->searched, '\n', held(lines) - lines->searched);

	lines->searched = newline ? (size_t)(newline - line) : held(lines);
	return newline;
}

int lines_next(struct lines *lines, struct line *out)
{
	bool terminated;

	while (!(terminated = lines_at_hand(lines)) && lines->searched <= RECORD_LINE_MAX) {
		ssize_t added = refill(lines);

		if (added < 0 || !held(lines))
			return (int)added;
		if (!added)
			break;
	}
	if (lines->searched > RECORD_LINE_MAX)
		return -EMSGSIZE;
	*out = (struct line){ lines->text->str + lines->start, lines->searched, terminated };
	lines->start += lines->searched + terminated;
	lines->searched = 0;
	return 1;
}

uint64_t lines_bytes_read(const struct lines *lines)
{
	return lines->bytes_read;
}
