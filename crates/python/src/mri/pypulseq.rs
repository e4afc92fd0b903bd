//! PyPulseq's sequences, taken from the objects themselves so that nothing is rounded as it is in a file.

use std::collections::BTreeSet;
use std::sync::Arc;

use fusewise_mri::{Adc, Axis, Block, Complex64, Error, Gradient, Pulse, Purpose, Sequence, Time};
use numpy::{Element, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use crate::Object;
use crate::gateway::{Attempt, Miss};

/// The attributes of a block that hold extensions which are not simulated.
const SKIPPED: [&str; 4] = ["label", "trigger", "soft_delay", "rf_shim"];

pub fn convert(source: &Object<'_>) -> Attempt<Sequence> {
    let (system, mut sequence) = (source.getattr("system")?, Sequence::new());
    let field_strength = optional(&system, "B0")?.map(|tesla| tesla.extract()).transpose()?;
    let mut converter = Converter {
        source,
        megahertz: 1e-6 * number(&system, "gamma")? * field_strength.unwrap_or(fusewise_mri::USUAL_FIELD_STRENGTH),
        pulses: FxHashMap::default(),
        gradients: FxHashMap::default(),
        adcs: FxHashMap::default(),
        extensions: BTreeSet::from([0]),
        skipped: BTreeSet::new(),
    };
    for entry in source.getattr("block_events")?.call_method0("items")?.try_iter()? {
        source.py().check_signals()?;
        let (id, events): (Object<'_>, Object<'_>) = entry?.extract()?;
        let added = converter.block(&id, &events).and_then(|block| Ok(sequence.push(block).map(drop)?));
        added.map_err(|miss| match miss {
            Miss::Python(error) if error.is_instance_of::<PyValueError>(id.py()) => {
                PyValueError::new_err(format!("block {id} of the PyPulseq sequence: {}", error.value(id.py()))).into()
            }
            other => other,
        })?;
    }
    let definition = |key: &str| source.getattr("definitions").and_then(|definitions| definitions.get_item(key));
    sequence.name = definition("Name").and_then(|name| name.extract()).unwrap_or_default();
    sequence.define_field_of_view(&definition("FOV").and_then(|sides| values(&sides)).unwrap_or_default());
    sequence.field_strength = field_strength;
    let warning = |name| format!("the PyPulseq sequence's {name} extensions are not simulated, and are skipped");
    sequence.warnings = converter.skipped.iter().map(warning).collect();
    Ok(sequence)
}

/// PyPulseq numbers its distinct events, so each is converted once.
struct Converter<'a, 'py> {
    source: &'a Object<'py>,
    megahertz: f64,
    pulses: FxHashMap<usize, Arc<Pulse>>,
    gradients: FxHashMap<usize, Arc<Gradient>>,
    adcs: FxHashMap<usize, Arc<Adc>>,
    extensions: BTreeSet<usize>,
    skipped: BTreeSet<&'static str>,
}

fn once<T>(
    known: &mut FxHashMap<usize, Arc<T>>,
    id: usize,
    make: impl FnOnce() -> Attempt<T>,
) -> Attempt<Option<Arc<T>>> {
    if id != 0 && !known.contains_key(&id) {
        known.insert(id, Arc::new(make()?));
    }
    Ok(known.get(&id).cloned())
}

impl<'py> Converter<'_, 'py> {
    fn block(&mut self, id: &Object<'py>, events: &Object<'py>) -> Attempt<Block> {
        let (source, megahertz) = (self.source, self.megahertz);
        let mut unpacked = None;
        let mut event = |name: &str| -> PyResult<Option<Object<'py>>> {
            let block = unpacked.take().map_or_else(|| source.call_method1("get_block", (id,)), Ok)?;
            optional(unpacked.insert(block), name)
        };
        let mut required =
            |name: &str| event(name)?.ok_or_else(|| PyValueError::new_err(format!("it has lost its {name}")));
        let column = |index: usize| events.get_item(index)?.extract::<usize>();

        let mut block = Block::new();
        block = once(&mut self.pulses, column(1)?, || pulse(&required("rf")?, megahertz))?
            .into_iter()
            .fold(block, Block::pulse);
        for axis in Axis::ALL {
            let make = || gradient(&required(&format!("g{}", axis.name()))?);
            let gradient = once(&mut self.gradients, column(2 + axis as usize)?, make)?;
            block = gradient.into_iter().fold(block, |block, gradient| block.gradient(axis, gradient));
        }
        block =
            once(&mut self.adcs, column(5)?, || adc(&required("adc")?, megahertz))?.into_iter().fold(block, Block::adc);
        if self.extensions.insert(column(6)?) {
            if event("rotation")?.is_some() {
                return Err(
                    Error::Invalid("it has a rotation; write the sequence, and simulate that file".into()).into()
                );
            }
            for name in SKIPPED {
                self.skipped.extend(event(name)?.map(|_| name));
            }
        }
        Ok(block.lasting(Time::from_seconds(source.getattr("block_durations")?.get_item(id)?.extract()?)?)?)
    }
}

