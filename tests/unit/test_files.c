#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <sys/epoll.h>

#include "stall/spin.h"

#define FILES(...)                                     \
	files_of((struct probe_file[]){ __VA_ARGS__ }, \
		 sizeof((struct probe_file[]){ __VA_ARGS__ }) / sizeof(struct probe_file))

static const struct probe_file listener = { .fd = 3,
					    .type = PROBE_FILE_TCP,
					    .flags = PROBE_FILE_LISTENS,
					    .port = 80,
					    .events = EPOLLIN,
					    .pending = 37 };
static const struct probe_file client = { .fd = 4,
					  .type = PROBE_FILE_TCP,
					  .flags = PROBE_FILE_HAS_ROOM,
					  .peer_port = 9,
					  .events = EPOLLIN };
static const struct probe_file waker = {
	.fd = 5, .type = PROBE_FILE_UNIX, .flags = PROBE_FILE_PAIRED, .events = EPOLLIN
};

static GArray *files_of(const struct probe_file *files, size_t count)
{
	return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(*files)), files, count);
}

static void one_connection_does_not_make_a_server(void **state)
{
	g_autoptr(GArray) backend = FILES(client, waker);
	g_autoptr(GArray) worker = FILES(client, client);
	g_autoptr(GArray) acceptor = FILES(listener);

	assert_false(files_serve(backend));
	assert_true(files_serve(worker));
	assert_true(files_serve(acceptor));
}

static void only_descriptors_with_input_are_held_up(void **state)
{
	g_autoptr(GArray) files = FILES(listener, client, client);
	struct waiting waiting;

	g_array_index(files, struct probe_file, 2).pending = 100;
	waiting = files_waiting(files);

	assert_int_equal(waiting.ready, 1);
	assert_int_equal(waiting.queued, 37);
	assert_int_equal(waiting.port, 80);
}

static void mapped_address_reads_as_ipv4(void **state)
{
	struct probe_file file = { .type = PROBE_FILE_TCP,
				   .flags = PROBE_FILE_IPV6,
				   .peer_port = 5432,
				   .address = { [15] = 1 } };
	g_autofree char *ipv6 = file_socket_name(&file, NULL), *ipv4 = NULL;

	file.address[10] = file.address[11] = 0xff;
	file.address[12] = 127;
	ipv4 = file_socket_name(&file, NULL);

	assert_string_equal(ipv6, "tcp [::1]:5432");
	assert_string_equal(ipv4, "tcp 127.0.0.1:5432");
}

/* The last verdict of ten looks, between which the file at `moving` is served. */
static enum spin_verdict look(struct spin_detector *detector, GArray *files, int moving)
{
	enum spin_verdict verdict = SPIN_NONE;

	for (uint64_t now_ns = 1; now_ns <= 10; now_ns++) {
		if (moving >= 0)
			g_array_index(files, struct probe_file, moving).progress++;
		verdict = spin_observe(detector, files, now_ns);
	}
	return verdict;
}

static void spin_lasts_until_its_own_descriptor_is_served(void **state)
{
	g_autoptr(GArray) files = FILES(listener, client);
	struct spin_detector detector = {};

	assert_int_equal(look(&detector, files, -1), SPIN_FOUND);
	assert_int_equal(detector.stuck.fd, listener.fd);
	assert_int_equal(detector.since_ns, 1);
	assert_int_equal(look(&detector, files, 1), SPIN_FOUND);
	assert_int_equal(look(&detector, files, 0), SPIN_NONE);
}

static void busy_server_with_a_backlog_is_no_spin(void **state)
{
	g_autoptr(GArray) files = FILES(listener, client);
	struct spin_detector detector = {};

	assert_int_equal(look(&detector, files, 1), SPIN_NONE);
}

static void edge_triggered_descriptor_cannot_spin(void **state)
{
	g_autoptr(GArray) files = FILES(client);
	struct spin_detector detector = {};

	g_array_index(files, struct probe_file, 0).events = EPOLLOUT | EPOLLET;
	assert_int_equal(look(&detector, files, -1), SPIN_NONE);
	g_array_index(files, struct probe_file, 0).events = EPOLLOUT;
	assert_int_equal(look(&detector, files, -1), SPIN_FOUND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_connection_does_not_make_a_server),
		cmocka_unit_test(only_descriptors_with_input_are_held_up),
		cmocka_unit_test(mapped_address_reads_as_ipv4),
		cmocka_unit_test(spin_lasts_until_its_own_descriptor_is_served),
		cmocka_unit_test(busy_server_with_a_backlog_is_no_spin),
		cmocka_unit_test(edge_triggered_descriptor_cannot_spin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
