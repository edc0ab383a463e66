#include "output/recording/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "base/diag.h"
#include "output/recording/archive.h"
#include "output/recording/preamble.h"
#include "output/write_all.h"

#define PIECES_IN_BUDGET 8
#define FRAME_INPUT_BYTES (UINT64_C(128) * 1024)

struct recording {
	char *path;
	uint64_t budget_bytes;
	uint64_t piece_bytes;
	int fd; /* -1 from a rotation until the next piece is created */
	uint64_t size_bytes; /* where the last whole frame ends */
	bool begun; /* the first append, which brings its own `start`, has been tried */
	int error;
	struct preamble *preamble;
	ZSTD_CCtx *zstd;
};

/* O_EXCL also refuses a link, wherever it points. */
static int create(struct recording *recording)
{
	recording->fd =
		open(recording->path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
	return recording->fd < 0 ? -errno : 0;
}

static int rotate(struct recording *recording)
{
	int err = archive_add(recording->path, recording->budget_bytes - recording->piece_bytes);

	if (err)
		return err;
	if (recording->fd >= 0)
		close(recording->fd);
	recording->fd = -1;
	recording->size_bytes = 0;
	return 0;
}

static int create_first(struct recording *recording)
{
	int err = recording->budget_bytes ? rotate(recording) : 0;

	err = err ?: create(recording);
	if (err == -EEXIST)
		return diag_error(
			err, "%s exists, and is never overwritten. Remove it or name another file.",
			recording->path);
	if (err)
		return diag_error(err,
				  "cannot create %s: %s. Record to a directory that you can write.",
				  recording->path, g_strerror(-err));
	return 0;
}

int recording_open(const char *path, uint64_t budget_bytes, struct recording **out)
{
	struct recording *recording = g_new0(struct recording, 1);
	int err;

	recording->path = g_strdup(path);
	recording->budget_bytes = budget_bytes;
	recording->piece_bytes = budget_bytes ? budget_bytes / PIECES_IN_BUDGET : UINT64_MAX;
	recording->fd = -1;
	recording->preamble = preamble_new();
	recording->zstd = ZSTD_createCCtx();
	ZSTD_CCtx_setParameter(recording->zstd, ZSTD_c_checksumFlag, 1);

	err = create_first(recording);
	if (err)
		recording_close(recording);
	else
		*out = recording;
	return err;
}

size_t recording_batch_bytes(const struct recording *recording)
{
	return MIN(FRAME_INPUT_BYTES, recording->piece_bytes / 2);
}

void recording_note(struct recording *recording, const struct record *record)
{
	preamble_note(recording->preamble, record);
}

/* With room for the worst case, compressing fails only for want of memory. */
static GByteArray *compress(struct recording *recording, const char *lines, size_t length)
{
	GByteArray *frame = g_byte_array_set_size(g_byte_array_new(), ZSTD_compressBound(length));
	size_t size = ZSTD_compress2(recording->zstd, frame->data, frame->len, lines, length);

	if (ZSTD_isError(size))
		g_error("out of memory");
	return g_byte_array_set_size(frame, size);
}

static int write_frame(struct recording *recording, const GByteArray *frame)
{
	int err = write_all(recording->fd, frame->data, frame->len);

	if (!err)
		recording->size_bytes += frame->len;
	else if (ftruncate(recording->fd, recording->size_bytes)) /* half a frame hides the rest */
		err = -errno;
	return err;
}

static int write_preamble(struct recording *recording)
{
	g_autoptr(GString) lines = preamble_render(recording->preamble);
	g_autoptr(GByteArray) frame = compress(recording, lines->str, lines->len);

	return write_frame(recording, frame);
}

static int append(struct recording *recording, const char *lines, size_t length)
{
	g_autoptr(GByteArray) frame = compress(recording, lines, length);
	int err = 0;

	if (recording->size_bytes && recording->size_bytes + frame->len > recording->piece_bytes)
		err = rotate(recording);
	if (!err && recording->fd < 0)
		err = create(recording);
	if (!err && !recording->size_bytes && recording->begun)
		err = write_preamble(recording);
	recording->begun = true;
	return err ?: write_frame(recording, frame);
}

int recording_append(struct recording *recording, const char *lines, size_t length)
{
	int err = append(recording, lines, length);

	if (err && !recording->error)
		diag("cannot write %s: %s. Watching goes on, and recording resumes once there is room.",
		     recording->path, g_strerror(-err));
	recording->error = err;
	return err;
}

int recording_close(struct recording *recording)
{
	int err;

	if (!recording)
		return 0;
	if (recording->fd >= 0) {
		close(recording->fd);
		if (!recording->size_bytes)
			unlink(recording->path);
	}
	err = recording->error;
	ZSTD_freeCCtx(recording->zstd);
	preamble_free(recording->preamble);
	g_free(recording->path);
	g_free(recording);
	return err;
}
