//! The routines that an engine has used lately.

use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use fusewise_ops::{Body, Isa};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::native::Background;
use crate::{Routine, Stepping};

/// A routine stays cached until at least this many others have been asked for since its last use.
const GENERATION: usize = 1024;

/// How native code is made, and where it is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompilerSettings {
    /// The C compiler and any arguments, separated by whitespace. With `None`, everything is interpreted.
    pub command: Option<String>,
    /// Where compiled code is kept between processes. With `None`, it is not kept.
    pub cache_directory: Option<PathBuf>,
}

/// What a [`Library`] has done to get native code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompileCounts {
    /// Routines that the compiler built.
    pub compiles: u64,
    /// Routines that were loaded from the disk cache.
    pub disk_hits: u64,
    /// Attempts that left a routine interpreted.
    pub failures: u64,
    /// Why the latest of those failed.
    pub last_failure: Option<String>,
}

/// Why a routine got no native code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Complaint {
    /// What went wrong, with the start of what the compiler said.
    pub reason: String,
    /// Whether that is only that there is no such compiler.
    pub is_missing: bool,
}

/// A bounded cache of routines, and the background compiler that makes them native.
pub struct Library {
    isa: Isa,
    routines: Mutex<Generations>,
    background: Option<Background>,
}

/// Routines by the hash of their identity. Use moves one to `young`, and when that fills up `old` is forgotten.
#[derive(Default)]
struct Generations {
    young: FxHashMap<u64, Arc<Routine>>,
    old: FxHashMap<u64, Arc<Routine>>,
}

impl Library {
    /// A library of routines for `isa`, or for the best one that this CPU has if it lacks that.
    /// It starts no thread and touches no file until native code is asked for.
    pub fn new(settings: CompilerSettings, isa: Isa) -> Library {
        let isa = if Isa::available().contains(&isa) { isa } else { Isa::best() };
        Library { isa, routines: Mutex::default(), background: Background::new(settings) }
    }

    /// The routine for a body that passes [`Body::verify`]. `steppings` has its inputs and then its outputs.
    pub fn routine(&self, body: &Body, steppings: &[Stepping]) -> Arc<Routine> {
        let hash = FxBuildHasher.hash_one((body, steppings));
        let matches =
            |known: &Arc<Routine>| known.interpreter.body == *body && known.interpreter.steppings == steppings;
        let mut routines = self.routines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(routine) = routines.young.get(&hash).filter(|known| matches(known)) {
            return Arc::clone(routine);
        }
        let known = routines.old.remove(&hash).filter(matches);
        let routine = known.unwrap_or_else(|| Arc::new(Routine::new(body, steppings, self.isa)));
        routines.young.insert(hash, Arc::clone(&routine));
        if routines.young.len() >= GENERATION {
            let young = std::mem::take(&mut routines.young);
            let forgotten = std::mem::replace(&mut routines.old, young);
            // Unloading native code is slow, so other threads should not wait for it.
            drop(routines);
            drop(forgotten);
        }
        routine
    }

    /// Gives a routine its native code if the disk cache has it. Looks once per routine, and never compiles.
    pub fn load_cached(&self, routine: &Arc<Routine>) {
        if let Some(background) = &self.background
            && routine.ask_for_cached_code()
        {
            background.load_cached(routine);
        }
    }

    /// Asks for a routine's native code, and returns at once. Asking again is cheap, and does nothing.
    /// If anything fails the routine stays interpreted, and [`Library::counts`] says why.
    pub fn compile(&self, routine: &Arc<Routine>) {
        if let Some(background) = &self.background
            && !routine.is_native()
        {
            background.enqueue(routine);
        }
    }

    /// Waits until nothing is queued or compiling.
    pub fn wait(&self) {
        self.wait_while(&|| true);
    }

    /// As [`Library::wait`], for as long as `goes_on` says so. That is asked about a hundred times a second.
    pub fn wait_while(&self, goes_on: &dyn Fn() -> bool) {
        if let Some(background) = &self.background {
            background.wait_while(goes_on);
        }
    }

    /// The first failure, once. Until there has been one, asking costs a load.
    #[inline]
    pub fn take_complaint(&self) -> Option<Complaint> {
        self.background.as_ref()?.take_complaint()
    }

    /// What has been compiled, loaded and given up on so far.
    pub fn counts(&self) -> CompileCounts {
        self.background.as_ref().map(Background::counts).unwrap_or_default()
    }
}
