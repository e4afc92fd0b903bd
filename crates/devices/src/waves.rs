//! Takes some elements of a recurrence through a device, a wave at a time. A wave goes through every step in one
//! launch, so the launches do not depend on the number of steps, nor the device's memory on the number of elements.

use std::ops::Range;

use fusewise_ir::{Flow, NodeId, Recurrence};
use fusewise_ops::{Isa, Scalar};

use crate::generate::Stages;
use crate::generate::recurrence::{self, Berths, COUNT, ELEMENTS, RESULTS, TABLES};
use crate::{Bindings, Buffer, Device, Event, Program, Result, Touch, Window};

/// A wave takes at most this part of a device's memory, which leaves the rest to the arrays that are there.
const SHARE_OF_MEMORY: usize = 4;

/// Something that a device was given to do.
pub enum Errand {
    /// An upload of this many bytes.
    Upload(Event, usize),
    /// A wave's launches.
    Wave(Event),
    /// A download of this many bytes.
    Download(Event, usize),
}

/// A recurrence that is under way on one device.
pub struct Waves {
    device: Device,
    program: Program,
    berths: Berths,
    buffers: Vec<Buffer>,
    elements: Range<usize>,
    /// The elements whose results have reached the host.
    finished: usize,
    running: Option<Event>,
}

impl Device {
    fn recurrence_stages(&self, recurrence: &Recurrence, elements: usize, limit: usize) -> Result<(Berths, Stages)> {
        let (description, target) = (self.description(), &self.shared.target);
        if !description.has_float64 && recurrence.uses_float64() {
            return Err(description.unsupported("it has no float64"));
        }
        let room = (description.memory.min(limit) / SHARE_OF_MEMORY).min(description.largest_buffer);
        let berths = Berths::new(recurrence, elements, target, room);
        let stages = recurrence::stages(recurrence, &berths, target).map_err(|why| description.unsupported(why))?;
        Ok((berths, stages))
    }

    /// Whether [`Device::waves`] would need no compiler. Fails if the device cannot run the recurrence.
    pub fn has_built(&self, recurrence: &Recurrence) -> Result<bool> {
        let (_, stages) = self.recurrence_stages(recurrence, recurrence.elements, usize::MAX)?;
        Ok(stages.stages.iter().all(|stage| self.shared.builds.has(&stage.source)))
    }

    /// Builds a recurrence that passes [`Recurrence::verify`], and finds room for a wave of these elements of it, of
    /// which there is at least one. The device is taken to have no more than `limit` bytes.
    pub fn waves(&self, recurrence: &Recurrence, elements: Range<usize>, limit: usize) -> Result<Waves> {
        let (berths, stages) = self.recurrence_stages(recurrence, elements.len(), limit)?;
        let touch = |node| Touch { node: NodeId(node), bytes: Touch::ANYWHERE, writes: true };
        let program = self.assemble(stages, (0..berths.bytes.len() as u32).map(touch).collect())?;
        let buffers = berths.bytes.iter().map(|&bytes| self.allocate(bytes)).collect::<Result<_>>()?;
        Ok(Waves { device: self.clone(), program, berths, buffers, elements, finished: 0, running: None })
    }
}

impl Bindings for Waves {
    fn window(&self, node: NodeId) -> Option<Window<'_>> {
        self.buffers.get(node.index()).map(|buffer| Window { buffer, first: 0 })
    }

    fn scalar(&self, node: NodeId) -> Option<Scalar> {
        (node == COUNT).then(|| Scalar::new(self.wave().len() as i64))
    }
}

impl Waves {
    /// Its device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The elements that have been through every step.
    pub fn finished(&self) -> usize {
        self.finished
    }

    /// Whether all of them have.
    pub fn is_done(&self) -> bool {
        self.finished == self.elements.len()
    }

    /// The elements that are on the device, or are to go next.
    fn wave(&self) -> Range<usize> {
        let first = self.elements.start + self.finished;
        first..self.elements.end.min(first + self.berths.wave)
    }

