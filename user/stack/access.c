/* What a runtime's reader may ask of a space. */
#include <errno.h>
#include <sys/uio.h>

#include "stack/ranges.h"
#include "stack/space_private.h"

#define PIECES_PER_CALL 256

static int read_batch(struct space *space, const struct space_piece *pieces, unsigned int count)
{
	struct iovec ours[PIECES_PER_CALL], theirs[PIECES_PER_CALL];
	size_t total = 0;
	ssize_t copied;

	for (unsigned int i = 0; i < count; i++) {
		ours[i] = (struct iovec){ pieces[i].buffer, pieces[i].size };
		theirs[i] = (struct iovec){ (void *)pieces[i].address, pieces[i].size };
		total += pieces[i].size;
	}
	copied = process_vm_readv(space->reader_tid, ours, count, theirs, count, 0);
	if (copied < 0)
		return -errno;
	return (size_t)copied == total ? 0 : -EFAULT;
}

int space_read_pieces(struct space *space, const struct space_piece *pieces, unsigned int count)
{
	int err = space->retired ? -ESRCH : space->stuck ? -EAGAIN : 0;

	for (unsigned int done = 0; !err && done < count; done += PIECES_PER_CALL)
		err = read_batch(space, pieces + done, MIN(count - done, PIECES_PER_CALL));
	return err;
}

int space_read(struct space *space, uint64_t address, void *buffer, size_t size)
{
	return space_read_pieces(space, &(struct space_piece){ address, buffer, size }, 1);
}

int space_symbol(struct space *space, uint64_t near, const char *name, uint64_t *address,
		 uint64_t *size)
{
	struct symbol symbol;
	int err = layout_symbol(&space->layout, near, name, &symbol);

	if (err == -EAGAIN)
		space->runtime.unsure = true;
	if (err)
		return err;
	*address = symbol.address;
	if (size)
		*size = symbol.size;
	return 0;
}

int space_mapping(struct space *space, uint64_t address, uint64_t *start, uint64_t *end)
{
	const struct range *bounds = ranges_find(space->layout.bounds, address);

	if (!bounds)
		return -ENOENT;
	*start = bounds->start;
	*end = bounds->end;
	return 0;
}

bool space_is_generated(struct space *space, uint64_t address)
{
	const struct mapping *mapping = layout_find(&space->layout, address);

	return mapping && mapping_is_generated(mapping);
}

pid_t space_pid(const struct space *space)
{
	return space->pid;
}

bool space_owns(const struct space *space, const char *file, bool by_default)
{
	return space->app_roots ? own_under(space->app_roots, file) : by_default;
}

void machine_frame_push(const struct machine_frame *frame, struct stack *stack)
{
	for (unsigned int i = 0; i < frame->name_count; i++)
		stack_push(stack, frame_copy(&frame->names[i]));
}
