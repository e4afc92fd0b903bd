//! Memory, transfers and builds on the device under test.

use fusewise_devices::{
    Bindings, Buffer, Device, DeviceError, DeviceName, Program, Result, Settings, Window, calibrate, list,
    save_calibration,
};
use fusewise_ir::{Kernel, Layout, NodeId};
use fusewise_ops::{DType, Scalar};

use crate::bench;
use crate::random::Random;

/// Nodes 0 and 1, each from a byte on.
struct Pair<'a>([(&'a Buffer, isize); 2]);

impl Bindings for Pair<'_> {
    fn window(&self, node: NodeId) -> Option<Window<'_>> {
        self.0.get(node.index()).map(|&(buffer, first)| Window { buffer, first })
    }

    fn scalar(&self, _: NodeId) -> Option<Scalar> {
        None
    }
}

fn copying(dtype: DType, from: usize, to: usize, length: usize) -> Kernel {
    let [from, to] = [from, to].map(|offset| Layout::new(offset as isize, &[length], &[1]));
    Kernel::copy(dtype, (NodeId(0), from), (NodeId(1), to))
}

fn run(device: &Device, program: &Program, pair: [(&Buffer, isize); 2]) -> Result<fusewise_devices::Event> {
    // SAFETY: a copy neither gathers nor scatters.
    unsafe { device.run(program, &Pair(pair)) }
}

#[test]
fn commands_on_three_queues_and_two_devices_act_in_the_order_given() {
    const SIZE: usize = 600;
    let (Some(one), Some(other)) = (bench::open(), bench::open()) else { return };
    let (mut random, homes) = (Random::new(1), [&one, &one, &one, &other]);
    let (mut buffers, mut expected) = (homes.map(|device| device.allocate(SIZE).unwrap()), [[0u8; SIZE]; 4]);
    buffers.iter().zip(homes).for_each(|(buffer, device)| _ = device.upload(buffer, 0, &[0; SIZE]).unwrap());
    let (mut sent, mut fetched) = (Vec::new(), Vec::new());
    for _ in 0..600 {
        let (to, length) = (random.below(4), 2 + random.below(200));
        let (from, [at, from_at]) = ((to + 1 + random.below(3)) % 4, [(); 2].map(|()| random.below(SIZE - length)));
        let (mut bytes, device) = (expected[from][from_at..][..length].to_vec(), homes[to]);
        match random.below(9) {
            0 | 1 => {
                bytes.fill(random.bits() as u8);
                // SAFETY: the bytes are kept until both devices have finished.
                unsafe { device.start_upload(&buffers[to], at, bytes.as_ptr(), length) }.unwrap();
            }
            2 | 3 => {
                let mut found = vec![0; length];
                // SAFETY: as above.
                unsafe { homes[from].start_download(&buffers[from], from_at, found.as_mut_ptr(), length) }.unwrap();
                fetched.push((found, bytes));
                continue;
            }
            4 => {
                let moved = device.allocate(SIZE).unwrap();
                device.copy(&moved, 0, &buffers[to], 0, SIZE).unwrap();
                buffers[to] = moved;
                continue;
            }
            5 | 6 if to.max(from) < 3 => {
                let program = device.prepare(&copying(DType::UInt8, from_at, at, length)).unwrap();
                run(device, &program, [(&buffers[from], 0), (&buffers[to], 0)]).unwrap();
            }
            _ => _ = device.copy(&buffers[to], at, &buffers[from], from_at, length).unwrap(),
        }
        expected[to][at..][..length].copy_from_slice(&bytes);
        sent.push(bytes);
    }
    one.finish().and(other.finish()).unwrap();
    assert!(fetched.iter().all(|(found, expected)| found == expected));
    assert_eq!(one.counts().builds, 1, "sizes and offsets are arguments");
}

#[test]
fn a_kernel_runs_only_inside_its_windows() {
    let Some(device) = bench::open() else { return };
    let (from, to) = (device.allocate(8).unwrap(), device.allocate(8).unwrap());
    device.upload(&from, 0, b"abcdefgh").and(device.upload(&to, 0, b"........")).unwrap();
    let program = device.prepare(&copying(DType::UInt8, 1002, 0, 4)).unwrap();
    for (first, to_first) in [(0, 0), (1003, 0), (997, 0), (1000, 1), (1000, -5)] {
        assert!(run(&device, &program, [(&from, first), (&to, to_first)]).is_err());
    }
    assert!(device.upload(&to, 7, b"ab").is_err() && device.download(&to, usize::MAX, &mut [0; 2]).is_err());
    assert!(device.copy(&to, 1, &to, 0, 2).is_err());
    assert_eq!(device.counts().launches, 0);

    let before = std::time::Instant::now();
    let span = run(&device, &program, [(&from, 1000), (&to, -3)]).unwrap().span().unwrap();
    let slack = std::time::Duration::from_secs(1);
    assert!(before - slack < span.start && span.start <= span.end && span.end < std::time::Instant::now() + slack);
    let mut found = [0; 8];
    device.download(&to, 0, &mut found).unwrap();
    assert_eq!(&found, b"...cdef.");
}

