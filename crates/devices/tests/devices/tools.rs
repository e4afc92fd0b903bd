//! The other back ends. A driver is chosen when a process starts, so each runs these same tests in a child.

use std::path::Path;
use std::process::Command;

use fusewise_devices::{compile_for_cuda, cuda_sources, cuda_sources_of_recurrence};
use fusewise_model::Architecture;

use crate::families::{FAMILIES, make};
use crate::{bench, recurrences};

const OCLGRIND: [&str; 2] = ["/usr/lib/oclgrind/liboclgrind-rt-icd.so", "/usr/local/lib/liboclgrind-rt-icd.so"];

const EVERYTHING: [&str; 2] = ["differential::", "queues::"];

/// Runs some of this program's tests with `command`, which names it and them.
fn run_again(command: &mut Command, device: &str, seeds: std::ops::Range<u64>) {
    let output = (command.arg("--test-threads=1"))
        .envs([("FUSEWISE_TEST_DEVICE", device), ("FUSEWISE_REQUIRE_DEVICES", "1")])
        .envs([
            ("FUSEWISE_TEST_FIRST_SEED", seeds.start.to_string()),
            ("FUSEWISE_TEST_KERNELS", seeds.count().to_string()),
        ])
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && text.contains(" ... ok"), "{}: {text}", output.status);
}

#[test]
fn oclgrind_finds_no_race_and_no_access_out_of_bounds() {
    let Some(driver) = OCLGRIND.iter().find(|path| Path::new(path).exists()) else {
        return bench::skip("oclgrind is not installed");
    };
    let folder = tempfile::tempdir().unwrap();
    let (vendors, log) = (folder.path(), folder.path().join("log"));
    std::fs::write(vendors.join("oclgrind.icd"), driver).unwrap();
    let checked = || {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.envs([("OCL_ICD_VENDORS", vendors), ("OCLGRIND_LOG", &log)]).args(["--skip", "a_long_"]);
        command
            .envs(["OCLGRIND_DATA_RACES", "OCLGRIND_UNIFORM_WRITES", "OCLGRIND_NUM_THREADS"].map(|name| (name, "1")));
        command
    };
    let is_clean = |command: &mut Command, seeds| {
        run_again(command, "opencl:0", seeds);
        assert_eq!(std::fs::read_to_string(&log).unwrap(), "");
    };
    is_clean(checked().args(EVERYTHING).args(["--skip", "maps"]), 1..6);
    // It cannot run all that its own optimiser makes of a random body.
    is_clean(checked().env("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable").arg("maps"), 4..7);

    // The check can fail: with its barriers taken out, a fold races.
    let options = [("OCLGRIND_BUILD_OPTIONS", "-Dbarrier=mem_fence"), ("FUSEWISE_TEST_DEVICE", "opencl:0")];
    checked().envs(options).env("OCLGRIND_MAX_ERRORS", "1").arg("zeros").output().unwrap();
    assert!(std::fs::read_to_string(&log).unwrap().contains("data race"));
}

#[test]
fn cuda_source_gives_the_same_answers_on_an_emulated_card() {
    if Command::new("c++").arg("--version").output().is_err() {
        return bench::skip("there is no C++ compiler");
    }
    let (libraries, sources) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/emulator"));
    let (driver, header) = (libraries.path().join("libcuda.so"), format!("-DHEADER={:?}", sources.join("kernel.h")));
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-shared", "-fPIC", &header]).arg(sources.join("driver.cpp")).arg("-o").arg(&driver);
    assert!(compiler.status().unwrap().success());
    std::os::unix::fs::symlink(&driver, libraries.path().join("libnvrtc.so")).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    run_again(command.env("LD_LIBRARY_PATH", libraries.path()).args(EVERYTHING), "cuda:1", 0..10);
}

#[test]
fn cuda_source_compiles_for_volta_and_hopper_and_fits_the_registers() {
    if let Err(why) = compile_for_cuda("", (7, 0)) {
        return bench::skip(&why);
    }
    let (first, rounds) =
        (bench::number("FUSEWISE_TEST_FIRST_SEED").unwrap_or(0), bench::number("FUSEWISE_TEST_ROUNDS").unwrap_or(1));
    for (number, (architecture, capability)) in
        (0..).zip([(Architecture::Volta, (7, 0)), (Architecture::Hopper, (9, 0))])
    {
        let check = |label: &str, sources: Result<Vec<String>, String>| {
            for source in sources.unwrap() {
                // The assembler may choose to spill, to fit more blocks. Asked for one, it spills only if it must.
                let source = source.replace("__launch_bounds__(threads)", "__launch_bounds__(threads, 1)");
                let log = compile_for_cuda(&source, capability).unwrap_or_else(|log| panic!("{label}: {log}")).log;
                let reports: Vec<_> = log.lines().filter(|line| line.contains("spill")).collect();
                let is_clean = |line: &&str| line.contains(" 0 bytes spill stores, 0 bytes spill loads");
                assert!(!reports.is_empty() && reports.iter().all(is_clean), "{label}, {capability:?}: {log}");
            }
        };
        for ((name, family), round) in
            FAMILIES.into_iter().flat_map(|family| (0..rounds).map(move |round| (family, round)))
        {
            let seed = first + 4 * number + round;
            check(&format!("{name}, seed {seed}"), cuda_sources(&make(family, seed).kernel, &architecture.typical()));
        }
        check("a recurrence", cuda_sources_of_recurrence(&recurrences::make(1000, &[5, 5]), &architecture.typical()));
    }
}
