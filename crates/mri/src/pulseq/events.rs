//! `[RF]`, `[GRADIENTS]`, `[TRAP]`, `[ADC]` and `[DELAYS]`, whose fields differ from version to version.

use std::collections::hash_map::Entry;
use std::f64::consts::TAU;
use std::hash::Hash;
use std::sync::Arc;

use num_complex::Complex64;
use rustc_hash::FxHashMap;

use super::header::Header;
use super::rows::{Fields, File, Library, about};
use super::shapes::Shapes;
use crate::error::ensure;
use crate::input::quoted;
use crate::{Adc, Error, GAMMA, Gradient, Pulse, Purpose, Result, Time};

const MICROSECOND: Time = Time::micros(1);

pub(super) struct GradientEvent {
    pub gradient: Arc<Gradient>,
    /// Whether its first value is the one at which the block before ended, since the file does not say.
    pub continues: bool,
}

pub(super) struct Events {
    pub pulses: Library<Arc<Pulse>>,
    pub gradients: Library<GradientEvent>,
    pub adcs: Library<Arc<Adc>>,
    pub delays: Library<Time>,
    /// The first line with an offset in ppm.
    pub needs_field_strength: Option<usize>,
}

impl Events {
    pub fn read(file: &File, header: &Header, shapes: &Shapes, field_strength: f64) -> Result<Events> {
        let (rf, arbitrary, adc) = match header.minor {
            ..=3 => (
                "id amplitude mag_id phase_id delay freq phase",
                "id amplitude shape_id delay",
                "id num dwell delay freq phase",
            ),
            4 => (
                "id amplitude mag_id phase_id time_id delay freq phase",
                "id amplitude shape_id time_id delay",
                "id num dwell delay freq phase",
            ),
            _ => (
                "id amplitude mag_id phase_id time_id center delay freq_ppm phase_ppm freq phase use",
                "id amplitude first last shape_id time_id delay",
                "id num dwell delay freq_ppm phase_ppm freq phase phase_id",
            ),
        };
        let mut maker =
            Maker { header, shapes, megahertz: 1e-6 * GAMMA * field_strength, made: Made::default(), ppm_line: None };
        let mut events = Events {
            pulses: Library::new("RF event", "[RF]"),
            gradients: Library::new("gradient", "[GRADIENTS] with [TRAP]"),
            adcs: Library::new("ADC event", "[ADC]"),
            delays: Library::new("delay", "[DELAYS]"),
            needs_field_strength: None,
        };
        fill(&mut events.pulses, file, ("RF", rf), |fields, line| maker.pulse(fields, line))?;
        fill(&mut events.gradients, file, ("GRADIENTS", arbitrary), |fields, _| maker.gradient(fields))?;
        fill(&mut events.gradients, file, ("TRAP", "id amplitude rise flat fall delay"), |fields, _| {
            trapezoid(fields)
        })?;
        fill(&mut events.adcs, file, ("ADC", adc), |fields, line| maker.adc(fields, line))?;
        fill(&mut events.delays, file, ("DELAYS", "id delay"), |fields, _| fields.time("delay", MICROSECOND))?;
        Ok(Events { needs_field_strength: maker.ppm_line, ..events })
    }
}

fn fill<T>(
    library: &mut Library<T>,
    file: &File,
    (section, layout): (&'static str, &'static str),
    mut make: impl FnMut(&Fields, usize) -> Result<T>,
) -> Result<()> {
    file.each_row(section, |row| {
        let fields = row.fields(layout)?;
        let id = fields.whole("id")?;
        let event = make(&fields, row.line).map_err(about(library.noun, id))?;
        library.define(id, row.line, event)
    })
}

fn trapezoid(fields: &Fields) -> Result<GradientEvent> {
    let time = |name| fields.time(name, MICROSECOND);
    let gradient = Gradient::trapezoid(fields.number("amplitude")?, time("rise")?, time("flat")?, time("fall")?)?;
    Ok(GradientEvent { gradient: Arc::new(gradient.delayed(time("delay")?)), continues: false })
}

/// The waveforms so far, by the shapes that they were made of. Events that differ in amplitude or offsets share one.
#[derive(Default)]
struct Made {
    pulses: FxHashMap<[usize; 3], Pulse>,
    /// With no time shape if it is oversampled.
    gradients: FxHashMap<(usize, Option<usize>), Gradient>,
    phases: FxHashMap<usize, Arc<Vec<f64>>>,
}

fn once<K: Eq + Hash, T: Clone>(made: &mut FxHashMap<K, T>, key: K, make: impl FnOnce() -> Result<T>) -> Result<T> {
    Ok(match made.entry(key) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(place) => place.insert(make()?).clone(),
    })
}

