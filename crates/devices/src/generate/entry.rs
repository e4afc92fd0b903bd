//! The text of one source, and the arguments that it takes.

use fusewise_backends::{DeviceFunctions, Language, device_type};
use fusewise_ir::NodeId;
use fusewise_ops::{Body, DType};

use super::Target;
use crate::driver::ENTRY;

/// The bytes of a pointer, and the alignment of the structure of values.
const WORD: usize = 8;

/// A value that is known only when the kernel runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Late {
    /// Where this byte of a node lies in its window, as an `int64`.
    Place(NodeId, isize),
    Scalar(NodeId, DType),
}

/// One launch. Its kernel takes a pointer for each buffer, and then all its other values as one structure.
pub struct Stage {
    pub source: String,
    pub groups: usize,
    pub threads: usize,
    pub buffers: Vec<NodeId>,
    /// The structure, with room for each of `late` at its offset.
    pub values: Vec<u8>,
    pub late: Vec<(usize, Late)>,
    /// Whether the structure is too large for an argument, and comes in one more buffer.
    pub spills_values: bool,
}

/// Writes a line of source, formatted as by `format!`.
macro_rules! emit {
    ($entry:expr, $($text:tt)*) => {{
        let text = format!($($text)*);
        $entry.line(&text)
    }};
}
pub(super) use emit;

/// A kernel while it is written. `idx` is its type for indices, and `group` and `thread` say who runs it.
pub struct Entry<'a> {
    pub target: &'a Target,
    pub threads: usize,
    has_wide_indices: bool,
    functions: DeviceFunctions,
    fields: String,
    text: String,
    depth: usize,
    names: usize,
    buffers: Vec<NodeId>,
    values: Vec<u8>,
    late: Vec<(usize, Late)>,
}

/// The number of real parts in an element.
pub fn parts(dtype: DType) -> usize {
    1 + usize::from(dtype.is_complex())
}

/// The names of the parts of a variable.
pub fn names(name: &str, dtype: DType) -> Vec<String> {
    (0..parts(dtype)).map(|part| format!("{name}_{part}")).collect()
}

/// The parts of the element at an index of an array, in which a complex number is two neighbours.
pub fn element(array: &str, index: &str, dtype: DType) -> Vec<String> {
    match dtype.is_complex() {
        true => vec![format!("{array}[2 * ({index})]"), format!("{array}[2 * ({index}) + 1]")],
        false => vec![format!("{array}[{index}]")],
    }
}

impl<'a> Entry<'a> {
    pub fn new(target: &'a Target, threads: usize, has_wide_indices: bool) -> Entry<'a> {
        Entry {
            functions: DeviceFunctions::new(target.abilities.language, target.has_float64),
            fields: String::new(),
            text: String::new(),
            depth: 1,
            names: 0,
            buffers: Vec::new(),
            values: Vec::new(),
            late: Vec::new(),
            target,
            threads,
            has_wide_indices,
        }
    }

    pub fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("  ", self.depth).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
    }

    /// Ends this many blocks.
    pub fn close(&mut self, blocks: usize) {
        (0..blocks).for_each(|_| self.line("}"));
    }

    /// Lets a CPU's compiler vectorise the next loop, whose turns are independent even if a buffer is overwritten.
    pub fn independent_turns(&mut self) {
        if self.target.is_serial && self.target.abilities.language == Language::OpenCl {
            self.line("#pragma clang loop vectorize(assume_safety)");
        }
    }

    /// Has a GPU's compiler unroll the next loop, so that arrays which it indexes stay in registers.
    pub fn unroll(&mut self) {
        if !self.target.is_serial {
            self.line("#pragma unroll");
        }
    }

    /// Adds a field to the structure, where C puts it. Gives its offset.
    fn field(&mut self, dtype: DType, bytes: &[u8]) -> usize {
        let at = self.values.len().next_multiple_of(dtype.size());
        self.values.resize(at, 0);
        self.values.extend_from_slice(bytes);
        self.fields += &format!(" {} at{at};", device_type(dtype));
        at
    }

    fn late_field(&mut self, late: Late, dtype: DType) -> usize {
        let known = self.late.iter().find(|known| matches!(late, Late::Scalar(..)) && known.1 == late);
        known.map(|known| known.0).unwrap_or_else(|| {
            let component = dtype.component();
            let fields: Vec<_> =
                (0..parts(dtype)).map(|_| self.field(component, &[0; WORD][..component.size()])).collect();
            self.late.push((fields[0], late));
            fields[0]
        })
    }

    /// Declares a constant under a new name.
    pub fn constant(&mut self, kind: &str, stem: &str, value: &str) -> String {
        self.names += 1;
        emit!(self, "{kind} const {stem}{} = {value};", self.names);
        format!("{stem}{}", self.names)
    }

