/* Files that are damaged, cut short while they are read, or no files at all. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf_readers.h"
#include "stack/file.h"

#define CODE_END (64 << 10)
#define STRIDE 257
#define HUGE_BYTES (2UL * ELF_MAX_TABLE_BYTES)

/* A scratch directory with a copy of this program. */
struct fixture {
	char *dir_path;
	int dir;
	int fd;
	char *image;
	size_t size;
	size_t loaded_size;
	struct findings intact;
};

static void restore(const struct fixture *f)
{
	assert_int_equal(pwrite(f->fd, f->image, f->size, 0), f->size);
}

static void damage(const struct fixture *f, GRand *chance, size_t start, size_t end, int bytes)
{
	restore(f);
	while (bytes-- > 0) {
		uint8_t byte = g_rand_int(chance);

		assert_int_equal(pwrite(f->fd, &byte, 1, g_rand_int_range(chance, start, end)), 1);
	}
}

static void damage_outside_the_loaded_part_costs_no_callers(void **state)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);
	const struct fixture *f = *state;
	size_t section_headers = ((Elf64_Ehdr *)f->image)->e_shoff;

	for (int round = 0; round < 60; round++) {
		damage(f, chance, round % 2 ? section_headers : f->loaded_size, f->size, 50);
		assert_int_equal(read_everything(f->fd, CODE_END, STRIDE).rows, f->intact.rows);
	}
}

static void a_truncated_file_costs_only_names(void **state)
{
	const struct fixture *f = *state;
	struct findings findings;

	assert_int_equal(ftruncate(f->fd, f->loaded_size), 0);
	findings = read_everything(f->fd, CODE_END, STRIDE);
	assert_int_equal(findings.rows, f->intact.rows);
	assert_int_equal(findings.names + findings.lines, 0);
}

static void damage_anywhere_is_survived(void **state)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(2);
	const struct fixture *f = *state;
	unsigned int names = 0;

	for (int round = 0; round < 100; round++) {
		damage(f, chance, 0, round % 2 ? f->size : 1024, round % 2 ? 2000 : 8);
		names += read_everything(f->fd, CODE_END, STRIDE).names;
	}
	assert_true(names > 0);
}

static void a_file_cut_short_under_its_reader_raises_no_signal(void **state)
{
	const struct fixture *f = *state;
	struct place *place = place_new(f->fd, "/nonexistent/module", NULL);
	struct source *source = source_open(place);

	assert_non_null(source);
	assert_int_equal(ftruncate(f->fd, 0), 0);
	for (struct frame frame = { 0 }; frame.offset < CODE_END; frame.offset += STRIDE) {
		struct stack *frames = source_frames(source, &frame);

		assert_true(!frames || !frames->frames[0].line);
		stack_unref(frames);
	}
	source_close(source);
	place_unref(place);
}

/* A hole at the end of the file makes any claim true. */
static struct findings read_within_the_limit(const struct fixture *f)
{
	struct findings findings;
	struct rusage usage;

	restore(f);
	assert_int_equal(ftruncate(f->fd, f->size + HUGE_BYTES), 0);
	findings = read_everything(f->fd, CODE_END, STRIDE);
	getrusage(RUSAGE_SELF, &usage);
	assert_in_range(usage.ru_maxrss * 1024, 0, ELF_MAX_TABLE_BYTES);
	return findings;
}

static void no_section_is_read_for_claiming_to_be_huge(void **state)
{
	const struct fixture *f = *state;
	const Elf64_Ehdr *header = (Elf64_Ehdr *)f->image;
	Elf64_Shdr *sections = (Elf64_Shdr *)(f->image + header->e_shoff);
	const Elf64_Shdr *names = &sections[header->e_shstrndx];
	static const char unneeded[] = ".debug_aranges", link[sizeof(unneeded)] = ".gnu_debuglink";

	memcpy(memmem(f->image + names->sh_offset, names->sh_size, unneeded, sizeof(unneeded)),
	       link, sizeof(link));
	for (Elf64_Shdr *section = sections + 1; section < sections + header->e_shnum; section++) {
		uint64_t size = section->sh_size;

		section->sh_size = HUGE_BYTES;
		assert_int_equal(read_within_the_limit(f).rows, f->intact.rows);
		section->sh_size = size;
	}
}

