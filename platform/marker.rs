//! Marks the timed part for a plugin of QEMU, with instructions that do nothing.

/// Each is the displacement of an eight-byte NOP.
pub const BEGIN: u32 = 0x5742_0b01;
pub const END: u32 = 0x5742_0e02;

#[inline(always)]
pub fn mark<const WHICH: u32>() {
    // SAFETY: a NOP touches nothing. Aligned, it does not cross a page.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(".p2align 3", ".byte 0x0f, 0x1f, 0x84, 0x00", ".long {}", const WHICH, options(nostack, preserves_flags));
    }
}
