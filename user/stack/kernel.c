#include "stack/kernel.h"

#include "stack/demangle.h"
#include "stack/job.h"
#include "stack/kallsyms.h"
#include "stack/prefix.h"

#define MAX_CACHED_FRAMES 2048

struct kernel {
	struct job *kallsyms;
	GHashTable *frames; /* by address */
};

static void *read_symbols(void *path)
{
	return kallsyms_read(path);
}

static void free_frame(void *frame)
{
	frame_clear(frame);
	g_free(frame);
}

struct kernel *kernel_new(const char *kallsyms)
{
	static const struct job_kind reading = { read_symbols, NULL,
						 (GDestroyNotify)kallsyms_free };
	struct kernel *kernel = g_new0(struct kernel, 1);

	kernel->kallsyms = job_start(&reading, (void *)kallsyms);
	kernel->frames = g_hash_table_new_full(NULL, NULL, NULL, free_frame);
	return kernel;
}

void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	job_free(kernel->kallsyms);
	g_hash_table_unref(kernel->frames);
	g_free(kernel);
}

/* The offset is within the function: an address would give away where the kernel was loaded. */
static const struct frame *name_address(struct kernel *kernel, uint64_t address)
{
	struct frame *frame = g_hash_table_lookup(kernel->frames, (void *)address);
	g_autofree char *name = NULL;
	uint64_t start;

	if (frame)
		return frame;
	frame = g_new0(struct frame, 1);
	frame->lang = LANG_KERNEL;
	frame->module = frame_string("[kernel]");
	name = kallsyms_find(job_result(kernel->kallsyms), address, &start);
	frame->function = demangle(name);
	frame->offset = name ? address - start : 0;
	if (g_hash_table_size(kernel->frames) == MAX_CACHED_FRAMES)
		g_hash_table_remove_all(kernel->frames);
	g_hash_table_insert(kernel->frames, (void *)address, frame);
	return frame;
}

/* A probe that was loaded after the symbols were read has no name. */
static bool is_tracing(const char *function)
{
	static const char *const prefixes[] = { "bpf_", "__bpf_", "__traceiter_", "perf_trace_",
						NULL };

	return !function || prefix_skip(function, prefixes);
}

void kernel_push(struct kernel *kernel, const struct capture *capture, struct stack *stack)
{
	unsigned int depth = MIN(capture->kernel_depth, CAPTURE_KERNEL_DEPTH);
	bool in_probe = true;

	if (depth == 0 || !job_wait(kernel->kallsyms) || !job_result(kernel->kallsyms))
		return;
	for (unsigned int i = 0; i < depth; i++) {
		/* A return address can be the first byte after its function. */
		const struct frame *frame = name_address(kernel, capture->kernel[i] - (i > 0));

		in_probe = in_probe && is_tracing(frame->function);
		if (!in_probe)
			stack_push(stack, frame_copy(frame));
	}
}
