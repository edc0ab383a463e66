#include "output/output.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "output/recording/recording.h"
#include "output/renderer.h"
#include "output/write_all.h"
#include "output/writer.h"

/* Records that share a frame compress far better than one in each. */
#define RECORDING_REST_NS (20 * NS_PER_MS)

/* A format on its way to a destination. Both are NULL if it is not in use. */
struct channel {
	struct renderer *renderer;
	struct writer *writer;
};

struct output {
	struct sink sink;
	struct sink *const *sinks;
	GString *rendered;
	bool saw_loop;
	uint64_t summarised_losses;

	struct channel disk;
	struct recording *recording;

	struct channel stream;
	int fd;
	int broken_fd;
	/* The stream's thread owns these. */
	int stream_error;
	bool warned_of_disk;
};

static int write_recording(void *arg, const char *bytes, size_t length)
{
	return recording_append(arg, bytes, length);
}

/* Printing only what has been recorded keeps the two in step, even through SIGKILL. */
static void wait_for_recording(struct output *output)
{
	if (!output->disk.writer || writer_wait(output->disk.writer) || output->warned_of_disk)
		return;
	output->warned_of_disk = true;
	diag("the recording's disk is not responding, so it lags behind what is printed. Record to another disk.");
}

static int write_stream(void *arg, const char *bytes, size_t length)
{
	struct output *output = arg;
	int err;

	wait_for_recording(output);
	/* A failed write may have left half a line. */
	err = output->stream_error ? write_all(output->fd, "\n", 1) : 0;
	err = err ?: write_all(output->fd, bytes, length);
	if (err && err != -EPIPE && !output->stream_error)
		diag("cannot write the output: %s. Make room, or send it elsewhere.",
		     g_strerror(-err));
	if (err == -EPIPE || err == -EBADF || err == -EIO)
		eventfd_write(output->broken_fd, 1);
	output->stream_error = err;
	return err;
}

static void channel_put(struct channel *channel, const struct record *record, GString *rendered)
{
	if (!channel->writer)
		return;
	channel->renderer->render(channel->renderer, record, g_string_truncate(rendered, 0));
	if (rendered->len)
		writer_put(channel->writer, rendered,
			   record->type == RECORD_START || record->type == RECORD_SUMMARY);
}

static uint64_t channel_lost(struct channel *channel)
{
	return channel->writer ? writer_lost(channel->writer) : 0;
}

static void channel_free(struct channel *channel)
{
	writer_free(channel->writer);
	if (channel->renderer)
		channel->renderer->free(channel->renderer);
}

static void fan_out(struct output *output, const struct record *record)
{
	if (output->recording)
		recording_note(output->recording, record);
	/* The disk comes first: the stream waits for what the disk has been given. */
	channel_put(&output->disk, record, output->rendered);
	channel_put(&output->stream, record, output->rendered);
	for (struct sink *const *sink = output->sinks; sink && *sink; sink++)
		(*sink)->write(*sink, record);
}

/* Like every loss, these are counted from the start of the watch. */
static uint64_t own_losses(struct output *output)
{
	return channel_lost(&output->disk) + channel_lost(&output->stream) -
	       output->summarised_losses;
}

static void fan_out_losses(struct output *output, const uint64_t *counted)
{
	uint64_t lost[LOSS_COUNT];

	memcpy(lost, counted, sizeof(lost));
	lost[LOSS_OUTPUT] += own_losses(output);
	fan_out(output, &(struct record){ .type = RECORD_LOSSES, .lost = lost });
}

static void fan_out_summary(struct output *output, const struct summary *counted)
{
	struct summary summary = *counted;
	uint64_t lost = own_losses(output);

	if (!output->saw_loop && summary.unreported_loops)
		diag("no loop was seen that serves several clients. Name a target, or add --all.");
	else if (!output->saw_loop)
		diag("no loop was seen: no process matched, or none kept returning to an epoll, poll, select or io_uring wait. Check the target, or ask `loopwatch doctor -p PID`.");
	output->saw_loop = false;
	output->summarised_losses += lost;
	summary.lost[LOSS_OUTPUT] += lost;
	fan_out(output, &(struct record){ .type = RECORD_SUMMARY, .summary = &summary });
}

static void output_write(struct sink *sink, const struct record *record)
{
	struct output *output = (struct output *)sink;

	output->saw_loop |= record->type == RECORD_LOOP;
	if (record->type == RECORD_SUMMARY)
		fan_out_summary(output, record->summary);
	else if (record->type == RECORD_LOSSES)
		fan_out_losses(output, record->lost);
	else
		fan_out(output, record);
}

static int open_disk(struct output *output, const struct output_config *config)
{
	struct render_options options = { .top = RENDER_DEFAULT_TOP };
	struct writer_config writer = { .write = write_recording, .rest_ns = RECORDING_REST_NS };
	int err = recording_open(config->recording, config->budget_bytes, &output->recording);

	if (err)
		return err;
	output->disk.renderer = json_renderer_new(&options);
	writer.arg = output->recording;
	writer.batch_bytes = recording_batch_bytes(output->recording);
	return writer_start(&writer, &output->disk.writer);
}

static int open_stream(struct output *output, const struct output_config *config)
{
	struct render_options options = render_options_for(config->fd);
	struct writer_config writer = { .write = write_stream,
					.arg = output,
					.batch_bytes = (size_t)16 * PIPE_BUF };

	output->fd = config->fd;
	output->stream.renderer = config->format == OUTPUT_JSON ? json_renderer_new(&options) :
								  text_renderer_new(&options);
	return writer_start(&writer, &output->stream.writer);
}

int output_open(const struct output_config *config, struct output **out)
{
	int broken_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int err = broken_fd < 0 ? -errno : 0;
	struct output *output;

	if (err)
		return diag_error(err, "cannot create an eventfd: %s. Raise `ulimit -n`.",
				  g_strerror(-err));
	output = g_new0(struct output, 1);
	output->sink.write = output_write;
	output->sinks = config->sinks;
	output->rendered = g_string_new(NULL);
	output->broken_fd = broken_fd;

	err = config->recording ? open_disk(output, config) : 0;
	if (!err && config->format != OUTPUT_NONE)
		err = open_stream(output, config);
	if (err)
		output_close(output);
	else
		*out = output;
	return err;
}

struct sink *output_sink(struct output *output)
{
	return &output->sink;
}

int output_broken_fd(const struct output *output)
{
	return output->broken_fd;
}

static void output_free(struct output *output)
{
	channel_free(&output->disk);
	channel_free(&output->stream);
	g_string_free(output->rendered, TRUE);
	close(output->broken_fd);
	g_free(output);
}

int output_close(struct output *output)
{
	bool recorded, printed;
	int err;

	if (!output)
		return 0;
	recorded = !output->disk.writer || writer_finish(output->disk.writer);
	printed = !output->stream.writer || writer_finish(output->stream.writer);
	if (!printed)
		diag("the output is blocked, so its end was not written. Read it faster, or record with -o.");
	if (!recorded)
		return diag_error(
			-ETIMEDOUT,
			"the recording's disk is not responding, so its end was not written. Record to another disk.");
	err = recording_close(output->recording);
	if (!err && printed && output->stream_error != -EPIPE)
		err = output->stream_error;
	/* A stuck thread still uses the output. */
	if (printed)
		output_free(output);
	return err;
}
