//! A sequence as bytes, to be sent to another process. What blocks share is written once, and every bit is kept.
//!
//! After a signature and a version come little-endian 64-bit words. Something shared is its number among all
//! such, from 1, followed by its contents the first time. Zero is for none.

use std::any::Any;
use std::sync::Arc;

use num_complex::Complex64;
use rustc_hash::FxHashMap;

use super::waveform::Waveform;
use super::{Adc, Axis, Block, Gradient, Pulse, Purpose, Rotation, Sequence, Time};
use crate::error::ensure;
use crate::limits::bounded;
use crate::{Error, Result};

const SIGNATURE: [u8; 8] = *b"fwmriseq";
const VERSION: u64 = 1;

impl Sequence {
    /// The sequence in a compact, versioned form, without its warnings.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut writer = Writer { bytes: SIGNATURE.to_vec(), written: FxHashMap::default() };
        writer.word(VERSION);
        writer.list(self.name.as_bytes(), |writer, &byte| writer.word(byte.into()));
        writer.list(self.field_of_view.as_ref().map_or(&[], |sides| &sides[..]), Writer::number);
        writer.list(self.field_strength.as_slice(), Writer::number);
        writer.list(&self.blocks, Writer::block);
        writer.bytes
    }

    /// Reads what [`Sequence::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Sequence> {
        let mut reader = Reader { rest: bytes.strip_prefix(&SIGNATURE).ok_or_else(damaged)?, shared: Vec::new() };
        let version = reader.word()?;
        ensure!(
            version == VERSION,
            "the sequence was stored in format {version}, but this fusewise reads format {VERSION}"
        );
        let mut sequence = Sequence::new();
        sequence.name = String::from_utf8_lossy(&reader.list(|reader| Ok(reader.word()? as u8))?).into_owned();
        sequence.field_of_view = reader.list(Reader::number)?.try_into().ok();
        sequence.field_strength = reader.list(Reader::number)?.pop();
        for _ in 0..reader.word()? {
            sequence.push(reader.block()?)?;
        }
        if reader.rest.is_empty() { Ok(sequence) } else { Err(damaged()) }
    }
}

fn damaged() -> Error {
    Error::Invalid("the stored sequence is damaged".into())
}

struct Writer {
    bytes: Vec<u8>,
    /// The number of each shared thing, by its address.
    written: FxHashMap<usize, u64>,
}

impl Writer {
    fn word(&mut self, word: u64) {
        self.bytes.extend(word.to_le_bytes());
    }

    fn number(&mut self, number: &f64) {
        self.word(number.to_bits());
    }

    fn numbers(&mut self, numbers: &[f64]) {
        numbers.iter().for_each(|number| self.number(number));
    }

    fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Writer, &T)) {
        self.word(items.len() as u64);
        items.iter().for_each(|item| write(self, item));
    }

    fn shared<T>(&mut self, item: Option<&Arc<T>>, write: impl FnOnce(&mut Writer, &T)) {
        let Some(item) = item else { return self.word(0) };
        let next = self.written.len() as u64 + 1;
        let number = *self.written.entry(Arc::as_ptr(item).addr()).or_insert(next);
        self.word(number);
        if number == next {
            write(self, item);
        }
    }

    fn waveform<T>(&mut self, waveform: &Arc<Waveform<T>>, mut value: impl FnMut(&mut Writer, &T)) {
        self.shared(Some(waveform), |writer, waveform| {
            writer.word(waveform.is_held.into());
            writer.list(&waveform.corners, |writer, corner| {
                writer.word(corner.0.0);
                value(writer, &corner.1);
            });
        });
    }

    fn block(&mut self, block: &Block) {
        self.word(block.duration.0);
        self.shared(block.pulse.as_ref(), |writer, pulse| {
            writer.waveform(&pulse.waveform, |writer, value| writer.numbers(&[value.re, value.im]));
            writer.numbers(&[pulse.amplitude, pulse.frequency, pulse.phase]);
            [pulse.delay.0, pulse.centre.0, pulse.purpose as u64].into_iter().for_each(|word| writer.word(word));
        });
        for gradient in &block.gradients {
            self.shared(gradient.as_ref(), |writer, gradient| {
                writer.waveform(&gradient.waveform, Writer::number);
                writer.numbers(&[gradient.amplitude, gradient.ends[0], gradient.ends[1]]);
                writer.word(gradient.delay.0);
            });
        }
        self.shared(block.adc.as_ref(), |writer, adc| {
            [adc.count as u64, adc.dwell.0, adc.delay.0].into_iter().for_each(|word| writer.word(word));
            writer.numbers(&[adc.frequency, adc.phase]);
            writer.shared(adc.modulation.as_ref(), |writer, phases| writer.list(phases, Writer::number));
        });
        self.shared(block.rotation.as_ref(), |writer, rotation| writer.numbers(rotation.0.as_flattened()));
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    /// Empty while its contents are being read.
    shared: Vec<Option<Arc<dyn Any + Send + Sync>>>,
}

