#include "probe/netns.h"

#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/procfs.h"

struct destination {
	int netns_fd;
	int protocol;
};

typedef void message_reader(const struct nlmsghdr *message, void *arg);

static int connect_here(int protocol)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);

	return fd < 0 ? -errno : fd;
}

static void *connect_there(void *arg)
{
	const struct destination *destination = arg;

	if (setns(destination->netns_fd, CLONE_NEWNET))
		return GINT_TO_POINTER(-errno);
	return GINT_TO_POINTER(connect_here(destination->protocol));
}

static int connect_to(int netns_fd, int protocol)
{
	struct destination destination = { netns_fd, protocol };
	struct stat st;

	if (fstat(netns_fd, &st))
		return -errno;
	if (st.st_ino == procfs_inode(getpid(), "ns/net"))
		return connect_here(protocol);
	/* On a thread of its own, so that none of ours can be left in there. */
	return GPOINTER_TO_INT(g_thread_join(g_thread_new("netns", connect_there, &destination)));
}

int netns_connect(int netns_fd)
{
	return connect_to(netns_fd, NETLINK_SOCK_DIAG);
}

static int receive(int connection, message_reader *reader, void *arg)
{
	struct nlmsghdr buffer[8192 / sizeof(struct nlmsghdr)];

	for (;;) {
		ssize_t left = TEMP_FAILURE_RETRY(recv(connection, buffer, sizeof(buffer), 0));
		const struct nlmsghdr *message = buffer;

		if (left < 0)
			return -errno;
		for (; NLMSG_OK(message, left); message = NLMSG_NEXT(message, left)) {
			/* Both start with 0 or -errno. */
			if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
				return *(const int *)NLMSG_DATA(message);
			reader(message, arg);
		}
	}
}

static int dump(int connection, int type, void *request, size_t size, message_reader *reader,
		void *arg)
{
	struct nlmsghdr header = { .nlmsg_len = NLMSG_LENGTH(size),
				   .nlmsg_type = type,
				   .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP };
	struct iovec parts[] = { { &header, sizeof(header) }, { request, size } };

	if (writev(connection, parts, G_N_ELEMENTS(parts)) < 0)
		return -errno;
	return receive(connection, reader, arg);
}

/* A one-byte attribute, among those that follow `size` bytes of the message. */
static bool has_flag(const struct nlmsghdr *message, size_t size, int type)
{
	const struct rtattr *attribute = (const void *)((const char *)message + NLMSG_SPACE(size));
	int left = NLMSG_PAYLOAD(message, size);

	for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left)) {
		if (attribute->rta_type == type)
			return *(const uint8_t *)RTA_DATA(attribute);
	}
	return false;
}

static void read_listener(const struct nlmsghdr *message, void *listeners)
{
	const struct inet_diag_msg *socket = NLMSG_DATA(message);
	struct netns_listener listener = {
		.inode = socket->idiag_inode,
		.family = socket->idiag_family,
		.port = ntohs(socket->id.idiag_sport),
		.v6_only = has_flag(message, sizeof(*socket), INET_DIAG_SKV6ONLY),
		.device = socket->id.idiag_if,
	};

	memcpy(listener.address, socket->id.idiag_src, sizeof(listener.address));
	g_array_append_val(listeners, listener);
}

static int list_family(int connection, int family, GArray *listeners)
{
	struct inet_diag_req_v2 request = { .sdiag_family = family,
					    .sdiag_protocol = IPPROTO_TCP,
					    .idiag_states = 1 << TCP_LISTEN };

	return dump(connection, SOCK_DIAG_BY_FAMILY, &request, sizeof(request), read_listener,
		    listeners);
}

int netns_list(int connection, GArray *listeners)
{
	int err = list_family(connection, AF_INET, listeners);

	return err ?: list_family(connection, AF_INET6, listeners);
}

static void read_rule(const struct nlmsghdr *message, void *found)
{
	*(bool *)found |= has_flag(message, sizeof(struct fib_rule_hdr), FRA_L3MDEV);
}

/* The kernel adds an l3mdev rule with the first VRF. */
bool netns_has_vrf(int netns_fd)
{
	int connection = connect_to(netns_fd, NETLINK_ROUTE);
	struct fib_rule_hdr request = { .family = AF_UNSPEC };
	bool found = false;

	if (connection < 0)
		return false;
	dump(connection, RTM_GETRULE, &request, sizeof(request), read_rule, &found);
	close(connection);
	return found;
}
