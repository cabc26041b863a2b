/*
 * A plugin for QEMU that counts what a guest with one CPU executes between two marks.
 *
 * For each marked stretch, it appends lines of an address and a count, both in hex, to the file
 * that its first argument names. With a second argument it counts every instruction, and without
 * one only system calls, barriers and divisions.
 *
 * The compiler's command line defines INTERFACE, the two marks, and the addresses USER, SYSCALL,
 * BARRIER, DIVISION and UNKNOWN, which stand for more than one. QEMU's header is often not
 * installed, so the few declarations are here. They hold for versions 1 to 7 of the interface.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LAST_KNOWN_INTERFACE 7
#define MAX_SITES (1 << 22)
#define PAGE 4096

struct block;
struct instruction;
struct qemu {
	const char *target;
	int oldest_interface, interface;
};

#if INTERFACE < 7
#define TRANSLATION_PARAMETERS uint64_t id, struct block *block
#else
#define TRANSLATION_PARAMETERS struct block *block, void *unused
#endif

/* Before version 7 it has no third parameter, and never looks at one. */
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(TRANSLATION_PARAMETERS), void *);
size_t qemu_plugin_tb_n_insns(const struct block *);
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t index);
uint64_t qemu_plugin_insn_vaddr(const struct instruction *);
void *qemu_plugin_insn_haddr(const struct instruction *);
size_t qemu_plugin_insn_size(const struct instruction *);
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *, void (*)(unsigned cpu, void *), int flags, void *);
void qemu_plugin_register_vcpu_insn_exec_inline(struct instruction *, int operation, void *counter, uint64_t step);

int qemu_plugin_version = INTERFACE;

static struct site {
	uint64_t address, count;
} sites[MAX_SITES] = { { UNKNOWN, 0 } };
static uint32_t sites_used = 1;
/* A hash table of places in `sites`. Zero is free. */
static uint32_t places[2 * MAX_SITES];

static FILE *output;
static bool counts_all;
/* Several workers may be between their marks at once. */
static int depth;

static uint64_t *counter_of(uint64_t address)
{
	size_t slot = (address * 0x9e3779b97f4a7c15 >> 32) % (2 * MAX_SITES);

	while (places[slot] && sites[places[slot]].address != address)
		slot = (slot + 1) % (2 * MAX_SITES);
	if (!places[slot] && sites_used < MAX_SITES) {
		sites[sites_used].address = address;
		places[slot] = sites_used++;
	}
	return &sites[places[slot]].count;
}

static void begin(unsigned cpu, void *unused)
{
	if (depth++ == 0)
		for (uint32_t place = 0; place < sites_used; place++)
			sites[place].count = 0;
}

static void end(unsigned cpu, void *unused)
{
	if (depth == 0 || --depth > 0)
		return;
	for (uint32_t place = 0; place < sites_used; place++)
		if (sites[place].count)
			fprintf(output, "%" PRIx64 " %" PRIx64 "\n", sites[place].address, sites[place].count);
	fflush(output);
}

#if INTERFACE == 1
static void count(struct instruction *instruction, uint64_t address)
{
	qemu_plugin_register_vcpu_insn_exec_inline(instruction, 0, counter_of(address), 1);
}
#else
static void add_one(unsigned cpu, void *counter)
{
	++*(uint64_t *)counter;
}

static void count(struct instruction *instruction, uint64_t address)
{
	qemu_plugin_register_vcpu_insn_exec_cb(instruction, add_one, 0, counter_of(address));
}
#endif

static bool is(const struct instruction *instruction, const void *bytes, size_t size)
{
	const void *own = qemu_plugin_insn_haddr(instruction);

	return own && qemu_plugin_insn_size(instruction) == size &&
	       qemu_plugin_insn_vaddr(instruction) % PAGE + size <= PAGE && !memcmp(own, bytes, size);
}

static bool is_mark(const struct instruction *instruction, uint32_t mark)
{
	const uint8_t nop[] = { 0x0f, 0x1f, 0x84, 0x00, mark & 255, mark >> 8 & 255, mark >> 16 & 255, mark >> 24 };

	return is(instruction, nop, sizeof nop);
}

/* Gives BARRIER for a locked instruction or a fence, DIVISION, or else UNKNOWN. */
static uint64_t kind_of(const struct instruction *instruction, bool is_kernel)
{
	const uint8_t *byte = qemu_plugin_insn_haddr(instruction);
	size_t size = qemu_plugin_insn_size(instruction);
	size_t in_page = PAGE - qemu_plugin_insn_vaddr(instruction) % PAGE;
	uint8_t code[3] = { 0 };

	if (!byte)
		return UNKNOWN;
	/* Only the kernel's next page is the next in memory too. */
	if (!is_kernel && size > in_page)
		size = in_page;
	for (; size && (*byte >> 4 == 4 || memchr("\xf0\xf2\xf3\x2e\x3e\x64\x65\x66\x67", *byte, 9)); byte++, size--)
		if (*byte == 0xf0)
			return BARRIER;
	memcpy(code, byte, size < 3 ? size : 3);
	/* xchg with memory is locked without a prefix. */
	if ((code[0] == 0x86 || code[0] == 0x87) && code[1] < 0xc0)
		return BARRIER;
	/* lfence, mfence and sfence. */
	if (code[0] == 0x0f && code[1] == 0xae && code[2] >= 0xe8)
		return BARRIER;
	/* div and idiv, and those of SSE. */
	if ((code[0] == 0xf6 || code[0] == 0xf7) && (code[1] >> 3 & 7) >= 6)
		return DIVISION;
	return code[0] == 0x0f && code[1] == 0x5e ? DIVISION : UNKNOWN;
}

static void translate(TRANSLATION_PARAMETERS)
{
	for (size_t index = 0; index < qemu_plugin_tb_n_insns(block); index++) {
		struct instruction *instruction = qemu_plugin_tb_get_insn(block, index);
		uint64_t address = qemu_plugin_insn_vaddr(instruction);
		bool is_kernel = address >> 63;
		uint64_t kind = kind_of(instruction, is_kernel);

		if (counts_all)
			count(instruction, is_kernel ? address : USER);
		if (kind != UNKNOWN)
			count(instruction, kind);
		if (is_kernel)
			continue;
		if (is(instruction, "\x0f\x05", 2))
			count(instruction, SYSCALL);
		if (is_mark(instruction, BEGIN))
			qemu_plugin_register_vcpu_insn_exec_cb(instruction, begin, 0, NULL);
		if (is_mark(instruction, END))
			qemu_plugin_register_vcpu_insn_exec_cb(instruction, end, 0, NULL);
	}
}

int qemu_plugin_install(uint64_t id, const struct qemu *qemu, int argc, char **argv)
{
	if (qemu->interface > LAST_KNOWN_INTERFACE)
		return 1;
	/* Without arguments, it was loaded only to see whether it can be. */
	if (argc == 0) {
		puts("loaded");
		fflush(stdout);
		_exit(0);
	}
	counts_all = argc > 1;
	output = fopen(strchr(argv[0], '=') + 1, "a");
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate, NULL);
	return !output;
}
