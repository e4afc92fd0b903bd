//! What the processor and the operating system say about this machine. Nothing is measured.

use fusewise_ir::Bytes;

use super::designs::{self, Design};
use crate::{Level, Machine};

/// A virtual machine is told of the whole socket's last cache, but shares it with its neighbours. It can count on
/// this much for each of its threads, and on this much in any case.
const L3_FOR_EACH_THREAD: Bytes = Bytes((2 << 20) as f64);
const L3_AT_LEAST: Bytes = Bytes((32 << 20) as f64);

/// What a guest keeps of the L3 of a chiplet whose other cores run its neighbours.
const SHARE_OF_A_CHIPLET: f64 = 0.55;

impl Machine {
    /// This machine, from its family of cores and the capacities that the operating system reports.
    pub fn host(cores: usize, vector_bytes: usize) -> Machine {
        let (name, design) = identify(vector_bytes);
        let threads = count_threads("online").unwrap_or(cores);
        let threads_per_core = count_threads("cpu0/topology/thread_siblings_list").unwrap_or(1);
        let physical = threads.div_ceil(threads_per_core);
        let mut machine = Machine { cores, ..design.machine(name, physical, vector_bytes) };
        if cfg!(target_arch = "x86_64") && vector_bytes < 64 {
            machine.vector_registers = 16;
        }
        machine.l3.shared_by = threads;
        for index in 0..4 {
            let place = |name: &str| format!("cpu0/cache/index{index}/{name}");
            let level = match read(&place("level")).as_deref() {
                _ if read(&place("type")).as_deref() == Some("Instruction") => continue,
                Some("1") => &mut machine.l1,
                Some("2") => &mut machine.l2,
                Some("3") => &mut machine.l3,
                _ => continue,
            };
            let capacity = read(&place("size")).and_then(|size| kibibytes(size.strip_suffix('K')?));
            describe(level, capacity, count_threads(&place("shared_cpu_list")), threads_per_core);
        }
        machine.l3.capacity =
            machine.l3.capacity.min(L3_AT_LEAST.max(L3_FOR_EACH_THREAD * machine.l3.shared_by as f64));
        if threads_per_core == 1 && is_spread_over_chiplets(threads) && machine.l3.shared_by == threads {
            let capacity = machine.l3.capacity * SHARE_OF_A_CHIPLET;
            describe(&mut machine.l3, Some(capacity), Some(threads.div_ceil(2)), threads_per_core);
        }
        machine.memory.capacity = memory_capacity().unwrap_or(machine.memory.capacity);
        machine
    }
}

fn describe(level: &mut Level, capacity: Option<Bytes>, shared_by: Option<usize>, threads_per_core: usize) {
    level.capacity = capacity.unwrap_or(level.capacity);
    level.shared_by = shared_by.unwrap_or(level.shared_by);
    level.total_bandwidth = level.bandwidth * level.shared_by.div_ceil(threads_per_core) as f64;
}

#[cfg(target_arch = "x86_64")]
fn identify(vector_bytes: usize) -> (String, Design) {
    let cpu = raw_cpuid::CpuId::new();
    let (family, model) = cpu.get_feature_info().map_or((0, 0), |info| (info.family_id(), info.model_id()));
    let design = match (is_amd(&cpu), family, vector_bytes >= 64) {
        (true, ..0x19, _) => designs::ZEN_2,
        (true, _, false) => designs::ZEN_3,
        (true, 0x19, true) => designs::ZEN_4,
        (true, _, true) => designs::ZEN_5,
        (false, _, false) => designs::INTEL_AVX2,
        (false, 6, true) if model < 0x8f => designs::INTEL_AVX512,
        (false, _, true) => designs::GOLDEN_COVE,
    };
    // A hypervisor may give every generation one brand, so the name has the numbers too.
    let brand = cpu.get_processor_brand_string();
    let brand = brand.as_ref().map_or("x86-64", |brand| brand.as_str().trim());
    (format!("{brand} (family {family}, model {model})"), design)
}

#[cfg(not(target_arch = "x86_64"))]
fn identify(vector_bytes: usize) -> (String, Design) {
    let register = read("cpu0/regs/identification/midr_el1");
    let register = register.and_then(|text| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok());
    let (maker, part) = register.map_or((0, 0), |bits| (bits >> 24 & 0xff, bits >> 4 & 0xfff));
    let design = match (maker, part) {
        _ if maker == 0x61 || cfg!(target_vendor = "apple") => designs::APPLE,
        // Neoverse V1, V2 and V3, and Cortex-X1 to X4.
        (0x41, 0xd40 | 0xd4f | 0xd84 | 0xd44 | 0xd48 | 0xd4e | 0xd82) => designs::NEOVERSE_V,
        _ => Design::usual(vector_bytes),
    };
    (format!("{} (maker {maker:#x}, part {part:#x})", std::env::consts::ARCH), design)
}

/// A small guest on an AMD server is told that it has one L3, but its threads run on whichever chiplets are free.
fn is_spread_over_chiplets(threads: usize) -> bool {
    #[cfg(target_arch = "x86_64")]
    let is_amd_guest = {
        let cpu = raw_cpuid::CpuId::new();
        is_amd(&cpu) && cpu.get_feature_info().is_some_and(|info| info.has_hypervisor())
    };
    #[cfg(not(target_arch = "x86_64"))]
    let is_amd_guest = false;
    is_amd_guest && threads <= 8
}

#[cfg(target_arch = "x86_64")]
fn is_amd(cpu: &raw_cpuid::CpuId<raw_cpuid::CpuIdReaderNative>) -> bool {
    cpu.get_vendor_info().is_some_and(|vendor| vendor.as_str() == "AuthenticAMD")
}

fn read(place: &str) -> Option<String> {
    Some(std::fs::read_to_string(format!("/sys/devices/system/cpu/{place}")).ok()?.trim().to_owned())
}

fn count_threads(place: &str) -> Option<usize> {
    count_listed(&read(place)?)
}

/// The number of threads in a list such as `0-3,8-11`.
fn count_listed(list: &str) -> Option<usize> {
    let count = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
    };
    list.split(',').map(count).sum::<Option<usize>>().filter(|&threads| threads <= Machine::MOST_THREADS)
}

/// Memory and swap together, which is also the largest allocation that Linux grants by default.
#[cfg(target_os = "linux")]
fn memory_capacity() -> Option<Bytes> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let field = |name| kibibytes(text.lines().find_map(|line| line.strip_prefix(name))?.trim().strip_suffix(" kB")?);
    Some(field("MemTotal:")? + field("SwapTotal:").unwrap_or_default())
}

#[cfg(all(unix, not(target_os = "linux")))]
fn memory_capacity() -> Option<Bytes> {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    (pages > 0 && size > 0).then_some(Bytes(pages as f64 * size as f64))
}

#[cfg(windows)]
fn memory_capacity() -> Option<Bytes> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetPhysicallyInstalledSystemMemory(kibibytes: &mut u64) -> i32;
    }
    let mut kibibytes = 0;
    (GetPhysicallyInstalledSystemMemory(&mut kibibytes) != 0).then_some(Bytes(kibibytes as f64 * 1024.0))
}

fn kibibytes(text: &str) -> Option<Bytes> {
    text.parse::<u64>().ok().filter(|&count| count > 0).map(|count| Bytes(count as f64 * 1024.0))
}

#[test]
fn lists_of_threads_are_counted() {
    assert_eq!(["0", "0-3,8-11", "2,6", "", "3-1"].map(count_listed), [Some(1), Some(8), Some(2), None, None]);
}
