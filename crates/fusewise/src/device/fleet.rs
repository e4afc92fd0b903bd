//! The devices that this process has opened, and the search for them.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use fusewise_devices::{Description, Device, DeviceError, DeviceName, DriverKind, Event};
use fusewise_ir::Seconds;
use fusewise_model::{Hardware, Machine};
use fusewise_plan::place::{HOST, Place, Site};

use super::{HAS_DRIVER, IS_IN_USE, Spread, is_orphaned, timeline};
use crate::{Error, Result, Settings, settings};

/// About what it takes to load a driver and open a card. `auto` does that once it has given the CPU as much work.
const OPENING: Seconds = Seconds(0.25);

/// No device repays its launch and its transfers on less work than this.
pub(super) const TOO_LITTLE_TO_MOVE: Seconds = Seconds(30e-6);

/// The files through which Linux reaches a GPU. With none of them, no driver can find one.
const GPU_FILES: [&str; 5] = ["/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/dri", "/dev/mali0"];

/// Queued work cannot be stopped, so this bounds what runs on after Ctrl-C.
const LONGEST_BACKLOG: Seconds = Seconds(0.1);
const FEWEST_QUEUED: usize = 8;
const MOST_QUEUED: usize = 256;

/// A wait for less queued work than this need not listen for Ctrl-C.
const BRIEF_BACKLOG: Seconds = Seconds(0.02);

/// An open device.
pub(super) struct Member {
    pub device: Device,
    /// Whether `auto` may use it.
    is_found: bool,
    /// The kernels that may still be running, with their predicted times.
    backlog: VecDeque<(Event, Seconds)>,
    /// The values that have had memory on it, oldest first.
    residents: Vec<Weak<Spread>>,
}

/// Devices are only ever added, so a [`Place`] always means the same one.
#[derive(Default)]
pub(crate) struct Fleet {
    members: Vec<Member>,
    /// The work that the CPU has been given while `auto` has not looked for devices.
    work_at_home: Seconds,
    has_searched: bool,
    /// The subjects that have had their one warning.
    warned: Vec<String>,
    /// Warnings that wait until no lock is held.
    pub warnings: Vec<String>,
}

fn driver_settings() -> fusewise_devices::Settings {
    HAS_DRIVER.store(true, Relaxed);
    fusewise_devices::Settings { cache_dir: settings::cache_directory(), ..Default::default() }
}

/// Every OpenCL and CUDA device, those of CUDA first. The first call loads the drivers that are installed.
pub fn devices() -> Result<Vec<Description>> {
    if is_orphaned() {
        return Err(Error::value("devices cannot be listed after a fork: start processes with `spawn`"));
    }
    Ok(fusewise_devices::list(&driver_settings()))
}

impl Fleet {
    pub(super) fn member(&mut self, place: Place) -> &mut Member {
        &mut self.members[place - 1]
    }

    fn find(&self, name: DeviceName) -> Option<Place> {
        self.members.iter().position(|member| member.device.description().name == name).map(|number| number + 1)
    }

    pub(super) fn open(&mut self, name: DeviceName) -> Result<Place, DeviceError> {
        if let Some(place) = self.find(name) {
            return Ok(place);
        }
        let (device, (backlog, residents)) = (Device::open(name, &driver_settings())?, Default::default());
        if let Some(warning) = device.description().ignored_calibration(&driver_settings()) {
            self.warn(&warning, warning.clone());
        }
        self.members.push(Member { device, is_found: false, backlog, residents });
        IS_IN_USE.store(true, Relaxed);
        Ok(self.members.len())
    }

    /// Whether [`Fleet::prepare`] has nothing left to do.
    #[inline]
    pub fn is_prepared(&self, settings: &Settings) -> bool {
        settings.devices.named.iter().all(|&name| self.find(name).is_some() || self.has_warned_of("fork"))
    }

    /// Opens the devices that the settings name. Fails if one is absent.
    pub fn prepare(&mut self, settings: &Settings) -> Result<()> {
        for &name in &settings.devices.named {
            if is_orphaned() {
                self.warn("fork", "no device can be used after a fork, so the CPU runs everything: use `spawn`".into());
                break;
            }
            self.open(name)?;
        }
        Ok(())
    }

    /// Notes some work for the CPU, and looks for devices once there has been enough. Says whether it found any.
    #[inline]
    pub fn search_after(&mut self, work: impl FnOnce() -> Seconds, settings: &Settings) -> bool {
        if self.has_searched || !settings.devices.is_auto() {
            return false;
        }
        let work = work();
        self.work_at_home += if work > TOO_LITTLE_TO_MOVE { work } else { Seconds(0.0) };
        self.work_at_home >= OPENING && self.search()
    }