impl Reader<'_> {
    fn word(&mut self) -> Result<u64> {
        let (word, rest) = self.rest.split_first_chunk().ok_or_else(damaged)?;
        self.rest = rest;
        Ok(u64::from_le_bytes(*word))
    }

    fn number(&mut self) -> Result<f64> {
        bounded("a stored number", f64::from_bits(self.word()?))
    }

    fn time(&mut self) -> Result<Time> {
        self.word().map(Time)
    }

    fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.word()?).map(|_| read(self)).collect()
    }

    fn shared<T: Any + Send + Sync>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<Arc<T>>> {
        let Some(index) = (self.word()? as usize).checked_sub(1) else { return Ok(None) };
        if index == self.shared.len() {
            self.shared.push(None);
            self.shared[index] = Some(Arc::new(read(self)?));
        }
        let item = self.shared.get(index).cloned().flatten().and_then(|item| item.downcast().ok());
        item.map(Some).ok_or_else(damaged)
    }

    /// An event with the stored waveform, which others may be made from.
    fn shape<T: Copy + PartialEq, E: Any + Send + Sync + Clone>(
        &mut self,
        mut value: impl FnMut(&mut Self) -> Result<T>,
        event: fn(Waveform<T>) -> Result<E>,
    ) -> Result<E> {
        let shape = self.shared(|reader| {
            let is_held = reader.word()? != 0;
            event(Waveform::new(reader.list(|reader| Ok((reader.time()?, value(reader)?)))?, is_held)?)
        })?;
        shape.map(Arc::unwrap_or_clone).ok_or_else(damaged)
    }

    fn pulse(&mut self) -> Result<Pulse> {
        let pulse = self.shape(|reader| Ok(Complex64::new(reader.number()?, reader.number()?)), Pulse::of)?;
        let pulse = pulse.scaled(self.number()?).with_frequency(self.number()?).with_phase(self.number()?);
        let pulse = pulse.delayed(self.time()?).centred_at(self.time()?);
        Ok(pulse.used_for(*Purpose::ALL.get(self.word()? as usize).ok_or_else(damaged)?))
    }

    fn gradient(&mut self) -> Result<Gradient> {
        let gradient = self.shape(Reader::number, Gradient::of)?;
        Ok(gradient.scaled(self.number()?).between(self.number()?, self.number()?).delayed(self.time()?))
    }

    fn adc(&mut self) -> Result<Adc> {
        let adc = Adc::new(self.word()? as usize, self.time()?)?.delayed(self.time()?);
        let adc = adc.with_frequency(self.number()?).with_phase(self.number()?);
        match self.shared(|reader| reader.list(Reader::number))? {
            Some(phases) => adc.modulated_by(phases),
            None => Ok(adc),
        }
    }

    fn rotation(&mut self) -> Result<Rotation> {
        let mut rows = [[0.0; 3]; 3];
        for element in rows.as_flattened_mut() {
            *element = self.number()?;
        }
        Ok(Rotation(rows))
    }

    fn block(&mut self) -> Result<Block> {
        let (duration, mut block) = (self.time()?, Block::new());
        block = self.shared(Reader::pulse)?.into_iter().fold(block, Block::pulse);
        for axis in Axis::ALL {
            block = self.shared(Reader::gradient)?.into_iter().fold(block, |block, it| block.gradient(axis, it));
        }
        block = self.shared(Reader::adc)?.into_iter().fold(block, Block::adc);
        self.shared(Reader::rotation)?.into_iter().fold(block, Block::rotated).lasting(duration)
    }
}