    /// Collects the last wave if it has ended, and starts the next. It waits for transfers, but not for a kernel.
    /// Reduced columns get the fold of these elements alone.
    ///
    /// # Safety
    /// The recurrence must be the one that this was made for, and `columns` must always give the same whole columns.
    /// Nothing else may write them, nor use the reduced ones or these elements' part of the written ones.
    pub unsafe fn advance(
        &mut self,
        recurrence: &Recurrence,
        columns: &[*mut u8],
        note: &mut dyn FnMut(Errand),
    ) -> Result<()> {
        if let Some(event) = self.running.take_if(|event| event.is_done()) {
            event.wait()?;
            // SAFETY: the caller's promise.
            unsafe { self.collect(recurrence, columns, note) }?;
            self.finished += self.wave().len();
        }
        if self.running.is_some() || self.is_done() {
            return Ok(());
        }
        let mut send = |buffer: NodeId, bytes: Vec<u8>| {
            let length = bytes.len();
            self.device.send(&self.buffers[buffer.index()], 0, bytes).map(|event| note(Errand::Upload(event, length)))
        };
        let pack = |bytes: &mut [u8], is_chosen: fn(Flow) -> bool| {
            // SAFETY: each run lies within one of the caller's columns.
            let copy =
                |from: *mut u8, to: Range<usize>| unsafe { bytes[to.clone()].as_mut_ptr().copy_from(from, to.len()) };
            self.for_each_run(recurrence, columns, is_chosen, copy);
        };
        if self.finished == 0 {
            let numbers = recurrence.course.iter().flat_map(|stretch| [stretch.rule, stretch.steps]);
            let mut tables: Vec<u8> = numbers.flat_map(|number| (number as i64).to_ne_bytes()).collect();
            tables.resize(self.berths.bytes[TABLES.index()], 0);
            pack(&mut tables, |flow| matches!(flow, Flow::Scalar | Flow::Common));
            send(TABLES, tables)?;
        }
        let mut elements = vec![0; self.berths.uploaded];
        pack(&mut elements, |flow| matches!(flow, Flow::Fixed | Flow::Varying | Flow::State));
        send(ELEMENTS, elements)?;
        // SAFETY: the source reaches only what the berths have room for.
        let event = unsafe { self.device.run(&self.program, self) }?;
        note(Errand::Wave(event.clone()));
        self.running = Some(event);
        Ok(())
    }

    /// # Safety
    /// As for [`Waves::advance`].
    unsafe fn collect(&self, recurrence: &Recurrence, columns: &[*mut u8], note: &mut dyn FnMut(Errand)) -> Result<()> {
        let mut fetch = |buffer: NodeId, start: usize| {
            let buffer = &self.buffers[buffer.index()];
            // Words keep the values aligned.
            let mut words = vec![0u64; (buffer.len() - start) / size_of::<u64>()];
            let bytes = size_of_val(words.as_slice());
            if bytes > 0 {
                // SAFETY: the words are not used until the copy has ended.
                let event = unsafe { self.device.start_download(buffer, start, words.as_mut_ptr().cast(), bytes) }?;
                event.wait()?;
                note(Errand::Download(event, bytes));
            }
            Result::Ok(words)
        };
        let (elements, results) = (fetch(ELEMENTS, self.berths.downloaded)?, fetch(RESULTS, 0)?);
        let is_written = |flow| matches!(flow, Flow::State | Flow::Stacked);
        self.for_each_run(recurrence, columns, is_written, |to, from| {
            let start = elements.as_ptr().wrapping_byte_add(from.start - self.berths.downloaded);
            // SAFETY: the run lies within what was downloaded, and within the caller's part of a column.
            unsafe { to.copy_from(start.cast(), from.len()) };
        });
        for (number, reduction) in recurrence.reduced(0..columns.len()) {
            let (column, ours) =
                (recurrence.columns[number], results.as_ptr().wrapping_byte_add(self.berths.starts[number]));
            // SAFETY: both have a value for each of the column's rows.
            unsafe {
                match self.finished {
                    0 => columns[number].copy_from(ours.cast(), column.rows * column.dtype.size()),
                    _ => (reduction.fold(column.dtype, Isa::best()).combine)(columns[number], ours.cast(), column.rows),
                }
            }
        }
        Ok(())
    }

    /// Gives each run of the wave's part of some columns, as its address on the host and its bytes on the device.
    fn for_each_run(
        &self,
        recurrence: &Recurrence,
        columns: &[*mut u8],
        is_chosen: impl Fn(Flow) -> bool,
        mut visit: impl FnMut(*mut u8, Range<usize>),
    ) {
        for (number, column) in recurrence.columns.iter().enumerate().filter(|(_, column)| is_chosen(column.flow)) {
            let (size, start, wave) = (column.dtype.size(), self.berths.starts[number], self.wave());
            if !column.flow.is_by_element() {
                visit(columns[number], start..start + column.rows * size);
                continue;
            }
            for row in 0..column.rows {
                let there = start + row * self.berths.wave * size;
                let here = columns[number].wrapping_add((row * recurrence.elements + wave.start) * size);
                visit(here, there..there + wave.len() * size);
            }
        }
    }
}