fn pulse(event: &Object<'_>, megahertz: f64) -> Attempt<Pulse> {
    let samples: Vec<Complex64> = values(&event.getattr("signal")?)?;
    let times = times(event, "t")?;
    let (frequency, phase) = offsets(event, megahertz)?;
    let mut pulse = Pulse::timed(&times, &samples)?.with_frequency(frequency).with_phase(phase);
    if let Some(centre) = optional(event, "center")? {
        pulse = pulse.centred_at(Time::from_seconds(centre.extract()?)?);
    }
    let purpose = optional(event, "use")?.and_then(|name| Purpose::named(&name.to_string()));
    Ok(pulse.used_for(purpose.unwrap_or(Purpose::Undefined)).delayed(time(event, "delay")?))
}

fn gradient(event: &Object<'_>) -> Attempt<Gradient> {
    let gradient = if event.getattr("type")?.eq("trap")? {
        let (rise, flat, fall) = (time(event, "rise_time")?, time(event, "flat_time")?, time(event, "fall_time")?);
        Gradient::trapezoid(number(event, "amplitude")?, rise, flat, fall)?
    } else {
        let mut points: Vec<_> = times(event, "tt")?.into_iter().zip(values(&event.getattr("waveform")?)?).collect();
        // Samples on the raster start and end half a period inside the event.
        if let (Some(&(margin, _)), Some(&(last, _))) = (points.first(), points.last())
            && margin > Time::ZERO
            && time(event, "shape_dur")? > last
        {
            points.insert(0, (Time::ZERO, number(event, "first")?));
            points.push((last + margin, number(event, "last")?));
        }
        Gradient::through(&points)?
    };
    Ok(gradient.delayed(time(event, "delay")?))
}

fn adc(event: &Object<'_>, megahertz: f64) -> Attempt<Adc> {
    let (frequency, phase) = offsets(event, megahertz)?;
    let adc = Adc::new(number(event, "num_samples")? as usize, time(event, "dwell")?)?;
    let adc = adc.delayed(time(event, "delay")?).with_frequency(frequency).with_phase(phase);
    let phases: Vec<f64> = optional(event, "phase_modulation")?.map_or(Ok(Vec::new()), |phases| values(&phases))?;
    Ok(if phases.is_empty() { adc } else { adc.modulated(phases)? })
}

/// The frequency in Hz and the phase in radians.
fn offsets(event: &Object<'_>, megahertz: f64) -> PyResult<(f64, f64)> {
    let relative = |name| optional(event, name)?.map_or(Ok(0.0), |ppm| ppm.extract::<f64>()).map(|ppm| ppm * megahertz);
    Ok((number(event, "freq_offset")? + relative("freq_ppm")?, number(event, "phase_offset")? + relative("phase_ppm")?))
}

/// An attribute that earlier versions lack, or that may be `None`.
fn optional<'py>(object: &Object<'py>, name: &str) -> PyResult<Option<Object<'py>>> {
    Ok(object.getattr_opt(name)?.filter(|value| !value.is_none()))
}

fn number(object: &Object<'_>, name: &str) -> PyResult<f64> {
    object.getattr(name)?.extract()
}

fn time(object: &Object<'_>, name: &str) -> Attempt<Time> {
    Ok(Time::from_seconds(number(object, name)?)?)
}

fn times(object: &Object<'_>, name: &str) -> Attempt<Vec<Time>> {
    Ok(values(&object.getattr(name)?)?.into_iter().map(Time::from_seconds).collect::<Result<_, _>>()?)
}

fn values<T: Element + Copy>(object: &Object<'_>) -> PyResult<Vec<T>> {
    let py = object.py();
    let array = py.import("numpy")?.call_method1("asarray", (object, T::get_dtype(py)))?.call_method0("ravel")?;
    Ok(array.extract::<PyReadonlyArray1<'_, T>>()?.as_array().to_vec())
}
