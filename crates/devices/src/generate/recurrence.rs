//! A recurrence, with the loop over its steps inside the kernel. On a GPU a thread keeps one element's state in
//! registers, and a group folds the outputs of several steps at a time in local memory. On a CPU a group steps a block
//! of elements through the cache. Each group leaves a partial result for each step, which a second launch folds.

use fusewise_backends::device_type;
use fusewise_ir::{Flow, NodeId, Recurrence, Rule as Step};
use fusewise_ops::DType;

use super::entry::{Entry, emit};
use super::rule::Rule;
use super::{Generator, NARROW_INDICES, Outcome, Stages, Target};

/// The course, as a rule and a count of steps for each stretch, and the columns that all elements read.
pub const TABLES: NodeId = NodeId(0);
/// One wave's part of each column that is by element.
pub const ELEMENTS: NodeId = NodeId(1);
/// For each reduced column, a row of partial results for each group.
pub const PARTIALS: NodeId = NodeId(2);
/// The reduced columns of one wave.
pub const RESULTS: NodeId = NodeId(3);
/// The elements in a wave, as an `int64` scalar.
pub const COUNT: NodeId = NodeId(4);

const THREADS: usize = 64;
const SERIAL_BLOCK: usize = 256;

/// The local memory for each thread's outputs, and the most steps whose outputs are folded together.
const STAGED_BYTES: usize = 128;
const MOST_STAGED_STEPS: usize = 16;

/// Columns start on multiples of this many bytes.
const ALIGNMENT: usize = 64;

/// Where a recurrence lies in a device's four buffers, for a wave of elements at a time.
pub struct Berths {
    /// The most elements in a wave, which is also the length of a row.
    pub wave: usize,
    /// The elements of one group.
    width: usize,
    /// The byte at which each column starts, in the buffer for its flow.
    pub starts: Vec<usize>,
    /// The size of each buffer.
    pub bytes: [usize; 4],
    /// The bytes of [`ELEMENTS`] that are uploaded end here, and those that are downloaded start here.
    pub uploaded: usize,
    pub downloaded: usize,
}

impl Berths {
    /// Cuts this many elements into equal waves, each of which fills the target if there is room for that.
    pub fn new(recurrence: &Recurrence, elements: usize, target: &Target, room: usize) -> Berths {
        let width = if target.is_serial { SERIAL_BLOCK } else { target.threads(STAGED_BYTES).min(THREADS) };
        let partials = recurrence.bytes(0, |flow| matches!(flow, Flow::Reduced(_)));
        let fitting = room as f64 / (partials + recurrence.bytes(width, Flow::is_by_element)).0;
        let (groups, most) =
            (elements.div_ceil(width).max(1), target.filling_groups(width).min(fitting as usize).max(1));
        let groups = groups.div_ceil(groups.div_ceil(most));
        let (wave, starts) = (elements.min(groups * width), vec![0; recurrence.columns.len()]);
        let mut berths = Berths { wave, width, starts, bytes: [0; 4], uploaded: 0, downloaded: 0 };
        berths.bytes[TABLES.index()] = size_of::<[i64; 2]>() * recurrence.course.len();
        berths.lay(recurrence, TABLES, |flow| matches!(flow, Flow::Scalar | Flow::Common));
        berths.downloaded = berths.lay(recurrence, ELEMENTS, |flow| matches!(flow, Flow::Fixed | Flow::Varying));
        berths.uploaded = berths.lay(recurrence, ELEMENTS, |flow| flow == Flow::State);
        berths.lay(recurrence, ELEMENTS, |flow| flow == Flow::Stacked);
        berths.bytes[PARTIALS.index()] =
            groups * berths.lay(recurrence, RESULTS, |flow| matches!(flow, Flow::Reduced(_)));
        berths
    }

    /// Adds some columns to a buffer, and gives its new size.
    fn lay(&mut self, recurrence: &Recurrence, buffer: NodeId, is_chosen: impl Fn(Flow) -> bool) -> usize {
        let end = &mut self.bytes[buffer.index()];
        for (start, column) in self.starts.iter_mut().zip(&recurrence.columns).filter(|pair| is_chosen(pair.1.flow)) {
            let length = if column.flow.is_by_element() { self.wave } else { 1 };
            *start = end.next_multiple_of(ALIGNMENT);
            *end = (*start + column.rows * length * column.dtype.size()).next_multiple_of(ALIGNMENT);
        }
        *end
    }

