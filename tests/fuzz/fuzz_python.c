/*
 * The CPython reader on damaged memory. The seed is a sound interpreter that is made here, and the
 * input is a list of changes to it, with samples taken in between.
 */
#include "../unit/fake_python.h"

struct change {
	uint8_t kind;
	uint16_t where, value;
} __attribute__((packed));

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void sample(void *reader, struct capture *capture)
{
	g_clear_pointer(&capture->runtime, g_bytes_unref);
	python_runtime.capture(reader, capture);
	stack_unref(fake_merge(reader, capture));
}

/* Returns true if the change is a call for a sample. */
static bool apply(struct space *space, struct capture *capture, struct change change)
{
	size_t used = space->used - sizeof(uint64_t);
	uint64_t where = FAKE_BASE + change.where % used;
	uint64_t pointer = FAKE_BASE + (change.value % used & ~7);

	switch (change.kind % 5) {
	case 0:
		fake_write(space, where, &change.value, 1);
		return false;
	case 1:
		fake_write(space, where & ~7, &pointer, sizeof(pointer));
		return false;
	case 2:
		fake_write(space, where & ~7, &(int64_t){ (int16_t)change.value }, sizeof(int64_t));
		return false;
	case 3:
		capture->regs[change.where % CAPTURE_FP] = pointer;
		capture->late = change.where & 1;
		return false;
	default:
		return true;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum {
		SAMPLES_MAX = 4
	};
	static struct space space;
	struct capture capture;
	void *reader = NULL;
	unsigned int samples = 0;

	fake_start(&space, size ? *data % G_N_ELEMENTS(fake_versions) : 0);
	fake_call(&space, "<module>", "/srv/app.py");
	fake_call(&space, "decode", "/usr/lib/python3.11/json/decoder.py");
	if (space.at.minor < 11)
		fake_define(&space, space.codes[1], "JSONDecoder.decode");
	capture = fake_capture(&space);
	for (size_t at = 1; samples < SAMPLES_MAX; at += sizeof(struct change)) {
		bool last = at + sizeof(struct change) > size;
		g_autofree char *version = NULL;

		if (!last && !apply(&space, &capture, *(const struct change *)(data + at)))
			continue;
		if (reader || !python_runtime.open(&space, &reader, &version))
			sample(reader, &capture);
		samples = last ? SAMPLES_MAX : samples + 1;
	}
	if (reader)
		python_runtime.close(reader);
	capture_clear(&capture);
	return 0;
}
