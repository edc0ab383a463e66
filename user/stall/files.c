#include "stall/files.h"

#include <arpa/inet.h>
#include <poll.h>

GArray *poll_set_parse(const struct probe_wait *wait, const void *bytes, size_t size)
{
	GArray *set = g_array_new(FALSE, FALSE, sizeof(struct pollfd));

	if (wait->kind == PROBE_POLL)
		g_array_append_vals(set, bytes, size / sizeof(struct pollfd));
	else
		poll_set_add_bits(set, bytes, size, wait->count, POLLIN);
	return set;
}

void poll_set_add_bits(GArray *set, const uint8_t *bits, size_t size, size_t count, short events)
{
	for (size_t fd = 0; fd < MIN(count, size * 8); fd++) {
		struct pollfd entry = { .fd = fd, .events = events };

		if (bits[fd / 8] >> fd % 8 & 1)
			g_array_append_val(set, entry);
	}
}

GArray *poll_set_below(size_t count)
{
	GArray *set = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
	uint8_t all[FD_SETSIZE / 8];

	memset(all, 0xff, sizeof(all));
	poll_set_add_bits(set, all, sizeof(all), count, POLLIN);
	return set;
}

static GHashTable *events_by_fd(const GArray *poll_set)
{
	GHashTable *table = g_hash_table_new(NULL, NULL);

	for (unsigned int i = 0; poll_set && i < poll_set->len; i++) {
		const struct pollfd *entry = &g_array_index(poll_set, struct pollfd, i);
		void *fd = GINT_TO_POINTER(entry->fd);
		int events = GPOINTER_TO_INT(g_hash_table_lookup(table, fd)) | entry->events;

		g_hash_table_insert(table, fd, GINT_TO_POINTER(events | POLLHUP));
	}
	return table;
}

/* Nothing lists what an io_uring waits for, so it is taken to serve all its process's sockets. */
static bool ring_may_watch(const struct probe_file *file, const struct probe_wait *wait)
{
	return wait->kind == PROBE_IO_URING && (file_is_socket(file) || file->file == wait->file);
}

void files_keep_watched(GArray *files, const struct probe_wait *wait, const GArray *poll_set)
{
	g_autoptr(GHashTable) polled = events_by_fd(poll_set);
	unsigned int kept = 0;

	for (unsigned int i = 0; i < files->len; i++) {
		struct probe_file file = g_array_index(files, struct probe_file, i);

		if (poll_set)
			file.events = (uint16_t)GPOINTER_TO_INT(
				g_hash_table_lookup(polled, GINT_TO_POINTER(file.fd)));
		else if (ring_may_watch(&file, wait))
			file.events = POLLIN;
		if (file.events || (file.flags & PROBE_FILE_WATCHED))
			g_array_index(files, struct probe_file, kept++) = file;
	}
	g_array_set_size(files, kept);
}

bool file_is_socket(const struct probe_file *file)
{
	return file->type >= PROBE_FILE_TCP && file->type <= PROBE_FILE_SOCKET;
}

static bool has_input(const struct probe_file *file)
{
	return (file->events & POLLIN) && (file->pending || (file->flags & PROBE_FILE_HUNG_UP));
}

bool file_is_ready(const struct probe_file *file)
{
	return has_input(file) || ((file->events & POLLOUT) && (file->flags & PROBE_FILE_HAS_ROOM));
}

char *file_socket_name(const struct probe_file *file, const char *unix_path)
{
	bool ipv6 = file->flags & PROBE_FILE_IPV6;
	const uint8_t *bytes = file->address;
	char address[INET6_ADDRSTRLEN];
	struct in6_addr whole;

	if (file->type == PROBE_FILE_UNIX && unix_path && *unix_path)
		return g_strconcat("unix ", unix_path, NULL);
	if (file->type == PROBE_FILE_UNIX)
		return g_strdup_printf("unix socket:[%llu]", file->inode);
	if (file->type != PROBE_FILE_TCP && file->type != PROBE_FILE_UDP)
		return NULL;

	memcpy(&whole, bytes, sizeof(whole));
	if (ipv6 && IN6_IS_ADDR_V4MAPPED(&whole)) {
		ipv6 = false;
		bytes += 12;
	}
	inet_ntop(ipv6 ? AF_INET6 : AF_INET, bytes, address, sizeof(address));
	return g_strdup_printf("%s %s%s%s%s:%u", file->type == PROBE_FILE_TCP ? "tcp" : "udp",
			       file->peer_port ? "" : "listening on ", ipv6 ? "[" : "", address,
			       ipv6 ? "]" : "", file->peer_port ?: file->port);
}

bool files_have(const GArray *files, enum probe_file_flag flag)
{
	for_each_file(file, files)
		if (file->flags & flag)
			return true;
	return false;
}

bool files_serve(const GArray *files)
{
	unsigned int connections = 0;

	for_each_file(file, files) {
		/* A bound datagram socket with no peer is to UDP what a listener is to TCP. */
		if (file->type == PROBE_FILE_UDP && file->port && !file->peer_port)
			return true;
		/* An accepted Unix socket has its listener's name, and half of a pair has none. */
		connections += (file->type == PROBE_FILE_TCP && file->peer_port) ||
			       (file->type == PROBE_FILE_UNIX && (file->flags & PROBE_FILE_NAMED));
	}
	return connections > 1 || files_have(files, PROBE_FILE_LISTENS);
}

const struct probe_file *files_anchor(const GArray *files)
{
	const struct probe_file *anchor = NULL;

	for_each_file(file, files) {
		if (file->flags & PROBE_FILE_LISTENS)
			return file;
		/* Connections come and go, but a loop keeps its wake-up descriptor. */
		if (!anchor && (!file_is_socket(file) || (file->flags & PROBE_FILE_PAIRED)))
			anchor = file;
	}
	return files_serve(files) ? anchor : NULL;
}

bool files_include(const GArray *files, uint64_t wanted)
{
	for_each_file(file, files)
		if (file->file == wanted)
			return true;
	return false;
}

struct waiting files_waiting(const GArray *files)
{
	struct waiting waiting = {};
	unsigned int longest = 0;

	for_each_file(file, files) {
		if (file->type == PROBE_FILE_IO_URING) {
			waiting.ready += file->pending;
		} else if (!(file->flags & PROBE_FILE_LISTENS)) {
			waiting.ready += has_input(file);
		} else {
			waiting.queued += file->pending;
			if (file->pending > longest) {
				longest = file->pending;
				waiting.port = file->port;
			}
		}
	}
	return waiting;
}
