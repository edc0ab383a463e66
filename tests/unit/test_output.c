/* The sink of a live watch, on real pipes and files. */
#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

#include "output/output.h"
#include "output/replay.h"
#include "output/writer.h"
#include "rendering.h"

struct counter {
	struct sink sink;
	uint64_t starts, loops, stalls, first_id, last_id;
	uint64_t lost;
};

static char *folder, *path;
static int stream_fd;
static FILE *printed; /* the other end of the stream */
static struct counter live;
static uint64_t stalls_written;

static void count(struct sink *sink, const struct record *record)
{
	struct counter *counter = (struct counter *)sink;

	counter->starts += record->type == RECORD_START;
	counter->loops += record->type == RECORD_LOOP;
	if (record->type == RECORD_STALL) {
		counter->stalls++;
		counter->first_id = counter->first_id ?: record->stall->id;
		counter->last_id = record->stall->id;
	}
	if (record->type == RECORD_SUMMARY)
		counter->lost = record->summary->lost[LOSS_OUTPUT];
}

static GStrv list_files(void)
{
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

	for (const char *name; (name = g_dir_read_name(dir));) {
		g_autofree char *file = g_build_filename(folder, name, NULL);

		g_strv_builder_add(paths, file);
	}
	return g_strv_builder_end(paths);
}

static int set_up(void **state)
{
	int fds[2];

	assert_int_equal(pipe2(fds, O_CLOEXEC), 0);
	printed = fdopen(fds[0], "r");
	stream_fd = fds[1];
	folder = g_dir_make_tmp("loopwatch-XXXXXX", NULL);
	path = g_build_filename(folder, "stalls.zst", NULL);
	live = (struct counter){ .sink.write = count };
	stalls_written = 0;
	return 0;
}

static int tear_down(void **state)
{
	g_auto(GStrv) files = list_files();

	for (char **file = files; *file; file++)
		unlink(*file);
	rmdir(folder);
	g_free(folder);
	g_free(path);
	g_clear_pointer(&printed, fclose);
	return 0;
}

static void put(struct output *output, struct record record)
{
	output_sink(output)->write(output_sink(output), &record);
}

static struct output *start(const char *recording, uint64_t budget_bytes)
{
	static struct sink *const sinks[] = { &live.sink, NULL };
	struct output_config config = { OUTPUT_JSON, stream_fd, recording, budget_bytes, sinks };
	struct output *output;

	assert_int_equal(output_open(&config, &output), 0);
	put(output,
	    (struct record){ RECORD_START,
			     .start = &(struct start){
				     .host = "host", .time_ns = clock_read_ns(CLOCK_REALTIME) } });
	put(output, (struct record){ RECORD_LOOP, .loop = &(struct loop){ .id = 1 } });
	return output;
}

/* Each has a resource that does not compress. */
static void put_stalls(struct output *output, unsigned int number)
{
	struct stall *stall = stall_in("fetch main", CAUSE_FILE, 30);

	while (number--) {
		g_autofree char *resource = g_compute_checksum_for_data(
			G_CHECKSUM_SHA512, (uint8_t *)&stalls_written, sizeof(stalls_written));

		stall->id = ++stalls_written;
		stall->resource = resource;
		put(output, (struct record){ RECORD_STALL, .stall = stall });
	}
	stall_free(stall);
}

static void put_summary(struct output *output)
{
	put(output, (struct record){ RECORD_SUMMARY, .summary = &(struct summary){ 0 } });
}

/* Reads lines up to one that has `text`, and returns how many there were. */
static uint64_t read_up_to(const char *text)
{
	g_autofree char *line = NULL;
	uint64_t lines = 1;
	size_t size = 0;

	while (getline(&line, &size, printed) > 0 && !strstr(line, text))
		lines++;
	return lines;
}

static void print_stalls(struct output *output, unsigned int number)
{
	g_autofree char *last =
		g_strdup_printf("\"id\":%" G_GUINT64_FORMAT ",", stalls_written + number);

	put_stalls(output, number);
	read_up_to(last);
}

static struct counter replay_all(void)
{
	struct counter counter = { .sink.write = count };
	g_auto(GStrv) files = list_files();

	assert_int_equal(replay_files(files, NULL, &counter.sink), 0);
	return counter;
}

static void every_record_is_written_or_counted(void **state)
{
	struct output *output = start(NULL, 0);

	put_stalls(output, 2 * WRITER_QUEUE_BYTES / 600);
	put_summary(output);
	assert_int_equal(live.stalls, stalls_written);
	assert_int_not_equal(live.lost, 0);
	assert_int_equal(read_up_to("\"summary\"") + live.lost, stalls_written + 3);
	assert_int_equal(output_close(output), 0);
}

static void a_blocked_stream_holds_up_neither_the_recording_nor_the_end(void **state)
{
	struct output *output = start(path, 0);

	put_stalls(output, 1000);
	put_summary(output);
	assert_int_equal(output_close(output), 0);
	assert_int_equal(replay_all().stalls, 1000);
}

static void a_reader_that_leaves_is_noticed_and_is_no_failure(void **state)
{
	struct output *output;

	fclose(g_steal_pointer(&printed));
	output = start(NULL, 0);
	assert_int_equal(poll(&(struct pollfd){ output_broken_fd(output), POLLIN, 0 }, 1, -1), 1);
	assert_int_equal(output_close(output), 0);
}

