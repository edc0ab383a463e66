#include "output/replay.h"

#include <sys/stat.h>

#include "base/diag.h"
#include "output/recording/merge.h"
#include "output/recording/progress.h"
#include "output/recording/reader.h"

struct input {
	const char *path;
	uint64_t start_ns; /* 0 if it cannot be read twice */
	uint64_t size_bytes;
};

struct replay {
	struct merge *merge;
	struct progress progress;
	uint64_t done_bytes; /* of the files before this one */
	bool warned;
};

/* Reads the first record, so that a wrong file is refused before anything has been written. */
static int survey(struct input *input)
{
	struct decoded first;
	struct reader *reader;
	struct stat status = {};
	int result;

	if (g_str_equal(input->path, READER_STDIN) ||
	    (!stat(input->path, &status) && !S_ISREG(status.st_mode)))
		return 0;
	result = reader_open(input->path, &reader);
	if (result)
		return result;
	input->size_bytes = status.st_size;
	result = reader_next(reader, &first);
	if (result < 0)
		diag("%s", reader_problem(reader));
	else if (result && first.record.type == RECORD_START)
		input->start_ns = first.record.start->time_ns;
	reader_close(reader);
	return MIN(result, 0);
}

static int oldest_first(const void *x, const void *y)
{
	const struct input *a = x, *b = y;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static int replay_file(struct replay *replay, const char *path)
{
	struct decoded decoded;
	struct reader *reader;
	int result = reader_open(path, &reader);

	if (result)
		return result;
	while ((result = reader_next(reader, &decoded)) > 0) {
		merge_add(replay->merge, &decoded);
		progress_update(&replay->progress, replay->done_bytes + reader_bytes_read(reader));
	}
	progress_clear();
	if (reader_problem(reader)) {
		diag("%s", reader_problem(reader));
		replay->warned = true;
	}
	replay->done_bytes += reader_bytes_read(reader);
	reader_close(reader);
	return result;
}

static int replay_inputs(struct replay *replay, char *const *paths)
{
	g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(struct input));
	uint64_t total_bytes = 0;
	int err = 0;

	for (; *paths && !err; paths++) {
		struct input input = { .path = *paths };

		err = survey(&input);
		total_bytes += input.size_bytes;
		g_array_append_val(inputs, input);
	}
	g_array_sort(inputs, oldest_first);
	replay->progress = progress_begin(total_bytes);
	for (unsigned int i = 0; i < inputs->len && !err; i++)
		err = replay_file(replay, g_array_index(inputs, struct input, i).path);
	return err;
}

int replay_files(char *const *paths, const struct filter *filter, struct sink *sink)
{
	static const struct filter everything;
	struct replay replay = { .merge = merge_new(filter ?: &everything, sink) };
	int err = replay_inputs(&replay, paths);

	if (!err && merge_finish(replay.merge) && !replay.warned)
		diag("the recording has no summary: it is truncated, still being written, or goes on in another file. All that it holds is reported.");
	merge_free(replay.merge);
	return err;
}
