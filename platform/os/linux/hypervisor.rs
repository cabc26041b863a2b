//! Whether this is a guest, and whose.

#[cfg(target_arch = "x86_64")]
pub fn signature(_cpuinfo: &str) -> Option<String> {
    use std::arch::x86_64::__cpuid;
    if __cpuid(1).ecx >> 31 == 0 {
        return Some("none".into());
    }
    let leaf = __cpuid(0x4000_0000);
    let signature = [leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes).concat();
    Some(String::from_utf8_lossy(&signature).trim_end_matches('\0').into())
}

/// Nothing here proves the absence of one.
#[cfg(not(target_arch = "x86_64"))]
pub fn signature(cpuinfo: &str) -> Option<String> {
    let sources =
        ["/sys/hypervisor/type", "/sys/class/dmi/id/product_name", "/proc/device-tree/compatible"];
    sources.into_iter().filter_map(super::text::read).find_map(|name| of_board(&name, cpuinfo))
}

/// QEMU has one board for KVM and for emulation. But no real CPU has implementer 0,
/// and a timer of 62.5 MHz, which makes 125 BogoMIPS, is the emulator's own.
#[cfg(any(test, not(target_arch = "x86_64")))]
fn of_board(name: &str, cpuinfo: &str) -> Option<String> {
    let field = |name| super::text::field(cpuinfo, name);
    let is_emulator =
        field("BogoMIPS") == Some("125.00") || field("CPU implementer") == Some("0x00");
    let is_qemu = name.starts_with("linux,dummy-virt") || name.starts_with("QEMU");
    match name {
        _ if is_qemu && is_emulator => Some(crate::machine::EMULATOR_SIGNATURE.into()),
        _ if is_qemu => Some("QEMU or the like".into()),
        _ => ["xen", "KVM", "Virtual"].iter().any(|word| name.contains(word)).then(|| name.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Machine;

    fn notice(board: &str, cpuinfo: &str) -> (bool, bool) {
        let mut machine = Machine::default();
        machine.set_hypervisor(of_board(board, cpuinfo));
        (machine.hypervisor.is_some(), machine.emulated)
    }

    #[test]
    fn an_arm_guest_is_told_from_an_emulator_and_from_bare_metal() {
        let real = "BogoMIPS\t: 50.00\nCPU implementer\t: 0x41\n";
        assert_eq!(notice("linux,dummy-virt\0", "BogoMIPS\t: 125.00\n"), (true, true));
        assert_eq!(notice("QEMU Virtual Machine", "CPU implementer\t: 0x00\n"), (true, true));
        assert_eq!(notice("linux,dummy-virt\0", real), (true, false));
        assert_eq!(notice("KVM Virtual Machine", real), (true, false));
        assert_eq!(notice("raspberrypi,5-model-b\0brcm,bcm2712\0", real), (false, false));
    }
}
