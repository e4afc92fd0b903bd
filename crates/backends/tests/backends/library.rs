//! The routine cache, the disk cache and the background compiler.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fusewise_backends::{BinaryCache, CompileCounts, CompilerSettings, Library, Routine, Stepping};
use fusewise_ops::{Body, DType, Isa, Primitive};
use tempfile::tempdir;

use crate::bodies::Draft;
use crate::c_compiler;
use crate::random::Random;
use crate::trial::check;

fn adding(constant: u32) -> (Body, Vec<Stepping>) {
    let mut draft = Draft::default();
    let operands = [draft.input(DType::Int32, Stepping::Dense), draft.literal(DType::Int32, constant)];
    let sum = draft.builder.apply(Primitive::Add, &operands);
    draft.finish_dense(&[sum])
}

fn routine(library: &Library, constant: u32) -> Arc<Routine> {
    let (body, steppings) = adding(constant);
    library.routine(&body, &steppings)
}

fn library(command: &str, cache: &Path) -> Library {
    Library::new(CompilerSettings { command: Some(command.into()), cache_directory: Some(cache.into()) }, Isa::best())
}

/// Asks for a routine as the engine does, checks its results, and says whether it is native.
fn exercise(library: &Library, constant: u32) -> bool {
    let routine = routine(library, constant);
    for _ in 0..2 {
        library.load_cached(&routine);
        library.compile(&routine);
        library.wait();
    }
    check(&[&routine], &adding(constant), (2, 40), &mut Random::new(0));
    routine.is_native()
}

/// The compiles and disk hits that a new library needs for one routine.
fn fresh_start(cache: &Path, constant: u32) -> (u64, u64) {
    let library = library(&c_compiler(), cache);
    assert!(exercise(&library, constant), "{:?}", library.counts());
    (library.counts().compiles, library.counts().disk_hits)
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache.join("kernels")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn backdate(path: &Path, hours: u64) {
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(3600 * hours)).unwrap();
}

/// A command that runs these lines of shell in the compiler's place.
fn impostor(directory: &Path, lines: &str) -> String {
    fs::write(directory.join("impostor"), lines).unwrap();
    format!("sh {}", directory.join("impostor").display())
}

#[test]
fn routines_in_use_stay_cached_and_others_are_forgotten() {
    let library = Library::new(CompilerSettings::default(), Isa::best());
    let (used, unused) = (routine(&library, 0), Arc::downgrade(&routine(&library, 1)));
    assert!(unused.upgrade().is_some());
    for constant in 2..5000 {
        routine(&library, constant);
        assert!(Arc::ptr_eq(&used, &routine(&library, 0)));
    }
    assert!(unused.upgrade().is_none());
    assert!(!Arc::ptr_eq(&used, &library.routine(&adding(0).0, &[Stepping::Strided, Stepping::Dense])));
}

#[test]
fn interpreted_time_adds_up() {
    let routine = routine(&Library::new(CompilerSettings::default(), Isa::best()), 0);
    routine.add_interpreted_seconds(0.25);
    assert!((routine.add_interpreted_seconds(0.5) - 0.75).abs() < 1e-9);
}

#[test]
fn without_a_command_nothing_is_compiled_or_counted() {
    let library = Library::new(CompilerSettings::default(), Isa::best());
    assert!(!exercise(&library, 1));
    assert_eq!(library.counts(), CompileCounts::default());
}

#[test]
fn a_later_library_loads_what_an_earlier_one_compiled() {
    let cache = tempdir().unwrap();
    assert_eq!(fresh_start(cache.path(), 1), (1, 0));
    assert_eq!(fresh_start(cache.path(), 1), (0, 1));
    assert_eq!(entries(cache.path()).len(), 1);
    assert_eq!(cache.path().join("kernels").metadata().unwrap().permissions().mode() & 0o777, 0o700);

    for (command, constant, found) in [("", 1, true), ("", 2, false), (" -DANOTHER_COMMAND", 1, false)] {
        let library = library(&(c_compiler() + command), cache.path());
        let routine = routine(&library, constant);
        library.load_cached(&routine);
        library.wait();
        assert_eq!(routine.is_native(), found);
    }
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    let cache = tempdir().unwrap();
    fresh_start(cache.path(), 2);
    let another_routines = fs::read(&entries(cache.path())[0]).unwrap();
    fs::remove_dir_all(cache.path().join("kernels")).unwrap();
    fresh_start(cache.path(), 1);
    let entry = entries(cache.path()).remove(0);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 3] ^= 1;
    for damaged in [&[], &whole[..whole.len() / 2], &flipped, &another_routines] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(fresh_start(cache.path(), 1), (1, 0));
        assert_eq!(fresh_start(cache.path(), 1), (0, 1));
    }
}

#[test]
fn nothing_that_another_user_could_have_changed_is_loaded() {
    type Exposure = fn(&Path) -> std::io::Result<()>;
    let link = |path: &Path| {
        fs::rename(path, path.with_extension("moved"))?;
        std::os::unix::fs::symlink(path.with_extension("moved"), path)
    };
    let exposures: [Exposure; 4] = [
        |path| fs::set_permissions(path, Permissions::from_mode(0o702)),
        |path| fs::set_permissions(path, Permissions::from_mode(0o720)),
        |path| std::os::unix::fs::chown(path, Some(54321), None),
        link,
    ];
    for (expose, whole_directory) in exposures.into_iter().flat_map(|expose| [(expose, false), (expose, true)]) {
        let cache = tempdir().unwrap();
        let binaries = BinaryCache::new(cache.path(), "a compiler").unwrap();
        binaries.insert("a source", b"a binary");
        assert_eq!(binaries.find("a source").unwrap(), b"a binary");
        let path = if whole_directory { cache.path().join("kernels") } else { entries(cache.path()).remove(0) };
        // Only root can give a file away.
        if expose(&path).is_ok() {
            assert_eq!(binaries.find("a source"), None);
            binaries.insert("a source", b"a binary");
            assert_eq!(binaries.find("a source").is_none(), whole_directory);
        }
    }
}

