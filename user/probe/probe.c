#include "probe/probe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/priority.h"
#include "probe/internal.h"

#define SLOTS_BYTES (PROBE_MAX_THREADS * sizeof(struct probe_thread))

/* libbpf's own account of a failure runs to pages, so it is shown on request only. */
static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && getenv("LOOPWATCH_DEBUG") ? vfprintf(stderr, format, args) :
								    0;
}

static int attach(struct probe *probe, const struct probe_options *options)
{
	struct loops_bpf *bpf = probe->bpf = loops_bpf__open();
	struct bpf_program *program;

	if (!bpf)
		return -errno;
	bpf->rodata->own_pid = getpid();
	bpf->rodata->offer_candidates = options->offer_candidates;
	bpf->rodata->everyone = options->everyone;
	bpf_object__for_each_program(program, bpf->obj)
		if (bpf_program__expected_attach_type(program) == BPF_TRACE_ITER)
			bpf_program__set_autoattach(program, false);
	return loops_bpf__load(bpf) ?: inspect_calibrate(probe) ?: loops_bpf__attach(bpf);
}

static bool hook_is_forced(const char *name)
{
	return !g_strcmp0(getenv("LOOPWATCH_HOOK"), name);
}

static int explain(int err)
{
	if (err == -EPERM && geteuid())
		return diag_error(err, "cannot load probes: not permitted. Run it with sudo.");
	if (err == -EPERM)
		return diag_error(
			err,
			"cannot load probes: not permitted. Run it with CAP_BPF and CAP_PERFMON, outside any user namespace or seccomp filter that forbids bpf().");
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return diag_error(
			err,
			"cannot load probes: no BTF at /sys/kernel/btf/vmlinux. Mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF.");
	return diag_error(
		err,
		"cannot load probes: %s. They need Linux 5.15 or later; set LOOPWATCH_DEBUG=1 for the kernel's reasons.",
		strerror(-err));
}

static int on_event(void *arg, void *data, size_t size)
{
	struct probe *probe = arg;

	probe->handler(data, size, probe->handler_arg);
	return 0;
}

static int map_shared(struct probe *probe)
{
	void *slots = mmap(NULL, SLOTS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(probe->bpf->maps.threads), 0);

	if (slots == MAP_FAILED)
		return -errno;
	probe->slots = slots;
	probe->ring = ring_buffer__new(bpf_map__fd(probe->bpf->maps.events), on_event, probe, NULL);
	return probe->ring ? 0 : -errno;
}

int probe_open(const struct probe_options *options, struct probe **out)
{
	struct probe *probe = g_new0(struct probe, 1);
	int err;

	lock_init(&probe->query_lock);
	libbpf_set_print(print_libbpf);
	err = attach(probe, options) ?: map_shared(probe);
	if (!err && hook_is_forced("fentry"))
		err = probe_hand_over(probe, PROBE_FENTRY);
	if (err) {
		probe_close(probe);
		return explain(err);
	}
	*out = probe;
	return 0;
}

void probe_close(struct probe *probe)
{
	if (!probe)
		return;
	g_clear_pointer(&probe->hooks, g_ptr_array_unref);
	ring_buffer__free(probe->ring);
	if (probe->slots)
		munmap(probe->slots, SLOTS_BYTES);
	loops_bpf__destroy(probe->bpf);
	g_free(probe);
}

/* A kernel that forbids fentry says so before it misses this program's target, and at no cost. */
static bool fentry_is_forbidden(void)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY);
	int fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", code, G_N_ELEMENTS(code),
			       &options);

	if (fd >= 0)
		close(fd);
	return fd == -EPERM;
}

bool probe_try_fentry(struct probe *probe)
{
	if (hook_is_forced("fentry") || hook_is_forced("tracepoint"))
		return probe->hooks;
	return !fentry_is_forbidden() && !probe_hand_over(probe, PROBE_FENTRY);
}

void probe_settle_in(struct probe *probe)
{
	if (!probe_try_fentry(probe))
		probe_hand_over(probe, PROBE_CALL_EVENTS);
}

int probe_run(const struct bpf_program *program, uint64_t argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

	return bpf_prog_test_run_opts(bpf_program__fd(program), &run) ?: (int)run.retval;
}

int probe_target_get(struct probe *probe, pid_t pid, struct probe_target *target)
{
	return bpf_map_lookup_elem(bpf_map__fd(probe->bpf->maps.targets), &pid, target);
}

int probe_target_set(struct probe *probe, pid_t pid, int pidfd, struct probe_target target)
{
	int map = bpf_map__fd(probe->bpf->maps.targets), err;
	struct pollfd exited = { .fd = pidfd, .events = POLLIN };
	struct probe_target known;

	target.image = probe_target_get(probe, pid, &known) ? clock_now_ns() : known.image;
	err = bpf_map_update_elem(map, &pid, &target, BPF_ANY);
	if (err) {
		__atomic_fetch_add(&probe->bpf->bss->losses[PROBE_LOST_PROCESSES], 1,
				   __ATOMIC_RELAXED);
		return err;
	}
	/* If it exited first, the probes will not remove it before its PID is used again. */
	if (poll(&exited, 1, 0) > 0) {
		bpf_map_delete_elem(map, &pid);
		return -ESRCH;
	}
	return 0;
}

int probe_events_fd(const struct probe *probe)
{
	return bpf_map__fd(probe->bpf->maps.events);
}

void probe_drain(struct probe *probe, probe_event_handler *handler, void *arg)
{
	probe->handler = handler;
	probe->handler_arg = arg;
	ring_buffer__consume(probe->ring);
}

void probe_park(struct probe *probe)
{
	__atomic_store_n(&probe->bpf->bss->watchdog_parked, true, __ATOMIC_SEQ_CST);
}

bool probe_is_parked(const struct probe *probe)
{
	return __atomic_load_n(&probe->bpf->bss->watchdog_parked, __ATOMIC_SEQ_CST);
}

struct probe_thread *probe_slot(struct probe *probe, uint32_t index)
{
	return &probe->slots[index];
}

void probe_slot_release(struct probe *probe, uint32_t index)
{
	probe->slots[index] = (struct probe_thread){};
	bpf_map_update_elem(bpf_map__fd(probe->bpf->maps.free_slots), NULL, &index, BPF_ANY);
}

uint64_t probe_lost(const struct probe *probe, enum probe_loss loss)
{
	return __atomic_load_n(&probe->bpf->bss->losses[loss], __ATOMIC_RELAXED);
}

int64_t probe_clock_offset_ns(const struct probe *probe)
{
	return probe->bpf->bss->clock_offset_ns;
}