static void what_was_printed_has_been_recorded(void **state)
{
	struct output *output = start(path, 0);

	for (int i = 0; i < 5; i++) {
		print_stalls(output, 3);
		assert_int_equal(replay_all().stalls, stalls_written);
	}
	output_close(output);
}

static void a_recording_resumes_whole_after_a_full_disk(void **state)
{
	struct output *output = start(path, 0);
	struct rlimit before;
	GStatBuf status;

	print_stalls(output, 2);
	g_stat(path, &status);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ status.st_size + 20, before.rlim_max });
	print_stalls(output, 3);
	setrlimit(RLIMIT_FSIZE, &before);
	print_stalls(output, 4);
	put_summary(output);
	assert_int_equal(output_close(output), 0);
	assert_int_equal(replay_all().stalls, 6);
	assert_int_equal(replay_all().lost, 3);
}

static void a_recording_without_its_end_fails_even_if_the_stream_is_blocked(void **state)
{
	struct output *output;
	struct rlimit before;
	int err;

	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1, before.rlim_max });
	output = start(path, 0);
	put_stalls(output, 1000);
	err = output_close(output);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(err, -EFBIG);
}

static void rotation_keeps_the_newest_stalls_within_the_budget(void **state)
{
	struct output *output = start(path, OUTPUT_MIN_BUDGET_BYTES);
	g_auto(GStrv) files = NULL;
	struct counter kept;
	uint64_t bytes = 0;
	GStatBuf status;

	print_stalls(output, 2000);
	put_summary(output);
	assert_int_equal(output_close(output), 0);
	files = list_files();
	for (char **file = files; *file && !g_stat(*file, &status); file++)
		bytes += status.st_size;
	assert_in_range(bytes, OUTPUT_MIN_BUDGET_BYTES / 2, OUTPUT_MIN_BUDGET_BYTES);

	kept = replay_all();
	assert_int_equal(kept.last_id, 2000);
	assert_int_equal(kept.stalls, 2000 - kept.first_id + 1);
	assert_int_equal(kept.starts, 1);
	assert_int_equal(kept.loops, 1);
}

static void a_restart_with_rotation_keeps_the_earlier_recording(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct output *output = start(path, OUTPUT_MIN_BUDGET_BYTES);

		print_stalls(output, 1);
		output_close(output);
	}
	assert_int_equal(replay_all().stalls, 2);
}

static void another_file_or_a_link_is_never_replaced(void **state)
{
	g_autofree char *link = g_strconcat(path, ".link", NULL);
	g_autofree char *contents = NULL;
	struct output *output;

	g_file_set_contents(path, "precious", -1, NULL);
	assert_int_equal(symlink("nowhere", link), 0);
	for (int i = 0; i < 4; i++) {
		struct output_config config = { .recording = i & 1 ? link : path,
						.budget_bytes =
							i & 2 ? OUTPUT_MIN_BUDGET_BYTES : 0 };

		assert_int_equal(output_open(&config, &output), -EEXIST);
	}
	g_file_get_contents(path, &contents, NULL, NULL);
	assert_string_equal(contents, "precious");
}

static void rotation_leaves_another_programs_zstd_file_alone(void **state)
{
	struct output_config config = { .recording = path,
					.budget_bytes = OUTPUT_MIN_BUDGET_BYTES };
	char packed[64];
	struct output *output;

	g_file_set_contents(path, packed,
			    (gssize)ZSTD_compress(packed, sizeof(packed), "precious", 8, 1), NULL);
	assert_int_equal(output_open(&config, &output), -EEXIST);
}

static void a_watch_that_never_started_leaves_no_file(void **state)
{
	struct output *output;

	assert_int_equal(output_open(&(struct output_config){ .recording = path }, &output), 0);
	output_close(output);
	assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
}

static int write_for_ever(void *arg, const char *bytes, size_t length)
{
	return pause();
}

static void waiting_for_a_hung_disk_gives_up(void **state)
{
	struct writer_config config = { .write = write_for_ever };
	g_autoptr(GString) record = g_string_new("{}\n");
	struct writer *writer;

	assert_int_equal(writer_start(&config, &writer), 0);
	writer_put(writer, record, false);
	assert_false(writer_wait(writer));
	assert_false(writer_finish(writer));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_record_is_written_or_counted),
		TEST(a_blocked_stream_holds_up_neither_the_recording_nor_the_end),
		TEST(waiting_for_a_hung_disk_gives_up),
		TEST(a_reader_that_leaves_is_noticed_and_is_no_failure),
		TEST(what_was_printed_has_been_recorded),
		TEST(a_recording_resumes_whole_after_a_full_disk),
		TEST(a_recording_without_its_end_fails_even_if_the_stream_is_blocked),
		TEST(rotation_keeps_the_newest_stalls_within_the_budget),
		TEST(a_restart_with_rotation_keeps_the_earlier_recording),
		TEST(another_file_or_a_link_is_never_replaced),
		TEST(rotation_leaves_another_programs_zstd_file_alone),
		TEST(a_watch_that_never_started_leaves_no_file),
	};

	/* As the tool does. A lowered limit also holds for standard error, if that is a file. */
	signal(SIGXFSZ, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
