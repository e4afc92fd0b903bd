//! Shares a recurrence's elements among the places, by predicted time, and starts them on devices.

use std::ops::Range;

use fusewise_devices::{Device, Errand, Waves};
use fusewise_ir::{Flow, Recurrence, Seconds};
use fusewise_model::gpu::predict_recurrence;
use fusewise_model::{Machine, Tier};
use fusewise_plan::place::{HOST, Place};

use super::{Fleet, backlog, devices, timeline};
use crate::scan::Schedule;
use crate::trace::Direction;
use crate::{Error, ErrorKind, Result, Settings, Split, stats};

/// About what a driver's compiler takes over one rule.
const BUILDING: Seconds = Seconds(0.1);

/// The elements that one place is given.
#[derive(Clone, Debug)]
pub(crate) struct Portion {
    place: Place,
    pub name: String,
    pub elements: Range<usize>,
    pub time: Seconds,
}

impl Portion {
    pub fn schedule(&self) -> Schedule {
        if self.place == HOST { Schedule::Blocks } else { Schedule::Threads }
    }
}

/// Where a recurrence runs.
#[derive(Clone, Debug)]
pub(crate) struct Berthing {
    /// In the order of their places.
    pub portions: Vec<Portion>,
    /// Each allowed place, with its time for all the elements, or why it cannot run them.
    pub weighed: Vec<(String, Result<Seconds, String>)>,
}

impl Berthing {
    pub fn time(&self) -> Seconds {
        longest(&self.portions)
    }
}

fn longest(portions: &[Portion]) -> Seconds {
    portions.iter().fold(Seconds(0.0), |longest, portion| longest.max(portion.time))
}

/// A place that can run the recurrence.
struct Candidate {
    place: Place,
    device: Option<Device>,
    /// The wait for its compiler, if that counts against it.
    building: Seconds,
}

impl Candidate {
    fn portion(&self, recurrence: &Recurrence, elements: Range<usize>, machine: &Machine) -> Portion {
        let (place, count) = (self.place, elements.len());
        let Some(description) = self.device.as_ref().map(Device::description) else {
            let time = machine.recurrence_time(recurrence, count, machine.cores, Tier::Native);
            return Portion { place, name: "cpu".into(), elements, time };
        };
        let [once, again] = [|_| true, |flow| flow == Flow::State]
            .map(|is_moved: fn(Flow) -> bool| description.link().transfer_time(recurrence.bytes(count, is_moved)));
        let time = self.building + once + again + predict_recurrence(recurrence, count, description.gpu());
        Portion { place, name: description.name.to_string(), elements, time }
    }
}

impl Fleet {
    /// Chooses among the places that the settings allow, unless a schedule is forced.
    pub fn place_recurrence(
        &mut self,
        recurrence: &Recurrence,
        schedule: Option<Schedule>,
        machine: &Machine,
        settings: &Settings,
    ) -> Result<Berthing> {
        let host = Candidate { place: HOST, device: None, building: Seconds(0.0) };
        let whole = |candidate: &Candidate| candidate.portion(recurrence, 0..recurrence.elements, machine);
        let is_auto = settings.devices.is_auto();
        self.prepare(settings)?;
        match schedule {
            Some(Schedule::Blocks) => false,
            Some(Schedule::Threads) if is_auto => self.search(),
            _ => self.search_after(|| whole(&host).time, settings),
        };
        let mut places = if schedule == Some(Schedule::Blocks) { vec![HOST] } else { self.allowed(settings) };
        if schedule == Some(Schedule::Threads) {
            places.retain(|&place| place != HOST);
            // Whoever asks for threads would rather have a device that `auto` passes over than none.
            if let Some(found) = (is_auto && places.is_empty()).then(devices).transpose()?.iter().flatten().next() {
                places.push(self.open(found.name)?);
            }
        }

        let (mut candidates, mut weighed) = (Vec::new(), Vec::new());
        for place in places {
            let device = (place != HOST).then(|| self.member(place).device.clone());
            match device.as_ref().map_or(Ok(true), |device| device.has_built(recurrence)) {
                Ok(is_built) => {
                    let rules = if is_built || !is_auto || schedule.is_some() { 0 } else { recurrence.rules.len() };
                    let candidate = Candidate { place, device, building: BUILDING * rules as f64 };
                    let Portion { name, time, .. } = whole(&candidate);
                    weighed.push((name, Ok(time)));
                    candidates.push((candidate, time));
                }
                Err(why) => weighed.push((String::new(), Err(why.to_string()))),
            }
        }
        if candidates.is_empty() && schedule.is_some() {
            let none = if is_auto { "no OpenCL or CUDA device was found" } else { "the settings allow only the CPU" };
            let why = weighed.into_iter().find_map(|(_, time)| time.err()).unwrap_or(none.into());
            return Err(Error::value(format!("the schedule \"threads\" needs a device, but {why}")));
        } else if candidates.is_empty() {
            let portion = whole(&host);
            weighed.push((portion.name.clone(), Ok(portion.time)));
            return Ok(Berthing { portions: vec![portion], weighed });
        }
        candidates.sort_by(|a, b| a.1.0.total_cmp(&b.1.0));
        let sizes = match settings.split {
            Split::Never => 1..=1,
            Split::Auto => 1..=candidates.len(),
            Split::Always => candidates.len()..=candidates.len(),
        };
        let teams = sizes.map(|size| shared(recurrence, &candidates[..size], machine));
        Ok(Berthing {
            portions: teams.min_by(|a, b| longest(a).0.total_cmp(&longest(b).0)).unwrap_or_default(),
            weighed,
        })
    }