    /// Opens the devices that `auto` may use, unless that has been tried. Says whether it found any.
    #[cold]
    pub fn search(&mut self) -> bool {
        let may_have_gpu =
            !cfg!(target_os = "linux") || expects_cuda() || GPU_FILES.iter().any(|file| Path::new(file).exists());
        if std::mem::replace(&mut self.has_searched, true) || !may_have_gpu {
            return false;
        }
        let listed = devices().unwrap_or_default();
        if expects_cuda() && listed.iter().all(|found| found.is_cpu) && !is_orphaned() {
            let message = "an NVIDIA card is expected, but neither CUDA with NVRTC nor OpenCL could be loaded for it";
            self.warn("driver", format!("{message}, so the CPU runs everything"));
        }
        for found in listed.iter().filter(|found| passed_over(found, &listed).is_none()) {
            match self.open(found.name) {
                Ok(place) => self.member(place).is_found = true,
                Err(error) => self.warn("driver", format!("{error}; carrying on without it")),
            }
        }
        self.members.iter().any(|member| member.is_found)
    }

    /// The places that the settings allow, in order.
    pub(super) fn allowed(&self, settings: &Settings) -> Vec<Place> {
        let is_allowed = |member: &Member| match settings.devices.is_auto() {
            true => member.is_found,
            false => settings.devices.named.contains(&member.device.description().name),
        };
        let devices = (1..).zip(&self.members).filter(|(_, member)| is_allowed(member)).map(|(place, _)| place);
        settings.devices.allows_cpu().then_some(HOST).into_iter().chain(devices).collect()
    }

    /// One for each place.
    pub fn sites(&self, machine: &Machine, settings: &Settings) -> Vec<Site> {
        let site = |member: &Member| {
            let Description { name, hardware, has_float64, memory, largest_buffer, .. } = member.device.description();
            Site {
                has_float64: *has_float64,
                memory: settings.device_memory.map_or(*memory, |limit| limit.min(*memory)),
                largest_buffer: *largest_buffer,
                ..Site::described(name.to_string(), hardware.clone())
            }
        };
        let host = Site::described("cpu", Hardware::host(machine.clone()));
        [host].into_iter().chain(self.members.iter().map(site)).collect()
    }

    fn has_warned_of(&self, subject: &str) -> bool {
        self.warned.iter().any(|known| known == subject)
    }

    /// Queues a warning, unless there has been one on this subject.
    pub(super) fn warn(&mut self, subject: &str, message: String) {
        if !self.has_warned_of(subject) {
            self.warned.push(subject.to_owned());
            self.warnings.push(message);
        }
    }

    /// Copies to the host whatever is only on a device, so that the child of a fork has every array.
    pub fn bring_everything_home(&mut self) {
        let residents = self.members.iter().flat_map(Member::residents);
        // An array that cannot be brought home says so when it is read.
        residents.for_each(|spread| _ = spread.fetch(None));
    }
}

/// Whether this process has been given an NVIDIA card. The variable is empty, or negative, to hide them all.
fn expects_cuda() -> bool {
    match std::env::var("CUDA_VISIBLE_DEVICES") {
        Ok(visible) => visible.trim().starts_with(|first: char| first.is_ascii_alphanumeric()),
        Err(_) => Path::new(GPU_FILES[0]).exists(),
    }
}

/// Why `auto` does not use one of the [`devices`], if it does not.
pub fn passed_over(device: &Description, all: &[Description]) -> Option<&'static str> {
    let is_twin = |other: &Description| other.name.driver == DriverKind::Cuda && other.model == device.model;
    if device.is_cpu {
        Some("it is the CPU")
    } else if !device.is_exact {
        Some("its float32 is not IEEE's")
    } else {
        (device.name.driver == DriverKind::OpenCl && all.iter().any(is_twin)).then_some("CUDA reaches it")
    }
}

impl Member {
    pub fn residents(&self) -> Vec<Arc<Spread>> {
        self.residents.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn admit(&mut self, spread: &Arc<Spread>) {
        if self.residents.len() == self.residents.capacity() {
            self.residents.retain(|resident| resident.strong_count() > 0);
            self.residents.reserve(self.residents.len());
        }
        self.residents.push(Arc::downgrade(spread));
    }

    pub fn dismiss(&mut self, spread: &Arc<Spread>) {
        self.residents.retain(|resident| resident.as_ptr() != Arc::as_ptr(spread));
    }

    /// Whether it may be long before a kernel ends, if it is queued now.
    pub fn would_be_slow(&self, predicted: Seconds) -> bool {
        self.backlog.iter().map(|kernel| kernel.1).sum::<Seconds>() + predicted > BRIEF_BACKLOG
    }

    /// Notes a kernel, and waits for earlier ones while the host is far ahead.
    pub fn enqueue(&mut self, event: Event, predicted: Seconds) {
        self.backlog.push_back((event, predicted));
        while self.backlog.len() > FEWEST_QUEUED {
            let queued = || self.backlog.iter().map(|kernel| kernel.1).sum::<Seconds>();
            if !self.backlog[0].0.is_done() && self.backlog.len() <= MOST_QUEUED && queued() <= LONGEST_BACKLOG {
                break;
            }
            // Whoever reads a failed kernel's results hears of it.
            self.backlog.pop_front().into_iter().for_each(|(event, _)| _ = timeline::wait_for_kernel(&event));
        }
    }
}