    /// An argument of the type for indices, which must hold it.
    pub fn index(&mut self, stem: &str, value: isize) -> String {
        let at = match self.has_wide_indices {
            true => self.field(DType::Int64, &(value as i64).to_ne_bytes()),
            false => self.field(DType::Int32, &(value as i32).to_ne_bytes()),
        };
        self.constant("idx", stem, &format!("VALUES.at{at}"))
    }

    pub fn size(&mut self, stem: &str, value: usize) -> String {
        self.index(stem, value as isize)
    }

    /// A stride, which is an argument unless it is 0 or 1.
    pub fn stride(&mut self, value: isize) -> String {
        if matches!(value, 0 | 1) { value.to_string() } else { self.index("stride", value) }
    }

    pub fn int64(&mut self, stem: &str, value: isize) -> String {
        let at = self.field(DType::Int64, &(value as i64).to_ne_bytes());
        self.constant("i64", stem, &format!("VALUES.at{at}"))
    }

    /// The parts of a constant node's value.
    pub fn scalar(&mut self, node: NodeId, dtype: DType) -> Vec<String> {
        let at = self.late_field(Late::Scalar(node, dtype), dtype);
        let field = |part: usize| format!("VALUES.at{}", at + part * dtype.component().size());
        (0..parts(dtype)).map(|part| self.constant(device_type(dtype), "scalar", &field(part))).collect()
    }

    /// A pointer to the element at a position of a node.
    pub fn pointer(&mut self, node: NodeId, dtype: DType, position: isize) -> String {
        let buffer = self.buffers.iter().position(|&known| known == node).unwrap_or_else(|| {
            self.buffers.push(node);
            self.buffers.len() - 1
        });
        let at = self.late_field(Late::Place(node, position * dtype.size() as isize), DType::Int64);
        let kind = format!("GLOBAL {} *", device_type(dtype));
        self.constant(&kind, "array", &format!("({kind})(buffer{buffer} + VALUES.at{at})"))
    }

    /// Declares the parts of a variable, with these values, and gives their names.
    pub fn declare(&mut self, name: &str, dtype: DType, values: &[String]) -> Vec<String> {
        let variable = names(name, dtype);
        variable.iter().zip(values).for_each(|(name, value)| emit!(self, "{} {name} = {value};", device_type(dtype)));
        variable
    }

    pub fn assign(&mut self, places: &[String], values: &[String]) {
        places.iter().zip(values).for_each(|(place, value)| emit!(self, "{place} = {value};"));
    }

    /// Runs a body on these inputs, into these variables.
    pub fn call(&mut self, body: &Body, inputs: &[String], outputs: &[String]) {
        let statement = self.functions.statement(body, inputs, outputs);
        self.line(&statement);
    }

    /// Declares the indices that a flat, row-major index has along axes of these lengths.
    pub fn unravel(&mut self, flat: &str, lengths: &[usize]) -> Vec<String> {
        let (mut rest, mut indices) = (flat.to_owned(), Vec::new());
        for &length in lengths.iter().skip(1).rev() {
            let length = self.size("length", length);
            indices.push(self.constant("idx", "index", &format!("{rest} % {length}")));
            rest = self.constant("idx", "rest", &format!("{rest} / {length}"));
        }
        indices.extend((!lengths.is_empty()).then_some(rest));
        indices.reverse();
        indices
    }

    pub fn finish(mut self, groups: usize) -> Result<Stage, String> {
        // This pads the structure to whole words, whatever its fields are.
        self.field(DType::Int64, &[0; WORD]);
        let (room, pointers) = (self.target.abilities.argument_bytes, WORD * self.buffers.len());
        if pointers + WORD > room {
            return Err(format!("its {} buffers are more than a kernel may take", self.buffers.len()));
        }
        if groups > i32::MAX as usize {
            return Err("it has more groups than a launch may have".into());
        }
        let spills_values = pointers + self.values.len() > room;
        let (values, last) = if spills_values {
            ("(*values)", "GLOBAL const Values *values")
        } else {
            ("values", "const Values values")
        };
        let buffers: String = (0..self.buffers.len()).map(|number| format!("GLOBAL u8 *buffer{number}, ")).collect();
        let source = format!(
            "{functions}typedef {index} idx;\n\
             typedef struct {{{fields} }} Values;\n\
             #define VALUES {values}\n\
             INLINE idx lesser(idx a, idx b) {{ return a < b ? a : b; }}\n\
             KERNEL({threads}) {name}({buffers}{last}) {{\n  const idx group = GROUP, thread = {thread};\n{text}}}\n",
            functions = self.functions.into_text(),
            index = if self.has_wide_indices { "i64" } else { "i32" },
            fields = self.fields,
            threads = self.threads,
            name = ENTRY.to_string_lossy(),
            thread = if self.threads == 1 { "0" } else { "THREAD" },
            text = self.text,
        );
        let Entry { threads, buffers, values, late, .. } = self;
        Ok(Stage { source, groups, threads, buffers, values, late, spills_values })
    }
}