static void nor_is_a_segment_of_notes(void **state)
{
	const struct fixture *f = *state;
	Elf64_Ehdr *header = (Elf64_Ehdr *)f->image;
	Elf64_Phdr *segments = (Elf64_Phdr *)(f->image + header->e_phoff);

	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	for (int i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_NOTE)
			segments[i].p_filesz = HUGE_BYTES;
	assert_int_equal(read_within_the_limit(f).rows, f->intact.rows);
}

static void a_file_with_millions_of_headers_is_refused(void **state)
{
	const struct fixture *f = *state;
	Elf64_Ehdr *header = (Elf64_Ehdr *)f->image, intact = *header;
	Elf64_Shdr *counts = (Elf64_Shdr *)(f->image + header->e_shoff);

	counts->sh_size = counts->sh_info = HUGE_BYTES / sizeof(Elf64_Shdr);
	header->e_shnum = 0;
	assert_int_equal(read_within_the_limit(f).rows, 0);
	*header = intact;
	header->e_phnum = PN_XNUM;
	assert_int_equal(read_within_the_limit(f).rows, 0);
}

static void only_regular_files_are_opened(void **state)
{
	const struct fixture *f = *state;

	assert_int_equal(mkfifoat(f->dir, "other", 0600), 0);
	assert_true(file_open(f->dir, "other") < 0);
	assert_true(file_open(f->dir, ".") < 0);
	assert_true(file_open(AT_FDCWD, "/dev/null") < 0);
	assert_true(file_open(AT_FDCWD, "/proc/self/status") < 0);
}

static void a_link_stays_within_its_root(void **state)
{
	const struct fixture *f = *state;
	g_autofree char *outside = g_build_filename(f->dir_path, "copy", NULL);

	assert_int_equal(symlinkat("/../copy", f->dir, "other"), 0);
	assert_int_equal(close(file_open(f->dir, "/other")), 0);
	assert_true(file_open(f->dir, outside) < 0);
}

static int set_up(void **state)
{
	struct fixture *f = *state = g_new0(struct fixture, 1);
	const Elf64_Ehdr *header;
	const Elf64_Phdr *segments;

	assert_true(g_file_get_contents("/proc/self/exe", &f->image, &f->size, NULL));
	header = (const Elf64_Ehdr *)f->image;
	segments = (const Elf64_Phdr *)(f->image + header->e_phoff);
	for (int i = 0; i < header->e_phnum; i++)
		f->loaded_size = MAX(f->loaded_size, segments[i].p_offset + segments[i].p_filesz);

	f->dir_path = g_dir_make_tmp(NULL, NULL);
	f->dir = open(f->dir_path, O_PATH | O_CLOEXEC);
	f->fd = openat(f->dir, "copy", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	restore(f);
	f->intact = read_everything(f->fd, CODE_END, STRIDE);
	return f->intact.rows && f->intact.names && f->intact.lines ? 0 : -1;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	unlinkat(f->dir, "copy", 0);
	unlinkat(f->dir, "other", 0);
	g_rmdir(f->dir_path);
	close(f->fd);
	close(f->dir);
	g_free(f->dir_path);
	g_free(f->image);
	g_free(f);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(damage_outside_the_loaded_part_costs_no_callers),
		TEST(a_truncated_file_costs_only_names),
		TEST(damage_anywhere_is_survived),
		TEST(a_file_cut_short_under_its_reader_raises_no_signal),
		TEST(no_section_is_read_for_claiming_to_be_huge),
		TEST(nor_is_a_segment_of_notes),
		TEST(a_file_with_millions_of_headers_is_refused),
		TEST(only_regular_files_are_opened),
		TEST(a_link_stays_within_its_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