    /// Builds the recurrence on a portion's device, which is taken to have no more than `limit` bytes.
    pub fn embark(&mut self, recurrence: &Recurrence, portion: Portion, limit: Option<usize>) -> Result<Voyage> {
        let Portion { place, elements, .. } = portion;
        let waves = self.member(place).device.waves(recurrence, elements, limit.unwrap_or(usize::MAX));
        Ok(Voyage(Box::new(waves.map_err(failure)?), place))
    }
}

/// The portions of a team, by the speed of each member on the whole. Those that are empty are left out.
fn shared(recurrence: &Recurrence, team: &[(Candidate, Seconds)], machine: &Machine) -> Vec<Portion> {
    let mut team: Vec<_> = team.iter().map(|(candidate, time)| (candidate, time.0.recip())).collect();
    team.sort_by_key(|member| member.0.place);
    let (elements, total) = (recurrence.elements, team.iter().map(|member| member.1).sum::<f64>());
    let (mut portions, mut first, mut speed_so_far) = (Vec::new(), 0, 0.0);
    for (number, &(candidate, speed)) in team.iter().enumerate() {
        speed_so_far += speed;
        let is_last = number + 1 == team.len();
        let end =
            if is_last { elements } else { elements.min((elements as f64 * speed_so_far / total).round() as usize) };
        if end > first || is_last && portions.is_empty() {
            let mut portion = candidate.portion(recurrence, first..end, machine);
            let link = candidate.device.as_ref().map(|device| device.description().link()).filter(|_| team.len() > 1);
            portion.time += link.map_or(Seconds(0.0), |link| link.synchronisation);
            portions.push(portion);
        }
        first = end;
    }
    portions
}

/// The host can take over from a device whatever went wrong there.
fn failure(error: fusewise_devices::DeviceError) -> Error {
    Error::new(ErrorKind::Device, error.to_string())
}

/// A portion that is under way on a device.
pub(crate) struct Voyage(Box<Waves>, Place);

impl Voyage {
    pub fn finished(&self) -> usize {
        self.0.finished()
    }

    /// Keeps the device at work, and says whether it has done all its elements.
    ///
    /// # Safety
    /// As for [`Waves::advance`].
    pub unsafe fn advance(&mut self, recurrence: &Recurrence, columns: &[*mut u8]) -> Result<bool> {
        let (device, place) = (self.0.device().clone(), self.1);
        let transfer = |event, direction, bytes| {
            stats::count_transfer(direction == Direction::ToDevice, bytes);
            timeline::note_transfer(&device, &event, direction, bytes);
        };
        let mut note = |errand| match errand {
            Errand::Upload(event, bytes) => transfer(event, Direction::ToDevice, bytes),
            Errand::Download(event, bytes) => transfer(event, Direction::FromDevice, bytes),
            Errand::Wave(event) => {
                backlog::note_slow(place, &event);
                stats::KERNELS.bump();
                stats::DEVICE_KERNELS.bump();
                timeline::note_kernel(&device, &event, 0, 1.0, Seconds(0.0));
            }
        };
        // SAFETY: the caller's promise.
        unsafe { self.0.advance(recurrence, columns, &mut note) }.map_err(failure)?;
        Ok(self.0.is_done())
    }
}