    fn groups(&self) -> usize {
        self.wave.div_ceil(self.width)
    }
}

pub fn stages(recurrence: &Recurrence, berths: &Berths, target: &Target) -> Result<Stages, String> {
    let has_wide_indices = berths.bytes.iter().any(|&bytes| bytes >= NARROW_INDICES);
    let mut generator = Generator { target, stencil_tiles: None, has_wide_indices, made: Stages::default() };
    let mut writer = Writer::new(generator.entry(if target.is_serial { 1 } else { berths.width }), recurrence, berths);
    if target.is_serial {
        writer.block_for_each_group()
    } else {
        writer.thread_for_each_element()?
    }
    generator.launch(writer.entry, berths.groups())?;

    let mut writer = Writer::new(generator.entry(target.threads(0)), recurrence, berths);
    let (results, threads) = (writer.fold_partials(), writer.entry.threads);
    generator.launch(writer.entry, results.div_ceil(threads))?;
    Ok(generator.made)
}

/// In the source, `count` is the elements of this wave, and `row0`, `row1` and so on count each rule's steps.
struct Writer<'a> {
    entry: Entry<'a>,
    recurrence: &'a Recurrence,
    berths: &'a Berths,
    /// Each column's pointer, once [`Writer::declare_columns`] has run. For a reduced one it is the group's row.
    pointers: Vec<String>,
}