#[test]
fn a_cache_that_others_can_write_is_not_trusted() {
    let cache = tempdir().unwrap();
    fresh_start(cache.path(), 1);
    fs::set_permissions(cache.path().join("kernels"), Permissions::from_mode(0o777)).unwrap();
    assert_eq!(fresh_start(cache.path(), 1), (1, 0));
}

#[test]
fn a_pipe_in_an_entrys_place_is_not_waited_for() {
    let cache = tempdir().unwrap();
    fresh_start(cache.path(), 1);
    let entry = entries(cache.path()).remove(0);
    fs::remove_file(&entry).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&entry).status().unwrap().success());
    assert_eq!(fresh_start(cache.path(), 1), (1, 0));
}

#[test]
fn each_instruction_set_has_entries_of_its_own() {
    let cache = tempdir().unwrap();
    let settings = CompilerSettings { command: Some(c_compiler()), cache_directory: Some(cache.path().into()) };
    for &isa in Isa::available().iter() {
        let library = Library::new(settings.clone(), isa);
        assert!(exercise(&library, 1));
        assert_eq!(library.counts().compiles, 1);
    }
    assert_eq!(entries(cache.path()).len(), Isa::available().len());
}

#[test]
fn a_cache_that_cannot_be_made_does_not_stop_compiling() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(fresh_start(&file.path().join("cache"), 1), (1, 0));
}

#[test]
fn libraries_can_fill_one_cache_at_the_same_time() {
    let cache = tempdir().unwrap();
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| fresh_start(cache.path(), 1))));
    assert_eq!(entries(cache.path()).len(), 1);
    assert_eq!(fresh_start(cache.path(), 1), (0, 1));
}

#[test]
fn the_oldest_entries_and_abandoned_workspaces_are_removed() {
    let cache = tempdir().unwrap();
    fresh_start(cache.path(), 1);
    let path = |name: &str| cache.path().join("kernels").join(name);
    let [older, newer] = [format!("{:064}.so", 1), format!("{:064}.bin", 2)];
    for (name, hours) in [("not-ours.so", 3), (&*older, 2), (&*newer, 1)] {
        File::create(path(name)).unwrap().set_len(100 << 20).unwrap();
        backdate(&path(name), hours);
    }
    for (name, hours) in [("fusewise-build-left", 1), ("fusewise-build-busy", 0)] {
        fs::create_dir(path(name)).unwrap();
        backdate(&path(name), hours);
    }
    fresh_start(cache.path(), 2);
    let names = ["not-ours.so", &older, &newer, "fusewise-build-left", "fusewise-build-busy"];
    assert_eq!(names.map(|name| path(name).exists()), [true, false, true, false, true]);
    assert_eq!(fresh_start(cache.path(), 1), (0, 1));
}

#[test]
fn a_broken_compiler_is_reported_and_soon_given_up_on() {
    let writes_rubbish = r#"while [ "$1" != -o ]; do shift; done; echo rubbish > "$2""#;
    let directories = [(); 3].map(|()| tempdir().unwrap());
    for (command, complaint) in [
        ("no-such-compiler -O2".into(), "cannot find the C compiler `no-such-compiler`"),
        (" ".into(), "empty"),
        (impostor(directories[0].path(), "echo out of cheese >&2; exit 3"), "out of cheese"),
        (impostor(directories[1].path(), "exit 0"), "produced no code"),
        (impostor(directories[2].path(), writes_rubbish), "cannot load"),
    ] {
        let cache = tempdir().unwrap();
        let library = library(&command, cache.path());
        assert!((0..8).all(|constant| !exercise(&library, constant)));
        let CompileCounts { compiles, failures, last_failure, .. } = library.counts();
        assert_eq!((compiles, failures), (0, 3));
        assert!(last_failure.as_ref().unwrap().contains(complaint), "{last_failure:?}");
        assert!(!cache.path().join("kernels").exists() || entries(cache.path()).is_empty());
    }
}

#[test]
fn dropping_a_library_stops_a_stuck_compiler_and_clears_up() {
    let cache = tempdir().unwrap();
    let started = cache.path().join("started");
    let library =
        library(&impostor(cache.path(), &format!("echo $$ $TMPDIR > {}; sleep 600", started.display())), cache.path());
    library.compile(&routine(&library, 1));
    let (process, workspace) = loop {
        assert_eq!(library.counts().last_failure, None);
        let told = fs::read_to_string(&started).unwrap_or_default();
        match told.strip_suffix('\n').and_then(|line| line.split_once(' ')) {
            Some((process, workspace)) => break (process.parse().unwrap(), PathBuf::from(workspace)),
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    // SAFETY: asking for a process's group changes nothing.
    let group = || unsafe { libc::getpgid(process) };
    assert!(group() > 0 && workspace.exists());
    drop(library);
    assert_eq!(group(), -1);
    assert!(!workspace.exists());
}