#[test]
fn memory_is_reused_and_bounded() {
    let Some(device) = bench::open_with(&Settings { memory_limit: Some(1 << 20), ..Settings::default() }) else {
        return;
    };
    let held = device.allocate(600 << 10).unwrap();
    for bytes in [600 << 10, usize::MAX] {
        assert!(matches!(device.allocate(bytes), Err(DeviceError::OutOfMemory { bytes: asked, .. }) if asked == bytes));
    }
    device.upload(&held, 0, b"kept").unwrap();
    drop(held);
    let mut found = [0; 4];
    device.download(&device.allocate(599 << 10).unwrap(), 0, &mut found).unwrap();
    assert_eq!((&found, device.counts().bytes_in_use), (b"kept", 0));
    assert!(device.allocate(1 << 20).is_ok() && device.allocate(0).is_ok());
}

#[test]
fn a_binary_is_built_once_and_again_if_its_file_is_damaged() {
    let cache = tempfile::tempdir().unwrap();
    let settings = Settings { cache_dir: Some(cache.path().into()), ..Settings::default() };
    let start = || {
        let (device, kernel) = (bench::open_with(&settings)?, copying(DType::UInt8, 0, 2, 2));
        let (was_built, buffer, mut found) = (device.is_built(&kernel), device.allocate(4).unwrap(), [0; 4]);
        device.upload(&buffer, 0, b"ab..").unwrap();
        run(&device, &device.prepare(&kernel).unwrap(), [(&buffer, 0); 2])
            .and(device.download(&buffer, 0, &mut found))
            .unwrap();
        assert_eq!(&found, b"abab");
        Some((was_built, device.counts().builds, device.counts().cache_loads))
    };
    let Some(cold) = start() else { return };
    assert_eq!([cold, start().unwrap()], [(false, 1, 0), (true, 0, 1)]);
    for entry in std::fs::read_dir(cache.path().join("kernels")).unwrap().flatten() {
        let mut contents = std::fs::read(entry.path()).unwrap();
        contents[40] ^= 1;
        std::fs::write(entry.path(), contents).unwrap();
    }
    assert_eq!(start().unwrap(), cold);
}

#[test]
fn a_device_without_float64_refuses_it() {
    let Some(device) = bench::open() else { return };
    let single = fusewise_devices::Description { has_float64: false, ..device.description().clone() };
    let supports = |dtype| single.supports(&copying(dtype, 0, 0, 1)).is_ok();
    assert_eq!(
        [DType::Float64, DType::Complex128, DType::Complex64, DType::Int64].map(supports),
        [false, false, true, true]
    );
}

#[test]
fn an_absent_device_is_an_error_that_lists_those_present() {
    for name in ["cuda:99", "opencl:99", "opencl:0.9999"] {
        let message = Device::open(name.parse().unwrap(), &Settings::default()).err().unwrap().to_string();
        assert!(message.starts_with(&format!("there is no device {name}; the devices here are cpu")), "{message}");
        assert!(list(&Settings::default()).iter().all(|present| message.contains(&present.name.to_string())));
    }
    for name in ["", "gpu:0", "cuda:0.1", "opencl:", "opencl:-1", "opencl:0.1.2", "opencl:99999999999999999999"] {
        assert_eq!(name.parse::<DeviceName>(), Err(DeviceError::BadName(name.into())));
    }
}

#[test]
fn each_core_of_a_cpu_is_a_device() {
    let Some(whole) = bench::open() else { return };
    for core in 0..whole.description().cores.min(2) {
        let device = Device::open(DeviceName { core: Some(core), ..bench::name() }, &Settings::default()).unwrap();
        let (buffer, mut found) = (device.allocate(4).unwrap(), [0; 4]);
        device.upload(&buffer, 0, b"ab..").unwrap();
        let program = device.prepare(&copying(DType::UInt8, 0, 2, 2)).unwrap();
        run(&device, &program, [(&buffer, 0); 2]).and(device.download(&buffer, 0, &mut found)).unwrap();
        assert_eq!((&found, device.description().gpu().sm_count), (b"abab", 1));
        assert!(run(&whole, &program, [(&buffer, 0); 2]).is_err());
    }
}

#[test]
fn a_long_calibration_is_saved_and_then_used() {
    let cache = tempfile::tempdir().unwrap();
    let settings =
        Settings { cache_dir: Some(cache.path().into()), memory_limit: Some(1 << 17), ..Settings::default() };
    let Some(device) = bench::open_with(&Settings { cache_dir: None, ..settings.clone() }) else { return };
    let measured = calibrate(&device, &mut |_, _| ()).unwrap();
    let path = save_calibration(&settings, device.description(), &measured).unwrap();
    let described = || bench::open_with(&settings).unwrap().description().hardware.to_toml();
    assert_eq!(described(), measured.to_toml());
    assert_ne!(described(), device.description().hardware.to_toml());
    assert_eq!(device.description().ignored_calibration(&settings), None);
    let whole = measured.to_toml();
    let cut_short = whole.trim_end().rsplit_once('\n').unwrap().0;
    for (damaged, cause) in [("version = 99", "version 99"), (cut_short, "missing")] {
        std::fs::write(&path, damaged).unwrap();
        assert_eq!(described(), device.description().hardware.to_toml());
        let warning = device.description().ignored_calibration(&settings).unwrap();
        assert!(warning.contains(path.to_str().unwrap()) && warning.contains(cause), "{warning}");
    }
}
