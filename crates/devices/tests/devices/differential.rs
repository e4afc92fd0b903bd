//! Kernels on the device under test, against the CPU.

use fusewise_devices::{Device, Settings, StencilTiles};
use fusewise_ir::{FoldShape, Sink};
use fusewise_model::{Architecture, Gpu};
use fusewise_ops::{DType, Reduction, Scalar};

use crate::case::{Case, Memory};
use crate::families::{FAMILIES, make};
use crate::{bench, recurrences};

/// The device, and if it is a CPU, the same again with the groups and tiles of a GPU.
fn devices() -> Vec<Device> {
    let Some(device) = bench::open() else { return Vec::new() };
    let tiles_for = Some(Gpu { sm_count: 2, ..Architecture::Pascal.typical() });
    let as_gpu = device.description().is_cpu.then(|| bench::open_with(&Settings { tiles_for, ..Settings::default() }));
    as_gpu.flatten().into_iter().chain([device]).collect()
}

fn check(case: &Case, device: &Device, label: &str) {
    let program = device.prepare(&case.kernel).unwrap_or_else(|error| panic!("{label}: {error}"));
    case.check(device, &program, label);
}

/// A build is slow, so each back end starts at a seed of its own and takes only a few.
fn check_family(name: &str) {
    let (_, family) = FAMILIES.into_iter().find(|family| family.0 == name).unwrap();
    let (first, devices) = (bench::number("FUSEWISE_TEST_FIRST_SEED").unwrap_or(0), devices());
    let count =
        bench::number("FUSEWISE_TEST_KERNELS").unwrap_or(1) * bench::number("FUSEWISE_TEST_ROUNDS").unwrap_or(1);
    for seed in first..first + count {
        let case = make(family, seed);
        devices
            .iter()
            .enumerate()
            .for_each(|(style, device)| check(&case, device, &format!("{name}, seed {seed}, style {style}")));
    }
}

macro_rules! families {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check_family(stringify!($name));
        }
    )*};
}

families!(maps functions stencils gathers folds scans scatters products);

/// The fold or the scan of one array.
fn of_values(sink: Sink, values: Memory) -> Case {
    use fusewise_ir::{Kernel, Layout, NodeId};
    let (dtype, dense) = (values.dtype, Layout::dense(&[values.length]));
    let mut kernel = Kernel::copy(dtype, (NodeId(0), dense.clone()), (NodeId(1), dense));
    let results = Memory::zeros(dtype, if matches!(sink, Sink::Scan(_)) { values.length } else { 1 });
    (kernel.outputs[0].sink, kernel.fold) = (sink, Some(FoldShape::new(&[values.length], &(0..1))));
    Case { kernel, nodes: vec![values, results], in_place: None, tolerance: 0.0 }
}

#[test]
fn zeros_keep_the_signs_that_numpy_gives_them() {
    let Some(device) = devices().into_iter().next() else { return };
    let zeros =
        |odd: f32| Memory::of(DType::Float32, (0..3000).map(|at| Scalar::new(if at == 2900 { odd } else { -0.0 })));
    check(&of_values(Sink::Fold(Reduction::Sum), zeros(-0.0)), &device, "a sum");
    check(&of_values(Sink::Fold(Reduction::Max), zeros(0.0)), &device, "a maximum");
    check(&of_values(Sink::Scan(Reduction::Sum), zeros(0.0)), &device, "a running sum");
}

#[test]
fn a_long_sum_is_as_accurate_as_a_pairwise_one() {
    let tenths = Memory::of(DType::Float32, std::iter::repeat_n(Scalar::new(0.1f32), 1 << 20));
    let case = Case { tolerance: 1e-6, ..of_values(Sink::Fold(Reduction::Sum), tenths) };
    devices().iter().for_each(|device| check(&case, device, "a million tenths"));
}

#[test]
fn a_long_scan_takes_few_launches() {
    let Some(device) = devices().into_iter().next() else { return };
    let ones = Memory::of(DType::Float32, std::iter::repeat_n(Scalar::new(1f32), 1 << 18));
    check(&of_values(Sink::Scan(Reduction::Sum), ones), &device, "a count");
    assert_eq!(device.counts().launches, 4, "a store, the segments' totals, their scan, and the segments' scans");
}

#[test]
fn a_stencil_goes_through_local_memory_in_any_tiles_that_fit() {
    let Some(device) = devices().into_iter().next() else { return };
    let case = make(FAMILIES[2].1, 4);
    let chosen = device.prepare(&case.kernel).unwrap();
    assert!(chosen.sources().all(|source| source.contains("window0[")));
    let in_tiles =
        |threads| device.prepare_in_tiles(&case.kernel, StencilTiles { threads, outputs_per_thread: [1, 2] });
    case.check(&device, &in_tiles([12, 3]).unwrap(), "tiles of 12 by 6");
    assert!(in_tiles([1 << 10, 1 << 10]).is_err() && in_tiles([0, 1]).is_err());
}

#[test]
fn a_recurrence_takes_two_launches_a_wave_however_many_steps_it_has() {
    for device in devices() {
        for stretches in [&[1, 1][..], &[20, 3, 1, 17, 8]] {
            let before = device.counts().launches;
            assert_eq!(recurrences::check(&device, &recurrences::make(150, stretches), usize::MAX), 1);
            assert_eq!(device.counts().launches - before, 2);
        }
        assert!(recurrences::check(&device, &recurrences::make(601, &[9, 2]), 1) > 2);
    }
}