struct Maker<'a> {
    header: &'a Header,
    shapes: &'a Shapes<'a>,
    /// The scanner's frequency.
    megahertz: f64,
    made: Made,
    ppm_line: Option<usize>,
}

impl Maker<'_> {
    /// The frequency in Hz and the phase in radians.
    fn offsets(&mut self, fields: &Fields, line: usize) -> Result<(f64, f64)> {
        let relative = [fields.number("freq_ppm")?, fields.number("phase_ppm")?];
        self.ppm_line = self.ppm_line.or((relative != [0.0; 2]).then_some(line));
        Ok((
            fields.number("freq")? + relative[0] * self.megahertz,
            fields.number("phase")? + relative[1] * self.megahertz,
        ))
    }

    fn pulse(&mut self, fields: &Fields, line: usize) -> Result<Arc<Pulse>> {
        let ids @ [magnitude, phase, time] =
            [fields.whole("mag_id")?, fields.whole("phase_id")?, fields.whole("time_id")?];
        let (shapes, raster) = (self.shapes, self.header.rf_raster);
        let shape = once(&mut self.made.pulses, ids, || {
            let magnitudes = shapes.samples(magnitude)?;
            let turns = if phase == 0 { vec![0.0; magnitudes.len()] } else { shapes.samples(phase)? };
            ensure!(
                turns.len() == magnitudes.len(),
                "it has {} phases for {} magnitudes",
                turns.len(),
                magnitudes.len()
            );
            let samples: Vec<_> =
                magnitudes.into_iter().zip(turns).map(|(size, turn)| Complex64::from_polar(size, TAU * turn)).collect();
            if time == 0 {
                Pulse::sampled(&samples, raster)
            } else {
                Pulse::timed(&times(shapes, time, raster)?, &samples)
            }
        })?;
        let (frequency, phase) = self.offsets(fields, line)?;
        let mut pulse = shape.scaled(fields.number("amplitude")?).with_frequency(frequency).with_phase(phase);
        if let Some(name) = fields.word("use") {
            let unknown =
                || Error::Invalid(format!("its use is {}, but must be one of e, r, i, s, p, o and u", quoted(name)));
            pulse = pulse
                .used_for(Purpose::named(name).ok_or_else(unknown)?)
                .centred_at(fields.time("center", MICROSECOND)?);
        }
        pulse.check()?;
        Ok(Arc::new(pulse.delayed(fields.time("delay", MICROSECOND)?)))
    }

    fn gradient(&mut self, fields: &Fields) -> Result<GradientEvent> {
        let time = if fields.number("time_id")? == -1.0 { None } else { Some(fields.whole("time_id")?) };
        let (id, shapes, raster) = (fields.whole("shape_id")?, self.shapes, self.header.gradient_raster);
        let shape = once(&mut self.made.gradients, (id, time), || {
            let samples = shapes.samples(id)?;
            match time {
                None => Gradient::oversampled(&samples, raster),
                Some(0) => {
                    // Until 1.5 the file does not give the last value, so the line through the last samples is continued.
                    let (last, before) = (samples[samples.len() - 1], samples[samples.len().saturating_sub(2)]);
                    Ok(Gradient::sampled(&samples, raster)?.between(0.0, last + (last - before) / 2.0))
                }
                Some(time) => {
                    let times = times(shapes, time, raster)?;
                    ensure!(times.len() == samples.len(), "it has {} times for {} samples", times.len(), samples.len());
                    Gradient::of_points(times.into_iter().zip(samples))
                }
            }
        })?;
        let delay = fields.time("delay", MICROSECOND)?;
        let mut gradient = shape.scaled(fields.number("amplitude")?).delayed(delay);
        let (is_on_raster, has_ends) = (matches!(time, None | Some(0)), fields.word("first").is_some());
        if is_on_raster && has_ends {
            gradient = gradient.between(fields.number("first")?, fields.number("last")?);
        }
        gradient.check()?;
        Ok(GradientEvent { gradient: Arc::new(gradient), continues: is_on_raster && !has_ends && delay == Time::ZERO })
    }

    fn adc(&mut self, fields: &Fields, line: usize) -> Result<Arc<Adc>> {
        let (frequency, phase) = self.offsets(fields, line)?;
        let adc = Adc::new(fields.whole("num")?, fields.time("dwell", Time::nanos(1))?)?;
        let adc = adc.delayed(fields.time("delay", MICROSECOND)?).with_frequency(frequency).with_phase(phase);
        adc.check()?;
        Ok(Arc::new(match fields.whole("phase_id")? {
            0 => adc,
            id => adc.modulated_by(once(&mut self.made.phases, id, || Adc::phases(self.shapes.samples(id)?))?)?,
        }))
    }
}

fn times(shapes: &Shapes, id: usize, raster: Time) -> Result<Vec<Time>> {
    shapes.samples(id)?.into_iter().map(|periods| raster.times(periods)).collect()
}