impl<'a> Writer<'a> {
    fn new(mut entry: Entry<'a>, recurrence: &'a Recurrence, berths: &'a Berths) -> Writer<'a> {
        emit!(entry, "const idx count = {}, width = {};", entry.scalar(COUNT, DType::Int64)[0], berths.width);
        Writer { entry, recurrence, berths, pointers: Vec::new() }
    }

    fn pointer(&mut self, buffer: NodeId, column: usize) -> String {
        let dtype = self.recurrence.columns[column].dtype;
        let start = self.berths.starts[column] * if buffer == PARTIALS { self.berths.groups() } else { 1 };
        self.entry.pointer(buffer, dtype, (start / dtype.size()) as isize)
    }

    fn declare_columns(&mut self) {
        self.entry.line("if (group * width >= count) return;");
        emit!(self.entry, "const idx wave = {};", self.entry.size("wave", self.berths.wave));
        for (number, column) in self.recurrence.columns.iter().enumerate() {
            let pointer = match column.flow {
                Flow::Scalar | Flow::Common => self.pointer(TABLES, number),
                Flow::Reduced(_) => {
                    format!("({} + group * {})", self.pointer(PARTIALS, number), self.entry.size("rows", column.rows))
                }
                _ => self.pointer(ELEMENTS, number),
            };
            self.pointers.push(pointer);
        }
        (0..self.recurrence.rules.len()).for_each(|rule| emit!(self.entry, "idx row{rule} = 0;"));
    }

    /// Opens the loop over the course, which declares each stretch's `rule` and `steps`.
    fn open_course(&mut self) {
        let course = self.entry.pointer(TABLES, DType::Int64, 0);
        let stretches = self.entry.size("stretches", self.recurrence.course.len());
        emit!(self.entry, "for (idx stretch = 0; stretch < {stretches}; stretch++) {{");
        emit!(self.entry, "const i32 rule = {course}[2 * stretch]; const i64 steps = {course}[2 * stretch + 1];");
    }

    /// Where a column has the value for element `at`, in the current step of a rule.
    fn place(&self, column: usize, rule: usize) -> String {
        let index = match self.recurrence.columns[column].flow {
            Flow::Scalar => "0".to_owned(),
            Flow::Fixed | Flow::State => "at".to_owned(),
            Flow::Common | Flow::Reduced(_) => format!("row{rule}"),
            Flow::Varying | Flow::Stacked => format!("row{rule} * wave + at"),
        };
        format!("{}[{index}]", self.pointers[column])
    }

    fn load(&mut self, column: usize, rule: usize) -> String {
        let place = self.place(column, rule);
        self.entry.declare(&format!("value{column}"), self.recurrence.columns[column].dtype, &[place]).remove(0)
    }

    /// Runs a rule's body on the `value` of each of its columns, loading those that `is_loaded` chooses first.
    fn apply(&mut self, number: usize, step: &Step, is_loaded: impl Fn(Flow) -> bool) -> Vec<String> {
        let columns = &self.recurrence.columns;
        let input = |&column: &usize| match is_loaded(columns[column].flow) {
            true => self.load(column, number),
            false => format!("value{column}_0"),
        };
        let inputs: Vec<_> = step.inputs().iter().map(input).collect();
        let outputs: Vec<_> = step.outputs().iter().map(|column| format!("next{column}")).collect();
        for (name, &column) in outputs.iter().zip(step.outputs()) {
            emit!(self.entry, "{} {name};", device_type(columns[column].dtype));
        }
        self.entry.call(&step.body, &inputs, &outputs);
        outputs
    }

    /// The folded outputs of a rule, each with its column and its array of terms. Rules share those arrays.
    fn folds(&self, step: &Step) -> Vec<(usize, Rule, String)> {
        let fold = |(slot, (column, reduction)): (usize, (usize, _))| {
            let dtype = self.recurrence.columns[column].dtype;
            (column, Rule { reduction, dtype }, format!("terms{slot}_{}", device_type(dtype)))
        };
        self.recurrence.reduced(step.outputs().iter().copied()).enumerate().map(fold).collect()
    }

    fn term_arrays(&self) -> Vec<(String, DType)> {
        let folds = self.recurrence.rules.iter().flat_map(|step| self.folds(step));
        let mut arrays: Vec<_> = folds.map(|(_, rule, name)| (name, rule.dtype)).collect();
        arrays.sort_by(|a, b| a.0.cmp(&b.0));
        arrays.dedup_by(|a, b| a.0 == b.0);
        arrays
    }

    /// Sets `into` to the fold of `term` over the values that a loop's head gives `i`.
    fn fold(&mut self, rule: Rule, into: &str, head: &str, term: &str) {
        self.entry.line("{");
        let total = self.entry.declare("total", rule.dtype, &rule.identity());
        emit!(self.entry, "for (idx {head}) {{");
        self.entry.call(&rule.join(true), &[total[0].clone(), term.to_owned()], &total);
        self.entry.close(1);
        emit!(self.entry, "{into} = {};", total[0]);
        self.entry.close(1);
    }

    fn block_for_each_group(&mut self) {
        self.declare_columns();
        self.entry.line("const idx first = group * width, length = lesser(width, count - first);");
        for (name, dtype) in self.term_arrays() {
            emit!(self.entry, "{} {name}[{SERIAL_BLOCK}];", device_type(dtype));
        }
        self.open_course();
        for (number, step) in self.recurrence.rules.iter().enumerate() {
            let (columns, folds) = (&self.recurrence.columns, self.folds(step));
            emit!(self.entry, "for (i64 step = 0; rule == {number} && step < steps; step++, row{number}++) {{");
            for &column in step.inputs().iter().filter(|&&column| !columns[column].flow.is_by_element()) {
                self.load(column, number);
            }
            self.entry.independent_turns();
            self.entry.line("for (idx lane = 0; lane < length; lane++) {");
            self.entry.line("const idx at = first + lane;");
            for (value, &column) in self.apply(number, step, Flow::is_by_element).iter().zip(step.outputs()) {
                let terms = folds.iter().find(|fold| fold.0 == column).map(|fold| format!("{}[lane]", fold.2));
                emit!(self.entry, "{} = {value};", terms.unwrap_or_else(|| self.place(column, number)));
            }
            self.entry.close(1);
            for (column, rule, terms) in folds {
                self.entry.line("for (idx left = length, kept; left > 1; left = kept) {");
                self.entry.line("kept = (left + 1) / 2;");
                self.entry.independent_turns();
                self.entry.line("for (idx lane = 0; lane < left - kept; lane++) {");
                let pair = [format!("{terms}[lane]"), format!("{terms}[lane + kept]")];
                self.entry.call(&rule.join(true), &pair, &pair[..1]);
                self.entry.close(2);
                emit!(self.entry, "{} = {terms}[0];", self.place(column, number));
            }
            self.entry.close(1);
        }
        self.entry.close(1);
    }

    /// Every barrier stands outside the choice of a rule. Threads past the last element work on zeros, and store nothing.
    fn thread_for_each_element(&mut self) -> Outcome {
        let (columns, threads, arrays) = (&self.recurrence.columns, self.berths.width, self.term_arrays());
        let bytes: usize = arrays.iter().map(|(_, dtype)| dtype.size()).sum();
        let staged = 1 << (STAGED_BYTES / bytes.max(1)).clamp(1, MOST_STAGED_STEPS.min(threads)).ilog2();
        // One more than the threads puts the steps that are folded together in different banks.
        let pitch = threads + 1;
        if !self.entry.target.admits(threads, staged * pitch * bytes) {
            return Err("its reduced outputs do not fit in local memory".into());
        }
        for (name, dtype) in &arrays {
            emit!(self.entry, "LOCAL {} {name}[{}];", device_type(*dtype), staged * pitch);
        }
        self.declare_columns();
        self.entry.line(
            "const idx at = lesser(group * width + thread, count - 1), is_live = group * width + thread < count;",
        );
        let kept = || (0..columns.len()).filter(|&column| !columns[column].flow.is_by_step());
        for column in kept() {
            let value = format!("is_live ? {} : 0", self.place(column, 0));
            self.entry.declare(&format!("value{column}"), columns[column].dtype, &[value]);
        }
        self.open_course();
        emit!(self.entry, "for (i64 done = 0; done < steps; done += {staged}) {{");
        emit!(self.entry, "const idx batch = steps - done < {staged} ? steps - done : {staged};");
        for (number, step) in self.recurrence.rules.iter().enumerate() {
            let folds = self.folds(step);
            emit!(self.entry, "for (idx step = 0; rule == {number} && step < batch; step++, row{number}++) {{");
            for (value, &column) in self.apply(number, step, Flow::is_by_step).iter().zip(step.outputs()) {
                if let Some((_, rule, terms)) = folds.iter().find(|fold| fold.0 == column) {
                    emit!(self.entry, "{terms}[step * {pitch} + thread] = is_live ? {value} : {};", rule.identity()[0]);
                } else if columns[column].flow == Flow::State {
                    emit!(self.entry, "value{column}_0 = {value};");
                } else {
                    emit!(self.entry, "if (is_live) {} = {value};", self.place(column, number));
                }
            }
            self.entry.close(1);
        }
        if !arrays.is_empty() {
            self.fold_staged(staged, pitch);
        }
        self.entry.close(2);
        for column in kept().filter(|&column| columns[column].flow == Flow::State) {
            emit!(self.entry, "if (is_live) {} = value{column}_0;", self.place(column, 0));
        }
        Ok(())
    }

    /// Each thread folds a run of one step's terms, and then a thread for each step folds the runs.
    fn fold_staged(&mut self, staged: usize, pitch: usize) {
        emit!(self.entry, "const idx step = thread % {staged}, run = step * {pitch} + thread - step;");
        for is_last in [false, true] {
            self.entry.line("BARRIER;");
            for (number, step) in self.recurrence.rules.iter().enumerate() {
                for (column, rule, terms) in self.folds(step) {
                    let (who, into, head) = if is_last {
                        let result = format!("{}[row{number} - batch + step]", self.pointers[column]);
                        ("thread", result, format!("i = 0; i < width; i += {staged}"))
                    } else {
                        ("step", format!("{terms}[run]"), format!("i = 0; i < {staged}; i++"))
                    };
                    emit!(self.entry, "if (rule == {number} && {who} < batch)");
                    self.fold(rule, &into, &head, &format!("{terms}[run + i]"));
                }
            }
        }
        self.entry.line("BARRIER;");
    }

    /// A thread for each step folds the groups' partial results. Gives the most steps that any column has.
    fn fold_partials(&mut self) -> usize {
        let (recurrence, columns) = (self.recurrence, &self.recurrence.columns);
        emit!(self.entry, "const idx row = group * {} + thread;", self.entry.threads);
        let fold = |(column, reduction): (usize, _)| {
            let [partials, results] = [PARTIALS, RESULTS].map(|buffer| self.pointer(buffer, column));
            let (rule, rows) = (Rule { reduction, dtype: columns[column].dtype }, columns[column].rows);
            let length = self.entry.size("rows", rows);
            emit!(self.entry, "if (row < {length})");
            let (into, term) = (format!("{results}[row]"), format!("{partials}[i * {length} + row]"));
            self.fold(rule, &into, "i = 0; i * width < count; i++", &term);
            rows
        };
        recurrence.reduced(0..columns.len()).map(fold).max().unwrap_or(0)
    }
}
