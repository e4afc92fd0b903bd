//! Reads Pulseq's text format, versions 1.2 to 1.5.

mod events;
mod extensions;
mod header;
mod rows;
mod shapes;

use std::path::Path;

use events::Events;
use extensions::Extensions;
use header::Header;
use rows::{Fields, File, about};
use shapes::Shapes;

use crate::error::ensure;
use crate::input::{Warnings, read_text};
use crate::{Axis, Block, Gradient, Result, Sequence, Time};

/// The main field that is assumed, in tesla. It is PyPulseq's default too.
pub const USUAL_FIELD_STRENGTH: f64 = 1.5;

impl Sequence {
    /// Reads a Pulseq file.
    pub fn read(path: impl AsRef<Path>) -> Result<Sequence> {
        Sequence::read_at(path, None)
    }

    /// Reads a Pulseq file for a main field of this many tesla, which turns offsets in ppm into Hz. With none, that is
    /// the file's definition `B0`, or else [`USUAL_FIELD_STRENGTH`].
    pub fn read_at(path: impl AsRef<Path>, field_strength: Option<f64>) -> Result<Sequence> {
        Sequence::parse(&read_text(path.as_ref())?, &path.as_ref().display().to_string(), field_strength)
    }

    /// Reads the text of a Pulseq file. Messages call it `origin`.
    pub fn parse(text: &str, origin: &str, field_strength: Option<f64>) -> Result<Sequence> {
        if let Some(tesla) = field_strength {
            ensure!(tesla > 0.0 && tesla.is_finite(), "the field strength is {tesla:?} T, but must be positive");
        }
        let mut warnings = Warnings::new(origin);
        let file = File::new(text, origin, &mut warnings)?;
        let header = Header::read(&file, &mut warnings)?;
        let field_strength = field_strength.or(header.field_strength);
        let shapes = Shapes::read(&file, header.minor, text.len())?;
        let events = Events::read(&file, &header, &shapes, field_strength.unwrap_or(USUAL_FIELD_STRENGTH))?;
        if events.needs_field_strength.is_some() && field_strength.is_none() {
            let cause =
                format!("offsets in ppm are taken at {USUAL_FIELD_STRENGTH} T, since no field strength is given");
            warnings.add(events.needs_field_strength, cause);
        }
        let extensions = Extensions::read(&file, &mut warnings)?;

        let mut sequence = Blocks { file: &file, header: &header, events, extensions, levels: [0.0; 3] }.read()?;
        (sequence.name, sequence.field_of_view) = (header.name, header.field_of_view);
        (sequence.field_strength, sequence.warnings) = (field_strength, warnings.messages);
        Ok(sequence)
    }

    /// Takes the field of view from the numbers of Pulseq's definition `FOV`, if they make sense as one.
    pub fn define_field_of_view(&mut self, sides: &[f64]) {
        self.field_of_view = header::field_of_view(sides);
    }
}

/// The reader of `[BLOCKS]`.
struct Blocks<'a> {
    file: &'a File<'a>,
    header: &'a Header,
    events: Events,
    extensions: Extensions<'a>,
    /// The gradients at the end of the block before.
    levels: [f64; 3],
}

impl Blocks<'_> {
    fn read(mut self) -> Result<Sequence> {
        let (file, mut sequence) = (self.file, Sequence::new());
        file.each_row("BLOCKS", |row| {
            let fields = row.fields(match self.header.minor {
                2 if row.words().count() < 8 => "id delay rf x y z adc",
                ..=3 => "id delay rf x y z adc ext",
                _ => "id duration rf x y z adc ext",
            })?;
            let about = about("block", fields.whole("id")?);
            self.block(&fields).and_then(|block| sequence.push(block).map(drop)).map_err(about)
        })?;
        if sequence.blocks().is_empty() {
            return Err(file.error(file.last_line, "there are no [BLOCKS]; is the file truncated?".into()));
        }
        Ok(sequence)
    }

    fn block(&mut self, fields: &Fields) -> Result<Block> {
        let (file, events) = (self.file, &self.events);
        let id = |name| fields.whole(name).map(|id| (id != 0).then_some(id));
        // Until 1.4 a block has no duration of its own, but may have a delay that runs beside its other events.
        let mut block = Block::delay(id("delay")?.map_or(Ok(&Time::ZERO), |id| events.delays.get(id, file)).copied()?);
        if let Some(id) = id("rf")? {
            block = block.pulse(events.pulses.get(id, file)?.clone());
        }
        let mut ends = [(Time::ZERO, 0.0); 3];
        for axis in Axis::ALL {
            let Some(id) = id(axis.name())? else { continue };
            let (event, level) = (events.gradients.get(id, file)?, self.levels[axis as usize]);
            let last = event.gradient.last_value();
            ends[axis as usize] = (event.gradient.end(), last);
            block = match event.continues && level != 0.0 {
                true => block.gradient(axis, Gradient::clone(&event.gradient).between(level, last)),
                false => block.gradient(axis, event.gradient.clone()),
            };
        }
        if let Some(id) = id("adc")? {
            block = block.adc(events.adcs.get(id, file)?.clone());
        }
        if let Some(rotation) = self.extensions.rotation(fields.whole("ext")?)? {
            block = block.rotated(rotation);
        }
        if self.header.minor >= 4 {
            block = block.lasting(fields.time("duration", self.header.block_raster)?)?;
        }
        if block.duration() > Time::ZERO {
            self.levels = ends.map(|(end, last)| if end == block.duration() { last } else { 0.0 });
        }
        Ok(block)
    }
}
